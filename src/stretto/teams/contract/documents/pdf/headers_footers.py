"""Removes headers, footers, page numbers, line numbers and watermarks.

A header that is kept is a nuisance, but a clause that is removed is never reviewed. So a line must
stand apart from the text and not look like a term. It must also repeat in the same place, or be in
the margin and show in some other way that it belongs there.
"""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import pairwise

from stretto.teams.contract.documents.lines import LEGEND, ends_sentence, starts_with_number
from stretto.teams.contract.documents.pdf.layout import CHINESE, Page, PdfLine, Span

_EDGE_LINES = 5
_MARGIN, _WIDE_MARGIN = 0.085, 0.16
"""As shares of the page's height."""
_DIGITS = re.compile(r"\d{1,9}")
_PAGE_NUMBER = re.compile(
    r"(page[-–—]?\d+[-–—]?((of|/)\d+)?|[-–—]\d{1,4}[-–—]|第\d+[页頁][,，/]?(共\d+[页頁])?|共\d+页[,，/]?第\d+页)",
    re.IGNORECASE,
)
_BARE_NUMBER = re.compile(r"(?:[A-Z]-|\[)?(\d{1,4})(?:(?:of|/)\d+|\])?")
_ROMAN_NUMBER = re.compile(r"-?[ivx]{1,5}-?")
_OBLIGES = re.compile(r"\b(shall|must|will|agrees?)\b|应|不得|须|有权", re.IGNORECASE)


def without_headers_footers(pages: Sequence[Page]) -> list[Page]:
    sizes = Counter[int]()
    for line in (line for page in pages for line in page.lines):
        sizes[round(line.size)] += len(line.text)
    body_size = max(sizes, key=sizes.__getitem__, default=0)
    edges = [edge for page in pages for is_top in (True, False) for edge in _edges(page, is_top)]
    running = {*_page_numbers(edges), *_running(edges, len(pages), body_size)}
    running |= {*_in_margins(edges, running, body_size), *_watermarks(pages, body_size)}
    asides = Counter(_shape(aside) for page in pages for aside in set(page.asides))
    return [
        replace(
            page,
            lines=tuple(line for line in page.lines if _stays(line, running)),
            asides=tuple(
                aside
                for aside in page.asides
                if asides[_shape(aside)] <= max(1, len(pages) / 2) and not _is_legend(aside)
            ),
        )
        for page in pages
    ]


def without_line_numbers(pages: Sequence[Page]) -> list[Page]:
    """They count in even steps down the left edge, and some stand in the middle of sentences."""
    found = [_numbers_at_edge(page) for page in pages]
    proven = [
        numbers[0].right
        for page, numbers in zip(pages, found, strict=True)
        if len(numbers) >= 3 and _interrupt(numbers, _without(page, numbers))
    ]
    edges = {round(right) + step for right in proven for step in range(-3, 4)}
    return [
        _without(page, numbers) if numbers and round(numbers[0].right) in edges else page
        for page, numbers in zip(pages, found, strict=True)
    ]


def _numbers_at_edge(page: Page) -> list[Span]:
    firsts = sorted((line.spans[0] for line in page.lines), key=lambda span: span.baseline)
    numbers = [span for span in firsts if re.fullmatch(r"\d{1,5}", span.text)]
    edge = min((number.right for number in numbers), default=0)
    numbers = [number for number in numbers if number.left < edge]
    if not numbers or len({int(b.text) - int(a.text) for a, b in pairwise(numbers)}) > 1:
        return []
    beside = (s for s in firsts if numbers[0].baseline <= s.baseline <= numbers[-1].baseline)
    return numbers if sum(span.left < edge for span in beside) == len(numbers) else []


def _without(page: Page, numbers: Sequence[Span]) -> Page:
    dropped = set(numbers)
    rest = (replace(line, spans=line.spans[line.spans[0] in dropped :]) for line in page.lines)
    return replace(page, lines=tuple(line for line in rest if line.spans))


def _interrupt(numbers: Sequence[Span], page: Page) -> bool:
    """Whether they stand where sentences wrap, as those of clauses and of a table's rows do not."""
    right = max((line.right for line in page.lines), default=0)
    wraps = {
        round(b.baseline) + step
        for a, b in pairwise(sorted(page.lines, key=lambda line: line.baseline))
        if len(a.spans) == 1 and a.right > 0.85 * right and not ends_sentence(a.text)
        if b.text[0].islower() or (CHINESE.match(b.text) and "，" in a.text)
        for step in range(-3, 4)
    }
    return sum(round(number.baseline) in wraps for number in numbers) >= max(2, len(numbers) / 5)


def removed_text(before: Sequence[Page], after: Sequence[Page]) -> list[str]:
    """The words that were removed, once for all pages. Small print may hold a term."""
    texts: dict[str, str] = {}
    for whole, left in zip(before, after, strict=True):
        kept = {*(line.text for line in left.lines), *left.asides}
        for text in (*(line.text for line in whole.lines), *whole.asides):
            bare = text.replace(" ", "")
            is_number = any(n.fullmatch(bare) for n in (_PAGE_NUMBER, _BARE_NUMBER, _ROMAN_NUMBER))
            if text not in kept and not is_number:
                texts.setdefault(_shape(text), text)
    return list(texts.values())


@dataclass(frozen=True)
class _Edge:
    """One of the first or last lines of a page."""

    line: PdfLine
    passage: str
    """Its text, with that of the lines that are set close to it."""
    is_top: bool
    inset: float
    """Points from the nearest edge of the paper."""
    share: float
    is_outermost: bool
    is_apart: bool
    is_alone: bool
    """Whether more than the gap between paragraphs parts its passage from the page's text."""


