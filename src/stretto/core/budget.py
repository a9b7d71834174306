"""What a run may spend, and the count of what it has."""

import asyncio
import time
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass

from stretto.core.errors import UsageError
from stretto.core.outcome import Usage


@dataclass(frozen=True, kw_only=True)
class Budget:
    """A run's limits; None is no limit.

    `calls`, `tokens` and `cost` (US dollars) count over all of the run's resumes. `seconds` counts
    from each start or resume, without the time that the run waits for a person.
    """

    seconds: float | None = None
    calls: int | None = 1000
    tokens: int | None = None
    cost: float | None = None

    def __post_init__(self) -> None:
        for name, limit in vars(self).items():
            if limit is not None and not limit >= 0:
                raise UsageError(f"The budget's {name} must be 0 or more, not {limit}.")


class Meter:
    """Holds one run to its budget, and to that of the run in whose step it was started."""

    def __init__(self, budget: Budget, spent: Usage, parent: "Meter | None" = None) -> None:
        self.budget = budget
        self.parent = parent
        self.spent = spent
        self._started = time.monotonic()
        self._paused_at: float | None = None
        self._in_flight = 0
        self._quiet = asyncio.Event()
        self._quiet.set()

    @property
    def seconds_left(self) -> float | None:
        if self.budget.seconds is None:
            return None
        return self._started + self.budget.seconds - (self._paused_at or time.monotonic())

    def pause(self) -> None:
        self._paused_at = self._paused_at or time.monotonic()

    def resume(self) -> None:
        if self._paused_at:
            self._started += time.monotonic() - self._paused_at
            self._paused_at = None

    @property
    def out_of_time(self) -> str:
        return f"the budget of {self.budget.seconds or 0:g} seconds ran out"

    def shortfall(self) -> str | None:
        """Why no further model call may start, if so."""
        budget, spent = self.budget, self.spent
        if budget.calls is not None and spent.calls + self._in_flight >= budget.calls:
            return f"the budget of {budget.calls:,} model calls ran out"
        if budget.tokens is not None and spent.tokens >= budget.tokens:
            return f"the budget of {budget.tokens:,} tokens ran out"
        if budget.cost is not None:
            if spent.cost is None:
                return "the cost budget cannot be kept, because the model's price is unknown"
            if spent.cost >= budget.cost:
                return f"the cost budget of ${budget.cost:g} ran out"
        if (left := self.seconds_left) is not None and left <= 0:
            return self.out_of_time
        return self.parent.shortfall() if self.parent else None

    def add(self, usage: Usage) -> None:
        self.spent += usage
        if self.parent:
            self.parent.add(usage)

    @contextmanager
    def call(self) -> Iterator[None]:
        """Count a model call as under way."""
        self._in_flight += 1
        self._quiet.clear()
        try:
            with self.parent.call() if self.parent else nullcontext():
                yield
        finally:
            self._in_flight -= 1
            if not self._in_flight:
                self._quiet.set()

    async def settle(self) -> None:
        """Wait for the calls under way: they are paid for, so their answers should be kept."""
        await self._quiet.wait()
