"""Selects, by the playbook's search terms, the excerpts that a small model is asked about."""

from collections.abc import Iterator
from dataclasses import dataclass

from stretto.documents.splitting import split_text
from stretto.teams.contract.documents.model import Clause
from stretto.teams.contract.matter import CaseFile
from stretto.teams.contract.search import found

LONGEST_EXCERPT = 900
"""In `size`, where a page is about 3,000."""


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
class Selection:
    excerpts: dict[int, tuple[Excerpt, ...]]
    """By clause. One that is not here was set aside."""
    abridged: frozenset[int]
    """The long clauses of which the search set a part aside."""


def size(text: str) -> int:
    """A Chinese character costs a model about twice what a letter does, or more."""
    return 2 * len(text) - len(text.encode("ascii", "ignore"))


def select(case: CaseFile) -> Selection:
    kept, abridged = {}, set()
    for clause in case.document.clauses:
        excerpts = [] if clause.is_heading else list(_excerpts(case, clause))
        if read := [e for e in excerpts if e.leads or e.counterpart or case.matter.thorough]:
            kept[clause.id] = tuple(read)
        if 0 < len(read) < len(excerpts):
            abridged.add(clause.id)
    return Selection(kept, frozenset(abridged))


def _excerpts(case: CaseFile, clause: Clause) -> Iterator[Excerpt]:
    lead_in, counterpart = case.references.lead_in(clause), case.differing_counterpart(clause)
    parts = filter(None, map(str.strip, split_text(clause.text, LONGEST_EXCERPT, size)))
    for position, part in enumerate(parts):
        above = f"{lead_in} {clause.heading}".strip() if position else lead_in
        # With its lead-in, since `(a) lost profits` says nothing by itself.
        searched = f"{above} {part}"
        leads = (
            name
            for name, check in case.checks.items()
            if not check.search or found(check.search, searched)
        )
        yield Excerpt(
            clause=clause.id,
            text=part,
            lead_in=above,
            leads=tuple(leads),
            counterpart=_part(counterpart.text, position) if counterpart else None,
        )


def _part(text: str, position: int) -> str:
    """Of a long counterpart, what lies about where the excerpt does."""
    limit = LONGEST_EXCERPT
    return text if len(text) <= 2 * limit else text[position * limit // 2 :][: 2 * limit] or "…"
