"""The project before and after a change, as the team reads it."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

from stretto.teams.review.change import Change
from stretto.teams.review.secrets.masking import Masker
from stretto.workspace.tree import TextTree, Tree


@dataclass(frozen=True)
class Versions:
    head: Tree
    base: Tree
    has_repository: bool
    """If not, the trees hold only those of the changed files whose whole text is known."""
    masker: Masker
    """A tree's text may hold secrets. Mask whatever of it is sent, stored or shown."""

    def lines(self, path: str, *, in_base: bool = False) -> list[str] | None:
        """A file's lines, masked."""
        text = (self.base if in_base else self.head).text(path)
        return None if text is None else self.masker.code(text, path).split("\n")

    @property
    def tools(self) -> Sequence[Callable[..., Any]]:
        """The same for every agent, so that they share a cached prefix."""
        return ()


def versions_of(change: Change) -> Versions:
    """It blocks."""
    head = {file.path: file.whole for file in change.files if file.whole is not None}
    base = {file.path: text for file in change.files if (text := file.before())}
    base |= {former.path: former.text for former in change.former}
    return Versions(TextTree(head), TextTree(base), False, Masker())
