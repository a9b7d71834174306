"""What only a board in Redis does. test_board.py holds what it shares with the store's."""

import asyncio
import json
import sys
import traceback
from contextlib import asynccontextmanager, suppress
from importlib.resources import files
from urllib.parse import urlsplit

import pytest

import stretto
from stretto import Conflict, RunRefused, Runtime, StoreError, UsageError, context, step
from stretto.coordination.board import BoardAccess
from stretto.coordination.redis_board import RedisBoard, RedisServer, Writer, dismiss, enrol
from stretto.store.boards import Origin, Write
from tests.support.steps import FOREVER, Probe, until

redis = pytest.importorskip("redis")

WRITE = files("stretto.coordination").joinpath("write.lua").read_text()
STREAM, NAMES = "stretto:1:key:team:k", "stretto:1:names:team"
KEYS = ["stretto:1", STREAM, NAMES, "stretto:1:expiries:team"]
HOURS = 3600


@pytest.fixture(autouse=True)
def client(redis_url, monkeypatch, isolated):
    """Another service's connection to the Redis that the runs use."""
    monkeypatch.setenv("STRETTO_REDIS", redis_url)
    monkeypatch.setattr("stretto.coordination.redis_board.FIRST_BACKOFF", 0.0001)
    with redis.Redis.from_url(redis_url, decode_responses=True, protocol=2) as client:
        yield client
        client.config_set("maxmemory", 0, "maxmemory-policy", "noeviction")


def using(use):
    async def user(_: object) -> object:
        return await use(context().board.shared("team"))

    return step(user)


def run(use, **options):
    return stretto.run(using(use), None, **options)


def add_one(board):
    return board.update("k", lambda n: n + 1, default=0)


def write(client, replaces, value):
    return client.eval(WRITE, 4, *KEYS, "k", replaces, value, 60, "billing")


def values(client):
    return [json.loads(fields["value"]) for _, fields in client.xrange(STREAM)]


def test_another_program_reads_what_a_run_wrote(client):
    run(lambda _: context().board.shared("a:%").set("x:y", {"名": 1}), id="r")
    ((entry_id, fields),) = client.xrevrange("stretto:1:key:a%3A%25:x:y", count=1)
    assert (entry_id, json.loads(fields["value"])) == ("1-0", {"名": 1})
    assert (fields["author"], fields["run"]) == ("user", "r")
    assert client.zrange("stretto:1:names:a%3A%25", 0, -1) == ["x:y"]


def test_a_run_and_another_program_conflict_with_each_other(client):
    async def use(board):
        await board.set("k", "ours")
        refused = write(client, 0, '"blind"')[:2]
        write(client, 1, '"theirs"')
        with pytest.raises(Conflict, match="billing wrote version 2"):
            await board.set("k", "blind")
        return refused, await board.get("k")

    assert run(use).output == (["conflict", "1-0"], "theirs")


async def test_a_wait_hears_another_program(client, runtime):
    client.config_resetstat()
    waiting = asyncio.create_task(runtime.run(using(lambda board: board.wait("k")), None))
    await until(lambda: "cmdstat_xrevrange" in client.info("commandstats"))
    write(client, 0, "7")
    assert (await asyncio.wait_for(waiting, 30)).output == 7


@pytest.mark.parametrize(("replaces", "value"), [(0, "{oops"), ("first", "1")])
def test_the_script_writes_nothing_for_bad_arguments(client, replaces, value):
    with pytest.raises(redis.ResponseError):
        write(client, replaces, value)
    assert client.dbsize() == 0


def test_an_entry_in_another_format_fails_the_step_that_reads_it(client):
    client.xadd(STREAM, {"value": "{oops", "at": 1, "expires": 1e12}, id="1-0")
    assert "not in Stretto's format" in run(lambda board: board.get("k")).problems[0].reason


@pytest.mark.parametrize(
    ("option", "ttl", "lives"),
    [("", None, 2 * HOURS), ("?ttl_seconds=90", None, 90), ("", 1e300, 100 * 365 * 24 * HOURS)],
)
def test_all_but_the_counter_expires(client, redis_url, option, ttl, lives):
    entry = run(lambda b: b.set("k", 1, ttl_seconds=ttl), redis=redis_url + option).output
    assert entry.expires - entry.at == pytest.approx(lives)
    assert client.expiretime(STREAM) == pytest.approx(entry.expires + 2 * HOURS, abs=1)
    assert [key for key in client.scan_iter() if client.ttl(key) < 0] == ["stretto:1"]


