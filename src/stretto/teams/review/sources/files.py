"""Reads files and folders, and decides which are skipped.

A change cannot exempt its own code from review, for example by renaming a file or marking it as
generated.
"""

import codecs
import json
import os
import posixpath
import re
import stat
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import replace
from functools import cache
from pathlib import Path, PurePosixPath
from typing import Any

from stretto import UsageError
from stretto.documents.text import decode, encoding_of, with_plain_ends
from stretto.teams.review.change import Coverage, Entry, Passage, Scanned, SourceFile
from stretto.teams.review.filetypes import (
    DELETED,
    GENERATED,
    VENDORED_FOLDERS,
    is_asset,
    is_bulk,
    is_compiled,
    is_program,
    kind_of,
    reason_to_skip,
    says_it_is_generated,
)
from stretto.teams.review.secrets.masking import secrets_of
from stretto.workspace.git import Git

MAX_FILE_BYTES = 5_000_000
MAX_DIFF_BYTES = 200_000_000
MAX_FILES = 20_000

# Why a file is not read.
BINARY, COMPILED, LINK = "binary", "compiled code", "a symbolic link"
LONG_LINES = "a data file, by the length of its lines"
TOO_LARGE = "larger than"
NOT_SHOWN = "its contents are not shown; review it in a checkout"

# Nobody writes this much in lines this long.
_DATA_BYTES, _DATA_LINE_BYTES = 100_000, 10_000
_MARKED_CODECS = {codecs.BOM_UTF8: "utf-8-sig", codecs.BOM_UTF16_LE: "utf-16"}

# These would change the form of git's diff.
_UNSET = frozenset(["GIT_DIFF_OPTS", "GIT_EXTERNAL_DIFF"])

_REPOSITORIES = (".git", ".hg", ".svn")
_MANIFESTS = ("stretto.yaml", "pyproject.toml", "package.json", "go.mod", "pom.xml", "Cargo.toml")
_SAMPLE_BYTES = 8192
_CONTROL = re.compile(rb"[\x00-\x08\x0e-\x1a\x1c-\x1f\x7f]")
_SCRIPT = re.compile(r"\A#!|<\?php\b")
_ACTIVE_SVG = re.compile(r"<(?:\w+:)?script\b|\son[a-z]+\s*=|javascript:", re.IGNORECASE)
_LFS_POINTER = "version https://git-lfs."


def read_folder(folder: Path, encoding: str | None) -> list[Entry]:
    entries: list[Entry] = []
    for found in _files_in(folder):
        if len(entries) == MAX_FILES:
            raise UsageError(f"{folder} has more than {MAX_FILES:,} files. Review a part of it.")
        if isinstance(found, Coverage):
            entries.append(found)
        else:  # The user did not name it, so no link is followed.
            name = shown_path(found)
            entries.append(irregular_entry(found, name) or read_file(found, encoding, name))
    return entries


def irregular_entry(path: Path, name: str) -> Coverage | None:
    if path.is_symlink():
        return Coverage(name, "skipped", LINK)
    if path.is_dir():
        return Coverage(name, "skipped", "another repository")
    if not path.is_file():
        return Coverage(name, "skipped", "not a regular file" if path.exists() else DELETED)
    return None


def read_file(path: Path, encoding: str | None, name: str) -> Entry:
    return skipped_by_name(read_as_text(path, encoding, name), name)


def skipped_by_name(entry: Entry, name: str) -> Entry:
    """A file that is reviewed whole. With no change to judge, its name decides if it is skipped."""
    return _skipped(entry, reason) if (reason := reason_to_skip(name)) else entry


def read_as_text(path: Path, encoding: str | None, name: str) -> Entry:
    try:
        with path.open("rb") as file:
            return from_bytes(name, file.read(MAX_FILE_BYTES + 1), encoding)
    except OSError as error:
        return Coverage(name, "failed", f"it cannot be read: {error.strerror}")


def read_inside(folder: Path, name: str, encoding: str | None) -> Entry | None:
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


def from_bytes(name: str, data: bytes, encoding: str | None) -> Entry:
    if refusal := oversized(name, data):
        return with_secrets(refusal, data, encoding)
    if (file := as_text(name, data, encoding)) is None:
        return with_secrets(unreadable_entry(name, data), data, encoding)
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


