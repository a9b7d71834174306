"""Runs each case and judges it."""

import asyncio
import json
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any

from stretto.core import Budget, Result, Status, Step, StrettoError, plain
from stretto.core.concurrency import cancel_and_wait
from stretto.core.journal import History
from stretto.core.scope import Services
from stretto.evaluation.cases import WITH_OUTPUT, EvalCase
from stretto.evaluation.results import CaseResult, EvalReport, Outcome
from stretto.evaluation.samples import Reusing, Samples, turns_of
from stretto.evaluation.scoring import Scorer, Unscored
from stretto.models.endpoint import Models, Pool
from stretto.models.protocol import ModelSource
from stretto.runtime import Runtime

CASES_AT_ONCE = 4
INTERRUPTED = "it was interrupted"


@dataclass(frozen=True, kw_only=True)
class Evaluation:
    flow: Step[Any, Any]
    cases: Sequence[EvalCase]
    suite: Sequence[str]
    """Evaluations for which this is equal share their answers."""
    model: ModelSource
    budget: Budget
    """For each case."""
    scorer: Scorer | None = None
    store: str | None = None
    at_once: int = CASES_AT_ONCE
    fresh: bool = False
    effects: bool = False
    resources: Sequence[object] = ()

    async def run(self, stop: asyncio.Event, progress: Callable[[CaseResult], None]) -> EvalReport:
        """Once `stop` is set, the cases that have not ended are reported as incomplete."""
        agents = self._declared_agents()
        async with Runtime(store=self.store, model=self.model, resources=self.resources) as runtime:
            samples = await Samples.open(runtime.store, self.suite, fresh=self.fresh)
            cases = _Cases(self, runtime, samples, agents, progress)
            working = asyncio.create_task(cases.work())
            tasks: set[asyncio.Task[Any]] = {working, asyncio.create_task(stop.wait())}
            try:
                await asyncio.wait(tasks, return_when=asyncio.FIRST_COMPLETED)
            finally:
                await cancel_and_wait(tasks)
            if not working.cancelled():
                working.result()
            results = [await cases.result_of(case) for case in self.cases]
        return EvalReport(self.model.name, {n: sorted(agents[n]) for n in sorted(agents)}, results)

    def _declared_agents(self) -> defaultdict[str, set[str]]:
        """With the agents that no case reaches. The runs add those built inside functions."""
        services = Services(Models(Pool(), self.model))
        agents: defaultdict[str, set[str]] = defaultdict(set)
        for step in self.flow.walk():
            if step.kind == "agent":
                agents[step.name].add(step.fingerprint_with(services) or "")
        return agents


class _Cases:
    def __init__(
        self,
        evaluation: Evaluation,
        runtime: Runtime,
        samples: Samples,
        agents: defaultdict[str, set[str]],
        progress: Callable[[CaseResult], None],
    ) -> None:
        self._evaluation, self._runtime, self._samples = evaluation, runtime, samples
        self._agents, self._progress = agents, progress
        self._run_ids: dict[str, str] = {}
        self._results: dict[str, CaseResult] = {}

    async def work(self) -> None:
        cases = self._evaluation.cases
        remaining = iter(cases)
        async with asyncio.TaskGroup() as workers:
            for _ in cases[: self._evaluation.at_once]:
                workers.create_task(self._work_through(remaining))
        await self._samples.finish()

    async def result_of(self, case: EvalCase) -> CaseResult:
        return self._results.get(case.id) or await self._unfinished(case, INTERRUPTED)

    async def _work_through(self, cases: Iterator[EvalCase]) -> None:
        for case in cases:
            try:
                self._results[case.id] = await self._try(case)
            except StrettoError as error:
                self._results[case.id] = await self._unfinished(case, str(error))
            self._progress(self._results[case.id])

    async def _try(self, case: EvalCase) -> CaseResult:
        evaluation, runtime = self._evaluation, self._runtime
        flow = Reusing(evaluation.flow, await self._samples.replies_for(case.id))
        run_id = self._run_ids[case.id] = self._samples.new_run_id(case.id)
        result = await runtime.run(
            flow,
            case.input,
            id=run_id,
            budget=evaluation.budget,
            dry_run=not evaluation.effects,
            deps=case.deps,
        )
        if result.status is Status.WAITING:
            await runtime.cancel(run_id)  # Nobody will answer, and a waiting run is never pruned.
        history = await runtime.store.history(run_id)
        for record in history.steps.values():
            if record.start.kind == "agent" and record.start.fingerprint:
                self._agents[record.start.name].add(record.start.fingerprint)
        return await _judge(case, result, history, evaluation.scorer)

    async def _unfinished(self, case: EvalCase, reason: str) -> CaseResult:
        unfinished = CaseResult(case.id, Outcome.INCOMPLETE, [reason])
        if run_id := self._run_ids.get(case.id):
            with suppress(StrettoError):  # The store is what failed, or the run never began.
                run = await self._runtime.store.run(run_id)
                return replace(unfinished, run=run.id, status=run.status, usage=run.usage)
        return unfinished


async def _judge(
    case: EvalCase, result: Result[Any], history: History, scorer: Scorer | None
) -> CaseResult:
    has_output = result.status in WITH_OUTPUT
    replies = [json.loads(turn.output) for turn in turns_of(history) if turn.output]
    unjudged = CaseResult(
        case.id,
        Outcome.INCOMPLETE,
        run=result.id,
        status=result.status,
        output=plain(result.output) if has_output else None,
        tokens=sum(reply["input_tokens"] + reply["output_tokens"] for reply in replies),
        usage=result.usage,
    )
    if obstacle := _obstacle(result, history):
        return replace(unjudged, reasons=[obstacle])
    faults = [] if result.status is case.status else [_unexpected(result, case.status)]
    scores = {}
    if has_output:
        faults += [fault for each in case.expectations for fault in each.faults(unjudged.output)]
    if has_output and scorer:
        try:
            scores = await scorer.measure(case, result.output)
        except Unscored as error:
            return replace(unjudged, reasons=[str(error)])
        faults += scorer.faults(scores)
    outcome = Outcome.FAILED if faults else Outcome.PASSED
    return replace(unjudged, outcome=outcome, reasons=faults, scores=scores)


def _obstacle(result: Result[Any], history: History) -> str | None:
    """What kept the team from showing what it can do, and may be gone next time."""
    if result.status is Status.OK:
        return None
    for turn in turns_of(history):
        if turn.end and turn.status is Status.FAILED:
            return turn.end.reason
    stops = (p.reason for p in result.problems if p.kind in ("budget", "cancelled"))
    return next(stops, None)


def _unexpected(result: Result[Any], expected: Status) -> str:
    problems = (str(problem) for problem in result.problems if problem.kind != "warning")
    questions = (f"it asks: {question.text}" for question in result.questions)
    cause = next(questions, None) or next(problems, None)
    return f"the run's status is {result.status}, not {expected}" + (f": {cause}" if cause else "")
