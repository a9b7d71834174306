"""Joins a PDF's lines into paragraphs, across columns and pages. A PDF records only lines."""

import re
from collections import Counter, defaultdict, deque
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import accumulate, pairwise
from statistics import median

from stretto.teams.contract.documents.lines import (
    Marker,
    ends_in_reference,
    ends_sentence,
    joined,
    marker_at,
    separator,
    starts_with_number,
)
from stretto.teams.contract.documents.model import Block
from stretto.teams.contract.documents.pdf.layout import (
    BULLET,
    CHINESE,
    TICK_BOX,
    Column,
    Page,
    PdfLine,
    in_reading_order,
)

_FOOTNOTE = re.compile(r"(\d{1,2}|[*†]{1,3}) ?(?=[A-Z\u3400-\u9fff])")

# No paragraph ends with one of these.
_UNFINISHED = re.compile(r"(\b(the|an|of|any|such|this|in|under|with)|[，、])$")
_UNBREAKABLE = re.compile(r"[\u3400-\u9fff][，。；：、）》”]*|[（《“]?[^\s\u3400-\u9fff-]*-?")
_RUN_IN_ITEM = re.compile(r"(?<= )\(\w{1,4}\) ")
_RUN_IN_FROM = 10
"""An item nearer to the start than this is the paragraph's own number, as in "7.1 (a)"."""
_NEARBY = 4

_SOFT_HYPHEN = "\xad"
_WORD = re.compile(r"[a-z]+")
_PAIR = re.compile(r"(?<![a-z])(?=([a-z]+-[a-z]+))")
_BROKEN = re.compile(r"(?<![A-Za-z])([A-Za-z]+)-\n([A-Za-z]+)")
_STARTS_COMPOUNDS = frozenset(
    "non self third cross well twenty thirty forty fifty sixty seventy eighty ninety".split()
)
_ENDS_COMPOUNDS = frozenset("free based related party term year month day up in out of".split())
_LARGE_VOCABULARY = 400


def blocks_of(pages: Sequence[Page]) -> Iterator[Block]:
    lines: list[PdfLine] = []
    notes: deque[Block] = deque()
    for page in pages:
        body, footnotes = _footnotes_apart(in_reading_order(page))
        lines += body
        notes += footnotes
        notes += (Block(aside, "text box", page=page.number) for aside in page.asides)
    recognised = {page.number for page in pages if page.recognised}
    for block in _paragraphs(pages, lines, notes):
        on = range(block.page or 0, (block.page or 0) + len(block.turns) + 1)
        yield replace(block, recognised=not recognised.isdisjoint(on))


def _paragraphs(
    pages: Sequence[Page], lines: Sequence[PdfLine], notes: deque[Block]
) -> Iterator[Block]:
    hyphens = _Hyphens(line.text for line in lines)
    for paragraph in _Breaks(pages, lines).paragraphs():
        # A page's notes wait for the end of the paragraph that runs over to the next page.
        while notes and (notes[0].page or 0) < paragraph[0].page:
            yield notes.popleft()
        if (block := _block(paragraph, hyphens)).text:
            yield block
    yield from notes


def _footnotes_apart(lines: list[PdfLine]) -> tuple[list[PdfLine], list[Block]]:
    """Footnotes are the small lines that end a page, from the first that has a mark."""
    start = len(lines)
    small = 0.9 * median(line.size for line in lines) if lines else 0
    while start and lines[start - 1].size < small:
        start -= 1
    while start < len(lines) and not _FOOTNOTE.match(lines[start].text):
        start += 1
    notes: list[Block] = []
    for line in lines[start:]:
        if mark := _FOOTNOTE.match(line.text):
            notes.append(Block(line.text[mark.end() :], "footnote", mark[1], page=line.page))
        else:
            notes[-1] = replace(notes[-1], text=joined(notes[-1].text, line.text))
    return lines[:start], notes


class _Hyphens:
    """Decides by how the document spells the word elsewhere."""

    def __init__(self, lines: Iterable[str]) -> None:
        text = "\n".join(lines).lower()
        whole = _BROKEN.sub(" ", text)
        self._known = {*_WORD.findall(whole), *_PAIR.findall(whole)}
        # Most word processors break no words. If a long text does, it also has one of them whole.
        self._breaks_words = len(self._known) < _LARGE_VOCABULARY or any(
            head + tail in self._known for head, tail in _BROKEN.findall(text)
        )

    def ended(self, line: str, following: str) -> str:
        """The line, as it stands before the next one in running text."""
        if line.endswith(_SOFT_HYPHEN):
            return line[:-1]
        space = separator(line, following)
        broken = not space and _BROKEN.search(f"{line[-40:]}\n{following[:40]}")
        return line[:-1] if broken and not self._is_compound(broken[1], broken[2]) else line + space

    def _is_compound(self, head: str, tail: str) -> bool:
        if not self._breaks_words or (head[-1].islower() and tail[0].isupper()):
            return True
        head, tail = head.lower(), tail.lower()
        if f"{head}-{tail}" in self._known:
            return True
        if head + tail in self._known:
            return False
        are_words = len(head) > 3 and head in self._known and tail in self._known
        return are_words or head in _STARTS_COMPOUNDS or tail in _ENDS_COMPOUNDS


