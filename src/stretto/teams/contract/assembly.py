"""From the clauses' outcomes to the report."""

from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass, replace

from stretto.report.translation import gettext
from stretto.teams.contract.casefile import CaseFile
from stretto.teams.contract.documents.model import Clause
from stretto.teams.contract.matter import Matter
from stretto.teams.contract.missing import absent
from stretto.teams.contract.report import Advantage, Coverage, Finding, Report
from stretto.teams.ratings import SEVERITIES, Verdict


@dataclass(frozen=True, kw_only=True)
class Outcome:
    """All that came of one clause."""

    clause: int
    finding: Finding | None
    advantages: tuple[Advantage, ...]
    present: tuple[str, ...]
    """The playbook's topics and rules that it answers."""
    was_read: bool
    failures: Mapping[str, str]
    """By specialist."""


def assembled(
    case: CaseFile, outcomes: Iterable[Outcome], abridged: Collection[int], *, by_checklist: bool
) -> Report:
    """`by_checklist`: the model was asked the playbook's questions, and nothing else."""
    by_clause = {outcome.clause: outcome for outcome in outcomes}
    in_order = [by_clause[id] for id in sorted(by_clause)]
    findings = [outcome.finding for outcome in in_order if outcome.finding]
    failed = {specialist for outcome in in_order for specialist in outcome.failures}
    undecided = []
    for finding in absent(case, {name for outcome in in_order for name in outcome.present}):
        # The template is compared by code, which no model's failure affects.
        if case.document.unread or finding.points[0].specialist in failed - {"comparison"}:
            undecided.append(finding.title)
        else:
            findings.append(finding)
    findings.sort(key=lambda finding: SEVERITIES.index(finding.severity))
    clauses = case.document.clauses
    report = replace(
        _empty(case.matter),
        role=case.parties.you if case.parties else None,
        findings=tuple(findings),
        advantages=tuple(advantage for outcome in in_order for advantage in outcome.advantages),
        coverage=tuple(_coverage(case, c, by_clause.get(c.id), c.id in abridged) for c in clauses),
        undecided=tuple(undecided),
    )
    return replace(report, verdict=_verdict(report, by_checklist))


def unfinished(matter: Matter, reason: str) -> Report:
    """For a run that ended with no report."""
    coverage = (
        Coverage(clause=clause.id, number=clause.citation, state="failed", reason=reason)
        for clause in matter.document.clauses
    )
    return replace(_empty(matter), coverage=tuple(coverage))


def _empty(matter: Matter) -> Report:
    return Report(
        document=matter.document,
        language=matter.language,
        playbook=matter.playbook.name,
        party=matter.party,
        template=matter.template.name if matter.template else None,
        verdict="NEEDS_DISCUSSION",
        findings=(),
        coverage=(),
    )


def _coverage(case: CaseFile, clause: Clause, outcome: Outcome | None, abridged: bool) -> Coverage:
    entry = Coverage(clause=clause.id, number=clause.citation, state="reviewed")
    if clause.is_heading:
        return replace(entry, state="heading")
    if not (outcome and outcome.was_read):
        return replace(
            entry,
            state="screened",
            reason=gettext(
                case.language,
                "no search term of the playbook matched it, so the model did not read it",
            ),
        )
    if outcome.failures:
        return replace(entry, state="failed", reason="; ".join(outcome.failures.values()))
    return (
        replace(
            entry,
            reason=gettext(
                case.language, "the model read only the parts that a search term matched"
            ),
        )
        if abridged
        else entry
    )


def _verdict(report: Report, by_checklist: bool) -> Verdict:
    severities = {finding.severity for finding in report.findings}
    if severities & {"critical", "high"}:
        return "REQUEST_CHANGES"
    was_read = any(entry.state == "reviewed" for entry in report.coverage)
    if not report.is_complete or not was_read or "medium" in severities:
        return "NEEDS_DISCUSSION"
    # A clause has a reason if a search set it aside, or only some of its sentences were read.
    is_read_in_part = any(entry.reason for entry in report.coverage)
    return "CHECKS_PASSED" if by_checklist or is_read_in_part else "APPROVE"
