"""The few questions that a review asks of git."""

import os
import subprocess
from pathlib import Path

from stretto import UsageError

# Whatever the user's settings say, give a plain diff, and run no program that they name.
_SETTINGS = ["core.fsmonitor=false", "core.quotePath=true", "diff.suppressBlankEmpty=false"]
_PLAIN_DIFF = """
    --no-color --no-ext-diff --no-textconv --no-relative --find-renames --submodule=short
    --src-prefix=a/ --dst-prefix=b/ --unified=5
    """.split()


class Repository:
    def __init__(self, inside: Path) -> None:
        top = _git(inside, "rev-parse", "--show-toplevel")
        if top.returncode:
            raise UsageError(
                f"There are no changes to review here, because git says: {_complaint(top)}\n"
                "Name files, a folder or a diff instead: stretto review PATH"
            )
        self.root = Path(os.fsdecode(top.stdout.rstrip(b"\r\n")))

    def head(self) -> str:
        """The last commit, or the empty tree before the first one."""
        return (
            self._commit("HEAD")
            or self._ask("hash-object", "-t", "tree", "--stdin").decode().strip()
        )

    def fork_point(self, ref: str) -> str:
        commit = self._commit(ref)
        if commit is None:
            raise UsageError(f"{ref!r} is not a branch, tag or commit here. Fetch it first.")
        base = _git(self.root, "merge-base", commit, "HEAD")
        if base.returncode:
            raise UsageError(
                f"{ref} and HEAD share no history here. In a shallow clone, fetch more of it: "
                "git fetch --unshallow"
            )
        return base.stdout.decode().strip()

    def diff(self, since: str, *, staged: bool = False) -> bytes:
        return self._ask("diff", *_PLAIN_DIFF, *(["--cached"] if staged else []), since, "--")

    def staged_bytes(self, path: str) -> bytes | None:
        blob = _git(self.root, "cat-file", "blob", f":0:{path}")
        return None if blob.returncode else blob.stdout

    def untracked(self) -> list[Path]:
        return _paths(self.root, self._ask("ls-files", "-z", "--others", "--exclude-standard"))

    def _commit(self, ref: str) -> str | None:
        found = _git(self.root, "rev-parse", "--verify", "--end-of-options", f"{ref}^{{commit}}")
        return None if found.returncode else found.stdout.decode().strip()

    def _ask(self, *arguments: str) -> bytes:
        answer = _git(self.root, *arguments)
        if answer.returncode:
            raise UsageError(f"git {arguments[0]} failed: {_complaint(answer)}")
        return answer.stdout


def files_not_ignored(folder: Path) -> list[Path]:
    """Empty outside a repository."""
    found = _git(folder, "ls-files", "-z", "--cached", "--others", "--exclude-standard")
    return [] if found.returncode else _paths(folder, found.stdout)


def repository_root(inside: Path) -> Path | None:
    try:
        return Repository(inside).root
    except UsageError:
        return None


def _git(folder: Path, *arguments: str) -> subprocess.CompletedProcess[bytes]:
    command = ["git", *(part for setting in _SETTINGS for part in ("-c", setting)), *arguments]
    environment = os.environ | {"GIT_OPTIONAL_LOCKS": "0"}
    try:
        return subprocess.run(command, cwd=folder, input=b"", capture_output=True, env=environment)
    except OSError as error:
        return subprocess.CompletedProcess(command, 127, b"", f"git cannot run: {error}".encode())


def _paths(folder: Path, listing: bytes) -> list[Path]:
    return [folder / os.fsdecode(name) for name in sorted(set(listing.split(b"\0"))) if name]


def _complaint(answer: subprocess.CompletedProcess[bytes]) -> str:
    return answer.stderr.decode(errors="replace").strip().removeprefix("fatal: ")
