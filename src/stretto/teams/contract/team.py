"""The contract team: three specialists read side by side, code settles, and a fourth amends.

Each group of clauses goes from reading to amendments by itself. The report is then assembled from
the clauses' outcomes. A clause counts as missing only if everything that could hold it was read.
"""

import asyncio
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import TypeVar

from stretto import Failed, Profile, Step, context, each, model_profile, parallel, step
from stretto.report.translation import N_, gettext, labelled
from stretto.teams import versioned
from stretto.teams.contract.amendments import DRAFTS, AmendmentRequest, Drafter
from stretto.teams.contract.documents.model import Clause
from stretto.teams.contract.matter import CaseFile, Matter
from stretto.teams.contract.passages import ClauseGroup, Excerpt, plan_reading, sheet_size, size
from stretto.teams.contract.playbook import TEMPLATE, Text
from stretto.teams.contract.report import Advantage, Amendment, Coverage, Finding, Point, Report
from stretto.teams.contract.settlement import Opinions, Settlement, rule_point
from stretto.teams.contract.specialists import (
    ChecklistSpecialists,
    Comparison,
    Match,
    OpenSpecialists,
    Risk,
    prompt,
)
from stretto.teams.contract.views import reading_accounts
from stretto.teams.ratings import SEVERITIES, Verdict

Opinion = TypeVar("Opinion", Risk, Match, Comparison)

_SPECIALISTS = ("risk", "compliance", "comparison")
# Room for every call to be asked again.
_CALL_HEADROOM = 3

_WORK = {
    "risk": N_("the risk review"),
    "compliance": N_("the compliance check"),
    "comparison": N_("the comparison"),
    "amendments": N_("the drafting of an amendment"),
}


@dataclass(frozen=True, kw_only=True)
class ClauseOutcome:
    """The result of reviewing one clause."""

    clause: int
    finding: Finding | None
    advantages: tuple[Advantage, ...]
    present: tuple[str, ...]
    """The playbook's topics and rules that it answers."""
    was_read: bool
    failures: Mapping[str, str]
    """By specialist."""


@versioned
@step
async def contract(matter: Matter) -> Report:
    """Review a contract. Whatever fails, the report has what was found and what was not read."""
    await prompt.declare()
    case, profile = CaseFile(matter), model_profile()
    plan, team = plan_reading(case, profile), _PassageReview(case, profile)
    for file in filter(None, (matter.document, matter.template)):
        for account in reading_accounts(file, matter.language):
            if account.is_gap:
                context().degrade(labelled(matter.language, file.name, account.text))
    read = await each(team, limit=profile.concurrency)(plan.passages)
    outcomes = {outcome.clause: outcome for passage in read for outcome in passage}
    for clause in matter.document.clauses:
        if clause.id not in outcomes:  # The template can still be compared with it.
            outcomes[clause.id] = await team.conclude(clause.id, Opinions((), (), ()), (), {})
    report = _assemble_report(case, outcomes, plan.abridged)
    return replace(report, verdict=_verdict(report, by_checklist=profile.small))


def calls_needed(matter: Matter, profile: Profile) -> int:
    """A budget of model calls that no sound review of this matter reaches."""
    clauses = matter.document.clauses
    excerpts = len(clauses) + sum(size(c.text) for c in clauses) * 4 // sheet_size(profile)
    checks = len(matter.playbook.topics) + len(matter.playbook.compliance)
    # A small model may be asked, for each check: if it applies, to whom, how it compares, where.
    calls = 4 * checks + len(_SPECIALISTS) if profile.small else len(_SPECIALISTS) + DRAFTS
    return _CALL_HEADROOM * calls * max(excerpts, 1)


def unfinished(matter: Matter, reason: str) -> Report:
    """For a run that ended with no report."""
    coverage = (
        Coverage(clause=clause.id, number=clause.citation, state="failed", reason=reason)
        for clause in matter.document.clauses
    )
    return replace(_empty(matter), coverage=tuple(coverage))


class _PassageReview(Step[ClauseGroup, list[ClauseOutcome]]):
    """Takes a passage from reading to amendments, without waiting for any other."""

    kind = "passage"

    def __init__(self, case: CaseFile, profile: Profile) -> None:
        readers = ChecklistSpecialists(case) if profile.small else OpenSpecialists(case)
        specialists = parallel(
            step(readers.risk).within_budget().optional(),
            step(readers.compliance).within_budget().optional(),
            step(readers.comparison).within_budget().optional(),
        )
        # A model with one slot keeps a clause in its cache only if it takes them one by one.
        self._read = each(specialists, limit=profile.concurrency)
        self._amend = step(Drafter(case, profile.small).amend, name="amendments")
        self._case = case
        super().__init__("passage", [self._read, self._amend])

    async def perform(self, passage: ClauseGroup, /) -> list[ClauseOutcome]:
        readings = await self._read(passage.sheets)
        risks, matches, comparisons = zip(*readings, strict=True)
        failures = {
            name: self._failure(name, reply)
            for replies in readings
            for name, reply in zip(_SPECIALISTS, replies, strict=True)
            if isinstance(reply, Failed)
        }

        async def conclude(id: int) -> ClauseOutcome:
            opinions = Opinions(_on(id, risks), _on(id, matches), _on(id, comparisons))
            excerpts = [e for sheet in passage.sheets for e in sheet.excerpts if e.clause == id]
            return await self.conclude(id, opinions, excerpts, failures)

        return await asyncio.gather(*map(conclude, passage.clauses))

    async def conclude(
        self, id: int, opinions: Opinions, excerpts: Sequence[Excerpt], failures: dict[str, str]
    ) -> ClauseOutcome:
        clause = self._case.document.clause(id)
        finding, advantages = await Settlement(self._case, clause).conclude(opinions)
        if failure := next(iter(failures.values()), None):
            context().skip(self._amend, failure, branch=clause.citation)
            skipped = gettext(
                self._case.language,
                "This conclusion is provisional, and no amendment was drafted, because {failure}",
                failure=failure,
            )
            finding = finding and replace(finding, unfinished=skipped)
        elif finding and finding.severity != "low":
            finding = await self._amended(finding, excerpts)
        return ClauseOutcome(
            clause=id,
            finding=finding,
            advantages=tuple(advantages),
            present=(*(r.topic for r in opinions.risks), *(m.rule for m in opinions.matches)),
            was_read=bool(excerpts),
            failures=failures,
        )

    async def _amended(self, finding: Finding, excerpts: Sequence[Excerpt]) -> Finding:
        amend = self._amend.within_budget().optional()
        amended = await amend(AmendmentRequest(finding, tuple(excerpts)), branch=finding.number)
        if not isinstance(amended, Failed):
            return amended
        failure = self._failure("amendments", amended)
        return replace(
            finding,
            unfinished=gettext(
                self._case.language, "There is no amendment, because {failure}", failure=failure
            ),
        )

    def _failure(self, specialist: str, failed: Failed) -> str:
        language = self._case.language
        who = gettext(language, _WORK[specialist])
        return gettext(
            language, "{specialist} failed: {reason}", specialist=who, reason=failed.reason
        )


