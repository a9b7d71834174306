"""What a person makes of a report's findings, for the command line and the API alike."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass

from stretto.core import Status, UsageError
from stretto.core.values import digest
from stretto.server.reports import Report
from stretto.store.feedback import Answer, NewFeedback
from stretto.store.records import RunRecord
from stretto.store.store import Store
from stretto.teams import contract, review
from stretto.teams.contract.views import place

MAX_NOTE_LENGTH = 10_000
_ID_LENGTH = 12


@dataclass(frozen=True, kw_only=True)
class Finding:
    """What the findings of a code review and of a contract review have in common."""

    id: str
    """Not its position, which can change when a degraded run is resumed."""
    place: str
    message: str
    file: str
    line: int
    rule: str | None
    category: str
    severity: str
    evidence: str

    def answered(self, answer: Answer, note: str | None) -> NewFeedback:
        return NewFeedback(
            finding=self.id,
            file=self.file,
            line=self.line,
            rule=self.rule,
            category=self.category,
            severity=self.severity,
            evidence=self.evidence,
            answer=answer,
            note=note,
        )


def is_a_review(run: RunRecord) -> bool:
    """Going by its name, for a run that has no report to go by."""
    return run.flow in (review.review.name, contract.contract.name)


def lacks_its_report(run: RunRecord) -> bool:
    return is_a_review(run) and run.status not in (Status.OK, Status.DEGRADED)


def findings_in(report: Report | None) -> list[Finding] | None:
    """In the report's order. None if it is not a review, of code or of a contract."""
    match report:
        case review.Report():
            return [_of_code(finding) for finding in report.findings]
        case contract.Report():
            return list(_of_a_contract(report))
    return None


async def record(store: Store, run_id: str, new: NewFeedback) -> Answer | None:
    """Gives the earlier answer that it replaces."""
    if new.note and len(new.note) > MAX_NOTE_LENGTH:
        raise UsageError(f"The note is over the limit of {MAX_NOTE_LENGTH:,} characters.")
    return await store.call(store.feedback.record, run_id, new)


def _of_code(finding: review.Finding) -> Finding:
    where = f"{finding.file}:{finding.line}"
    stand_in = digest(f"{where} {finding.category} {finding.message}")[:_ID_LENGTH]
    return Finding(
        id=finding.fingerprint or stand_in,
        place=where,
        message=finding.message,
        file=finding.file,
        line=finding.line,
        rule=finding.rule,
        category=finding.category,
        severity=finding.severity,
        evidence=finding.evidence,
    )


def _of_a_contract(report: contract.Report) -> Iterator[Finding]:
    seen: Counter[tuple[str, ...]] = Counter()
    for finding in report.findings:
        topic, name = finding.points[0].topic, report.document.name
        subject = str(finding.clause), topic, finding.title
        seen[subject] += 1  # Two missing clauses of a template can have one title.
        yield Finding(
            id=digest(*subject, str(seen[subject]))[:_ID_LENGTH],
            place=f"{name} ({place(finding, 'en') or 'missing'})",
            message=finding.title,
            file=name,
            line=finding.clause or 0,
            rule=topic,
            category="contract",
            severity=finding.severity,
            evidence="quoted" if finding.clause else "missing",
        )
