"""One run of a team on generated values, and what it showed."""

import asyncio
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from typing import Any

from stretto.checking.blame import failures_in, is_fault
from stretto.checking.stand_ins import Generator, Scenario, Stage, use_stand_ins
from stretto.checking.wiring import Trace
from stretto.core import Budget, Status, Step
from stretto.core.history import DECISION, TIMER, History, StepRecord
from stretto.core.wiring import Diagnostic

_RUN_ID = "check"
_NO_WORK = DECISION, TIMER


@dataclass(frozen=True)
class DryRun:
    scenario: Scenario
    status: Status
    faults: list[Diagnostic]
    notes: list[Diagnostic]
    reached: set[str]
    """The names of the steps that started."""
    skipped: list[str]
    recoveries: list[str]
    asked: Collection[str]
    """The kinds of request that the generator got."""


async def dry_run(
    flow: Step[Any, Any],
    wiring: Trace,
    value: Any,
    scenario: Scenario,
    budget: Budget,
    seconds: float,
) -> DryRun:
    generator, notes = Generator(scenario, wiring), []
    use_stand_ins(generator)
    async with Stage(store=":memory:", model=generator) as stage:
        # Not by the budget, whose clock stops while a question is open.
        run = asyncio.create_task(stage.run(flow, value, id=_RUN_ID, budget=budget, dry_run=True))
        if not (await asyncio.wait([run], timeout=seconds))[0]:
            notes.append(Diagnostic("", "the run", "it was stopped at the check's time limit"))
            await stage.stop(_RUN_ID)
        result = await run
        history = await stage.history(_RUN_ID)

    faults: list[Diagnostic] = []
    for record, reason in failures_in(history):
        finding = Diagnostic(record.start.name, record.start.title, reason)
        (faults if is_fault(record, reason) else notes).append(finding)
    shortfalls = (p for p in result.problems if p.kind in ("degraded", "budget"))
    notes += [Diagnostic(problem.step, problem.step, problem.reason) for problem in shortfalls]
    notes += [Diagnostic("", "a question", f"no answer passed: {q.text}") for q in result.questions]
    records = history.steps.values()
    return DryRun(
        scenario,
        result.status,
        faults,
        notes,
        reached={r.start.name for r in records if r.status is not Status.SKIPPED and _is_work(r)},
        skipped=[r.start.title for r in records if r.status is Status.SKIPPED],
        recoveries=list(dict.fromkeys(_recoveries(history))),
        asked=generator.asked.keys(),
    )


def _is_work(record: StepRecord) -> bool:
    """An agent counts once it calls its model, as only then can it be made to fail."""
    if record.start.kind == "agent":
        return bool(record.usage.calls)
    return record.start.kind in ("function", "person")


def _recoveries(history: History) -> Iterator[str]:
    for record in history.steps.values():
        lost = [child.start.name for child in record.children if child.status is Status.FAILED]
        others = [c for c in record.children if c.succeeded and c.start.kind not in _NO_WORK]
        if not (lost and record.succeeded):
            continue
        match record.start.kind:
            case "fallback" | "dispatch" | "race" if others:
                yield f"{lost[0]} fell back to {others[-1].start.name}"
            case "default":
                yield f"{lost[0]} gave its default"
            case "retry":
                yield f"{lost[0]} succeeded on a retry"
            case "route":
                yield "the route took its default"
            case _:
                yield f"went on without {lost[0]}"
