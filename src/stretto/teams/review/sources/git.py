"""The few questions that a review asks of git."""

import os
import re
import subprocess
import tempfile
from collections.abc import Iterator, Mapping
from pathlib import Path

from stretto import UsageError

MAX_COMMITS = 1000

# Whatever the user's settings say, give a plain diff, and run no program that they name.
_SETTINGS = """
    core.fsmonitor=false core.quotePath=true core.bigFileThreshold=16m
    diff.suppressBlankEmpty=false log.showSignature=false
    """.split()
_PLAIN_DIFF = f"""
    --no-color --no-ext-diff --no-textconv --no-relative --find-renames -l1000 --full-index
    --submodule=short --ignore-submodules=dirty --src-prefix=a/ --dst-prefix=b/ -O{os.devnull}
    --diff-algorithm=myers --indent-heuristic --inter-hunk-context=0
    """.split()
_PLAIN_LOG = f"""
    --patch --unified=0 --root --reverse --topo-order --no-merges --max-count={MAX_COMMITS}
    --pretty=medium --encoding=UTF-8 --no-abbrev-commit --no-decorate --no-notes
    """.split()
_UNSET = frozenset(["GIT_DIFF_OPTS", "GIT_EXTERNAL_DIFF"])
_FETCH_MORE = "In a shallow clone, fetch more history: git fetch --unshallow"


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
        return self._commit("HEAD") or self._empty_tree()

    def fork_point(self, ref: str) -> str:
        if (commit := self._commit(ref)) is None:
            if self._is_before_history(ref):
                return self._empty_tree()
            raise UsageError(f"{ref!r} is not a branch, tag or commit here. {self._advice(ref)}")
        base = _git(self.root, "merge-base", commit, "HEAD")
        if not base.returncode:
            return base.stdout.decode().strip()
        if commit in self._parents("HEAD"):
            return commit
        raise UsageError(f"{ref} and HEAD share no history here. {_FETCH_MORE}")

    def diff(self, since: str, *, staged: bool = False) -> bytes:
        options = [*_PLAIN_DIFF, "--unified=5", *(["--cached"] if staged else [])]
        return _plain_ends(self._ask("diff", *options, since, "--"))

    def log(self, since: str) -> bytes:
        """The commits after `since`, oldest first, with their diffs."""
        commits = ["HEAD", *self._without(since)]
        return _plain_ends(self._ask("log", *_PLAIN_DIFF, *_PLAIN_LOG, *commits, "--"))

    def blame(self, since: str, path: str) -> Iterator[tuple[int, str]]:
        """The number of each line in the working tree's file, and the commit that wrote it."""
        options = ["--incremental", "--no-textconv", "--no-ignore-revs-file"]
        answer = _git(self.root, "blame", *options, *self._without(since), "--", path)
        for run in re.finditer(rb"(?m)^([0-9a-f]{40,64}) \d+ (\d+) (\d+)$", answer.stdout):
            yield from ((int(run[2]) + n, run[1].decode()) for n in range(int(run[3])))

    def regular_files(self, commit: str) -> dict[str, str]:
        """The id of each one's contents, by its path."""
        listing = self._ask("ls-tree", "-r", "-z", commit).decode(errors="backslashreplace")
        entries = (entry.partition("\t") for entry in listing.split("\0"))
        return {path: about.split()[2] for about, _, path in entries if about.startswith("100")}

    def blobs(self, ids: Mapping[str, str], max_bytes: int) -> Iterator[tuple[str, bytes]]:
        """The start of each path's contents, all from one process."""
        if not ids:
            return
        # In a file, the requests cannot fill a pipe while git waits for its answers to be read.
        with tempfile.TemporaryFile() as requests:
            requests.write("".join(f"{blob}\n" for blob in ids.values()).encode())
            requests.seek(0)
            with subprocess.Popen(
                _command("cat-file", "--batch"),
                cwd=self.root,
                env=_environment(),
                stdin=requests,
                stdout=subprocess.PIPE,
                stderr=subprocess.DEVNULL,
            ) as git:
                assert git.stdout
                for path in ids:
                    if len(header := git.stdout.readline().split()) != 3:
                        raise UsageError(f"Git lacks the contents of {path}. Run: git fetch")
                    data = git.stdout.read(min(int(header[2]), max_bytes))
                    for rest in range(int(header[2]) + 1 - len(data), 0, -(2**20)):
                        git.stdout.read(min(rest, 2**20))
                    yield path, data

    def untracked(self) -> list[Path]:
        return _paths(self.root, self._ask("ls-files", "-z", "--others", "--exclude-standard"))

    def _empty_tree(self) -> str:
        return self._ask("hash-object", "-t", "tree", "--stdin").decode().strip()

    def _without(self, since: str) -> list[str]:
        return [f"^{since}"] if self._commit(since) else []

    def _parents(self, commit: str) -> list[str]:
        """As the commit names them, even where a shallow clone has cut them off."""
        header = _git(self.root, "cat-file", "commit", commit).stdout.partition(b"\n\n")[0]
        return re.findall(r"(?m)^parent (\w+)", header.decode("latin-1"))

    def _is_before_history(self, ref: str) -> bool:
        """It names a branch that has no commit yet, or what came before the first commit."""
        if self._commit("HEAD") is None:
            branch = _git(self.root, "symbolic-ref", "--short", "HEAD").stdout.strip()
            return ref in ("HEAD", os.fsdecode(branch))
        if re.fullmatch("0{40}|0{64}", ref):  # What a CI service gives for a first push.
            return not self._parents("HEAD")
        if not (step := re.fullmatch(r"(.+)(?:\^1?|~(\d{0,9}))", ref)):
            return False
        child = self._commit(f"{step[1]}~{int(step[2] or 1) - 1}")
        return child is not None and not self._parents(child)

    def _advice(self, ref: str) -> str:
        if self._commit(f"origin/{ref}"):
            return f"Did you mean origin/{ref}?"
        is_shallow = self._ask("rev-parse", "--is-shallow-repository").strip() == b"true"
        return f"Fetch it first. {_FETCH_MORE}" if is_shallow else "Fetch it first."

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


def _command(*arguments: str) -> list[str]:
    return ["git", *(part for setting in _SETTINGS for part in ("-c", setting)), *arguments]


def _environment() -> dict[str, str]:
    kept = {name: value for name, value in os.environ.items() if name not in _UNSET}
    return kept | {"GIT_OPTIONAL_LOCKS": "0"}


def _git(folder: Path, *arguments: str) -> subprocess.CompletedProcess[bytes]:
    command, environment = _command(*arguments), _environment()
    try:
        return subprocess.run(command, cwd=folder, input=b"", capture_output=True, env=environment)
    except OSError as error:
        return subprocess.CompletedProcess(command, 127, b"", f"git cannot run: {error}".encode())


def _plain_ends(diff: bytes) -> bytes:
    return diff.replace(b"\r\n", b"\n")


def _paths(folder: Path, listing: bytes) -> list[Path]:
    return [folder / os.fsdecode(name) for name in sorted(set(listing.split(b"\0"))) if name]


def _complaint(answer: subprocess.CompletedProcess[bytes]) -> str:
    return answer.stderr.decode(errors="replace").strip().removeprefix("fatal: ")
