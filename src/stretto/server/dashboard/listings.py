"""Lays a report out around the text that it is about, a page at a time."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import groupby

from stretto.report import Block, Document, Finding, Listing, Row, Section
from stretto.report.document import findings_in, spans
from stretto.server.dashboard.rendering import Page

ROWS_IN_A_PAGE = 2500
# What counts as one more row.
CHARACTERS_IN_A_ROW, ROWS_IN_A_FINDING = 200, 25
MAX_INDEXED = 200
MAX_CODE_LINE = 2000


@dataclass(frozen=True)
class Part:
    """The rows of a listing that are on one page."""

    listing: Listing
    anchor: str
    rows: Sequence[Row]
    added: int
    removed: int


@dataclass(frozen=True)
class Layout:
    before: Document
    """The verdict, and all that the report says besides its findings, unless it is folded."""
    parts: Page[Part]
    after: Document
    sections: Sequence[tuple[Section, Sequence[Finding]]]
    """The index. It has the first `MAX_INDEXED` findings."""
    files: Sequence[tuple[Listing, str]]
    pages: dict[str, int]
    """By a finding's id or a listing's anchor, the page that it is on."""
    folded: frozenset[str]
    """The findings that the report itself folds away."""


def lay_out(document: Document, listings: Sequence[Listing], number: int) -> Layout:
    sections = [b for b in document.blocks if isinstance(b, Section) and any(findings_in([b]))]
    placed = {f.id for listing in listings for row in listing.rows for f in row.findings}
    # Such as a missing clause. They follow the text, so that they are paged and indexed with it.
    unplaced = (
        Listing(title, [Row("", findings=[finding]) for finding in rest], "cards")
        for title, found in _findings_by_title(document)
        if (rest := [finding for finding in found if finding.id not in placed])
    )
    everything = [*listings, *unplaced]
    paged = list(_paged(everything))
    pages = {f"file-{position}": page for page, position, _ in reversed(paged)}
    pages |= {finding.id: page for page, _, row in paged for finding in row.findings}
    last = paged[-1][0] if paged else 1
    number = min(max(number, 1), last)
    parts = [
        _part(everything[position], position, [row for *_, row in rows])
        for position, rows in groupby((each for each in paged if each[0] == number), lambda e: e[1])
    ]
    blocks = document.showing(()).blocks
    before = [b for b in blocks if not _is_folded(b) and not _is_empty(b)]
    after = [b for b in blocks if _is_folded(b) and not _is_empty(b)]
    return Layout(
        before=replace(document, blocks=before, patch=""),
        parts=Page(parts, number, last, 0, len(paged)),
        after=replace(document, blocks=after, verdict=None),
        sections=list(_index(sections)),
        files=[(each, f"file-{n}") for n, each in enumerate(listings) if f"file-{n}" in pages],
        pages=pages,
        folded=frozenset(f.id for s in sections if s.is_folded for f in findings_in([s])),
    )


def _findings_by_title(document: Document) -> Iterator[tuple[str, list[Finding]]]:
    for title, blocks in groupby(document.blocks, lambda block: getattr(block, "title", "")):
        yield title, list(findings_in(list(blocks)))


def _paged(listings: Sequence[Listing]) -> Iterator[tuple[int, int, Row]]:
    """Each row, after its page and its listing's position."""
    page = size = 0
    for position, listing in enumerate(listings):
        for row in listing.rows:
            if listing.kind == "code" and isinstance(row.text, str):
                row = replace(row, text=_clipped(row.text)) if row.text[MAX_CODE_LINE:] else row
            if not page or size >= ROWS_IN_A_PAGE:
                page, size = page + 1, 0
            length = sum(len(span.text) for span in spans(row.text))
            size += 1 + length // CHARACTERS_IN_A_ROW + ROWS_IN_A_FINDING * len(row.findings)
            yield page, position, row


def _clipped(line: str) -> str:
    return f"{line[:MAX_CODE_LINE]}… ({len(line) - MAX_CODE_LINE:,} more characters)"


def _part(listing: Listing, position: int, rows: Sequence[Row]) -> Part:
    kinds = Counter(row.kind for row in listing.rows)
    return Part(listing, f"file-{position}", rows, kinds["added"], kinds["removed"])


def _index(sections: Sequence[Section]) -> Iterator[tuple[Section, list[Finding]]]:
    room = MAX_INDEXED
    for section in sections:
        found = list(findings_in([section]))[:room]
        room -= len(found)
        yield section, found


def _is_folded(block: Block) -> bool:
    return isinstance(block, Section) and block.is_folded


def _is_empty(block: Block) -> bool:
    return isinstance(block, Section) and not block.blocks
