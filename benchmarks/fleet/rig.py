"""A fleet of its own for each case: the servers, the workers, a model, and a runtime to submit."""

import asyncio
import itertools
import sys
from collections.abc import AsyncIterator, Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import AsyncExitStack, asynccontextmanager
from dataclasses import dataclass

from benchmarks.fleet import teams
from benchmarks.fleet.audit import require_ok
from benchmarks.fleet.model import CountingModel
from stretto import Result, Runtime, Step
from stretto.cluster import Fleet
from stretto.core.journal import Event
from stretto.store.store import Store
from tests.support.servers import Postgres, Temporal, WorkerProcess

TEAMS = [
    f"{teams.__file__}:{name}" for name in ("chain", "limited", "approval", "mirror", "fan_out")
]
LINES_OF_A_LOG = 15
SECONDS_TO_WARM_UP = 60


@dataclass(frozen=True)
class Rig:
    postgres: Postgres
    temporal: Temporal
    workers: list[WorkerProcess]
    model: CountingModel
    runtime: Runtime
    store: Store

    async def run_all(
        self, flow: Step, runs: int, *, per_second: float = float("inf"), prefix: str = "run"
    ) -> list[Result]:
        """Each run's input is its id."""

        async def run(number: int) -> Result:
            await asyncio.sleep(number / per_second)
            return await self.runtime.run(flow, f"{prefix}-{number}", id=f"{prefix}-{number}")

        return await asyncio.gather(*map(run, range(runs)))

    async def journal(self, run_id: str) -> list[Event]:
        return [event for _, event in await self.store.events(run_id)]

    async def warm_up(self) -> None:
        """A worker imports its model's SDK at its first call."""
        for batch in itertools.count():
            require_ok(await self.run_all(teams.chain, len(self.workers), prefix=f"warm-{batch}"))
            if len({call.worker for call in self.model.calls}) == len(self.workers):
                return


@asynccontextmanager
async def rig(*, workers: int, model_seconds: float = 0, max_runs: int = 64) -> AsyncIterator[Rig]:
    async with AsyncExitStack() as stack:
        postgres = stack.enter_context(Postgres(durable=True))
        temporal = stack.enter_context(Temporal())
        model = stack.enter_context(CountingModel())
        arguments = [
            *(*TEAMS, "--temporal", temporal.address, "--store", postgres.url),
            *("--model", "stand-in", "--base-url", model.url),
            *("--max-runs", str(max_runs)),
        ]
        names = [f"worker-{number}" for number in range(workers)]
        started = [WorkerProcess(name, *arguments, STRETTO_API_KEY=name) for name in names]
        with ThreadPoolExecutor() as threads:
            list(threads.map(stack.enter_context, started))
        runtime = Runtime(store=postgres.url, fleet=Fleet(temporal.address))
        await stack.enter_async_context(runtime)
        store = await stack.enter_async_context(Store(postgres.url))
        fleet = Rig(postgres, temporal, started, model, runtime, store)
        try:
            await asyncio.wait_for(fleet.warm_up(), SECONDS_TO_WARM_UP)
            model.begin(model_seconds)
            yield fleet
        except BaseException:
            for worker in started:
                lines = worker.log.read_text().splitlines()[-LINES_OF_A_LOG:]
                print(f"The end of {worker.name}'s log:", *lines, sep="\n  ", file=sys.stderr)
            raise


async def until(condition: Callable[[], object]) -> None:
    while not condition():
        await asyncio.sleep(0.01)
