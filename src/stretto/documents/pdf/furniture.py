"""Running heads, footers, page numbers and watermarks: what is on the pages but not in the text.

A header that stays is a nuisance, but a clause that goes is never reviewed. So a line must
repeat, in the same place, apart from the text, and not look like a term.
"""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

from stretto.documents.clauses.markers import starts_with_number
from stretto.documents.pdf.layout import Line, Page

_EDGE_LINES = 5
_MARGIN, _WIDE_MARGIN = 0.085, 0.16
"""As shares of the page's height."""
_DIGITS = re.compile(r"\d{1,9}")
_PAGE_NUMBER = re.compile(
    r"(page[-–—]?\d+[-–—]?((of|/)\d+)?|[-–—]\d{1,4}[-–—]|第\d+页[,，/]?(共\d+页)?|共\d+页[,，/]?第\d+页)",
    re.IGNORECASE,
)
_BARE_NUMBER = re.compile(r"(?:[A-Z]-|\[)?(\d{1,4})(?:(?:of|/)\d+|\])?")
_ROMAN_NUMBER = re.compile(r"-?[ivx]{1,5}-?")
_OBLIGES = re.compile(r"\b(shall|must|will|may|agrees?|is|are)\b|应|不得|须|有权", re.IGNORECASE)


@dataclass(frozen=True)
class _Edge:
    """One of the first or last lines of a page."""

    line: Line
    is_top: bool
    inset: float
    """Points from the nearest edge of the paper."""
    share: float
    is_outermost: bool
    is_apart: bool


def without_furniture(pages: Sequence[Page]) -> list[Page]:
    sizes = Counter[int]()
    for line in (line for page in pages for line in page.lines):
        sizes[round(line.size)] += len(line.text)
    body_size = max(sizes, key=sizes.__getitem__, default=0)
    edges = [edge for page in pages for is_top in (True, False) for edge in _edges(page, is_top)]
    furniture = {*_page_numbers(edges), *_running(edges, len(pages), body_size)}
    asides = Counter(_shape(aside) for page in pages for aside in set(page.asides))
    return [
        replace(
            page,
            lines=tuple(line for line in page.lines if _stays(line, furniture)),
            asides=tuple(
                aside for aside in page.asides if asides[_shape(aside)] <= max(1, len(pages) / 2)
            ),
        )
        for page in pages
    ]


def _stays(line: Line, furniture: set[Line]) -> bool:
    # A filing that was paginated twice has its first page numbers in the middle of its pages.
    return line not in furniture and not _PAGE_NUMBER.fullmatch(line.text.replace(" ", ""))


def _edges(page: Page, is_top: bool) -> Iterator[_Edge]:
    def inset(line: Line) -> float:
        return line.baseline if is_top else page.height - line.baseline

    lines = sorted(page.lines, key=inset)[: _EDGE_LINES + 1]
    zone = _WIDE_MARGIN * page.height
    # The lines that have a clear gap, or nothing, between them and the page's text.
    apart = max(
        (
            index + 1
            for index, (line, inner) in enumerate(zip(lines, [*lines[1:], None], strict=False))
            if index < _EDGE_LINES
            and inset(line) < zone
            and (inner is None or inset(inner) - inset(line) > 1.6 * line.size)
        ),
        default=0,
    )
    for index, line in enumerate(lines[:_EDGE_LINES]):
        share = inset(line) / page.height
        yield _Edge(line, is_top, inset(line), share, line.is_level_with(lines[0]), index < apart)


def _page_numbers(edges: Sequence[_Edge]) -> Iterator[Line]:
    """Bare numbers that count the pages. On a page that ends early, one follows the text."""
    by_offset = defaultdict[int, list[_Edge]](list)
    for edge in edges:
        if not (edge.is_outermost or (edge.is_apart and edge.share < _MARGIN)):
            continue
        text = edge.line.text.replace(" ", "")
        if match := _BARE_NUMBER.fullmatch(text):
            by_offset[int(match[1]) - edge.line.page].append(edge)
        elif _ROMAN_NUMBER.fullmatch(text):
            yield edge.line
    for offset, found in by_offset.items():
        counts_pages = offset == 0 or len({edge.line.page for edge in found}) > 1
        yield from (e.line for e in found if counts_pages or (e.is_apart and e.share < _MARGIN))


def _running(edges: Sequence[_Edge], pages: int, body_size: int) -> Iterator[Line]:
    alike = defaultdict[tuple[bool, str], list[_Edge]](list)
    for edge in edges:
        if edge.is_apart and not _looks_like_a_term(edge, body_size):
            alike[edge.is_top, _shape(edge.line.text)].append(edge)
    for group in alike.values():
        # Alternate pages may have different heads, so the match may be two pages on.
        repeats = {
            edge
            for index, first in enumerate(group)
            for second in group[index + 1 : index + 3]
            if _repeats(first, second)
            for edge in (first, second)
        }
        is_usual = len(repeats) >= 0.4 * pages
        for edge in repeats:
            if edge.share < _MARGIN or is_usual or edge.line.size < 0.9 * body_size:
                yield edge.line


def _looks_like_a_term(edge: _Edge, body_size: int) -> bool:
    line = edge.line
    is_sentence = line.text.endswith((".", ";", "。", "；"))
    if starts_with_number(line.text) and (is_sentence or edge.share > _MARGIN):
        return line.size > 0.9 * body_size or is_sentence
    if line.size < 0.95 * body_size:
        return False
    if edge.share < _MARGIN:
        return is_sentence and bool(_OBLIGES.search(line.text))
    return is_sentence or bool(_OBLIGES.search(line.text)) or line.text.endswith((":", "：", "__"))


def _repeats(first: _Edge, second: _Edge) -> bool:
    """Whether they stand in one place, and differ only in numbers that count the pages."""
    turns = second.line.page - first.line.page
    if not turns or abs(first.inset - second.inset) > first.line.size:
        return False
    before, after = (map(int, _DIGITS.findall(edge.line.text)) for edge in (first, second))
    steps = {b - a for a, b in zip(before, after, strict=True)}
    # Schedule 1 and Schedule 2 count the pages too, if each takes one.
    is_title = starts_with_number(first.line.text) and len(_DIGITS.findall(first.line.text)) == 1
    is_small_print = first.share < _MARGIN and not first.is_top
    return steps <= ({0} if is_title and not is_small_print else {0, turns})


def _shape(text: str) -> str:
    return _DIGITS.sub("0", text).replace(" ", "")
