"""The cases in LangGraph, with its SQLite saver and `durability="sync"`.

Each is written in the graph API and in the functional API, blocking and async. The fastest counts.
"""

import asyncio
import operator
import sqlite3
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from dataclasses import dataclass
from functools import partial
from typing import Annotated, Any, TypedDict

from langgraph.channels.delta import DeltaChannel
from langgraph.checkpoint.sqlite import SqliteSaver
from langgraph.checkpoint.sqlite.aio import AsyncSqliteSaver
from langgraph.func import entrypoint, task
from langgraph.graph import END, START, StateGraph
from langgraph.types import Send

from benchmarks.engine.work import NODES, STEPS_IN_A_SHORT_RUN, Graph, Trial, serve, turn


@dataclass(frozen=True)
class Job:
    build: Callable[[Any], Any]
    """From a saver to something that can be invoked."""
    inputs: Sequence[object]
    """One for each run."""
    is_right: Callable[[list[Any]], bool]


def settings(run: int) -> dict[str, Any]:
    config = {"configurable": {"thread_id": str(run)}, "recursion_limit": 1_000_000}
    return {"config": config, "durability": "sync"}


def blocking(write: Callable[[int, bool], Job], trial: Trial) -> None:
    job = write(trial.size, False)
    with SqliteSaver.from_conn_string(str(trial.store)) as saver, ThreadPoolExecutor() as pool:
        saver.setup()
        app = job.build(saver)
        with trial.timed():
            runs = [pool.submit(app.invoke, x, **settings(n)) for n, x in enumerate(job.inputs)]
            outputs = [run.result() for run in runs]
    assert job.is_right(outputs)


async def awaiting(write: Callable[[int, bool], Job], trial: Trial) -> None:
    job = write(trial.size, True)
    async with AsyncSqliteSaver.from_conn_string(str(trial.store)) as saver:
        await saver.setup()
        app = job.build(saver)
        with trial.timed():
            runs = (app.ainvoke(x, **settings(n)) for n, x in enumerate(job.inputs))
            outputs = await asyncio.gather(*runs)
    assert job.is_right(outputs)


def in_style(function: Callable[[Any], Any], is_async: bool) -> Callable[[Any], Any]:
    """An async graph would run a plain function in a thread, which is slower."""

    async def awaitable(value: Any) -> Any:
        return function(value)

    return awaitable if is_async else function


def add_one(number: int) -> int:
    return number + 1


class Count(TypedDict):
    number: int


def counting_graph(steps: int, runs: int, is_async: bool) -> Job:
    """One node that loops, which is quicker than a chain of nodes."""
    graph = StateGraph(Count)
    graph.add_node("add", in_style(lambda state: {"number": state["number"] + 1}, is_async))
    graph.add_edge(START, "add")
    onward = in_style(lambda state: "add" if state["number"] < steps else END, is_async)
    graph.add_conditional_edges("add", onward)
    return Job(graph.compile, [{"number": 0}] * runs, lambda o: o == [{"number": steps}] * runs)


def counting_function(steps: int, runs: int, is_async: bool) -> Job:
    add = task(in_style(add_one, is_async))

    def count(number: int) -> int:
        for _ in range(steps):
            number = add(number).result()
        return number

    async def count_async(number: int) -> int:
        for _ in range(steps):
            number = await add(number)
        return number

    flow = count_async if is_async else count
    return Job(lambda saver: entrypoint(saver)(flow), [0] * runs, lambda o: o == [steps] * runs)


class Spread(TypedDict):
    size: int
    numbers: Annotated[list[int], operator.add]


def spreading_graph(size: int, is_async: bool) -> Job:
    graph = StateGraph(Spread)
    graph.add_node("add", in_style(lambda number: {"numbers": [number + 1]}, is_async))
    graph.add_conditional_edges(START, lambda state: [Send("add", n) for n in range(state["size"])])
    return Job(graph.compile, [{"size": size}], lambda o: len(o[0]["numbers"]) == size)


