"""Where a page's text stands, and the order in which it is read.

Positions are in points from the top left of the upright page. Most files draw their text in reading
order, cell by cell and column by column, which geometry alone could not recover. So the file's
order is kept, except where the page contradicts it.
"""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import groupby, pairwise

from stretto.teams.contract.documents.lines import starts_with_number

CHINESE = re.compile(r"[\u2e80-\u2fdf\u3001-\u303f\u3400-\u9fff\uff00-\uffef]")
BULLET = re.compile(r"[•◦▪■●‣·]\s*")
TICK_BOX = re.compile(r"[☐☑☒□]|\[ [xX]? ?\]|\[[xX]\]|\( [xX]? ?\)")

_MAX_LINES = 600
"""Lines are compared in pairs. A page with more is a drawing, and is read from the top."""

_COLUMN_LINES = 4


@dataclass(frozen=True, slots=True)
class Span:
    """Words on one baseline, with no more than a space between them."""

    text: str
    left: float
    right: float
    baseline: float
    size: float

    @property
    def is_number(self) -> bool:
        """Whether it is a clause's number and nothing more."""
        return len(self.text) < 12 and " " not in self.text and starts_with_number(f"{self.text} A")


@dataclass(frozen=True)
class Column:
    left: float
    right: float

    @property
    def width(self) -> float:
        return self.right - self.left


@dataclass(frozen=True)
class PdfLine:
    spans: tuple[Span, ...]
    """From left to right."""
    page: int
    column: Column | None = None
    """None if the line may take the page's whole width."""
    struck_above: tuple[float, ...] = ()
    """The baselines of the lines just before it that are struck out whole."""

    @cached_property
    def text(self) -> str:
        return " ".join(span.text for span in self.spans)

    @cached_property
    def _longest(self) -> Span:
        return max(self.spans, key=lambda span: len(span.text))

    @property
    def left(self) -> float:
        return self.spans[0].left

    @property
    def right(self) -> float:
        return self.spans[-1].right

    @property
    def baseline(self) -> float:
        return self._longest.baseline

    @property
    def size(self) -> float:
        return self._longest.size

    @property
    def is_marker(self) -> bool:
        """Whether it is only a number, a bullet or a tick box, whose text is in another line."""
        is_number = len(self.spans) == 1 and self.spans[0].is_number
        return is_number or bool(BULLET.fullmatch(self.text) or TICK_BOX.fullmatch(self.text))

    def is_level_with(self, other: "PdfLine") -> bool:
        return abs(self.baseline - other.baseline) < self.size / 2

    def is_above(self, other: "PdfLine") -> bool:
        """Whether it is higher, with some of its width over the other's."""
        overlaps = self.left < other.right and other.left < self.right
        return overlaps and other.baseline - self.baseline >= self.size / 2


@dataclass(frozen=True)
class Page:
    number: int
    width: float
    height: float
    lines: tuple[PdfLine, ...]
    asides: tuple[str, ...] = ()
    """Text at an angle to the rest, such as a watermark or a stamp."""
    struck: tuple[str, ...] = ()
    """Text with a line through it, which `lines` leaves out."""
    recognised: bool = False
    """Whether its text was read by OCR, here or before."""

    def inside_margins(self) -> "Page":
        """Without the top and the foot, where stamps go."""
        lines = (line for line in self.lines if 0.07 < line.baseline / self.height < 0.92)
        return replace(self, lines=tuple(lines))


def in_reading_order(page: Page) -> list[PdfLine]:
    if len(page.lines) > _MAX_LINES:
        return sorted(page.lines, key=lambda line: (round(line.baseline), line.left))
    return _downwards(_with_strays_placed(_in_columns(list(page.lines))))


def _with_strays_placed(lines: list[PdfLine]) -> list[PdfLine]:
    """Puts into its line what was drawn apart from it: a hanging number, or a field's value."""
    placed = dict(enumerate(lines))
    for index, line in enumerate(lines):
        neighbours = lines[max(index - 1, 0) : index + 2]
        is_marker = line.is_marker
        if placed[index] is not line or not (is_marker or _stands_alone(line, neighbours)):
            continue
        hosts = (
            (_distance(line, other), at)
            for at, other in placed.items()
            if at != index and other.column == line.column and line.is_level_with(other)
            if (other.left > line.left if is_marker else at < index)
        )
        distance, at = min(hosts, default=(None, index))
        if distance is not None and distance < (8 if is_marker else 2) * line.size:
            spans = sorted((*placed[at].spans, *line.spans), key=lambda span: span.left)
            placed[at] = replace(placed[at], spans=tuple(spans))
            del placed[index]
    return list(placed.values())


