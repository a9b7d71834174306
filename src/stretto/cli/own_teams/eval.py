"""`stretto eval`."""

import asyncio
import itertools
from pathlib import Path
from typing import Any

from stretto import Step, UsageError
from stretto.cli.exit_codes import Exit
from stretto.cli.files import require_writable
from stretto.cli.flags import (
    Count,
    EncodingOption,
    FormatOption,
    StoreOption,
    TargetArgument,
)
from stretto.cli.options import BudgetOptions, ModelOptions
from stretto.cli.own_teams.eval_report import print_report, report_fields
from stretto.cli.prints import users_prints
from stretto.cli.running.targets import budget_for, load_target, model_for
from stretto.cli.signals import on_stop
from stretto.cli.terminal import console, one_line, print_json, tell
from stretto.documents.yaml_file import likely
from stretto.evaluation.baseline import Baseline, Comparison, require_replaceable
from stretto.evaluation.cases import read_cases
from stretto.evaluation.results import CaseResult, Outcome, Report
from stretto.evaluation.runner import CASES_AT_ONCE, Evaluation
from stretto.evaluation.scoring import MIN_SCORE, Scorer
from stretto.teamfile.team import Team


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
) -> Exit:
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
            cases=read_cases(cases, flow, encoding=encoding, scored=score is not None),
            # Two servers may know different models by one name.
            suite=(loaded.name, ascii(cases.name), source.base_url or ""),
            model=source,
            budget=budget_for(loaded, budget or BudgetOptions()),
            scorer=None if score is None else Scorer.load(score, min_score),
            store=store,
            at_once=jobs,
            fresh=fresh,
            effects=allow_effects,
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


async def _run(evaluation: Evaluation) -> Report:
    stop, ended, out = asyncio.Event(), itertools.count(1), console(stderr=True)

    def show_progress(case: CaseResult) -> None:
        line = f"[{next(ended)}/{len(evaluation.cases)}] {case.id}: {case.outcome}"
        out.print(one_line(line, "dim"), soft_wrap=True)

    with on_stop(stop.set):
        return await evaluation.run(stop, show_progress)


def _conclude(report: Report, comparison: Comparison | None, save_to: Path | None) -> Exit:
    if not report.is_complete:
        unsaved = ", so no baseline was saved" if save_to else ""
        tell(f"The evaluation is incomplete{unsaved}. Run it again to pay only for the rest.")
        return Exit.INCOMPLETE
    if save_to:
        Baseline.of(report).save(save_to)
        tell(f"Saved the baseline {save_to}.")
    at_fault = comparison.regressed if comparison else report.having(Outcome.FAILED)
    return Exit.NO if at_fault else Exit.YES
