"""A page's characters as lines, in the order in which the file draws them."""

import ctypes
import math
import re
from bisect import bisect
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass, replace
from itertools import groupby, pairwise
from operator import attrgetter

import pypdfium2 as pdfium
import pypdfium2.raw as raw

from stretto.documents.pdf.characters import CHINESE, UNKNOWN, plain
from stretto.documents.pdf.layout import Line, Page, Span
from stretto.documents.pdf.strikes import Stroke

# PDFium gives a hyphen at a line's end as one of these, with no line break after it.
_LAST_HYPHENS = "\x02\ufffe"
_WORD = re.compile(rf"[^\s{_LAST_HYPHENS}]+[{_LAST_HYPHENS}]?")
_AS_HYPHENS = str.maketrans(dict.fromkeys(_LAST_HYPHENS, "-"))
_TAB = 0.9
"""The gap, in ems, that is no longer a space."""
_MIDDLE = attrgetter("middle")
_TILT = math.cos(math.radians(15))
_STRIKE_HEIGHTS = (0.12, 0.55)
"""In ems above the baseline. An underline is lower, and the line above's is higher."""
_OVERHANG = 1.5
"""The ems by which a strike may pass the text's ends. A table's rule or a blank goes further."""


@dataclass(slots=True)
class _Word:
    text: str
    start: int
    left: float
    right: float
    baseline: float
    size: float
    is_upright: bool
    is_struck: bool = False


def page_of(page: pdfium.PdfPage, number: int, strokes: Sequence[Stroke]) -> Page:
    with closing(page.get_textpage()) as characters:
        if (rotation := _rotation_of(characters)) == page.get_rotation():
            return _Glyphs(characters, page).page(number, strokes)
    # PDFium orders the words of a line as they are shown, so they must be shown upright.
    page.set_rotation(rotation)
    with closing(page.get_textpage()) as characters:
        return _Glyphs(characters, page).page(number, strokes)


