"""The user's repository: checked before a build, then given one commit on one branch."""

import os
import time
from dataclasses import dataclass
from itertools import dropwhile, takewhile
from pathlib import Path

from stretto import UsageError
from stretto.workspace.git import Git, GitError
from stretto.workspace.snapshot import Clone, Snapshot

TRAILER = "Stretto-Run"
_STATUS = ("status", "--porcelain", "-unormal", "--ignore-submodules=dirty")
_NOBODY = "Stretto", "stretto@localhost"
_MAX_COMMITS_SEARCHED = 100


@dataclass(frozen=True)
class EarlierBuild:
    branch: str
    since: str | None
    """The commit that its work started from. None if there was none."""


@dataclass(frozen=True, kw_only=True)
class Target:
    """The repository as the run found it."""

    root: str
    base: str | None = None
    """The commit to start from. None if there is none yet."""
    object_format: str = "sha1"
    has_uncommitted_changes: bool = False
    branch: str
    follows: EarlierBuild | None = None
    author: tuple[str, str]
    time: int
    """The commit's date. It is fixed at the start, so that a resume makes the same commit."""

    def clone(self, folder: Path) -> Clone:
        return Clone(folder, Path(self.root), self.base, self.object_format)

    def deliver(self, project: Snapshot, message: str, run_id: str) -> tuple[str, str]:
        """Commit the project, and give the branch and the commit. It is safe to repeat.

        It moves no branch that is checked out, and takes no other commit off one.
        """
        root, branch = Path(self.root), self.branch
        git = Git(root)
        if self.base is None and not any(map(Path.is_file, [root / ".git", root / ".git/HEAD"])):
            usual = git.query("config", "init.defaultBranch") or "master"
            # If the new branch were the current one, its files would look deleted.
            first = f"--initial-branch={'start' if usual == branch else usual}"
            git.run("init", "--quiet", first, f"--object-format={self.object_format}")
        commit = project.clone.commit(project.files, message, root, self.author, self.time)
        if (tip := _tip(git, branch)) == commit:
            return branch, commit
        is_continued = self.follows is not None and self.follows.branch == branch
        if is_continued and (tip != self.base or _is_checked_out(git, branch)):
            branch, is_continued = _usual_branch(run_id), False
        if not is_continued and (tip := _own_tip(git, branch, run_id)) == commit:
            return branch, commit
        if tip and _is_checked_out(git, branch):
            raise UsageError(f"{branch} is checked out. Switch to another branch, then resume.")
        ref = f"refs/heads/{branch}"
        git.run("update-ref", "--no-deref", "-m", "stretto build", ref, commit, tip or "")
        return branch, commit


def inspect_repository(
    repository: str, branch: str | None, run_id: str, follows: str | None = None
) -> Target:
    """Raises `UsageError` unless the run could deliver to this folder and branch."""
    git = Git(root := root_of(repository))
    earlier = None if follows is None else _earlier_build(git, follows)
    branch = branch or (earlier.branch if earlier else _usual_branch(run_id))
    if git.query("check-ref-format", "--branch", branch) != branch:
        raise UsageError(f"{branch!r} cannot be a branch's name. Choose one with --branch.")
    author, now = _author(git), int(time.time())
    if _is_empty(root):
        return Target(root=str(root), branch=branch, author=author, time=now)
    _own_tip(git, _usual_branch(run_id) if earlier and earlier.branch == branch else branch, run_id)
    head = git.commit_id("HEAD")
    base = _tip(git, earlier.branch) if earlier else head
    return Target(
        root=str(root),
        base=base,
        object_format=git.query("rev-parse", "--show-object-format") or "sha1",
        has_uncommitted_changes=base == head
        and bool(git.without_filters(git.filters()).run(*_STATUS)),
        branch=branch,
        follows=earlier,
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


def _earlier_build(git: Git, name: str) -> EarlierBuild:
    """`name` is a branch, or the id of a run whose commit is on one."""
    branches = _branches(git)
    found = [each for each in (name, _usual_branch(name)) if each in branches][:1]
    if not found and name.strip():
        shape = "--branches", "--fixed-strings", f"--grep={TRAILER}: {name}"
        made = next((commit for commit, _, run in _commits(git, *shape) if run == name), None)
        found = _branches(git, f"--contains={made}") if made else []
    if len(found) > 1:
        raise UsageError(f"Run {name} is on several branches. Name one: {', '.join(found[:10])}")
    if not found:
        raise UsageError(
            f"{name!r} is no branch of {git.folder}, nor a run that made one. "
            "Give --continue the id of a finished build, or its branch."
        )
    commits = _commits(git, "--first-parent", f"refs/heads/{found[0]}")
    # A person's own commits may lie on top of the team's.
    built = list(takewhile(lambda row: row[2], dropwhile(lambda row: not row[2], commits)))
    if not built:
        raise UsageError(
            f"{found[0]} has no recent commit of a build. To start from it, check it out and "
            "leave out --continue."
        )
    return EarlierBuild(found[0], built[-1][1].partition(" ")[0] or None)


def _commits(git: Git, *chosen: str) -> list[list[str]]:
    """The id, the parents and the run of each, the newest first."""
    shape = f"--format=%H%x09%P%x09%(trailers:key={TRAILER},valueonly,unfold,separator=%x20)"
    rows = git.query("log", "-z", f"--max-count={_MAX_COMMITS_SEARCHED}", shape, *chosen, "--")
    return [row.split("\t", 2) for row in (rows or "").split("\0") if row]


def _usual_branch(run_id: str) -> str:
    return f"stretto/{run_id}"


def _branches(git: Git, *options: str) -> list[str]:
    names = git.query("for-each-ref", "--format=%(refname:lstrip=2)", *options, "refs/heads")
    return (names or "").split()


def _tip(git: Git, branch: str) -> str | None:
    return git.query("rev-parse", "--verify", f"refs/heads/{branch}")


def _own_tip(git: Git, branch: str, run_id: str) -> str | None:
    """The commit that this run has put on the branch before, if any."""
    tip = _tip(git, branch)
    if tip and f"{TRAILER}: {run_id}" in (git.query("cat-file", "commit", tip) or "").split("\n"):
        return tip
    for other in _branches(git):
        if f"{other}/".startswith(f"{branch}/") or branch.startswith(f"{other}/"):
            raise UsageError(
                f"The branch {other} exists already. Choose another with --branch or, if a build "
                f"made it, add to it with: --continue {other}"
            )
    if _is_checked_out(git, branch):
        raise UsageError(f"{branch} is the current branch. Choose another with --branch.")
    return None


def _is_checked_out(git: Git, branch: str) -> bool:
    lines = (git.query("worktree", "list", "--porcelain") or "").split("\n")
    return f"branch refs/heads/{branch}" in lines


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
