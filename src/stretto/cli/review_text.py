"""A review's report, for a terminal."""

from collections import Counter
from collections.abc import Sequence

from rich.console import Console
from rich.padding import Padding
from rich.text import Text

from stretto import Problem, Result
from stretto.cli.terminal import console, count, one_line, safe, spend
from stretto.teams.review import Finding, Report

MAX_PROBLEMS_SHOWN = 10
_VERDICT_STYLES = {"APPROVE": "green", "NEEDS_DISCUSSION": "yellow", "REQUEST_CHANGES": "red"}
_SEVERITY_STYLES = {"critical": "bold red", "high": "red", "medium": "yellow", "low": "blue"}


def print_report(report: Report, result: Result[Report]) -> None:
    out = console()
    verdict = Text(f" {report.verdict} ", f"bold reverse {_VERDICT_STYLES[report.verdict]}")
    out.print(Text.assemble(verdict, "  ", score_line(report)))
    if report.scores:
        out.print(Text(score_details(report), "dim"))
    out.print(Text("\n") + safe(report.summary))

    _print_findings(out, "Findings", [f for f in report.findings if f.counts])
    _print_findings(out, UNCONFIRMED, [f for f in report.findings if not f.counts])
    _heading(out, f"Coverage: {coverage_line(report)}")
    for entry in report.coverage:
        style = {"reviewed": "green", "skipped": "dim", "failed": "red"}[entry.state]
        reason = f" ({entry.reason})" if entry.reason else ""
        line = Text.assemble((f"  {entry.state:<9}", style), one_line(entry.file + reason))
        out.print(line, soft_wrap=True)
    if result.problems:
        _heading(out, "Problems")
        for line in map(one_line, problem_lines(result.problems)):
            out.print(Text("  ") + line, soft_wrap=True)
    out.print(
        Text("\n") + one_line(f"Run {result.id}: {result.status}, {spend(result.usage)}", "dim")
    )


UNCONFIRMED = "Unconfirmed (these decide nothing)"


def score_line(report: Report) -> str:
    if report.score is not None:
        return f"Score {report.score}/10, security risk: {report.risk or 'none'}"
    failed = any(entry.state == "failed" for entry in report.coverage)
    return "No score: the review is incomplete" if failed else "No score: nothing was reviewed"


def score_details(report: Report) -> str:
    s = report.scores
    assert s is not None
    return (
        f"Security {s.security}, quality {s.quality} (structure {s.structure}, "
        f"complexity {s.complexity}, readability {s.readability})"
    )


def coverage_line(report: Report) -> str:
    states = Counter(entry.state for entry in report.coverage)
    return ", ".join(f"{count(n, 'file')} {state}" for state, n in states.items()) or "no files"


def labels(finding: Finding) -> str:
    return ", ".join(filter(None, [finding.category, finding.cwe, finding.evidence]))


def problem_lines(problems: Sequence[Problem]) -> list[str]:
    """One line for each cause, since one outage can fail hundreds of steps."""
    first: dict[str, Problem] = {}
    for problem in problems:
        first.setdefault(problem.reason, problem)
    times = Counter(problem.reason for problem in problems)
    lines = [
        f"{problem}"
        + (f" (and {count(times[reason] - 1, 'more step')})" if times[reason] > 1 else "")
        for reason, problem in first.items()
    ]
    if len(lines) > MAX_PROBLEMS_SHOWN:
        lines[MAX_PROBLEMS_SHOWN:] = [
            f"and {len(lines) - MAX_PROBLEMS_SHOWN} more: see stretto show"
        ]
    return lines


def _heading(out: Console, title: str) -> None:
    out.print(Text(f"\n{title}", "bold"))


def _print_findings(out: Console, title: str, findings: list[Finding]) -> None:
    if findings:
        _heading(out, title)
    for position, finding in enumerate(findings):
        severity = Text(f"  {finding.severity:<9}", _SEVERITY_STYLES[finding.severity])
        place = one_line(f"{finding.file}:{finding.line}", "bold")
        gap = "\n" if position else ""
        out.print(
            Text.assemble(gap, severity, place, (f"  {labels(finding)}", "dim")), soft_wrap=True
        )
        body = [one_line(finding.message), one_line(f"> {finding.quote}", "cyan")]
        if finding.suggestion:
            body.append(one_line(f"Fix: {finding.suggestion}"))
        out.print(Padding(Text("\n").join(body), (0, 0, 0, 11), expand=False))
