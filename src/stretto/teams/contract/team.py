"""The contract team's flow, and its verdict.

A capable model reads the contract whole (`counsel`). A small one answers narrow questions about
the clauses that a search selects (`checklist`).
"""

from dataclasses import replace

from stretto import Profile, context, model_profile, step
from stretto.report.translation import N_, Language, gettext, labelled
from stretto.teams import versioned
from stretto.teams.contract import checklist, counsel
from stretto.teams.contract.documents.model import Clause, Document
from stretto.teams.contract.matter import CaseFile, Matter, prompt
from stretto.teams.contract.report import Coverage, Report
from stretto.teams.contract.settlement import Review, by_severity, is_grave
from stretto.teams.contract.views import reading_accounts
from stretto.teams.ratings import Verdict

_SCREENED = N_("no search term of the playbook matched it, so the model did not read it")
_ABRIDGED = N_("only the parts that a search term matched were checked")


@versioned
@step
async def contract(matter: Matter) -> Report:
    """Review a contract. Whatever fails, the report has what was found and what was not read."""
    await prompt.declare()
    case, profile = CaseFile(matter), model_profile()
    gaps = _unread(matter.language, matter.template, matter.previous)
    for gap in (*_unread(matter.language, matter.document), *gaps):
        context().degrade(gap)
    review = await (checklist.review if profile.small else counsel.review)(case, profile)
    report = replace(
        _empty(matter),
        role=case.parties.you if case.parties else None,
        side=case.side,
        deal=review.deal,
        findings=tuple(by_severity(review.findings)),
        advantages=tuple(review.advantages),
        coverage=tuple(_coverage(case, review, clause) for clause in matter.document.clauses),
        undecided=review.undecided,
        gaps=(*gaps, *review.gaps),
        round=review.round or case.round,
    )
    return replace(report, verdict=_verdict(report, by_checklist=profile.small))


def calls_needed(matter: Matter, profile: Profile) -> int:
    """A budget of model calls that no sound review of this matter reaches."""
    return (checklist.max_calls if profile.small else counsel.max_calls)(matter, profile)


def unfinished(matter: Matter, reason: str) -> Report:
    """For a run that ended with no report."""
    coverage = (
        Coverage(clause=clause.id, number=clause.citation, state="failed", reason=reason)
        for clause in matter.document.clauses
    )
    return replace(_empty(matter), coverage=tuple(coverage), round=matter.compared())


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


def _unread(language: Language, *files: Document | None) -> list[str]:
    return [
        labelled(language, file.name, account.text)
        for file in filter(None, files)
        for account in reading_accounts(file, language)
        if account.is_gap
    ]


def _coverage(case: CaseFile, review: Review, clause: Clause) -> Coverage:
    entry = Coverage(clause=clause.id, number=clause.citation, state="reviewed")
    if clause.is_heading:
        return replace(entry, state="heading")
    if clause.id in review.failures:
        return replace(entry, state="failed", reason=review.failures[clause.id])
    if clause.id in review.screened:
        return replace(entry, state="screened", reason=gettext(case.language, _SCREENED))
    if clause.id in review.abridged:
        return replace(entry, reason=gettext(case.language, _ABRIDGED))
    return entry


def _verdict(report: Report, *, by_checklist: bool) -> Verdict:
    """`by_checklist`: the model was asked the playbook's questions, and nothing else."""
    if any(map(is_grave, report.findings)):
        return "REQUEST_CHANGES"
    was_read = any(entry.state == "reviewed" for entry in report.coverage)
    has_medium = any(finding.severity == "medium" for finding in report.findings)
    is_open = report.round and report.round.is_open
    if has_medium or is_open or not (report.is_complete and was_read):
        return "NEEDS_DISCUSSION"
    return "CHECKS_PASSED" if by_checklist else "APPROVE"