def _stands_alone(line: PdfLine, neighbours: Sequence[PdfLine]) -> bool:
    """Whether the lines drawn before and after it are not of one paragraph with it."""
    return not any(
        (line.is_above(other) or other.is_above(line))
        and abs(line.baseline - other.baseline) < _widest_leading(line, other) * line.size
        for other in neighbours
    )


def _widest_leading(line: PdfLine, other: PdfLine) -> float:
    """In ems. Prose may be double-spaced, where the values in a form's fields are short."""
    is_prose = max(line.right, other.right) - line.left > 15 * line.size
    return 2.5 if is_prose and abs(line.left - other.left) < 1 else 1.5


def _distance(first: PdfLine, second: PdfLine) -> float:
    return max(first.left - second.right, second.left - first.right, 0)


def _downwards(lines: Sequence[PdfLine]) -> list[PdfLine]:
    """Moves a line that was drawn late, as an edited one is, to before those that it is above."""
    ordered: list[PdfLine] = []
    lowest = 0.0
    for line in lines:
        below = (at for at, other in enumerate(ordered) if line.is_above(other))
        ordered.insert(next(below, len(ordered)) if line.baseline < lowest else len(ordered), line)
        lowest = max(lowest, line.baseline)
    return ordered


def _in_columns(lines: list[PdfLine]) -> list[PdfLine]:
    """Titles and paragraphs that cross the gutter part the page into bands, each with columns."""
    if (gutter := _gutter(lines)) is None:
        return lines
    from_top = sorted(range(len(lines)), key=lambda index: lines[index].baseline)
    slots = [[line] for line in lines]
    for crosses, run in groupby(from_top, key=lambda index: _crosses(lines[index].spans, gutter)):
        band = sorted(run)
        if not crosses and (columns := _columns([lines[index] for index in band], gutter)):
            for index in band:
                slots[index] = []
            slots[band[0]] = columns
    return [line for slot in slots for line in slot]


def _gutter(lines: Sequence[PdfLine]) -> float | None:
    """The place near the middle that the fewest lines cross, if text starts there."""
    spans = [span for line in lines for span in line.spans]
    if not spans:
        return None
    left, right = min(span.left for span in spans), max(span.right for span in spans)
    starts = [span.left for span in spans if 0.4 < (span.left - left) / (right - left or 1) < 0.65]
    if len(starts) < _COLUMN_LINES:
        return None
    places = sorted({int(start) - 1 for start in starts})
    return min(places, key=lambda place: sum(span.left < place < span.right for span in spans))


def _crosses(spans: Sequence[Span], gutter: float) -> bool:
    return any(span.left < gutter < span.right for span in spans)


def _columns(band: Sequence[PdfLine], gutter: float) -> list[PdfLine]:
    """The band's lines, column by column. Empty if it is a table, not two columns of prose."""
    halves = [half for line in band for half in _halves(line, gutter)]
    sides = [[half for half in halves if (half.left > gutter) == side] for side in (False, True)]
    if len(sides[0]) < _COLUMN_LINES or not sides[1]:
        return []
    left, right = (Column(min(h.left for h in side), max(h.right for h in side)) for side in sides)
    # Columns are drawn one after the other, or line by line. Anything between is table cells.
    switches = sum((a.left > gutter) != (b.left > gutter) for a, b in pairwise(halves))
    is_line_by_line = switches >= len(sides[1]) and _is_prose(sides[1], right)
    has_gutter = 0.7 * band[0].size < right.left - left.right < 0.35 * left.width
    # The ends of a few long lines are drawn with those lines, or stand below the column's top.
    top, right_top = (min(half.baseline for half in side) for side in sides)
    starts_at_top = len(sides[1]) >= _COLUMN_LINES or right_top < top + 2 * band[0].size
    is_in_turn = switches <= 2 and len(halves) == len(band) and starts_at_top
    if not (has_gutter and _is_prose(sides[0], left) and (is_in_turn or is_line_by_line)):
        return []
    right = Column(right.left, max(right.right, right.left + 0.95 * left.width))
    return [
        replace(half, column=column)
        for side, column in zip(sides, (left, right), strict=True)
        for half in side
    ]


def _is_prose(lines: Sequence[PdfLine], column: Column) -> bool:
    """Whether sentences wrap from line to line, as the labels and values of a table do not."""
    wrapped = sum(
        len(line.spans) < 3
        and line.right - line.left > 0.7 * column.width
        and (following.text[0].islower() or bool(CHINESE.match(following.text)))
        for line, following in pairwise(lines)
    )
    has_sentences = any(line.text.endswith((".", "。")) or "，" in line.text for line in lines)
    return wrapped >= max(2, len(lines) / 4) and (has_sentences or lines[-1].text[0].islower())


def _halves(line: PdfLine, gutter: float) -> Iterator[PdfLine]:
    for _, spans in groupby(line.spans, key=lambda span: span.left > gutter):
        yield replace(line, spans=tuple(spans))
