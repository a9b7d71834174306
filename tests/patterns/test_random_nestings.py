"""Random nestings of all the patterns, with random failures, crashed at random commits.

A copy of the store between two commits is what `kill -9` would have left.
"""

import asyncio
import random
import sqlite3
from contextlib import closing

import pytest

from stretto import Runtime
from stretto.core.journal import History
from stretto.store.runs import Runs
from stretto.store.store import Store
from stretto.testing import ScriptedModel
from tests.support.nestings import PATTERNS, Builder

INPUT = "5"
CRASHES = 3


@pytest.fixture
def snapshots(monkeypatch):
    taken, write = [], Runs.write

    def write_and_copy(runs, writes):
        write(runs, writes)
        # The copy is not in WAL mode, which a database in memory cannot be.
        taken.append(bytearray(runs._db.connection.serialize()))
        taken[-1][18:20] = b"\1\1"

    monkeypatch.setattr(Runs, "write", write_and_copy)
    return taken


async def finish(flow, builder, store):
    """Run to the end, answering every question."""
    before = asyncio.all_tasks()
    async with Runtime(store=store, model=ScriptedModel(builder.script)) as runtime:
        while (result := await runtime.run(flow.step, INPUT, id="r")).status == "waiting":
            await runtime.answer("r", result.questions[0].id, "yes")
    assert asyncio.all_tasks() == before
    return result


def assert_possible(result, flow):
    listed = " ".join(problem.step for problem in result.problems if problem.kind == "failed")
    output = None if result.status == "failed" else result.output
    endings = [ending for ending in flow.endings(INPUT) if ending.output == output]
    assert endings, result
    assert any(all(name in listed for name in ending.failures) for ending in endings), result
    assert (result.status == "ok") == all(p.kind == "warning" for p in result.problems)
    assert not [problem for problem in result.problems if "on resume" in problem.reason]


async def history_in(store) -> History:
    async with Store(store) as opened:
        return await opened.history("r")


@pytest.mark.parametrize("seed", range(2 * len(PATTERNS)))
async def test_a_crash_anywhere_changes_nothing(seed, snapshots, tmp_path):
    chance = random.Random(seed)
    builder = Builder(chance)
    flow = PATTERNS[seed % len(PATTERNS)](builder.flow(2), builder.flow(2))
    assert_possible(await finish(flow, builder, tmp_path / "undisturbed.db"), flow)

    # Each crash is in the course of a resume from the one before, or of the first run.
    for crash in range(CRASHES):
        store = tmp_path / f"{crash}.db"
        store.write_bytes(chance.choice(snapshots[:-1] or snapshots))
        with closing(sqlite3.connect(store)) as db:
            db.execute("PRAGMA journal_mode = WAL")
        history = await history_in(store)
        finished = {key for key, record in history.steps.items() if record.is_replayable}
        builder.calls.clear()
        snapshots.clear()
        assert_possible(await finish(flow, builder, store), flow)
        assert not finished & set(builder.calls)

    # A resume after the end retries the failures, which fail again.
    assert_possible(await finish(flow, builder, store), flow)
