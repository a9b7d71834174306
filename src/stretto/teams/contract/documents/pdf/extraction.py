"""Takes text, strike-outs, annotations and pictures from a PDF. Only this module calls PDFium."""

import ctypes
import math
import re
import threading
import unicodedata
import zlib
from bisect import bisect
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from contextlib import closing, contextmanager
from dataclasses import dataclass, field, replace
from itertools import groupby, pairwise
from operator import attrgetter
from typing import Any, Self

import pypdfium2 as pdfium
import pypdfium2.raw as raw

from stretto import UsageError
from stretto.teams.contract.documents.model import MAX_CHARACTERS, MAX_PAGES, require_within
from stretto.teams.contract.documents.pdf.layout import CHINESE, Page, PdfLine, Span

# PDFium is not safe in two threads, even on two documents.
_PDFIUM = threading.Lock()
_LOCKED = (raw.FPDF_ERR_PASSWORD, raw.FPDF_ERR_SECURITY)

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

_Point = tuple[float, float]

_THICKEST = 4
"""In points. A thicker bar is a highlight or a redaction."""
_WOBBLE = 8
"""The points by which a line drawn by hand may rise and fall."""
_DASH_GAP = 4
_OVERLAYS = re.compile("[\u0335-\u0338]")
"""Each draws a stroke through the character before it."""
_PALEST = 240

_FILLED_IN = (raw.FPDF_ANNOT_WIDGET, raw.FPDF_ANNOT_FREETEXT)
# A pop-up repeats its parent's note, and a link's is a description for screen readers.
_WITHOUT_A_NOTE = (*_FILLED_IN, raw.FPDF_ANNOT_POPUP, raw.FPDF_ANNOT_LINK)
_DRAWN = (raw.FPDF_ANNOT_INK, raw.FPDF_ANNOT_LINE, raw.FPDF_ANNOT_POLYLINE, raw.FPDF_ANNOT_SQUARE)
_UNSEEN = raw.FPDF_ANNOT_FLAG_HIDDEN | raw.FPDF_ANNOT_FLAG_NOVIEW

_MAX_DEPTH = 15
_NO_WIDTH = 0.01
"""PDFium leaves a narrower run out of a page's text."""

_LETTER_SEGMENTS = 15
"""About how many strokes make the outline of a letter."""

_UNKNOWN = "\ufffd"

_LIGATURES = range(0xFB00, 0xFB07)
# Fonts use one glyph for a radical and for the character like it, and PDFs may name the radical.
_RADICALS = range(0x2F00, 0x2FD6)
_PLAIN: dict[int, str | int] = {
    **{code: unicodedata.normalize("NFKC", chr(code)) for code in (*_LIGATURES, *_RADICALS)},
    **str.maketrans("⺠⻄⻅⻆⻉⻋⻓⻔⻘⻚⻛⻜⻝⻢⻩⻬⻰", "民西见角贝车长门青页风飞食马黄齐龙"),
    # Symbol and Wingdings, as Word writes their bullets and tick boxes.
    **str.maketrans("\uf0b7\uf0a7\uf0d8\uf0a8\uf06f\uf0fe\uf0fd\uf0fc", "•••☐☐☑☒✓"),
    **str.maketrans("\u2010\u2011", "--"),
    **dict.fromkeys([*range(0x20), *range(0x7F, 0xA0)], _UNKNOWN),
}


@dataclass(frozen=True)
class Image:
    checksum: int
    share: float
    """Of the page's area."""


@dataclass(frozen=True)
class Graphics:
    images: tuple[Image, ...]
    outlined_letters: int
    has_ocr: bool
    """Whether it has the invisible text that OCR lays over a scan."""


@dataclass(frozen=True)
class Contents:
    pages: list[Page]
    all_graphics: list[Graphics]
    attachments: int
    notes: list[str]


def contents_of(data: bytes, name: str) -> Contents:
    with _opened(data, name) as pdf:
        return _contents(pdf, name)


def picture_of(data: bytes, name: str, number: int, pixels: int) -> Any:
    """A page as it is shown, as an array of greys with so many pixels along its longer side."""
    with (
        _opened(data, name) as pdf,
        closing(pdf[number - 1]) as page,
        closing(page.render(pixels / max(page.get_size()), grayscale=True)) as bitmap,
    ):
        return bitmap.to_numpy().reshape(bitmap.height, bitmap.width).copy()


