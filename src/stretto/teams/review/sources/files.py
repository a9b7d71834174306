"""Whole files and folders."""

import os
import re
from collections.abc import Iterator
from pathlib import Path

from stretto import UsageError
from stretto.documents.text import decode
from stretto.teams.review.change import Coverage, Passage, SourceFile
from stretto.teams.review.filetypes import VENDORED_FOLDERS, kind_of, reason_to_skip
from stretto.teams.review.sources.git import files_not_ignored

MAX_FILE_BYTES = 5_000_000
MAX_FILES = 20_000


def read_folder(folder: Path, encoding: str | None) -> list[SourceFile | Coverage]:
    entries: list[SourceFile | Coverage] = []
    for found in files_not_ignored(folder) or _walk(folder):
        if len(entries) == MAX_FILES:
            raise UsageError(f"{folder} has more than {MAX_FILES:,} files. Review a part of it.")
        entries.append(found if isinstance(found, Coverage) else read_found(found, encoding))
    return entries


def read_found(path: Path, encoding: str | None, name: str = "") -> SourceFile | Coverage:
    """Read a file that the user did not name, and so must not be led outside the project by."""
    name = name or shown_path(path)
    if path.is_symlink():
        return Coverage(name, "skipped", "a symbolic link")
    if path.is_dir():
        return Coverage(name, "skipped", "another repository")
    if not path.is_file():
        return Coverage(name, "skipped", "not a regular file" if path.exists() else "deleted")
    return read_file(path, encoding, name)


def read_file(path: Path, encoding: str | None, name: str) -> SourceFile | Coverage:
    if reason := reason_to_skip(name):
        return Coverage(name, "skipped", reason)
    try:
        with path.open("rb") as file:
            return from_bytes(name, file.read(MAX_FILE_BYTES + 1), encoding)
    except OSError as error:
        return Coverage(name, "failed", f"it cannot be read: {error.strerror}")


def from_bytes(name: str, data: bytes, encoding: str | None) -> SourceFile | Coverage:
    text = decode(data[:MAX_FILE_BYTES], encoding)
    if len(data) > MAX_FILE_BYTES and (text is not None or b"\0" not in data):
        return too_large(name)
    if text is None:
        return unreadable(name, binary=b"\0" in data)
    if not text.strip():
        return Coverage(name, "skipped", "empty")
    text = re.sub("\r\n?", "\n", text)
    return SourceFile(name, (Passage(1, text),), text)


def too_large(name: str) -> Coverage:
    reason = f"larger than {MAX_FILE_BYTES // 10**6} MB"
    return Coverage(name, "failed" if kind_of(name) == "code" else "skipped", reason)


def unreadable(name: str, *, binary: bool) -> Coverage:
    """Source code that does not read as text is a gap in the review, where a picture is none."""
    from lizard_languages import get_reader_for

    if binary and not get_reader_for(name):
        return Coverage(name, "skipped", "binary")
    return Coverage(name, "failed", "not text in a known encoding; name one with --encoding")


def shown_path(path: Path, root: Path | None = None) -> str:
    absolute, here = Path(os.path.normpath(path.absolute())), root or Path.cwd()
    shown = absolute.relative_to(here) if absolute.is_relative_to(here) else path
    return os.fsencode(shown.as_posix()).decode(errors="backslashreplace")


def _walk(folder: Path) -> Iterator[Path | Coverage]:
    pending = [folder]
    while pending:
        path = pending.pop()
        if path != folder and (path.is_symlink() or not path.is_dir()):
            yield path
        elif path != folder and path.name in VENDORED_FOLDERS:
            yield Coverage(f"{shown_path(path)}/", "skipped", "not the project's own code")
        else:
            try:
                pending += sorted(path.iterdir(), reverse=True)
            except OSError as error:
                yield Coverage(f"{shown_path(path)}/", "failed", f"unreadable: {error.strerror}")
