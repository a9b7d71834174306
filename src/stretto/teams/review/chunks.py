"""Splits changed files into chunks that a model can read whole: each hunk with its function.

A chunk's text depends on nothing outside it, so unchanged code gives an unchanged prompt, and a
later review can reuse the reply.
"""

import zlib
from bisect import bisect_left, bisect_right
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import lru_cache
from itertools import accumulate

from stretto import Profile
from stretto.teams.review.change import KEPT, REMOVED, Row, SourceFile, rows_of
from stretto.workspace.syntax import definitions

SMALL_MODEL_BYTES = 3000
MAX_BYTES = 24_000
# What a line's number and mark add to it.
_LINE_OVERHEAD = 6

CONTEXT_LINES = 5


@dataclass(frozen=True)
class Chunk:
    path: str
    rows: tuple[Row, ...]


def chunk_size(profile: Profile) -> int:
    """In bytes. Dense text takes up to a token a byte, and the task and reply need room too."""
    return min(SMALL_MODEL_BYTES if profile.small else MAX_BYTES, profile.context_tokens // 2)


def split(file: SourceFile, size: int) -> list[Chunk]:
    """Every line under review is in exactly one chunk, or in several if it alone is too long."""
    chunks = []
    for region in _regions(file, size):
        rows, start = [piece for row in region for piece in _pieces(row, size)], 0
        while start < len(rows):
            end = _end_of_chunk(rows, start, size)
            part = tuple(rows[start:end])
            if any(row.under_review or row.mark == REMOVED for row in part):
                chunks.append(Chunk(file.path, part))
            start = end
    return chunks


def _pieces(row: Row, size: int) -> Iterator[Row]:
    if _weight(row) <= size:
        yield row
        return
    width = max((size - _LINE_OVERHEAD) // (1 if row.text.isascii() else 4), 1)
    for start in range(0, len(row.text), width):
        yield row._replace(text=row.text[start : start + width])


def _end_of_chunk(rows: Sequence[Row], start: int, size: int) -> int:
    end, room = start + 1, size - _weight(rows[start])
    while end < len(rows) and (room := room - _weight(rows[end])) >= 0:
        end += 1
    if end == len(rows):
        return end

    def harm(cut: int) -> tuple[bool, int, int]:
        # Least where a definition starts: after a gap, and with little indentation. Among equals
        # the text decides, so that a line added above does not move every later cut.
        row = rows[cut]
        return row.number <= rows[cut - 1].number + 1, row.indent, zlib.crc32(row.text.encode())

    return min(range(end, (start + end) // 2, -1), key=harm)


def _weight(row: Row) -> int:
    return len(row.text.encode()) + _LINE_OVERHEAD


def _regions(file: SourceFile, size: int) -> list[list[Row]]:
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


@lru_cache(maxsize=128)  # The budget, the specialists and the fixer all ask.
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
    functions, edits = functions_by_line(file, size * 2 // 3), file.edits()
    only_removes = any(not any(map(str.strip, edit.added)) for edit in edits)
    reviewed = sorted(file.lines_under_review()) if only_removes else []
    for edit in edits:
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
