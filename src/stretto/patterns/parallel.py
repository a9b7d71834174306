"""`parallel`: one input to several steps at once."""

from collections.abc import Sequence
from types import GenericAlias
from typing import Any, TypeVar, overload

from stretto.core import (
    Branch,
    Branches,
    Failed,
    Step,
    StrettoError,
    UsageError,
    Wire,
    Wiring,
    shared_input,
)
from stretto.patterns.arguments import optional_limit, require_members
from stretto.patterns.together import together

In = TypeVar("In")
A = TypeVar("A")
B = TypeVar("B")
C = TypeVar("C")
D = TypeVar("D")
E = TypeVar("E")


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


def outcome(branch: Branch[A]) -> A | Failed:
    return branch.error.failed if branch.error else branch.result()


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
