"""What a running step may know and do."""

from __future__ import annotations

import time
from typing import TYPE_CHECKING, Any

from stretto.core.errors import StepFailed
from stretto.core.execution import jot, record, record_skip
from stretto.core.history import DECISION
from stretto.core.outcome import Problem
from stretto.core.scope import Scope, current_scope

if TYPE_CHECKING:
    from stretto.core.steps import Step

NOTE = "note"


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
        limits = [scope.time_limit for scope in self._scope.lineage()]
        left = [self._scope.run.meter.seconds_left, *(t.seconds_left for t in limits if t)]
        return min((time.time() + s for s in left if s is not None), default=None)

    @property
    def dry_run(self) -> bool:
        """Whether effects must be left undone, as in a dry run or a shadow."""
        return self._scope.run.mode.dry_run

    def warn(self, message: str) -> None:
        """List a problem that leaves the run's status as it is."""
        self._scope.report(Problem(self._scope.title, message, "warning"))

    def degrade(self, reason: str) -> None:
        """List a problem and degrade the run, so that a resume runs this step again."""
        self._scope.report(Problem(self._scope.title, reason, "degraded"))

    def recover(self, error: StepFailed) -> None:
        """Declare a child's failure made good, as a retry does. It stays in the step tree."""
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
    jot(current_scope().child(name, "", shown=False), DECISION, name, value, "")