def _stays(line: PdfLine, running: set[PdfLine]) -> bool:
    # A filing that was paginated twice has its first page numbers in the middle of its pages.
    return line not in running and not _PAGE_NUMBER.fullmatch(line.text.replace(" ", ""))


def _edges(page: Page, is_top: bool) -> Iterator[_Edge]:
    def inset(line: PdfLine) -> float:
        return line.baseline if is_top else page.height - line.baseline

    lines = sorted(page.lines, key=inset)[: _EDGE_LINES + 1]
    groups: list[list[PdfLine]] = []
    for line in lines:
        if not groups or inset(line) - inset(groups[-1][-1]) > 1.6 * groups[-1][-1].size:
            groups.append([])
        groups[-1].append(line)
    for group, inner in zip(groups, [*groups[1:], None], strict=False):
        is_alone = inner is not None and inset(inner[0]) - inset(group[-1]) > 2.4 * inner[0].size
        # The group with the last of these lines may run on into the page.
        ends = group is not groups[-1] or len(lines) <= _EDGE_LINES
        is_apart = ends and inset(group[-1]) < _WIDE_MARGIN * page.height
        downwards = group if is_top else group[::-1]
        for line in group:
            passage = " ".join(other.text for other in downwards) if is_apart else line.text
            share, is_outermost = inset(line) / page.height, line.is_level_with(lines[0])
            yield _Edge(line, passage, is_top, inset(line), share, is_outermost, is_apart, is_alone)


def _page_numbers(edges: Sequence[_Edge]) -> Iterator[PdfLine]:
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


def _running(edges: Sequence[_Edge], pages: int, body_size: int) -> Iterator[PdfLine]:
    alike = defaultdict[tuple[bool, str], list[_Edge]](list)
    for edge in edges:
        if not _looks_like_a_term(edge, body_size):
            alike[edge.is_top, _shape(edge.line.text)].append(edge)
    for group in alike.values():
        repeats = _repeating([edge for edge in group if edge.is_apart])
        is_usual = len(repeats) >= 0.4 * pages
        if group[0].line.size > 1.3 * body_size:
            # Large type is a title, and stays at least where it first stands.
            yield from (edge.line for edge in repeats[1:] if is_usual)
        elif is_usual:
            # A known head may stand a little lower on one page, or closer to the text.
            texts = {edge.line.text for edge in repeats}
            yield from (edge.line for edge in repeats)
            yield from (
                e.line for e in group if e.line.text in texts and (e.is_apart or e.share < _MARGIN)
            )
        else:
            yield from (
                e.line for e in repeats if e.share < _MARGIN or e.line.size < 0.9 * body_size
            )


def _in_margins(edges: Sequence[_Edge], running: set[PdfLine], body_size: int) -> Iterator[PdfLine]:
    """Headers and footers that do not repeat: those of a first page, a schedule or a lone page."""
    places = {(e.is_top, round(e.inset)) for e in edges if e.line in running and e.share < _MARGIN}
    for edge in edges:
        if not edge.is_apart or edge.share >= _MARGIN or edge.line.size > 1.1 * body_size:
            continue
        if _OBLIGES.search(edge.passage) or starts_with_number(edge.passage):
            continue
        is_in_place = edge.line.size < 0.9 * body_size or (edge.is_top, round(edge.inset)) in places
        is_label = is_in_place and edge.is_alone and not ends_sentence(edge.passage)
        if is_label or _is_legend(edge.passage):
            yield edge.line


def _watermarks(pages: Sequence[Page], body_size: int) -> Iterator[PdfLine]:
    """Very large type that is level, and stands in one place on most pages or over their text."""
    alike = defaultdict[tuple[str, int], list[PdfLine]](list)
    for page in pages:
        for line in (line for line in page.lines if line.size > 2.5 * body_size > 0):
            alike[line.text, round(line.baseline)].append(line)
            top = line.baseline - 0.7 * line.size
            under = (each for each in page.lines if top < each.baseline < line.baseline)
            is_over_text = len(line.text) > 3 and any(each.is_above(line) for each in under)
            if LEGEND.fullmatch(line.text) or (is_over_text and line.text.count(" ") < 4):
                yield line
    for lines in alike.values():
        yield from lines if len(lines) > max(2, len(pages) / 2) else ()


def _is_legend(text: str) -> bool:
    is_sentence = ends_sentence(text) and len(text) > 60
    return bool(LEGEND.search(text)) and not (is_sentence or _OBLIGES.search(text))


def _repeating(edges: Sequence[_Edge]) -> list[_Edge]:
    # The match may be two on, where a line stands twice on a page or pages alternate.
    pairs = (pair for step in (1, 2) for pair in zip(edges, edges[step:], strict=False))
    found = {edge for pair in pairs if _repeats(*pair) for edge in pair}
    return [edge for edge in edges if edge in found]


def _looks_like_a_term(edge: _Edge, body_size: int) -> bool:
    is_sentence = edge.passage.endswith((".", ";", "。", "；"))
    is_numbered = starts_with_number(edge.passage)
    if LEGEND.search(edge.passage) and not (is_numbered or _OBLIGES.search(edge.passage)):
        return False
    if edge.line.size < 0.95 * body_size:
        return is_numbered and is_sentence
    obliges = bool(_OBLIGES.search(edge.passage))
    if edge.share < _MARGIN:
        return is_sentence and (is_numbered or obliges)
    return is_sentence or is_numbered or obliges or edge.passage.endswith((":", "：", "__"))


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
