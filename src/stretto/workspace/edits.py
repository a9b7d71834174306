"""Edits that a model proposes: which paths it may write, and the checks before an edit counts."""

import re
from collections.abc import Callable
from dataclasses import dataclass
from keyword import iskeyword
from pathlib import PurePosixPath

from pydantic import BaseModel, Field

from stretto.documents.text import with_plain_ends
from stretto.workspace.runners import python_package_of
from stretto.workspace.snapshot import Files, Snapshot
from stretto.workspace.tree import MAX_FILE_BYTES, Tree

_MAX_EDITS = 200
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

_MAX_PATH_BYTES = 240
# With the spellings that Windows takes for it.
_GIT_FOLDER = re.compile(r"(\.git|git~1)[. ]*", re.IGNORECASE)
_TEST = re.compile(
    r"(^|/)(tests?|specs?|__tests__|testdata)/|(^|/)(tests?|conftest|test_[^/]*)\.\w+$"
    r"|(^|/)\.?pytest\.(ini|toml)$|[._-](test|spec)\.\w+$|[a-z]Tests?\.\w+$"
)


class FileEdit(BaseModel):
    path: str
    old: str = Field(default="", description="Text that is in the file once. Empty for a new file.")
    new: str


class Patch(BaseModel):
    edits: list[FileEdit] = Field(max_length=_MAX_EDITS)
    delete: list[str] = Field(default=[], max_length=_MAX_EDITS)
    notes: list[str] = Field(default=[], max_length=20)


@dataclass(frozen=True)
class Draft:
    files: Files
    notes: tuple[str, ...] = ()
    """What its author says must be configured or done to deploy it."""
    wrong_tests: tuple[str, ...] = ()
    """Each names a test that its author holds to be obsolete or mistaken, and says why."""
    remarks: str = ""
    """For its reviewer."""
    blocked: str = ""
    """Why its author could not finish it, if so."""


class InvalidEdit(ValueError):
    """Says why a model's reply cannot be used, in words for the model and the user alike."""


def apply(patch: Patch, project: Snapshot, may_write: Callable[[str], bool]) -> Draft:
    """All of the patch, or `InvalidEdit`."""
    edited = project
    for edit in patch.edits:
        path = _permitted(edit.path, edited, may_write)
        text = replaced(path, edited.text(path), edit)
        edited = edited.plus({path: checked_content(path, text, project)})
    for name in patch.delete:
        if not edited.has(path := _permitted(name, edited, may_write)):
            raise InvalidEdit(f"{path} cannot be deleted, because it does not exist")
        edited = edited.plus({path: None})
    return Draft(edited.changes_since(project), tuple(patch.notes))


def checked_content(path: str, text: str, project: Snapshot) -> str:
    """`text`, if it can be the file's new content. Raises `InvalidEdit` if not."""
    require_no_placeholder(path, text, project.text(path) or "")
    try:
        data = project.clone.bytes_for(path, text)
    except UnicodeEncodeError as error:
        character = ascii(error.object[error.start])
        raise InvalidEdit(f"{path} is in {error.encoding}, which has no {character}") from None
    if "\0" in text or len(data) > MAX_FILE_BYTES:
        raise InvalidEdit(f"{path} would be binary, or larger than {MAX_FILE_BYTES:,} bytes")
    return text


def require_no_placeholder(path: str, text: str, before: str) -> None:
    known = {line.strip() for line in before.split("\n")}
    for line in map(str.strip, text.split("\n")):
        if line not in known and _PLACEHOLDER.match(line):
            raise InvalidEdit(
                f"{path} has the placeholder {line[:80]!r}. Write the code out in full"
            )


def is_test(path: str) -> bool:
    return bool(_TEST.search(path))


def is_module(path: str) -> bool:
    """Whether Python can import it, as it cannot a stub."""
    return path.endswith(".py")


def module_of(path: str, tree: Tree) -> str:
    """A Python file's name in an import, from the root or else from its package. Empty if none."""

    def name_from(folder: str) -> str:
        inner = path.removeprefix(folder).removeprefix("/").removeprefix("src/")
        parts = inner.removesuffix(".py").removesuffix("/__init__").split("/")
        return ".".join(parts) if all(p.isidentifier() and not iskeyword(p) for p in parts) else ""

    return name_from("") or name_from(python_package_of(path, tree))


def inside(path: str) -> str:
    """`path` in its plain form, if by its spelling it stays in the project."""
    plain = path.strip().removeprefix("./")
    parts = plain.split("/")
    if plain.startswith(("/", "~")) or ".." in parts or re.search(r"[\\:]", plain):
        raise InvalidEdit(
            f"{path!r} leaves the repository. Give a relative path, with forward slashes"
        )
    if any(_GIT_FOLDER.fullmatch(part) for part in parts):
        raise InvalidEdit(f"{path!r} enters .git")
    if {"", "."} & set(parts) or not plain.isprintable() or len(plain.encode()) > _MAX_PATH_BYTES:
        raise InvalidEdit(f"{path[:_MAX_PATH_BYTES]!r} is not a file's path")
    return plain


def writable(path: str, project: Snapshot) -> str:
    """`path` in its plain form, if it is a text file of the project or can become one."""
    path = inside(path)
    for parent in map(str, PurePosixPath(path).parents):
        if project.has(parent):
            raise InvalidEdit(
                f"{path} goes through {parent}, which is a link, a submodule or a file"
            )
    if project.has(path):
        if project.text(path) is None:
            raise InvalidEdit(f"{path} is a link, a submodule, not text or too large to change")
        return path
    for other in project.paths:
        if f"{other.casefold()}/".startswith(f"{path.casefold()}/"):
            raise InvalidEdit(f"{path} clashes with {other}")
    return path


def _permitted(name: str, project: Snapshot, may_write: Callable[[str], bool]) -> str:
    if not may_write(path := writable(name, project)):
        raise InvalidEdit(f"{path} belongs to the tests, and is not yours to change")
    return path


def replaced(path: str, text: str | None, edit: FileEdit) -> str:
    """The file's text after the edit, or `InvalidEdit`. `text` is None if there is no such file."""
    old, new = with_plain_ends(edit.old), with_plain_ends(edit.new)
    if not old:
        if text and text.strip():
            raise InvalidEdit(f"{path} exists, so `old` must quote the text to replace")
        return new
    if text is None:
        raise InvalidEdit(f"{path} does not exist. To create it, leave `old` empty")
    if (first := text.find(old)) < 0:
        raise InvalidEdit(f"{old[:200]!r} is nowhere in {path}. Quote the file exactly")
    if first != text.rfind(old):
        raise InvalidEdit(
            f"{old[:200]!r} is in {path} more than once. Quote more of the lines around it"
        )
    return text.replace(old, new)
