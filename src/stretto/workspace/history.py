"""Diffs for reading, and the tool with which a model asks how the code came to be."""

import re
from collections.abc import Callable, Iterable
from difflib import unified_diff

from stretto.workspace.edits import InvalidEdit, inside
from stretto.workspace.git import Git, GitError
from stretto.workspace.tree import CommitTree, TextTree, Tree

MAX_COMMITS_LISTED = 15
MAX_SHOWN_CHARACTERS = 12_000
MAX_FILES_SHOWN = 50

Mask = Callable[[str, str], str]
"""Gives a whole file's text without its secrets. It takes the text and the path."""

_COMMIT_ID = re.compile(r"[0-9a-f]{4,64}")
_LINE = re.compile(r".*\n|.+")


def diff_of(before: Tree, after: Tree, paths: Iterable[str], mask: Mask) -> dict[str, str]:
    """A unified diff of each of the files whose text differs. It blocks."""
    paths = sorted(paths)
    old, new = dict(before.texts(paths)), dict(after.texts(paths))
    return {p: _diff(p, old.get(p), new.get(p), mask) for p in paths if old.get(p) != new.get(p)}


def cut(text: str, limit: int, advice: str = "") -> str:
    """Its first whole lines, and a note of how many more there are."""
    if len(text) <= limit:
        return text
    kept = text[: text.rfind("\n", 0, limit) + 1]
    rest = len(text[len(kept) :].splitlines())
    return f"{kept}[{rest:,} more lines are left out.{f' {advice}' * bool(advice)}]"


class History:
    """The commits that lead to `tip`. No other can be reached. Its methods block."""

    def __init__(
        self, git: Git, tip: str | None, mask: Mask, is_hidden: Callable[[str], bool]
    ) -> None:
        self._git = git.with_env(GIT_NO_LAZY_FETCH="1", GIT_LITERAL_PATHSPECS="1")
        self._tip, self._mask, self._is_hidden = tip, mask, is_hidden

    def history(self, path: str = "", start: int = 0, end: int = 0, commit: str = "") -> str:
        """List the latest commits of the project, of a path, or of a file's lines from start to
        end. Or give a commit, to see its message and diff."""
        if not self._tip:
            return "The project has no commits."
        try:
            path = inside(path.rstrip("/")) if path.strip("./ ") else ""
            if commit:
                return self._show(commit.strip().lower(), path, self._tip)
            where = ["--", path] if path else []
            if path and start > 0:
                where = [f"-L{start},{max(start, end)}:{path}"]
            options = f"--max-count={MAX_COMMITS_LISTED}", "--format=%h %as %s", "--abbrev=10"
            listed = self._log(*options, self._tip, *where)
        except (InvalidEdit, GitError) as error:
            return f"{str(error)[:300]}."
        return cut(listed, MAX_SHOWN_CHARACTERS) or f"No commit has changed {path}."

    def changes(self, since: str | None, until: str, path: str = "") -> str:
        """The diff between two commits, of all files or of those under `path`."""
        before = CommitTree(self._git, since) if since else None
        after = CommitTree(self._git, until)
        old = before.entries if before else {}
        changed = sorted(
            name
            for name in old.keys() | after.entries.keys()
            if old.get(name) != after.entries.get(name)
            and f"{name}/".startswith(path and f"{path}/")
        )
        shown = [name for name in changed if not self._is_hidden(name)][:MAX_FILES_SHOWN]
        diffs = diff_of(before or TextTree({}), after, shown, self._mask)
        return "".join(diffs.get(name, f"Changed, and not shown: {name}\n") for name in changed)

    def messages(self, since: str | None, until: str) -> str:
        """Those of the commits after `since`, the oldest first."""
        commits = f"{since}..{until}" if since else until
        return self._log("--format=%B", "--reverse", "--first-parent", commits)

    def _show(self, name: str, path: str, tip: str) -> str:
        commit = self._git.commit_id(name) if _COMMIT_ID.fullmatch(name) else None
        if not commit or self._git.query("merge-base", "--is-ancestor", commit, tip) is None:
            return f"{name[:80]} is not the id of a commit in this history."
        message = self._log("--max-count=1", "--format=%h %as%n%B", "--abbrev=10", commit)
        diff = self.changes(self._git.commit_id(f"{commit}^"), commit, path)
        return cut(f"{message}\n\n{diff}", MAX_SHOWN_CHARACTERS, "Give a path to see less.")

    def _log(self, *arguments: str) -> str:
        # The repository's settings can name programs for a diff to run.
        plain = "--no-patch --no-ext-diff --no-textconv --no-notes --no-color --encoding=UTF-8"
        output = self._git.run("log", *plain.split(), *arguments)
        return self._mask(output.decode(errors="replace").strip(), "")


def _diff(path: str, old: str | None, new: str | None, mask: Mask) -> str:
    names = ["/dev/null" if text is None else path for text in (old, new)]
    before, after = (_LINE.findall(mask(text or "", path)) for text in (old, new))
    lines = [line.removesuffix("\n") for line in unified_diff(before, after)][2:]
    unseen = "(Only masked values differ.)" if old and new else "(The file is empty.)"
    return "\n".join([f"--- {names[0]}", f"+++ {names[1]}", *(lines or [unseen]), ""])