def spreading_function(size: int, is_async: bool) -> Job:
    add = task(in_style(add_one, is_async))

    def spread(size: int) -> list[int]:
        return [future.result() for future in list(map(add, range(size)))]

    async def spread_async(size: int) -> list[int]:
        return await asyncio.gather(*map(add, range(size)))

    flow = spread_async if is_async else spread
    return Job(lambda saver: entrypoint(saver)(flow), [size], lambda o: len(o[0]) == size)


class Visited(TypedDict):
    names: Annotated[list[str], operator.add]


def drawn_graph(seed: int, _: bool) -> Job:
    drawn, graph = Graph.draw(seed), StateGraph(Visited)

    async def node(name: str, _: Visited) -> Visited:
        return {"names": [await asyncio.sleep(drawn.seconds[name], name)]}

    for name, needs in drawn.needs.items():
        graph.add_node(name, partial(node, name))
        graph.add_edge(needs or START, name)
    return Job(graph.compile, [{"names": []}], lambda o: len(o[0]["names"]) == NODES)


def scheduled_by_hand(seed: int, _: bool) -> Job:
    drawn = Graph.draw(seed)

    @task
    async def work(name: str) -> str:
        return await asyncio.sleep(drawn.seconds[name], name)

    async def schedule(_: int) -> list[str]:
        async def node(name: str) -> str:
            for need in drawn.needs[name]:
                await tasks[need]
            return await work(name)

        tasks = {name: asyncio.create_task(node(name)) for name in drawn.needs}
        return await asyncio.gather(*tasks.values())

    return Job(lambda saver: entrypoint(saver)(schedule), [0], lambda o: len(o[0]) == NODES)


def extend(messages: list[object], writes: Sequence[list[object]]) -> list[object]:
    return [*messages, *(message for write in writes for message in write)]


def talking_graph(channel: object, turns: int, _: bool) -> Job:
    graph = StateGraph(TypedDict("Talk", {"messages": Annotated[list, channel]}))
    graph.add_node("reply", lambda state: {"messages": [turn(len(state["messages"]))]})
    graph.add_edge(START, "reply")
    graph.add_conditional_edges("reply", lambda s: "reply" if len(s["messages"]) < turns else END)
    return Job(graph.compile, [{"messages": []}], lambda o: len(o[0]["messages"]) == turns)


def early_starts(trial: Trial) -> None:
    """Counts the tasks that begin before the result that they were given is on disk."""
    with (
        SqliteSaver.from_conn_string(str(trial.store)) as saver,
        closing(sqlite3.connect(trial.store, check_same_thread=False)) as reader,
    ):
        trial.figures["early"] = 0

        @task
        def look(earlier: int) -> int:
            (saved,) = reader.execute("SELECT count(*) FROM writes").fetchone()
            trial.figures["early"] += saved < earlier
            return earlier + 1

        @entrypoint(saver)
        def count(number: int) -> int:
            for _ in range(trial.size):
                number = look(number).result()
            return number

        count.invoke(0, **settings(0))


def four_ways(graph: Callable[..., Job], function: Callable[..., Job]) -> dict[str, Any]:
    return {
        f"{api} API, {style}": partial(drive, write)
        for api, write in (("graph", graph), ("functional", function))
        for style, drive in (("blocking", blocking), ("async", awaiting))
    }


if __name__ == "__main__":
    serve(
        {
            "sequence": four_ways(
                lambda steps, is_async: counting_graph(steps, 1, is_async),
                lambda steps, is_async: counting_function(steps, 1, is_async),
            ),
            "fan_out": four_ways(spreading_graph, spreading_function),
            "many_runs": four_ways(
                partial(counting_graph, STEPS_IN_A_SHORT_RUN),
                partial(counting_function, STEPS_IN_A_SHORT_RUN),
            ),
            "early_starts": {"": early_starts},
            "graph": {
                "graph API": partial(awaiting, drawn_graph),
                "a scheduler of one's own": partial(awaiting, scheduled_by_hand),
            },
            "conversation": {
                "list": partial(blocking, partial(talking_graph, operator.add)),
                "delta channel": partial(blocking, partial(talking_graph, DeltaChannel(extend))),
            },
        }
    )
