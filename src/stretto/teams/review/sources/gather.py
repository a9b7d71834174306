"""Builds a change from files, folders, diffs or standard input, as the user names them."""

import os
import posixpath
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from typing import BinaryIO

from stretto import UsageError
from stretto.teams.review.change import Change, Entry, SourceFile
from stretto.teams.review.secrets.masking import masked
from stretto.teams.review.sources.diffs import change_of, looks_like_diff, sides_of, stages_of
from stretto.teams.review.sources.files import (
    MAX_DIFF_BYTES,
    as_text,
    bytes_inside,
    from_bytes,
    project_path,
    project_root,
    read_file,
    read_folder,
    read_inside,
    saved_bytes,
    shown_path,
)
from stretto.teams.review.sources.git import checkout_origin
from stretto.teams.review.sources.patches import FilePatch, Stage, oldest_first, squash
from stretto.teams.review.sources.project import Origin

STANDARD_INPUT = "<stdin>"
_SNIFFED_BYTES = 65_536


def from_paths(paths: Sequence[str | os.PathLike[str]], encoding: str | None = None) -> Change:
    """Files, folders and diff files. A file that is named twice is read once."""
    return masked(paths_origin(paths, encoding).change)


def from_stream(stream: BinaryIO, encoding: str | None = None) -> Change:
    """A diff, or else the text of one file."""
    return masked(stream_origin(stream, encoding).change)


def from_git(
    *, staged: bool = False, base: str | None = None, encoding: str | None = None
) -> Change:
    """The uncommitted changes, the staged ones, or all since the branch left `base`."""
    return masked(checkout_origin(staged=staged, base=base, encoding=encoding).change)


def paths_origin(paths: Sequence[str | os.PathLike[str]], encoding: str | None = None) -> Origin:
    inputs = _Inputs(encoding)
    for path in map(Path, paths):
        try:
            if path.is_dir():
                inputs.entries += read_folder(path, encoding)
            elif not path.is_file() or _is_diff_file(path):  # A pipe can be read only once.
                with path.open("rb") as stream:
                    inputs.add(stream, shown_path(path))
            else:
                inputs.entries.append(read_file(path, encoding, shown_path(path)))
        except OSError as error:
            raise UsageError(f"{path} cannot be read: {error.strerror}.") from None
    return inputs.origin()


def stream_origin(stream: BinaryIO, encoding: str | None = None) -> Origin:
    inputs = _Inputs(encoding)
    inputs.add(stream, STANDARD_INPUT)
    return inputs.origin()


@dataclass
class _Inputs:
    encoding: str | None
    entries: list[Entry] = field(default_factory=list)
    diffs: dict[bytes, list[Stage]] = field(default_factory=dict)

    def add(self, stream: BinaryIO, name: str) -> None:
        data = stream.read(MAX_DIFF_BYTES + 1)
        if len(data) > MAX_DIFF_BYTES:
            raise UsageError(f"{name} is larger than {MAX_DIFF_BYTES // 10**6} MB. Review a part.")
        if _has_diff_name(name) or looks_like_diff(data[:_SNIFFED_BYTES]):
            self.diffs[data] = stages_of(data, name)
        elif data.strip():
            self.entries.append(from_bytes(name, data, self.encoding))

    def origin(self) -> Origin:
        named, here = Change.of(list(dict.fromkeys(self.entries))), Path.cwd()
        patches = squash(oldest_first([stage for diff in self.diffs.values() for stage in diff]))
        # Git's paths start at the root, and those of other programs where they were run.
        folders = dict.fromkeys([project_root(here), here] if patches else [here])
        changes = {
            folder: change_of(
                patches, self.encoding, partial(read_inside, folder, encoding=self.encoding)
            )
            for folder in folders
        }
        folder = max(changes, key=lambda f: sum(bool(file.whole) for file in changes[f].files))
        change = changes[folder]
        change = replace(
            change,
            files=named.files + change.files,
            unread=named.unread + change.unread,
            secrets=named.secrets + change.secrets,
            project_paths=(*_project_paths(named, here), *_project_paths(change, folder)),
        )
        return Origin(change, folder, _base_reader(folder, patches, self.encoding))


def _base_reader(
    folder: Path, patches: list[FilePatch], encoding: str | None
) -> Callable[[str], bytes | None]:
    """Reads a folder's files as they were before the patches, whether those are applied or not."""
    by_old_path = {patch.old_path: patch for patch in patches if not patch.is_copy}
    names = [name for patch in patches for name in (patch.path, patch.old_path) if name]
    copied = {patch.old_path for patch in patches if patch.is_copy}
    copied -= {*by_old_path, *(patch.path for patch in patches)}
    # Some file systems ignore the case of a name.
    touched = {_spelling(name) for name in names if name not in copied}

    def current(path: str) -> SourceFile | None:
        data = bytes_inside(folder, path, MAX_DIFF_BYTES)
        return None if data is None else as_text(path, data, encoding)

    def read(path: str) -> bytes | None:
        if _spelling(path) not in touched:
            return bytes_inside(folder, path, MAX_DIFF_BYTES)
        if not (patch := by_old_path.get(path)) or patch.kind != "text":
            return None
        sides = sides_of(patch, encoding, current)
        if sides is None or sides.before is None:
            return None
        return saved_bytes(sides.before, sides.saved) if sides.saved else sides.before.encode()

    return read


def _project_paths(change: Change, folder: Path) -> Iterator[tuple[str, str]]:
    for name in (*(file.path for file in change.files), *(entry.file for entry in change.unread)):
        is_on_disk = name != STANDARD_INPUT and "\0" not in name
        if is_on_disk and (rooted := project_path(folder / name)) and rooted != name:
            yield name, rooted


def _spelling(path: str) -> str:
    return posixpath.normpath(path).casefold()


def _has_diff_name(name: str) -> bool:
    return name.lower().endswith((".diff", ".patch"))


def _is_diff_file(path: Path) -> bool:
    """Source code may hold a diff in a string, so only a file with no telling name is sniffed."""
    if path.suffix.lower() not in ("", ".txt", ".out", ".log", ".eml", ".mbox", ".mbx"):
        return _has_diff_name(path.name)
    with path.open("rb") as file:
        return looks_like_diff(file.read(_SNIFFED_BYTES))
