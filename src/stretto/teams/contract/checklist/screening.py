"""Selects, by the playbook's search terms, what a small model is asked about.

Reading is most of its time, and other words distract it, so it is shown as little as will do.
"""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, replace
from enum import IntEnum
from itertools import groupby

from stretto.documents.splitting import split_text
from stretto.teams.contract.documents.model import Clause
from stretto.teams.contract.matter import CaseFile
from stretto.teams.contract.playbook import Check, is_stock
from stretto.teams.contract.search import abridged, found, key_sentences

LONGEST_EXCERPT = 900
"""In `size`, where a page is about 3,000."""
LEADS_FOR_A_CHECK = 3
"""In one excerpt."""
_LONGEST_PASSAGE = 340
_HINTS_FOR_A_CHECK = 2


class Strength(IntEnum):
    """Which of a check's lists of terms a sentence matches."""

    NONE = 0
    HINT = 1
    SEARCH = 2
    CONCLUSIVE = 3


@dataclass(frozen=True)
class Lead:
    """A sentence that may answer a check's question with yes."""

    check: str
    strength: Strength
    sentence: str
    passage: str
    """What the model is shown."""


@dataclass(frozen=True, kw_only=True)
class Excerpt:
    """A clause, or a part of a long one."""

    clause: int
    text: str
    lead_in: str
    leads: tuple[Lead, ...]
    """For each check, the strongest first."""
    counterpart: str | None
    """The template's wording, where that differs."""


@dataclass(frozen=True)
class Selection:
    excerpts: dict[int, tuple[Excerpt, ...]]
    """By clause. One that is not here was set aside."""
    abridged: frozenset[int]
    """The clauses of which the search set a part aside."""


def size(text: str) -> int:
    """A Chinese character costs a model about twice what a letter does, or more."""
    return 2 * len(text) - len(text.encode("ascii", "ignore"))


def select(case: CaseFile) -> Selection:
    thorough = case.matter.thorough
    searches = [
        _Search(case, name, check, is_narrow=not thorough and is_stock(check.question))
        for name, check in case.checks.items()
    ]
    clauses = (clause for clause in case.document.clauses if not clause.is_heading)
    excerpts = [each for clause in clauses for each in _excerpts(case, clause, searches)]
    if not thorough:
        excerpts = list(_with_few_hints(excerpts))
    read = (e for e in excerpts if e.leads or e.counterpart or thorough)
    kept = {id: tuple(parts) for id, parts in groupby(read, lambda excerpt: excerpt.clause)}
    in_part = {e.clause for e in excerpts if not (thorough or _is_shown_whole(e))}
    return Selection(kept, frozenset(in_part & kept.keys()))


@dataclass(frozen=True)
class _Search:
    case: CaseFile
    name: str
    check: Check
    is_narrow: bool
    """One sentence answers a shipped question. A user's own may need those around it."""

    def leads(self, clause: Clause, part: str, sentences: list[str], position: int) -> list[Lead]:
        first = sentences[0]
        if not self.check.search:
            return [Lead(self.name, Strength.SEARCH, first, part)]
        strengths = {sentence: self._strength(sentence) for sentence in sentences}
        if not position and strengths[first] < Strength.SEARCH:
            strengths[first] = max(strengths[first], self._strength_in_context(clause, first))
        ranked = sorted(filter(strengths.get, sentences), key=lambda each: -strengths[each])
        strong = [each for each in ranked if strengths[each] > Strength.HINT]
        return [
            Lead(self.name, strengths[each], each, self._passage(each) if self.is_narrow else part)
            for each in strong[:LEADS_FOR_A_CHECK] or ranked[:1]
        ]

    def _strength(self, text: str) -> Strength:
        if found(self.check.search, text):
            return Strength.CONCLUSIVE if found(self.check.conclusive, text) else Strength.SEARCH
        return Strength.HINT if found(self.check.hints, text) else Strength.NONE

    def _strength_in_context(self, clause: Clause, first: str) -> Strength:
        """With what it continues, since `(a) lost profits` says nothing by itself."""
        above = self.case.references.lead_in(clause)
        if not (above or clause.heading):
            return Strength.NONE
        is_inherited = self.is_narrow and found(self.check.search, above)
        if is_inherited and clause.parent and not found(self.check.search, clause.heading):
            # A sentence that opens a list is reported once, and not again for each item.
            parent = self.case.document.clause(clause.parent)
            is_reported = not parent.is_heading and found(self.check.search, parent.text)
            return Strength.NONE if is_reported else Strength.HINT
        return min(self._strength(f"{above} {clause.heading} {first}"), Strength.SEARCH)

    def _passage(self, sentence: str) -> str:
        length = _LONGEST_PASSAGE * len(sentence) // size(sentence)
        return abridged([*self.check.search, *self.check.hints], sentence, length)


def _excerpts(case: CaseFile, clause: Clause, searches: list[_Search]) -> Iterator[Excerpt]:
    counterpart, above = case.differing_counterpart(clause), case.references.lead_in(clause)
    is_item = clause.parent and not case.document.clause(clause.parent).is_heading
    lead_in = f"{above} {clause.heading}".strip() if is_item else clause.heading or above
    parts = filter(None, map(str.strip, split_text(clause.text, LONGEST_EXCERPT, size)))
    for position, part in enumerate(parts):
        sentences = key_sentences((), part, clause)
        leads = (lead for s in searches for lead in s.leads(clause, part, sentences, position))
        yield Excerpt(
            clause=clause.id,
            text=part,
            lead_in=lead_in,
            leads=tuple(leads),
            counterpart=_part(counterpart.text, position) if counterpart else None,
        )


def _with_few_hints(excerpts: list[Excerpt]) -> Iterator[Excerpt]:
    """Most come to nothing, so only a few are followed up, for a check that has no other lead."""
    leads = [lead for excerpt in excerpts for lead in excerpt.leads]
    known = {lead.check for lead in leads if lead.strength > Strength.HINT}
    taken: Counter[str] = Counter()

    def is_followed(lead: Lead) -> bool:
        if lead.check in known:
            return lead.strength > Strength.HINT
        taken[lead.check] += 1
        return taken[lead.check] <= _HINTS_FOR_A_CHECK

    return (replace(e, leads=tuple(filter(is_followed, e.leads))) for e in excerpts)


def _is_shown_whole(excerpt: Excerpt) -> bool:
    asked = (lead for lead in excerpt.leads if lead.strength < Strength.CONCLUSIVE)
    return bool(excerpt.counterpart) or any(lead.passage == excerpt.text for lead in asked)


def _part(text: str, position: int) -> str:
    """Of a long counterpart, what lies about where the excerpt does."""
    limit = LONGEST_EXCERPT
    return text if len(text) <= 2 * limit else text[position * limit // 2 :][: 2 * limit] or "…"
