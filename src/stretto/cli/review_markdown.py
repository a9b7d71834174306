"""A review's report, as Markdown."""

import re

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
from stretto.documents.printing import printable
from stretto.teams.review import Finding, Report

# Markup anywhere, what would start a heading or a rule, and what would become a link or a mention.
_MARKUP = re.compile(r"[\\`*_\[\]<>|~&@$]|^[#=]|^-(?=\s*-|\s*$)|:(?=//)|(?<=www)\.", re.MULTILINE)


def markdown_report(report: Report, result: Result[Report]) -> str:
    scores = f" {score_details(report)}." if report.scores else ""
    blocks = [
        f"# Review: {report.verdict}",
        f"{score_line(report)}.{scores}",
        _text(report.summary),
    ]
    for title, counts in (("Findings", True), (UNCONFIRMED, False)):
        if findings := [_finding(f) for f in report.findings if f.counts == counts]:
            blocks += [f"## {title}", *findings]
    blocks += ["## Coverage", f"{coverage_line(report).capitalize()}."]
    blocks.append(
        "\n".join(
            f"- {_code(entry.file)}: {entry.state}"
            + (f" ({_line(entry.reason)})" if entry.reason else "")
            for entry in report.coverage
        )
    )
    if result.problems:
        blocks += [
            "## Problems",
            "\n".join(f"- {_line(p)}" for p in problem_lines(result.problems)),
        ]
    blocks.append(f"Run {_code(result.id)}: {result.status}, {spend(result.usage)}.")
    return "\n\n".join(filter(None, blocks))


def _finding(finding: Finding) -> str:
    place = _code(f"{finding.file}:{finding.line}")
    lines = [f"- **{finding.severity}** {place} ({labels(finding)})", _line(finding.message)]
    lines.append(_code(finding.quote))
    if finding.suggestion:
        lines.append(f"Fix: {_line(finding.suggestion)}")
    return "\\\n  ".join(lines)


def _text(text: str) -> str:
    lines = "\n".join(line.strip() for line in printable(text).splitlines())
    return _MARKUP.sub(r"\\\g<0>", lines)


def _line(text: str) -> str:
    return _text(" ".join(text.split()))


def _code(text: str) -> str:
    text = printable(text).replace("\n", " ")
    longest = max(map(len, re.findall("`+", text)), default=0)
    fence, pad = "`" * (longest + 1), " " if longest else ""
    return f"{fence}{pad}{text}{pad}{fence}"
