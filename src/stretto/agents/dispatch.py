"""One task to the best of several agents, and on to the next if that one fails."""

import copy
import time
from collections.abc import Callable, Sequence
from typing import Any

from stretto.agents.card import Card
from stretto.agents.workload import AgentLoad, Assignment, Workload, new_assignment
from stretto.core import Schema, Step, StepFailed, Wire, Wiring, context
from stretto.core.journal import DECISION
from stretto.core.scope import Scope, current_scope
from stretto.core.steps import Operation

Member = tuple[Card, Step[Any, Any]]

_NAME: Schema[str] = Schema(str)


class Dispatch(Step[Any, Any]):
    kind = "dispatch"

    def __init__(
        self,
        name: str,
        members: Sequence[Member],
        *,
        description: str,
        takes: Any,
        gives: Any,
        priority: float,
    ) -> None:
        super().__init__(name, [step for _, step in members])
        self._cards = [card for card, _ in members]
        self._description, self._takes, self._gives = description, takes, gives
        self._priority = priority

    @property
    def takes(self) -> Any:
        return self._takes

    @property
    def gives(self) -> Any:
        return self._gives

    def rewrap(self, change: Callable[[Step[Any, Any]], Step[Any, Any]]) -> Step[Any, Any]:
        changed = copy.copy(self)
        changed._parts = [member.rewrap(change) for member in self._parts]
        return changed

    async def perform(self, value: Any, /) -> Any:
        workload = current_scope().run.services[Workload]
        agents = (workload.load_of(card.id, card.max_concurrent_tasks) for card in self._cards)
        untried = dict(zip(agents, self._parts, strict=True))
        failures: list[StepFailed] = []
        while untried:
            try:
                with (scope := current_scope()).run.effects.redoing(scope):
                    output = await self._try_one(untried, value)
            except StepFailed as error:
                failures.append(error)
                continue
            for failure in failures:
                context().recover(failure)
                context().warn(f"the task moved to another agent, as {failure}")
            return output
        raise failures[-1]

    def wire(self, wiring: Wiring, value: Wire, /) -> Wire:
        with wiring.box(self, only_if_labelled=True):
            task = wiring.node(self.name, value, "choice")
            return Wire.any_of(wiring.send(task, member) for member in self.parts)

    async def _try_one(self, untried: dict[AgentLoad, Step[Any, Any]], value: Any) -> Any:
        async with new_assignment(self._priority) as assignment:
            is_new = await self._assign(assignment, list(untried))
            agent, scope = assignment.agent, current_scope()
            member, assignment.is_reserved = untried.pop(agent), True
            began, succeeded = time.monotonic() - scope.queued_seconds, False
            try:
                output = await member(value, branch=agent.name if agent.name != member.name else 0)
                succeeded = True
            finally:
                if is_new and not scope.why_cancelled():
                    agent.recent.append(
                        (time.monotonic() - scope.queued_seconds - began, succeeded)
                    )
            return output

    async def _assign(self, assignment: Assignment, agents: list[AgentLoad]) -> bool:
        """Assign the task to an agent. False if the journal had made the choice already."""
        is_new = False

        async def choose(_: Scope) -> str:
            nonlocal is_new
            is_new = True
            await assignment.acquire(agents)
            return assignment.agent.name

        _, work = Operation(DECISION, "assignment", _NAME, choose).prepare([d.name for d in agents])
        name = await work()
        if not is_new:
            assignment.agent = next(agent for agent in agents if agent.name == name)
            past = current_scope().past
            if not (past and past.succeeded):  # A finished task is only read back.
                await assignment.reacquire()
        return is_new
