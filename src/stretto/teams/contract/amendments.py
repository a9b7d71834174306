"""The fourth specialist drafts from the settled conclusion, and code holds it to that."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cache
from typing import Literal

from pydantic import BaseModel, Field

from stretto import Agent, context
from stretto.report.translation import gettext
from stretto.teams.contract.matter import CaseFile
from stretto.teams.contract.passages import Briefing, Excerpt, briefing_for
from stretto.teams.contract.playbook import TEMPLATE
from stretto.teams.contract.report import Amendment, Finding, Point
from stretto.teams.contract.search import key_sentences, locate_quote
from stretto.teams.contract.settlement import Settlement
from stretto.teams.contract.specialists import ask_choice, prompt
from stretto.teams.contract.template import words
from stretto.teams.settings import temperature_for

DRAFTS = 2
_MAX_EXCERPTS = 2
_TOO_WEAK = "it was too light for this risk; change what the clause does, not how it reads"


class ProposedChange(BaseModel):
    old: str
    new: str


class DraftReply(BaseModel):
    changes: list[ProposedChange]
    effect: Literal["changes the substance", "only rewords", "none needed"]
    reason: str = Field(description="one or two sentences")


@dataclass(frozen=True)
class AmendmentRequest:
    finding: Finding
    excerpts: tuple[Excerpt, ...]
    """What was read of its clause."""


@dataclass(frozen=True)
class Drafter:
    case: CaseFile
    is_small: bool
    """A small model cannot be trusted to write contract text, so it only places the playbook's."""

    async def amend(self, request: AmendmentRequest) -> Finding:
        """Draft an amendment that answers the settled risk."""
        finding, excerpts = request.finding, request.excerpts
        points = [point for point in finding.points if point.severity != "low"]
        if not self.is_small:
            finding = await self._drafted(finding, points, excerpts)
        if finding.amendments:
            return finding
        standard = [a for point in points if (a := await self._standard(point, excerpts))]
        return replace(finding, amendments=tuple(_without_overlaps(standard, self._text(excerpts))))

    async def _drafted(
        self, finding: Finding, points: Sequence[Point], excerpts: Sequence[Excerpt]
    ) -> Finding:
        quoted = [
            e for e in excerpts if any(p.quote in e.text or e.text in p.quote for p in points)
        ]
        task, text = [_described(point) for point in points], self._text(excerpts)
        for _ in range(DRAFTS):
            drafter = _drafter(temperature_for())
            draft = await drafter(briefing_for(self.case, quoted[:_MAX_EXCERPTS], task))
            if _is_too_weak(draft, finding):
                settlement = Settlement(self.case, self.case.document.clause(excerpts[0].clause))
                dissent = await settlement.overrule_weak_amendment(finding)
                finding = replace(
                    finding, dissent=tuple(dict.fromkeys([*finding.dissent, dissent]))
                )
                objection: str | None = _TOO_WEAK
            elif not (objection := self._objection(draft, text)):
                return replace(
                    finding, amendments=tuple(_without_overlaps(_amendments(draft, text), text))
                )
            task.append(f"An earlier draft was refused, because {objection}.")
        context().warn(f"the model's drafts for {finding.number} were refused: {objection}")
        return finding

    def _objection(self, draft: DraftReply, text: str) -> str | None:
        if any(
            change.old.strip() and not locate_quote(change.old, text) for change in draft.changes
        ):
            return "it changed words that are not in the clause"
        if any(map(self.case.statutes.unknown_in, [draft.reason, *(c.new for c in draft.changes)])):
            return "it cited a law that the playbook does not hold"
        return None

    async def _standard(self, point: Point, excerpts: Sequence[Excerpt]) -> Amendment | None:
        case, language = self.case, self.case.document.language
        if point.topic == TEMPLATE and point.standard:
            reason = gettext(case.language, "This restores the wording of our template.")
            return Amendment(old=point.quote, new=point.standard, reason=reason, by="template")
        if (rule := case.rules.get(point.topic)) and rule.wording:
            return Amendment(
                old="", new=rule.wording(language), reason=point.message, by="playbook"
            )
        standard = topic.standard if (topic := case.topics.get(point.topic)) else None
        if not (standard and standard.wording):
            return None
        old = await self._sentence_to_replace(point, excerpts) if standard.how == "replace" else ""
        reason = standard.position(case.language)
        return Amendment(old=old, new=standard.wording(language), reason=reason, by="playbook")

    async def _sentence_to_replace(self, point: Point, excerpts: Sequence[Excerpt]) -> str:
        excerpt = next(excerpt for excerpt in excerpts if point.quote in excerpt.text)
        topic, clause = self.case.topics[point.topic], self.case.document.clause(excerpt.clause)
        if not self.is_small:
            whole = (s for s in key_sentences((), excerpt.text, clause) if point.quote in s)
            return next(whole, point.quote)
        if len(candidates := key_sentences(topic.search, excerpt.text, clause)) == 1:
            return candidates[0]
        numbered = {str(place): sentence for place, sentence in enumerate(candidates, 1)}
        question = prompt("sentence").format(
            sentences="\n".join(f"{place}. {sentence}" for place, sentence in numbered.items()),
            question=topic.question(self.case.document.language),
        )
        return numbered[await ask_choice("amendments", excerpt, question, tuple(numbered))]

    def _text(self, excerpts: Sequence[Excerpt]) -> str:
        return self.case.document.clause(excerpts[0].clause).text


@cache
def _drafter(temperature: float | None) -> Agent[Briefing, DraftReply]:
    return Agent(
        "amendments",
        prompt("counsel"),
        input=Briefing,
        output=DraftReply,
        prompt=prompt("sheet") + prompt("amendments"),
        temperature=temperature,
    )


def _described(point: Point) -> str:
    aim = f" Aim for: {point.standard}" if point.standard else ""
    return f"- {point.title} ({point.severity} risk): {point.message}{aim}"


def _is_too_weak(draft: DraftReply, finding: Finding) -> bool:
    if draft.effect == "none needed" or all(words(c.old) == words(c.new) for c in draft.changes):
        return True
    return draft.effect == "only rewords" and finding.severity in ("critical", "high")


def _amendments(draft: DraftReply, text: str) -> Iterator[Amendment]:
    for change in draft.changes:
        old, new = locate_quote(change.old, text) or "", change.new.strip()
        if old != new:
            yield Amendment(old=old, new=new, reason=draft.reason, by="model")


def _without_overlaps(amendments: Iterable[Amendment], text: str) -> Iterator[Amendment]:
    """Of two that change the same words the first is kept, as its point is more severe."""
    taken: list[range] = []
    for amendment in dict.fromkeys(amendments):
        span = range(start := text.find(amendment.old), start + len(amendment.old))
        if not any(span.start < other.stop and other.start < span.stop for other in taken if span):
            taken += [span] if span else []
            yield amendment
