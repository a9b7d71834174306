"""An evaluation's report, as text and as JSON."""

from collections.abc import Iterator, Mapping

from rich.table import Table

from stretto.cli.terminal import console, count, one_line
from stretto.documents.run_json import usage_fields
from stretto.evaluation.baseline import Comparison
from stretto.evaluation.results import CaseResult, Outcome, Report

_STYLES = {Outcome.PASSED: "green", Outcome.FAILED: "red", Outcome.INCOMPLETE: "yellow"}


def report_fields(report: Report, comparison: Comparison | None) -> dict[str, object]:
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


def print_report(report: Report, comparison: Comparison | None) -> None:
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


def _table(report: Report) -> Table:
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


def _totals(report: Report) -> Iterator[str]:
    outcomes = (f"{len(report.having(o)):,} {o}" for o in Outcome if report.having(o))
    yield f"{count(len(report.cases), 'case')}: {', '.join(outcomes)}"
    for name, metric in report.metrics.items():
        yield f"{name}: mean {metric.mean:.3g} over {count(metric.cases, 'case')}"
    usage = report.usage
    cost = f", ${usage.cost:.4f}" if usage.cost else ""
    paid = f"{count(usage.calls, 'call')} paid ({count(usage.tokens, 'token')}{cost})"
    yield f"{paid}, {usage.reused_calls:,} reused"


def _changes(report: Report, comparison: Comparison) -> Iterator[str]:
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
