"""The user's repository. It is only read, until it gets one commit and one branch."""

import os
import time
from dataclasses import dataclass
from pathlib import Path

from stretto import UsageError
from stretto.workspace.git import Git, GitError
from stretto.workspace.snapshot import Clone, Snapshot

_STATUS = ("status", "--porcelain", "-unormal", "--ignore-submodules=dirty")
TRAILER = "Stretto-Run"
_NOBODY = "Stretto", "stretto@localhost"


@dataclass(frozen=True, kw_only=True)
class Origin:
    """The repository as the run found it."""

    root: str
    base: str | None = None
    """The commit to start from. None if there is none yet."""
    object_format: str = "sha1"
    has_uncommitted_changes: bool = False
    branch: str
    author: tuple[str, str]
    time: int
    """The commit's date. It is fixed at the start, so that a resume makes the same commit."""

    def clone(self, folder: Path) -> Clone:
        return Clone(folder, Path(self.root), self.base, self.object_format)


def inspect(repository: str, branch: str | None, run_id: str) -> Origin:
    """Raises `UsageError` unless the run could deliver to this folder and branch."""
    root, branch = root_of(repository), branch or f"stretto/{run_id}"
    git = Git(root)
    if git.query("check-ref-format", "--branch", branch) != branch:
        raise UsageError(f"{branch!r} cannot be a branch's name. Choose one with --branch.")
    author, now = _author(git), int(time.time())
    if _is_empty(root):
        return Origin(root=str(root), branch=branch, author=author, time=now)
    _own_tip(git, branch, run_id)
    return Origin(
        root=str(root),
        base=git.commit_id("HEAD"),
        object_format=git.query("rev-parse", "--show-object-format") or "sha1",
        has_uncommitted_changes=bool(git.without_filters(git.filters()).run(*_STATUS)),
        branch=branch,
        author=author,
        time=now,
    )


def root_of(repository: str) -> Path:
    folder = Path(repository).resolve()
    if not os.path.isdir(folder):  # noqa: PTH112 - `Path.is_dir` raises on a long name.
        raise UsageError(f"{repository} is not a folder. For a new project, make an empty one.")
    if _is_empty(folder):
        return folder
    try:
        return Git(folder).root()
    except GitError as error:
        raise UsageError(
            f"{folder} is neither empty nor a repository that can be used ({error})\n"
            "Commit its files first, so that the team has a version to start from."
        ) from None


def commit_to_branch(origin: Origin, project: Snapshot, message: str, run_id: str) -> str:
    """Safe to repeat. It moves no branch but this run's own, and none that is checked out."""
    root, ref = Path(origin.root), f"refs/heads/{origin.branch}"
    git = Git(root)
    if origin.base is None and not any(map(Path.is_file, [root / ".git", root / ".git" / "HEAD"])):
        usual = git.query("config", "init.defaultBranch") or "master"
        # If the new branch were the current one, its files would look deleted.
        first = f"--initial-branch={'start' if usual == origin.branch else usual}"
        git.run("init", "--quiet", first, f"--object-format={origin.object_format}")
    commit = project.clone.commit(project.files, message, root, origin.author, origin.time)
    if git.query("rev-parse", "--verify", ref) == commit:
        return commit
    tip = _own_tip(git, origin.branch, run_id)
    if tip and _is_checked_out(git, ref):
        raise UsageError(f"{origin.branch} is checked out. Switch to another branch, then resume.")
    git.run("update-ref", "--no-deref", "-m", "stretto build", ref, commit, tip or "")
    return commit


def _own_tip(git: Git, branch: str, run_id: str) -> str | None:
    """The commit that this run has put on the branch before, if any."""
    ref = f"refs/heads/{branch}"
    tip = git.query("rev-parse", "--verify", ref)
    if tip and f"{TRAILER}: {run_id}" in (git.query("cat-file", "commit", tip) or "").split("\n"):
        return tip
    for other in (git.query("for-each-ref", "--format=%(refname)", "refs/heads") or "").split():
        if f"{other}/".startswith(f"{ref}/") or ref.startswith(f"{other}/"):
            name = other.removeprefix("refs/heads/")
            raise UsageError(f"The branch {name} exists already. Choose another with --branch.")
    if _is_checked_out(git, ref):
        raise UsageError(f"{branch} is the current branch. Choose another with --branch.")
    return None


def _is_checked_out(git: Git, ref: str) -> bool:
    return f"branch {ref}" in (git.query("worktree", "list", "--porcelain") or "").split("\n")


def _is_empty(folder: Path) -> bool:
    try:
        return all(entry.name == ".DS_Store" for entry in folder.iterdir())
    except OSError as error:
        raise UsageError(f"{folder} cannot be read: {error.strerror}.") from None


def _author(git: Git) -> tuple[str, str]:
    name, email = (
        os.environ.get(f"GIT_AUTHOR_{part.upper()}") or git.query("config", f"user.{part}")
        for part in ("name", "email")
    )
    return (name, email) if name and email else _NOBODY
