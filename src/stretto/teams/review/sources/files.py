"""Whole files and folders."""

import codecs
import os
import re
from collections.abc import Iterator
from pathlib import Path

from stretto import UsageError
from stretto.documents.text import decode, encoding_of, with_plain_ends
from stretto.teams.review.change import Coverage, Passage, SourceFile
from stretto.teams.review.filetypes import (
    DELETED,
    VENDORED_FOLDERS,
    is_program,
    kind_of,
    reason_to_skip,
    says_it_is_generated,
)
from stretto.teams.review.sources.git import files_not_ignored
from stretto.teams.review.sources.skipping import (
    LINK,
    LONG_LINES,
    TOO_LARGE,
    scanned,
    skipped,
    unreadable,
)

MAX_FILE_BYTES = 5_000_000
MAX_DIFF_BYTES = 200_000_000
MAX_FILES = 20_000
# Nobody writes this much in lines this long.
_DATA_BYTES, _DATA_LINE_BYTES = 100_000, 10_000
_MARKED_CODECS = {codecs.BOM_UTF8: "utf-8-sig", codecs.BOM_UTF16_LE: "utf-16"}


def read_folder(folder: Path, encoding: str | None) -> list[SourceFile | Coverage]:
    entries: list[SourceFile | Coverage] = []
    for found in files_not_ignored(folder) or _walk(folder):
        if len(entries) == MAX_FILES:
            raise UsageError(f"{folder} has more than {MAX_FILES:,} files. Review a part of it.")
        entries.append(found if isinstance(found, Coverage) else read_found(found, encoding))
    return entries


def read_found(path: Path, encoding: str | None) -> SourceFile | Coverage:
    """Read a file that the user did not name, and so must not be led outside the project by."""
    name = shown_path(path)
    return irregular(path, name) or read_file(path, encoding, name)


def irregular(path: Path, name: str) -> Coverage | None:
    if path.is_symlink():
        return Coverage(name, "skipped", LINK)
    if path.is_dir():
        return Coverage(name, "skipped", "another repository")
    if not path.is_file():
        return Coverage(name, "skipped", "not a regular file" if path.exists() else DELETED)
    return None


def read_file(path: Path, encoding: str | None, name: str) -> SourceFile | Coverage:
    """A file as it stands, with no change to it. Its name is believed."""
    entry, reason = read_as_text(path, encoding, name), reason_to_skip(name)
    return skipped(entry, reason) if reason else entry


def read_as_text(path: Path, encoding: str | None, name: str) -> SourceFile | Coverage:
    try:
        with path.open("rb") as file:
            return from_bytes(name, file.read(MAX_FILE_BYTES + 1), encoding)
    except OSError as error:
        return Coverage(name, "failed", f"it cannot be read: {error.strerror}")


def read_inside(folder: Path, name: str, encoding: str | None) -> SourceFile | Coverage | None:
    path = _inside(folder, name)
    return None if path is None else read_as_text(path, encoding, name)


def bytes_inside(folder: Path, name: str, max_bytes: int) -> bytes | None:
    if (path := _inside(folder, name)) is None:
        return None
    try:
        with path.open("rb") as file:
            return file.read(min(max_bytes, path.stat().st_size))
    except OSError as error:
        raise UsageError(f"{path} cannot be read: {error.strerror}.") from None


def from_bytes(name: str, data: bytes, encoding: str | None) -> SourceFile | Coverage:
    if refusal := unfit(name, data):
        return scanned(refusal, data, encoding)
    if (file := as_text(name, data, encoding)) is None:
        return scanned(unreadable(name, data), data, encoding)
    return file if (file.whole or "").strip() else Coverage(name, "skipped", "empty")


def as_text(name: str, data: bytes, encoding: str | None) -> SourceFile | None:
    if (saved := decode(data, encoding)) is None:
        return None
    text, ends = with_plain_ends(saved), set(re.findall(r"\r\n?|\n", saved))
    return SourceFile(
        name,
        (Passage(1, text),),
        text,
        encoding=_codec_of(data, saved, encoding),
        line_end=None if len(ends) > 1 else next(iter(ends), "\n"),
        is_generated=says_it_is_generated(text),
    )


def saved_bytes(text: str, like: SourceFile) -> bytes:
    """The text with the file's encoding and line ends."""
    try:
        return text.replace("\n", like.line_end or "\n").encode(like.encoding)
    except UnicodeEncodeError:
        return text.encode()


def unfit(name: str, data: bytes) -> Coverage | None:
    """Why these bytes are too many to review. That is a gap only where they may be code."""
    if len(data) <= min(_DATA_BYTES, MAX_FILE_BYTES):
        return None
    is_dump = name.lower().endswith(".sql")
    is_code = (is_program(name) and not is_dump) or data.startswith(b"#!")
    if not is_code and b"\0" in data and decode(data[:_DATA_BYTES]) is None:
        return unreadable(name, data)
    if not is_code and len(data) > _DATA_LINE_BYTES * max(data.count(b"\n"), data.count(b"\r"), 1):
        return Coverage(name, "skipped", LONG_LINES)
    return too_large(name) if len(data) > MAX_FILE_BYTES else None


def too_large(name: str) -> Coverage:
    reason = f"{TOO_LARGE} {MAX_FILE_BYTES // 10**6} MB"
    return Coverage(name, "failed" if kind_of(name) == "code" else "skipped", reason)


def shown_path(path: Path, root: Path | None = None) -> str:
    absolute, here = Path(os.path.normpath(path.absolute())), root or Path.cwd()
    shown = absolute.relative_to(here) if absolute.is_relative_to(here) else path
    return os.fsencode(shown.as_posix()).decode(errors="backslashreplace")


def _inside(folder: Path, name: str) -> Path | None:
    """A diff or a setting may name any path on the machine, or a link to one."""
    try:
        root = folder.resolve()
        path = root / name
        is_plain = path.is_relative_to(root) and path.resolve() == path and path.is_file()
    except (OSError, ValueError, RuntimeError):
        return None
    return path if is_plain else None


def _codec_of(data: bytes, text: str, encoding: str | None) -> str:
    marked = next((codec for mark, codec in _MARKED_CODECS.items() if data.startswith(mark)), None)
    if marked or text.encode(errors="replace") == data:
        return marked or "utf-8"
    return codecs.lookup(encoding or encoding_of(data) or "utf-8").name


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
