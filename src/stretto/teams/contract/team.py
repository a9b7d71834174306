"""The contract team: three specialists read side by side, code settles, and a fourth amends."""

import asyncio
from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import TypeVar

from stretto import Failed, Profile, Step, context, each, model_profile, parallel, step
from stretto.report.translation import N_, gettext, labelled
from stretto.teams.contract import prompts
from stretto.teams.contract.amendments import DRAFTS, Drafter, Instruction
from stretto.teams.contract.assembly import Outcome, assembled
from stretto.teams.contract.casefile import CaseFile
from stretto.teams.contract.guided_reading import GuidedReaders
from stretto.teams.contract.matter import Matter
from stretto.teams.contract.open_reading import OpenReaders
from stretto.teams.contract.opinions import Comparison, Match, Risk
from stretto.teams.contract.passages import Excerpt, Passage, planned, sheet_size, size
from stretto.teams.contract.report import Finding, Report
from stretto.teams.contract.settlement import Opinions, Settlement
from stretto.teams.contract.views import reading_accounts

Opinion = TypeVar("Opinion", Risk, Match, Comparison)

READERS = ("risk", "compliance", "comparison")
# Room for every call to be asked again.
_CALL_HEADROOM = 3

_WORK = {
    "risk": N_("the risk review"),
    "compliance": N_("the compliance check"),
    "comparison": N_("the comparison"),
    "amendments": N_("the drafting of an amendment"),
}


class _Team(Step[Passage, list[Outcome]]):
    """Takes a passage from reading to amendments, without waiting for any other."""

    kind = "passage"

    def __init__(self, case: CaseFile, profile: Profile) -> None:
        readers = (GuidedReaders if profile.small else OpenReaders)(case)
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

    async def perform(self, passage: Passage, /) -> list[Outcome]:
        readings = await self._read(passage.sheets)
        risks, matches, comparisons = zip(*readings, strict=True)
        failures = {
            name: self._failure(name, reply)
            for replies in readings
            for name, reply in zip(READERS, replies, strict=True)
            if isinstance(reply, Failed)
        }

        async def conclude(id: int) -> Outcome:
            opinions = Opinions(_on(id, risks), _on(id, matches), _on(id, comparisons))
            excerpts = [e for sheet in passage.sheets for e in sheet.excerpts if e.clause == id]
            return await self.conclude(id, opinions, excerpts, failures)

        return await asyncio.gather(*map(conclude, passage.clauses))

    async def conclude(
        self, id: int, opinions: Opinions, excerpts: Sequence[Excerpt], failures: dict[str, str]
    ) -> Outcome:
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
        return Outcome(
            clause=id,
            finding=finding,
            advantages=tuple(advantages),
            present=(*(r.topic for r in opinions.risks), *(m.rule for m in opinions.matches)),
            was_read=bool(excerpts),
            failures=failures,
        )

    async def _amended(self, finding: Finding, excerpts: Sequence[Excerpt]) -> Finding:
        amend = self._amend.within_budget().optional()
        amended = await amend(Instruction(finding, tuple(excerpts)), branch=finding.number)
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


@step
async def contract(matter: Matter) -> Report:
    """Review a contract. Whatever fails, the report has what was found and what was not read."""
    await prompts.prompt.declare()
    case, profile = CaseFile(matter), model_profile()
    plan, team = planned(case, profile), _Team(case, profile)
    for file in filter(None, (matter.document, matter.template)):
        for account in reading_accounts(file, matter.language):
            if account.is_gap:
                context().degrade(labelled(matter.language, file.name, account.text))
    read = await each(team, limit=profile.concurrency)(plan.passages)
    outcomes = {outcome.clause: outcome for passage in read for outcome in passage}
    for clause in matter.document.clauses:
        if clause.id not in outcomes:  # The template can still be compared with it.
            outcomes[clause.id] = await team.conclude(clause.id, Opinions((), (), ()), (), {})
    return assembled(case, outcomes.values(), plan.abridged, by_checklist=profile.small)


def calls_needed(matter: Matter, profile: Profile) -> int:
    """A budget of model calls that no sound review of this matter reaches."""
    clauses = matter.document.clauses
    excerpts = len(clauses) + sum(size(c.text) for c in clauses) * 4 // sheet_size(profile)
    checks = len(matter.playbook.topics) + len(matter.playbook.compliance)
    # A small model may be asked, for each check: if it applies, to whom, how it compares, where.
    calls = 4 * checks + len(READERS) if profile.small else len(READERS) + DRAFTS
    return _CALL_HEADROOM * calls * max(excerpts, 1)
