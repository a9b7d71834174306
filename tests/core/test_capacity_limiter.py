import asyncio

from stretto.core import CapacityLimiter


async def waiting(request):
    task = asyncio.create_task(request)
    await asyncio.sleep(0)
    assert not task.done()
    return task


async def test_waiters_go_by_priority_then_by_arrival():
    limiter, served = CapacityLimiter(1), []

    async def work(name, priority):
        permit = await limiter.acquire(priority=priority)
        served.append(name)
        permit.release()

    held = await limiter.acquire()
    tasks = [await waiting(work(*job)) for job in [("a", 0), ("b", 0), ("urgent", 1)]]
    held.release()
    await asyncio.gather(*tasks)
    assert served == ["urgent", "a", "b"]


async def test_a_request_with_alternatives_takes_one_permit_from_the_first_to_be_free():
    first, second = CapacityLimiter(1), CapacityLimiter(1)
    held = [await first.acquire(second) for _ in range(2)]
    assert [permit.limiter for permit in held] == [first, second]
    task = await waiting(first.acquire(second))
    for permit in reversed(held):
        permit.release()
    assert (await task).limiter is second
    assert (first.in_use, second.in_use) == (0, 1)


async def test_a_waiter_that_is_cancelled_as_it_is_served_passes_its_permit_on():
    limiter = CapacityLimiter(1)
    held = await limiter.acquire()
    cancelled, last = await waiting(limiter.acquire()), await waiting(limiter.acquire())
    held.release()
    cancelled.cancel()
    (await last).release()
    assert cancelled.cancelled()
    assert limiter.in_use == 0


async def test_a_forced_permit_is_paid_back_before_a_waiter_is_served():
    limiter = CapacityLimiter(1)
    held, forced = await limiter.acquire(), limiter.force_acquire()
    task = await waiting(limiter.acquire())
    held.release()
    assert limiter.waiting == 1
    forced.release()
    assert (await task).limiter.in_use == 1
