"""The project at one moment: the base commit with some files over it. It never changes."""

from dataclasses import dataclass
from functools import cached_property

from stretto.teams.build.repository.clone import Clone, Files


@dataclass(frozen=True)
class Snapshot:
    clone: Clone
    files: Files

    @cached_property
    def paths(self) -> list[str]:
        """Those that a model can be shown, and can name."""
        every = self.clone.entries.keys() | self.files.keys()
        return sorted(path for path in every if self.has(path) and path.isprintable())

    def has(self, path: str) -> bool:
        return self.files[path] is not None if path in self.files else path in self.clone.entries

    def text(self, path: str) -> str | None:
        return self.files[path] if path in self.files else self.clone.text(path)

    def plus(self, files: Files) -> "Snapshot":
        return Snapshot(self.clone, self.files | files)

    def changes_since(self, earlier: "Snapshot") -> Files:
        return {
            path: text
            for path, text in self.files.items()
            if (text, self.has(path)) != (earlier.text(path), earlier.has(path))
        }

    def merged(self, base: "Snapshot", changes: Files) -> Files | None:
        """`changes`, which were made to `base`, as changes to this. None if they conflict."""
        result: Files = {}
        for path, theirs in changes.items():
            before, ours = base.text(path), self.text(path)
            if ours in (before, theirs):
                result[path] = theirs
            elif (
                before is None
                or ours is None
                or theirs is None
                or (both := self.clone.merge(before, ours, theirs)) is None
            ):
                return None
            else:
                result[path] = both
        return result
