"""The steps behind `Step`'s own methods: `>>`, `optional`, `retry` and the other modifiers."""

import asyncio
import copy
import json
from collections import Counter
from collections.abc import Callable, Sequence
from contextlib import nullcontext
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Generic, TypeVar, cast

from stretto.core.budget import Budget, Meter
from stretto.core.concurrency import CancelScope
from stretto.core.errors import InvalidInput, PermanentError, Rejected, StepFailed, UsageError
from stretto.core.execution import MAX_REASON_LENGTH, context, record_nowait, run_in, scope_for
from stretto.core.function import Function, predicate, require_function
from stretto.core.journal import NOTE
from stretto.core.outcome import Failed, Usage
from stretto.core.scope import Scope, ShadowJob, current_scope
from stretto.core.steps import Step
from stretto.core.wiring import Wire, Wiring, type_of_value

In = TypeVar("In")
Out = TypeVar("Out")
Other = TypeVar("Other")

MAX_RETRY_DELAY = 300.0
MAX_NESTED_RETRIES = 2
WRAP_UP_SECONDS = 10.0

SHADOW = "shadow"
DEFAULT_SHADOW_BUDGET = Budget(calls=50)


class Pipeline(Step[In, Out]):
    """`a >> b`: each stage's output is the next one's input."""

    kind = "pipeline"

    def __init__(self, first: Step[In, Any], second: Step[Any, Out]) -> None:
        super().__init__("pipeline", (first, second))

    @cached_property
    def parts(self) -> Sequence[Step[Any, Any]]:
        """The stages, flattened late and without recursion, so that any length is cheap."""
        stages, pending = [], list(reversed(self._parts))
        while pending:
            part = pending.pop()
            if isinstance(part, Pipeline) and not part._shown:
                pending += reversed(part._parts)
            else:
                stages.append(part)
        return stages

    @cached_property
    def _stages(self) -> Sequence[Step[Any, Any]]:
        """The test for empty text goes inside a stage's modifiers, which may make up for it."""
        *feeding, last = self.parts
        return [*(stage.rewrap(_refusing_empty) for stage in feeding), last]

    @property
    def takes(self) -> Any:
        return self.parts[0].takes

    @property
    def gives(self) -> Any:
        return self.parts[-1].gives

    async def perform(self, value: In, /) -> Out:
        flowing: Any = value
        remaining = enumerate(self._stages)
        try:
            for position, stage in remaining:
                flowing = await stage(flowing, branch=position)
        except StepFailed as error:
            for position, stage in remaining:
                context().skip(
                    stage, f"it needs {error.failed.step}, which failed", branch=position
                )
            raise
        return cast(Out, flowing)

    def wire(self, wiring: Wiring, value: Wire, /) -> Wire:
        with wiring.box(self, only_if_labelled=True):
            for stage in self.parts:
                value = wiring.send(value, stage)
        return value


class Modifier(Step[In, Other], Generic[In, Out, Other]):
    """Takes the name of the step that it wraps, so that a problem names what the user wrote."""

    def __init__(self, inner: Step[In, Out], *others: Step[In, Out]) -> None:
        super().__init__(inner.name, [inner, *others])
        # Counted from the inside, so that one that is added around the others renames none.
        self._kinds: Counter[str] = Counter([self.kind])
        if isinstance(inner, Modifier):
            self._kinds += inner._kinds
        self._modifier = f"{self.kind}/{self._kinds[self.kind]}"

    async def _run_inner(self, value: In, *, branch: str | int = "", attempt: int = 0) -> Out:
        """Under the key that it would have alone, so that modifiers can change between resumes."""
        scope, inner = current_scope(), self._inner
        if scope.wraps is None:  # The run began in format 7.
            return await inner(value, branch=branch, attempt=attempt)
        scope = scope.wrapped(
            inner.name, shown=inner._shown, attempt=attempt, modifier=inner._modifier
        )
        return await run_in(scope, inner, value)

    @property
    def _inner(self) -> Step[In, Out]:
        return self._parts[0]

    @property
    def description(self) -> str:
        return self._description or self._inner.description

    @property
    def takes(self) -> Any:
        return self._innermost.takes

    @property
    def gives(self) -> Any:
        """While the step inside succeeds."""
        return self._innermost.gives

    @property
    def _innermost(self) -> Step[Any, Any]:
        """Found without recursion, so that too deep a nesting is reported as such."""
        step: Step[Any, Any] = self
        while isinstance(step, Modifier):
            step = step._inner
        return step

    def rewrap(self, change: Callable[[Step[Any, Any]], Step[Any, Any]]) -> Step[Any, Any]:
        return self.copy_with(parts=[part.rewrap(change) for part in self._parts])

    def wire(self, wiring: Wiring, value: Wire, /) -> Wire:
        return wiring.send(value, self._inner, self.kind.replace("_", " "))


