"""What the cases cost with no orchestrator: bare asyncio, and bare SQLite commits."""

import asyncio
import sqlite3
from collections.abc import Callable
from contextlib import closing

from benchmarks.engine.work import STEPS_IN_A_SHORT_RUN, Graph, Trial, serve
from stretto.store.sqlite import LOG_PAGES, PAGE_BYTES


async def add_one(number: int) -> int:
    return number + 1


async def count_up(number: int, steps: int) -> int:
    for _ in range(steps):
        number = await add_one(number)
    return number


async def sequence(trial: Trial) -> None:
    with trial.timed():
        await count_up(0, trial.size)


async def fan_out(trial: Trial) -> None:
    with trial.timed():
        await asyncio.gather(*map(add_one, range(trial.size)))


async def many_runs(trial: Trial) -> None:
    with trial.timed():
        await asyncio.gather(*(count_up(n, STEPS_IN_A_SHORT_RUN) for n in range(trial.size)))


async def graph(trial: Trial) -> None:
    drawn = Graph.draw(trial.size)

    async def node(name: str) -> None:
        for need in drawn.needs[name]:
            await tasks[need]
        await asyncio.sleep(drawn.seconds[name])

    with trial.timed():
        tasks = {name: asyncio.create_task(node(name)) for name in drawn.needs}
        await asyncio.gather(*tasks.values())


def commits(shape: Callable[[int], tuple[int, int]]) -> Callable[[Trial], None]:
    """A row for each step, in the fewest commits that the case allows.

    `shape` gives, for a size, the number of commits and the rows in each.
    """

    def case(trial: Trial) -> None:
        count, rows = shape(trial.size)
        with closing(sqlite3.connect(trial.store)) as db:
            db.executescript(
                f"PRAGMA page_size = {PAGE_BYTES};"
                "PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL;"
                f"PRAGMA wal_autocheckpoint = {LOG_PAGES}; CREATE TABLE steps (output)"
            )
            with trial.timed():
                for _ in range(count):
                    with db:
                        db.executemany("INSERT INTO steps VALUES (?)", zip(range(rows)))

    return case


if __name__ == "__main__":
    serve(
        {
            "sequence": {"asyncio": sequence, "SQLite": commits(lambda size: (size, 1))},
            "fan_out": {"asyncio": fan_out, "SQLite": commits(lambda size: (1, size))},
            "many_runs": {
                "asyncio": many_runs,
                "SQLite": commits(lambda size: (STEPS_IN_A_SHORT_RUN, size)),
            },
            "graph": {"asyncio": graph},
        }
    )
