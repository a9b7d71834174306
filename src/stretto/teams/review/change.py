"""What is under review. It holds the text itself, so that a resume reads what the run read."""

import hashlib
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from itertools import groupby
from typing import Literal, NamedTuple

from stretto.teams.review.findings import Finding

ADDED, REMOVED, KEPT = "+", "-", " "
FILE_DIGITS = 6


@dataclass(frozen=True)
class Passage:
    """Consecutive lines of a file: a diff's hunk, or the whole of it."""

    start: int
    """The number of its first line, on the new side."""
    text: str
    marks: str | None = None
    """For a hunk, each line's mark: added, removed or kept. None if every line is under review."""
    why: str = field(default="", compare=False)
    """The messages of the commits that wrote its changed lines."""

    def marked(self) -> Iterator[tuple[str, str]]:
        """A hunk's lines, each after its mark. Empty for a whole file."""
        return zip(self.marks or "", self.text.split("\n"), strict=False)

    @property
    def changed_text(self) -> str:
        return "\n".join(mark + text for mark, text in self.marked() if mark != KEPT)


@dataclass(frozen=True)
class Edit:
    start: int
    """Where the added lines start on the new side, or would if there were any."""
    removed: tuple[str, ...]
    added: tuple[str, ...]


@dataclass(frozen=True)
class SourceFile:
    path: str
    passages: tuple[Passage, ...]
    whole: str | None = None
    """The file's full text, where it is known, for the analysers."""
    encoding: str = field(default="utf-8", compare=False)
    """The Python codec that gives the file's bytes, with its byte order mark."""
    line_end: str | None = field(default="\n", compare=False)
    """As it is saved, or None if its lines end in several ways. The texts here have LF."""
    is_generated: bool = field(default=False, compare=False)
    """Its own header says so. Anyone can write that, so the analysers still read it."""

    @property
    def is_diff(self) -> bool:
        return any(passage.marks for passage in self.passages)

    def lines_under_review(self) -> set[int]:
        return {row.number for p in self.passages for row in rows_of(p) if row.under_review}

    def hunk_ids(self) -> list[str]:
        """One for each passage. It survives a move in the file, and a change of commit message."""
        seen: Counter[str] = Counter()
        ids = []
        for passage in self.passages:
            # With its context, since a line that moves past its neighbour means something else.
            seen[text := f"{passage.marks}\n{passage.text}"] += 1
            ids.append(hunk_id(self.path, text, seen[text]))
        return ids

    def known_lines(self) -> dict[int, str]:
        """The new side by number: all of it, or else what the diff shows."""
        if self.whole is not None:
            return dict(enumerate(self.whole.split("\n"), 1))
        rows = (row for passage in self.passages for row in rows_of(passage))
        return {row.number: row.text for row in rows if row.mark != REMOVED}

    def edits(self) -> list[Edit]:
        """Each run of added and removed lines, in order."""
        return [edit for passage in self.passages for edit in _edits_of(passage)]

    def added_lines(self) -> set[int]:
        sides = ((p.start, (p.marks or "").replace(REMOVED, "")) for p in self.passages)
        return {n for start, marks in sides for n, mark in enumerate(marks, start) if mark == ADDED}

    def before(self) -> str | None:
        """Its full text before the change, where that is known. Empty for a new file."""
        if self.whole is None or not self.is_diff:
            return None
        lines, old, position = self.whole.split("\n"), [], 0
        for edit in self.edits():
            old += [*lines[position : edit.start - 1], *edit.removed]
            position = edit.start - 1 + len(edit.added)
        return "\n".join([*old, *lines[position:]])


def hunk_id(path: str, *content: object) -> str:
    """Those of one file start with the same `FILE_DIGITS`."""
    own, rest = (hashlib.sha256(ascii(part).encode()).hexdigest() for part in (path, content))
    return own[:FILE_DIGITS] + rest[:8]


@dataclass(frozen=True)
class Former:
    """A Python file that the change deletes or renames, which the code before it may import."""

    path: str
    text: str


@dataclass(frozen=True)
class Layer:
    """How the head or the base differs from a repository's commit or pack."""

    texts: dict[str, str | None] = field(default_factory=dict)
    """None for a file whose text is not known."""
    gone: tuple[str, ...] = ()
    moved: dict[str, str] = field(default_factory=dict)
    """The path that each has in the commit or the pack."""

    def plus(self, later: "Layer") -> "Layer":
        replaced = {*later.gone, *later.moved}
        kept = {path: text for path, text in self.texts.items() if path not in replaced}
        return Layer(kept | later.texts, self.gone + later.gone, self.moved | later.moved)


