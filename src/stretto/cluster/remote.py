"""What joins a worker to the others: their shared limits, and the calls of placed agents."""

import asyncio
from collections.abc import Mapping

from stretto.cluster.limits import FleetWorkload, share_limits
from stretto.cluster.remote_agents import hosted_on
from stretto.cluster.remote_courier import RunCourier
from stretto.cluster.remote_host import Host
from stretto.cluster.remote_watch import CallWatch
from stretto.cluster.team import WorkerTeam
from stretto.core.concurrency import cancel_and_wait
from stretto.models.protocol import ModelSource
from stretto.runtime import Runtime

MAX_CALLS = 256


class Remote:
    """Needs open runtimes."""

    def __init__(
        self,
        queue: str,
        teams: Mapping[str, WorkerTeam],
        runtimes: Mapping[str | ModelSource | None, Runtime],
    ) -> None:
        self._queue, self._teams, self._runtimes = queue, teams, runtimes

    async def join(self) -> None:
        """For as long as the runtimes are open, because shadows outlast the worker's last run."""
        brokers = [await share_limits(runtime) for runtime in self._runtimes.values()]
        first = next(iter(self._runtimes.values()))
        store, watch = first._store, CallWatch(first._store)
        line = await first._require_fleet().connect()
        for runtime in self._runtimes.values():
            runtime._lent.append(RunCourier(store, watch, line.announce, None, asyncio.Event()))
        pools = {source: runtime._models for source, runtime in self._runtimes.items()}
        hosted = hosted_on(self._queue, self._teams, pools)
        self.host = Host(store, watch, hosted, FleetWorkload(brokers[0], "calls"))
        # A call that this worker could not start is better left on the queue, for another.
        models = {each.models.endpoint(each.agent.model_choice) for each in hosted}
        self.max_calls = min(sum(model.profile.concurrency for model in models) or 1, MAX_CALLS)
        first._closing.push_async_callback(cancel_and_wait, {asyncio.create_task(watch.keep())})
