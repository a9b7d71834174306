"""Limits that several runtimes share through one store, as a fleet's workers do."""

import asyncio
import time
from contextlib import AsyncExitStack

import pytest

from stretto import Agent, Model, Registry, Runtime, Status, StoreError, ask, each, step
from stretto.cluster.limits import FleetRateLimiter, share_limits
from stretto.cluster.permits import Bid, Broker, Claim, Limit, PermitTables, share_out
from stretto.models.protocol import Profile, RateLimited, Reply
from tests.support.fleet_teams import until


class Gated:
    """A model that answers only while its gate is open."""

    name = "gated"

    def __init__(self):
        self.profile, self.gate, self.refusals = Profile(), asyncio.Event(), []
        self.asked, self.inside, self.most = [], 0, 0

    async def connect(self):
        return self

    async def close(self):
        pass

    async def complete(self, request):
        if self.refusals:
            raise self.refusals.pop()
        self.asked.append(request.messages[-1].text)
        self.inside += 1
        self.most = max(self.most, self.inside)
        try:
            await self.gate.wait()
            await asyncio.sleep(0.01)
        finally:
            self.inside -= 1
        return Reply("fine", input_tokens=10)


@pytest.fixture(autouse=True)
def long_leases(monkeypatch):
    """So that a busy machine ends none, and a lost place is not quietly given back."""
    monkeypatch.setattr("stretto.cluster.permits.TRUSTED_SECONDS", 30)
    monkeypatch.setattr("stretto.cluster.permits.LEASE_SECONDS", 600)
    monkeypatch.setattr("stretto.cluster.permits.PATIENCE_SECONDS", 600)


@pytest.fixture
def model():
    return Gated()


@pytest.fixture
def place(request, store):
    is_server = getattr(request, "param", "") == "postgresql"
    return request.getfixturevalue("postgres_url") if is_server else store


@pytest.fixture
async def workers(place, model):
    async with AsyncExitStack() as stack:
        runtimes = [Runtime(store=place, model=model) for _ in range(3)]
        for runtime in runtimes:
            await stack.enter_async_context(runtime)
            share_limits(runtime, await stack.enter_async_context(Broker(runtime.store)))
        yield runtimes


on_both = pytest.mark.parametrize("place", ["sqlite", "postgresql"], indirect=True)
alone = Agent("alone", "Work.", max_concurrent_tasks=1)


def start(runtime, flow, value, **options):
    return asyncio.create_task(asyncio.wait_for(runtime.run(flow, value, **options), 60))


async def until_waiting(runtime, count):
    wanted = "SELECT count(*) FROM permits WHERE wanted > 0"
    async with asyncio.timeout(30):
        while (await runtime.store.call(runtime.store.db.one, wanted))[0] != count:
            await asyncio.sleep(0.01)


@on_both
async def test_a_limit_of_three_never_shows_four_and_each_worker_gets_a_share(workers, model):
    team = each(Agent("trio", "Work.", max_concurrent_tasks=3), limit=20)
    runs = [start(rt, team, [f"{n}-{i}" for i in range(8)]) for n, rt in enumerate(workers)]
    await until_waiting(workers[0], 3)
    await until(lambda: model.inside == 3)
    model.gate.set()
    assert {result.status for result in await asyncio.gather(*runs)} == {Status.OK}
    assert model.most == 3
    assert {text[0] for text in model.asked[:9]} == {"0", "1", "2"}


async def test_a_priority_counts_across_workers(workers, model):
    registry = Registry(alone)
    runs = [start(workers[0], alone, "first")]
    await until(lambda: model.inside)
    for n, priority in ((1, 0), (2, 5)):
        runs.append(start(workers[n], registry.role("alone", priority=priority), f"p{priority}"))
        await until_waiting(workers[0], n)
    model.gate.set()
    *_, waited, _ = await asyncio.gather(*runs)
    assert model.asked == ["first", "p5", "p0"]
    assert (await workers[0].store.history(waited.id)).roots[0].end.queued > 0


async def test_a_task_that_asks_a_person_gives_up_its_place(workers, model):
    @step
    async def asker(_: object) -> bool:
        return await ask("Go?", bool)

    registry = Registry()
    registry.register(asker, max_concurrent_tasks=1)
    team = each(registry.role("asker"))
    results = await asyncio.gather(*(start(rt, team, [1, 2]) for rt in workers))
    assert [len(result.questions) for result in results] == [2, 2, 2]


async def test_cancelled_tasks_lose_no_place(workers, model):
    runs = [start(rt, each(alone), [1, 2, 3], id=f"r{n}") for n, rt in enumerate(workers[:2])]
    await until_waiting(workers[0], 2)
    await asyncio.gather(workers[0].cancel("r0"), workers[1].cancel("r1"), *runs)
    model.gate.set()
    assert (await start(workers[2], alone, "x")).output == "fine"


