"""The reviewer: the review team, on the lines that a task changed."""

from difflib import SequenceMatcher

from stretto.teams.build.repository.clone import Files
from stretto.teams.build.repository.snapshot import Snapshot
from stretto.teams.review import Change, SourceFile
from stretto.teams.review.change import ADDED, KEPT, REMOVED, Passage
from stretto.teams.review.filetypes import reason_to_skip

CONTEXT_LINES = 5


def change_of(files: Files, before: Snapshot) -> Change:
    return Change(
        tuple(
            SourceFile(path, _passages(before.text(path), text), text)
            for path, text in files.items()
            if text and not reason_to_skip(path)
        )
    )


def _passages(before: str | None, after: str) -> tuple[Passage, ...]:
    if not before:
        return (Passage(1, after),)
    old, new = before.split("\n"), after.split("\n")
    passages = []
    for hunk in SequenceMatcher(None, old, new).get_grouped_opcodes(CONTEXT_LINES):
        rows = []
        for kind, old_start, old_end, start, end in hunk:
            if kind != "equal":
                rows += [(REMOVED, line) for line in old[old_start:old_end]]
            rows += [(KEPT if kind == "equal" else ADDED, line) for line in new[start:end]]
        marks, lines = zip(*rows, strict=True)
        passages.append(Passage(hunk[0][3] + 1, "\n".join(lines), "".join(marks)))
    return tuple(passages)