def _block(lines: Sequence[PdfLine], hyphens: _Hyphens) -> Block:
    texts = [line.text for line in lines]
    if bullet := BULLET.match(texts[0]):
        texts[0] = texts[0][bullet.end() :]
    parts = [*(hyphens.ended(a, b) for a, b in pairwise(texts)), texts[-1]]
    parts = [part.replace(_SOFT_HYPHEN, "") for part in parts]
    offsets = accumulate(map(len, parts))
    turns = (at for at, (a, b) in zip(offsets, pairwise(lines), strict=False) if a.page != b.page)
    return Block("".join(parts), page=lines[0].page, turns=tuple(turns))


class _Breaks:
    """Learns a document's margins and line spacing, and judges its lines by them."""

    def __init__(self, pages: Sequence[Page], lines: Sequence[PdfLine]) -> None:
        self._lines = lines
        self._text_areas = _text_areas(pages)
        self._leading = self._usual_leading()
        self._is_set_off = self._usual_gaps()

    def paragraphs(self) -> Iterator[list[PdfLine]]:
        paragraph: list[PdfLine] = []
        for index, line in enumerate(self._lines):
            if paragraph and not self._continues(paragraph, index):
                yield paragraph
                paragraph = []
            paragraph.append(line)
        if paragraph:
            yield paragraph

    def _continues(self, paragraph: Sequence[PdfLine], index: int) -> bool:
        last, line = paragraph[-1], self._lines[index]
        turns = line.page != last.page or line.column != last.column
        if line.page > last.page + 1 or BULLET.match(line.text) or TICK_BOX.match(line.text):
            return False
        if not turns and (
            line.baseline < last.baseline + line.size / 2 or line.right < last.left - 6 * line.size
        ):
            return False
        is_spaced = not turns and self._is_spaced(last, line)
        if len(paragraph) == 1 and last.is_marker:
            return not is_spaced and not starts_with_number(line.text)
        if _runs_on(last, line):
            return not is_spaced or len(paragraph) > 1 or self._wraps_before(index)
        is_resized = abs(line.size - last.size) > 0.15 * last.size
        if is_spaced or is_resized or _cells(last) & _cells(line) or not self._wraps_before(index):
            return False
        if starts_with_number(line.text):
            return self._is_cited(paragraph, line)
        return self._is_aligned(paragraph, line)

    def _is_cited(self, paragraph: Sequence[PdfLine], line: PdfLine) -> bool:
        """Whether a number starts the line only because a sentence wrapped there."""
        first, last = paragraph[0], paragraph[-1]
        is_closed, is_set_apart = ends_sentence(last.text), line.spans[0].is_number
        hang = (self._indent(last) - self._indent(first)) / line.size
        shift = (self._indent(line) - self._indent(last)) / line.size
        lacks_gap = self._is_set_off.get(_is_item(line)) and last.page == line.page
        is_in_line = last.is_above(line) and abs(shift) < 0.5 and not is_set_apart
        if lacks_gap and is_in_line and not _is_next(marker_at(first.text), line):
            return True
        if abs(hang) > 1:
            # Where first lines hang or are indented, a new clause would start as they do.
            return abs(shift) < 0.5 and not (is_closed and hang > 0)
        if not is_set_apart and line.text[0] == "(":
            opens_list = shift < -1 and last.text.endswith(":")
            if opens_list or _is_next_item(paragraph, line):
                return True
        is_like_first = abs(shift) < 0.5 and len(paragraph) == 1 and starts_with_number(first.text)
        # An item may end without a stop, and in Chinese no small letter shows a sentence going on.
        if is_like_first and (is_set_apart or CHINESE.match(line.text[-1])):
            return False
        return not is_closed and self._is_aligned(paragraph, line)

    def _is_aligned(self, paragraph: Sequence[PdfLine], line: PdfLine) -> bool:
        last = paragraph[-1]
        shift = self._indent(line) - self._indent(last)
        if len(paragraph) > 1:
            return abs(shift) < line.size or (shift < 0 and not ends_sentence(last.text))
        # A first line may be indented, or hang. Under a full stop, only a number or a label hangs.
        hangs = len(last.spans) > 1 or starts_with_number(last.text)
        return shift < line.size or hangs or not ends_sentence(last.text)

    def _is_spaced(self, last: PdfLine, line: PdfLine) -> bool:
        size = min(last.size, line.size)
        struck = (each for each in line.struck_above if last.baseline < each < line.baseline)
        gaps = (b - a for a, b in pairwise([last.baseline, *struck, line.baseline]))
        return max(gaps) > (self._leading + 0.25) * size

    def _area(self, line: PdfLine) -> Column:
        return line.column or self._text_areas[line.page]

    def _indent(self, line: PdfLine) -> float:
        return line.left - self._area(line).left

    def _wraps_before(self, index: int) -> bool:
        """Whether the line before this one was full. A cell or a quotation has its own margin."""
        last, line = self._lines[index - 1 : index + 1]
        if _fills(last, line, self._area(last).right):
            return True
        nearby = self._lines[max(index - _NEARBY, 0) : index + _NEARBY]
        wraps = [
            a.right
            for a, b in pairwise(nearby)
            if a.page == last.page
            and a.is_above(b)
            and _runs_on(a, b)
            and not self._is_spaced(a, b)
            if abs(b.left - last.left) < last.size or a is last
        ]
        return bool(wraps) and _fills(last, line, max(wraps))

    def _usual_gaps(self) -> dict[bool, bool]:
        """For items and for other clauses, whether nearly all that surely start have a gap."""
        spaced = defaultdict[bool, list[bool]](list)
        for a, b in pairwise(self._lines):
            if a.page == b.page and a.is_above(b) and starts_with_number(b.text):
                is_spaced = self._is_spaced(a, b)
                if is_spaced or not _fills(a, b, self._area(a).right):
                    spaced[_is_item(b)].append(is_spaced)
        return {kind: sum(each) > max(0.9 * len(each), 2) for kind, each in spaced.items()}

    def _usual_leading(self) -> float:
        """The distance between a paragraph's lines, in ems."""
        leadings = Counter(
            round((b.baseline - a.baseline) / b.size, 1)
            for a, b in pairwise(self._lines)
            if a.page == b.page and a.is_above(b) and not ends_sentence(a.text)
            if _runs_on(a, b) or _fills(a, b, self._area(a).right)
        )
        # Tables are often set closer than the text, so this is the widest that is common.
        common = max(leadings.values(), default=0) / 5
        return max(
            (ems for ems, count in leadings.items() if count > common and ems < 3.2), default=1.3
        )