async def test_many_waiters_ask_the_store_together(workers, model, monkeypatch):
    settle, sizes = PermitTables.settle, []

    def counted(tables, holder, claims):
        sizes.append(sum(len(claim.wanted) for claim in claims))
        return settle(tables, holder, claims)

    monkeypatch.setattr(PermitTables, "settle", counted)
    run = start(workers[0], each(alone, limit=200), list(range(200)), id="crowd")
    await until(lambda: 199 in sizes)
    assert len(sizes) < 100
    await asyncio.gather(workers[0].cancel("crowd"), run)


@on_both
async def test_a_dead_workers_place_is_free_once_its_lease_ends(workers, model, monkeypatch):
    store, limit = workers[0].store, Limit("one", at_once=1)

    async def gains(holder):
        return len(
            (await store.call(PermitTables(store.db).settle, holder, [Claim(limit, 0, [0])]))[0]
        )

    assert (await gains("dead"), await gains("live")) == (1, 0)
    monkeypatch.setattr("stretto.cluster.permits.LEASE_SECONDS", 0)
    assert await gains("live") == 1


async def test_a_worker_that_cannot_renew_stops_its_calls(workers, model, monkeypatch):
    def down(*_):
        raise StoreError("The store is down.")

    run = start(workers[0], alone, "x", id="cut")
    await until(lambda: model.inside)
    with monkeypatch.context() as outage:
        outage.setattr(PermitTables, "renew", down)
        outage.setattr(PermitTables, "settle", down)
        outage.setattr("stretto.cluster.permits.TRUSTED_SECONDS", 0)
        with pytest.raises(StoreError, match="lost its places"):
            await run
        assert model.inside == 0
    model.gate.set()
    assert (await start(workers[1], alone, "x", id="cut")).output == "fine"


async def test_a_blocked_event_loop_keeps_its_places(workers, model):
    run, lease = start(workers[0], alone, "x"), workers[0].services[-1]._broker._lease
    await until(lambda: model.inside)
    [holding], blocked = lease.held, time.monotonic()
    lease.renew_soon()
    while holding.confirmed < blocked and not holding.has_lapsed():
        time.sleep(0.01)
    model.gate.set()
    assert not holding.has_lapsed()
    assert (await run).output == "fine"


@on_both
@pytest.mark.parametrize("rate", [{"requests_per_minute": 2}, {"tokens_per_minute": 2500}])
async def test_a_rate_is_the_fleets(workers, model, monkeypatch, rate):
    model.profile = Profile(**rate)
    runs = [start(rt, Agent("any", "Work."), "x") for rt in workers]
    await until(lambda: model.inside == 2)
    await until_waiting(workers[0], 1)
    assert model.inside == 2
    if "requests_per_minute" in rate:  # Tokens come back as soon as the replies prove short.
        monkeypatch.setattr("stretto.cluster.permits.MINUTE", 0)
    model.gate.set()
    await asyncio.wait_for(asyncio.gather(*runs), 20)


@on_both
async def test_a_retry_after_holds_other_workers_back(workers, model):
    model.refusals, agent = [RateLimited("Slow down.", retry_after=200)], Agent("any", "Work.")
    limiter = workers[1].pool.endpoint(model)._limiter
    runs = [start(workers[0], agent, "x", id="refused")]
    async with asyncio.timeout(30):
        while not limiter._pause_left():
            workers[1].services[-1]._broker._lease.renew_soon()
            await asyncio.sleep(0.02)
    runs.append(start(workers[1], agent, "x", id="held"))
    await asyncio.sleep(0.1)
    assert not model.asked
    for run in runs:
        run.cancel()
    await asyncio.wait(runs)


async def test_a_concurrency_is_that_of_whatever_serves_the_model(monkeypatch):
    monkeypatch.setattr("stretto.models.discovery._ask_server", lambda _: {})  # None is there.

    def limits(machine, *arguments, **options):
        monkeypatch.setattr("socket.gethostname", lambda: machine)
        return FleetRateLimiter(Model(*arguments, **options), None)._limits

    remote, near = "http://gpu.invalid/v1", "http://localhost:1/v1"
    assert limits("a", "local") == limits("a", "m", base_url=remote) == []
    here, there = (limits(host, "m", base_url=remote, concurrency=4) for host in "ab")
    assert (here, here[0].at_once) == (there, 4)
    here, there = (limits(host, "m", base_url=near, concurrency=4) for host in "ab")
    assert here != there


def test_small_requests_do_not_starve_a_large_one():
    large, small = Bid(0, 0, 1, [900]), Bid(0, 0, 2, [10, 10])
    share_out([large, small], 10, 500, is_unused=False)
    assert (large.won, small.won) == (0, 0)
    share_out([large, small], 10, 500, is_unused=True)
    assert (large.won, small.won) == (1, 0)
