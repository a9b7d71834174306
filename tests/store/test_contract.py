"""What a store promises, whichever engine keeps it."""

import asyncio
import random

import pytest

from stretto import Agent, Runtime, StoreError, context, stats, step
from stretto.core.journal import RunStarted
from stretto.store import pruning
from stretto.store.boards import Origin, Place, Write
from stretto.store.overview import RunQuery
from stretto.store.records import FleetAttempt, NewRun, Superseded
from stretto.store.store import Store
from stretto.testing import ScriptedModel
from tests.support.steps import Probe
from tests.support.stores import on_both_engines

echo = Probe("echo").step
# More bytes than PostgreSQL can index, even compressed.
LONG_NAME = "".join(map(chr, random.Random(0).sample(range(0x20000, 0x2A000), 990)))


@on_both_engines
async def test_keys_of_any_length_sort_by_code_point():
    keys = ["a", "B", "a_", "a%", "é", "合同", "😀", "\\", LONG_NAME, LONG_NAME + "!"]

    @step
    async def post(prefixes: list[str]) -> list[list[str]]:
        board = context().board.shared(LONG_NAME)
        for key in keys:
            await board.set(key, key)
        return [[entry.key for entry in await board.entries(prefix)] for prefix in prefixes]

    async with Runtime() as runtime:
        listed = (await runtime.run(post, ["", "a%", LONG_NAME + "!"])).output
    assert listed == [sorted(keys), ["a%"], [LONG_NAME + "!"]]


@on_both_engines
async def test_control_characters_are_kept_and_sort_by_code_point():
    teams = ["a\2", "a\1\2", "a\1\1", "a\1", "a\0\1", "a\0", "a"]
    async with Store() as store:
        for team in teams:
            async with store.own(NewRun(team, team, "1", "")):
                pass
        rows = await store.call(lambda: list(store.db.execute("SELECT id FROM runs ORDER BY id")))
    assert [row["id"] for row in rows] == teams[::-1]


@on_both_engines
async def test_long_names_and_large_values_are_kept():
    large = random.Random(0).randbytes(5_000_000).hex()
    async with Runtime(model=ScriptedModel({LONG_NAME: ["a"]})) as runtime, Store() as store:
        await runtime.run(Agent(LONG_NAME, "Write."), "x", id="named")
        await runtime.run(echo, large, id="large")
        page = await store.call(store.overview.runs, RunQuery(team=LONG_NAME))
        assert [run.id for run in page.runs] == ["named"]
        assert [agent.name for agent in await stats.agents(store)] == [LONG_NAME]
        assert await store.input("large") == f'"{large}"'


@on_both_engines
async def test_a_higher_attempt_takes_a_live_run_and_a_lower_one_evicts_nobody():
    def run(*attempt):
        return NewRun("r", "echo", "1", "", attempt=FleetAttempt(*attempt))

    async with Store() as one, Store() as other:
        async with one.own(run(1, 2)) as (stale, _), other.own(run(2, 1)) as (journal, _):
            for late in (run(1, 9), run(2, 1)):
                with pytest.raises(Superseded):
                    async with one.own(late):
                        pass
            stale.append(RunStarted())
            with pytest.raises(StoreError, match="taken over"):
                await stale.commit()
            journal.append(RunStarted(at=1798316000.1234567))
            await journal.commit()
        assert (await one.run("r")).updated == 1798316000.1234567


@on_both_engines
async def test_pruning_keeps_a_text_that_is_used_again_while_it_searches(monkeypatch):
    text, search, loop = "clause " * 100, pruning._used, asyncio.get_running_loop()
    async with Runtime() as runtime, Store() as store:

        def overtaken(db, after):
            used = search(db, after)
            monkeypatch.setattr(pruning, "_used", search)
            asyncio.run_coroutine_threadsafe(runtime.run(echo, text, id="late"), loop).result(30)
            return used

        await runtime.run(echo, [text, "other " * 100], id="old")
        monkeypatch.setattr(pruning, "_used", overtaken)
        await store.prune(["old"], 0, False)
        assert await store.input("late") == f'"{text}"'
        assert (await store.call(store.db.one, "SELECT count(*) FROM contents"))[0] == 1


@on_both_engines
async def test_a_run_that_waits_for_a_worker_is_neither_interrupted_nor_pruned():
    async with Store() as store:
        for run_id in ("queued", "dead"):
            async with store.own(NewRun(run_id, "echo", "1", "")):
                pass
        await store.call(store.db.execute, "UPDATE runs SET queue = 'q' WHERE id = 'queued'")
        assert [run.id for run in await store.prune([], float("inf"), False)] == ["dead"]
        queued = await store.run("queued")
        assert (queued.status, queued.is_queued) == ("running", True)


async def test_pruning_keeps_a_text_in_a_row_whose_number_another_prune_freed(monkeypatch):
    text, search, loop = "clause " * 100, pruning._used, asyncio.get_running_loop()

    @step
    async def post(times: int) -> None:
        await context().board.set("k", "clause " * times)

    async with Runtime() as runtime, Store() as store, Store() as other:

        async def meanwhile():
            await other.call(other.db.execute, "DELETE FROM board_writes")
            async with other.own(NewRun("late", "echo", "1", "")) as (_, lease):
                write = Write("k", f'"{text}"', 0, None, Origin("late", "", "", "", "", "e"))
                await other.call(other.boards.write, lease, Place(lease.number, ""), write)

        def overtaken(db, after):
            used = search(db, after)
            monkeypatch.setattr(pruning, "_used", search)
            asyncio.run_coroutine_threadsafe(meanwhile(), loop).result(30)
            return used

        await runtime.run(post, 100, id="old")
        await runtime.run(post, 1)
        monkeypatch.setattr(pruning, "_used", overtaken)
        await store.prune(["old"], 0, False)
        assert (await store.call(store.boards.made_by, "e")).value == f'"{text}"'
