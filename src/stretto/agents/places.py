"""A task's place under an agent's `max_concurrent_tasks`.

No task holds one place while it waits for another, or for a person, so limits cannot deadlock.
"""

from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager

from stretto.agents.workload import Desk, Workload
from stretto.core.activity import Activity
from stretto.core.scope import current_scope


class Place:
    desk: Desk

    def __init__(self, priority: float) -> None:
        self.is_reserved = False
        """Whether it was taken on an agent's behalf, and that agent has yet to start."""
        scope = current_scope()
        self._outer = next(scope.enclosing(Place), None)
        self._workload, self._priority = scope.run.services[Workload], priority
        self._held = self._ended = False
        self._nested = 0

    async def take(self, desks: Sequence[Desk]) -> None:
        if not (desk := self._workload.take_now(desks)):
            outer = self._outer
            while outer:
                outer._leave()
                current_scope().run.may_lack_seats = True
                outer = outer._outer
            with current_scope().queued():
                desk = await self._workload.wait_for(desks, self._priority, self)
        if self._held or self._nested or self._ended:  # Things changed during the wait.
            self._workload.leave(desk, self)
        else:
            self.desk, self._held = desk, True

    def notice(self, activity: Activity) -> None:
        if activity.is_idle:
            self._leave()

    async def regain(self) -> None:
        if not (self._held or self._nested or self._ended):
            await self.take([self.desk])

    def _leave(self) -> None:
        if self._held:
            self._held = False
            self._workload.leave(self.desk, self)


@asynccontextmanager
async def new_place(priority: float = 0) -> AsyncIterator[Place]:
    """A place for the current step to `take`, which is given up when the block ends."""
    place, scope = Place(priority), current_scope()
    outer, seats = place._outer, scope.seats
    scope.seats = (*seats, place)
    if outer:
        outer._nested += 1
    try:
        with scope.providing(place):
            yield place
    finally:
        scope.seats, place._ended = seats, True
        place._leave()
        if outer:
            outer._nested -= 1
            if not (scope.task and scope.task.cancelling()):
                await outer.regain()


@asynccontextmanager
async def place_at(name: str, places: int | None) -> AsyncIterator[None]:
    """Hold one of an agent's places, if it has a limit."""
    scope = current_scope()
    desk = places and scope.run.services[Workload].desk(name, places)
    reserved = next(scope.enclosing(Place), None) if desk else None
    if not isinstance(desk, Desk):
        yield
    elif reserved and reserved.is_reserved and reserved.desk is desk:
        reserved.is_reserved = False
        try:
            yield
        finally:
            reserved.is_reserved = True
    else:
        async with new_place() as place:
            await place.take([desk])
            yield