def test_no_version_is_given_again_once_redis_has_dropped_a_key(client):
    old = run(lambda board: board.set("k", "old")).output.version
    client.delete(*KEYS[1:])
    run(lambda board: board.set("k", "later"))
    assert run(lambda board: board.set("k", "stale", version=old)).status == "failed"
    assert values(client) == ["later"]


def test_the_history_of_a_busy_key_is_bounded(client):
    script = client.register_script(WRITE)
    with client.pipeline(transaction=False) as pipeline:
        for version in range(1002):
            script(KEYS, ["k", version, version + 1, 60, "billing"], pipeline)
        pipeline.execute()
    assert values(client) == list(range(3, 1003))


def test_listing_pages_through_an_index_that_writes_keep_clean(client, monkeypatch):
    monkeypatch.setattr("stretto.coordination.redis_board.PAGE", 2)
    client.config_resetstat()

    async def use(board):
        await board.set("brief", 1, ttl_seconds=0.001)
        await asyncio.sleep(0.002)
        for key in "edcba":
            await board.set(key, 1)
        await board.delete("c")
        return [entry.key for entry in await board.entries()]

    assert run(use).output == client.zrange(NAMES, 0, -1) == list("abde")
    assert not {"cmdstat_keys", "cmdstat_scan"} & set(client.info("commandstats"))


def test_a_run_keeps_its_receipts_until_it_ends_ok(client):
    flow = using(add_one) >> Probe("flaky", failures=1).step
    stretto.run(flow, None, id="r")
    (receipts,) = client.scan_iter("stretto:1:receipts:*")
    assert client.hlen(receipts) == 2
    stretto.run(flow, None, id="r")
    assert client.hkeys(receipts) == ["fence"]


async def test_a_write_is_not_repeated_after_its_value_has_gone(client, runtime, monkeypatch):
    real = BoardAccess.write

    async def write_and_interrupt(*arguments):
        await real(*arguments)
        task.cancel()
        await asyncio.sleep(FOREVER)

    with monkeypatch.context() as patch:
        patch.setattr(BoardAccess, "write", write_and_interrupt)
        task = asyncio.create_task(runtime.run(using(add_one), None, id="r"))
        await until(task.done)
    assert client.delete(STREAM)
    assert (await runtime.run(using(add_one), None, id="r")).output == 1
    assert values(client) == []


@asynccontextmanager
async def losing_replies(url, times):
    """A URL that leads to Redis, but hangs up in place of the reply to a write. And those lost."""
    lost, server = [], urlsplit(url)

    async def relay(source, target):
        with suppress(ConnectionError):
            while data := await source.read(65536):
                if b"$7\r\nwritten" in data and len(lost) < times:
                    lost.append(data)
                    break
                target.write(data)
        target.close()

    async def serve(requests, to_client):
        replies, to_server = await asyncio.open_connection(server.hostname, server.port)
        await asyncio.gather(relay(requests, to_server), relay(replies, to_client))

    async with await asyncio.start_server(serve, "127.0.0.1", 0) as proxy:
        yield f"redis://127.0.0.1:{proxy.sockets[0].getsockname()[1]}", lost


async def test_a_write_whose_reply_was_lost_is_made_once(client, redis_url):
    async with losing_replies(redis_url, 2) as (url, lost), Runtime(redis=url) as runtime:
        assert (await runtime.run(using(add_one), None)).output == 1
    assert (len(lost), values(client)) == (2, [1])


async def test_a_write_that_is_never_confirmed_stops_the_run_and_is_made_once(client, redis_url):
    async with losing_replies(redis_url, 99) as (url, _), Runtime(redis=url) as runtime:
        with pytest.raises(StoreError, match="cannot be used"):
            await runtime.run(using(add_one).optional(), None, id="r")
    async with Runtime() as runtime:  # The same data, at another address.
        assert (await runtime.run(using(add_one).optional(), None, id="r")).output == 1
    assert values(client) == [1]


def test_a_write_that_redis_refuses_is_an_error(client):
    async def use(board):
        await board.get("k")
        client.config_set("maxmemory", 1)
        await board.set("k", 1)

    with pytest.raises(StoreError, match="maxmemory"):
        run(use)
    assert values(client) == []


async def test_an_earlier_owner_of_a_run_can_neither_write_nor_evict(client, redis_url):
    server = RedisServer(redis_url)
    change = Write("k", "1", 0, None, Origin("r", "a", "s", "w", "", "e"))
    async with server:
        identity = await server.identity()
        frozen, successor = (Writer("r", "token", fence, identity) for fence in (1, 2))
        for writer in (frozen, successor, frozen):
            await enrol(server, writer)
        with pytest.raises(StoreError, match="taken over"):
            await RedisBoard(server, "team", frozen).write(change)
        await RedisBoard(server, "team", successor).write(change)
        await dismiss(server, successor)
        with pytest.raises(StoreError, match="taken over"):
            await RedisBoard(server, "team", successor).write(change)
    assert values(client) == [1]