def oversized(name: str, data: bytes) -> Coverage | None:
    """The entry for a file that is too large. It is a failure only if the file may be code."""
    if len(data) <= min(_DATA_BYTES, MAX_FILE_BYTES):
        return None
    is_dump = name.lower().endswith(".sql")
    is_code = (is_program(name) and not is_dump) or data.startswith(b"#!")
    if not is_code and b"\0" in data and decode(data[:_DATA_BYTES]) is None:
        return unreadable_entry(name, data)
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


def json_in(data: bytes, name: str, advice: str) -> Any:
    """The JSON that a tool wrote, in whichever encoding the shell saved it."""
    try:
        text: str | None = data.decode(json.detect_encoding(data))
    except UnicodeDecodeError:
        text = decode(data)
    if text is None:
        raise UsageError(f"{name} is not text. {advice}")
    if not text.strip():
        raise UsageError(f"{name} is empty. {advice}")
    try:
        return json.loads(text)
    except json.JSONDecodeError as error:
        place = f"line {error.lineno}, column {error.colno}"
        raise UsageError(f"{name} is not JSON at {place}, or is cut short. {advice}") from None
    except (RecursionError, ValueError):
        raise UsageError(f"{name} nests too deeply, or has too long a number. {advice}") from None


def review_git(folder: Path) -> Git:
    """A review only reads, and under a hook it must read the index that the hook is given."""
    return Git(folder, {name: value for name, value in os.environ.items() if name not in _UNSET})


def listed_files(git: Git, *options: str) -> list[Path]:
    """The untracked files that git does not ignore, and those that `options` add."""
    names = git.run("ls-files", "-z", "--others", "--exclude-standard", *options).split(b"\0")
    return [git.folder / os.fsdecode(name) for name in sorted(set(names)) if name]


def project_files(folder: Path) -> list[str]:
    """The relative paths of its regular files, sorted. None of them leads through a link."""

    # Git still lists a tracked file after a link has taken its folder's place.
    @cache
    def is_plain(parent: Path) -> bool:
        return parent == folder or (not parent.is_symlink() and is_plain(parent.parent))

    found = (path for path in _files_in(folder) if isinstance(path, Path))
    regular = (path for path in found if _is_regular(path) and is_plain(path.parent))
    return sorted(path.relative_to(folder).as_posix() for path in regular)


def project_root(folder: Path) -> Path:
    """The top of the repository that holds the folder, or else the folder itself."""
    return next((top for top in [folder, *folder.parents] if (top / ".git").exists()), folder)


def project_path(path: Path) -> str | None:
    """The file's path from its project's root, wherever it is named from. None if it has none."""
    path = Path(os.path.realpath(path.parent), path.name)
    for markers in (_REPOSITORIES, _MANIFESTS):
        for top in path.parents:
            if any(os.path.lexists(top / marker) for marker in markers):
                name = path.relative_to(top).as_posix()
                return os.fsencode(name).decode(errors="backslashreplace")
    return None


def apply_skip_rules(entry: Entry, old_path: str | None) -> Entry:
    """The entry for a changed file, which may be skipped. `old_path` is None if it is new."""
    path = entry.path if isinstance(entry, SourceFile) else entry.file
    reason = reason_to_skip(path)
    was_skipped = old_path is not None and reason_to_skip(old_path) == reason
    is_new_data = old_path is None and reason != GENERATED
    if reason and (was_skipped or is_new_data) and not _holds_a_script(entry):
        return _skipped(entry, reason)
    if isinstance(entry, SourceFile):
        is_pointer = (entry.whole or entry.passages[0].text).startswith(_LFS_POINTER)
        if not is_pointer:
            return entry
        entry = unreadable_entry(path, None)
    is_oversized = entry.reason == LONG_LINES or (entry.reason or "").startswith(TOO_LARGE)
    if entry.reason == COMPILED or (is_oversized and not is_bulk(path)):
        return replace(entry, state="failed")
    return entry


def changes_kind(old_path: str | None, path: str) -> bool:
    """A rename hides the file from later reviews, or makes a program of what none has read."""
    if old_path is None:
        return False
    if reason_to_skip(old_path) != reason_to_skip(path):
        return True
    was_inert = kind_of(old_path) == "prose" or is_asset(old_path)
    return (was_inert and kind_of(path) != "prose" and not is_asset(path)) or (
        is_program(path) and kind_of(old_path) != "code"
    )


