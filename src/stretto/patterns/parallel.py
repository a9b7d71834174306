"""`parallel`: one input to several steps at once."""

from typing import Any, TypeVar, overload

from stretto.core import Step, UsageError
from stretto.patterns.together import together

In = TypeVar("In")
A = TypeVar("A")
B = TypeVar("B")
C = TypeVar("C")
D = TypeVar("D")
E = TypeVar("E")


class Parallel(Step[In, tuple[Any, ...]]):
    kind = "parallel"

    async def perform(self, value: In, /) -> tuple[Any, ...]:
        jobs = [(member, value, position) for position, member in enumerate(self.parts)]
        return tuple(await together(jobs, limit=len(jobs)))


@overload
def parallel(a: Step[In, A], b: Step[In, B], /) -> Step[In, tuple[A, B]]: ...
@overload
def parallel(a: Step[In, A], b: Step[In, B], c: Step[In, C], /) -> Step[In, tuple[A, B, C]]: ...
@overload
def parallel(
    a: Step[In, A], b: Step[In, B], c: Step[In, C], d: Step[In, D], /
) -> Step[In, tuple[A, B, C, D]]: ...
@overload
def parallel(
    a: Step[In, A], b: Step[In, B], c: Step[In, C], d: Step[In, D], e: Step[In, E], /
) -> Step[In, tuple[A, B, C, D, E]]: ...
@overload
def parallel(*members: Step[In, A]) -> Step[In, tuple[A, ...]]: ...
def parallel(*members: Step[Any, Any]) -> Step[Any, tuple[Any, ...]]:
    """Give the input to every member at once, and give their outputs as a tuple.

    The first failure cancels the rest. Make a member `optional` to go on without it.
    """
    if not members:
        raise UsageError("parallel() needs at least one step.")
    return Parallel("parallel", members)
