"""The body of the review, which each re-run rewrites."""

from collections.abc import Sequence

from stretto.documents.markdown import code_span, escaped_line
from stretto.teams.review.findings import Finding
from stretto.teams.review.github.bodies import MAX_BODY, start_of, without_mentions
from stretto.teams.review.github.markers import marker
from stretto.teams.review.language import say
from stretto.teams.review.report import Report


def summary_body(
    summary: str, report: Report, unplaced: Sequence[Finding], commit: str, *, is_stale: bool
) -> str:
    """`unplaced` are the findings that count and have no comment of their own."""
    language, shown = report.language, code_span(commit[:7])
    notes = [say(language, "Reviewed at commit {commit}.", commit=shown)]
    if is_stale:
        notes.append(say(language, "The pull request has newer commits, which were not reviewed."))
    if unplaced:
        notes.append(
            say(language, "Findings with no comment on their line: {count}.", count=len(unplaced))
        )
    text = without_mentions(summary.strip())
    if len(text) > MAX_BODY:
        text = _shortened(text, report, unplaced)
    return f"{marker('summary', commit)}\n{text}\n\n{' '.join(notes)}"


def _shortened(text: str, report: Report, unplaced: Sequence[Finding]) -> str:
    """What is said nowhere else on the pull request goes before the rest of the report."""
    language = report.language
    lines = [
        f"- {code_span(f'{finding.file}:{finding.line}')} {escaped_line(finding.message[:200])}"
        for finding in unplaced
    ]
    listed, unlisted = start_of(without_mentions("\n".join(lines)), MAX_BODY * 2 // 3)
    start, left_out = start_of(text, MAX_BODY - len(listed))
    note = say(
        language,
        "This report is cut to fit GitHub's limit, by {count} lines. "
        "The output of the command has all of it.",
        count=left_out,
    )
    blocks = [start, "---", f"**{note}**"]
    if failed := sum(entry.state == "failed" for entry in report.coverage):
        blocks.append(say(language, "Files that went unread: {count}.", count=failed))
    if unplaced:
        blocks += [say(language, "These findings have no comment on their line:"), listed]
    if unlisted:
        blocks.append(say(language, "And {count} more.", count=unlisted))
    return "\n\n".join(blocks)
