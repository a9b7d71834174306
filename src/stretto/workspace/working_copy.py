"""An agent's private copy of a project, and the tools with which it edits that.

The copy is a `Snapshot` in memory. No edit touches a disk, so none can follow a link.
"""

from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import wraps
from typing import ParamSpec

from stretto.agents import Tool, tool
from stretto.documents.text import with_plain_ends
from stretto.workspace.edits import FileEdit, InvalidEdit, Patch, apply, inside, writable
from stretto.workspace.snapshot import Snapshot
from stretto.workspace.tools import MASK

_P = ParamSpec("_P")


class WorkingCopy:
    """A `Tree` that changes. A method that raises `InvalidEdit` has changed nothing."""

    def __init__(
        self,
        start: Snapshot,
        *,
        original: Snapshot | None = None,
        may_write: Callable[[str], bool] = lambda _: True,
        is_hidden: Callable[[str], bool] = lambda _: False,
    ) -> None:
        """`restore` goes back to `original`. A hidden file is only listed."""
        self.snapshot, self.original = start, original or start
        self._may_write, self._is_hidden = may_write, is_hidden

    @property
    def paths(self) -> Sequence[str]:
        return self.snapshot.paths

    def text(self, path: str) -> str | None:
        return None if self._is_hidden(path) else self.snapshot.text(path)

    def texts(self, paths: Iterable[str]) -> Iterator[tuple[str, str]]:
        return self.snapshot.texts(path for path in paths if not self._is_hidden(path))

    def after(self, patch: Patch) -> Snapshot:
        """The project as the patch would leave it. The copy stays as it is."""
        project = self.snapshot
        for edit in patch.edits:
            path = self._visible(edit.path)
            if MASK in edit.old + edit.new and MASK not in (project.text(path) or ""):
                raise InvalidEdit(f"{MASK} stands for a secret. Edit only the text around it")
            if not (edit.old or self.original.has(path)) and project.has(path):
                project = project.plus({path: None})  # Its own new file may be written anew.
            project = project.plus(apply(Patch(edits=[edit]), project, self._may_write).files)
        for path in map(self._visible, patch.delete):
            deletion = Patch(edits=[], delete=[path])
            project = project.plus(apply(deletion, project, self._may_write).files)
        return project

    def edit(self, path: str, old: str, new: str, everywhere: bool = False) -> str:
        """Replace old, quoted exactly and without line numbers, by new. It must occur once, unless
        everywhere is set. To create a file, leave old empty."""
        before, old = self.text(path := inside(path)) or "", with_plain_ends(old)
        count, line = before.count(old), before.count("\n", 0, before.find(old)) + 1
        if everywhere and old and count > 1 and MASK not in new:
            old, new = before, before.replace(old, new)
        self.snapshot = self.after(Patch(edits=[FileEdit(path=path, old=old, new=new)]))
        if not old:
            return f"Wrote {path}."
        return f"Edited {path} " + (f"in {count} places." if count > 1 else f"at line {line}.")

    def delete(self, path: str, move_to: str = "") -> str:
        """Delete a file, or move it."""
        project = self.after(Patch(edits=[], delete=[path := inside(path)]))
        if move_to:
            target, text = writable(self._visible(move_to), project), self.text(path) or ""
            if project.has(target) or not self._may_write(target):
                raise InvalidEdit(f"{target} exists, or is not yours to write")
            if not project.clone.is_written_alike(path, target, text):
                raise InvalidEdit(f"a move would lose the encoding, line ends or mode of {path}")
            project = project.plus({target: text})
        self.snapshot = project
        return f"{'Moved' if move_to else 'Deleted'} {path}."

    def restore(self, path: str) -> str:
        """Undo every change to a file."""
        path = writable(self._visible(path), self.snapshot)
        if not self._may_write(path):
            raise InvalidEdit(f"{path} is not yours to change")
        if not (self.original.has(path) or self.snapshot.has(path)):
            raise InvalidEdit(f"{path} does not exist, and never did")
        self.snapshot = self.snapshot.plus({path: self.original.text(path)})
        return f"Restored {path}."

    @property
    def tools(self) -> list[Tool]:
        return [_as_tool(self.edit), _as_tool(self.delete), _as_tool(self.restore)]

    def _visible(self, name: str) -> str:
        if self._is_hidden(path := inside(name)):
            raise InvalidEdit(f"{path} may hold secrets, and the requirement does not name it")
        return path


def _as_tool(method: Callable[_P, str]) -> Tool:
    @wraps(method)
    def answer(*arguments: _P.args, **keywords: _P.kwargs) -> str:
        try:
            return method(*arguments, **keywords)
        except InvalidEdit as refusal:
            return f"Nothing was changed: {refusal}."

    return tool(answer, description=" ".join((method.__doc__ or "").split()), stateful=True)
