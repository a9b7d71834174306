"""Drafts the amendments together, and has code and a second agent check them together.

Neither agent is shown a severity, a fallback or our reasons, so no comment can give them away.
Their record is only ever added to, so each request starts with the one before it.
"""

import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import chain

from pydantic import BaseModel

from stretto import Failed, context, tokens_in
from stretto.report.translation import gettext, sentences
from stretto.teams.contract.counsel.briefing import Briefing
from stretto.teams.contract.documents.model import Clause
from stretto.teams.contract.matter import CaseFile
from stretto.teams.contract.playbook import TEMPLATE, is_stock
from stretto.teams.contract.report import Amendment, Finding
from stretto.teams.contract.search import locate_quote
from stretto.teams.contract.settlement import failure_of
from stretto.teams.contract.wording import adapted, overlap, wording_for

ROUNDS = 2
ISSUES_AT_ONCE = 30
_EARLIER_SHARE = 6
_ENDS_SHOWN = {"en": 30, "zh": 7}
_PRIVATE = re.compile(
    r"fall-?back|playbook|red line|walk[ -]away|deal-?breaker|(high|medium|low|critical)[ -]"
    r"(risk|severity|priority) (issue|point|finding)|"
    r"[高中低]风险(问题|事项|条款)|底线|让步|审查手册",
    re.IGNORECASE,
)


class Change(BaseModel):
    clause: int
    old: str
    new: str
    heading: str | None = None


class Draft(BaseModel):
    issues: list[int]
    changes: list[Change]
    comment: str


class Drafts(BaseModel):
    amendments: list[Draft]


class Objection(BaseModel):
    issue: int
    why: str


class Objections(BaseModel):
    objections: list[Objection]


@dataclass(frozen=True)
class Proposal:
    """A draft that code has found no fault in."""

    issues: Sequence[int]
    amendments: tuple[Amendment, ...]

    def __str__(self) -> str:
        changes = "; ".join(map(_shown, self.amendments))
        return f"{changes} // {self.amendments[0].comment}"


class Unusable(Exception):
    """Says what is wrong with a draft, to its drafter."""


def docket(case: CaseFile, findings: Iterable[Finding]) -> str:
    """The issues, numbered from 1."""
    lines = (f"{n}. {_issue(case, finding)}" for n, finding in enumerate(findings, 1))
    return "\n".join(["Issues (problem→ask):", *lines])


