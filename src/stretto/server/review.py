"""The built-in review, of text that comes with the request. It reads none of the server's files."""

from collections.abc import Callable
from typing import Annotated

from pydantic import BaseModel, Field

from stretto.core import Budget, Schema, Step, UsageError
from stretto.models.model import choose_model
from stretto.models.protocol import ModelSource
from stretto.server.note import Note
from stretto.server.offer import Offer
from stretto.teams import review as team
from stretto.teams.review.sources.diffs import looks_like_diff, read_diff
from stretto.teams.review.sources.files import from_bytes

REVIEW = "review"
DESCRIPTION = (
    "Review a unified diff, or the code of one file, with a team of agents. Gives a verdict, "
    "findings with their lines and evidence, and a list of what was not read."
)


class Submission(BaseModel, frozen=True, extra="forbid"):
    text: Annotated[str, Field(description="A unified diff, or the whole code of one file.")]
    filename: Annotated[
        str,
        Field(
            max_length=500,
            description="For code, its file's name, which tells the language. It is not opened.",
        ),
    ] = ""


def review_offer(
    flow: Step[team.Change, team.Report],
    settings: team.Settings,
    note: Note,
    model: ModelSource,
    budget: Callable[[int], Budget],
) -> Offer:
    """`budget` is given the number of calls that a change needs."""

    def calls_needed(change: team.Change) -> int:
        profile = settings.weakest(lambda name: (choose_model(name) if name else model).profile)
        return team.calls_needed(change, profile)

    return Offer(
        name=REVIEW,
        note=note,
        description=DESCRIPTION,
        flow=flow,
        takes=Schema(Submission),
        prepare=lambda submission: team.masked(_change(submission)),
        model=model,
        budget=lambda change: budget(calls_needed(change)),
    )


def _change(submission: Submission) -> team.Change:
    if not submission.text.strip():
        raise UsageError("The text is empty. Give a unified diff, or the code of one file.")
    name, data = submission.filename, submission.text.encode()
    if _is_diff(name, data):
        return team.Change.of(read_diff(data, "The text", "utf-8", lambda path: None))
    if not name:
        raise UsageError("The text is not a unified diff. If it is code, give its filename too.")
    return team.Change.of([from_bytes(name, data, "utf-8")])


def _is_diff(name: str, data: bytes) -> bool:
    if not name:
        return looks_like_diff(data)
    # Source code may hold a diff in a string, so named text is a diff only if it starts as one.
    starts_as_one = data.startswith((b"diff ", b"--- ")) and looks_like_diff(data)
    return starts_as_one or name.lower().endswith((".diff", ".patch"))
