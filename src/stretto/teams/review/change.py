"""What is under review. It holds the text itself, so that a resume reads what the run read."""

from dataclasses import dataclass
from typing import Literal

ADDED, REMOVED, KEPT = "+", "-", " "


@dataclass(frozen=True)
class Passage:
    """Consecutive lines of a file: a diff's hunk, or the whole of it."""

    start: int
    """The number of its first line, on the new side."""
    text: str
    marks: str | None = None
    """For a hunk, each line's mark: added, removed or kept. None if every line is under review."""


@dataclass(frozen=True)
class SourceFile:
    path: str
    passages: tuple[Passage, ...]
    whole: str | None = None
    """The file's full text, where it is known, for the analysers."""

    def lines_under_review(self) -> set[int]:
        return {row.number for p in self.passages for row in rows_of(p) if row.under_review}


@dataclass(frozen=True)
class Coverage:
    file: str
    state: Literal["reviewed", "skipped", "failed"]
    reason: str | None = None


@dataclass(frozen=True)
class Change:
    files: tuple[SourceFile, ...] = ()
    unread: tuple[Coverage, ...] = ()
    """The files that were skipped, or that could not be read."""

    @classmethod
    def of(cls, entries: "list[SourceFile | Coverage]") -> "Change":
        return cls(
            tuple(entry for entry in entries if isinstance(entry, SourceFile)),
            tuple(entry for entry in entries if isinstance(entry, Coverage)),
        )


@dataclass(frozen=True, slots=True)
class Row:
    number: int
    """Its line on the new side. A removed line has the number of the line that follows it."""
    text: str
    mark: str
    under_review: bool

    @property
    def indent(self) -> int:
        return len(self.text) - len(self.text.lstrip())


def rows_of(passage: Passage) -> list[Row]:
    """The passage's lines, but for blank ones, which cost tokens and hold no flaw."""
    lines = passage.text.split("\n")
    rows, number, after_removal = [], passage.start, False
    for text, mark in zip(lines, passage.marks or ADDED * len(lines), strict=True):
        if text.strip():
            # Taking a line away can be the flaw, and then the line after it has to carry that.
            under_review = mark == ADDED or (mark == KEPT and after_removal)
            rows.append(Row(number, text, mark if passage.marks else "", under_review))
            after_removal = mark == REMOVED
        number += mark != REMOVED
    if after_removal and (kept := [n for n, row in enumerate(rows) if row.mark != REMOVED]):
        last = rows[kept[-1]]
        rows[kept[-1]] = Row(last.number, last.text, last.mark, True)
    return rows