class Drafting:
    """The amendments for some findings. `agreed` holds those for others, and is added to."""

    def __init__(
        self, briefing: Briefing, findings: Sequence[Finding], agreed: list[Proposal]
    ) -> None:
        self._briefing, self._case, self._agreed = briefing, briefing.case, agreed
        self._findings = dict(enumerate(findings, 1))
        rules = briefing.prompt("drafting").strip()
        self._record = [docket(self._case, findings), rules, *self._earlier()]
        self._standing: dict[int, Proposal] = {}
        """By the first of their issues."""
        self._declined: dict[int, str] = {}
        self._faults = dict.fromkeys(self._findings, "none was drafted")
        """By issue, why it has no amendment yet."""

    async def amended(self) -> list[Finding]:
        for _ in range(ROUNDS):
            if failed := await self._round():
                return [self._unfinished(finding, failed) for finding in self._findings.values()]
            if not self._faults:
                break
            faults = (f"{issue}. {why}" for issue, why in sorted(self._faults.items()))
            self._record.append("\n".join(["Refused, and so withdrawn:", *faults]))
        self._agreed += self._standing.values()
        return [self._concluded(issue, finding) for issue, finding in self._findings.items()]

    async def _round(self) -> Failed | None:
        drafts = await self._briefing.ask("amendments", Drafts, "\n\n".join(self._record))
        if isinstance(drafts, Failed):
            return drafts
        if not (new := list(filter(None, map(self._take, self._merged(drafts.amendments))))):
            return None
        self._record.append("\n".join(["Amendments, by issue (changes // comment):", *new]))
        reply = await self._briefing.ask("checker", Objections, "\n\n".join(self._record))
        if isinstance(reply, Failed):
            return reply
        for objection in reply.objections:
            if refused := self._proposal_for(objection.issue):
                del self._standing[refused.issues[0]]
                self._faults |= dict.fromkeys(refused.issues, objection.why)
        return None

    def _merged(self, drafts: Sequence[Draft]) -> list[Draft]:
        """Drafts that share an open issue are one remedy. Those that decline come last."""
        groups: list[list[Draft]] = []
        for draft in (each for each in drafts if each.changes):
            issues = self._faults.keys() & draft.issues
            same = [g for g in groups if any(issues.intersection(each.issues) for each in g)]
            groups = [group for group in groups if group not in same]
            groups.append([*chain(*same), draft])
        return [*map(self._joined, groups), *(each for each in drafts if not each.changes)]

    def _joined(self, drafts: Sequence[Draft]) -> Draft:
        comments = dict.fromkeys(draft.comment for draft in drafts)
        return Draft(
            issues=[issue for draft in drafts for issue in draft.issues],
            changes=list({repr(each): each for draft in drafts for each in draft.changes}.values()),
            comment=sentences(self._case.document.language, comments),
        )

    def _proposal_for(self, issue: int) -> Proposal | None:
        return next((each for each in self._standing.values() if issue in each.issues), None)

    def _take(self, draft: Draft) -> str | None:
        """The draft's line in the record, if it stands so far."""
        if not (
            issues := [issue for issue in dict.fromkeys(draft.issues) if issue in self._faults]
        ):
            return None
        try:
            amendments = tuple(self._amendments(draft))
        except Unusable as fault:
            self._faults |= dict.fromkeys(issues, str(fault))
            return None
        for issue in issues:
            del self._faults[issue]
        if not amendments:
            self._declined |= dict.fromkeys(issues, draft.comment)
            return None
        self._standing[issues[0]] = proposal = Proposal(issues, amendments)
        return f"{'+'.join(map(str, issues))}. {proposal}"

    def _amendments(self, draft: Draft) -> Iterator[Amendment]:
        comment = self._briefing.for_people(draft.comment)
        if draft.changes and _PRIVATE.search(comment):
            raise Unusable("its comment tells the other side of our own position")
        taken = [a for p in (*self._agreed, *self._standing.values()) for a in p.amendments]
        for change in draft.changes:
            amendment = self._amendment(change, comment)
            if law := self._case.statutes.unknown_in(f"{comment}\n{amendment.new}"):
                raise Unusable(f"it cites {law}, which nobody has checked")
            if any(overlap(self._case.document, amendment, other) for other in taken):
                raise Unusable(f"another amendment changes the same words of ¶{change.clause}")
            taken.append(amendment)
            yield amendment

    def _amendment(self, change: Change, comment: str) -> Amendment:
        if not (clause := self._briefing.clause(change.clause)):
            raise Unusable(f"there is no ¶{change.clause}")
        old, new = "", change.new.replace("\n ", "\n").strip()
        if "¶" not in self._case.text:  # Else the mark may be one of the contract's own.
            new = self._briefing.for_people(new)
        if change.old.strip():
            old, new = _replacement(clause, change, new)
        if old == new:
            raise Unusable(f"it changes nothing in ¶{clause.id}")
        heading = None if old else (change.heading or "").strip(" .。") or None
        return Amendment(
            old=old,
            new=new,
            reason=comment,
            by="model",
            comment=comment,
            clause=clause.id,
            heading=heading,
        )

    def _earlier(self) -> Iterator[str]:
        """As many of the amendments for other findings as there is room for, the latest first."""
        lines, room = [], self._briefing.room // _EARLIER_SHARE
        for line in map(str, reversed(self._agreed)):
            if (room := room - tokens_in(line)) < 0:
                break
            lines.append(line)
        if lines:
            yield "\n".join(["Amendments that are settled already:", *lines])

    def _concluded(self, issue: int, finding: Finding) -> Finding:
        if issue in self._declined:
            return replace(finding, unamended=self._briefing.for_people(self._declined[issue]))
        if proposal := self._proposal_for(issue):
            return replace(finding, amendments=proposal.amendments)
        why = self._briefing.for_people(self._faults[issue])
        context().warn(f"“{finding.title}” has no amendment: {why}")
        refused = gettext(self._case.language, "No draft passed the check: {why}", why=why)
        return replace(finding, unamended=refused)

    def _unfinished(self, finding: Finding, failed: Failed) -> Finding:
        """Drafts that were not checked together are not proposed."""
        failure = failure_of(self._case, "amendments", failed.reason)
        why = gettext(
            self._case.language, "There is no amendment, because {failure}", failure=failure
        )
        return replace(finding, unfinished=why)


def _replacement(clause: Clause, change: Change, new: str) -> tuple[str, str]:
    """The clause's own words, and what replaces them, with no space lost or doubled."""
    if not (old := locate_quote(change.old, clause.text)):
        raise Unusable(f"¶{clause.id} does not have the words “{change.old}”")
    before, _, after = clause.text.partition(old)
    if old in after or (old != change.old.strip() and locate_quote(old, after)):
        raise Unusable(f"¶{clause.id} has “{old}” more than once")
    if before.endswith(" ") and (new or after)[:1] in " ,.;:)":
        return f" {old}", new
    if not (new or before) and after.startswith(" "):
        return f"{old} ", new
    return old, new


def _issue(case: CaseFile, finding: Finding) -> str:
    point = finding.points[0]
    line = f"¶{finding.clause} {point.title}" if finding.clause else point.title
    ask = point.ask or (point.standard if point.topic == TEMPLATE else "")
    wording = wording_for(case, finding)
    if wording and not is_stock(wording):
        ask = f"{ask} Use the client's wording: {adapted(case, wording)}".strip()
    return " ".join((f"{line}→{ask}" if ask else line).split())


def _shown(amendment: Amendment) -> str:
    if amendment.heading:
        return f"new beside ¶{amendment.clause} “{amendment.heading}: {amendment.new}”"
    if not amendment.old:
        return f"¶{amendment.clause} add “{amendment.new}”"
    old = amendment.old
    ends = _ENDS_SHOWN["en" if " " in old else "zh"]
    if len(old) > 2 * ends + 1:  # The contract has the rest.
        old = f"{old[:ends]}…{old[-ends:]}"
    return f"¶{amendment.clause} “{old}”→“{amendment.new}”"
