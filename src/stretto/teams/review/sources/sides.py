"""A file's whole text before and after a patch, from whichever of the two is at hand."""

import codecs
import hashlib
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

from stretto.documents.text import decode
from stretto.teams.review.change import ADDED, REMOVED, Coverage, SourceFile
from stretto.teams.review.sources.files import saved_bytes
from stretto.teams.review.sources.lines import GROWTH, Line, split_lines, with_old_numbers
from stretto.teams.review.sources.patches import FilePatch
from stretto.teams.review.sources.series import same_blob

CurrentFile = Callable[[str], SourceFile | Coverage | None]
"""Reads the whole of a file that a diff names, if it is at hand."""

_BOM = codecs.BOM_UTF8.decode("latin-1")


@dataclass(frozen=True)
class Sides:
    lines: Sequence[Line]
    """The patch's, as text."""
    before: str | None = None
    after: str | None = None
    saved: SourceFile | None = None
    """The file that agrees with the patch."""


def sides_of(
    patch: FilePatch, encoding: str | None, current: CurrentFile, *, is_applied: bool = False
) -> Sides | None:
    """None if the patch's lines are not text."""
    detected = _decoded(patch.lines, encoding)
    paths = [patch.path] if is_applied else [patch.path, patch.old_path or patch.path]
    for path in dict.fromkeys(paths):
        if not isinstance(file := current(path), SourceFile):
            continue
        file = replace(file, path=path)
        if detected is not None and (sides := _around(patch, detected, file, is_applied)):
            return sides
        # A few lines may be too few to tell their encoding by.
        lines = _decoded(patch.lines, file.encoding)
        if lines and lines != detected and (sides := _around(patch, lines, file, is_applied)):
            return sides
    if detected is None:
        return None
    if patch.starts_empty and _fits(detected, ""):
        return Sides(detected, "", _applied(detected, "", patch.has_last_line_end))
    if patch.is_deleted and detected and _fits(_reversed(detected), ""):
        return Sides(detected, _applied(_reversed(detected), "", None), "")
    return Sides(detected)


def _around(
    patch: FilePatch, lines: Sequence[Line], file: SourceFile, is_applied: bool
) -> Sides | None:
    text, back = file.whole or "", _reversed(lines)
    is_new = file.path == patch.path and not patch.is_deleted and _fits(back, text)
    is_old = not (is_applied or patch.starts_empty) and file.path == patch.old_path
    is_old = is_old and _fits(lines, text)
    if is_new and is_old:
        # As when lines are added at the end. Failing git's ids, the longer side proves more.
        is_new = _has_id(file, patch.blob) or (
            not _has_id(file, patch.old_blob) and sum(GROWTH[line.mark] for line in lines) >= 0
        )
    if is_new:
        before = _applied(back, text, None)
        return None if before and patch.starts_empty else Sides(lines, before, text, file)
    if is_old:
        return Sides(lines, text, _applied(lines, text, patch.has_last_line_end), file)
    return None


def _reversed(lines: Sequence[Line]) -> list[Line]:
    marks = {ADDED: REMOVED, REMOVED: ADDED}
    return [Line(n, marks.get(x.mark, x.mark), x.text) for n, x in with_old_numbers(lines)]


def _fits(lines: Sequence[Line], text: str) -> bool:
    """Whether `text` is their old side. An editor may have trimmed or padded the diff."""
    old = split_lines(text)
    return all(
        0 < n <= len(old) + 1
        if line.mark == ADDED
        else 0 < n <= len(old) and old[n - 1].rstrip() == line.text.rstrip()
        for n, line in with_old_numbers(lines)
    )


def _applied(lines: Sequence[Line], text: str, has_last_line_end: bool | None) -> str:
    old, new, position = split_lines(text), [], 0
    for number, line in with_old_numbers(lines):
        if GROWTH[line.mark]:
            new += old[position : number - 1]
            new += [line.text] if line.mark == ADDED else []
            position = number - (line.mark == ADDED)
    new += old[position:]
    if has_last_line_end is None:
        has_last_line_end = not text or text.endswith("\n")
    return "\n".join([*new, ""] if has_last_line_end else new)


def _has_id(file: SourceFile, blob: str) -> bool:
    # Git may store the file with other line ends than it has on the disk.
    forms = saved_bytes(file.whole or "", file), (file.whole or "").encode()
    ids = (hashlib.sha1(b"blob %d\0%s" % (len(d), d), usedforsecurity=False) for d in forms)
    return any(same_blob(found.hexdigest(), blob) for found in ids)


def _decoded(lines: Sequence[Line], encoding: str | None) -> list[Line] | None:
    # Each side by itself, since the change may be the one that converts the file.
    gone = [line for line in lines if line.mark == REMOVED]
    old = _texts(gone, encoding) or _texts(gone, None)
    new = _texts([line for line in lines if line.mark != REMOVED], encoding)
    if old is None or new is None:
        return None
    removed, present = iter(old), iter(new)
    return [x._replace(text=next(removed if x.mark == REMOVED else present)) for x in lines]


def _texts(lines: Sequence[Line], encoding: str | None) -> list[str] | None:
    raw = "\n".join(line.text.removeprefix(_BOM) for line in lines)
    text = raw if raw.isascii() and "\0" not in raw else decode(raw.encode("latin-1"), encoding)
    texts = [] if text is None or not lines else text.split("\n")
    return texts if len(texts) == len(lines) else None