@dataclass(frozen=True)
class Repository:
    """The project around a change. Its paths start at the project's root."""

    folder: str = ""
    commit: str = ""
    seal: str = ""
    """Shows that this machine's user named the folder. Without it, the folder is not opened."""
    pack: str = field(default="", repr=False)
    """In place of a commit, the masked text files, compressed."""
    encoding: str | None = None
    head: Layer = field(default_factory=Layer)
    """The files under review go on top of this."""
    base: Layer = field(default_factory=Layer)
    hidden: tuple[str, ...] = ()
    """The patterns of the files that no model may see."""


@dataclass(frozen=True)
class Coverage:
    file: str
    state: Literal["reviewed", "skipped", "failed"]
    reason: str | None = None


@dataclass(frozen=True)
class Secret:
    """Where a secret was before it was masked."""

    file: str
    line: int
    kind: str
    quote: str
    tag: str
    """One byte of its hash: enough to notice that it was replaced, and too little to find it by."""


@dataclass(frozen=True)
class Scanned(Coverage):
    """A file that is not reviewed, and that holds secrets."""

    secrets: tuple[Secret, ...] = ()


Entry = SourceFile | Coverage
"""A file as it was read: its text, or why there is none."""


@dataclass(frozen=True)
class Earlier:
    """What the last review of this change read and found."""

    hunks: tuple[str, ...] = ()
    """The ids of the hunks that a capable model read. See `SourceFile.hunk_ids`."""
    findings: tuple[Finding, ...] = ()
    """Those that were confirmed or left to a person, at the lines that they had then."""
    overview: str = ""
    """What it said that the change does."""


@dataclass(frozen=True)
class Rejection:
    """A finding in this repository that a person has rejected."""

    fingerprint: str
    file: str
    message: str
    reason: str = ""


@dataclass(frozen=True)
class Change:
    files: tuple[SourceFile, ...] = ()
    unread: tuple[Coverage, ...] = ()
    """The files that were skipped, or that could not be read."""
    description: str = ""
    """What its author says that it is for."""
    guidelines: str = field(default="", compare=False)
    """The project's written rules for its code."""
    analysed: tuple[Finding, ...] = ()
    """What other analysers found, anywhere. Those on the lines under review are reported."""
    baseline: tuple[str, ...] = ()
    """The fingerprints of findings that are known, and so decide nothing."""
    former: tuple[Former, ...] = field(default=(), compare=False)
    project_paths: tuple[tuple[str, str], ...] = field(default=(), compare=False)
    """Each path that starts elsewhere than at its project's root, with the one that does."""
    secrets: tuple[Secret, ...] = field(default=(), compare=False)
    earlier: Earlier | None = field(default=None, compare=False)
    rejections: tuple[Rejection, ...] = field(default=(), compare=False)
    """The newest first."""
    repository: Repository | None = field(default=None, compare=False)

    @classmethod
    def of(cls, entries: Sequence[Entry]) -> "Change":
        return cls(
            tuple(entry for entry in entries if isinstance(entry, SourceFile)),
            tuple(Coverage(e.file, e.state, e.reason) for e in entries if isinstance(e, Coverage)),
            secrets=tuple(s for e in entries if isinstance(e, Scanned) for s in e.secrets),
        )


class Row(NamedTuple):
    number: int
    """Its line on the new side. A removed line has the number of the line that follows it."""
    text: str
    mark: str
    under_review: bool

    @property
    def indent(self) -> int:
        return len(self.text) - len(self.text.lstrip())


def _edits_of(passage: Passage) -> list[Edit]:
    edits, number = [], passage.start
    for is_kept, group in groupby(passage.marked(), lambda pair: pair[0] == KEPT):
        run = list(group)
        present = tuple(text for mark, text in run if mark != REMOVED)
        if not is_kept:
            edits.append(Edit(number, tuple(t for mark, t in run if mark == REMOVED), present))
        number += len(present)
    return edits


def rows_of(passage: Passage) -> list[Row]:
    """The passage's lines without the blank ones, which only cost tokens."""
    lines = passage.text.split("\n")
    rows, number = [], passage.start
    for text, mark in zip(lines, passage.marks or ADDED * len(lines), strict=True):
        if text.strip():
            rows.append(Row(number, text, mark if passage.marks else "", mark == ADDED))
        number += mark != REMOVED
    for position in _beside_removals(rows):
        rows[position] = rows[position]._replace(under_review=True)
    return rows


def _beside_removals(rows: list[Row]) -> Iterator[int]:
    """A removal can be the bug, so a line beside it is reviewed, to give the finding a place."""
    above = None
    for position, row in enumerate(rows):
        if row.mark == REMOVED:
            continue
        if position and rows[position - 1].mark == REMOVED:
            first = rows[0 if above is None else above + 1]
            ended_its_block = row.indent < first.indent and row.number > rows[position - 1].number
            yield above if ended_its_block and above is not None else position
        above = position
    if above is not None and rows[-1].mark == REMOVED:
        yield above
