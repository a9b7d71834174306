"""Cuts a contract into the sheets that a model reads, and says what it will not read."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass

from stretto import Profile, model_profile
from stretto.documents.splitting import split_text
from stretto.teams.contract.documents.model import Clause
from stretto.teams.contract.matter import CaseFile
from stretto.teams.contract.playbook import Check
from stretto.teams.contract.search import found

# In `size`, where a page is about 3,000.
_SMALL_EXCERPT = 900
LARGEST_SHEET = 8000
LARGEST_READ_WHOLE = 200_000
BACKGROUND_SHARE = 0.5
"""The room for definitions and cited clauses, as a share of a sheet."""

_LANGUAGES = {"en": "English", "zh": "Chinese"}


@dataclass(frozen=True, kw_only=True)
class Excerpt:
    """A clause, or a part of a long one."""

    clause: int
    text: str
    lead_in: str
    leads: tuple[str, ...]
    """The playbook's checks whose search it matches."""
    counterpart: str | None
    """The template's wording, where that differs."""


@dataclass(frozen=True)
class Sheet:
    """What one request holds. Every specialist gets the same one."""

    excerpts: tuple[Excerpt, ...]


@dataclass(frozen=True)
class ClauseGroup:
    """Sheets that hold all that is read of their clauses, which can so be settled together."""

    sheets: tuple[Sheet, ...]

    @property
    def clauses(self) -> list[int]:
        return list(dict.fromkeys(e.clause for sheet in self.sheets for e in sheet.excerpts))


@dataclass(frozen=True)
class ReadingPlan:
    passages: tuple[ClauseGroup, ...]
    abridged: frozenset[int]
    """The long clauses of which the search set a part aside."""


@dataclass(frozen=True, kw_only=True)
class Briefing:
    """All but `task` is the same for each specialist, and comes first for the prefix cache."""

    party: str | None
    background: str
    clauses: str
    language: str
    task: str


def size(text: str) -> int:
    """A Chinese character costs a model about twice what a letter does, or more."""
    return 2 * len(text) - len(text.encode("ascii", "ignore"))


def sheet_size(profile: Profile) -> int:
    """The rest of the context is for the playbook, the definitions and the reply."""
    return _SMALL_EXCERPT if profile.small else min(LARGEST_SHEET, profile.context_tokens // 2)


def plan_reading(case: CaseFile, profile: Profile) -> ReadingPlan:
    clauses = [clause for clause in case.document.clauses if not clause.is_heading]
    is_long = sum(size(clause.text) for clause in clauses) > LARGEST_READ_WHOLE
    screens = not case.matter.thorough and (profile.small or is_long)
    limit, kept, abridged = sheet_size(profile), [], set()
    # A capable model that reads everything is asked every question, and needs no leads.
    checks = case.checks if screens or profile.small else {}
    for clause in clauses:
        excerpts = list(_excerpts(case, clause, limit, checks))
        if read := [e for e in excerpts if e.leads or e.counterpart or not screens]:
            kept.append(read)
        if 0 < len(read) < len(excerpts):
            abridged.add(clause.id)
    # A small model answers well about one clause at a time.
    return ReadingPlan(tuple(_packed(kept, 0 if profile.small else limit)), frozenset(abridged))


def briefing_for(case: CaseFile, excerpts: Sequence[Excerpt], task: Sequence[str]) -> Briefing:
    """Clauses are named by their place on the sheet, as a contract's numbers may repeat."""
    listed = []
    for place, excerpt in enumerate(excerpts, 1):
        lead_in = f"(under: {excerpt.lead_in}) " if excerpt.lead_in else ""
        number = case.document.clause(excerpt.clause).number
        listed.append(f"[{place}] {number} {lead_in}{excerpt.text}")
    return Briefing(
        party=case.parties.you if case.parties else None,
        background=_background(case, excerpts),
        clauses="\n\n".join(listed),
        language=_LANGUAGES[case.language],
        task="\n".join(task),
    )


def _excerpts(
    case: CaseFile, clause: Clause, limit: int, checks: Mapping[str, Check]
) -> Iterator[Excerpt]:
    lead_in, counterpart = case.references.lead_in(clause), case.differing_counterpart(clause)
    parts = filter(None, map(str.strip, split_text(clause.text, limit, size)))
    for position, part in enumerate(parts):
        above = f"{lead_in} {clause.heading}".strip() if position else lead_in
        # With its lead-in, since `(a) lost profits` says nothing by itself.
        searched = f"{above} {part}"
        leads = (
            name
            for name, check in checks.items()
            if not check.search or found(check.search, searched)
        )
        yield Excerpt(
            clause=clause.id,
            text=part,
            lead_in=above,
            leads=tuple(leads),
            counterpart=_part(counterpart.text, position, limit) if counterpart else None,
        )


def _part(text: str, position: int, limit: int) -> str:
    """Of a long counterpart, what lies about where the excerpt does."""
    return text if len(text) <= 2 * limit else text[position * limit // 2 :][: 2 * limit] or "…"


def _packed(clauses: Iterable[list[Excerpt]], limit: int) -> Iterator[ClauseGroup]:
    sheet: list[Excerpt] = []
    used = 0
    for excerpts in clauses:
        needed = sum(size(e.lead_in + e.text + (e.counterpart or "")) for e in excerpts)
        if sheet and (used + needed > limit or len(excerpts) > 1):
            yield ClauseGroup((Sheet(tuple(sheet)),))
            sheet, used = [], 0
        if len(excerpts) > 1:
            yield ClauseGroup(tuple(Sheet((excerpt,)) for excerpt in excerpts))
        else:
            sheet += excerpts
            used += needed
    if sheet:
        yield ClauseGroup((Sheet(tuple(sheet)),))


def _background(case: CaseFile, excerpts: Sequence[Excerpt]) -> str:
    clause, shown = case.document.clause, {excerpt.text for excerpt in excerpts}
    entries = (entry for e in excerpts for entry in case.references.of(clause(e.clause), e.text))
    lines, room = [], int(sheet_size(model_profile()) * BACKGROUND_SHARE)
    for id, text in dict.fromkeys(entries):
        if size(text) <= room and not any(text in excerpt for excerpt in shown):
            lines.append(f"{clause(id).citation}: {text}")
            room -= size(text)
    return "\n".join(lines)
