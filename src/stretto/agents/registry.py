"""`Registry`: who can do what, so that work is asked of a role and not of one agent."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

from stretto.agents.agent import Agent
from stretto.agents.card import Card
from stretto.agents.dispatch import Dispatch, Member
from stretto.agents.unwrap import unwrap
from stretto.core import Schema, Step, UsageError, incompatibility, require_step, shared_input


@dataclass(frozen=True)
class _Contract:
    takes: Any
    gives: Any
    description: str


class Registry(Mapping[str, Step[Any, Any]]):
    """A step for each role and capability, which gives a task to the best agent that is free.

    Give it to `plan` or `supervisor` as their team.
    """

    def __init__(self, *agents: Step[Any, Any]) -> None:
        self._members: dict[str, Member] = {}
        self._roles: dict[str, _Contract] = {}
        for agent in agents:
            self.register(agent)

    def define(
        self, role: str, *, input: Any = object, output: Any = object, description: str = ""
    ) -> None:
        """Say what a role takes and gives. Otherwise its first agent's types are the role's."""
        contract = _Contract(input, output, description)
        for card, step in self._serving(role):
            _require_fit(card, step, contract)
        self._roles[role] = contract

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
        own = _Contract(agent.takes, agent.gives, "")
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
        contract = self._roles[name]
        skills = dict.fromkeys(skill for card, _ in members for skill in card.capabilities)
        can = f" Can: {', '.join(skills)}." if skills else ""
        description = (contract.description or members[0][1].description) + can
        return Dispatch(
            name,
            members,
            description=description,
            takes=contract.takes,
            gives=contract.gives,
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
        return Dispatch(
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

    def _serving(self, role: str) -> list[Member]:
        return [member for member in self._members.values() if member[0].role == role]


def _card_of(step: Step[Any, Any]) -> Card:
    """What the agent inside the step's modifiers declares, if there is one."""
    inner = unwrap(step)[0]
    return replace(inner._card, id=step.name) if isinstance(inner, Agent) else Card(step.name)


def _require_fit(card: Card, step: Step[Any, Any], role: _Contract) -> None:
    sides = {
        "the role's input does not fit its own": (role.takes, step.takes),
        "its output does not fit the role's": (step.gives, role.gives),
    }
    for what, (given, wanted) in sides.items():
        if fault := incompatibility(Schema(given).json_schema, Schema(wanted).json_schema):
            raise UsageError(f"{step.name} cannot serve as {card.role}, because {what}: {fault}.")
