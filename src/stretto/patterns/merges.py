"""`concatenate`, `vote` and `arbiter`: members in parallel, merged into one result."""

from abc import abstractmethod
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, Generic, TypeVar, overload

from pydantic import create_model

from stretto.agents import Agent, Role, as_text
from stretto.core import Failed, Step, StrettoError, Wire, Wiring, comparable, context
from stretto.patterns.parallel import Parallel

In = TypeVar("In")
A = TypeVar("A")
Out = TypeVar("Out")

ARBITER = Agent("arbiter", "Merge the opinions into the one best answer to the question.")
ARBITER_GUIDANCE = (
    "First list each point on which the opinions contradict each other, naming who holds what. "
    "List none if they agree. Then give the answer."
)


@dataclass(frozen=True)
class Choice(Generic[A]):
    value: A
    voters: list[str]


@dataclass(frozen=True)
class Tally(Generic[A]):
    """The outcome of a `vote`."""

    winner: A | None
    """None on a tie."""
    tied: bool
    choices: list[Choice[A]]
    """Everything that got a vote, the most votes first."""
    missing: list[str]
    """The members that failed."""


@dataclass(frozen=True)
class Judgement(Generic[A]):
    """What `arbiter` made of its members' opinions."""

    answer: A
    disagreements: list[str]
    opinions: dict[str, Any]
    """What each member gave."""


class Merge(Step[In, Out]):
    _merged_type: Any

    def __init__(self, members: Parallel[In], *others: Step[Any, Any]) -> None:
        super().__init__(self.kind, [members, *others])
        self._members = members

    @property
    def takes(self) -> Any:
        return self._members.takes

    async def perform(self, value: In, /) -> Out:
        outputs = await self._members(value)
        if all(isinstance(output, Failed) for output in outputs):
            raise StrettoError("every member failed, so there is nothing to merge")
        names = _distinct([member.name for member in self._members.parts])
        return await self._merge(value, dict(zip(names, outputs, strict=True)))

    def wire(self, wiring: Wiring, value: Wire, /) -> Wire:
        with wiring.box(self):
            outputs = Wire.any_of(wiring.send(value, member) for member in self._members.parts)
            return self._wire_merge(wiring, value, outputs).as_type(self._merged_type, self.name)

    @abstractmethod
    async def _merge(self, value: In, outputs: dict[str, Any]) -> Out: ...

    def _wire_merge(self, wiring: Wiring, value: Wire, outputs: Wire) -> Wire:
        return wiring.node(self.kind, outputs)


class Concatenate(Merge[In, str]):
    kind = "concatenate"
    _merged_type = str

    async def _merge(self, value: In, outputs: dict[str, Any]) -> str:
        return "\n\n".join(
            f"## {name}\n\n{f'(Missing: {out})' if isinstance(out, Failed) else as_text(out)}"
            for name, out in outputs.items()
        )


class Vote(Merge[In, Tally[A]]):
    kind = "vote"
    _merged_type = Tally[Any]

    def __init__(self, members: Parallel[In], key: Callable[[A], object]) -> None:
        super().__init__(members)
        self._key = key

    async def _merge(self, value: In, outputs: dict[str, Any]) -> Tally[A]:
        missing = [name for name, output in outputs.items() if isinstance(output, Failed)]
        alike: dict[str, Choice[A]] = {}
        for name, output in outputs.items():
            if not isinstance(output, Failed):
                choice = alike.setdefault(comparable(self._key(output)), Choice(output, []))
                choice.voters.append(name)
        first, *others = choices = sorted(alike.values(), key=lambda choice: -len(choice.voters))
        tied = bool(others) and len(others[0].voters) == len(first.voters)
        if others:
            sides = " against ".join(", ".join(choice.voters) for choice in choices)
            context().warn(f"{'the vote is tied' if tied else 'the members disagree'}: {sides}")
        return Tally(None if tied else first.value, tied, choices, missing)


class Arbiter(Merge[In, Judgement[A]]):
    kind = "arbiter"
    _merged_type = Judgement[Any]

    def __init__(self, members: Parallel[In], judge: Step[Any, A]) -> None:
        shape = create_model("Judgement", disagreements=list[str], answer=judge.gives)
        self._judge: Role[Any] = Role(judge, shape, ARBITER_GUIDANCE)
        if not self._judge.is_played_by_agent:
            self._judge = Role(judge, create_model("Judgement", __base__=shape, answer=object))
        super().__init__(members, self._judge)

    async def _merge(self, value: In, outputs: dict[str, Any]) -> Judgement[A]:
        merged = await self._judge({"question": value, "opinions": outputs})
        for point in merged.disagreements:
            context().warn(f"the members disagree: {point}")
        return Judgement(merged.answer, merged.disagreements, outputs)

    def _wire_merge(self, wiring: Wiring, value: Wire, outputs: Wire) -> Wire:
        case = outputs.as_dict({"question": value.type, "opinions": dict[str, Any]}, self.name)
        return wiring.send(case, self._judge)


def _distinct(names: Sequence[str]) -> list[str]:
    times = Counter(names)
    numbered = [f"{name} {n}" for n, name in enumerate(names, 1)]
    needed = [own if times[own] == 1 else new for own, new in zip(names, numbered, strict=True)]
    # A member may already have the name that another is given.
    return needed if len(set(needed)) == len(needed) else numbered


def _as_worded(output: object) -> object:
    return output.strip().rstrip(".。").casefold() if isinstance(output, str) else output


def concatenate(
    *members: Step[In, object], at_least: int | None = None, limit: int | None = None
) -> Step[In, str]:
    """Like `parallel`, but gives one text, with each output under its member's name."""
    return Concatenate(Parallel(members, limit, at_least))


def vote(
    *members: Step[In, A | Failed],
    key: Callable[[A], object] = _as_worded,
    at_least: int | None = None,
    limit: int | None = None,
) -> Step[In, Tally[A]]:
    """Like `parallel`, but counts the outputs that have an equal `key`. Dissent is a warning."""
    return Vote(Parallel(members, limit, at_least), key)


@overload
def arbiter(
    *members: Step[In, object], at_least: int | None = None, limit: int | None = None
) -> Step[In, Judgement[str]]: ...
@overload
def arbiter(
    *members: Step[In, object],
    judge: Step[Any, A],
    at_least: int | None = None,
    limit: int | None = None,
) -> Step[In, Judgement[A]]: ...
def arbiter(
    *members: Step[In, object],
    judge: Step[Any, Any] = ARBITER,
    at_least: int | None = None,
    limit: int | None = None,
) -> Step[In, Judgement[Any]]:
    """Like `parallel`, but a model merges the outputs. Each disagreement is a warning."""
    return Arbiter(Parallel(members, limit, at_least), judge)
