"""What the checkers of a whole project share: a fault, and which files could have one."""

import re
from collections.abc import Callable, Collection
from dataclasses import dataclass
from functools import cached_property
from pathlib import PurePosixPath

from stretto.teams.ratings import Severity
from stretto.teams.review.change import SourceFile
from stretto.teams.review.versions import Versions
from stretto.workspace.tree import Overlay, Tree

WORD = re.compile(r"[\w$]+")


@dataclass(frozen=True, kw_only=True)
class Fault:
    """An error in one version of a project."""

    path: str
    line: int
    rule: str
    cause: str
    """Faults with the same cause have one fix."""
    message: str
    suggestion: str
    severity: Severity = "high"


class Layout:
    """Tells a file that is missing from one that a build makes, or that git does not hold."""

    def __init__(self, tree: Overlay, base: Overlay) -> None:
        self._tree, self._paths, self._former = tree, all_paths(tree), all_paths(base)

    def has_folder(self, path: PurePosixPath) -> bool:
        return path in self._folders

    def lacks(self, module: PurePosixPath) -> bool:
        """Whether it is certain that nothing gives this path, with any ending or as a folder."""
        stem = module.with_name(_stem(module.name))
        return (
            self.has_folder(module.parent)
            and stem not in self._stems
            and not self._is_ignored(module)
        )

    @cached_property
    def _folders(self) -> set[PurePosixPath]:
        """With those that the change removes, unless a link or a submodule takes their place."""
        paths = self._paths | self._former
        folders = {folder for path in paths for folder in PurePosixPath(path).parents}
        links = {folder for folder in folders if str(folder) in paths}
        return {folder for folder in folders if links.isdisjoint([folder, *folder.parents])}

    @cached_property
    def _stems(self) -> set[PurePosixPath]:
        """`a.proto` or `a.pyx` may be the source of a module. A test of that name is not."""
        paths = (PurePosixPath(path) for path in self._paths)
        sources = (path for path in paths if not {".test", ".spec"} & set(path.suffixes))
        return {
            part.with_name(_stem(part.name))
            for path in sources
            for part in [path, *path.parents[:-1]]
        }

    def _is_ignored(self, module: PurePosixPath) -> bool:
        from pathspec import GitIgnoreSpec

        for folder in module.parents:
            lines = (self._tree.text(str(folder / ".gitignore")) or "").split("\n")
            stem = module.with_name(_stem(module.name)).relative_to(folder)
            names = [f"{stem}{ending}" for ending in ("/", ".py", ".js", ".ts", ".d.ts")]
            try:
                if any(GitIgnoreSpec.from_lines(lines).match_files(names)):
                    return True
            except ValueError:  # A pattern that cannot be read might match.
                return True
        return False


def _stem(name: str) -> str:
    return re.sub(r"(?<=.)(\.(d|ios|android|native|web))?\.[^.]+$", "", name)


def all_paths(tree: Overlay) -> set[str]:
    """With the files that the review ignores, which the others may still import."""
    return {*tree.sources, *tree.files}


def changed_files(versions: Versions) -> dict[str, SourceFile]:
    return {versions.rooted(file.path): file for file in versions.change.files}


def mentioning(tree: Tree, words: Collection[str], suits: Callable[[str], bool]) -> set[str]:
    """The files that have one of the words. Only those can use what the words name."""
    texts = tree.texts(filter(suits, tree.paths)) if words else ()
    wanted = frozenset(words)
    return {path for path, text in texts if not wanted.isdisjoint(WORD.findall(text))}