def _on(clause: int, replies: Iterable[list[Opinion] | Failed]) -> list[Opinion]:
    given = (reply for reply in replies if not isinstance(reply, Failed))
    return [opinion for reply in given for opinion in reply if opinion.clause == clause]


def _assemble_report(
    case: CaseFile, by_clause: Mapping[int, ClauseOutcome], abridged: Collection[int]
) -> Report:
    in_order = [by_clause[id] for id in sorted(by_clause)]
    findings = [outcome.finding for outcome in in_order if outcome.finding]
    failed = {specialist for outcome in in_order for specialist in outcome.failures}
    undecided = []
    present = {name for outcome in in_order for name in outcome.present}
    for finding in _missing_clauses(case, present):
        # The template is compared by code, which no model's failure affects.
        if case.document.unread or finding.points[0].specialist in failed - {"comparison"}:
            undecided.append(finding.title)
        else:
            findings.append(finding)
    findings.sort(key=lambda finding: SEVERITIES.index(finding.severity))
    clauses = case.document.clauses
    return replace(
        _empty(case.matter),
        role=case.parties.you if case.parties else None,
        findings=tuple(findings),
        advantages=tuple(advantage for outcome in in_order for advantage in outcome.advantages),
        coverage=tuple(_coverage(case, c, by_clause.get(c.id), c.id in abridged) for c in clauses),
        undecided=tuple(undecided),
    )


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


def _coverage(
    case: CaseFile, clause: Clause, outcome: ClauseOutcome | None, abridged: bool
) -> Coverage:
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


def _verdict(report: Report, *, by_checklist: bool) -> Verdict:
    """`by_checklist`: the model was asked the playbook's questions, and nothing else."""
    severities = {finding.severity for finding in report.findings}
    if severities & {"critical", "high"}:
        return "REQUEST_CHANGES"
    was_read = any(entry.state == "reviewed" for entry in report.coverage)
    if not report.is_complete or not was_read or "medium" in severities:
        return "NEEDS_DISCUSSION"
    # A clause has a reason if a search set it aside, or only some of its sentences were read.
    is_read_in_part = any(entry.reason for entry in report.coverage)
    return "CHECKS_PASSED" if by_checklist or is_read_in_part else "APPROVE"


def _missing_clauses(case: CaseFile, present: Collection[str]) -> Iterator[Finding]:
    """Required clauses that were not found. `present` names the topics and rules that were."""
    language = case.language
    for name, topic in case.topics.items():
        if name not in present and topic.missing and case.is_about(topic.missing.when):
            point = Point(
                specialist="risk",
                topic=name,
                title=topic.title(language),
                severity=topic.missing.severity,
                message=topic.missing.why(language),
                standard=topic.standard.position(language) if topic.standard else None,
            )
            text = topic.standard.wording if topic.standard else None
            yield _finding(point, _added(case, point, text))
    for name, rule in case.rules.items():
        if name not in present and rule.kind == "requires":
            point = rule_point(case, name)
            yield _finding(point, _added(case, point, rule.wording))
    for clause in case.pairing.missing:
        point = Point(
            specialist="comparison",
            topic=TEMPLATE,
            title=clause.heading
            or gettext(language, "Clause {number} of your template", number=clause.citation),
            severity="medium",
            message=gettext(
                language,
                "Your template has this as {number}, and the contract has nothing like it.",
                number=clause.citation,
            ),
            standard=clause.text,
        )
        reason = gettext(language, "This restores the wording of our template.")
        yield _finding(point, Amendment(old="", new=clause.text, reason=reason, by="template"))


def _added(case: CaseFile, point: Point, text: Text | None) -> Amendment | None:
    if text is None:
        return None
    return Amendment(old="", new=text(case.document.language), reason=point.message, by="playbook")


def _finding(point: Point, amendment: Amendment | None) -> Finding:
    return Finding(
        clause=None,
        number="",
        page=None,
        severity=point.severity,
        title=point.title,
        points=(point,),
        amendments=(amendment,) if amendment else (),
    )
