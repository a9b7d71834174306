"""Finds the limit of a server that does not state it, from its refusals alone.

At a refusal the server has nothing left to give. So what it accepted between two refusals, over
the time between them, is its rate, whether it counts in a bucket or in a window. We send a little
faster than that, and ever faster until the next refusal, in case the limit has risen.

A server may limit the requests under way instead. So while fewer are under way than at any recent
refusal, a request does not wait for the pace.
"""

import math
from dataclasses import dataclass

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


@dataclass
class _Stop:
    """A spell of refusals, timed by a clock that stands still while we have nothing to send."""

    began: float
    ended: float
    accepted: int
    """All the requests that were accepted before its end."""
    under_way: int


class Pace:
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
