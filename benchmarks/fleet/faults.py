"""Three workers under a steady stream of runs, and something breaks half way through."""

import asyncio
import signal
import time
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager
from dataclasses import dataclass

from benchmarks.fleet.audit import audit_chains, require, require_ok
from benchmarks.fleet.model import Call
from benchmarks.fleet.rig import Rig, rig, until
from benchmarks.fleet.teams import chain
from stretto import Result
from stretto.core.journal import Event, RunStarted
from tests.support.servers import Server, WorkerProcess

TAKEOVER_SECONDS = 10
SECONDS_DOWN = 3
SECONDS_TO_DO_HARM = 4


@dataclass
class Stream:
    fleet: Rig
    submitted: asyncio.Task[list[Result]]

    def busiest_worker(self) -> WorkerProcess:
        return max(self.fleet.workers, key=lambda w: len(self.fleet.model.in_flight(w.name)))

    def taken_over(self, lost: list[Call]) -> dict[str, float]:
        """When another worker first called the model for each run of these calls."""
        runs, first = {call.run: call for call in lost}, {}
        for call in self.fleet.model.calls:
            if (own := runs.get(call.run)) and call.worker != own.worker:
                first.setdefault(call.run, call.arrived)
        return first

    async def audit(
        self, excused: Callable[[Call], bool] = lambda call: False
    ) -> tuple[dict[str, list[Event]], list[Call]]:
        results = await self.submitted
        journals = {result.id: await self.fleet.journal(result.id) for result in results}
        return journals, audit_chains(results, journals, self.fleet.model.calls, excused)

    def summary(self, kept: list[Call]) -> str:
        return (
            f"All {len(self.submitted.result())} outputs right, and no committed step repeated. "
            f"{len(self.fleet.model.calls) - len(kept)} calls in flight were made again."
        )


@asynccontextmanager
async def half_way(runs: int) -> AsyncIterator[Stream]:
    async with rig(workers=3, model_seconds=1) as fleet:
        submitted = asyncio.create_task(fleet.run_all(chain, runs, per_second=10))
        try:
            await until(lambda: len(fleet.model.calls) >= runs * 3 // 2 or submitted.done())
            if submitted.done():
                require_ok(submitted.result())
            # Only a run that has committed a step could repeat one.
            begun = any("#" in call.prompt for call in fleet.model.in_flight())
            require(begun, "The fault would hit no run that has committed a step.")
            yield Stream(fleet, submitted)
        finally:
            submitted.cancel()
            await asyncio.wait([submitted])


async def kill(runs: int) -> str:
    async with half_way(runs) as stream:
        victim = stream.busiest_worker()
        killed = time.time()
        victim.process.signal_group(signal.SIGKILL)
        lost = stream.fleet.model.in_flight(victim.name)
        require(lost, "The worker had no run in flight.")
        _, kept = await stream.audit()
        seconds = max(stream.taken_over(lost).values()) - killed
        takeover = f"The last of its {len(lost)} runs was taken over after {seconds:.1f} s."
        require(seconds <= TAKEOVER_SECONDS, takeover)
        return f"{takeover} {stream.summary(kept)}"


async def freeze(runs: int) -> str:
    async with half_way(runs) as stream:
        victim, model = stream.busiest_worker(), stream.fleet.model
        frozen = time.time()
        victim.process.signal_group(signal.SIGSTOP)
        lost = model.in_flight(victim.name)
        require(lost, "The worker had no run in flight.")
        # Its successors are kept in the middle of a step, where it could still evict them.
        model.held_runs = {call.run for call in lost}
        await until(lambda: len(stream.taken_over(lost)) == len(lost))
        woken = time.time()
        victim.process.signal_group(signal.SIGCONT)
        await asyncio.sleep(SECONDS_TO_DO_HARM)
        model.held_runs = set()

        # Nothing can stop a request that it was about to send when it froze.
        def is_late(call: Call) -> bool:
            return call.worker == victim.name and call.arrived > woken

        journals, kept = await stream.audit(excused=is_late)
        written = [call for call in lost if call in kept]
        require(not written, f"The woken worker's answers were written: {written}")
        theirs = {c.run for c in model.calls if c.worker != victim.name and c.arrived < woken}
        evicted = [run for run in theirs if _started_after(woken, journals[run])]
        require(not evicted, f"These runs lost their healthy worker: {evicted}")
        late = [call for call in model.calls if is_late(call) and call not in kept]
        require(len(late) == len({call.run for call in late}), f"It worked on: {late}")
        require(victim.process.poll() is None, "The woken worker ended.")
        return (
            f"Frozen for {woken - frozen:.1f} s. None of the {len(lost)} answers that it held was "
            f"written, and it evicted nobody. On waking it sent {len(late)} stale requests. "
            f"{stream.summary(kept)}"
        )


def _started_after(moment: float, journal: list[Event]) -> bool:
    return any(isinstance(event, RunStarted) and event.at > moment for event in journal)


async def restart_postgres(runs: int) -> str:
    async with half_way(runs) as stream:
        return await _restart(stream.fleet.postgres, stream)


async def restart_temporal(runs: int) -> str:
    async with half_way(runs) as stream:
        return await _restart(stream.fleet.temporal, stream)


async def _restart(server: Server, stream: Stream) -> str:
    stopped = time.time()
    await asyncio.to_thread(server.stop)
    hit = stream.fleet.model.in_flight()
    require(hit, "No run was in flight.")
    await asyncio.sleep(SECONDS_DOWN)
    await asyncio.to_thread(server.start)
    seconds = time.time() - stopped
    _, kept = await stream.audit()
    ended = [worker.name for worker in stream.fleet.workers if worker.process.poll() is not None]
    require(not ended, f"These workers did not survive: {ended}")
    return f"Down for {seconds:.1f} s, with {len(hit)} runs in flight. {stream.summary(kept)}"
