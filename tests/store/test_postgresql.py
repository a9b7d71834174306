"""What only a server can do to a store."""

import asyncio
import os
import traceback
from contextlib import closing

import psycopg
import pytest

import stretto
from stretto import Runtime, StoreError, UsageError, step
from stretto.cli.terminal import command_line
from stretto.core.journal import RunStarted
from stretto.store import pruning
from stretto.store.location import locate, withhold_password
from stretto.store.postgresql import Postgres, Undone
from stretto.store.records import FleetAttempt, NewRun
from stretto.store.store import Store
from tests.support.servers import free_port
from tests.support.steps import Probe
from tests.support.stores import on_postgresql

echo = Probe("echo").step
DISCONNECT = (
    "SELECT pg_terminate_backend(pid) FROM pg_stat_activity "
    "WHERE datname = current_database() AND application_name = 'stretto'"
)


def sql(statement):
    with psycopg.connect(os.environ["STRETTO_STORE"], autocommit=True) as connection:
        cursor = connection.execute(statement)
        return cursor.fetchall() if cursor.description else None


def run(run_id, attempt=None):
    return NewRun(run_id, "echo", "1", "", attempt=attempt)


@on_postgresql
async def test_several_can_create_one_store_at_once_and_a_newer_one_is_refused():
    async def use():
        async with Runtime() as runtime:
            return (await runtime.run(echo, 1)).output

    assert await asyncio.gather(*(use() for _ in range(5))) == [1] * 5
    sql("UPDATE stretto_format SET version = 99")
    with pytest.raises(StoreError, match=r"format 99.*Upgrade"):
        await use()


@on_postgresql
def test_another_programs_database_is_refused_untouched():
    sql("CREATE TABLE customers (name text)")
    with pytest.raises(StoreError, match="another program's"):
        stretto.run(echo, 1)
    assert sql("SELECT tablename FROM pg_tables WHERE schemaname = 'public'") == [("customers",)]


@on_postgresql
@pytest.mark.parametrize("lost", ["the commit", "its answer"])
async def test_a_write_is_made_once_whatever_is_lost(monkeypatch, lost):
    commit = psycopg.Connection.commit

    def cut_off(connection):
        monkeypatch.setattr(psycopg.Connection, "commit", commit)
        if lost == "its answer":
            commit(connection)
        connection.close()
        raise psycopg.OperationalError("the connection is lost")

    async with Store() as store, store.own(run("r")) as (journal, _):
        journal.append(RunStarted())
        monkeypatch.setattr(psycopg.Connection, "commit", cut_off)
        await journal.commit()
        assert psycopg.Connection.commit is commit
        assert len(await store.events("r")) == 1


@on_postgresql
def test_a_run_outlasts_a_crash_of_the_server(postgres_server):
    work = Probe("work")
    crash = step(lambda n: postgres_server.restart() or n, name="crash")
    result = stretto.run(work.step >> crash >> work.step, 1)
    assert (result.status, work.calls) == ("ok", [1, 1])


@on_postgresql
async def test_an_owner_without_a_connection_counts_as_dead_until_it_has_one_again():
    async with Store() as owner, owner.own(run("r")):
        sql(DISCONNECT.replace("(pid)", "(pid, 5000)"))
        async with Store() as reader:
            assert (await reader.run("r")).status == "interrupted"
            await owner.call(owner.db.owners.enrol)
            assert (await reader.run("r")).status == "running"


@on_postgresql
async def test_a_run_that_stopped_during_an_outage_is_let_go_after_it(monkeypatch):
    def down(*_):
        raise psycopg.OperationalError("the server is down")

    async with Runtime() as owner, Store() as other:
        async with owner.store.own(run("r")):
            monkeypatch.setattr(owner.store.db, "execute", down)
        monkeypatch.delattr(owner.store.db, "execute")
        assert (await asyncio.wait_for(other.cancel("r"), 10)).status == "cancelled"


@on_postgresql
async def test_a_prune_that_is_cut_off_while_it_tidies_still_says_what_it_deleted(monkeypatch):
    search = pruning._used

    def cut_off(*_):
        monkeypatch.setattr(pruning, "_used", search)
        raise Undone

    async with Store() as store:
        async with store.own(run("r")):
            pass
        monkeypatch.setattr(pruning, "_used", cut_off)
        assert [gone.id for gone in await store.prune(["r"], 0, False)] == ["r"]


@on_postgresql
async def test_a_frozen_writer_holds_up_no_run_and_leaves_no_gap_and_is_taken_over():
    async with Store() as store, store.own(run("r", FleetAttempt(1, 1))) as (_, lease):
        with closing(Postgres(store.address, create=False)) as frozen:
            frozen._thread.silent_seconds = 50
            (write := frozen.fenced(lease)).__enter__()
            frozen.new_positions(1)
            async with store.own(run("other")) as (journal, _):
                journal.append(RunStarted())
                await journal.commit()
            assert await store.call(store.overview.events, None, 0, 10) == []

            assert frozen.one("SHOW idle_in_transaction_session_timeout")[0] == "50s"
            frozen.execute("SET LOCAL idle_in_transaction_session_timeout = '200ms'")
            async with store.own(run("r", FleetAttempt(1, 2))):
                assert await store.call(store.overview.last_position) == 2
            with pytest.raises(Undone):
                write.__exit__(None, None, None)


@pytest.mark.parametrize(
    "url",
    [
        "postgresql://me:hunter2@{server}/runs",
        "postgres://me@{server}/runs?sslmode=disable&password=hunter2",
        "postgresql://me:hunter2%zz@{server}/runs",
        "postgresql://me:a@hunter2@{server}/runs",
        "postgresql://me:a/hunter2@{server}/runs",
        "postgresql://me:hunter2/runs",
        "postgresql://127.0.0.1?password=hunter2@{server}",
        "postgresql:/me:hunter2@{server}/runs",
    ],
)
def test_no_error_shows_the_password(url):
    with pytest.raises((StoreError, UsageError)) as caught:
        stretto.run(echo, 1, store=url.format(server=f"127.0.0.1:{free_port()}"))
    assert "hunter2" not in "".join(traceback.format_exception(caught.value))


def test_commands_and_children_get_no_password_and_still_name_the_store(monkeypatch):
    url, safe = "postgresql://me:hunter2@db.invalid/runs", "postgresql://me@db.invalid/runs"
    monkeypatch.setenv("STRETTO_STORE", url)
    withhold_password()
    assert command_line("runs", store=url) == f"stretto runs --store {safe}"
    assert (os.environ["STRETTO_STORE"], locate(None), locate(safe)) == (safe, url, url)
