"""Paces the requests to one model: concurrency, requests a minute and tokens a minute."""

import asyncio
from collections import deque
from dataclasses import dataclass

from stretto.models.protocol import Profile

MINUTE = 60.0


@dataclass(eq=False)
class Slot:
    """Leave to send one request."""

    taken_at: float
    tokens: int
    narrowings: int


class Limiter:
    """First come, first served. A refusal halves the concurrency, and successes win it back."""

    def __init__(self, profile: Profile) -> None:
        self.successes = 0
        self._profile = profile
        self._width = float(profile.concurrency)
        self._narrowings = 0
        self._active = 0
        self._paused_until = 0.0
        self._last_minute: deque[Slot] = deque()
        self._turnstile = asyncio.Lock()
        self._freed = asyncio.Event()
        self._now = asyncio.get_running_loop().time

    async def acquire(self, tokens: int) -> Slot:
        """Wait for a slot. `tokens` is the most that the request can use."""
        async with self._turnstile:
            while (wait := self._wait_for(tokens)) is None or wait > 0:
                self._freed.clear()
                timer = wait and asyncio.get_running_loop().call_later(wait, self._freed.set)
                try:
                    await self._freed.wait()
                finally:
                    if timer:
                        timer.cancel()
            self._active += 1
            slot = Slot(self._now(), tokens, self._narrowings)
            if self._profile.requests_per_minute or self._profile.tokens_per_minute:
                self._last_minute.append(slot)
            return slot

    @property
    def has_room_to_spare(self) -> bool:
        """Whether one more request would be unlikely to make another wait."""
        is_paced = self._profile.requests_per_minute or self._profile.tokens_per_minute
        return not is_paced and 2 * (self._active + 1) <= self._width

    def release(self, slot: Slot) -> None:
        self._active -= 1
        self._freed.set()

    def succeeded(self, slot: Slot, tokens: int) -> None:
        slot.tokens = tokens
        self.successes += 1
        self._width = min(self._width + 1 / self._width, self._profile.concurrency)

    def refused(self, slot: Slot) -> None:
        # Requests that were sent together are refused together, and that is one signal.
        if slot.narrowings == self._narrowings:
            self._narrowings += 1
            self._width = max(min(self._width, self._active) / 2, 1)

    def pause(self, seconds: float) -> None:
        self._paused_until = max(self._paused_until, self._now() + seconds)

    def _wait_for(self, tokens: int) -> float | None:
        """Seconds until a request may go, or None if it must wait for another to end."""
        if self._active >= int(self._width):
            return None
        now, recent = self._now(), self._last_minute
        while recent and recent[0].taken_at + MINUTE <= now:
            recent.popleft()
        requests, allowance = self._profile.requests_per_minute, self._profile.tokens_per_minute
        full = (requests and len(recent) >= requests) or (
            allowance and recent and sum(slot.tokens for slot in recent) + tokens > allowance
        )
        return max(self._paused_until, recent[0].taken_at + MINUTE if full else 0) - now