def _skipped(entry: Entry, reason: str) -> Coverage:
    """No model reads it, but its secrets are still reported."""
    if isinstance(entry, Coverage):
        return replace(entry, state="skipped", reason=reason)
    secrets = secrets_of(entry)
    plain = Coverage(entry.path, "skipped", reason)
    return Scanned(entry.path, "skipped", reason, secrets) if secrets else plain


def with_secrets(entry: Coverage, data: bytes, encoding: str | None) -> Coverage:
    """For bytes that could not be taken as a file to review."""
    if entry.reason in (BINARY, COMPILED):
        return entry
    text = with_plain_ends(decode(data, encoding) or data.replace(b"\0", b"").decode("latin-1"))
    secrets = secrets_of(SourceFile(entry.file, (Passage(1, text),), text))
    return Scanned(entry.file, entry.state, entry.reason, secrets) if secrets else entry


def unreadable_entry(name: str, data: bytes | None) -> Coverage:
    """Unreadable code fails the review's coverage, while a picture is only skipped.

    `data` is None where only the file's name is at hand.
    """
    if is_program(name) or (data is not None and b"\0" not in data and not is_asset(name)):
        return Coverage(name, "failed", "not text in a known encoding; name one with --encoding")
    if is_compiled(name, data or b""):
        return Coverage(name, "skipped", COMPILED)
    if data is None and not is_asset(name):
        return Coverage(name, "failed", NOT_SHOWN)
    if data and (data.startswith(b"#!") or (not is_asset(name) and _is_mostly_text(data))):
        return Coverage(name, "failed", "text with NUL bytes in it; remove them")
    return Coverage(name, "skipped", BINARY)


def link_entry(path: str, target: str) -> Coverage:
    """A link can give a program's name to a file that no review reads as one."""
    meant = posixpath.normpath(posixpath.join(posixpath.dirname(path), target))
    is_unread = meant.startswith(("/", "../")) or reason_to_skip(meant) or is_asset(meant)
    is_alike = PurePosixPath(meant).suffix == PurePosixPath(path).suffix
    is_inert = kind_of(path) == "prose" or is_asset(path) or reason_to_skip(path)
    if not is_inert and (is_unread or (is_program(path) and not is_alike)):
        return Coverage(path, "failed", "a symbolic link to a file that is not reviewed as code")
    return Coverage(path, "skipped", LINK)


def _holds_a_script(entry: Entry) -> bool:
    if not isinstance(entry, SourceFile) or reason_to_skip(entry.path) == GENERATED:
        return False
    text = entry.whole or "\n".join(passage.text for passage in entry.passages)
    if entry.path.lower().endswith(".svg") and _ACTIVE_SVG.search(text):
        return True
    return _SCRIPT.search(text[:_SAMPLE_BYTES]) is not None


def _is_mostly_text(data: bytes) -> bool:
    """A shell runs any file whose first line is text."""
    first, has_more, _ = data[:_SAMPLE_BYTES].partition(b"\n")
    if has_more and first.isascii() and not _CONTROL.search(first):
        return True
    sample = data[:_SAMPLE_BYTES].replace(b"\0", b"")
    is_utf_8 = sample.decode(errors="replace").count("\ufffd") < 2
    return len(sample) > 8 and is_utf_8 and 50 * len(_CONTROL.findall(sample)) < len(sample)


def _is_regular(path: Path) -> bool:
    try:
        return stat.S_ISREG(path.lstat().st_mode)
    except OSError:
        return False


def _files_in(folder: Path) -> Iterable[Path | Coverage]:
    """Those that git does not ignore or, outside a repository, those that are not vendored."""
    with suppress(UsageError):
        return listed_files(review_git(folder), "--cached") or _walk(folder)
    return _walk(folder)


def _walk(folder: Path) -> Iterator[Path | Coverage]:
    pending = [folder]
    while pending:
        path = pending.pop()
        try:
            if path != folder and (path.is_symlink() or not path.is_dir()):
                yield path
            elif path != folder and path.name in VENDORED_FOLDERS:
                yield Coverage(f"{shown_path(path)}/", "skipped", "not the project's own code")
            else:
                pending += sorted(path.iterdir(), reverse=True)
        except OSError as error:
            yield Coverage(f"{shown_path(path)}/", "failed", f"unreadable: {error.strerror}")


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
