"""The one path that every step takes: replay it from the journal, or run it and record its end.

`Context` is what a running step sees of this. `Changes` decides whether a stored step may still be
replayed by the flow that resumes it.
"""

from __future__ import annotations

import asyncio
import math
import time
import traceback
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from functools import cached_property
from typing import TYPE_CHECKING, Any, TypeVar, cast

from pydantic import ValidationError

from stretto.core.deps import Dependencies
from stretto.core.errors import InvalidInput, Rejected, RunRefused, Stale, StepFailed, StrettoError
from stretto.core.journal import (
    AGENT,
    CONSENT,
    DECISION,
    NOTE,
    History,
    StepEnded,
    StepRecord,
    StepStarted,
)
from stretto.core.outcome import Failed, Problem, Status
from stretto.core.scope import CURRENT, Scope, Services, current_scope
from stretto.core.values import canonical, explain, to_json, variant

if TYPE_CHECKING:
    from stretto.core.steps import Step

In = TypeVar("In")
Out = TypeVar("Out")
T = TypeVar("T")


MAX_REASON_LENGTH = 2000

MAX_NAMES_SHOWN = 5


async def execute(step: Step[In, Out], value: In, branch: str | int, attempt: int) -> Out:
    return await run_in(scope_for(step, value, branch, attempt), step, value)


def scope_for(step: Step[In, Any], value: In, branch: str | int, attempt: int = 0) -> Scope:
    """The scope in which the current step calls `step`."""
    return current_scope().child(
        step.name,
        canonical(value),
        shown=step._shown,
        branch=branch,
        attempt=attempt,
        variant=variant(value),
        modifier=step._modifier,
    )


async def run_in(scope: Scope, step: Step[In, Out], value: In) -> Out:
    parent, run, past = scope.parent, scope.run, scope.past
    assert parent is not None
    if parent.closed:
        raise asyncio.CancelledError  # A task that its step left behind starts nothing.
    scope.kind, scope.is_effect = step.kind, step._has_effects and not run.mode.dry_run
    if past and run.changes:
        try:
            run.changes.check_agent(past, step)
        except RunRefused as refusal:
            await run.abort(refusal)
    stored = past.end if past and past.is_replayable else None
    if past and past.is_in_doubt:
        run.effects.reach_presumed(scope)
    if scope.is_effect:
        run.effects.reach(scope)
        stored = stored or _take_over_effect(scope, step)
    if stored and (stored.failed or step._output):
        run.effects.reach_within(scope)
        if stored.failed or step.is_replayed:
            return await _replay(step, scope, stored)
    if not stored:
        if run.finished and not scope.wraps:
            await run.abort(_changed_flow(run.id, f"it finished without the step {scope.title}"))
        run.journal.append(_start_of_step(scope, step))
    with scope:
        return await _perform_and_record(scope, step, value, is_new=not stored)


def record_skip(scope: Scope, step: Step[Any, Any], reason: str) -> None:
    scope.run.journal.append(_start_of(scope, step.kind, step.name))
    scope.run.journal.append(_end_of(scope, Status.SKIPPED, reason))


async def record(scope: Scope, kind: str, name: str, value: object, summary: str = "") -> None:
    """Journal a value as the output of a step that takes no time."""
    if record_nowait(scope, kind, name, value, summary):
        with scope:
            await scope.run.commit()


def record_nowait(scope: Scope, kind: str, name: str, value: object, summary: str) -> bool:
    """Like `record`, with no wait for the disk. False if the journal has it already."""
    text = to_json(value)
    if scope.past and scope.past.output == text:
        return False
    scope.run.journal.append(_start_of(scope, kind, name))
    scope.run.journal.append(_end_of(scope, Status.OK, summary or None, text))
    return True


