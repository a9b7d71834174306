"""The steps behind `optional`, `fallback`, `timeout`, `retry`, `check` and `within_budget`.

Each takes the name of the step that it wraps, so that a problem names what the user wrote.
"""

import asyncio
from collections.abc import Callable
from typing import Any, TypeVar

from stretto.core.cutoff import Cutoff
from stretto.core.errors import Rejected, StepFailed, UsageError
from stretto.core.function import Function
from stretto.core.outcome import Failed
from stretto.core.scope import current_scope
from stretto.core.step_context import context
from stretto.core.steps import Step

In = TypeVar("In")
Out = TypeVar("Out")
Other = TypeVar("Other")

MAX_RETRY_DELAY = 300.0
WRAP_UP_SECONDS = 10.0


class Optional(Step[In, Out | Failed]):
    kind = "optional"

    def __init__(self, inner: Step[In, Out]) -> None:
        super().__init__(inner.name, [inner])
        self._inner = inner

    async def perform(self, value: In, /) -> Out | Failed:
        try:
            return await self._inner(value)
        except StepFailed as error:
            return error.failed


class Fallback(Step[In, Out]):
    kind = "fallback"

    def __init__(self, first: Step[In, Out], second: Step[In, Out]) -> None:
        super().__init__(first.name, [first, second])
        self._first, self._second = first, second

    async def perform(self, value: In, /) -> Out:
        try:
            return await self._first(value, branch=0)
        except StepFailed:
            return await self._second(value, branch=1)


class Timeout(Step[In, Out]):
    kind = "timeout"

    def __init__(self, inner: Step[In, Out], seconds: float) -> None:
        if not seconds > 0:
            raise UsageError(f"The timeout of {inner.name} must be above 0, not {seconds}.")
        super().__init__(inner.name, [inner])
        self._inner, self._seconds = inner, seconds

    async def perform(self, value: In, /) -> Out:
        scope = current_scope()
        if scope.past and scope.past.succeeded:
            return await self._inner(value)  # It was in time once, and a replay may not undo that.
        scope.time_limit = Cutoff(self._seconds, f"it timed out after {self._seconds:g} s")
        with scope.time_limit:
            return await self._inner(value)


class Retry(Step[In, Out]):
    kind = "retry"

    def __init__(self, inner: Step[In, Out], times: int, delay: float) -> None:
        if times < 0 or not delay >= 0:
            raise UsageError(f"The retries and delay of {inner.name} must be 0 or more.")
        super().__init__(inner.name, [inner])
        self._inner, self._times, self._delay = inner, times, delay

    async def perform(self, value: In, /) -> Out:
        past, delay = current_scope().past, self._delay
        for attempt in range(self._times):
            try:
                return await self._inner(value, attempt=attempt)
            except StepFailed as error:
                context().recover(error)
            if not (past and past.succeeded):
                await asyncio.sleep(delay)
                delay = min(2 * delay, max(self._delay, MAX_RETRY_DELAY))
        return await self._inner(value, attempt=self._times)


class Check(Step[In, Out]):
    kind = "check"

    def __init__(self, inner: Step[In, Out], accept: Callable[[Out], Any]) -> None:
        if not callable(accept):
            raise UsageError(f"The check of {inner.name} must be a function, not {accept!r}.")
        super().__init__(inner.name, [inner])
        self._inner = inner
        self._accept: Step[Out, bool] = _Accept(accept, "check", object, bool)
        self._check_name = getattr(accept, "__name__", "<lambda>")

    async def perform(self, value: In, /) -> Out:
        output = await self._inner(value, branch=0)
        try:
            if await self._accept(output, branch=1):
                return output
            detail = "" if self._check_name == "<lambda>" else f" {self._check_name}"
        except StepFailed as error:
            context().recover(error)
            detail = f": {error.failed.reason}"
        raise Rejected(f"its output did not pass the check{detail}")


class _Accept(Function[In, bool]):
    """A check is a step of its own, so that a resume replays its verdict."""

    async def perform(self, value: In, /) -> bool:
        return bool(await super().perform(value))


class WithinBudget(Step[In, Out]):
    kind = "within_budget"

    def __init__(self, inner: Step[In, Out]) -> None:
        super().__init__(inner.name, [inner])
        self._inner = inner

    async def perform(self, value: In, /) -> Out:
        scope = current_scope()
        left = scope.run.meter.seconds_left
        if left is not None:
            # The flow means to report what it has, so the run must outlast this step.
            scope.run.cutoff.reset(left + WRAP_UP_SECONDS)
        scope.budget_limit = Cutoff(left, scope.run.meter.out_of_time)
        with scope.budget_limit:
            return await self._inner(value)
