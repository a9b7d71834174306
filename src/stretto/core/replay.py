"""Notices when a resumed flow is no longer the one that wrote the journal."""

from __future__ import annotations

import math
from collections import defaultdict
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from stretto.core.errors import RunRefused
from stretto.core.history import DECISION, History, StepRecord
from stretto.core.outcome import Problem
from stretto.core.scope import Scope

if TYPE_CHECKING:
    from stretto.core.steps import Step

MAX_NAMES_SHOWN = 5


def changed_agent(run_id: str, name: str) -> RunRefused:
    return RunRefused(
        f"Run {run_id} has answers from the agent {name!r}, whose instructions, schema or model "
        "have changed since. Undo the change, or start a new run that pays only for what changed: "
        f"--reuse {run_id} (in Python, reuse={run_id!r})."
    )


def changed_flow(run_id: str, how: str) -> RunRefused:
    return RunRefused(
        f"The flow of run {run_id} has changed: {how}. Undo the change, or start a new run that "
        f"keeps its model answers: --reuse {run_id} (in Python, reuse={run_id!r})."
    )


def refuse_another_mode(run_id: str, history: History, *, dry_run: bool) -> None:
    if history.dry_run is not None and history.dry_run != dry_run:
        raise RunRefused(
            f"Run {run_id} is {'a' if history.dry_run else 'not a'} dry run, and stays so. Start a "
            f"new run that keeps its model answers: --reuse {run_id} (in Python, reuse={run_id!r})."
        )


def refuse_changed_agents(run_id: str, flow: Step[Any, Any], history: History) -> None:
    """Check the agents that can be found without running the flow, before anything is spent."""
    answered = [
        r.start for r in history.steps.values() if r.start.kind == "agent" and r.has_answers
    ]
    if not answered:
        return
    current: defaultdict[str, set[str | None]] = defaultdict(set)
    for step in flow.walk():
        if step.kind == "agent":
            current[step.name].add(step.fingerprint())
    for start in answered:
        if start.name in current and start.fingerprint not in current[start.name]:
            raise changed_agent(run_id, start.name)


def warn_of_abandoned_steps(scope: Scope, earlier_children: Sequence[StepRecord]) -> None:
    """Say so if a step that has just succeeded did not ask again for children it had finished."""
    # Whatever followed a failure that has since been retried is expected to be left behind.
    retried_at = min((c.reopened_at for c in earlier_children if c.reopened_at), default=math.inf)
    abandoned = [
        child.start.name
        for child in earlier_children
        if child.has_answers
        and child.start.kind != DECISION
        and not child.asked_for
        and child.position < retried_at
    ]
    if abandoned:
        names = ", ".join(list(dict.fromkeys(abandoned))[:MAX_NAMES_SHOWN])
        reason = (
            f"on resume it no longer asked for {len(abandoned)} finished step(s): {names}. "
            "Its code changed, or it reads a clock or a random number: do that in a step."
        )
        scope.report(Problem(scope.title or "the flow", reason, "warning"))
