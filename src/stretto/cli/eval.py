"""`stretto eval`."""

import asyncio
import itertools
from collections.abc import Iterator, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

from rich.table import Table

from stretto import Budget, ExitCode, Step, UsageError
from stretto.cli.options import (
    BudgetOptions,
    Count,
    EncodingOption,
    FormatOption,
    ModelOptions,
    StoreOption,
    TargetArgument,
    limits_of,
)
from stretto.cli.running import model_for
from stretto.cli.terminal import console, count, on_stop, one_line, print_json, tell, users_prints
from stretto.documents.run_json import usage_fields
from stretto.documents.text import require_writable
from stretto.documents.yaml_file import likely
from stretto.evaluation.cases import read_cases
from stretto.evaluation.results import (
    Baseline,
    CaseResult,
    Comparison,
    EvalReport,
    Outcome,
    require_replaceable,
)
from stretto.evaluation.runner import CASES_AT_ONCE, Evaluation
from stretto.evaluation.scoring import MIN_SCORE, Scorer
from stretto.runtime.team import Team
from stretto.teams.registry import load_target


def evaluate(
    target: TargetArgument,
    cases: Path,
    /,
    *,
    agent: str | None = None,
    score: str | None = None,
    min_score: float | None = None,
    baseline: Path | None = None,
    save_baseline: Path | None = None,
    fresh: bool = False,
    allow_effects: bool = False,
    jobs: Count = CASES_AT_ONCE,
    format: FormatOption = "text",
    encoding: EncodingOption = None,
    store: StoreOption = None,
    model: ModelOptions | None = None,
    budget: BudgetOptions | None = None,
) -> ExitCode:
    """Run cases against a team, paying only for model requests that are new.

    Exits 0 if all is well, 1 if a case fails (with a baseline, if one regressed), 2 on bad usage,
    and 3 if a case could not be judged. The budget is for each case.

    Parameters
    ----------
    cases
        A `.jsonl`, `.json` or `.yaml` file.
    agent
        Give the cases to this one agent of the team.
    score
        A function of the case and the output, as `file.py:name`.
    min_score
        What each of its metrics must reach. Default: 0.5.
    baseline
        Compare with this saved evaluation.
    save_baseline
        Save this evaluation, to compare later ones with.
    fresh
        Ask the model anew, and use these answers from now on.
    allow_effects
        Really run the tools and steps that have effects.
    jobs
        The most cases to run at once.
    """
    if min_score is not None and score is None:
        raise UsageError("--min-score needs a scoring function. Name one: --score file.py:name")
    min_score = MIN_SCORE if min_score is None else min_score
    earlier = Baseline.read(baseline) if baseline else None
    if save_baseline:
        require_writable(save_baseline)
        require_replaceable(save_baseline)
    with users_prints(format):
        loaded = load_target(target)
        flow = loaded.flow if agent is None else _agent_of(loaded, agent)
        source = model_for(loaded, model or ModelOptions())
        evaluation = Evaluation(
            flow=flow,
            cases=read_cases(
                cases, flow, encoding=encoding, scored=score is not None, read_deps=loaded.read_deps
            ),
            # Two servers may know different models by one name.
            suite=(loaded.name, ascii(cases.name), source.base_url or ""),
            model=source,
            budget=replace(loaded.budget or Budget(), **limits_of(budget)),
            scorer=None if score is None else Scorer.load(score, min_score),
            store=store,
            at_once=jobs,
            fresh=fresh,
            effects=allow_effects,
            resources=loaded.resources,
        )
        if earlier and not any(case.id in earlier.cases for case in evaluation.cases):
            raise UsageError(f"{baseline} has none of the cases of {cases}. Save a new baseline.")
        report = asyncio.run(_run(evaluation))

    comparison = earlier.compare(report) if earlier else None
    if format == "json":
        print_json(report_fields(report, comparison))
    else:
        print_report(report, comparison)
    return _conclude(report, comparison, save_baseline)


def _agent_of(team: Team, name: str) -> Step[Any, Any]:
    if name not in team.agents:
        raise UsageError(f"{team.name} has no agent {name!r}. {likely(name, list(team.agents))}")
    return team.agents[name]


