import asyncio
import shutil
import sqlite3
import stat
import subprocess
import sys
from contextlib import closing

import pytest

import stretto
from stretto import Agent, RunRefused, Runtime, StoreError, UsageError, each, step
from stretto.core.values import to_json
from stretto.store import database
from stretto.store.runs import Runs
from stretto.store.sqlite import Sqlite
from stretto.store.store import Store
from stretto.testing import ScriptedModel
from tests.support.steps import FOREVER, Probe, history_of, until
from tests.support.stores import on_both_engines

echo = Probe("echo").step


def sql(store, statement):
    with closing(sqlite3.connect(store)) as db, db:
        return db.execute(statement).fetchall()


def test_the_store_is_private_and_durable(store):
    stretto.run(echo, 1)
    assert stat.S_IMODE(store.stat().st_mode) == 0o600
    assert stat.S_IMODE(store.parent.stat().st_mode) == 0o700
    with closing(Sqlite(str(store)).connection) as opened:
        settings = [
            opened.execute(f"PRAGMA {p}").fetchone()[0] for p in ("journal_mode", "synchronous")
        ]
    assert settings == ["wal", 2]


def test_a_store_in_memory_leaves_no_file(folder):
    assert stretto.run(echo, 1, store=":memory:").output == 1
    assert list(folder.iterdir()) == []


def test_a_result_is_on_disk_before_the_next_step_starts(store):
    look = step(lambda _: sql(store, "SELECT count(*) FROM events WHERE value = '42'")[0][0])
    assert stretto.run(Probe("answer", lambda _: 42).step >> look, 0).output >= 1


def test_a_newer_store_is_refused(store):
    stretto.run(echo, 1)
    sql(store, "PRAGMA user_version = 99")
    with pytest.raises(StoreError, match=r"format 99.*Upgrade"):
        stretto.run(echo, 1)


def test_a_format_that_was_never_released_is_refused_untouched(store):
    stretto.run(echo, 1)
    sql(store, "PRAGMA user_version = 6")
    before = store.read_bytes()
    with pytest.raises(StoreError, match=r"format 6.*first release.*Stretto 0\.1\.0"):
        stretto.run(echo, 1)
    assert store.read_bytes() == before


@pytest.mark.parametrize("kind", ["text", "database"])
def test_a_file_that_is_no_store_is_refused_untouched(tmp_path, kind):
    path = tmp_path / "precious"
    if kind == "text":
        path.write_text("notes\n" * 100)
    else:
        sql(path, "CREATE TABLE customers (name)")
    before = path.read_bytes()
    with pytest.raises(StoreError, match="precious"):
        stretto.run(echo, 1, store=path)
    assert path.read_bytes() == before


def test_a_url_is_refused_without_being_echoed():
    with pytest.raises(UsageError) as caught:
        stretto.run(echo, 1, store="mysql://me:hunter2@127.0.0.1/runs")
    assert "hunter2" not in str(caught.value)


def test_a_migration_keeps_the_runs_and_is_all_or_nothing(store, monkeypatch):
    work = Probe("work")
    stretto.run(work.step, 1, id="old")
    current, add_table = database.migrations(), "CREATE TABLE extra (x);\n"

    monkeypatch.setattr(database, "migrations", lambda: current | {99: add_table + "NONSENSE;\n"})
    with pytest.raises(StoreError):
        stretto.run(work.step, 1, id="old")

    monkeypatch.setattr(database, "migrations", lambda: current | {99: add_table})
    assert stretto.run(work.step, 1, id="old").output == 1
    assert (work.calls, sql(store, "PRAGMA user_version")) == ([1], [(99,)])


def test_processes_can_create_one_store_at_the_same_moment(store):
    program = "import stretto; stretto.run(stretto.step(lambda n: n), 1).output"
    processes = [subprocess.Popen([sys.executable, "-c", program]) for _ in range(5)]
    assert [process.wait() for process in processes] == [0] * 5
    assert sql(store, "SELECT count(*) FROM runs WHERE status = 'ok'") == [(5,)]


@on_both_engines
async def test_a_second_live_owner_is_refused():
    hangs = Probe("hangs", seconds=FOREVER)
    async with Runtime() as first, Runtime() as second:
        running = asyncio.create_task(first.run(hangs.step, 1, id="r"))
        await until(lambda: hangs.calls)
        for runtime in (first, second):
            with pytest.raises(RunRefused, match="running already"):
                await runtime.run(hangs.step, 1, id="r")
        assert (len(hangs.calls), running.done()) == (1, False)


async def test_an_owner_that_lost_its_lease_cannot_write(store):
    wake, started = asyncio.Event(), []

    @step
    async def work(_: int) -> str:
        started.append(True)
        if len(started) > 1:
            return "successor"
        await wake.wait()
        return "stale"

    async with Runtime() as first, Runtime() as second:
        stale = asyncio.create_task(first.run(work, 1, id="r"))
        await until(lambda: started)
        shutil.rmtree(f"{store}-owners")
        assert (await second.run(work, 1, id="r")).output == "successor"
        wake.set()
        with pytest.raises(StoreError, match="taken over"):
            await stale
        assert (await first.run(work, 1, id="r")).output == "successor"


async def test_one_runs_bad_write_fails_no_other_and_is_no_steps_result(store):
    together = asyncio.Barrier(5)

    @step
    async def work(text: str) -> str:
        await together.wait()
        return text.upper()

    async with Runtime() as runtime:
        sql(
            store,
            "CREATE TRIGGER refuse BEFORE INSERT ON events WHEN new.value = '\"X\"' "
            "BEGIN SELECT raise(FAIL, 'disk says no'); END",
        )
        runs = (runtime.run(work.optional(), text, id=text) for text in "abxcd")
        results = await asyncio.gather(*runs, return_exceptions=True)
        error = results.pop(2)
        assert [result.output for result in results] == list("ABCD")
        assert isinstance(error, StoreError)
        assert "disk says no" in str(error)

        sql(store, "DROP TRIGGER refuse")
        together = asyncio.Barrier(1)
        resumed = await runtime.run(work.optional(), "x", id="x")
        assert (resumed.status, resumed.output) == ("ok", "X")


def test_concurrent_results_share_commits(monkeypatch):
    commits, write = [], Runs.write
    monkeypatch.setattr(Runs, "write", lambda *args: (commits.append(1), write(*args)))
    stretto.run(each(echo, limit=500), list(range(500)))
    assert len(commits) < 50


def test_a_large_value_is_stored_once(store):
    document = "".join(f"clause {n}. " for n in range(20_000))
    wrap = Probe("wrap", lambda value: {"inner": value}).step
    flow = wrap >> wrap >> wrap >> wrap >> wrap
    stretto.run(flow, document)
    assert store.stat().st_size < 2 * len(document)


def test_a_conversation_is_stored_by_its_turns():
    model = ScriptedModel({"count": ["no"] * 20 + ["7"]})
    result = stretto.run(Agent("count", "Count.", output=int, reasks=20), "the sheep", model=model)
    inputs = [r.start.value for r in history_of(result.id).steps.values() if r.start.kind == "turn"]
    assert [text.count('"role"') for text in inputs] == [2] + [1] * 20


@on_both_engines
async def test_a_runs_input_is_stored_with_it():
    async with Runtime() as runtime:
        await runtime.run(echo, {"z": "合同" * 500, "a": 1}, id="r")
    async with Store() as store:
        assert await store.input("r") == to_json({"z": "合同" * 500, "a": 1})
