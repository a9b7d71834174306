"""One version of a project's files, for reading."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Protocol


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
    """Files that are held in memory."""

    files: Mapping[str, str]

    @cached_property
    def paths(self) -> list[str]:
        return sorted(self.files)

    def text(self, path: str) -> str | None:
        return self.files.get(path)

    def texts(self, paths: Iterable[str]) -> Iterator[tuple[str, str]]:
        return ((path, self.files[path]) for path in paths if path in self.files)
