"""Holds each agent to its `max_concurrent_tasks`, over all the runs of a runtime.

No task holds one permit while it waits for another, or for a person, so limits cannot deadlock.
"""

import math
import statistics
from collections import deque
from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager
from dataclasses import dataclass, field

from stretto.core import CapacityLimiter, Permit
from stretto.core.scope import Activity, current_scope

RECENT_TASKS = 20


@dataclass(eq=False)
class AgentLoad:
    """How busy one agent is, and how its recent tasks went."""

    name: str
    limiter: CapacityLimiter
    recent: deque[tuple[float, bool]] = field(default_factory=lambda: deque(maxlen=RECENT_TASKS))
    """The seconds that each task took, and whether it succeeded."""

    @property
    def rank(self) -> tuple[float, ...]:
        """Lower is better. One with no record gets a task first, so that it comes to have one."""
        busy = self.limiter.in_use
        if not self.recent:
            return (math.inf, busy) if busy else (0, 0)
        seconds, successes = zip(*self.recent, strict=True)
        if not any(successes):
            return math.inf, math.inf, busy
        good = statistics.fmean(s for s, succeeded in self.recent if succeeded)
        # A quick failure must not look like speed.
        return max(good, statistics.fmean(seconds)) / statistics.fmean(successes), busy


class Workload:
    """The load of every agent. It goes by name, as a team may build its agents for each run."""

    def __init__(self) -> None:
        self._loads: dict[tuple[str, int | None], AgentLoad] = {}

    def load_of(self, name: str, capacity: int | None) -> AgentLoad:
        if (name, capacity) not in self._loads:
            self._loads[name, capacity] = AgentLoad(name, self.make_limiter(name, capacity))
        return self._loads[name, capacity]

    def make_limiter(self, name: str, capacity: int | None) -> CapacityLimiter:
        return CapacityLimiter(capacity)


class Assignment:
    """One task's claim on an agent. It holds the agent's permit except while the task waits."""

    agent: AgentLoad

    def __init__(self, outer: "Assignment | None", priority: float) -> None:
        self.is_reserved = False
        """Whether it was made on an agent's behalf, and that agent has yet to start."""
        self._outer, self._priority = outer, priority
        self._permit: Permit | None = None
        self._nested, self._has_ended = 0, False

    async def acquire(self, candidates: Sequence[AgentLoad]) -> None:
        """Assign the task to the best candidate that is free, or else to the first to be free."""
        ranked = {load.limiter: load for load in sorted(candidates, key=lambda load: load.rank)}
        best, *others = ranked
        if not (permit := best.try_acquire(*others)):
            scope, outer = current_scope(), self._outer
            while outer:
                outer._release()
                scope.run.may_lack_permits, outer = True, outer._outer
            with scope.queued():
                permit = await best.acquire(*others, priority=self._priority)
        if self._needs_permit:
            self.agent, self._permit = ranked[permit.limiter], permit
        else:  # Things changed during the wait.
            permit.release()

    def on_activity(self, activity: Activity) -> None:
        if activity.is_idle:
            self._release()

    async def reacquire(self) -> None:
        if self._needs_permit:
            await self.acquire([self.agent])

    @property
    def _needs_permit(self) -> bool:
        return not (self._permit or self._nested or self._has_ended)

    def _release(self) -> None:
        if permit := self._permit:
            self._permit = None
            permit.release()


@asynccontextmanager
async def new_assignment(priority: float = 0) -> AsyncIterator[Assignment]:
    """One for the current step to `acquire`. Its permit is released when the block ends."""
    scope = current_scope()
    outer, holders = next(scope.enclosing(Assignment), None), scope.holders
    assignment = Assignment(outer, priority)
    scope.holders = (*holders, assignment)
    if outer:
        outer._nested += 1
    try:
        with scope.providing(assignment):
            yield assignment
    finally:
        scope.holders, assignment._has_ended = holders, True
        assignment._release()
        if outer:
            outer._nested -= 1
            if not (scope.task and scope.task.cancelling()):
                await outer.reacquire()


@asynccontextmanager
async def agent_permit(name: str, capacity: int | None) -> AsyncIterator[None]:
    """Hold one of an agent's permits, if it has a limit."""
    if not capacity:
        yield
        return
    scope = current_scope()
    agent = scope.run.services[Workload].load_of(name, capacity)
    reserved = next(scope.enclosing(Assignment), None)
    if reserved and reserved.is_reserved and reserved.agent is agent:
        reserved.is_reserved = False
        try:
            yield
        finally:
            reserved.is_reserved = True
    else:
        async with new_assignment() as assignment:
            await assignment.acquire([agent])
            yield
