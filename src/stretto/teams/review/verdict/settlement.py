"""The report, but for its summary."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace

from stretto.teams.review.change import Change, Coverage
from stretto.teams.review.findings import Finding, merge
from stretto.teams.review.report import Report
from stretto.teams.review.settings import Rules
from stretto.teams.review.verdict.fingerprints import with_fingerprints
from stretto.teams.review.verdict.scoring import decide, risk, score
from stretto.teams.review.verdict.suppressions import suppress


def settle(
    change: Change,
    found: Iterable[Finding],
    failures: Mapping[str, str],
    rules: Rules,
    *,
    by_checklist: bool,
) -> Report:
    """`failures` says, by file, why it was not fully read.

    `by_checklist` says that a model only picked from the checklist, so nothing examined the logic.
    """
    coverage = _coverage(change, failures)
    complete = all(entry.state != "failed" for entry in coverage)
    stamped, known = with_fingerprints(merge(found), change), set(change.baseline)
    findings, suppressions = suppress([f for f in stamped if f.fingerprint not in known], change)
    scores = score(findings, sum(len(file.lines_under_review()) for file in change.files))
    report = Report(
        verdict=decide(findings, scores, complete=complete, pass_mark=rules.pass_mark),
        risk=risk(findings),
        summary="",
        findings=tuple(findings),
        coverage=coverage,
        suppressions=tuple(suppressions),
        baselined=tuple(f for f in stamped if f.fingerprint in known and f.counts),
    )
    if report.verdict == "APPROVE" and contested(report, rules):
        report = replace(report, verdict="NEEDS_DISCUSSION")
    was_read = any(entry.state == "reviewed" for entry in coverage)
    if report.verdict == "APPROVE" and coverage and (by_checklist or not was_read):
        return replace(report, verdict="CHECKS_PASSED")
    return replace(report, score=scores.overall, scores=scores) if complete and was_read else report


def contested(report: Report, rules: Rules) -> Sequence[Finding]:
    """The serious findings that the change itself silences. A person has to accept those."""
    new = (s for s in report.suppressions if s.is_new and not rules.trust_new_suppressions)
    return [f for s in new for f in s.hides if f.counts and f.severity in ("critical", "high")]


def _coverage(change: Change, failures: Mapping[str, str]) -> tuple[Coverage, ...]:
    read = {}
    for file in change.files:
        if file.path in failures:
            read[file.path] = Coverage(file.path, "failed", failures[file.path])
        elif file.is_generated:
            reason = "generated code, by its header; only the analysers read it"
            read[file.path] = Coverage(file.path, "skipped", reason)
        else:
            read[file.path] = Coverage(file.path, "reviewed")
    return tuple(sorted([*read.values(), *change.unread], key=lambda entry: entry.file))