@contextmanager
def _opened(data: bytes, name: str) -> Iterator[pdfium.PdfDocument]:
    try:
        with _PDFIUM, pdfium.PdfDocument(data) as pdf:
            if pdf.get_formtype() == raw.FORMTYPE_ACRO_FORM:
                pdf.init_forms()
            yield pdf
    except pdfium.PdfiumError as error:
        if error.err_code in _LOCKED:
            raise UsageError(
                f"{name} is encrypted. Open it with its password, and save a copy that has none."
            ) from None
        raise UsageError(f"{name} is a damaged PDF, or is cut short. Get the file again.") from None


def _contents(pdf: pdfium.PdfDocument, name: str) -> Contents:
    require_within(len(pdf), MAX_PAGES, "pages", name)
    if pdf.get_formtype() == raw.FORMTYPE_XFA_FULL:
        raise UsageError(
            f"{name} is an XFA form, whose pages hold only a notice. "
            "Open it in Adobe Reader, and print it to a new PDF."
        )
    pages, all_graphics, notes, characters = [], [], [], 0
    for index in range(len(pdf)):
        page, annotations = _with_fields_drawn(pdf, index)
        notes += annotations.notes
        with closing(page):
            all_graphics.append(_graphics_of(page))
            _widen_lone_characters(page)  # Not sooner: it makes the invisible text of OCR visible.
            read = _page_of(page, index + 1, [*_strokes_on(page), *annotations.strikes])
        pages.append(replace(read, recognised=all_graphics[-1].has_ocr))
        characters += sum(len(line.text) for line in pages[-1].lines)
        require_within(characters, MAX_CHARACTERS, "characters", name)
    return Contents(pages, all_graphics, pdf.count_attachments(), notes)


@dataclass(frozen=True)
class _Stroke:
    """The box of a line, in whatever coordinates its corners were given."""

    left: float
    low: float
    right: float
    high: float
    is_declared: bool = False
    """Whether it is a strike-out annotation, whose box is that of the text."""
    thickest: float = _THICKEST

    @classmethod
    def around(
        cls, points: list[_Point], *, is_declared: bool = False, thickest: float = _THICKEST
    ) -> Self:
        xs, ys = zip(*points, strict=True)
        return cls(min(xs), min(ys), max(xs), max(ys), is_declared, thickest)

    @property
    def middle(self) -> float:
        return (self.low + self.high) / 2

    @property
    def is_level(self) -> bool:
        return self.is_declared or self.high - self.low <= self.thickest

    @property
    def is_long(self) -> bool:
        return self.is_declared or self.right - self.left >= 2 * (self.high - self.low)


@dataclass
class _Annotations:
    is_filled_in: bool = False
    notes: list[str] = field(default_factory=list)
    strikes: list[_Stroke] = field(default_factory=list)


def _with_fields_drawn(pdf: pdfium.PdfDocument, index: int) -> tuple[pdfium.PdfPage, _Annotations]:
    """What is typed into a form lies over the page, and is not its text until it is flattened."""
    page = pdf[index]
    if not (annotations := _annotations_of(page)).is_filled_in:
        return page, annotations
    with closing(page):
        raw.FPDFPage_Flatten(page, raw.FLAT_NORMALDISPLAY)
    return pdf[index], annotations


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


