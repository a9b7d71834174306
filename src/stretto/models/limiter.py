"""Admits the requests to one model, within its stated limits and those that its refusals show."""

import asyncio
import math
from collections import deque
from contextlib import suppress
from dataclasses import dataclass

from stretto.core import CapacityLimiter, Permit
from stretto.models.protocol import ModelError, Profile

MINUTE = 60.0
# A refusal comes back quickly. Few requests may be that young at once, so few can be refused.
DOUBT_SECONDS, FEWEST_IN_DOUBT = 0.1, 32

# A rate is measured over this many stretches between stops, or fewer if they hold enough requests.
STRETCHES, ENOUGH_REQUESTS = 4, 100
# The pace as a share of the measured rate: as a rule, and when a refusal would cost too much.
PUSHING, CAREFUL = 1.02, 0.96
# The pace doubles after this many requests with no refusal, or sooner if it was measured on few.
SLOWEST_DOUBLING, QUICKEST_DOUBLING = 200, 5
# A stop is probed at intervals of this share of its length, so we overshoot its end by no more.
PROBING, LONGEST_IDLE_HOLD = 1 / 3, 5.0
# A probe goes alone for as long as its refusal would take to come back, up to this.
LONGEST_ECHO = 0.25
# If the pace has fallen this many times and refusals go on, they may have nothing to do with it.
COLLAPSE = 5
# A longer time with nothing to send says nothing of the server.
IDLE_SECONDS = 1.0
# With no refusal for this long, and for the time of this many requests, the limit is forgotten.
STALE_SECONDS, STALE_REQUESTS = 120.0, 100


@dataclass(eq=False)
class Admission:
    """One request that the limiter has let through."""

    permit: Permit
    admitted_at: float
    tokens: int


