"""From what the user asked for to the change under review."""

import os
from collections.abc import Sequence
from pathlib import Path
from typing import BinaryIO

from stretto import UsageError
from stretto.teams.review.change import Change, Coverage, SourceFile
from stretto.teams.review.sources.diffs import CurrentFile, looks_like_diff, read_diff
from stretto.teams.review.sources.files import (
    from_bytes,
    read_file,
    read_folder,
    read_found,
    shown_path,
)
from stretto.teams.review.sources.git import Repository, repository_root

MAX_DIFF_BYTES = 200_000_000
STANDARD_INPUT = "<stdin>"
_SNIFFED_BYTES = 65_536

Entries = list[SourceFile | Coverage]


def from_paths(paths: Sequence[str | os.PathLike[str]], encoding: str | None = None) -> Change:
    """Files, folders and diff files. A file that is named twice is read once."""
    entries: Entries = []
    for path in map(Path, paths):
        try:
            if path.is_dir():
                entries += read_folder(path, encoding)
            elif not path.is_file() or _is_diff_file(path):  # A pipe can be read only once.
                with path.open("rb") as stream:
                    entries += _from_stream(stream, shown_path(path), encoding)
            else:
                entries.append(read_file(path, encoding, shown_path(path)))
        except OSError as error:
            raise UsageError(f"{path} cannot be read: {error.strerror}.") from None
    return Change.of(list(dict.fromkeys(entries)))


def from_stream(stream: BinaryIO, encoding: str | None = None) -> Change:
    """A diff, or else the text of one file."""
    return Change.of(_from_stream(stream, STANDARD_INPUT, encoding))


def from_git(
    *, staged: bool = False, base: str | None = None, encoding: str | None = None
) -> Change:
    """The uncommitted changes, the staged ones, or all since the branch left `base`."""
    repository = Repository(Path.cwd())

    def in_index(path: str) -> SourceFile | Coverage | None:
        data = repository.staged_bytes(path)
        return None if data is None else from_bytes(path, data, encoding)

    since = repository.head() if base is None else repository.fork_point(base)
    current = in_index if staged else _in_folders([repository.root], encoding)
    entries = read_diff(
        repository.diff(since, staged=staged), "git's diff", encoding, current, own=True
    )
    if not staged and base is None:
        for path in repository.untracked():
            entries.append(read_found(path, encoding, shown_path(path, repository.root)))
    return Change.of(entries)


def _from_stream(stream: BinaryIO, origin: str, encoding: str | None) -> Entries:
    data = stream.read(MAX_DIFF_BYTES + 1)
    if len(data) > MAX_DIFF_BYTES:
        raise UsageError(f"{origin} is larger than {MAX_DIFF_BYTES // 10**6} MB. Review a part.")
    if not data.strip():
        return []
    if not (_has_diff_name(origin) or looks_like_diff(data[:_SNIFFED_BYTES])):
        return [from_bytes(origin, data, encoding)]
    folders = list(filter(None, [Path.cwd(), repository_root(Path.cwd())]))
    return read_diff(data, origin, encoding, _in_folders(folders, encoding))


def _has_diff_name(name: str) -> bool:
    return name.lower().endswith((".diff", ".patch"))


def _is_diff_file(path: Path) -> bool:
    """Source code may hold a diff in a string, so only a file with no telling name is sniffed."""
    if path.suffix.lower() not in ("", ".txt", ".out", ".eml", ".mbox"):
        return _has_diff_name(path.name)
    with path.open("rb") as file:
        return looks_like_diff(file.read(_SNIFFED_BYTES))


def _in_folders(folders: list[Path], encoding: str | None) -> CurrentFile:
    def read(name: str) -> SourceFile | Coverage | None:
        for folder in folders:
            try:
                path = (folder / name).resolve()
                # A diff is untrusted, and may name any path on the machine.
                if path.is_relative_to(folder.resolve()) and path.is_file():
                    return read_file(path, encoding, name)
            except (OSError, ValueError, RuntimeError):
                continue
        return None

    return read