def _page_of(page: pdfium.PdfPage, number: int, strokes: Sequence[_Stroke]) -> Page:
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

    def page(self, number: int, strokes: Sequence[_Stroke]) -> Page:
        words = [word for word in self._words() if self._is_on_page(word)]
        rows = _rows([word for word in words if word.is_upright])
        level = _undashed(s for s in map(self._placed, strokes) if s.is_level)
        level = sorted((stroke for stroke in level if stroke.is_long), key=_MIDDLE)
        rows = [self._with_strikes(row, level) for row in rows]
        lines = tuple(self._lines(rows, number))
        asides = tuple(
            _plain(" ".join(word.text for word in run))
            for is_upright, run in groupby(words, key=lambda word: word.is_upright)
            if not is_upright
        )
        return Page(number, self._width, self._height, lines, asides, tuple(self._struck(rows)))

    def _lines(self, rows: list[list[_Word]], page: int) -> Iterator[PdfLine]:
        struck: list[float] = []
        for row in rows:
            if spans := tuple(span for span in self._spans(row) if span.text):
                yield PdfLine(spans, page, struck_above=tuple(struck))
                struck.clear()
            else:
                struck.append(row[0].baseline)

    def _placed(self, stroke: _Stroke) -> _Stroke:
        corners = self._turned(stroke.left, stroke.low), self._turned(stroke.right, stroke.high)
        points = [(x - self._left, y - self._top) for x, y in corners]
        return _Stroke.around(points, is_declared=stroke.is_declared, thickest=stroke.thickest)

    def _with_strikes(self, row: list[_Word], level: list[_Stroke]) -> list[_Word]:
        """The same words, cut where a strike begins or ends. `level` is in order of height."""
        marked: list[_Word] = []
        for word in row:
            bottom, top = (word.baseline - height * word.size for height in _STRIKE_HEIGHTS)
            near = level[bisect(level, top, key=_MIDDLE) : bisect(level, bottom, key=_MIDDLE)]
            over = [s for s in near if _crosses(s, word) and _is_a_strike(s, row, word.size)]
            marked += self._cut(word, over) if over or _OVERLAYS.search(word.text) else [word]
        return marked

    def _cut(self, word: _Word, strikes: list[_Stroke]) -> Iterator[_Word]:
        def is_struck(offset: int) -> bool:
            middle = sum(edges[offset]) / 2
            is_overlaid = _OVERLAYS.search(word.text, offset, offset + 2)
            return bool(is_overlaid) or any(s.left <= middle <= s.right for s in strikes)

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
                yield _plain(_OVERLAYS.sub("", run[0].text + "".join(rest)))

    def _words(self) -> Iterator[_Word]:
        count = self._characters.count_chars()
        if len(text := self._characters.get_text_range()) != count:
            # Characters were left out or paired up, so offsets would not match PDFium's.
            codes = (raw.FPDFText_GetUnicode(self._handle, index) for index in range(count))
            text = "".join(chr(code) if code < 0x110000 else _UNKNOWN for code in codes)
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
            text = _UNKNOWN * len(text)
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
            text = _plain(" ".join("".join(parts).split()))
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


def _crosses(stroke: _Stroke, word: _Word) -> bool:
    return stroke.left < word.right and word.left < stroke.right


def _is_a_strike(stroke: _Stroke, row: list[_Word], size: float) -> bool:
    """Whether it starts and ends with the words that it crosses."""
    crossed = [word for word in row if _crosses(stroke, word)]
    overhang = max(crossed[0].left - stroke.left, stroke.right - crossed[-1].right)
    return stroke.is_declared or overhang <= max(_OVERHANG * size, (stroke.right - stroke.left) / 5)


def _undashed(strokes: Iterable[_Stroke]) -> list[_Stroke]:
    """With the dots or dashes of one line joined."""
    joined: list[_Stroke] = []
    for stroke in sorted(strokes, key=lambda each: (round(each.middle), each.left)):
        last = joined[-1] if joined else None
        is_dash = not stroke.is_declared and stroke.right - stroke.left <= 2 * _DASH_GAP
        if (
            last
            and is_dash
            and abs(last.middle - stroke.middle) < 0.1
            and 0 <= stroke.left - last.right <= _DASH_GAP
        ):
            joined[-1] = replace(last, right=stroke.right)
        else:
            joined.append(stroke)
    return joined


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


def _strokes_on(page: pdfium.PdfPage) -> Iterator[_Stroke]:
    """The box of each visible line and bar, in the page's own coordinates."""
    for drawn, kind, holder in _drawn_on(page):
        if kind == raw.FPDF_PAGEOBJ_PATH:
            yield from _strokes_of(drawn, holder)


def _strokes_of(path: Any, holder: pdfium.PdfMatrix) -> list[_Stroke]:
    is_filled, is_stroked, width = ctypes.c_int(), ctypes.c_int(), ctypes.c_float()
    raw.FPDFPath_GetDrawMode(path, is_filled, is_stroked)
    if not is_stroked.value:
        is_ink = is_filled.value and _is_visible(path, raw.FPDFPageObj_GetFillColor)
        return [_Stroke.around(points) for points in _subpaths(path, holder)] if is_ink else []
    raw.FPDFPageObj_GetStrokeWidth(path, width)
    is_thin = width.value**2 * _scale_of(path, holder) <= _THICKEST**2
    if not (is_thin and _is_visible(path, raw.FPDFPageObj_GetStrokeColor)):
        return []
    # A frame drawn closely around words is no line through them.
    return [
        _Stroke.around(points, thickest=_THICKEST if _turns_back(points) else _WOBBLE)
        for points in _subpaths(path, holder)
    ]


def _turns_back(points: list[_Point]) -> bool:
    return math.dist(points[0], points[-1]) < 0.8 * max(math.dist(points[0], p) for p in points)


