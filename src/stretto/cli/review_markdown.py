"""A review's report, as Markdown."""

from stretto import Result
from stretto.cli.review_text import (
    UNCONFIRMED,
    coverage_line,
    labels,
    problem_lines,
    score_details,
    score_line,
)
from stretto.cli.terminal import spend
from stretto.documents.markdown import code_span, escaped, escaped_line
from stretto.teams.review import Finding, Report


def markdown_report(report: Report, result: Result[Report]) -> str:
    scores = f" {score_details(report)}." if report.scores else ""
    blocks = [
        f"# Review: {report.verdict}",
        f"{score_line(report)}.{scores}",
        escaped(report.summary),
    ]
    for title, counts in (("Findings", True), (UNCONFIRMED, False)):
        if findings := [_finding(f) for f in report.findings if f.counts == counts]:
            blocks += [f"## {title}", *findings]
    blocks += ["## Coverage", f"{coverage_line(report).capitalize()}."]
    blocks.append(
        "\n".join(
            f"- {code_span(entry.file)}: {entry.state}"
            + (f" ({escaped_line(entry.reason)})" if entry.reason else "")
            for entry in report.coverage
        )
    )
    if result.problems:
        blocks += [
            "## Problems",
            "\n".join(f"- {escaped_line(p)}" for p in problem_lines(result.problems)),
        ]
    blocks.append(f"Run {code_span(result.id)}: {result.status}, {spend(result.usage)}.")
    return "\n\n".join(filter(None, blocks))


def _finding(finding: Finding) -> str:
    place = code_span(f"{finding.file}:{finding.line}")
    lines = [f"- **{finding.severity}** {place} ({labels(finding)})", escaped_line(finding.message)]
    lines.append(code_span(finding.quote))
    if finding.suggestion:
        lines.append(f"Fix: {escaped_line(finding.suggestion)}")
    return "\\\n  ".join(lines)
