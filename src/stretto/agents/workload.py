"""Each agent's places and recent record, shared by all the runs of a runtime."""

import asyncio
import bisect
import math
import statistics
from collections import deque
from collections.abc import Sequence
from dataclasses import dataclass, field

RECENT_TASKS = 20


@dataclass(eq=False)
class Desk:
    name: str
    places: float
    taken: int = 0
    recent: deque[tuple[float, bool]] = field(default_factory=lambda: deque(maxlen=RECENT_TASKS))
    """The seconds that each task took, and whether it succeeded."""

    @property
    def rank(self) -> tuple[float, ...]:
        """Lower is better. One with no record gets a task first, so that it comes to have one."""
        if not self.recent:
            return (math.inf, self.taken) if self.taken else (0, 0)
        seconds, successes = zip(*self.recent, strict=True)
        if not any(successes):
            return math.inf, math.inf, self.taken
        good = statistics.fmean(s for s, succeeded in self.recent if succeeded)
        # A quick failure must not look like speed.
        return max(good, statistics.fmean(seconds)) / statistics.fmean(successes), self.taken


@dataclass(eq=False)
class _Waiter:
    desks: Sequence[Desk]
    priority: float
    given: asyncio.Future[Desk] = field(default_factory=asyncio.Future)


class Workload:
    def __init__(self) -> None:
        self._desks: dict[tuple[str, int | None], Desk] = {}
        self._queue: list[_Waiter] = []

    def desk(self, name: str, places: int | None) -> Desk:
        """By name, because a team may build its agents anew for each run."""
        return self._desks.setdefault((name, places), Desk(name, places or math.inf))

    def take_now(self, desks: Sequence[Desk]) -> Desk | None:
        """A place at the best of these desks that has one free."""
        free = (desk for desk in desks if desk.taken < desk.places)
        if best := min(free, key=lambda desk: desk.rank, default=None):
            best.taken += 1
        return best

    async def wait_for(self, desks: Sequence[Desk], priority: float, holder: object) -> Desk:
        if desk := self.take_now(desks):
            return desk
        waiter = _Waiter(desks, priority)
        bisect.insort(self._queue, waiter, key=lambda queued: -queued.priority)
        try:
            return await waiter.given
        except asyncio.CancelledError:
            if waiter.given.cancelled():
                self._queue.remove(waiter)
            else:
                self.leave(waiter.given.result(), holder)
            raise

    def leave(self, desk: Desk, holder: object) -> None:
        for waiter in self._queue:
            if desk in waiter.desks and not waiter.given.done():
                self._queue.remove(waiter)
                waiter.given.set_result(desk)
                return
        desk.taken -= 1