async def _run(evaluation: Evaluation) -> EvalReport:
    stop, ended, out = asyncio.Event(), itertools.count(1), console(stderr=True)

    def show_progress(case: CaseResult) -> None:
        line = f"[{next(ended)}/{len(evaluation.cases)}] {case.id}: {case.outcome}"
        out.print(one_line(line, "dim"), soft_wrap=True)

    with on_stop(stop.set):
        return await evaluation.run(stop, show_progress)


def _conclude(report: EvalReport, comparison: Comparison | None, save_to: Path | None) -> ExitCode:
    if not report.is_complete:
        unsaved = ", so no baseline was saved" if save_to else ""
        tell(f"The evaluation is incomplete{unsaved}. Run it again to pay only for the rest.")
        return ExitCode.INCOMPLETE
    if save_to:
        Baseline.of(report).save(save_to)
        tell(f"Saved the baseline {save_to}.")
    at_fault = comparison.regressed if comparison else report.having(Outcome.FAILED)
    return ExitCode.NO if at_fault else ExitCode.YES


_STYLES = {Outcome.PASSED: "green", Outcome.FAILED: "red", Outcome.INCOMPLETE: "yellow"}


def report_fields(report: EvalReport, comparison: Comparison | None) -> dict[str, object]:
    return {
        "complete": report.is_complete,
        **{outcome.value: len(report.having(outcome)) for outcome in Outcome},
        "metrics": {
            name: {"mean": metric.mean, "total": metric.total, "cases": metric.cases}
            for name, metric in report.metrics.items()
        },
        "model": report.model,
        "tokens": sum(case.tokens for case in report.cases),
        "usage": usage_fields(report.usage),
        "baseline": comparison,
        "cases": [vars(case) | {"usage": usage_fields(case.usage)} for case in report.cases],
    }


def print_report(report: EvalReport, comparison: Comparison | None) -> None:
    out = console()
    out.print(_table(report))
    for case in report.cases:
        if case.reasons and case.run:
            heading = one_line(f"{case.id} ({case.outcome}, run {case.run})", "bold")
            out.print("\n", heading, sep="", soft_wrap=True)
            for reason in case.reasons:
                out.print(one_line(f"  {reason}"), soft_wrap=True)
    out.print()
    for line in (*_totals(report), *(_changes(report, comparison) if comparison else ())):
        out.print(one_line(line), soft_wrap=True)


def _table(report: EvalReport) -> Table:
    has_scores = bool(report.metrics)
    table = Table(box=None, pad_edge=False)
    for heading in ("Case", "Outcome", "Run", *(["Scores"] if has_scores else [])):
        table.add_column(heading, overflow="fold")
    for case in report.cases:
        outcome = one_line(case.outcome, _STYLES[case.outcome])
        scores = [one_line(_scores(case))] if has_scores else []
        table.add_row(one_line(case.id), outcome, case.status or "not started", *scores)
    return table


def _scores(case: CaseResult) -> str:
    return ", ".join(f"{name} {score:.3g}" for name, score in case.scores.items())


def _totals(report: EvalReport) -> Iterator[str]:
    outcomes = (f"{len(report.having(o)):,} {o}" for o in Outcome if report.having(o))
    yield f"{count(len(report.cases), 'case')}: {', '.join(outcomes)}"
    for name, metric in report.metrics.items():
        yield f"{name}: mean {metric.mean:.3g} over {count(metric.cases, 'case')}"
    usage = report.usage
    cost = f", ${usage.cost:.4f}" if usage.cost else ""
    paid = f"{count(usage.calls, 'call')} paid ({count(usage.tokens, 'token')}{cost})"
    yield f"{paid}, {usage.reused_calls:,} reused"


def _changes(report: EvalReport, comparison: Comparison) -> Iterator[str]:
    lists: Mapping[str, list[str]] = {
        "Regressed": comparison.regressed,
        "Improved": comparison.improved,
        "New cases": comparison.new,
        "Missing cases": comparison.missing,
        "Agents changed (prompt, schema or model)": comparison.agents.changed,
        "Agents added": comparison.agents.added,
        "Agents removed": comparison.agents.removed,
    }
    if report.is_complete and not comparison.regressed:
        yield "No case regressed."
    yield from (f"{heading}: {', '.join(names)}" for heading, names in lists.items() if names)
    if comparison.model != report.model:
        yield f"The model was {comparison.model}, and is {report.model}."
