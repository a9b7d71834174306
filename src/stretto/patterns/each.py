"""`each`: one step over a list."""

from collections.abc import Sequence
from typing import Any, TypeVar

from stretto.core import Batch, Step, UsageError, Wire, Wiring
from stretto.patterns.arguments import require_count

A = TypeVar("A")
B = TypeVar("B")


def each(worker: Step[A, B], *, limit: int = 8) -> Step[Sequence[A], list[B]]:
    """Run `worker` on every item, `limit` at a time, and keep the items' order.

    If the budget runs out, an optional worker gives a `Failed` for each item that is left, and the
    run is degraded. With any other the run fails, and its `partial` has what was finished.
    """
    return Each(worker, require_count("limit", limit))


class Each(Step[Sequence[A], list[B]]):
    kind = "each"

    def __init__(self, worker: Step[A, B], limit: int) -> None:
        super().__init__("each", [worker])
        self._worker, self._batch = worker, Batch(worker, limit)

    async def perform(self, items: Sequence[A], /) -> list[B]:
        if isinstance(items, str) or not isinstance(items, Sequence):
            raise UsageError(f"it needs a list, and was given a {type(items).__name__}")
        return await self._batch.run(items)

    def wire(self, wiring: Wiring, value: Wire, /) -> Wire:
        with wiring.box(self):
            output = wiring.send(value.item(), self._worker)
        # After the worker, so that what the worker wants of the flow's input comes first.
        wiring.require(value, self, Sequence[Any])
        return output.as_list(f"each {output.origin}")
