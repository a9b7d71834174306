"""The order in which a page's lines are read.

Most files draw their text in that order, cell by cell and column by column, which geometry alone
could not recover. So the file's order stands, except where the page contradicts it.
"""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import groupby, pairwise

from stretto.documents.pdf.layout import Column, Line, Page, Span

_MAX_LINES = 600
"""Lines are compared in pairs. A page with more is a drawing, and is read from the top."""
_COLUMN_LINES = 4


def in_reading_order(page: Page) -> list[Line]:
    if len(page.lines) > _MAX_LINES:
        return sorted(page.lines, key=lambda line: (round(line.baseline), line.left))
    return _downwards(_with_strays_placed(_in_columns(list(page.lines))))


def _in_columns(lines: list[Line]) -> list[Line]:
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
    width = left.right - left.left
    full = [h for h in sides[0] if len(h.spans) < 3 and h.right > left.right - 0.2 * width]
    is_prose = width > 0.8 * (gutter - left.left) and len(full) >= max(3, len(sides[0]) / 3)
    # Columns are drawn one after the other, or line by line. Anything between is table cells.
    switches = sum((a.left > gutter) != (b.left > gutter) for a, b in pairwise(halves))
    if not is_prose or 2 < switches < min(map(len, sides)) or (switches > 2 and _is_list(sides[0])):
        return []
    right = Column(right.left, max(right.right, right.left + 0.95 * width))
    return [
        replace(half, column=column)
        for side, column in zip(sides, (left, right), strict=True)
        for half in side
    ]


def _is_list(lines: Sequence[Line]) -> bool:
    """Whether each line starts afresh, as the labels in a table do."""
    return sum(line.text[0].isupper() or line.text[0].isdigit() for line in lines) > 0.8 * len(
        lines
    ) and not any(line.text.endswith((".", ",", "。", "，")) for line in lines)


def _halves(line: Line, gutter: float) -> Iterator[Line]:
    for _, spans in groupby(line.spans, key=lambda span: span.left > gutter):
        yield replace(line, spans=tuple(spans))


def _with_strays_placed(lines: list[Line]) -> list[Line]:
    """Puts into its line what was drawn apart from it: a hanging number, or a field's value."""
    placed = dict(enumerate(lines))
    for index, line in enumerate(lines):
        neighbours = lines[max(index - 1, 0) : index + 2]
        is_number = len(line.spans) == 1 and line.spans[0].is_number
        if placed[index] is not line or not (is_number or _stands_alone(line, neighbours)):
            continue
        hosts = (
            (_distance(line, other), at)
            for at, other in placed.items()
            if at != index and other.column == line.column and line.is_level_with(other)
            if (other.left > line.left if is_number else at < index)
        )
        distance, at = min(hosts, default=(None, index))
        if distance is not None and distance < (8 if is_number else 2) * line.size:
            spans = sorted((*placed[at].spans, *line.spans), key=lambda span: span.left)
            placed[at] = replace(placed[at], spans=tuple(spans))
            del placed[index]
    return list(placed.values())


def _stands_alone(line: Line, neighbours: Sequence[Line]) -> bool:
    """Whether the lines drawn before and after it are not of one paragraph with it."""
    return not any(
        abs(line.left - other.left) < line.size
        and 0 < abs(line.baseline - other.baseline) < 1.5 * line.size
        for other in neighbours
    )


def _distance(first: Line, second: Line) -> float:
    return max(first.left - second.right, second.left - first.right, 0)


def _downwards(lines: Sequence[Line]) -> list[Line]:
    """Moves a line that was drawn late, as an edited one is, to before those that it is above."""
    ordered: list[Line] = []
    lowest = 0.0
    for line in lines:
        below = (at for at, other in enumerate(ordered) if line.is_above(other))
        ordered.insert(next(below, len(ordered)) if line.baseline < lowest else len(ordered), line)
        lowest = max(lowest, line.baseline)
    return ordered
