"""Stretto's engine against LangGraph's, and against the floors."""

import statistics
from collections.abc import Iterator

from benchmarks.engine.contenders import Contender, in_turn, median
from benchmarks.engine.work import Graph
from benchmarks.peer import peer_python
from benchmarks.rows import Row

ROUNDS = 7
LONG_ROUNDS = 3
MB = 1e6


def rows() -> Iterator[Row]:
    with (
        Contender("with_stretto") as stretto,
        Contender("with_langgraph", peer_python()) as langgraph,
        Contender("floors") as floors,
    ):
        everyone = stretto, langgraph, floors
        yield speed(everyone, "1,000 steps in sequence", "sequence", 1000, target=5)
        yield early_starts(stretto, langgraph)
        yield speed(everyone, "Fan-out of 1,000", "fan_out", 1000, target=20)
        yield speed(everyone, "200 runs of 5 steps at once", "many_runs", 200, target=20)
        yield from growth()
        yield critical_path(everyone)
        yield conversation(stretto, langgraph)
        yield resume(stretto)
        yield neighbour(stretto)


def speed(everyone: tuple[Contender, ...], title: str, case: str, size: int, target: int) -> Row:
    ours, theirs, floors = in_turn(everyone, case, [size] * ROUNDS)
    seconds = median(ours[""])
    best, way = min((median(trials), way) for way, trials in theirs.items())
    bare = ", ".join(f"{name} {milliseconds(median(trials))}" for name, trials in floors.items())
    times = best / seconds
    against = f"{milliseconds(best)} ({way}). Floors: {bare}"
    result, goal = f"{times:.1f} times faster", f"At least {target}"
    return Row(title, milliseconds(seconds), against, result, goal, times >= target, times)


def early_starts(stretto: Contender, langgraph: Contender) -> Row:
    ours, theirs = (side.trial("early_starts", 1000)["early"] for side in (stretto, langgraph))
    case = "Of those, begun before their input was on disk"
    return Row(case, f"{ours:g}", f"{theirs:g} (functional API, blocking)", "", "0", not ours)


def growth() -> Iterator[Row]:
    """Each trial has a new process, whose peak memory is its own."""

    def trial(size: int) -> dict[str, float]:
        with Contender("with_stretto") as stretto:
            stretto.trial("fan_out", 100)
            return stretto.trial("fan_out", size)

    small, large = zip(*((trial(10_000), trial(100_000)) for _ in range(LONG_ROUNDS)), strict=True)
    for name, figure, shown in (("time", "seconds", milliseconds), ("memory", "memory", megabytes)):
        less, more = median(small, figure), median(large, figure)
        yield Row(
            f"Fan-out of 100,000: {name}",
            shown(more),
            f"{shown(less)} for 10,000",
            f"{more / less:.1f} times",
            "At most 12",
            more / less <= 12,
        )


def critical_path(everyone: tuple[Contender, ...]) -> Row:
    paths = [Graph.draw(seed).critical_path() for seed in range(ROUNDS)]
    ratios = {
        way: [figures["seconds"] / path for figures, path in zip(trials, paths, strict=True)]
        for by_way in in_turn(everyone, "graph", range(ROUNDS))
        for way, trials in by_way.items()
    }
    ours = ratios.pop("")
    typical = statistics.median(ours)
    return Row(
        "Random 200-node graph, over its critical path",
        f"{typical:.3f}",
        ", ".join(f"{statistics.median(others):.3f} ({way})" for way, others in ratios.items()),
        f"{max(ours):.3f} at worst",
        "At most 1.03",
        typical <= 1.03,
    )


def conversation(stretto: Contender, langgraph: Contender) -> Row:
    """A size does not vary, so one trial will do."""
    ours = stretto.trial("conversation", 1000)["stored"]
    theirs = {
        way: langgraph.trial("conversation", 1000, way)["stored"]
        for way in langgraph.ways["conversation"]
    }
    times = min(theirs.values()) / ours
    return Row(
        "Store after 1,000 turns of 1 KB",
        megabytes(ours),
        ", ".join(f"{megabytes(stored)} ({way})" for way, stored in theirs.items()),
        f"{times:.1f} times smaller",
        "At most 3 MB",
        ours <= 3 * MB,
        times,
    )


def resume(stretto: Contender) -> Row:
    (ours,) = in_turn([stretto], "resume", [10_000] * LONG_ROUNDS)
    resuming, running = median(ours[""]), median(ours[""], "running")
    return Row(
        "Resuming after 10,000 finished steps",
        milliseconds(resuming),
        f"{milliseconds(running)} to run them",
        f"{resuming / running:.0%}",
        "Under 50%",
        resuming < running / 2,
    )


def neighbour(stretto: Contender) -> Row:
    figures = stretto.trial("neighbour", 20_000)
    return Row(
        "A run of one step, beside another process's 20,000 instant steps",
        milliseconds(figures["seconds"]),
        "",
        f"The slowest of {figures['runs']:g}",
        "Under 1 s",
        figures["seconds"] < 1,
    )


def milliseconds(seconds: float) -> str:
    return f"{seconds * 1000:,.{1 if seconds < 0.01 else 0}f} ms"


def megabytes(size: float) -> str:
    return f"{size / MB:,.1f} MB"
