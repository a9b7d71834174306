"""One version of a project's files, for reading."""

from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from threading import Lock
from typing import Protocol

from stretto.documents.text import decode, with_plain_ends
from stretto.workspace.git import Git, TreeEntry

MAX_FILE_BYTES = 1_000_000
MAX_CACHED_BYTES = 200_000_000


class Tree(Protocol):
    """Its methods block. Paths start at the project's root, and texts have LF line ends."""

    @property
    def paths(self) -> Sequence[str]:
        """In order."""

    def text(self, path: str) -> str | None:
        """None if it is not there, is a link, is too large or is not text."""

    def texts(self, paths: Iterable[str]) -> Iterator[tuple[str, str]]:
        """Those of the paths that have a text. Quicker than asking for each."""


@dataclass(frozen=True)
class TextTree:
    """Files that are held in memory. One whose text is None is only listed."""

    files: Mapping[str, str | None]

    @cached_property
    def paths(self) -> list[str]:
        return sorted(self.files)

    def text(self, path: str) -> str | None:
        return self.files.get(path)

    def texts(self, paths: Iterable[str]) -> Iterator[tuple[str, str]]:
        return ((path, text) for path in paths if (text := self.files.get(path)) is not None)


class CommitTree:
    """A commit's files, from git's objects alone. What a partial clone lacks is not fetched."""

    def __init__(self, git: Git, commit: str, encoding: str | None = None) -> None:
        self._git, self._commit = git.with_env(GIT_NO_LAZY_FETCH="1"), commit
        self._encoding = encoding
        self._texts: dict[str, str | None] = {}
        self._room = MAX_CACHED_BYTES
        self._lock = Lock()

    @cached_property
    def entries(self) -> dict[str, TreeEntry]:
        found = self._git.tree(self._commit)
        return {path.decode(errors="backslashreplace"): entry for path, entry in found}

    @cached_property
    def paths(self) -> list[str]:
        return sorted(self.entries)

    def text(self, path: str) -> str | None:
        return dict(self.texts([path])).get(path)

    def texts(self, paths: Iterable[str]) -> Iterator[tuple[str, str]]:
        wanted = list(paths)
        with self._lock:  # Agents search at once, and would each read every file.
            unread = [path for path in wanted if path not in self._texts]
            for path, data in self.contents(self._fitting(unread), MAX_FILE_BYTES):
                self._texts[path] = text_of(data, self._encoding)
        beyond = self.contents([p for p in unread if p not in self._texts], MAX_FILE_BYTES)
        for path in wanted:
            if (text := self._texts.get(path)) is not None:
                yield path, text
        for path, data in beyond:
            if (text := text_of(data, self._encoding)) is not None:
                yield path, text

    def contents(self, paths: Iterable[str], max_bytes: int) -> Iterator[tuple[str, bytes]]:
        """The bytes of those that are regular files, are at hand and are no larger."""
        sizes = self._sizes
        ids = {p: self.entries[p].object for p in paths if p in sizes and sizes[p] <= max_bytes}
        return self._git.blobs(ids, max_bytes)

    def _fitting(self, paths: list[str]) -> Iterator[str]:
        for path in dict.fromkeys(paths):
            size = self._sizes.get(path, MAX_FILE_BYTES + 1)
            if size <= min(self._room, MAX_FILE_BYTES):
                self._room -= size
                yield path

    @cached_property
    def _sizes(self) -> dict[str, int]:
        sizes = self._git.sizes(self._commit)
        files = ((path, entry.object) for path, entry in self.entries.items() if entry.is_file)
        return {path: sizes[blob] for path, blob in files if blob in sizes}


@dataclass(frozen=True)
class Overlay:
    """A tree with some of its files replaced, moved, removed or hidden."""

    below: Tree
    files: Mapping[str, str | None] = field(default_factory=dict)
    """One whose text is None is only listed."""
    gone: Collection[str] = ()
    moved: Mapping[str, str] = field(default_factory=dict)
    """The path that each has in the tree below."""
    is_hidden: Callable[[str], bool] = lambda _: False
    aliases: Mapping[str, str] = field(default_factory=dict)
    """Other names that `text` takes, where no file has them."""

    @cached_property
    def sources(self) -> dict[str, str]:
        """For each file that is not replaced, its path in the tree below. Hidden ones too."""
        gone = set(self.gone)
        kept = {path: path for path in self.below.paths if path not in gone} | dict(self.moved)
        return {path: source for path, source in kept.items() if path not in self.files}

    @cached_property
    def paths(self) -> list[str]:
        return sorted(self._shown)

    def text(self, path: str) -> str | None:
        path = path if path in self._shown else self.aliases.get(path, path)
        return dict(self.texts([path])).get(path)

    def texts(self, paths: Iterable[str]) -> Iterator[tuple[str, str]]:
        names: dict[str, list[str]] = {}
        for path in filter(self._shown.__contains__, paths):
            if path in self.sources:
                names.setdefault(self.sources[path], []).append(path)
            elif (own := self.files[path]) is not None:
                yield path, own
        for source, text in self.below.texts(names):
            yield from ((path, text) for path in names[source])

    @cached_property
    def _shown(self) -> set[str]:
        return {path for path in (*self.sources, *self.files) if not self.is_hidden(path)}


def text_of(data: bytes, encoding: str | None = None) -> str | None:
    """A file's text as a tree gives it."""
    # Detection takes a millisecond, which is too long for every file of a repository.
    text = decode(data, encoding or "utf-8")
    if text is None and (b"\0" not in data or data.startswith((b"\xff\xfe", b"\xfe\xff"))):
        text = decode(data)
    return with_plain_ends(text) if text and "\r" in text else text