class Optional(Modifier[In, Out, Out | Failed]):
    kind = "optional"

    async def perform(self, value: In, /) -> Out | Failed:
        try:
            return await self._run_inner(value)
        except StepFailed as error:
            return error.failed

    def wire(self, wiring: Wiring, value: Wire, /) -> Wire:
        return wiring.send(value, self._inner, "optional").or_type(Failed)


class Default(Modifier[In, Out, Out | Other]):
    kind = "default"

    def __init__(self, inner: Step[In, Out], default: Other) -> None:
        super().__init__(inner)
        self._default = default

    async def perform(self, value: In, /) -> Out | Other:
        try:
            return await self._run_inner(value)
        except StepFailed:
            return copy.deepcopy(self._default)

    def wire(self, wiring: Wiring, value: Wire, /) -> Wire:
        output = wiring.send(value, self._inner, "has a default")
        return output.or_type(type_of_value(self._default), f"{output.origin} or its default")


class Fallback(Modifier[In, Out, Out]):
    kind = "fallback"

    async def perform(self, value: In, /) -> Out:
        second: Step[In, Out] = self._parts[1]
        try:
            return await self._run_inner(value, branch=0)
        except StepFailed:
            with (scope := current_scope()).run.effects.redoing(scope):
                return await second(value, branch=1)

    def wire(self, wiring: Wiring, value: Wire, /) -> Wire:
        with wiring.box(self, only_if_labelled=True):
            first = wiring.send(value, self._inner)
            passed_on = replace(value, arrows=first.arrows).via("on failure", dashed=True)
            return Wire.any_of([first, wiring.send(passed_on, self.parts[1])])


class Timeout(Modifier[In, Out, Out]):
    kind = "timeout"

    def __init__(self, inner: Step[In, Out], seconds: float) -> None:
        if not seconds > 0:
            raise UsageError(f"The timeout of {inner.name} must be above 0, not {seconds}.")
        super().__init__(inner)
        self._seconds = seconds

    async def perform(self, value: In, /) -> Out:
        scope = current_scope()
        if scope.past and scope.past.succeeded:  # It was in time, and a replay may not undo that.
            return await self._run_inner(value)
        with scope.limited_to(self._seconds):
            return await self._run_inner(value)

    def wire(self, wiring: Wiring, value: Wire, /) -> Wire:
        return wiring.send(value, self._inner, f"timeout {self._seconds:g} s")


class SkipRetryDelays:
    """Lent to a run whose models are stand-ins. A dry run still waits, as it calls real ones."""


@dataclass
class _Try:
    """One try of a `Retry`, as the retries inside it see it."""

    given_up: int = 0
    """How many levels of them have used up their tries."""


