"""Two columns of prose, told from a table and put one after the other."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import groupby, pairwise

from stretto.documents.pdf.characters import CHINESE
from stretto.documents.pdf.layout import Column, Line, Span

_COLUMN_LINES = 4


def in_columns(lines: list[Line]) -> list[Line]:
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


def _gutter(lines: Sequence[Line]) -> float | None:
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


def _columns(band: Sequence[Line], gutter: float) -> list[Line]:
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
    if not (has_gutter and _is_prose(sides[0], left) and (switches <= 2 or is_line_by_line)):
        return []
    right = Column(right.left, max(right.right, right.left + 0.95 * left.width))
    return [
        replace(half, column=column)
        for side, column in zip(sides, (left, right), strict=True)
        for half in side
    ]


def _is_prose(lines: Sequence[Line], column: Column) -> bool:
    """Whether sentences wrap from line to line, as the labels and values of a table do not."""
    wrapped = sum(
        len(line.spans) < 3
        and line.right - line.left > 0.7 * column.width
        and (following.text[0].islower() or bool(CHINESE.match(following.text)))
        for line, following in pairwise(lines)
    )
    has_sentences = any(line.text.endswith((".", "。")) or "，" in line.text for line in lines)
    return wrapped >= max(2, len(lines) / 4) and (has_sentences or lines[-1].text[0].islower())


def _halves(line: Line, gutter: float) -> Iterator[Line]:
    for _, spans in groupby(line.spans, key=lambda span: span.left > gutter):
        yield replace(line, spans=tuple(spans))