def _text_areas(pages: Sequence[Page]) -> dict[int, Column]:
    """Pages of one width share margins, so a page of short lines is known to be one."""
    lines = defaultdict[int, list[PdfLine]](list)
    for page in pages:
        lines[round(page.width)] += page.lines
    areas = {}
    for width, found in lines.items():
        lefts = sorted(line.left for line in found) or [0]
        rights = sorted(line.right for line in found) or [0]
        # Not the very furthest, which may be a stamp or a wide table.
        outliers = len(found) // 12
        areas[width] = Column(lefts[outliers], max(rights[-1 - outliers], 0.6 * width))
    return {page.number: areas[round(page.width)] for page in pages}


def _fills(last: PdfLine, line: PdfLine, margin: float) -> bool:
    """Whether the first word of `line` would not have fitted after `last`."""
    span = line.spans[0]
    word = match[0] if (match := _UNBREAKABLE.match(span.text)) else ""
    if CHINESE.search(word):
        return last.right + (len(word) + 0.9) * line.size > margin
    # The word's width is a guess from that of an average letter, so there is some slack.
    width = len(word) * (span.right - span.left) / len(span.text)
    return last.right + 1.2 * width + 1.5 * line.size > margin


def _is_item(line: PdfLine) -> bool:
    return line.text[0] in "(（"


def _is_next_item(paragraph: Sequence[PdfLine], line: PdfLine) -> bool:
    """Whether the line goes on with a list whose items are run into the sentence."""
    text = " ".join(earlier.text for earlier in paragraph[-_NEARBY:])
    starts = [item.start() for item in _RUN_IN_ITEM.finditer(text, _RUN_IN_FROM)]
    return bool(starts) and _is_next(marker_at(text, starts[-1]), line)


def _is_next(before: Marker | None, line: PdfLine) -> bool:
    if not before or not (item := marker_at(line.text)):
        return False
    return any((style, (*path[:-1], path[-1] + 1)) in item.parses for style, path in before.parses)


def _cells(line: PdfLine) -> set[int]:
    """Where text starts after a wide gap. Two rows of a table share such a place."""
    return {round(b.left) for a, b in pairwise(line.spans) if b.left - a.right > 2 * line.size}


def _runs_on(last: PdfLine, line: PdfLine) -> bool:
    """Whether the words alone show that a sentence goes on."""
    if ends_in_reference(last.text) and line.text[0].isalnum():
        return True
    if starts_with_number(line.text) or ends_sentence(last.text):
        return False
    return line.text[0].islower() or bool(_UNFINISHED.search(last.text[-8:]))
