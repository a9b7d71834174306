"""What a run may spend, and the count of what it has."""

import asyncio
import threading
import time
from collections.abc import Callable, Iterator
from concurrent.futures import Future
from dataclasses import astuple, dataclass, replace

from stretto.core.errors import UsageError
from stretto.core.outcome import Usage

NO_PRICE = (
    "the cost budget cannot be kept, because a model's price is unknown. Give each model its "
    "price, or limit tokens instead"
)


@dataclass(frozen=True, kw_only=True)
class Budget:
    """The limits of a run, or of one part of it; None is no limit.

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

    @property
    def limits_spend(self) -> bool:
        return self.tokens is not None or self.cost is not None

    @property
    def out_of_time(self) -> str:
        return f"the budget of {self.seconds or 0:g} seconds ran out"

    def within(self, other: "Budget | None") -> "Budget":
        """The tighter of each pair of limits."""
        if other is None:
            return self
        pairs = zip(astuple(self), astuple(other), strict=True)
        seconds, calls, tokens, cost = (min({*pair} - {None}, default=None) for pair in pairs)
        return Budget(seconds=seconds, calls=calls, tokens=tokens, cost=cost)

    def limit_reached_by(self, usage: Usage) -> str | None:
        if self.calls is not None and usage.calls >= self.calls:
            return f"the budget of {self.calls:,} model calls ran out"
        if self.tokens is not None and usage.tokens >= self.tokens:
            return f"the budget of {self.tokens:,} tokens ran out"
        if self.cost is not None and usage.cost is None:
            return NO_PRICE
        if self.cost is not None and (usage.cost or 0) >= self.cost:
            return f"the cost budget of ${self.cost:g} ran out"
        return None


@dataclass(eq=False)
class Reservation:
    """The part of a budget that is set aside for one model call."""

    amount: Usage | None = None
    """None until it is granted. An unknown cost takes up all of a cost budget."""


class Meter:
    """Holds a run, or a part of one, to its budget and to those of the parts and runs around it.

    A call may start while what is spent and reserved is below every limit. So a limit is passed by
    one call at most, as long as no call takes more than was reserved for it.
    """

    def __init__(self, budget: Budget, spent: Usage, parent: "Meter | None" = None) -> None:
        self.budget = budget
        self.parent = parent
        self.spent = spent
        self._started = time.monotonic()
        self._paused_at: float | None = None
        self._reservations: set[Reservation] = set()
        self._reserved = Usage()
        self._unpriced = 0
        self._turnstile = asyncio.Lock()
        # Shared, and safe across threads: a sync step runs its nested run on a loop of its own.
        self._lock: threading.RLock = parent._lock if parent else threading.RLock()
        self._waiters: list[Future[None]] = parent._waiters if parent else []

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
        return self.budget.out_of_time

    @property
    def limits_spend(self) -> bool:
        return any(meter.budget.limits_spend for meter in self._lineage())

    @property
    def limits_cost(self) -> bool:
        return any(meter.budget.cost is not None for meter in self._lineage())

    def shortfall(self) -> str | None:
        """Why no further model call may start, whatever those under way turn out to cost."""
        for meter in self._lineage():
            if reason := meter.budget.limit_reached_by(meter.spent):
                return reason
            if (left := meter.seconds_left) is not None and left <= 0:
                return meter.out_of_time
        return None

    def remainder(self) -> Budget:
        """What is left, for work that this meter cannot watch."""
        budget, spent = self.budget, self.spent
        own = Budget(
            seconds=budget.seconds and max(self.seconds_left or 0, 0),
            calls=budget.calls and max(budget.calls - spent.calls, 0),
            tokens=budget.tokens and max(budget.tokens - spent.tokens, 0),
            cost=budget.cost and max(budget.cost - (spent.cost or 0), 0),
        )
        return own.within(self.parent.remainder()) if self.parent else own

    def is_cause_of(self, reason: str) -> bool:
        """Whether it is this meter's own budget that stops a call for `reason`."""
        lacks_price = reason == NO_PRICE and self.budget.cost is not None
        return lacks_price or self.budget.limit_reached_by(self.spent) is not None

    def add(self, usage: Usage) -> None:
        with self._lock:
            for meter in self._lineage():
                meter.spent += usage

    async def reserve(self, reservation: Reservation, amount: Callable[[], Usage]) -> str | None:
        """Wait until the calls under way leave room for one more. Gives why not, if none is left.

        `amount` is asked last, since the calls that were waited for improve an estimate.
        """
        if reservation.amount is None:
            async with self._turnstile:
                return await self._reserve(reservation, amount)
        # Another try of a call keeps its place in the count, which the queue may be waiting for.
        self._hold(reservation, Usage(calls=1))
        return await self._reserve(reservation, amount)

    def release(self, reservation: Reservation) -> None:
        """Call it once the call's real usage is added."""
        self._hold(reservation, None)

    async def settle(self) -> None:
        """Wait for the calls under way: they are paid for, so their answers should be kept."""
        while True:
            with self._lock:
                if not self._reservations:
                    return
                change = self._next_change()
            await change

    def _lineage(self) -> Iterator["Meter"]:
        meter: Meter | None = self
        while meter:
            yield meter
            meter = meter.parent

    async def _reserve(self, reservation: Reservation, amount: Callable[[], Usage]) -> str | None:
        while True:
            with self._lock:
                if reason := self.shortfall():
                    return reason
                if all(meter._has_room_for(reservation) for meter in self._lineage()):
                    self._hold(reservation, amount())
                    return None
                change = self._next_change()
            await change

    def _has_room_for(self, reservation: Reservation) -> bool:
        own = Usage(-(reservation in self._reservations), cost=None if self._unpriced else 0)
        return not self.budget.limit_reached_by(self.spent + self._reserved + own)

    def _hold(self, reservation: Reservation, amount: Usage | None) -> None:
        with self._lock:
            before, reservation.amount = reservation.amount, amount
            for meter in self._lineage():
                if before:
                    meter._reservations.remove(reservation)
                    meter._count(before, -1)
                if amount:
                    meter._reservations.add(reservation)
                    meter._count(amount, 1)
            while before and self._waiters:
                if (waiter := self._waiters.pop()).set_running_or_notify_cancel():
                    waiter.set_result(None)

    def _count(self, amount: Usage, sign: int) -> None:
        self._unpriced += sign * (amount.cost is None)
        self._reserved += Usage(sign, sign * amount.tokens, cost=sign * (amount.cost or 0))
        # Or a rounding error could hold a call up for ever.
        if self._reserved.cost and not self._reserved.tokens:
            self._reserved = replace(self._reserved, cost=0.0)

    def _next_change(self) -> asyncio.Future[None]:
        self._waiters.append(waiter := Future[None]())
        return asyncio.wrap_future(waiter)
