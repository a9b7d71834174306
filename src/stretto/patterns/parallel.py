"""`parallel`, and the patterns that merge its outputs: `concatenate`, `vote` and `arbiter`."""

from abc import abstractmethod
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from types import GenericAlias
from typing import Any, Generic, TypeVar, overload

from pydantic import create_model

from stretto.agents import Agent, Role, as_text
from stretto.core import (
    Branch,
    Branches,
    Failed,
    Step,
    StrettoError,
    UsageError,
    Wire,
    Wiring,
    comparable,
    context,
    shared_input,
)
from stretto.patterns.arguments import optional_limit, require_members

In = TypeVar("In")
Out = TypeVar("Out")
A = TypeVar("A")
B = TypeVar("B")
C = TypeVar("C")
D = TypeVar("D")
E = TypeVar("E")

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


@overload
def parallel(
    a: Step[In, A], b: Step[In, B], /, *, limit: int | None = None
) -> Step[In, tuple[A, B]]: ...
@overload
def parallel(
    a: Step[In, A], b: Step[In, B], c: Step[In, C], /, *, limit: int | None = None
) -> Step[In, tuple[A, B, C]]: ...
@overload
def parallel(
    a: Step[In, A], b: Step[In, B], c: Step[In, C], d: Step[In, D], /, *, limit: int | None = None
) -> Step[In, tuple[A, B, C, D]]: ...
@overload
def parallel(
    a: Step[In, A],
    b: Step[In, B],
    c: Step[In, C],
    d: Step[In, D],
    e: Step[In, E],
    /,
    *,
    limit: int | None = None,
) -> Step[In, tuple[A, B, C, D, E]]: ...
@overload
def parallel(*members: Step[In, A], limit: int | None = None) -> Step[In, tuple[A, ...]]: ...
@overload
def parallel(
    *members: Step[In, A], at_least: int, limit: int | None = None
) -> Step[In, tuple[A | Failed, ...]]: ...
def parallel(
    *members: Step[Any, Any], at_least: int | None = None, limit: int | None = None
) -> Step[Any, tuple[Any, ...]]:
    """Give the input to every member, `limit` at a time, and give their outputs as a tuple.

    The first failure cancels the rest. Make a member `optional` to go on without it, or say that
    any may fail as long as `at_least` succeed.
    """
    return Parallel(members, limit, at_least)


def concatenate(
    *members: Step[In, object], at_least: int | None = None, limit: int | None = None
) -> Step[In, str]:
    """Like `parallel`, but gives one text, with each output under its member's name."""
    return Concatenate(Parallel(members, limit, at_least))


def _as_worded(output: object) -> object:
    return output.strip().rstrip(".。").casefold() if isinstance(output, str) else output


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


async def together(
    jobs: Iterable[tuple[Step[Any, Out], Any, str | int]], limit: int | None = None
) -> list[Out]:
    """Run each step on its input, under its branch label, and give the outputs in order.

    A failure cancels the running jobs and skips the waiting ones.
    """
    async with Branches(limit) as branches:
        started = [branches.start(*job) for job in jobs]
        async for branch in branches:
            branch.result()
    return [branch.result() for branch in started]


def outcome(branch: Branch[A]) -> A | Failed:
    return branch.error.failed if branch.error else branch.result()


class Parallel(Step[In, tuple[Any, ...]]):
    kind = "parallel"

    def __init__(
        self, members: Sequence[Step[In, Any]], limit: int | None, at_least: int | None
    ) -> None:
        require_members(members)
        super().__init__("parallel", members)
        if at_least is not None and at_least not in range(1, len(members) + 1):
            raise UsageError(f"at_least must be from 1 to {len(members)}, not {at_least!r}.")
        self._limit, self._at_least = optional_limit(limit), at_least

    @property
    def takes(self) -> Any:
        return shared_input(self.parts)

    async def perform(self, value: In, /) -> tuple[Any, ...]:
        jobs = [(member, value, position) for position, member in enumerate(self.parts)]
        if self._at_least is None:
            return tuple(await together(jobs, self._limit))
        async with Branches(self._limit) as branches:
            started, failures = [branches.start(*job) for job in jobs], 0
            async for branch in branches:
                failures += isinstance(outcome(branch), Failed)
                if len(jobs) - failures < self._at_least:
                    raise StrettoError(
                        f"{self._at_least} of its {len(jobs)} members must succeed, "
                        f"and {failures} failed"
                    )
        return tuple(map(outcome, started))

    def wire(self, wiring: Wiring, value: Wire, /) -> Wire:
        may_fail = self._at_least is not None and self._at_least < len(self.parts)
        with wiring.box(self):
            outputs = [wiring.send(value, member) for member in self.parts]
            label = f"at least {self._at_least}" if may_fail else "all"
            joined = wiring.node(label, Wire.any_of(outputs))
        types = tuple((out.or_type(Failed) if may_fail else out).type for out in outputs)
        return joined.as_type(GenericAlias(tuple, types), self.name)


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
