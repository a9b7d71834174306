"""What joins a worker to the others: their shared limits, and the calls of placed agents."""

import asyncio
from collections.abc import AsyncIterator, Iterable
from contextlib import AsyncExitStack, asynccontextmanager, suppress

from stretto.cluster.limits import FleetWorkload, share_limits
from stretto.cluster.permits import Broker
from stretto.cluster.placed_calls import PlacedCalls
from stretto.cluster.remote_agents import hosted_on
from stretto.cluster.remote_courier import Announce, RunCourier
from stretto.cluster.remote_host import Host
from stretto.cluster.remote_watch import CallWatch
from stretto.core import StoreError
from stretto.core.concurrency import cancel_and_wait
from stretto.runtime import Runtime, Team
from stretto.store.records import Lease

MAX_CALLS = 256


class Remote:
    """Needs an open runtime."""

    def __init__(
        self, queue: str, teams: Iterable[Team], runtime: Runtime, announce: Announce
    ) -> None:
        self._runtime, self._announce = runtime, announce
        self._hosted, self._watch = hosted_on(queue, teams, runtime.pool), CallWatch(runtime.store)

    async def join(self, closing: AsyncExitStack) -> None:
        """`closing` ends what this starts. Drain the runtime's shadows before that."""
        runtime, store = self._runtime, self._runtime.store
        broker = await closing.enter_async_context(Broker(store))
        share_limits(runtime, broker)
        for_shadows = RunCourier(store, self._watch, self._announce, None, asyncio.Event())
        runtime.shadow_services.append(for_shadows)
        self.host = Host(store, self._watch, self._hosted, FleetWorkload(broker, "calls"))
        # A call that this worker could not start is better left on the queue, for another.
        models = {each.models.endpoint(each.agent.model_choice) for each in self._hosted}
        self.max_calls = min(sum(model.profile.concurrency for model in models) or 1, MAX_CALLS)
        closing.push_async_callback(cancel_and_wait, {asyncio.create_task(self._watch.keep())})

    @asynccontextmanager
    async def calls_of_attempt(
        self, lease: Lease, priority: int | None, stopping: asyncio.Event
    ) -> AsyncIterator[RunCourier]:
        """If the run ends or parks, its journal has all that its calls left in the store."""
        store = self._runtime.store
        yield (own := RunCourier(store, self._watch, self._announce, priority, stopping))
        if own._has_ordered:
            with suppress(StoreError):  # Pruning removes them too.
                await store.call(PlacedCalls(store.db).clear, lease)
