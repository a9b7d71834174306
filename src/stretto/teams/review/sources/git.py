"""The few questions that a review asks of git."""

import os
import re
import subprocess
import tempfile
from collections.abc import Iterator, Mapping
from pathlib import Path

from stretto import UsageError
from stretto.teams.git import COMMAND, answer, environment, filters, git, without_filters

MAX_COMMITS = 1000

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
        try:
            top = _ask(inside, "rev-parse", "--show-toplevel")
        except UsageError as error:
            raise UsageError(
                f"There are no changes to review here, because {error}\n"
                "Name files, a folder or a diff instead: stretto review PATH"
            ) from None
        self.root = Path(os.fsdecode(top.rstrip(b"\r\n")))
        self._filters = filters(self.root, _users_variables())
        self._env = without_filters(self._filters, _users_variables())

    def head(self) -> str:
        """The last commit, or the empty tree before the first one."""
        return self._commit("HEAD") or self._empty_tree()

    def fork_point(self, ref: str) -> str:
        if (commit := self._commit(ref)) is None:
            if self._is_before_history(ref):
                return self._empty_tree()
            raise UsageError(f"{ref!r} is not a branch, tag or commit here. {self._advice(ref)}")
        if base := self._answer("merge-base", commit, "HEAD"):
            return base
        if commit in self.parents("HEAD"):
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
        blamed = self._answer("blame", *options, *self._without(since), "--", path)
        for run in re.finditer(r"(?m)^([0-9a-f]{40,64}) \d+ (\d+) (\d+)$", blamed or ""):
            yield from ((int(run[2]) + n, run[1]) for n in range(int(run[3])))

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
                [*COMMAND, "cat-file", "--batch"],
                cwd=self.root,
                env=environment(_users_variables()),
                stdin=requests,
                stdout=subprocess.PIPE,
                stderr=subprocess.DEVNULL,
            ) as process:
                assert process.stdout
                for path in ids:
                    if len(header := process.stdout.readline().split()) != 3:
                        raise UsageError(f"Git lacks the contents of {path}. Run: git fetch")
                    data = process.stdout.read(min(int(header[2]), max_bytes))
                    for rest in range(int(header[2]) + 1 - len(data), 0, -(2**20)):
                        process.stdout.read(min(rest, 2**20))
                    yield path, data

    def untracked(self) -> list[Path]:
        return _paths(self.root, self._ask("ls-files", "-z", "--others", "--exclude-standard"))

    def filtered(self, paths: list[str]) -> set[str]:
        """Those that git would pass through a program, such as Git LFS or git-crypt."""
        given = self._attribute("filter", paths) if self._filters else {}
        return {path for path, name in given.items() if name in self._filters}

    def recoded(self, paths: list[str]) -> set[str]:
        """Those that git shows in another encoding than they have on the disk."""
        given = self._attribute("working-tree-encoding", paths)
        return {path for path, name in given.items() if name != "unspecified"}

    def _attribute(self, name: str, paths: list[str]) -> dict[str, str]:
        listed = "".join(f"{path}\0" for path in paths).encode()
        told = git(self.root, "check-attr", "-z", "--stdin", name, input=listed, env=self._env)
        fields = told.decode(errors="backslashreplace").split("\0")
        return dict(zip(fields[::3], fields[2::3], strict=False))

    def parents(self, commit: str) -> list[str]:
        """As the commit names them, even where a shallow clone has cut them off."""
        header = (self._answer("cat-file", "commit", commit) or "").partition("\n\n")[0]
        return re.findall(r"(?m)^parent (\w+)", header)

    def _empty_tree(self) -> str:
        return self._ask("hash-object", "-t", "tree", "--stdin").decode().strip()

    def _without(self, since: str) -> list[str]:
        return [f"^{since}"] if self._commit(since) else []

    def _is_before_history(self, ref: str) -> bool:
        """It names a branch that has no commit yet, or what came before the first commit."""
        if self._commit("HEAD") is None:
            return ref in ("HEAD", self._answer("symbolic-ref", "--short", "HEAD"))
        if re.fullmatch("0{40}|0{64}", ref):  # What a CI service gives for a first push.
            return not self.parents("HEAD")
        if not (step := re.fullmatch(r"(.+)(?:\^1?|~(\d{0,9}))", ref)):
            return False
        child = self._commit(f"{step[1]}~{int(step[2] or 1) - 1}")
        return child is not None and not self.parents(child)

    def _advice(self, ref: str) -> str:
        if self._commit(f"origin/{ref}"):
            return f"Did you mean origin/{ref}?"
        is_shallow = self._ask("rev-parse", "--is-shallow-repository").strip() == b"true"
        return f"Fetch it first. {_FETCH_MORE}" if is_shallow else "Fetch it first."

    def _commit(self, ref: str) -> str | None:
        return self._answer("rev-parse", "--verify", "--end-of-options", f"{ref}^{{commit}}")

    def _ask(self, *arguments: str) -> bytes:
        return git(self.root, *arguments, env=self._env)

    def _answer(self, *arguments: str) -> str | None:
        return answer(self.root, *arguments, env=self._env)


def files_not_ignored(folder: Path) -> list[Path]:
    """Empty outside a repository."""
    try:
        listing = _ask(folder, "ls-files", "-z", "--cached", "--others", "--exclude-standard")
    except UsageError:
        return []
    return _paths(folder, listing)


def checkout_of(commit: str, inside: Path) -> Path | None:
    """The repository's root, if it is at that commit or at a merge of it, as in GitHub Actions."""
    try:
        repository = Repository(inside)
    except UsageError:
        return None
    parents = repository.parents("HEAD")
    is_there = repository.head() == commit or (len(parents) > 1 and commit in parents)
    return repository.root if is_there else None


def _ask(folder: Path, *arguments: str) -> bytes:
    return git(folder, *arguments, env=_users_variables())


def _users_variables() -> dict[str, str]:
    """A review only reads, and under a hook it must read the index that the hook is given."""
    return {name: value for name, value in os.environ.items() if name not in _UNSET}


def _plain_ends(diff: bytes) -> bytes:
    return diff.replace(b"\r\n", b"\n")


def _paths(folder: Path, listing: bytes) -> list[Path]:
    return [folder / os.fsdecode(name) for name in sorted(set(listing.split(b"\0"))) if name]
