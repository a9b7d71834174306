import asyncio

import pytest

from stretto import Profile
from stretto.models.limiter import RateLimiter
from tests.support.clock import run_with_jumping_clock


def start_times(requests, prepare=lambda limiter: None, tokens=0, used=0, **limits):
    """When each of several one-second requests starts."""

    async def request(limiter):
        admission = await limiter.acquire(tokens)
        await asyncio.sleep(1)
        limiter.succeeded(admission, used)
        limiter.release(admission)
        return admission.admitted_at

    async def main():
        limiter = RateLimiter(Profile(**limits))
        prepare(limiter)
        return await asyncio.gather(*(request(limiter) for _ in range(requests)))

    return run_with_jumping_clock(main())


def test_concurrency_is_limited_in_order_of_arrival():
    assert start_times(5, concurrency=2) == [0, 0, 1, 1, 2]


def test_requests_a_minute_are_limited():
    assert start_times(5, requests_per_minute=2) == [0, 0, 60, 60, 120]


def test_tokens_a_minute_are_limited():
    assert start_times(3, tokens=400, used=400, tokens_per_minute=1000) == [0, 0, 60]


def test_tokens_that_were_not_used_are_given_back():
    assert start_times(3, tokens=400, used=100, tokens_per_minute=1000) == [0, 0, 1]


def test_a_request_above_the_whole_allowance_goes_alone():
    assert start_times(2, tokens=5000, used=5000, tokens_per_minute=1000) == [0, 60]


def test_a_pause_holds_every_request():
    assert start_times(2, lambda limiter: limiter.pause(7)) == [7, 7]


@pytest.mark.parametrize(("retry_after", "held_for"), [(1, 0), (2, 2), (0.25, 0)])
def test_a_retry_after_holds_the_others_unless_it_may_have_been_rounded_up(retry_after, held_for):
    async def main():
        limiter = RateLimiter(Profile())
        limiter.refused(admission := await limiter.acquire(0), retry_after)
        limiter.release(admission)
        return (await limiter.acquire(0)).admitted_at

    assert run_with_jumping_clock(main()) == held_for
