"""The order in which a page's lines are read.

Most files draw their text in that order, cell by cell and column by column, which geometry alone
could not recover. So the file's order stands, except where the page contradicts it.
"""

from collections.abc import Sequence
from dataclasses import replace

from stretto.documents.pdf.columns import in_columns
from stretto.documents.pdf.layout import Line, Page

_MAX_LINES = 600
"""Lines are compared in pairs. A page with more is a drawing, and is read from the top."""


def in_reading_order(page: Page) -> list[Line]:
    if len(page.lines) > _MAX_LINES:
        return sorted(page.lines, key=lambda line: (round(line.baseline), line.left))
    return _downwards(_with_strays_placed(in_columns(list(page.lines))))


def _with_strays_placed(lines: list[Line]) -> list[Line]:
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


def _stands_alone(line: Line, neighbours: Sequence[Line]) -> bool:
    """Whether the lines drawn before and after it are not of one paragraph with it."""
    return not any(
        (line.is_above(other) or other.is_above(line))
        and abs(line.baseline - other.baseline) < 1.5 * line.size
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
