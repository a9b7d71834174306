"""`Registry`: who can do what, so that work is asked of a role and not of one agent."""

import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

from stretto.agents.agent import Agent, Card
from stretto.agents.workload import AgentLoad, Assignment, Workload, new_assignment
from stretto.core import (
    Schema,
    Step,
    StepFailed,
    UsageError,
    Wire,
    Wiring,
    context,
    incompatibility,
    require_step,
    shared_input,
    unwrap,
)
from stretto.core.journal import DECISION
from stretto.core.scope import Scope, current_scope
from stretto.core.steps import Operation

_Member = tuple[Card, Step[Any, Any]]

_NAME: Schema[str] = Schema(str)


@dataclass(frozen=True)
class _RoleType:
    takes: Any
    gives: Any
    description: str


class Registry(Mapping[str, Step[Any, Any]]):
    """A step for each role and capability, which gives a task to the best agent that is free.

    Give it to `plan` or `supervisor` as their team.
    """

    def __init__(self, *agents: Step[Any, Any]) -> None:
        self._members: dict[str, _Member] = {}
        self._roles: dict[str, _RoleType] = {}
        for agent in agents:
            self.register(agent)

    def define(
        self, role: str, *, input: Any = object, output: Any = object, description: str = ""
    ) -> None:
        """Say what a role takes and gives. Otherwise its first agent's types are the role's."""
        role_type = _RoleType(input, output, description)
        for card, step in self._serving(role):
            _require_fit(card, step, role_type)
        self._roles[role] = role_type

    def register(
        self,
        agent: Step[Any, Any],
        *,
        role: str | None = None,
        capabilities: Sequence[str] | None = None,
        max_concurrent_tasks: int | None = None,
        timeout_seconds: float | None = None,
    ) -> None:
        """Add an agent, or any other step. Raises `UsageError` if it does not fit its role.

        `role` and `capabilities` stand in for what an `Agent` declares, and its own limits hold
        beside those given here. With no role, its name is its role.
        """
        require_step(agent)
        if agent.name in self._members:
            raise UsageError(f"An agent called {agent.name!r} is registered already.")
        card = _card_of(agent)
        card = replace(
            card,
            role=role or card.role or agent.name,
            capabilities=card.capabilities if capabilities is None else capabilities,
            max_concurrent_tasks=(
                card.max_concurrent_tasks if max_concurrent_tasks is None else max_concurrent_tasks
            ),
        )
        own = _RoleType(agent.takes, agent.gives, "")
        _require_fit(card, agent, self._roles.get(card.role or "", own))
        timed = agent if timeout_seconds is None else agent.timeout(timeout_seconds)
        self._roles.setdefault(card.role or "", own)
        self._members[agent.name] = card, timed

    def role(self, name: str, *, priority: float = 0) -> Step[Any, Any]:
        """When every agent of the role is busy, a task of a higher `priority` goes first."""
        if not (members := self._serving(name)):
            raise UsageError(
                f"No agent has the role {name!r}. The roles: {', '.join(self._staffed)}."
            )
        role_type = self._roles[name]
        skills = dict.fromkeys(skill for card, _ in members for skill in card.capabilities)
        can = f" Can: {', '.join(skills)}." if skills else ""
        description = (role_type.description or members[0][1].description) + can
        return _Dispatch(
            name,
            members,
            description=description,
            takes=role_type.takes,
            gives=role_type.gives,
            priority=priority,
        )

    def capable(self, capability: str, *, priority: float = 0) -> Step[Any, Any]:
        """Like `role`, over the agents of any role that have this capability."""
        members = [m for m in self._members.values() if capability in m[0].capabilities]
        if not members:
            known = ", ".join(self._capabilities) or "none"
            raise UsageError(f"No agent has the capability {capability!r}. They have: {known}.")
        steps = [step for _, step in members]
        gives = steps[0].gives if all(step.gives == steps[0].gives for step in steps) else object
        description = f"Any agent that can: {capability}."
        return _Dispatch(
            capability,
            members,
            description=description,
            takes=shared_input(steps),
            gives=gives,
            priority=priority,
        )

    def __getitem__(self, name: str) -> Step[Any, Any]:
        if name in self._staffed:
            return self.role(name)
        if name in self._capabilities:
            return self.capable(name)
        raise KeyError(name)

    def __iter__(self) -> Iterator[str]:
        return iter(dict.fromkeys([*self._staffed, *self._capabilities]))

    def __len__(self) -> int:
        return len(list(iter(self)))

    @property
    def _staffed(self) -> list[str]:
        return [role for role in self._roles if self._serving(role)]

    @property
    def _capabilities(self) -> list[str]:
        cards = (card for card, _ in self._members.values())
        return list(dict.fromkeys(skill for card in cards for skill in card.capabilities))

    def _serving(self, role: str) -> list[_Member]:
        return [member for member in self._members.values() if member[0].role == role]


class _Dispatch(Step[Any, Any]):
    """Gives a task to the best of several agents, and to the next if that one fails."""

    kind = "dispatch"

    def __init__(
        self,
        name: str,
        members: Sequence[_Member],
        *,
        description: str,
        takes: Any,
        gives: Any,
        priority: float,
    ) -> None:
        super().__init__(name, [step for _, step in members], description=description)
        self._cards = [card for card, _ in members]
        self._takes, self._gives, self._priority = takes, gives, priority

    @property
    def takes(self) -> Any:
        return self._takes

    @property
    def gives(self) -> Any:
        return self._gives

    def rewrap(self, change: Callable[[Step[Any, Any]], Step[Any, Any]]) -> Step[Any, Any]:
        return self.copy_with(parts=[member.rewrap(change) for member in self.parts])

    async def perform(self, value: Any, /) -> Any:
        workload = current_scope().run.services[Workload]
        agents = (workload.load_of(card.id, card.max_concurrent_tasks) for card in self._cards)
        untried = dict(zip(agents, self.parts, strict=True))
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


def _card_of(step: Step[Any, Any]) -> Card:
    """What the agent inside the step's modifiers declares, if there is one."""
    inner = unwrap(step)[0]
    return replace(inner.card, id=step.name) if isinstance(inner, Agent) else Card(step.name)


def _require_fit(card: Card, step: Step[Any, Any], role: _RoleType) -> None:
    sides = {
        "the role's input does not fit its own": (role.takes, step.takes),
        "its output does not fit the role's": (step.gives, role.gives),
    }
    for what, (given, wanted) in sides.items():
        if fault := incompatibility(Schema(given).json_schema, Schema(wanted).json_schema):
            raise UsageError(f"{step.name} cannot serve as {card.role}, because {what}: {fault}.")
