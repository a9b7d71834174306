"""The kinds of limit that servers have. `wait` admits a request, or says when there is room."""

from collections import deque
from dataclasses import dataclass, field


@dataclass
class Bucket:
    rate: float
    burst: float
    _full_at: float = field(default=0, repr=False)

    def wait(self, now, under_way):
        full_at = max(self._full_at, now) + 1 / self.rate
        if (wait := full_at - now - self.burst / self.rate) > 1e-9:
            return wait
        self._full_at = full_at
        return 0


@dataclass
class FixedWindow:
    rate: float
    seconds: float = 1
    _ends: float = field(default=0, repr=False)
    _count: int = field(default=0, repr=False)

    def wait(self, now, under_way):
        if now >= self._ends:  # The first request comes in the middle of a window.
            self._ends = now + self.seconds - (now + 0.4 * self.seconds) % self.seconds
            self._count = 0
        if self._count >= round(self.rate * self.seconds):
            return self._ends - now
        self._count += 1
        return 0


@dataclass
class SlidingWindow:
    rate: float
    seconds: float = 1
    _expiries: deque = field(default_factory=deque, repr=False)

    def wait(self, now, under_way):
        while self._expiries and self._expiries[0] <= now:
            self._expiries.popleft()
        if len(self._expiries) >= round(self.rate * self.seconds):
            return self._expiries[0] - now
        self._expiries.append(now + self.seconds)
        return 0


@dataclass
class AtOnce:
    rate: float
    latency: float
    """That of an average request, at which the limit comes to `rate`."""

    def wait(self, now, under_way):
        return 1 if under_way >= round(self.rate * self.latency) else 0
