"""Handoffs: an agent's model calls a tool, and another agent answers in its place from then on.

The agent that takes over is a child step of the one that handed over, and gives its output.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any, Self

from stretto.agents.history import Said, SharedHistory
from stretto.agents.tools import Tool, name_for_model
from stretto.core import Step, UsageError, context, unwrap
from stretto.core.journal import AGENT, HANDOFF
from stretto.core.scope import current_scope
from stretto.models.protocol import ToolCall

MAX_HANDOFFS = 5
"""For one message."""
TRANSFER = "transfer_to_"

AnyStep = Step[Any, Any]


@dataclass(frozen=True)
class Handoffs:
    """To whom an agent may hand over, and how the message came to it."""

    targets: Sequence[AnyStep] = ()
    first: AnyStep | None = None
    """The agent that the message was sent to, if that was another. All may hand back to it."""
    count: int = 0
    calls: tuple[Said, ...] = ()
    """Those that other agents have made for this message."""

    @classmethod
    def declared(cls, owner: AnyStep, targets: Sequence[AnyStep]) -> Self:
        if not isinstance(targets, list | tuple):
            raise UsageError(f"Give the handoffs of {owner.name} as a list: handoffs=[billing]")
        for target in targets:
            if not (isinstance(target, Step) and all(s.kind == AGENT for s in unwrap(target))):
                raise UsageError(
                    f"{owner.name} can hand over only to an agent, and {target!r:.80} is none. "
                    "Write handoffs=[billing], with the Agent itself. Any step can be a tool."
                )
            if any(inner.gives != owner.gives for inner in unwrap(target)):
                raise UsageError(
                    f"{target.name} answers in place of {owner.name}, so give both the same output."
                )
        named: dict[str, AnyStep] = {owner.name: owner}
        for step in _reachable(targets):
            if unwrap(named.setdefault(step.name, step))[0] is not unwrap(step)[0]:
                raise UsageError(
                    f"Two agents are called {step.name} among {owner.name} and its handoffs. "
                    "Rename one."
                )
        return cls(tuple(dict.fromkeys(targets)))

    def introduction(self, owner: AnyStep) -> str | None:
        """Or a model that reads "billing has the conversation now" would not know who is meant."""
        if self.first:
            return f"You are the agent {owner.name}, and the conversation was handed over to you."
        return None

    def tools(self, owner: AnyStep) -> "Transfers":
        back = [self.first] if self.first and self.first.name != owner.name else []
        if self.count < MAX_HANDOFFS:
            return Transfers([*self.targets, *back], self.first)
        context().warn(f"it had to answer, because the message was handed over {self.count} times")
        return Transfers([], None)

    async def holder(self, owner: AnyStep) -> AnyStep | None:
        """The agent that took the conversation over in an earlier turn, if it is still there."""
        if self.first or not self.targets:
            return None
        shared = current_scope().run.services.get(SharedHistory)
        name = shared and (await shared.past()).holders.get(owner.name)
        return next((step for step in _reachable(self.targets) if step.name == name), None)

    async def record(self, owner: AnyStep, handoff: "Handoff") -> Self:
        """Journal it, which gives the target the later turns. Gives how the message came there."""
        first, target = self.first or owner, handoff.target.name
        note = {"first": first.name, "from": owner.name, "to": target}
        await context().note(HANDOFF, note, f"{owner.name} hands over to {target}")
        return replace(self, first=first, count=self.count + 1, calls=(*self.calls, *handoff.calls))


@dataclass(frozen=True)
class Handoff:
    """What an agent ends with in place of an answer."""

    target: AnyStep
    calls: Sequence[Said]


class Transfers:
    """The tools with which a model hands over."""

    def __init__(self, targets: Sequence[AnyStep], first: AnyStep | None) -> None:
        self.targets = {_transfer_to(target, is_back=target is first): target for target in targets}

    @cached_property
    def _by_name(self) -> dict[str, AnyStep]:
        return {
            name: to for tool, to in self.targets.items() for name in (tool.name, tool.spec.name)
        }

    def target_of(self, call: ToolCall) -> AnyStep | None:
        return self._by_name.get(call.name)

    def only_one(self, calls: Sequence[ToolCall]) -> tuple[ToolCall, ...]:
        """A reply's calls, without the transfers after its first."""
        first = next(filter(self.target_of, calls), None)
        return tuple(call for call in calls if call is first or not self.target_of(call))


def transfer_name(target: AnyStep) -> str:
    """That of the tool, as a model sees it."""
    return name_for_model(TRANSFER + target.name)


def _transfer_to(target: AnyStep, *, is_back: bool) -> Tool:
    purpose = (
        f"Hand the conversation back to {target.name}, if the user's request is not one for you."
        if is_back
        else f"Hand the conversation over to {target.name}, who then answers the user."
    )
    about = target.description and f"About {target.name}: {target.description}"
    return Tool(
        name=f"{TRANSFER}{target.name}",
        description=f"{purpose} {about}".strip(),
        parameters={"type": "object", "properties": {}},
        bind=lambda _: partial(_transferred, target.name),
        source=_transferred,
    )


async def _transferred(name: str) -> str:
    return f"{name} has the conversation now, and answers the user."


def _reachable(targets: Sequence[AnyStep]) -> Iterator[AnyStep]:
    pending, seen = list(targets), set()
    for step in pending:
        if step not in seen:
            seen.add(step)
            pending += (further for inner in unwrap(step) for further in inner.handoffs)
            yield step
