"""A review's report, as GitLab's Code Quality report."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass

from stretto import Result, Status
from stretto.core.values import digest
from stretto.teams.review import Report
from stretto.teams.review.language import say
from stretto.teams.review.views import accounts, wording

_SEVERITIES = {"critical": "critical", "high": "major", "medium": "minor", "low": "info"}


@dataclass(frozen=True)
class _Issue:
    check: str
    description: str
    severity: str
    path: str
    line: int = 1
    fingerprint: str = ""


def gitlab_report(report: Report, result: Result[Report]) -> list[dict[str, object]]:
    seen: Counter[str] = Counter()
    entries: list[dict[str, object]] = []
    for issue in _issues(report, result):
        # The prefix keeps what is not a finding out of a baseline.
        fingerprint = issue.fingerprint or f"note-{digest(f'{issue.check} {issue.path}')[:12]}"
        seen[fingerprint] += 1
        if seen[fingerprint] > 1:  # GitLab shows only the first that has a fingerprint.
            fingerprint += f"-{seen[fingerprint]}"
        entries.append(
            {
                "description": issue.description,
                "check_name": issue.check,
                "fingerprint": fingerprint,
                "severity": issue.severity,
                "location": {"path": issue.path, "lines": {"begin": issue.line}},
            }
        )
    return entries


def _issues(report: Report, result: Result[Report]) -> Iterator[_Issue]:
    language = report.language
    # The baselined are here because GitLab takes an issue that is no longer listed as fixed.
    for finding in (*report.findings, *report.baselined):
        if finding.counts:
            yield _Issue(
                wording.rule_id(finding),
                wording.explanation(finding, language),
                _SEVERITIES[finding.severity],
                finding.file,
                finding.line,
                finding.fingerprint,
            )
    for added in report.suppressions:
        if added.is_new:
            notice = wording.new_suppression_notice(added, language)
            yield _Issue("stretto/suppression", notice, "info", added.file, added.line)
    for entry in report.coverage:
        if entry.state != "reviewed":
            line = accounts.unread_line(entry, language)
            severity = "major" if entry.state == "failed" else "info"
            yield _Issue(f"stretto/{entry.state}", line, severity, entry.file)
    if report.verdict == "CHECKS_PASSED":
        yield _Issue("stretto/checks-only", report.summary, "info", ".")
    if result.status is not Status.OK and all(e.state != "failed" for e in report.coverage):
        lines = [say(language, "No score: the review is incomplete")]
        lines += accounts.problem_lines(result.problems, language)
        yield _Issue("stretto/incomplete", "\n".join(lines), "major", ".")
