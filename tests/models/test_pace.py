"""A thousand calls to servers that hide their limits, on a clock that jumps."""

import asyncio
import copy
import itertools
import math
import random
from contextlib import nullcontext
from dataclasses import dataclass
from types import SimpleNamespace

import pytest

from stretto import Budget, Profile, Usage
from stretto.core.budget import Meter
from stretto.models import endpoint
from stretto.models.limiter import Pace, RateLimiter
from stretto.models.protocol import ModelError, RateLimited, Reply, Request
from tests.support.clock import run_with_jumping_clock
from tests.support.limits import AtOnce, Bucket, FixedWindow, SlidingWindow

CALLS, LATENCY, ROUND_TRIP = 1000, 0.096, 0.004
REQUEST = Request("agent", (), None, None, None)


class Run:
    """All that an endpoint needs of a run and its step. A store would need the real clock."""

    mode = SimpleNamespace(shadow_of=None)
    queued, outer = nullcontext, None

    def __init__(self):
        self.run, self.meter, self.retries = self, Meter(Budget(), Usage()), ()

    def spend(self, usage):
        pass


@pytest.fixture(autouse=True)
def within_a_run(monkeypatch):
    random.seed(1)
    monkeypatch.setattr(endpoint, "current_scope", Run)


@dataclass
class Server:
    limit: object
    latency: float = LATENCY
    round_trip: float = ROUND_TRIP
    says_when: bool = False
    midway: float = 1
    """What its rate is multiplied by, after half of the calls."""

    name, profile = "limited", Profile()
    accepted = refused = under_way = 0

    async def connect(self):
        return self

    async def complete(self, request):
        await asyncio.sleep(self.round_trip / 2 * random.uniform(0.8, 1.2))
        if wait := self.limit.wait(asyncio.get_running_loop().time(), self.under_way):
            self.refused += 1
            await asyncio.sleep(self.round_trip / 2)
            raise RateLimited("Slow down.", math.ceil(wait) if self.says_when else None)
        self.accepted, self.under_way = self.accepted + 1, self.under_way + 1
        if self.accepted == CALLS // 2:
            self.limit.rate *= self.midway
        await asyncio.sleep(self.latency * random.uniform(0.5, 1.5))
        self.under_way -= 1
        await asyncio.sleep(self.round_trip / 2)
        return Reply("fine")

    def client(self):
        return endpoint.Endpoint(self, asyncio.Event(), RateLimiter(self.profile))


async def seconds_for(calls, *clients, at_once=CALLS):
    async def work(client):
        for _ in left:
            await client.complete(REQUEST)

    left, now = iter(range(calls)), asyncio.get_running_loop().time
    began = now()
    await asyncio.gather(*(work(clients[n % len(clients)]) for n in range(at_once)))
    return now() - began


def shares(server, at_once=CALLS, processes=1):
    """Of the allowed rate, the share that is reached; of the requests, the share refused."""

    async def main():
        clients = [server.client() for _ in range(processes)]
        return await seconds_for(CALLS, *clients, at_once=at_once)

    allowed = CALLS / 2 / server.limit.rate * (1 + 1 / server.midway)
    seconds = run_with_jumping_clock(main()) - server.latency
    return allowed / seconds, server.refused / (server.refused + CALLS)


LIMITS = {
    "small bucket": lambda rate: Bucket(rate, burst=max(2, rate / 20)),
    "large bucket": lambda rate: Bucket(rate, burst=rate),
    "fixed window": FixedWindow,
    "sliding window": SlidingWindow,
    "at once": lambda rate: AtOnce(rate, latency=LATENCY + ROUND_TRIP),
}
BY_THE_MINUTE = [Bucket(5, burst=300), FixedWindow(1, 60), SlidingWindow(5, 60)]

of_each_kind = pytest.mark.parametrize("kind", LIMITS)


def serving(kind, rate, **options):
    return Server(LIMITS[kind](rate), **options)


def assert_found(server, least=0.9, most=0.1, **options):
    reached, refused = shares(server, **options)
    assert reached >= least
    assert refused < most


@of_each_kind
@pytest.mark.parametrize(("rate", "says_when"), [(20, False), (100, True), (500, False)])
def test_a_hidden_limit_is_found(kind, rate, says_when):
    assert_found(serving(kind, rate, says_when=says_when))


@pytest.mark.parametrize("limit", BY_THE_MINUTE, ids=repr)
@pytest.mark.parametrize("says_when", [False, True])
def test_a_limit_by_the_minute_is_found(limit, says_when):
    assert_found(Server(copy.deepcopy(limit), says_when=says_when))


