"""Splits files into pieces that a model can read whole."""

import zlib
from bisect import bisect_left
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

from stretto import Profile
from stretto.teams.review.change import REMOVED, Row, SourceFile
from stretto.teams.review.later import later
from stretto.teams.review.regions import regions

SMALL_MODEL_BYTES = 3000
MAX_BYTES = 24_000
# What a line's number and mark add to it.
_LINE_OVERHEAD = 6


@dataclass(frozen=True)
class Chunk:
    """The model sees lines numbered from 1, so that moved code gives the same prompt."""

    path: str
    rows: tuple[Row, ...]
    anchor: Row | None = later(None)
    """For a part of a long removal, the line beside that removal."""

    @property
    def label(self) -> str:
        return f"{self.path}:{self.rows[0].number}"

    @property
    def listing(self) -> str:
        numbered = enumerate(self.rows, 1)
        return "\n".join(f"{number}|{row.mark}{row.text}" for number, row in numbered)

    def row(self, number: int) -> Row | None:
        """The line under review that a model means by `number`, if there is one."""
        if not 1 <= number <= len(self.rows):
            return None
        row = self.rows[number - 1]
        if row.mark == REMOVED:
            nearest_first = [*self.rows[number:], *reversed(self.rows[:number])]
            return next((other for other in nearest_first if other.under_review), self.anchor)
        return row if row.under_review else None


def chunk_size(profile: Profile) -> int:
    """In bytes. Dense text takes up to a token a byte, and the task and reply need room too."""
    return min(SMALL_MODEL_BYTES if profile.small else MAX_BYTES, profile.context_tokens // 2)


def split(file: SourceFile, size: int) -> list[Chunk]:
    """Every line under review is in exactly one chunk, or in several if it alone is too long."""
    chunks = []
    for region in regions(file, size):
        rows, start = [piece for row in region for piece in _pieces(row, size)], 0
        anchors = [row for row in region if row.under_review]
        while start < len(rows):
            end = _end_of_chunk(rows, start, size)
            part = tuple(rows[start:end])
            if any(row.under_review for row in part):
                chunks.append(Chunk(file.path, part))
            elif any(row.mark == REMOVED for row in part):
                chunks.append(Chunk(file.path, part, _beside(part, anchors)))
            start = end
    return chunks


def _beside(part: Sequence[Row], anchors: Sequence[Row]) -> Row | None:
    number = next(row.number for row in part if row.mark == REMOVED)
    following = bisect_left(anchors, number, key=lambda row: row.number)
    return anchors[min(following, len(anchors) - 1)] if anchors else None


def _pieces(row: Row, size: int) -> Iterator[Row]:
    if _weight(row) <= size:
        yield row
        return
    width = max((size - _LINE_OVERHEAD) // (1 if row.text.isascii() else 4), 1)
    for start in range(0, len(row.text), width):
        yield replace(row, text=row.text[start : start + width])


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
