"""One step over many items, such that a budget that runs out loses none that were finished."""

import asyncio
from collections.abc import Sequence
from contextlib import nullcontext
from functools import cached_property
from typing import Any, Generic, TypeVar

from stretto.core.branches import Branch, Branches
from stretto.core.cutoff import CancelScope, CutShort
from stretto.core.modifiers import Optional, WithinBudget
from stretto.core.outcome import Failed, Problem
from stretto.core.scope import current_scope
from stretto.core.steps import Step

In = TypeVar("In")
Out = TypeVar("Out")


class Batch(Generic[In, Out]):
    """Runs `worker` on each item, `limit` at a time, as children of the current step."""

    def __init__(self, worker: Step[In, Out], limit: int) -> None:
        self._worker, self._limit = worker, limit

    async def run(self, items: Sequence[In]) -> list[Out]:
        scope, run, branches = current_scope(), current_scope().run, Branches(self._limit)
        # A new batch that can afford nothing stops the run, or a loop of batches would never end.
        if self._accepts_gaps and (scope.past or not run.meter.shortfall()):
            scope.budget_limit = CancelScope(None, "")
        started = [branches.start(self._worker, item, str(n)) for n, item in enumerate(items)]
        is_outermost = not (scope.parent and any(scope.parent.enclosing(Batch)))
        try:
            with scope.providing(self), scope.budget_limit or nullcontext():
                async with branches:
                    async for branch in branches:
                        branch.result()
        except CutShort as stop:
            missing = sum(not branch.has_output for branch in started)
            reason = f"{missing:,} of {len(started):,} items were not done, because {stop}"
            scope.report(Problem(scope.title, reason, "budget"))
            return self._finished(started, str(stop))
        except asyncio.CancelledError:
            is_worth_keeping = is_outermost and any(branch.has_output for branch in started)
            if is_worth_keeping and run.cutoff.reason and not run.halted:
                run.partial = self._finished(started, run.cutoff.reason)
            raise
        return [branch.result() for branch in started]

    @cached_property
    def _accepts_gaps(self) -> bool:
        """Whether a `Failed` may stand for an item, and no step inside minds the budget itself."""
        inside = self._worker.walk()
        return isinstance(self._worker, Optional) and not any(
            isinstance(step, WithinBudget) for step in inside
        )

    def _finished(self, branches: Sequence[Branch[Out]], reason: str) -> list[Any]:
        name = self._worker.name
        return [
            b.result() if b.has_output else Failed(f"{name}[{b.label}]", reason) for b in branches
        ]