def _rotation_of(characters: pdfium.PdfTextPage) -> int:
    """The turn that sets most of the text upright, whatever the page declares."""
    count, matrix, votes = characters.count_chars(), raw.FS_MATRIX(), Counter[int]()
    for index in range(0, count, count // 50 + 1):
        if not raw.FPDFText_IsGenerated(characters, index):
            raw.FPDFText_GetMatrix(characters, index, matrix)
            if not math.isnan(angle := math.degrees(math.atan2(matrix.b, matrix.a))):
                votes[round(angle / 90) % 4 * 90] += 1
    return max(votes, key=votes.__getitem__, default=0)


class _Glyphs:
    """Measures words, not characters: each call into PDFium costs a microsecond."""

    def __init__(self, characters: pdfium.PdfTextPage, page: pdfium.PdfPage) -> None:
        self._characters, self._handle = characters, characters.raw
        self._width, self._height = page.get_size()
        turn = math.radians(page.get_rotation())
        self._cos, self._sin = round(math.cos(turn)), round(math.sin(turn))
        left, bottom, right, top = page.get_bbox()
        corners = self._turned(left, bottom), self._turned(right, top)
        self._left, self._top = map(min, zip(*corners, strict=True))
        self._matrix, self._box = raw.FS_MATRIX(), raw.FS_RECTF()
        self._x, self._y = ctypes.c_double(), ctypes.c_double()

    def page(self, number: int, strokes: Sequence[Stroke]) -> Page:
        words = [word for word in self._words() if self._is_on_page(word)]
        rows = _rows([word for word in words if word.is_upright])
        level = sorted((s for s in map(self._placed, strokes) if s.is_level), key=_MIDDLE)
        rows = [self._with_strikes(row, level) for row in rows]
        spans = (tuple(span for span in self._spans(row) if span.text) for row in rows)
        lines = tuple(Line(row, number) for row in spans if row)
        asides = tuple(
            plain(" ".join(word.text for word in run))
            for is_upright, run in groupby(words, key=lambda word: word.is_upright)
            if not is_upright
        )
        return Page(number, self._width, self._height, lines, asides, tuple(self._struck(rows)))

    def _placed(self, stroke: Stroke) -> Stroke:
        corners = self._turned(stroke.left, stroke.low), self._turned(stroke.right, stroke.high)
        points = [(x - self._left, y - self._top) for x, y in corners]
        return Stroke.around(points, is_declared=stroke.is_declared)

    def _with_strikes(self, row: list[_Word], level: list[Stroke]) -> list[_Word]:
        """The same words, cut where a strike begins or ends. `level` is in order of height."""
        marked: list[_Word] = []
        for word in row:
            bottom, top = (word.baseline - height * word.size for height in _STRIKE_HEIGHTS)
            near = level[bisect(level, top, key=_MIDDLE) : bisect(level, bottom, key=_MIDDLE)]
            over = [s for s in near if _crosses(s, word) and _is_a_strike(s, row, word.size)]
            marked += self._cut(word, over) if over else [word]
        return marked

    def _cut(self, word: _Word, strikes: list[Stroke]) -> Iterator[_Word]:
        def is_struck(offset: int) -> bool:
            middle = sum(edges[offset]) / 2
            return any(strike.left <= middle <= strike.right for strike in strikes)

        edges = [self._edges(word.start + offset) for offset in range(len(word.text))]
        for struck, run in groupby(range(len(word.text)), is_struck):
            offsets = list(run)
            first, last = offsets[0], offsets[-1]
            yield replace(
                word,
                text=word.text[first : last + 1],
                start=word.start + first,
                left=edges[first][0],
                right=edges[last][1],
                is_struck=struck,
            )

    def _edges(self, index: int) -> list[float]:
        raw.FPDFText_GetLooseCharBox(self._handle, index, box := self._box)
        corners = self._turned(box.left, box.top), self._turned(box.right, box.bottom)
        return sorted(x - self._left for x, _ in corners)

    def _struck(self, rows: list[list[_Word]]) -> Iterator[str]:
        words = (word for row in rows for word in row)
        for is_struck, group in groupby(words, key=lambda word: word.is_struck):
            if is_struck:
                run = list(group)
                rest = (self._space(last, word) + word.text for last, word in pairwise(run))
                yield plain(run[0].text + "".join(rest))

    def _words(self) -> Iterator[_Word]:
        count = self._characters.count_chars()
        if len(text := self._characters.get_text_range()) != count:
            # Characters were left out or paired up, so offsets would not match PDFium's.
            codes = (raw.FPDFText_GetUnicode(self._handle, index) for index in range(count))
            text = "".join(chr(code) if code < 0x110000 else UNKNOWN for code in codes)
        for match in _WORD.finditer(text):
            yield from self._measured(match[0].translate(_AS_HYPHENS), match.start())

    def _measured(self, text: str, start: int) -> Iterator[_Word]:
        handle, matrix, box = self._handle, self._matrix, self._box
        raw.FPDFText_GetMatrix(handle, start, matrix)
        raw.FPDFText_GetCharOrigin(handle, start, self._x, self._y)
        raw.FPDFText_GetLooseCharBox(handle, start + len(text) - 1, box)
        left, baseline = self._turned(self._x.value, self._y.value)
        x1, y1 = self._turned(box.left, box.top)
        x2, y2 = self._turned(box.right, box.bottom)
        size = abs(raw.FPDFText_GetFontSize(handle, start)) * math.hypot(matrix.c, matrix.d)
        if size < 3:  # A Type 3 font has its scale in its glyphs.
            size = max(abs(y2 - y1), 1)
        is_upright = self._turned(matrix.a, matrix.b)[0] >= _TILT * math.hypot(matrix.a, matrix.b)
        is_upright &= math.isfinite(left + baseline + x1 + x2 + size)  # A matrix can overflow.
        if is_upright and len(text) > 1 and abs((y1 + y2) / 2 - baseline) > size * 0.75:
            # It runs over two lines, with no space between them.
            for offset, character in enumerate(text):
                yield from self._measured(character, start + offset)
            return
        # Without a map to Unicode PDFium gives a glyph's code, which is right only for ASCII.
        if not text.isascii() and raw.FPDFText_HasUnicodeMapError(handle, start) == 1:
            text = UNKNOWN * len(text)
        right = max(x1, x2) - self._left
        yield _Word(text, start, left - self._left, right, baseline - self._top, size, is_upright)

    def _turned(self, x: float, y: float) -> tuple[float, float]:
        return x * self._cos + y * self._sin, x * self._sin - y * self._cos

    def _is_on_page(self, word: _Word) -> bool:
        is_across = word.right > 0 and word.left < self._width
        return not word.is_upright or (is_across and 0 < word.baseline < self._height + word.size)

    def _spans(self, row: list[_Word]) -> Iterator[Span]:
        start, parts = 0, []
        for index, (word, following) in enumerate(zip(row, [*row[1:], None], strict=True)):
            # A struck word keeps its room, or the gap would pass for a tab or a paragraph's end.
            parts.append("" if word.is_struck else word.text)
            # A blank ends a span, so that what is filled in can take its place after it.
            if (
                following
                and following.left - word.right < _TAB * word.size
                and "__" not in word.text
            ):
                parts.append(self._space(word, following))
                continue
            main = max(row[start : index + 1], key=lambda word: len(word.text))
            text = plain(" ".join("".join(parts).split()))
            yield Span(text, row[start].left, word.right, main.baseline, main.size)
            start, parts = index + 1, []

    def _space(self, word: _Word, following: _Word) -> str:
        if (end := word.start + len(word.text)) == following.start:
            return ""
        # PDFium takes the stretch in a line of Chinese for spaces.
        is_stretch = (
            (CHINESE.match(word.text[-1]) or CHINESE.match(following.text))
            and following.left - word.right < 0.45 * word.size
            and raw.FPDFText_IsGenerated(self._handle, end)
        )
        return "" if is_stretch else " "


def _crosses(stroke: Stroke, word: _Word) -> bool:
    return stroke.left < word.right and word.left < stroke.right


def _is_a_strike(stroke: Stroke, row: list[_Word], size: float) -> bool:
    """Whether it starts and ends with the words that it crosses."""
    crossed = [word for word in row if _crosses(stroke, word)]
    overhang = max(crossed[0].left - stroke.left, stroke.right - crossed[-1].right)
    return stroke.is_declared or overhang <= _OVERHANG * size


def _rows(words: list[_Word]) -> list[list[_Word]]:
    rows: list[list[_Word]] = []
    for word in words:
        if rows and _follows(word, rows[-1][-1]):
            rows[-1].append(word)
        else:
            rows.append([word])
    return rows


def _follows(word: _Word, previous: _Word) -> bool:
    size = max(word.size, previous.size)
    return abs(word.baseline - previous.baseline) < 0.6 * size and word.left > previous.right - size