class RateLimiter:
    """Holds each request until the model's concurrency and rate allow it, in order of arrival."""

    def __init__(self, profile: Profile, *, may_refuse: bool = True) -> None:
        """Unless the model `may_refuse`, requests start all at once and not in waves."""
        self.successes = 0
        self._profile = profile
        self._capacity, self._pace = CapacityLimiter(profile.concurrency), Pace()
        self._under_way: list[Admission] = []
        self._last_minute: deque[Admission] = deque()
        self._in_doubt = max(FEWEST_IN_DOUBT, profile.concurrency // (8 if may_refuse else 1))
        self._waiting = self._waiting_at_refusal = 0
        self._paused_until = self._retry_after = 0.0
        self._refusals_in_a_row: list[float] = []
        self._given_up_at, self._why_given_up = -math.inf, ""
        self._turnstile = asyncio.Lock()
        self._changed = asyncio.Event()
        self._now = asyncio.get_running_loop().time

    async def acquire(self, tokens: int) -> Admission:
        """Wait for a turn. `tokens` is the most that the request can use."""
        self._waiting += 1
        try:
            permit = await self._wait_for_a_turn(tokens)
        finally:
            self._waiting -= 1
        admission = Admission(permit, self._now(), tokens)
        self._pace.sent(admission.admitted_at, len(self._under_way), carefully=self._is_finishing)
        self._under_way.append(admission)
        if self._has_stated_rate:
            self._last_minute.append(admission)
        return admission

    @property
    def has_room_to_spare(self) -> bool:
        """Whether one more request would be unlikely to make another wait."""
        is_paced = self._has_stated_rate or self._pace.is_known(self._now())
        return not is_paced and 2 * (len(self._under_way) + 1) <= self._profile.concurrency

    @property
    def is_busy(self) -> bool:
        return bool(self._under_way)

    def release(self, admission: Admission) -> None:
        self._under_way.remove(admission)
        admission.permit.release()
        self._changed.set()

    def succeeded(self, admission: Admission, tokens: int) -> None:
        admission.tokens = tokens
        self.successes += 1
        self._refusals_in_a_row.clear()

    def refused(self, admission: Admission, retry_after: float) -> None:
        now, others = self._now(), len(self._under_way) - 1
        # The header has whole seconds, so a server that will have room in 5 ms must say 1. So
        # short a wait holds only the request that was refused.
        pause = retry_after if retry_after > 1 else 0
        if pause:
            self.pause(pause)
        self._pace.refused(admission.admitted_at, now, others, pause)
        self._retry_after, self._waiting_at_refusal = retry_after, self._waiting
        if not others:
            self._refusals_in_a_row.append(now)

    def accepts_nothing(self, tries: int, seconds: float) -> bool:
        """Whether the server has accepted nothing in that many tries, over that long."""
        times = self._refusals_in_a_row
        return len(times) >= tries and times[-1] - times[0] >= seconds

    def give_up(self, reason: str) -> None:
        """Fail the requests that are waiting, and start afresh with those that come later."""
        self._given_up_at, self._why_given_up, self._pace = self._now(), reason, Pace()
        self._refusals_in_a_row.clear()
        self._changed.set()

    @property
    def pause_left(self) -> float:
        return max(self._paused_until - self._now(), 0)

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
        in_doubt = self._in_doubt + max(self._pace.accepted, 0) // 16
        is_crowded = len(self._under_way) >= in_doubt
        return max(
            self._under_way[-in_doubt].admitted_at + DOUBT_SECONDS if is_crowded else 0,
            self._paused_until,
            self._pace.due(len(self._under_way)),
            self._due_by_stated_rate(tokens),
        )

    def _due_by_stated_rate(self, tokens: int) -> float:
        now, recent = self._now(), self._last_minute
        while recent and recent[0].admitted_at + MINUTE <= now:
            recent.popleft()
        requests, allowance = self._profile.requests_per_minute, self._profile.tokens_per_minute
        is_full = (requests and len(recent) >= requests) or (
            allowance
            and recent
            and sum(admission.tokens for admission in recent) + tokens > allowance
        )
        return recent[0].admitted_at + MINUTE if is_full else 0

    async def _wait_for_a_turn(self, tokens: int) -> Permit:
        arrived = self._now()
        permit = await self._capacity.acquire()
        try:
            async with self._turnstile:
                while arrived >= self._given_up_at:
                    if (due := self._due(tokens)) <= self._now():
                        return permit
                    self._changed.clear()
                    with suppress(TimeoutError):
                        async with asyncio.timeout_at(due):
                            await self._changed.wait()
            raise ModelError(self._why_given_up)
        except BaseException:
            permit.release()
            raise


@dataclass
class _Stop:
    """A spell of refusals, timed by a clock that stands still while we have nothing to send."""

    began: float
    ended: float
    accepted: int
    """All the requests that were accepted before its end."""
    under_way: int


class Pace:
    """Finds the limit of a server that does not state it, from its refusals alone.

    At a refusal the server has nothing left to give. So what it accepted between two refusals,
    over the time between them, is its rate, whether it counts in a bucket or in a window. We send
    a little faster than that, and ever faster until the next refusal, in case the limit has risen.

    A server may limit the requests under way instead. So while fewer are under way than at any
    recent refusal, a request does not wait for the pace.
    """

    def __init__(self) -> None:
        self._forget()

    def _forget(self) -> None:
        self.unrefused = 0
        """The requests sent since the last refusal."""
        self.accepted = 0
        """All the requests sent, less those refused."""
        self._stops: list[_Stop] = []
        self.rate, self._best_rate, self._doubling = math.inf, 0.0, 1.0
        self._is_rough, self._has_held = True, False
        self._due = self._idle = self._echo = 0.0
        self._probed_at, self._stale_at = -math.inf, math.inf

    def is_known(self, now: float) -> bool:
        """Whether a recent refusal has shown a limit."""
        return now <= self._stale_at < math.inf

    def due(self, under_way: int) -> float:
        """When the next request may go."""
        return self._due if any(under_way >= stop.under_way for stop in self._stops) else 0

    def sent(self, now: float, under_way: int, *, carefully: bool) -> None:
        if now > self._stale_at:
            self._forget()
        if not self._stops:
            self._stops, self._due = [_Stop(now, now, 0, 0)], now
        push = CAREFUL if carefully else PUSHING + (self.unrefused / self._doubling) ** 2
        gap = 1 / (self.rate * push)
        self._has_held = self._has_held or (under_way > 0 and now < self._due + gap)
        self._idle += max(now - self._due - gap - IDLE_SECONDS, 0)
        self._due = max(self._due, now - gap) + gap  # A timer that fired late is made up for.
        if self._probed_at == math.inf:  # The first request after a refusal is the probe.
            self._probed_at, self._due = now, max(self._due, now + self._echo)
        self.accepted += 1
        self.unrefused += 1

    def refused(self, sent_at: float, now: float, under_way: int, wait: float) -> None:
        """`under_way` counts the other requests, and `wait` is what the server asked for."""
        self.accepted -= 1
        if self._stops and sent_at > self._probed_at:  # The probe got through: that stop is over.
            self._begin_stop(now - self._idle, under_way)
        if not self._stops:
            return
        first, stop = self._stops[0], self._stops[-1]
        stop.ended, stop.accepted = now - self._idle + wait, self.accepted
        if under_way < stop.under_way:
            # If even the probe was refused with fewer under way, their number is not the limit.
            stop.under_way = under_way // 2 if sent_at == self._probed_at else under_way
        # Rounded up, since too high a guess is soon corrected and too low a one is not.
        requests = max(stop.accepted - first.accepted, 1) + 0.5
        seconds = max(stop.ended - first.ended, 0.001)
        self.rate = requests / seconds if stop.accepted > 0 else math.inf
        self._doubling = min(1.5 * requests, SLOWEST_DOUBLING)
        if not self._has_held:  # The rate is then the callers' own, and the server's may be more.
            self._doubling = min(self._doubling, QUICKEST_DOUBLING)
        # Once the rate is known we miss a turn, or the next would find the server as empty.
        turn = 1 / self.rate if first.accepted > 0 else 0
        hold = max(turn, PROBING * (stop.ended - stop.began))
        hold = hold if under_way else min(hold, LONGEST_IDLE_HOLD)
        self._due, self._echo = now + (wait or hold), min(1.5 * (now - sent_at), LONGEST_ECHO)
        self._stale_at = self._due + max(STALE_SECONDS, STALE_REQUESTS / self.rate)
        self._probed_at, self.unrefused = math.inf, 0

    def _begin_stop(self, now: float, under_way: int) -> None:
        stops = self._stops
        if len(stops) > 2:
            self._best_rate = max(self._best_rate, self.rate)
        if self.rate < self._best_rate / COLLAPSE:
            self._forget()
            return
        # A stretch that held a saved-up burst, or a new limit, serves only until there is another.
        was_rough = self._is_rough
        self._is_rough = len(stops) == 1 or self.unrefused > 1.5 * self._doubling
        if was_rough or self._is_rough:
            del stops[:-1]
        stops.append(_Stop(now, now, self.accepted, under_way))
        while len(stops) > STRETCHES + 1 or self.accepted - stops[1].accepted > ENOUGH_REQUESTS:
            del stops[0]
