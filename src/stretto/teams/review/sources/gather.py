"""Builds a change from files, folders, diffs or standard input, as the user names them."""

import os
import posixpath
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import cache, partial
from pathlib import Path
from typing import BinaryIO

from stretto import UsageError
from stretto.teams.review.change import Change, Entry, Layer, Repository, SourceFile
from stretto.teams.review.secrets.masking import Masker, masked
from stretto.teams.review.sources.diffs import (
    Sides,
    change_of,
    looks_like_diff,
    sides_of,
    stages_of,
    vacated_path,
)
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
    review_git,
    saved_bytes,
    shown_path,
    skipped_by_name,
)
from stretto.teams.review.sources.git import checkout_origin, working_tree
from stretto.teams.review.sources.patches import FilePatch, Stage, oldest_first, squash
from stretto.teams.review.sources.project import Origin
from stretto.teams.review.sources.repository import layer_texts, pack_of, rooted_paths, text_inside
from stretto.workspace.tree import CommitTree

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
                inputs.places.append(path.resolve())
            elif not path.is_file() or _is_diff_file(path):  # A pipe can be read only once.
                with path.open("rb") as stream:
                    inputs.add(stream, shown_path(path))
            else:
                inputs.entries.append(read_file(path, encoding, shown_path(path)))
                inputs.places.append(path.parent.resolve() / path.name)
        except OSError as error:
            raise UsageError(f"{path} cannot be read: {error.strerror}.") from None
    return inputs.origin()


def stream_origin(stream: BinaryIO, encoding: str | None = None) -> Origin:
    inputs = _Inputs(encoding)
    inputs.add(stream, STANDARD_INPUT)
    return inputs.origin()


def from_contents(files: Iterable[tuple[str, bytes]], encoding: str | None = None) -> Change:
    """As `paths_origin` reads these files where no project is near. No name is opened."""
    inputs = _Inputs(encoding)
    for name, data in files:
        if _has_diff_name(name) or (
            _may_be_a_diff(name) and looks_like_diff(data[:_SNIFFED_BYTES])
        ):
            inputs.diffs[data] = stages_of(data, name)
        else:
            inputs.entries.append(skipped_by_name(from_bytes(name, data, encoding), name))
    return inputs.joined(change_of(inputs.patches(), encoding, lambda _: None))


@dataclass
class _Inputs:
    encoding: str | None
    entries: list[Entry] = field(default_factory=list)
    diffs: dict[bytes, list[Stage]] = field(default_factory=dict)
    places: list[Path] = field(default_factory=list)
    """The files and folders that are reviewed whole."""

    def add(self, stream: BinaryIO, name: str) -> None:
        data = stream.read(MAX_DIFF_BYTES + 1)
        if len(data) > MAX_DIFF_BYTES:
            raise UsageError(f"{name} is larger than {MAX_DIFF_BYTES // 10**6} MB. Review a part.")
        if _has_diff_name(name) or looks_like_diff(data[:_SNIFFED_BYTES]):
            self.diffs[data] = stages_of(data, name)
        elif data.strip():
            self.entries.append(from_bytes(name, data, self.encoding))

    def patches(self) -> list[FilePatch]:
        return squash(oldest_first([stage for diff in self.diffs.values() for stage in diff]))

    def joined(self, change: Change) -> Change:
        """The files that are reviewed whole, and then the change that the diffs make."""
        named = Change.of(list(dict.fromkeys(self.entries)))
        return replace(
            change,
            files=named.files + change.files,
            unread=named.unread + change.unread,
            secrets=named.secrets + change.secrets,
        )

    def origin(self) -> Origin:
        named, here, patches = self.joined(Change()), Path.cwd(), self.patches()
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
        applies = all(file.whole is not None for file in change.files)
        change = replace(
            self.joined(change),
            project_paths=(*_project_paths(named, here), *_project_paths(change, folder)),
        )
        with suppress(UsageError):  # Git cannot read it, or it is too large to copy.
            if applies:
                change = replace(change, repository=self._repository(change, patches, folder))
        return Origin(change, folder, _base_reader(folder, patches, self.encoding))

    def _repository(
        self, change: Change, patches: list[FilePatch], folder: Path
    ) -> Repository | None:
        """The one checkout that holds everything, or else the folders that were named."""
        roots = {project_root(place) for place in [*self.places, *[folder] * bool(patches)]}
        if len(roots) == 1 and ((root := roots.pop()) / ".git").exists():
            repository = working_tree(root, self.encoding)
            if not patches:
                return repository
            return _patched(repository, change, patches, folder, self.encoding)
        if patches or not any(place.is_dir() for place in self.places):
            return None
        masker, spellings = Masker(), rooted_paths(change)
        for file in change.files:
            masker.learn_from(file)
        texts = {file.path: file.whole for file in change.files}
        for name in (entry.file for entry in change.unread if not entry.file.endswith("/")):
            texts[name] = text_inside(Path(name).parent, self.encoding, Path(name).name)
        files = ((spellings.get(name, name), text) for name, text in texts.items())
        return Repository(pack=pack_of(files, masker))


def _patched(
    repository: Repository,
    change: Change,
    patches: list[FilePatch],
    folder: Path,
    encoding: str | None,
) -> Repository:
    """With the patches applied to its head and taken from its base, whichever the disk has."""
    root = project_root(folder)
    tracked = CommitTree(review_git(root), repository.commit).entries

    def rooted(path: str) -> str:
        return (folder.relative_to(root) / path).as_posix()

    @cache
    def sides(patch: FilePatch) -> Sides:
        current = partial(read_inside, folder, encoding=encoding)
        return (patch.kind == "text" and sides_of(patch, encoding, current)) or Sides(())

    news: dict[str, FilePatch] = {}
    olds: dict[str, FilePatch] = {}
    head_moves: dict[str, str] = {}
    base_moves: dict[str, str] = {}
    for patch in patches:
        new, old = rooted(patch.path), patch.old_path and rooted(patch.old_path)
        if old and patch.kind == "text" and not (patch.lines or patch.is_deleted):
            # It shows nothing of the file, so it must not bring in one that git does not track.
            if old != new:
                head_moves[new] = base_moves[old] = old if old in tracked else new
            continue
        if not patch.is_deleted:
            news[new] = patch
        if old and not patch.is_copy:
            olds[old] = patch
    known = {rooted(file.path) for file in change.files}
    head = Layer(
        layer_texts((path for path in news if path not in known), lambda p: sides(news[p]).after),
        tuple(rooted(path) for path in map(vacated_path, patches) if path),
        head_moves,
    )
    base = Layer(
        layer_texts(olds, lambda p: sides(olds[p]).before), (*news, *head_moves), base_moves
    )
    return replace(repository, head=repository.head.plus(head), base=repository.base.plus(base))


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


def _may_be_a_diff(name: str) -> bool:
    """Source code may hold a diff in a string, so only a file with no telling name is sniffed."""
    return Path(name).suffix.lower() in ("", ".txt", ".out", ".log", ".eml", ".mbox", ".mbx")


def _is_diff_file(path: Path) -> bool:
    if not _may_be_a_diff(path.name):
        return _has_diff_name(path.name)
    with path.open("rb") as file:
        return looks_like_diff(file.read(_SNIFFED_BYTES))
