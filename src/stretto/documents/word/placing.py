"""Finding in a Word file the text that an edit names."""

from dataclasses import dataclass

from stretto.documents.outline import Clause, Document, Edit
from stretto.documents.word.differences import Change, differences, paired_lines
from stretto.documents.word.passage import Passage
from stretto.documents.word.revisions import can_track

FIRST_UNSPACED = "\u2e80"
"""From here on, Unicode holds the scripts that put no space between sentences."""
CLINGING = tuple(" \t\n,.;:)")


@dataclass(frozen=True)
class Span:
    block: int
    start: int
    end: int


@dataclass(frozen=True)
class Placement:
    spans: list[Span]
    """What the comment is about."""
    changes: list[tuple[int, Change]] | None = None
    """By block. None if the edit cannot be shown as a change."""


class Placer:
    def __init__(self, document: Document, passages: list[Passage]) -> None:
        self._document = document
        self._passages = passages
        self._changed: dict[int, list[Change]] = {}
        self._lines: dict[int, list[Span | None]] = {}
        # From the end, since what precedes a clause in its block is a number or another clause.
        unclaimed = [passage.text for passage in passages]
        for clause in reversed(document.clauses):
            self._lines[clause.id] = _find_lines(clause, unclaimed)

    def place(self, edit: Edit) -> Placement:
        if edit.clause is None or edit.clause not in self._lines:
            return Placement([])
        clause = self._document.clause(edit.clause)
        whole = [span for span in self._lines[clause.id] if span]
        whole = whole or [Span(block, 0, 0) for block in clause.blocks[:1]]
        if edit.old == edit.new:
            return Placement(self._spans(clause, edit.old, clause.text.find(edit.old)) or whole, [])
        if not edit.old:
            return self._append(edit.new, whole)
        start = clause.text.find(edit.old)
        first = self._spans(clause, edit.old, start)
        while spans := self._spans(clause, edit.old, start):
            if (changes := self._claim(self._changes(edit, spans))) is not None:
                return Placement(spans, changes)
            start = clause.text.find(edit.old, start + len(edit.old))
        return Placement(first or whole)

    def _append(self, new: str, whole: list[Span]) -> Placement:
        in_body = [span for span in whole if self._passages[span.block].anchor is None] or whole
        if not in_body:
            return Placement([])
        block, end = in_body[-1].block, in_body[-1].end
        last = self._passages[block].text[end - 1 : end]
        spaced = last.strip() and last < FIRST_UNSPACED and not new.startswith(CLINGING)
        changes = self._claim([(block, Change(end, end, f" {new}" if spaced else new))])
        return Placement([Span(block, end, end)], changes) if changes else Placement(whole)

    def _spans(self, clause: Clause, old: str, start: int) -> list[Span]:
        """A span for each line of `old`, or none unless all were found."""
        if start < 0 or not old:
            return []
        row = clause.text.count("\n", 0, start)
        column = start - clause.text.rfind("\n", 0, start) - 1
        spans = []
        for text, line in zip(old.split("\n"), self._lines[clause.id][row:], strict=False):
            if line is None:
                return []
            spans.append(Span(line.block, line.start + column, line.start + column + len(text)))
            column = 0
        return spans

    def _changes(self, edit: Edit, spans: list[Span]) -> list[tuple[int, Change]]:
        old = edit.old.split("\n")
        new = paired_lines(old, edit.new.split("\n"))
        return [
            (span.block, Change(span.start + change.start, span.start + change.end, change.new))
            for span, before, after in zip(spans, old, new, strict=True)
            for change in differences(before, after)
        ]

    def _claim(self, changes: list[tuple[int, Change]]) -> list[tuple[int, Change]] | None:
        """All of them or none, since half an amendment would say what nobody meant."""
        for block, change in changes:
            earlier = self._changed.get(block, [])
            overlaps = any(change.start < e.end and e.start < change.end for e in earlier)
            if overlaps or not can_track(self._passages[block], change):
                return None
        for block, change in changes:
            self._changed.setdefault(block, []).append(change)
        return changes


def _find_lines(clause: Clause, unclaimed: list[str]) -> list[Span | None]:
    blocks = [block for block in clause.blocks if block < len(unclaimed)]
    spans: list[Span | None] = []
    for line in reversed(clause.text.split("\n")):
        holders = (at for at in reversed(range(len(blocks))) if line in unclaimed[blocks[at]])
        if not line or (at := next(holders, None)) is None:
            spans.append(None)
            continue
        block = blocks[at]
        start = unclaimed[block].rfind(line)
        spans.append(Span(block, start, start + len(line)))
        unclaimed[block] = unclaimed[block][:start]
        del blocks[at + 1 :]
    return spans[::-1]
