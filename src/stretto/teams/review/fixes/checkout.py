"""Applies a review's patches to the files on disk: all of the chosen ones, or none."""

import os
import re
import shutil
import tempfile
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, suppress
from dataclasses import dataclass, replace
from pathlib import Path

from stretto import UsageError
from stretto.documents.text import encoding_of
from stretto.teams.review.change import Change, SourceFile
from stretto.teams.review.findings import Checksum, Fix, Replacement
from stretto.teams.review.fixes.edits import BOM, in_order, sha256_of, unified_diff
from stretto.teams.review.secrets.detection import MASK
from stretto.teams.review.sources.files import MAX_FILE_BYTES, project_path
from stretto.teams.review.sources.lines import split_lines
from stretto.workspace.edits import InvalidEdit, inside
from stretto.workspace.syntax import parses

# Only a file that repeats itself can be read as having several sets of edits made.
_MAX_READINGS = 256
_LINE = re.compile(r"[^\r\n]*(?:\r\n?|\n)|[^\r\n]+")


@dataclass(frozen=True)
class Rewrite:
    name: str
    """From the project's root."""
    path: Path
    before: bytes | None
    after: bytes
    edits: tuple[Replacement, ...]
    """Those that were not made yet."""
    diff: str


class _Refused(Exception):
    """Says what is wrong with a file, after its name."""


def plan(chosen: Sequence[Fix], every: Sequence[Fix], change: Change, here: Path) -> list[Rewrite]:
    """What is left to write for the `chosen` of a run's patches. Raises `UsageError`."""
    root, rooted = _root_of(here), dict(change.project_paths)
    encodings = {file.path: file.encoding for file in change.files}
    named_encoding = change.repository.encoding if change.repository else None
    rewrites, refusals = [], []
    for file, checksum in {c.file: c for fix in chosen for c in fix.checksums}.items():
        wanted, known = (
            in_order(edit for fix in fixes for edit in fix.edits if edit.file == file)
            for fixes in (chosen, every)
        )
        name, encoding = rooted.get(file, file), encodings.get(file, named_encoding)
        try:
            rewrites.append(_rewrite(root, name, checksum, wanted, known, encoding))
        except _Refused as refusal:
            refusals.append(f"{name} {refusal}.")
        except OSError as error:
            refusals.append(f"{name} cannot be read: {error.strerror}.")
    if refusals:
        advice = "Name only the findings of other files, or review again."
        raise UsageError("\n".join([*refusals, f"Nothing was changed in {root}. {advice}"]))
    return [rewrite for rewrite in rewrites if rewrite.edits]


def write(rewrites: Sequence[Rewrite]) -> None:
    """If one file cannot be written, the others are put back."""
    with ExitStack() as undo:
        for rewrite in rewrites:
            try:
                if rewrite.before is None:
                    _create(rewrite.path, rewrite.after, undo.callback)
                else:
                    _overwrite(rewrite.path, rewrite.after)
                    undo.callback(_overwrite, rewrite.path, rewrite.before)
            except OSError as error:
                failure = f"{rewrite.name} cannot be written: {error.strerror}."
                raise UsageError(f"{failure} Nothing was changed.") from None
        undo.pop_all()


def _create(path: Path, data: bytes, on_undo: Callable[[Callable[[], None]], object]) -> None:
    for folder in reversed(path.parents):
        if not folder.exists():
            folder.mkdir()
            on_undo(folder.rmdir)
    with path.open("xb") as file:
        on_undo(path.unlink)
        file.write(data)


def _overwrite(path: Path, data: bytes) -> None:
    """By renaming, so that a full disk leaves no half of a file, and no hard link is followed."""
    descriptor, name = tempfile.mkstemp(prefix=".stretto-", dir=path.parent)
    try:
        with os.fdopen(descriptor, "wb") as file:
            file.write(data)
        with suppress(PermissionError, AttributeError):  # Only root may, and Windows cannot.
            os.chown(name, path.stat().st_uid, path.stat().st_gid)
        shutil.copymode(path, name)
        Path(name).replace(path)
    finally:
        Path(name).unlink(missing_ok=True)


def _root_of(here: Path) -> Path:
    here = here.resolve()
    return (here / "file").parents[(project_path(here / "file") or "").count("/")]


