import asyncio

from stretto import Profile
from stretto.models.limiter import Limiter
from tests.support.clock import run_with_jumping_clock


def start_times(requests, prepare=lambda limiter: None, tokens=0, used=0, **limits):
    """When each of several one-second requests starts."""

    async def request(limiter):
        slot = await limiter.acquire(tokens)
        await asyncio.sleep(1)
        limiter.succeeded(slot, used)
        limiter.release(slot)
        return slot.taken_at

    async def main():
        limiter = Limiter(Profile(**limits))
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


def test_refusals_narrow_it_once_and_successes_widen_it_again():
    async def width(limiter):
        slots = []
        while True:
            try:
                slots.append(await asyncio.wait_for(limiter.acquire(0), 1))
            except TimeoutError:
                return slots

    async def main():
        limiter, widths = Limiter(Profile(concurrency=8)), []
        for round_number in range(9):
            widths.append(len(slots := await width(limiter)))
            for slot in slots:
                limiter.succeeded(slot, 0) if round_number else limiter.refused(slot)
                limiter.release(slot)
        return widths

    widths = run_with_jumping_clock(main())
    assert (widths[:2], widths[-1]) == ([8, 4], 8)
    assert widths[1:] == sorted(widths[1:])
