"""Notices when a resumed flow is no longer the one that wrote the journal."""

from __future__ import annotations

import math
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property
from typing import TYPE_CHECKING, Any

from stretto.core.errors import RunRefused
from stretto.core.journal import AGENT, CONSENT, DECISION, History, StepRecord, StepStarted
from stretto.core.outcome import Problem

if TYPE_CHECKING:
    from stretto.core.scope import Scope, Services
    from stretto.core.steps import Step

MAX_NAMES_SHOWN = 5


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
                "tools, schema or model have changed since. Undo the change, or resume with "
                "--accept-changes (in Python, runtime.resume(flow, id, accept_changes=True)), "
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
                "resume with --accept-changes (in Python, accept_changes=True)."
            )


def changed_flow(run_id: str, how: str) -> RunRefused:
    return RunRefused(
        f"The flow of run {run_id} has changed: {how}. Undo the change, or start a new run that "
        f"keeps its model answers: --reuse {run_id} (in Python, reuse={run_id!r})."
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


def _is_other_code(stored: str | None, current: set[str]) -> bool:
    """A function's fingerprint is `PYTHON:DIGEST`, and each Python compiles in its own way."""
    python, colon, _ = (stored or "").partition(":")
    is_comparable = bool(colon) and all(each.startswith(python + colon) for each in current)
    return is_comparable and stored not in current


def _listed(names: Iterable[str]) -> str:
    return ", ".join(list(dict.fromkeys(names))[:MAX_NAMES_SHOWN])