def _is_visible(path: Any, get_colour: Any) -> bool:
    """A line that nobody sees must not take a term out of the review."""
    red, green, blue, alpha = (ctypes.c_uint() for _ in range(4))
    if not get_colour(path, red, green, blue, alpha):
        return False
    return 255 - (255 - min(red.value, green.value, blue.value)) * alpha.value / 255 < _PALEST


def _subpaths(path: Any, holder: pdfium.PdfMatrix) -> list[list[_Point]]:
    matrix, x, y = _matrix_of(path, holder), ctypes.c_float(), ctypes.c_float()
    subpaths: list[list[_Point]] = []
    for index in range(raw.FPDFPath_CountSegments(path)):
        segment = raw.FPDFPath_GetPathSegment(path, index)
        if raw.FPDFPathSegment_GetType(segment) == raw.FPDF_SEGMENT_MOVETO or not subpaths:
            subpaths.append([])
        raw.FPDFPathSegment_GetPoint(segment, x, y)
        subpaths[-1].append(matrix.on_point(x.value, y.value))
    return subpaths


def _annotations_of(page: pdfium.PdfPage) -> _Annotations:
    found = _Annotations()
    for index in range(raw.FPDFPage_GetAnnotCount(page)):
        annotation = raw.FPDFPage_GetAnnot(page, index)
        kind = raw.FPDFAnnot_GetSubtype(annotation)
        found.is_filled_in |= kind in _FILLED_IN
        if kind not in _WITHOUT_A_NOTE:
            found.notes.append(_note(annotation))
        is_seen = not raw.FPDFAnnot_GetFlags(annotation) & _UNSEEN
        if is_seen and kind == raw.FPDF_ANNOT_STRIKEOUT:
            found.strikes += list(_marked(annotation)) or [_area_of(annotation)]
        elif is_seen and kind in _DRAWN and not _is_highlighter(annotation):
            lines = filter(None, _lines_of(annotation, kind))
            found.strikes += (_Stroke.around(points, thickest=_WOBBLE) for points in lines)
        raw.FPDFPage_CloseAnnot(annotation)
    return found


