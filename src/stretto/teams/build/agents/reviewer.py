"""The reviewer: the review team, on the lines that a task changed."""

from stretto.teams.review import Change, SourceFile
from stretto.teams.review.change import Passage
from stretto.teams.review.filetypes import reason_to_skip
from stretto.teams.review.sources.lines import passages_between
from stretto.workspace.snapshot import Files, Snapshot


def change_of(files: Files, before: Snapshot) -> Change:
    return Change(
        tuple(
            SourceFile(path, _passages(before.text(path), text), text)
            for path, text in files.items()
            if text and not reason_to_skip(path)
        )
    )


def _passages(before: str | None, after: str) -> tuple[Passage, ...]:
    return passages_between(before, after) if before else (Passage(1, after),)
