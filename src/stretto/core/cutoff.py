"""A block of async code that can be cut short, by a clock that can pause or by a call."""

import asyncio
from types import TracebackType
from typing import NoReturn, Self

from stretto.core.errors import StrettoError


class CutShort(StrettoError):
    """Raised where a `CancelScope` block ends early."""


class CancelScope:
    """Like `asyncio.timeout`, with a reason, a pause and a trigger."""

    def __init__(self, seconds: float | None, when_late: str) -> None:
        self.reason: str | None = None
        self._seconds = seconds
        self._when_late = when_late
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

    def trip(self, reason: str) -> None:
        if self._task and self.reason is None:
            self.reason = reason
            self._task.cancel()

    async def unwind(self, reason: str) -> NoReturn:
        """Trip it from inside. `optional`, `retry` and `except Exception` let a cancel through."""
        self.trip(reason)
        await asyncio.sleep(0)
        raise asyncio.CancelledError

    def pause(self) -> None:
        if self._timer:
            self._seconds = self.seconds_left
            self._timer.cancel()
            self._timer = None

    def resume(self) -> None:
        if self._task and self._seconds is not None and not self._timer:
            self._timer = self._loop.call_later(self._seconds, self.trip, self._when_late)

    def reset(self, seconds: float) -> None:
        self.pause()
        self._seconds = seconds
        self.resume()