class Context:
    """A step's view of its run."""

    def __init__(self, scope: Scope) -> None:
        self._scope = scope

    @property
    def run_id(self) -> str:
        return self._scope.run.id

    @property
    def path(self) -> str:
        """An idempotency key: unique to this call, and the same after a retry or a resume."""
        return f"{self._scope.title}@{self._scope.identity}"

    @property
    def caller(self) -> str | None:
        """The path of the agent, function or named step that this one runs in."""
        assert self._scope.parent is not None
        return self._scope.parent.prefix.removesuffix("/") or None

    @property
    def deadline(self) -> float | None:
        """The Unix time at which the nearest time limit ends this step."""
        limits = [
            t for scope in self._scope.lineage() for t in (scope.time_limit, scope.budget_limit)
        ]
        left = [self._scope.run.meter.seconds_left, *(t.seconds_left for t in limits if t)]
        return min((time.time() + s for s in left if s is not None), default=None)

    @property
    def dry_run(self) -> bool:
        """Whether effects must be left undone, as in a dry run or a shadow."""
        return self._scope.run.mode.dry_run

    @property
    def problems(self) -> tuple[Problem, ...]:
        """Those so far of this step, and of its children that have ended."""
        return self._scope.all_problems

    def deps(self, kind: type[T]) -> T:
        """A copy of the run's `deps`, as this type. They are the same after any resume."""
        return cast(T, self._scope.run.services[Dependencies].deps(kind))

    # Not `type[T]`, for which mypy accepts no abstract class.
    def resource(self, kind: Callable[..., T]) -> T:
        """The one of the runtime's `resources` that is an instance of this class."""
        return cast(T, self._scope.run.services[Dependencies].resource(kind))

    def warn(self, message: str) -> None:
        """List a problem that leaves the run's status as it is."""
        self._scope.report(Problem(self._scope.title, message, "warning"))

    def degrade(self, reason: str) -> None:
        """List a problem and degrade the run, so that a resume runs this step again."""
        self._scope.report(Problem(self._scope.title, reason, "degraded"))

    def recover(self, error: StepFailed) -> None:
        """Mark a child's failure as handled, as a retry does. It stays in the step tree."""
        self._scope.problems.pop(error.key, None)

    def skip(self, step: Step[Any, Any], reason: str, *, branch: str | int = "") -> None:
        """Record that a child will not run."""
        scope = self._scope.child(step.name, "", shown=step._shown, branch=branch)
        record_skip(scope, step, reason)

    async def note(self, name: str, value: object, summary: str) -> None:
        """Journal a fact about this step, such as a choice that it made, for `stretto show`."""
        await record(self._scope.child(name, "", shown=False), NOTE, name, value, summary)


def context() -> Context:
    """The context of the step that is running."""
    return Context(current_scope())


def annotate(name: str, value: object) -> None:
    """Journal a fact for the dashboard. Nothing rests on it, so nothing waits for the disk."""
    record_nowait(current_scope().child(name, "", shown=False), DECISION, name, value, "")


class Changes:
    """Compares the stored steps of a run with the flow that resumes it.

    A changed agent is refused unless the change is accepted. Changed code is only reported,
    because fixing a function and resuming is the usual way out of a failure.
    """

    def __init__(
        self,
        run_id: str,
        flow: Step[Any, Any],
        history: History,
        services: Services,
        *,
        accept: bool,
    ) -> None:
        self._run_id, self._flow, self._history, self._accept = run_id, flow, history, accept
        self._services = services
        self.accepted = dict(history.accepted)
        """By agent, the fingerprints under which its earlier answers were allowed to stand."""
        self._changed_code: dict[str, None] = {}

    def check_flow(self) -> None:
        """Check what can be known without running the flow, before anything is spent."""
        if not self._accept:
            self._refuse_another_flow()
        for record in self._history.steps.values():
            if record.start.kind == AGENT and record.has_answers:
                self._check_by_name(record.start)

    def check_agent(self, past: StepRecord, step: Step[Any, Any]) -> None:
        """The flow has come to a stored step again."""
        is_agent = AGENT in (past.start.kind, step.kind)
        if is_agent and past.has_answers and step.fingerprint() != past.start.fingerprint:
            self._accept_or_refuse(step.name, {step.fingerprint() or ""})

    def check_code(self, past: StepRecord, step: Step[Any, Any]) -> None:
        """The flow takes a stored output, so it will not come to the steps inside."""
        if _is_other_code(past.start.fingerprint, {step.fingerprint() or ""}):
            self._changed_code[step.name] = None
        for record in past.descendants():
            if record.succeeded and record.start.kind != AGENT:
                self._check_by_name(record.start)

    def problems(self) -> Iterator[Problem]:
        for name in self.accepted:
            yield Problem(name, "it changed during the run. Its earlier answers stand.", "warning")
        if self._changed_code:
            reason = f"the code of {_listed(self._changed_code)} has changed. Its results stand."
            yield Problem("the flow", reason, "warning")

    @cached_property
    def _current(self) -> dict[tuple[str, str], set[str]]:
        """By kind and name, the fingerprints of the steps that the flow is known to use."""
        current = defaultdict(set)
        for step in self._flow.walk():
            if fingerprint := step.fingerprint_with(self._services):
                current[step.kind, step.name].add(fingerprint)
        return dict(current)

    def _check_by_name(self, start: StepStarted) -> None:
        current = start.fingerprint and self._current.get((start.kind, start.name))
        if not current or start.fingerprint in current:
            return
        if start.kind == AGENT:
            self._accept_or_refuse(start.name, current)
        elif _is_other_code(start.fingerprint, current):
            self._changed_code[start.name] = None

    def _accept_or_refuse(self, name: str, fingerprints: set[str]) -> None:
        accepted = self.accepted.get(name, ())
        if fingerprints.issubset(accepted):
            return
        if not self._accept:
            raise RunRefused(
                f"Run {self._run_id} has answers from the agent {name!r}, whose instructions, "
                "tools, schema or model have changed since. Undo the change, or run: stretto "
                f"resume {self._run_id} --accept-changes (in Python, "
                "runtime.resume(flow, id, accept_changes=True)), "
                "which keeps those answers and gives new turns to the new agent."
            )
        self.accepted[name] = tuple(sorted(fingerprints.union(accepted)))

    def _refuse_another_flow(self) -> None:
        if not self._history.roots:
            return
        root, flow = max(self._history.roots, key=lambda r: r.start.at), self._flow
        before, now = [root.start.name], [flow.name]
        if root.start.kind == flow.kind == "pipeline" and root.children:  # They share one name.
            before = [stage.start.name for stage in root.children]
            now = [stage.name for stage in flow.parts]
        if not set(before) & set(now):
            raise RunRefused(
                f"Run {self._run_id} is a run of {' >> '.join(before)}, not of "
                f"{' >> '.join(now)}. Choose a new id. If the flow was only renamed or extended, "
                f"run: stretto resume {self._run_id} --accept-changes (in Python, "
                "accept_changes=True)."
            )


