"""`.shadow()`: a candidate that is tried beside a step, in a run of its own."""

import copy
from collections.abc import Callable
from typing import Any, TypeVar

from stretto.core.budget import Budget
from stretto.core.errors import UsageError
from stretto.core.execution import jot
from stretto.core.modifiers import Modifier
from stretto.core.scope import current_scope
from stretto.core.shared import ShadowJob
from stretto.core.step_context import NOTE
from stretto.core.steps import Step
from stretto.core.wiring import Wire, Wiring

In = TypeVar("In")
Out = TypeVar("Out")

SHADOW = "shadow"
DEFAULT_BUDGET = Budget(calls=50)


class Shadow(Modifier[In, Out, Out]):
    kind = SHADOW

    def __init__(
        self, inner: Step[In, Out], candidate: Step[In, Any], budget: Budget | None
    ) -> None:
        super().__init__(inner, candidate)
        if not isinstance(budget, Budget | None):
            raise UsageError("Give a shadow's budget as Budget(seconds=, calls=, tokens=, cost=).")
        # Not among the parts, or a change to the candidate could refuse the real run's resume.
        self._parts, self._candidate, self._budget = [inner], candidate, budget or DEFAULT_BUDGET

    def rewrap(self, change: Callable[[Step[Any, Any]], Step[Any, Any]]) -> Step[Any, Any]:
        changed = copy.copy(self)
        changed._parts = [self._inner.rewrap(change)]
        changed._candidate = self._candidate.rewrap(change)
        return changed

    async def perform(self, value: In, /) -> Out:
        scope = current_scope()
        start = scope.run.mode.start_shadow
        note = scope.child(SHADOW, "", shown=False)  # In a replay too, or it looks abandoned.
        if start is None or (scope.past and scope.past.succeeded):
            return await self._run_inner(value)
        job = ShadowJob(
            scope.run.id, scope.key, self._candidate, copy.deepcopy(value), self._budget
        )
        start(job)
        output = await self._run_inner(value)
        # A pattern stores no output, and the comparison needs one.
        jot(note, NOTE, SHADOW, output, f"run {job.run_id}")
        return output

    def wire(self, wiring: Wiring, value: Wire, /) -> Wire:
        output = wiring.send(value, self._inner)
        wiring.send(value.via("shadow", dashed=True), self._candidate)
        return output