class Retry(Modifier[In, Out, Out]):
    """Nested retries multiply, so what two levels have given up on passes through the rest."""

    kind = "retry"

    def __init__(self, inner: Step[In, Out], times: int, delay: float) -> None:
        if times < 0 or not delay >= 0:
            raise UsageError(f"The retries and delay of {inner.name} must be 0 or more.")
        super().__init__(inner)
        self._times, self._delay = times, delay

    async def perform(self, value: In, /) -> Out:
        scope, delay, attempt = current_scope(), self._delay, 0
        outer = next(scope.enclosing(_Try, across_runs=True), None)
        while True:
            this, redoing = _Try(), scope.run.effects.redoing(scope) if attempt else nullcontext()
            try:
                with scope.providing(this), redoing:
                    return await self._run_inner(value, attempt=attempt)
            except StepFailed as error:
                is_futile = this.given_up >= MAX_NESTED_RETRIES or _is_permanent(error, scope)
                if is_futile or attempt == self._times:
                    if outer:
                        outer.given_up = max(outer.given_up, this.given_up + (attempt > 0))
                    raise
                context().recover(error)
            attempt += 1
            if not (
                scope.run.services.get(SkipRetryDelays) or (scope.past and scope.past.succeeded)
            ):
                await asyncio.sleep(delay)
                delay = min(2 * delay, max(self._delay, MAX_RETRY_DELAY))

    def wire(self, wiring: Wiring, value: Wire, /) -> Wire:
        return wiring.send(value, self._inner, f"retry {self._times}")


class Check(Modifier[In, Out, Out]):
    kind = "check"

    def __init__(self, inner: Step[In, Out], accept: Callable[[Out], Any]) -> None:
        super().__init__(inner)
        self._accept = predicate(accept, "check")
        # Like a schema, it applies on every resume. The steps that it awaits are not repeated.
        self._accept.is_replayed = False
        self._check_name = getattr(accept, "__name__", "<lambda>")

    def fingerprint(self) -> str | None:
        return self._accept.fingerprint()

    async def perform(self, value: In, /) -> Out:
        output = await self._run_inner(value, branch=0)
        try:
            if await self._accept(output, branch=1):
                return output
            detail = "" if self._check_name == "<lambda>" else f" {self._check_name}"
        except StepFailed as error:
            context().recover(error)
            detail = f": {error.failed.reason}"
        raise Rejected(f"its output did not pass the check{detail}")

    def wire(self, wiring: Wiring, value: Wire, /) -> Wire:
        output = wiring.send(value, self._inner, "checked")
        wiring.callback(output, self._accept, "check")
        return output


class Objection(Function[Out, str]):
    """A check whose verdict goes back to a model. It gives what is wrong, or no text."""

    is_replayed = False

    def __init__(self, accept: Callable[[Out], Any]) -> None:
        super().__init__(require_function(accept, "check"), "check", object, str)

    async def to(self, output: Out, branch: int) -> tuple[str, str]:
        """Its key and its verdict. An objection stands on a resume, as later turns rest on it."""
        scope = scope_for(self, output, branch)
        if scope.past and (stored := json.loads(scope.past.output or '""')):
            scope.run.effects.reach_within(scope)
            return scope.key, stored
        return scope.key, await run_in(scope, self, output)

    async def perform(self, value: Out, /) -> str:
        try:
            if await super().perform(value):
                return ""
            name = getattr(self.function, "__name__", "<lambda>")
            detail = "" if name == "<lambda>" else f" {name}"
        except StepFailed:  # The check could not be made, which no other answer would change.
            raise
        except Exception as error:  # noqa: BLE001 - a check may raise anything to give a reason
            detail = f": {str(error) or type(error).__name__}"
        text = f"its output did not pass the check{detail}"[:MAX_REASON_LENGTH]
        return text.encode(errors="backslashreplace").decode().removesuffix(".")


