"""Admits the requests to one model, within its stated limits and those that its refusals show."""

import asyncio
import math
from collections import deque
from contextlib import suppress
from dataclasses import dataclass

from stretto.models.pace import Pace
from stretto.models.protocol import ModelError, Profile

MINUTE = 60.0
# A refusal comes back quickly. Few requests may be that young at once, so few can be refused.
DOUBT_SECONDS, FEWEST_IN_DOUBT = 0.1, 32


@dataclass(eq=False)
class Slot:
    """Leave to send one request."""

    taken_at: float
    tokens: int


class Limiter:
    """First come, first served."""

    def __init__(self, profile: Profile, *, may_refuse: bool = True) -> None:
        """Unless the model `may_refuse`, requests start all at once and not in waves."""
        self.successes = 0
        self._profile = profile
        self._pace = Pace()
        self._under_way: list[Slot] = []
        self._last_minute: deque[Slot] = deque()
        self._in_doubt = max(FEWEST_IN_DOUBT, profile.concurrency // (8 if may_refuse else 1))
        self._waiting = self._waiting_at_refusal = 0
        self._paused_until = self._retry_after = 0.0
        self._refusals_in_a_row: list[float] = []
        self._given_up_at, self._why_given_up = -math.inf, ""
        self._turnstile = asyncio.Lock()
        self._changed = asyncio.Event()
        self._now = asyncio.get_running_loop().time

    async def acquire(self, tokens: int) -> Slot:
        """Wait for a slot. `tokens` is the most that the request can use."""
        self._waiting += 1
        try:
            await self._wait_for_a_turn(tokens)
        finally:
            self._waiting -= 1
        slot = Slot(self._now(), tokens)
        self._pace.sent(slot.taken_at, len(self._under_way), carefully=self._is_finishing)
        self._under_way.append(slot)
        if self._has_stated_rate:
            self._last_minute.append(slot)
        return slot

    @property
    def has_room_to_spare(self) -> bool:
        """Whether one more request would be unlikely to make another wait."""
        is_paced = self._has_stated_rate or self._pace.is_known(self._now())
        return not is_paced and 2 * (len(self._under_way) + 1) <= self._profile.concurrency

    @property
    def is_busy(self) -> bool:
        return bool(self._under_way)

    def release(self, slot: Slot) -> None:
        self._under_way.remove(slot)
        self._changed.set()

    def succeeded(self, slot: Slot, tokens: int) -> None:
        slot.tokens = tokens
        self.successes += 1
        self._refusals_in_a_row.clear()

    def refused(self, slot: Slot, retry_after: float) -> None:
        now, others = self._now(), len(self._under_way) - 1
        # The header has whole seconds, so a server that will have room in 5 ms must say 1. So
        # short a wait holds only the request that was refused.
        pause = retry_after if retry_after > 1 else 0
        if pause:
            self.pause(pause)
        self._pace.refused(slot.taken_at, now, others, pause)
        self._retry_after, self._waiting_at_refusal = retry_after, self._waiting
        if not others:
            self._refusals_in_a_row.append(now)

    def is_shut(self, tries: int, seconds: float) -> bool:
        """Whether the server has accepted nothing in that many tries, over that long."""
        times = self._refusals_in_a_row
        return len(times) >= tries and times[-1] - times[0] >= seconds

    def give_up(self, reason: str) -> None:
        """Fail the requests that are waiting, and start afresh with those that come later."""
        self._given_up_at, self._why_given_up, self._pace = self._now(), reason, Pace()
        self._refusals_in_a_row.clear()
        self._changed.set()

    def pause(self, seconds: float) -> None:
        self._paused_until = max(self._paused_until, self._now() + seconds)

    @property
    def _has_stated_rate(self) -> bool:
        return bool(self._profile.requests_per_minute or self._profile.tokens_per_minute)

    @property
    def _is_finishing(self) -> bool:
        """Whether the queue will have drained before a refused request could come back."""
        is_draining = 2 * (self._waiting_at_refusal - self._waiting) > self._pace.unrefused
        return is_draining and self._waiting / self._pace.rate < self._retry_after

    def _due(self, tokens: int) -> float:
        """When a request may go, unless another ends first."""
        if len(self._under_way) >= self._profile.concurrency:
            return math.inf
        in_doubt = self._in_doubt + max(self._pace.accepted, 0) // 16
        is_crowded = len(self._under_way) >= in_doubt
        return max(
            self._under_way[-in_doubt].taken_at + DOUBT_SECONDS if is_crowded else 0,
            self._paused_until,
            self._pace.due(len(self._under_way)),
            self._due_by_stated_rate(tokens),
        )

    def _due_by_stated_rate(self, tokens: int) -> float:
        now, recent = self._now(), self._last_minute
        while recent and recent[0].taken_at + MINUTE <= now:
            recent.popleft()
        requests, allowance = self._profile.requests_per_minute, self._profile.tokens_per_minute
        is_full = (requests and len(recent) >= requests) or (
            allowance and recent and sum(slot.tokens for slot in recent) + tokens > allowance
        )
        return recent[0].taken_at + MINUTE if is_full else 0

    async def _wait_for_a_turn(self, tokens: int) -> None:
        arrived = self._now()
        async with self._turnstile:
            while arrived >= self._given_up_at:
                if (due := self._due(tokens)) <= self._now():
                    return
                self._changed.clear()
                with suppress(TimeoutError):
                    async with asyncio.timeout_at(due if due < math.inf else None):
                        await self._changed.wait()
        raise ModelError(self._why_given_up)