def test_runs_of_two_stores_with_one_id_are_told_apart(tmp_path):
    flaky = [using(add_one) >> Probe("flaky", failures=1).step for _ in "ab"]
    for name, flow in zip("ab", flaky, strict=True):
        stretto.run(flow, None, id="r", store=tmp_path / name)
    assert run(lambda board: board.get("k")).output == 2

    blind = [run(lambda b: b.set("new", 1), id="r", store=tmp_path / name) for name in "cd"]
    assert [result.status for result in blind] == ["ok", "failed"]


def twice():
    return using(add_one) >> Probe("flaky", failures=1).step >> using(add_one)


@pytest.mark.parametrize(
    ("first", "then", "advice"), [(None, "", "Give it that Redis"), ("", None, "without Redis")]
)
def test_a_resume_with_another_board_is_refused(first, then, advice):
    flow = twice()
    stretto.run(flow, None, id="r", redis=first)
    with pytest.raises(RunRefused, match=advice):
        stretto.run(flow, None, id="r", redis=then)
    assert stretto.run(flow, None, id="r", redis=first).output == 2


def test_a_resume_after_redis_lost_its_data_is_refused(client):
    stretto.run(flow := twice(), None, id="r")
    client.flushall()
    with pytest.raises(RunRefused, match="has lost its data"):
        stretto.run(flow, None, id="r")


@pytest.mark.parametrize("act", [lambda b: b.get("k"), lambda b: b.set("other", 1)])
def test_a_run_stops_if_redis_loses_its_data_under_it(client, act):
    async def use(board):
        await board.set("k", 1)
        client.flushall()
        await act(board)

    with pytest.raises(StoreError, match="has lost its data"):
        run(use)


def test_a_resume_without_its_receipts_is_warned(client):
    stretto.run(flow := twice(), None, id="r")
    client.delete(*client.scan_iter("stretto:1:receipts:*"))
    result = stretto.run(flow, None, id="r")
    assert (result.status, result.output) == ("ok", 2)
    assert "may be made twice" in result.problems[0].reason


def test_a_server_that_may_evict_is_warned_of(client):
    assert run(add_one).problems == []
    client.config_set("maxmemory", "1gb", "maxmemory-policy", "volatile-lru")
    assert "volatile-lru, to noeviction" in run(add_one).problems[0].reason


def test_dry_runs_and_shadows_write_nothing(client):
    write(client, 0, "5")
    before, seen = {key: client.dump(key) for key in client.scan_iter()}, []

    async def meddle(board):
        seen.append(await add_one(board))
        await board.clear()

    run(meddle, dry_run=True)
    stretto.run(Probe("real").step.shadow(using(meddle)), None)
    assert seen == [6, 6]
    assert {key: client.dump(key) for key in client.scan_iter()} == before


def test_no_password_reaches_an_error_or_the_store(client, redis_url, store):
    as_user = redis_url.replace("//", "//team:{}@").format
    client.execute_command("ACL SETUSER team on >right/secret ~stretto:* +@all -@dangerous")
    try:
        assert run(add_one, redis=as_user("right%2Fsecret")).output == 1
        wrong = as_user("wrong-secret")
        with pytest.raises(StoreError, match="invalid username-password") as caught:
            run(add_one, redis=wrong)
    finally:
        client.acl_deluser("team")
    assert "secret" not in "".join(traceback.format_exception(caught.value))
    assert not any(
        b"secret" in file.read_bytes() for file in store.parent.glob("runs.db*") if file.is_file()
    )


@pytest.mark.parametrize(
    "url",
    [
        "secret",
        "redis://",
        "redis://:secret@host",
        "redis://:secret@host:port",
        "redis://secret:1/2@host:1",
        "redis://host:1/secret",
        "redis://host:1?password=secret",
        "redis://:secret@host:1?ttl_seconds=0",
    ],
)
def test_a_bad_url_is_refused_and_not_repeated(url):
    with pytest.raises(UsageError, match="The Redis URL") as caught:
        Runtime(redis=url)
    assert "secret" not in str(caught.value)


def test_a_missing_extra_gives_the_command_that_installs_it(monkeypatch):
    monkeypatch.setitem(sys.modules, "redis", None)
    with pytest.raises(UsageError, match=r"stretto\[cluster\]"):
        Runtime()