def warn_of_abandoned_steps(scope: Scope, earlier_children: Sequence[StepRecord]) -> None:
    """Say so if a step that has just succeeded did not ask again for children it had finished."""
    # Whatever followed a failure that has since been retried is expected to be left behind.
    retried_at = min((c.reopened_at for c in earlier_children if c.reopened_at), default=math.inf)
    abandoned = [
        child.start.name
        for child in earlier_children
        if child.has_answers
        and child.start.kind not in (DECISION, CONSENT)
        and not child.was_reached
        and child.position < retried_at
    ]
    if abandoned:
        reason = (
            f"on resume it no longer asked for {len(abandoned)} finished step(s): "
            f"{_listed(abandoned)}. Its code changed, or it reads a clock or a random number: "
            "do that in a step."
        )
        scope.report(Problem(scope.title or "the flow", reason, "warning"))


def _take_over_effect(scope: Scope, step: Step[Any, Any]) -> StepEnded | None:
    """Journal, as this step's own, the outcome that its effect had in another try or run."""
    run, past = scope.run, scope.past
    effect = run.effects.finished(scope.identity)
    end = effect.end if effect else past.end if past and past.has_finished else None
    if not end:
        return None
    problems = end.problems
    if effect and effect.run_id != run.id:
        reason = f"its effect was not repeated. This is its result in run {effect.run_id}."
        problems += (Problem(scope.title, reason, "warning"),)
    copy = StepEnded(
        key=scope.key, status=end.status, reason=end.reason, problems=problems, value=end.value
    )
    run.journal.append(_start_of_step(scope, step))
    run.journal.append(copy)
    run.effects.record(scope, copy)
    return copy


async def _perform_and_record(scope: Scope, step: Step[In, Out], value: In, *, is_new: bool) -> Out:
    run = scope.run
    try:
        output, output_text = await _perform(step, value, scope)
    except BaseException as error:
        ending = _ending(scope, error)
        scope.pass_up(ending.problems)
        if scope.is_effect and (ending.is_inconclusive or ending.returned):
            run.effects.record(scope, None)
        if ending.failed or is_new:
            run.journal.append(ending)
        if not ending.failed:
            raise
        await run.commit()
        raise StepFailed(ending.failed, scope.key) from error

    if scope.past:
        warn_of_abandoned_steps(scope, scope.past.children)
    scope.pass_up(scope.all_problems)
    if is_new:
        run.journal.append(ending := _success(scope, output_text))
        if scope.is_effect:
            run.effects.record(scope, ending)
        # A pattern's success follows from its children's, which are on disk already.
        if step._output:
            await run.commit()
    return output


async def _replay(step: Step[Any, Out], scope: Scope, stored: StepEnded) -> Out:
    run = scope.run
    scope.pass_up(stored.problems)
    if past := scope.past:
        past.replayed = True
        if run.changes and not stored.failed:
            run.changes.check_code(past, step)
    if stored.failed:
        raise StepFailed(stored.failed, scope.key)
    assert step._output is not None
    try:
        return cast(Out, step._output.read(stored.value or ""))
    except ValidationError as error:
        unfit = f"the stored output of {scope.title} no longer fits ({explain(error)})"
        await scope.run.abort(_changed_flow(scope.run.id, unfit))


