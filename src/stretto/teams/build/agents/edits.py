"""The edits that an agent returns, and the checks that they pass before they count."""

import re
from collections.abc import Callable
from dataclasses import dataclass

from pydantic import BaseModel, Field

from stretto.documents.text import with_plain_ends
from stretto.teams.build.repository.paths import Refused, writable
from stretto.workspace.snapshot import MAX_FILE_BYTES, Files, Snapshot

MAX_EDITS = 200
_COMMENT = r"(?:\#|//|/\*|\{/\*|<!--|--)"
_DOTS = r"(?:\.\.\.|…)"
_LEFT_OUT = (
    r"(?:existing|rest\sof|remaining|remains|unchanged|previous|same\sas|omitted|original"
    r"|不变|其余|原有|省略)"
)
_PLACEHOLDER = re.compile(
    rf"""^(?: {_COMMENT}?\s*[(\[]?{_DOTS}[\s(\[\#].{{0,40}}{_LEFT_OUT}
        | {_COMMENT}.{{0,40}}{_LEFT_OUT}.{{0,60}}{_DOTS}
        | {_COMMENT}\W*(?:the\s|your\s|keep\s)?
          (?:rest\sof\s(?:the\s)?|existing\s|remaining\s|other\s)
          (?:code|file|class|function|method|implementation|import)s?
          (?:\s(?:is|are|goes|stays?|remains?|here|the|same|unchanged|as|before))*\W*$ )""",
    re.IGNORECASE | re.VERBOSE,
)


class Edit(BaseModel):
    path: str
    old: str = Field(default="", description="Text that is in the file once. Empty for a new file.")
    new: str


class Patch(BaseModel):
    edits: list[Edit] = Field(max_length=MAX_EDITS)
    delete: list[str] = Field(default=[], max_length=MAX_EDITS)
    notes: list[str] = Field(default=[], max_length=20)


@dataclass(frozen=True)
class Draft:
    files: Files
    notes: tuple[str, ...] = ()
    """What its author says must be configured or done to deploy it."""


def apply(patch: Patch, project: Snapshot, may_write: Callable[[str], bool]) -> Draft:
    """All of the patch, or `Refused`."""
    edited = project
    for edit in patch.edits:
        path = _permitted(edit.path, edited, may_write)
        text = _edited(
            path, edited.text(path), with_plain_ends(edit.old), with_plain_ends(edit.new)
        )
        edited = edited.plus({path: vetted(path, text, project)})
    for name in patch.delete:
        if not edited.has(path := _permitted(name, edited, may_write)):
            raise Refused(f"{path} cannot be deleted, because it does not exist")
        edited = edited.plus({path: None})
    return Draft(edited.changes_since(project), tuple(patch.notes))


def vetted(path: str, text: str, project: Snapshot) -> str:
    """`text`, if it is fit to be the file's new content."""
    require_no_placeholder(path, text, project.text(path) or "")
    try:
        data = project.clone.bytes_for(path, text)
    except UnicodeEncodeError as error:
        character = ascii(error.object[error.start])
        raise Refused(f"{path} is in {error.encoding}, which has no {character}") from None
    if "\0" in text or len(data) > MAX_FILE_BYTES:
        raise Refused(f"{path} would be binary, or larger than {MAX_FILE_BYTES:,} bytes")
    return text


def require_no_placeholder(path: str, text: str, before: str) -> None:
    known = {line.strip() for line in before.split("\n")}
    for line in map(str.strip, text.split("\n")):
        if line not in known and _PLACEHOLDER.match(line):
            raise Refused(f"{path} has the placeholder {line[:80]!r}. Write the code out in full")


def _permitted(name: str, project: Snapshot, may_write: Callable[[str], bool]) -> str:
    if not may_write(path := writable(name, project)):
        raise Refused(f"{path} belongs to the tests, which are not yours to change")
    return path


def _edited(path: str, text: str | None, old: str, new: str) -> str:
    if not old:
        if text and text.strip():
            raise Refused(f"{path} exists, so `old` must quote the text to replace")
        return new
    if text is None:
        raise Refused(f"{path} does not exist. To create it, leave `old` empty")
    if (first := text.find(old)) < 0:
        raise Refused(f"{old[:200]!r} is nowhere in {path}. Quote the file exactly")
    if first != text.rfind(old):
        raise Refused(
            f"{old[:200]!r} is in {path} more than once. Quote more of the lines around it"
        )
    return text.replace(old, new)
