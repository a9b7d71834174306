import asyncio
import sqlite3
import threading
from contextlib import closing

import pytest

from stretto import RunRefused, Runtime, StoreError, context, each, step
from stretto.core.branches import WAVE
from stretto.store import sqlite
from stretto.store.runs import Runs
from stretto.store.store import QUICK_WRITE_CHARACTERS
from tests.support.steps import Probe, until

echo = Probe("echo").step


@pytest.fixture
def writers(monkeypatch):
    """The thread of each write that was tried."""
    threads, write = [], Runs.write

    def watched(*arguments):
        threads.append(threading.current_thread())
        write(*arguments)

    monkeypatch.setattr(Runs, "write", watched)
    return threads


@pytest.mark.parametrize(("quick_seconds", "is_on_the_loop"), [(60, True), (-1, False)])
async def test_only_a_quick_disk_is_written_from_the_event_loop(
    monkeypatch, writers, quick_seconds, is_on_the_loop
):
    monkeypatch.setattr(sqlite, "QUICK_COMMIT_SECONDS", quick_seconds)
    async with Runtime() as runtime:
        assert (await runtime.run(echo >> echo >> echo, 1)).output == 1
    assert (threading.current_thread() in writers) is is_on_the_loop


async def test_a_long_value_is_not_written_from_the_event_loop(monkeypatch, writers):
    monkeypatch.setattr(sqlite, "QUICK_COMMIT_SECONDS", 60)
    async with Runtime() as runtime:
        await runtime.run(echo, "x" * QUICK_WRITE_CHARACTERS)
    assert writers[-1] != threading.current_thread()


async def test_a_locked_store_holds_up_the_run_but_not_the_event_loop(store, writers):
    async with Runtime() as runtime:
        with closing(sqlite3.connect(store)) as other:

            @step
            async def lock(value: int) -> int:
                other.execute("BEGIN IMMEDIATE")
                return value

            running = asyncio.create_task(runtime.run(lock, 1))
            await until(lambda: other.in_transaction and writers[-1] != threading.current_thread())
            assert not running.done()
        assert (await running).output == 1


async def test_runs_wait_out_a_lock_together_and_not_one_after_another(store, monkeypatch, writers):
    monkeypatch.setattr(sqlite, "BUSY_SECONDS", 0.05)
    together = asyncio.Barrier(20)
    async with Runtime() as runtime:
        with closing(sqlite3.connect(store)) as other:

            @step
            async def lock(value: int) -> int:
                if await together.wait() == 0:
                    other.execute("BEGIN IMMEDIATE")
                return value

            runs = (runtime.run(lock, number) for number in range(20))
            errors = await asyncio.gather(*runs, return_exceptions=True)
    assert all(isinstance(error, StoreError) and "locked" in str(error) for error in errors)
    assert len(writers) < 20


async def test_runs_that_start_together_share_a_claim_but_no_refusal(monkeypatch):
    async with Runtime() as runtime:
        await runtime.run(echo, "another input", id="b")
        claims, claim = [], Runs.claim
        monkeypatch.setattr(Runs, "claim", lambda *args: claims.append(args[1]) or claim(*args))
        runs = (runtime.run(echo, name, id=name) for name in "abc")
        first, refused, last = await asyncio.gather(*runs, return_exceptions=True)
    assert len(claims[0]) == 3
    assert (first.output, type(refused), last.output) == ("a", RunRefused, "c")


async def test_a_fan_out_of_several_waves_runs_all_at_once():
    width = 3 * WAVE + 1
    together = asyncio.Barrier(width)

    @step
    async def meet(number: int) -> int:
        await together.wait()
        return number

    async with Runtime() as runtime:
        result = await runtime.run(each(meet, limit=width), list(range(width)))
    assert result.output == list(range(width))


async def test_a_wave_that_waits_for_the_next_is_no_deadlock_while_the_store_is_slow(store):
    @step
    async def meet(number: int) -> int:
        if number == 0:
            other = sqlite3.connect(store)
            other.execute("BEGIN IMMEDIATE")
            asyncio.get_running_loop().call_later(0.5, other.close)
        if number == WAVE:
            await context().board.set("go", 1)
            return 1
        return await context().board.wait("go")

    async with Runtime() as runtime:
        result = await runtime.run(each(meet, limit=2 * WAVE), list(range(WAVE + 1)))
    assert result.output == [1] * (WAVE + 1)
