"""The cases in Stretto as users get it: no setting is changed, and the store is on disk."""

import asyncio
import multiprocessing
import operator
import sqlite3
import time
from contextlib import closing
from functools import reduce
from pathlib import Path

from benchmarks.engine.work import NODES, STEPS_IN_A_SHORT_RUN, Graph, Trial, serve, turn
from stretto import Runtime, Status, Step, dag, each, run, step


@step
async def add_one(number: int) -> int:
    return number + 1


@step
async def reply(messages: list[dict[str, str]]) -> list[dict[str, str]]:
    return [*messages, turn(len(messages))]


def pipeline(stage: Step, length: int) -> Step:
    return reduce(operator.rshift, [stage] * length)


async def sequence(trial: Trial) -> None:
    flow = pipeline(add_one, trial.size)
    async with Runtime(store=trial.store) as runtime:
        with trial.timed():
            result = await runtime.run(flow, 0)
    assert result.output == trial.size


async def early_starts(trial: Trial) -> None:
    """Counts the steps that begin before the result that they were given is on disk."""
    trial.figures["early"] = 0

    @step
    async def look(earlier: int) -> int:
        (saved,) = reader.execute(
            "SELECT count(*) FROM events WHERE body LIKE '%ended%'"
        ).fetchone()
        trial.figures["early"] += saved < earlier
        return earlier + 1

    async with Runtime(store=trial.store) as runtime:
        with closing(sqlite3.connect(trial.store)) as reader:
            assert (await runtime.run(pipeline(look, trial.size), 0)).output == trial.size


async def fan_out(trial: Trial) -> None:
    flow, numbers = each(add_one, limit=trial.size), list(range(trial.size))
    async with Runtime(store=trial.store) as runtime:
        with trial.timed():
            result = await runtime.run(flow, numbers)
    assert result.output == [number + 1 for number in numbers]


async def many_runs(trial: Trial) -> None:
    flow = pipeline(add_one, STEPS_IN_A_SHORT_RUN)
    async with Runtime(store=trial.store) as runtime:
        with trial.timed():
            results = await asyncio.gather(*(runtime.run(flow, n) for n in range(trial.size)))
    assert [r.output for r in results] == [n + STEPS_IN_A_SHORT_RUN for n in range(trial.size)]


async def graph(trial: Trial) -> None:
    drawn = Graph.draw(trial.size)

    def node(name: str) -> Step[object, str]:
        async def work(_: object) -> str:
            return await asyncio.sleep(drawn.seconds[name], name)

        return step(work, name=name)

    flow = dag({name: node(name) for name in drawn.needs}, drawn.needs)
    async with Runtime(store=trial.store) as runtime:
        with trial.timed():
            result = await runtime.run(flow, None)
    assert len(result.output) == NODES


async def conversation(trial: Trial) -> None:
    async with Runtime(store=trial.store) as runtime:
        result = await runtime.run(pipeline(reply, trial.size), [])
    assert len(result.output) == trial.size


async def resume(trial: Trial) -> None:
    """The last step fails once. A new runtime then resumes the run over all the others."""
    outage = [ConnectionError("it is down")]

    @step
    async def finish(number: int) -> int:
        if outage:
            raise outage.pop()
        return number

    flow = pipeline(add_one, trial.size) >> finish
    for figure, status in (("running", Status.FAILED), ("seconds", Status.OK)):
        async with Runtime(store=trial.store) as runtime:
            with trial.timed(figure):
                result = await runtime.run(flow, 0, id="resumed")
        assert result.status is status
    assert result.output == trial.size


def _hog(store: Path, steps: int) -> None:
    assert run(pipeline(add_one, steps), 0, store=store).output == steps


async def neighbour(trial: Trial) -> None:
    """The longest that a run of one step takes, while another process commits without a pause."""
    hog = multiprocessing.get_context("spawn").Process(target=_hog, args=(trial.store, trial.size))
    waits = []
    async with Runtime(store=trial.store) as runtime:
        hog.start()
        while not await runtime.runs():
            await asyncio.sleep(0.01)
        while hog.is_alive():
            began = time.perf_counter()
            await runtime.run(add_one, 0)
            waits.append(time.perf_counter() - began)
            await asyncio.sleep(0.05)
    assert hog.exitcode == 0
    trial.figures.update(seconds=max(waits), runs=len(waits))


if __name__ == "__main__":
    cases = sequence, early_starts, fan_out, many_runs, graph, conversation, resume, neighbour
    serve({case.__name__: {"": case} for case in cases})