def _rewrite(
    root: Path,
    name: str,
    checksum: Checksum,
    wanted: Sequence[Replacement],
    known: Sequence[Replacement],
    encoding: str | None,
) -> Rewrite:
    data = _read(root, name)
    if data is None and checksum.sha256:
        raise _Refused("is not there")
    text, encoding = _decoded(data or b"", encoding)
    saved = _LINE.findall(text.removeprefix(BOM))
    lines = [line.rstrip("\r\n") for line in saved]
    made = [] if data is None else _made(lines, known, checksum)
    left = [edit for edit in wanted if edit not in made]
    moved = [replace(edit, line=_now(edit.line, made)) for edit in left]
    after = _spliced(saved, moved)
    if parses(name, after) is False:
        raise _Refused("would not parse with these patches together")
    try:
        written = (BOM * text.startswith(BOM) + after).encode(encoding)
    except UnicodeEncodeError:
        raise _Refused(f"is in {encoding}, which lacks a character of its patch") from None

    hidden = {_now(number, made) for number, _, _ in checksum.masked}
    shown = "\n".join(MASK if n in hidden else line for n, line in enumerate(lines, 1))
    file = SourceFile(
        name,
        (),
        None if data is None else shown + "\n" * text.endswith(("\n", "\r")),
        encoding="utf-8-sig" if text.startswith(BOM) else encoding,
        line_end=_line_end(saved),
    )
    return Rewrite(name, root / name, data, written, tuple(left), unified_diff(file, name, moved))


def _read(root: Path, name: str) -> bytes | None:
    try:
        path = root / inside(name)
    except InvalidEdit:
        raise _Refused("is outside the project, or in .git") from None
    if Path(os.path.realpath(path)) != path or path.is_symlink():
        raise _Refused("is a link, or lies behind one")
    if not path.exists():
        return None
    if not path.is_file() or path.stat().st_size > 2 * MAX_FILE_BYTES:
        raise _Refused("has changed since the review")
    if not os.access(path, os.W_OK):
        raise _Refused("is read-only")
    return path.read_bytes()


def _decoded(data: bytes, reviewed_as: str | None) -> tuple[str, str]:
    """A byte order mark stays in the text, so that encoding it gives the same bytes."""
    is_detected = reviewed_as is None or reviewed_as in ("utf-8", "utf-8-sig", "utf-16")
    encoding = (encoding_of(data) if is_detected else reviewed_as) or "utf-8"
    with suppress(UnicodeError):
        if (text := data.decode(encoding)).encode(encoding) == data:
            return text, encoding
    raise _Refused("is not text in the encoding that was reviewed")


def _made(lines: list[str], known: Sequence[Replacement], checksum: Checksum) -> list[Replacement]:
    """The edits which, taken back, give the file that was reviewed."""
    readings: list[list[Replacement]] = [[]]
    for edit in known:
        readings = [longer for made in readings for longer in _extended(lines, edit, made)]
        del readings[_MAX_READINGS:]
    for made in readings:
        original = list(lines)
        for edit in made:
            original[edit.line - 1 : edit.line - 1 + edit.new.count("\n")] = split_lines(edit.old)
        if checksum.sha256 is None:
            if made and not original:
                return made
        elif sha256_of(original, checksum.masked) == checksum.sha256:
            return made
    raise _Refused("has changed since the review" if checksum.sha256 else "exists already")


def _extended(
    lines: list[str], edit: Replacement, made: list[Replacement]
) -> Iterator[list[Replacement]]:
    """The ways to read the file up to this edit: with it not made, and with it made."""
    start, old, new = _now(edit.line, made) - 1, split_lines(edit.old), split_lines(edit.new)
    if lines[start : start + len(old)] == old:
        yield made
    if lines[start : start + len(new)] == new:
        yield [*made, edit]


def _now(line: int, made: Sequence[Replacement]) -> int:
    """Where a line of the reviewed file is once these edits are made."""
    return line + sum(e.new.count("\n") - e.old.count("\n") for e in made if e.line < line)


def _spliced(saved: list[str], edits: Sequence[Replacement]) -> str:
    """Other lines keep their ends, and a file that had no last line end gets none."""
    lines, end = list(saved), _line_end(saved)
    if is_open := bool(lines) and not lines[-1].endswith(("\n", "\r")):
        lines[-1] += end
    for edit in reversed(edits):
        lines[edit.line - 1 : edit.last_line] = [line + end for line in split_lines(edit.new)]
    if is_open and lines and (last := lines[-1].rstrip("\r\n")):
        lines[-1] = last
    return "".join(lines)


def _line_end(saved: Sequence[str]) -> str:
    ends = [line[len(line.rstrip("\r\n")) :] for line in saved]
    return max(("\n", "\r\n", "\r"), key=ends.count)
