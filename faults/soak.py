"""Many runs in one process, which must end as small as it began."""

import asyncio
import gc
import json
import os
import sys
import threading
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

import psutil
from pydantic_core import from_json

from faults.audit import Count, Violation
from faults.flows import FLOWS, closer, dawdle, doomed, drafter, editor, split
from stretto import Budget, Result, Runtime, Status, each, race, step
from stretto.testing import ScriptedModel, fail

AT_ONCE = 10
# Half of what one object would add, if each run of just one of the ten kinds left one behind.
BLOCKS_A_RUN = 0.05
# For what is bounded and still filling: caches, SQLite's pages and pools of threads.
SPARE_BLOCKS, SPARE_MEGABYTES, SPARE_THREADS = 1500, 8, 3


@dataclass(frozen=True)
class Size:
    megabytes: float
    blocks: int
    """Of Python's allocator."""
    tasks: int
    threads: int
    descriptors: int

    def __str__(self) -> str:
        return (
            f"{self.megabytes:.0f} MB, {self.blocks:,} blocks, {self.tasks} tasks, "
            f"{self.threads} threads, {self.descriptors} descriptors"
        )


@step
def broken(text: str) -> str:
    raise RuntimeError(text)


_SMALL = [
    (drafter >> editor, Status.OK),
    (split >> each(drafter), Status.OK),
    (race(dawdle, drafter), Status.OK),
    (doomed.optional() >> closer, Status.DEGRADED),
    (dawdle.timeout(0.001), Status.FAILED),
    (broken.retry(1, delay=0), Status.FAILED),
]


def soak(
    runs: int, store: Path, environment: dict[str, str], sabotage: Sequence[Callable[[], None]]
) -> tuple[Size, Size]:
    """The process after a fifth of the runs, and after them all."""
    for prepare in sabotage:
        prepare()
    os.environ.clear()
    os.environ.update(environment)
    return asyncio.run(_soak(runs, store))


async def _soak(runs: int, store: Path) -> tuple[Size, Size]:
    replies = {name: lambda request: request.text for name in ("drafter", "editor", "closer")}
    model = ScriptedModel(replies | {"doomed": fail()})
    patterns, rounds = list(FLOWS.values()), runs // AT_ONCE
    async with Runtime(store=store, model=model) as quick, Runtime(store=store) as served:
        # Each pattern fills the caches that it uses.
        await asyncio.gather(*(served.run(flow, "warming up") for flow in patterns))
        # pydantic keeps up to 16,384 of the short strings that it reads, which is not a leak.
        from_json(json.dumps([f"filler {number}" for number in range(100_000)]))
        for number in range(rounds):
            if number == rounds // 5:
                before = await _measure()
            text, pattern = f"topic {number}", patterns[number % len(patterns)]
            await asyncio.gather(
                *(_expect(status, quick.run(flow, text)) for flow, status in _SMALL),
                _expect(Status.FAILED, quick.run(drafter >> editor, text, budget=Budget(calls=1))),
                _expect(Status.CANCELLED, _cancelled(quick, f"cancelled-{number}")),
                _abandoned(quick),
                # Over HTTP, and at times in a runtime of its own.
                _served(served, pattern, text) if number % 10 else _alone(store, pattern, text),
            )
            model.requests.clear()
        return before, await _measure()


async def _expect(status: Status, running) -> None:
    if (result := await running).status is not status:
        raise AssertionError(f"a run that should be {status} gave {result}")


def _waiter(started: asyncio.Event):
    async def wait(_: object) -> None:
        started.set()
        await asyncio.Event().wait()

    return step(wait)


async def _cancelled(runtime: Runtime, run_id: str) -> Result:
    running = asyncio.create_task(runtime.run(_waiter(started := asyncio.Event()), 0, id=run_id))
    await started.wait()
    await runtime.cancel(run_id)
    return await running


async def _abandoned(runtime: Runtime) -> None:
    running = asyncio.create_task(runtime.run(_waiter(started := asyncio.Event()), 0))
    await started.wait()
    running.cancel()
    await asyncio.wait([running])


async def _served(runtime: Runtime, flow, text: str) -> None:
    if (result := await runtime.run(flow, text)).status is Status.FAILED:
        raise AssertionError(f"a pattern failed with no fault at all: {result}")


async def _alone(store: Path, flow, text: str) -> None:
    async with Runtime(store=store) as runtime:
        await _served(runtime, flow, text)


async def _measure() -> Size:
    await asyncio.sleep(0.3)  # For shadows to end, and connections to close.
    await _drop_cancelled_timers()
    sys._clear_type_cache()  # It keeps up to 4,096 names of attributes.
    gc.collect()
    process = psutil.Process()
    return Size(
        process.memory_info().rss / 1e6,
        sys.getallocatedblocks(),
        len(asyncio.all_tasks()),
        threading.active_count(),
        process.num_fds(),
    )


async def _drop_cancelled_timers() -> None:
    """A cancelled timer keeps its context, and so its run, until asyncio has over 100 to sweep."""
    for _ in range(200):
        asyncio.get_running_loop().call_later(3600, print).cancel()
    await asyncio.sleep(0)


def judge_growth(before: Size, after: Size, runs: int) -> list[Violation]:
    allowed = {
        "megabytes": SPARE_MEGABYTES,
        "blocks": SPARE_BLOCKS + BLOCKS_A_RUN * runs,
        "tasks": 0,
        "threads": SPARE_THREADS,
        "descriptors": 0,
    }
    return [
        Violation(Count.LEAKED, f"{name} grew by {growth:,.0f}")
        for name, most in allowed.items()
        if (growth := getattr(after, name) - getattr(before, name)) > most
    ]
