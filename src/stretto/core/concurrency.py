"""Primitives over asyncio: cancel scopes, the capacity limiter, and blocking work in threads."""

import asyncio
import contextvars
import heapq
import itertools
import math
import threading
from collections.abc import Callable
from concurrent.futures import Future
from types import TracebackType
from typing import NoReturn, Self, TypeVar, TypeVarTuple

from stretto.core.errors import StrettoError

T = TypeVar("T")
Arguments = TypeVarTuple("Arguments")


class CutShort(StrettoError):
    """Raised where a `CancelScope` block ends early."""


class CancelScope:
    """Like `asyncio.timeout`, but it can be paused, or cancelled at any time with a reason."""

    def __init__(self, seconds: float | None, timeout_reason: str) -> None:
        self.reason: str | None = None
        self._seconds = seconds
        self._timeout_reason = timeout_reason
        self._timer: asyncio.TimerHandle | None = None
        self._loop = asyncio.get_running_loop()
        self._task: asyncio.Task[object] | None = None
        self._outer_cancels = 0

    def __enter__(self) -> Self:
        self._task = asyncio.current_task()
        assert self._task is not None
        self._outer_cancels = self._task.cancelling()
        self.resume()
        return self

    def __exit__(
        self, kind: type[BaseException] | None, error: BaseException | None, _: TracebackType | None
    ) -> None:
        self.pause()
        task, self._task = self._task, None
        if task is None or self.reason is None:
            return
        cancelled_from_outside = task.uncancel() > self._outer_cancels
        if not cancelled_from_outside and not isinstance(error, KeyboardInterrupt | SystemExit):
            raise CutShort(self.reason) from None

    @property
    def seconds_left(self) -> float | None:
        return self._timer.when() - self._loop.time() if self._timer else self._seconds

    def cancel(self, reason: str) -> None:
        if self._task and self.reason is None:
            self.reason = reason
            self._task.cancel()

    async def unwind(self, reason: str) -> NoReturn:
        """Cancel it from inside. `optional`, `retry` and `except Exception` do not catch that."""
        self.cancel(reason)
        await asyncio.sleep(0)
        raise asyncio.CancelledError

    def pause(self) -> None:
        if self._timer:
            self._seconds = self.seconds_left
            self._timer.cancel()
            self._timer = None

    def resume(self) -> None:
        if self._task and self._seconds is not None and not self._timer:
            self._timer = self._loop.call_later(self._seconds, self.cancel, self._timeout_reason)

    def reset(self, seconds: float) -> None:
        self.pause()
        self._seconds = seconds
        self.resume()


class CapacityLimiter:
    """Lets at most `capacity` permits be out at once. Waiters go by priority, then by arrival.

    Given `alternatives`, a request takes a permit from the first limiter that has one free.
    """

    def __init__(
        self, capacity: float | None = None, on_release: Callable[[], None] | None = None
    ) -> None:
        self.capacity, self.in_use = capacity or math.inf, 0
        self._on_release = on_release
        self._waiters: list[tuple[float, int, asyncio.Future[Permit]]] = []
        self._arrivals = itertools.count()

    @property
    def is_full(self) -> bool:
        return self.in_use >= self.capacity

    @property
    def waiting(self) -> int:
        return sum(not granted.done() for *_, granted in self._waiters)

    def force_acquire(self) -> "Permit":
        """Take a permit even if that exceeds the capacity, for work that is under way already."""
        return Permit(self)

    def try_acquire(self, *alternatives: Self) -> "Permit | None":
        """None if the caller would have to wait."""
        return next((Permit(each) for each in (self, *alternatives) if not each.is_full), None)

    async def acquire(self, *alternatives: Self, priority: float = 0) -> "Permit":
        if permit := self.try_acquire(*alternatives):
            return permit
        granted = asyncio.Future[Permit]()
        for each in (self, *alternatives):
            heapq.heappush(each._waiters, (-priority, next(each._arrivals), granted))
        try:
            return await granted
        except asyncio.CancelledError:
            if not granted.cancelled():
                granted.result().release()
            raise

    def _release(self) -> None:
        self.in_use -= 1
        while self._waiters and not self.is_full:
            # A waiter that was cancelled, or served by an alternative, stays queued until here.
            if not (granted := heapq.heappop(self._waiters)[2]).done():
                granted.set_result(Permit(self))
        if self._on_release:
            self._on_release()


class Permit:
    """One unit of a limiter's capacity. Release it once."""

    __slots__ = ("limiter",)

    def __init__(self, limiter: CapacityLimiter) -> None:
        self.limiter = limiter
        limiter.in_use += 1

    def release(self) -> None:
        self.limiter._release()


async def cancel_and_wait(tasks: set[asyncio.Task[T]]) -> None:
    """Returns only when all have ended, even if the caller is cancelled meanwhile."""
    for task in tasks:
        task.cancel()
    interruption = None
    while tasks:
        try:
            _, tasks = await asyncio.wait(tasks)
        except asyncio.CancelledError as error:
            interruption = error
            for task in tasks:  # One that ignored the first request should not ignore Ctrl-C.
                task.cancel()
    if interruption:
        raise interruption


async def in_thread(function: Callable[[*Arguments], T], *arguments: *Arguments) -> T:
    """Call in a daemon thread: it cannot be stopped, so it must hold up no pool and no exit."""
    outcome: Future[T] = Future()
    outcome.set_running_or_notify_cancel()

    def work() -> None:
        try:
            outcome.set_result(function(*arguments))
        except StopIteration as error:  # asyncio refuses to carry this one.
            outcome.set_exception(RuntimeError(f"the function raised {error!r}"))
        except BaseException as error:  # noqa: BLE001 - the caller gets it
            outcome.set_exception(error)

    threading.Thread(target=contextvars.copy_context().run, args=(work,), daemon=True).start()
    return await asyncio.wrap_future(outcome)
