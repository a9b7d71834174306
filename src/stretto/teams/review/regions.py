"""The parts of a changed file that are read apart: each hunk, with the function around it.

A part's text depends on nothing outside it, so that an unchanged one gives an unchanged prompt.
"""

from bisect import bisect_left, bisect_right
from collections.abc import Iterator
from itertools import accumulate

from stretto.teams.review.change import KEPT, REMOVED, Row, SourceFile, rows_of
from stretto.teams.review.code.syntax import definitions

CONTEXT_LINES = 5


def regions(file: SourceFile, size: int) -> list[list[Row]]:
    """A function that is over `size` bytes gives only the lines near the change."""
    if file.whole is None or not file.is_diff:
        return list(map(rows_of, file.passages))
    rows = rows_in_full(file)
    spans = _merged(_spans(file, size))
    starts = [span.start for span in spans]
    parts: list[list[Row]] = [[] for _ in spans]
    for row in rows:
        position = max(bisect_right(starts, row.number) - 1, 0)
        if spans and (row.number in spans[position] or row.under_review or row.mark == REMOVED):
            parts[position].append(row)
    return parts


def rows_in_full(file: SourceFile) -> list[Row]:
    """The diff's rows, among all the others of the file."""
    shown = [row for passage in file.passages for row in rows_of(passage)]
    numbers = {row.number for row in shown if row.mark != REMOVED}
    rest = (
        Row(number, text, KEPT, under_review=False)
        for number, text in file.known_lines().items()
        if text.strip() and number not in numbers
    )
    return sorted([*shown, *rest], key=lambda row: row.number)


def functions_by_line(file: SourceFile, size: int) -> dict[int, range]:
    """For each line in a function, the lines of the outermost one that fits in `size` bytes."""
    ends = [0, *accumulate(len(line.encode()) + 1 for line in (file.whole or "").split("\n"))]
    around: dict[int, range] = {}
    for each in definitions(file.path, file.whole or ""):
        fits = ends[min(each.last, len(ends) - 1)] - ends[each.first - 1] <= size
        if each.is_function and fits and each.first not in around:
            lines = range(each.first, each.last + 1)
            around |= dict.fromkeys(lines, lines)
    return around


def _spans(file: SourceFile, size: int) -> Iterator[range]:
    # Numbers and marks add to a listing, and so do the removed lines.
    functions, reviewed = functions_by_line(file, size * 2 // 3), sorted(file.lines_under_review())
    for edit in file.edits():
        first, last = edit.start, edit.start + len(edit.added) - 1
        if not any(map(str.strip, edit.added)):
            if not any(map(str.strip, edit.removed)):
                continue
            following = reviewed[(position := bisect_left(reviewed, first)) : position + 1]
            first, last = (
                first - 1,
                max([first - 1, *(n for n in following if n <= first + CONTEXT_LINES)]),
            )
        else:
            filled = [n for n, text in enumerate(edit.added, edit.start) if text.strip()]
            first, last = (first if edit.removed else filled[0]), filled[-1]
        start = functions[first].start if first in functions else _reach(first, -1, functions)
        stop = functions[last].stop if last in functions else _reach(last, 1, functions) + 1
        yield range(start, stop)


def _reach(line: int, direction: int, functions: dict[int, range]) -> int:
    """A few lines on, but not into a function, which is another hunk's to show."""
    for _ in range(CONTEXT_LINES):
        if line + direction not in functions:
            line += direction
    return line


def _merged(spans: Iterator[range]) -> list[range]:
    merged: list[range] = []
    for span in sorted(spans, key=lambda span: span.start):
        if merged and span.start < merged[-1].stop:
            merged[-1] = range(merged[-1].start, max(merged[-1].stop, span.stop))
        else:
            merged.append(span)
    return merged