class Budgeted(Modifier[In, Out, Out]):
    kind = "budget"

    def __init__(self, inner: Step[In, Out], budget: Budget) -> None:
        if not isinstance(budget, Budget):
            raise UsageError(
                f"Give the budget of {inner.name} as Budget(seconds=, calls=, tokens=, cost=)."
            )
        super().__init__(inner)
        self._budget = budget

    async def perform(self, value: In, /) -> Out:
        scope, seconds = current_scope(), self._budget.seconds
        # If the budget was added before a resume, only the step inside it has a record.
        inside = (
            scope.past.children if scope.past else [scope.run.history.steps.get(scope.wraps or "")]
        )
        spent = sum((record.usage for record in inside if record), Usage())
        # The cancel scope keeps the time, since it stops while the step waits for a person.
        scope.part_meter = Meter(replace(self._budget, seconds=None), spent, scope.meter)
        was_in_time = scope.past and scope.past.succeeded
        scope.budget_limit = CancelScope(None if was_in_time else seconds, self._budget.out_of_time)
        with scope.budget_limit:
            return await self._run_inner(value)


class WithinBudget(Modifier[In, Out, Out]):
    kind = "within_budget"

    async def perform(self, value: In, /) -> Out:
        scope = current_scope()
        left = scope.run.meter.seconds_left
        if left is not None:
            # The flow means to report what it has, so the run must outlast this step.
            scope.run.cancel_scope.reset(left + WRAP_UP_SECONDS)
        scope.budget_limit = CancelScope(left, scope.run.meter.out_of_time)
        with scope.budget_limit:
            return await self._run_inner(value)


class Shadow(Modifier[In, Out, Out]):
    """Tries a candidate beside the step, in a dry run of its own."""

    kind = SHADOW

    def __init__(
        self, inner: Step[In, Out], candidate: Step[In, Any], budget: Budget | None
    ) -> None:
        super().__init__(inner, candidate)
        if not isinstance(budget, Budget | None):
            raise UsageError("Give a shadow's budget as Budget(seconds=, calls=, tokens=, cost=).")
        # Not among the parts, or a change to the candidate could refuse the real run's resume.
        self._parts, self._candidate, self._budget = (
            [inner],
            candidate,
            budget or DEFAULT_SHADOW_BUDGET,
        )

    def rewrap(self, change: Callable[[Step[Any, Any]], Step[Any, Any]]) -> Step[Any, Any]:
        changed = self.copy_with(parts=[self._inner.rewrap(change)])
        changed._candidate = self._candidate.rewrap(change)
        return changed

    async def perform(self, value: In, /) -> Out:
        scope = current_scope()
        start = scope.run.mode.start_shadow
        note = scope.child(SHADOW, "", shown=False)  # In a replay too, or it looks abandoned.
        if start is None or (scope.past and scope.past.succeeded):
            return await self._run_inner(value)
        job = ShadowJob(
            scope.run.id,
            scope.key,
            self._candidate,
            copy.deepcopy(value),
            self._budget,
            scope.run.services,
        )
        start(job)
        output = await self._run_inner(value)
        # A pattern stores no output, and the comparison needs one.
        record_nowait(note, NOTE, SHADOW, output, f"run {job.run_id}")
        return output

    def wire(self, wiring: Wiring, value: Wire, /) -> Wire:
        output = wiring.send(value, self._inner)
        wiring.send(value.via("shadow", dashed=True), self._candidate)
        return output


def _refusing_empty(stage: Step[Any, Any]) -> Step[Any, Any]:
    strict = copy.copy(stage)
    strict._feeds_another = True
    return strict


def _is_permanent(failure: StepFailed, scope: Scope) -> bool:
    """Whether another try in the retry's `scope` is sure to fail in the same way."""
    problems = scope.problems.get(failure.key, ())
    if any(p.kind == "failed" and p.reason != failure.failed.reason for p in problems):
        return False  # It may have come of an earlier failure, as that of a fallback does.
    error: BaseException | None = failure
    while error and not isinstance(error, InvalidInput | PermanentError):
        error = error.__cause__
    if isinstance(error, InvalidInput):  # One that an earlier stage made may be made better.
        return error.given == scope.input
    return error is not None
