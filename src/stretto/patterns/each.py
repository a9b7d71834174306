"""`each`: one step over a list."""

from collections.abc import Sequence
from typing import TypeVar

from stretto.core import Step, UsageError
from stretto.patterns.arguments import require_count
from stretto.patterns.together import together

A = TypeVar("A")
B = TypeVar("B")


class Each(Step[Sequence[A], list[B]]):
    kind = "each"

    def __init__(self, worker: Step[A, B], limit: int) -> None:
        super().__init__("each", [worker])
        self._worker, self._limit = worker, limit

    async def perform(self, items: Sequence[A], /) -> list[B]:
        if isinstance(items, str) or not isinstance(items, Sequence):
            raise UsageError(f"it needs a list, and was given a {type(items).__name__}")
        jobs = ((self._worker, item, str(position)) for position, item in enumerate(items))
        return await together(jobs, self._limit)


def each(worker: Step[A, B], *, limit: int = 8) -> Step[Sequence[A], list[B]]:
    """Run `worker` on every item, `limit` at a time, and keep the items' order."""
    return Each(worker, require_count("limit", limit))