async def _perform(step: Step[In, Out], value: In, scope: Scope) -> tuple[Out, str | None]:
    token = CURRENT.set(scope)
    try:
        if step._input:
            try:
                value = step._input.check(value)
            except ValidationError as error:
                invalid = InvalidInput(f"its input is invalid: {explain(error)}")
                invalid.given = scope.input
                raise invalid from error
        output = await step.perform(value)
        scope.has_returned = True
        if step._feeds_another and isinstance(output, str) and not output.strip():
            raise Rejected("its output is empty, so the next stage would have nothing to work on")
        if not step._output:
            return output, None
        # Read back at once, so that a first run and a resume pass on the very same value.
        try:
            return step._output.write(output)
        except ValidationError as error:
            raise StrettoError(f"its output is invalid: {explain(error)}") from error
    finally:
        try:
            await scope.close()
            # A wait that was cut short below this step could not take its permits back.
            if scope.run.may_lack_permits and scope.task and not scope.task.cancelling():
                await scope.reacquire_permits()
        finally:
            CURRENT.reset(token)
            if scope.is_effect:
                scope.run.effects.end(scope)


def _success(scope: Scope, output_text: str | None) -> StepEnded:
    for problem in scope.all_problems:
        if problem.kind != "warning":
            return _end_of(scope, Status.DEGRADED, str(problem), output_text)
    return _end_of(scope, Status.OK, None, output_text)


def _ending(scope: Scope, error: BaseException) -> StepEnded:
    if _is_cancellation(scope, error):
        reason = scope.why_cancelled()
        parked = scope.run.halted is Status.WAITING and reason == scope.run.cancel_scope.reason
        status = Status.WAITING if parked else Status.CANCELLED
        return _end_of(scope, status, reason or "it was interrupted")
    while isinstance(error, BaseExceptionGroup):
        error = error.exceptions[0]
    if isinstance(error, StepFailed):
        return replace(_end_of(scope, Status.FAILED, str(error)), failed=error.failed)

    expected = isinstance(error, StrettoError)
    reason = str(error) if expected else f"{type(error).__name__}: {error}".removesuffix(": ")
    reason = _storable(reason)[:MAX_REASON_LENGTH]
    scope.report(Problem(scope.title, reason))
    return replace(
        _end_of(scope, Status.FAILED, reason),
        failed=Failed(scope.title, reason),
        returned=scope.is_effect and scope.has_returned,
        rejected=isinstance(error, Rejected),
        stale=error.keys if isinstance(error, Stale) else (),
        traceback=None if expected else _storable("".join(traceback.format_exception(error))),
    )


def _is_cancellation(scope: Scope, error: BaseException) -> bool:
    if isinstance(error, asyncio.CancelledError):
        # Nobody cancelled a step that merely awaited something cancelled: that is its failure.
        return bool(scope.task and scope.task.cancelling()) or scope.why_cancelled() is not None
    return not isinstance(error, Exception)


def _storable(text: str) -> str:
    return text.encode(errors="backslashreplace").decode()


def _start_of_step(scope: Scope, step: Step[Any, Any]) -> StepStarted:
    start = _start_of(scope, step.kind, step.name)
    start.fingerprint, start.model = step.fingerprint(), step.model_for_journal()
    start.value = scope.input if step._output else None
    start.effect = scope.identity if scope.is_effect else None
    return start


def _start_of(scope: Scope, kind: str, name: str) -> StepStarted:
    assert scope.parent is not None
    return StepStarted(
        key=scope.key,
        parent=scope.parent.key,
        name=name,
        label=scope.label,
        title=scope.title,
        kind=kind,
        variant=scope.variant,
        wraps=scope.wraps,
    )


def _end_of(scope: Scope, status: Status, reason: str | None, text: str | None = None) -> StepEnded:
    return StepEnded(
        key=scope.key,
        status=status,
        reason=reason,
        problems=scope.all_problems,
        usage=scope.usage,
        queued=scope.queued_seconds,
        retries=scope.retries,
        stale=scope.stale,
        value=text,
    )


def _changed_flow(run_id: str, how: str) -> RunRefused:
    return RunRefused(
        f"The flow of run {run_id} has changed: {how}. Undo the change, or start a new run that "
        f"keeps its model answers: --reuse {run_id} (in Python, reuse={run_id!r})."
    )


def _is_other_code(stored: str | None, current: set[str]) -> bool:
    """A function's fingerprint is `PYTHON:DIGEST`, and each Python compiles in its own way."""
    python, colon, _ = (stored or "").partition(":")
    is_comparable = bool(colon) and all(each.startswith(python + colon) for each in current)
    return is_comparable and stored not in current


def _listed(names: Iterable[str]) -> str:
    return ", ".join(list(dict.fromkeys(names))[:MAX_NAMES_SHOWN])