@pytest.mark.parametrize("limit", [Bucket(20, 2), SlidingWindow(20), AtOnce(20, 2)], ids=repr)
def test_a_limit_is_found_while_slow_replies_are_yet_to_come(limit):
    assert_found(Server(limit, latency=2, round_trip=0.02))


@of_each_kind
@pytest.mark.parametrize("midway", [0.5, 2])
def test_a_limit_that_changes_is_followed(kind, midway):
    # A sliding window never makes up for the time that it took to notice.
    assert_found(serving(kind, 60, midway=midway), 0.85 if kind == "sliding window" else 0.9)


def test_a_limit_is_found_by_a_few_callers_that_each_wait_as_they_are_told():
    assert_found(serving("small bucket", 50, says_when=True), at_once=16)


def test_the_last_calls_do_not_risk_a_wait_that_would_outlast_the_rest():
    assert_found(serving("small bucket", 500, says_when=True))


def test_processes_that_share_a_limit_all_get_through():
    server = serving("large bucket", 50)
    assert shares(server, processes=3)[1] < 0.2
    assert server.accepted == CALLS


def refusing(share):
    return SimpleNamespace(rate=1, wait=lambda *_: random.random() < share)


def test_a_server_that_never_refuses_has_every_slot_in_use_within_a_second():
    async def main():
        calls, in_use = asyncio.create_task(seconds_for(CALLS, server.client())), []
        await asyncio.sleep(0.7)
        while server.accepted < CALLS:
            in_use.append(server.under_way)
            await asyncio.sleep(0.5)
        await calls
        return in_use

    server = Server(refusing(0), latency=5, round_trip=0)
    assert set(run_with_jumping_clock(main())) == {Profile().concurrency}


def test_refusals_that_no_pace_would_avoid_do_not_bring_it_to_a_halt():
    calls_a_second, _ = shares(Server(refusing(0.2)))
    assert calls_a_second > 20


@pytest.mark.parametrize(("quiet", "most"), [(50, 3), (600, 1)])
def test_a_quiet_spell_is_not_taken_for_a_low_limit(quiet, most):
    async def main():
        client = (server := Server(Bucket(100, burst=10))).client()
        await seconds_for(100, client)
        await asyncio.sleep(quiet)
        if quiet > 60:
            server.limit = refusing(0)
        return await seconds_for(200, client)

    assert run_with_jumping_clock(main()) < most


def test_stray_refusals_of_a_slow_caller_do_not_slow_a_later_fan_out_for_long():
    async def main():
        client = Server(SimpleNamespace(rate=1, wait=lambda *_: next(calls) in stray), 2).client()
        await seconds_for(95, client, at_once=1)
        return await seconds_for(500, client)

    calls, stray = itertools.count(), {10, 50, 90}
    assert run_with_jumping_clock(main()) < 15


def test_a_refusal_that_comes_back_after_the_limit_was_forgotten_is_ignored():
    pace = Pace()
    pace.refused(sent_at=1, now=2, under_way=0, wait=0)
    assert pace.due(under_way=0) == 0


def test_one_long_wait_at_the_start_is_not_taken_for_a_low_limit():
    async def main():
        return await seconds_for(20, server.client(), at_once=1)

    waits = [30]
    server = Server(SimpleNamespace(wait=lambda *_: waits and waits.pop()), says_when=True)
    assert run_with_jumping_clock(main()) < 40


def test_a_server_that_refuses_everything_is_given_up_on_for_all_and_tried_again_later():
    async def main():
        client = server.client()
        calls = (client.complete(REQUEST) for _ in range(CALLS))
        errors = await asyncio.gather(*calls, return_exceptions=True)
        server.limit, seconds = refusing(0), asyncio.get_running_loop().time()
        return errors, seconds, await client.complete(REQUEST)

    server = Server(refusing(1))
    errors, seconds, later = run_with_jumping_clock(main())
    assert {(type(error), "Gave up" in str(error)) for error in errors} == {(ModelError, True)}
    assert (60 < seconds < 150, server.refused < 100, later.text) == (True, True, "fine")


def test_a_limit_of_one_slow_request_at_a_time_is_found():
    assert_found(Server(AtOnce(1 / 30, 30), latency=30), most=0.12)


def test_a_call_that_takes_long_is_not_a_server_that_refuses_everything():
    async def main():
        return await seconds_for(3, server.client())

    server = Server(AtOnce(1, 1), latency=180)
    run_with_jumping_clock(main())
    assert server.accepted == 3