def _note(annotation: Any) -> str:
    size = raw.FPDFAnnot_GetStringValue(annotation, b"Contents", None, 0)
    text = (raw.FPDF_WCHAR * (size // ctypes.sizeof(raw.FPDF_WCHAR)))()
    raw.FPDFAnnot_GetStringValue(annotation, b"Contents", text, size)
    return bytes(text).decode("utf_16_le", "replace").rstrip("\0")


def _marked(annotation: Any) -> Iterator[_Stroke]:
    quad = raw.FS_QUADPOINTSF()
    for index in range(raw.FPDFAnnot_CountAttachmentPoints(annotation)):
        raw.FPDFAnnot_GetAttachmentPoints(annotation, index, quad)
        corners = [(quad.x1, quad.y1), (quad.x2, quad.y2), (quad.x3, quad.y3), (quad.x4, quad.y4)]
        yield _Stroke.around(corners, is_declared=True)


def _area_of(annotation: Any) -> _Stroke:
    raw.FPDFAnnot_GetRect(annotation, box := raw.FS_RECTF())
    return _Stroke.around([(box.left, box.bottom), (box.right, box.top)], is_declared=True)


def _is_highlighter(annotation: Any) -> bool:
    """Its ink is transparent or broad."""
    raw.FPDFAnnot_GetNumberValue(annotation, b"CA", opacity := ctypes.c_float(1))
    count = raw.FPDFAnnot_GetObjectCount(annotation)
    drawn = (raw.FPDFAnnot_GetObject(annotation, index) for index in range(count))
    paths = [each for each in drawn if raw.FPDFPageObj_GetType(each) == raw.FPDF_PAGEOBJ_PATH]
    is_thin = not paths or any(_strokes_of(path, pdfium.PdfMatrix()) for path in paths)
    return opacity.value < 0.9 or not is_thin


def _lines_of(annotation: Any, kind: int) -> Iterator[list[_Point]]:
    """What was drawn on the page in a viewer."""

    def points(get: Any, *which: int) -> list[_Point]:
        found = (raw.FS_POINTF * get(annotation, *which, None, 0))()
        get(annotation, *which, found, len(found))
        return [(point.x, point.y) for point in found]

    ends = raw.FS_POINTF(), raw.FS_POINTF()
    if raw.FPDFAnnot_GetLine(annotation, *ends):
        yield [(end.x, end.y) for end in ends]
    if kind == raw.FPDF_ANNOT_SQUARE:
        box = _area_of(annotation)
        yield [(box.left, box.low), (box.right, box.high)]
    yield points(raw.FPDFAnnot_GetVertices)
    for index in range(raw.FPDFAnnot_GetInkListCount(annotation)):
        yield points(raw.FPDFAnnot_GetInkListPath, index)


def _drawn_on(page: pdfium.PdfPage) -> Iterator[tuple[Any, int, pdfium.PdfMatrix]]:
    """Each object, its kind, and the matrix by which the forms that hold it put it on the page."""
    return _drawn(page.raw, raw.FPDFPage_CountObjects, raw.FPDFPage_GetObject, pdfium.PdfMatrix())


def _matrix_of(drawn: Any, holder: pdfium.PdfMatrix) -> pdfium.PdfMatrix:
    matrix = raw.FS_MATRIX()
    raw.FPDFPageObj_GetMatrix(drawn, matrix)
    return pdfium.PdfMatrix.from_raw(matrix).multiply(holder)


def _scale_of(drawn: Any, holder: pdfium.PdfMatrix) -> float:
    """How much its area is magnified. An image is a unit square, so for one this is its area."""
    matrix = _matrix_of(drawn, holder)
    return float(abs(matrix.a * matrix.d - matrix.b * matrix.c))


def _widen_lone_characters(page: pdfium.PdfPage) -> None:
    """A character drawn alone has no width if neither the file nor this machine has its font.

    PDFium would drop it, and it may be a 不. A stroke around it gives it a width.
    """
    for drawn, kind, _ in _drawn_on(page):
        if kind == raw.FPDF_PAGEOBJ_TEXT and _lacks_its_glyph(drawn):
            raw.FPDFTextObj_SetTextRenderMode(drawn, raw.FPDF_TEXTRENDERMODE_STROKE)
            raw.FPDFPageObj_SetStrokeWidth(drawn, 2 * _NO_WIDTH)
            raw.FPDFPageObj_Transform(drawn, 1, 0, 0, 1, 0, 0)  # This has it measured again.


def _lacks_its_glyph(text: Any) -> bool:
    left, bottom, right, top, size = (ctypes.c_float() for _ in range(5))
    raw.FPDFPageObj_GetBounds(text, left, bottom, right, top)
    if right.value - left.value >= _NO_WIDTH:
        return False
    raw.FPDFTextObj_GetFontSize(text, size)
    return size.value != 0 and not raw.FPDFFont_GetIsEmbedded(raw.FPDFTextObj_GetFont(text))


def _drawn(
    holder: Any, count: Any, get: Any, outer: pdfium.PdfMatrix, depth: int = 0
) -> Iterator[tuple[Any, int, pdfium.PdfMatrix]]:
    for index in range(count(holder)):
        drawn = get(holder, index)
        if (kind := raw.FPDFPageObj_GetType(drawn)) != raw.FPDF_PAGEOBJ_FORM:
            yield drawn, kind, outer
        elif depth < _MAX_DEPTH:
            inside = raw.FPDFFormObj_CountObjects, raw.FPDFFormObj_GetObject
            yield from _drawn(drawn, *inside, _matrix_of(drawn, outer), depth + 1)


def _graphics_of(page: pdfium.PdfPage) -> Graphics:
    area = page.get_width() * page.get_height()
    images, segments, has_ocr = [], 0, False
    for drawn, kind, holder in _drawn_on(page):
        if kind == raw.FPDF_PAGEOBJ_IMAGE:
            images.append(Image(_checksum(drawn), _scale_of(drawn, holder) / area))
        elif kind == raw.FPDF_PAGEOBJ_PATH:
            # Rules and cell borders have five segments at most.
            segments += count if (count := raw.FPDFPath_CountSegments(drawn)) > 5 else 0
        elif kind == raw.FPDF_PAGEOBJ_TEXT and not has_ocr:
            has_ocr = raw.FPDFTextObj_GetTextRenderMode(drawn) == raw.FPDF_TEXTRENDERMODE_INVISIBLE
    return Graphics(tuple(images), segments // _LETTER_SEGMENTS, has_ocr)


def _checksum(image: Any) -> int:
    data = ctypes.create_string_buffer(raw.FPDFImageObj_GetImageDataRaw(image, None, 0))
    raw.FPDFImageObj_GetImageDataRaw(image, data, len(data))
    return zlib.crc32(data)


def _plain(text: str) -> str:
    if text.isascii() and text.isprintable():
        return text
    paired = text.encode("utf_16", "surrogatepass").decode("utf_16", "replace")
    # Composing also turns the Greek question mark, which shares a glyph with it, into a semicolon.
    return unicodedata.normalize("NFC", paired).translate(_PLAIN)
