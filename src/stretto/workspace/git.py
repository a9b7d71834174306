"""Runs git with plain output and no hooks. Every call of git goes through `Git`."""

import os
import subprocess
import tempfile
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from pathlib import Path

from stretto.core import UsageError

_SETTINGS = f"""
    core.hooksPath={os.devnull} core.fsmonitor=false core.quotePath=true core.bigFileThreshold=16m
    diff.suppressBlankEmpty=false log.showSignature=false
    """.split()
_COMMAND = ["git", *(word for setting in _SETTINGS for word in ("-c", setting))]
_KEPT_PREFIXES = ("GIT_CONFIG_GLOBAL", "GIT_CONFIG_SYSTEM", "GIT_AUTHOR_", "GIT_EXEC_PATH")


class GitError(UsageError):
    """Git exited with an error."""


@dataclass(frozen=True)
class TreeEntry:
    mode: str
    object: str
    size: int
    """0 unless sizes were asked for."""

    @property
    def is_file(self) -> bool:
        """False for a symbolic link or a submodule."""
        return self.mode.startswith("100")


@dataclass(frozen=True)
class Git:
    """Git in one folder, with `env` added to its environment. Its methods block."""

    folder: Path
    env: Mapping[str, str] = field(default_factory=dict, repr=False)

    def run(self, *arguments: str, input: bytes = b"") -> bytes:
        """What git prints. Raises `GitError` if it fails."""
        try:
            ended = subprocess.run(
                [*_COMMAND, *arguments],
                cwd=self.folder,
                input=input,
                capture_output=True,
                env=self._environment(),
            )
        except OSError as error:
            raise UsageError(f"git cannot run in {self.folder}: {error.strerror}.") from None
        if ended.returncode:
            complaint = ended.stderr.decode(errors="replace").strip().removeprefix("fatal: ")
            raise GitError(f"git {arguments[0]} failed: {complaint}")
        return ended.stdout

    def text(self, *arguments: str, input: bytes = b"") -> str:
        """As `run`, decoded as a path is, and without the final line end."""
        return os.fsdecode(self.run(*arguments, input=input)).rstrip("\r\n")

    def query(self, *arguments: str) -> str | None:
        """As `text`, but None if git fails."""
        try:
            return self.text(*arguments)
        except GitError:
            return None

    def root(self) -> Path:
        """The top of the working tree. Raises `GitError` outside one."""
        return Path(self.text("rev-parse", "--show-toplevel"))

    def commit_id(self, ref: str) -> str | None:
        return self.query("rev-parse", "--verify", "--end-of-options", f"{ref}^{{commit}}")

    def tree(self, commit: str, *, sizes: bool = False) -> Iterator[tuple[bytes, TreeEntry]]:
        """Each path in the commit, with its entry. Sizes make a partial clone fetch every file."""
        for row in filter(
            None, self.run("ls-tree", "-rzl" if sizes else "-rz", commit).split(b"\0")
        ):
            details, _, path = row.partition(b"\t")
            mode, _, object, *size = details.decode().split()
            yield path, TreeEntry(mode, object, int(size[0]) if size and size != ["-"] else 0)

    def sizes(self, commit: str) -> dict[str, int]:
        """By id, those of the commit's objects that are here. A partial clone fetches none."""
        options = ["--objects", "--no-object-names", "--missing=allow-any"]
        present = self.run("rev-list", *options, f"{commit}^{{tree}}")
        shape = "--batch-check=%(objectname) %(objectsize)"
        rows = map(str.split, self.text("cat-file", shape, "--buffer", input=present).splitlines())
        return {name: int(size) for name, size in rows if size.isdigit()}

    def blobs(self, ids: Mapping[str, str], max_bytes: int) -> Iterator[tuple[str, bytes]]:
        """The start of each path's contents, given its object id, all from one process."""
        if not ids:
            return
        # In a file, the requests cannot fill a pipe while git waits for its answers to be read.
        with tempfile.TemporaryFile() as requests:
            requests.write("".join(f"{blob}\n" for blob in ids.values()).encode())
            requests.seek(0)
            with subprocess.Popen(
                [*_COMMAND, "cat-file", "--batch"],
                cwd=self.folder,
                env=self._environment(),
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

    def filters(self) -> set[str]:
        """The names of the clean filters that git's settings define."""
        pattern = r"^filter\..*\.(clean|process)$"
        keys = self.query("config", "-z", "--name-only", "--get-regexp", pattern) or ""
        return {key.removeprefix("filter.").rpartition(".")[0] for key in keys.split("\0") if key}

    def without_filters(self, names: set[str]) -> "Git":
        """A git that compares the working tree without running those filters' programs.

        A checkout's `.gitattributes` chooses among them, and so could hide a file or start one.
        """
        off = {"clean": "", "process": "", "required": "false"}
        settings = [(f"filter.{name}.{key}", value) for name in names for key, value in off.items()]
        first = int(self.env.get("GIT_CONFIG_COUNT") or 0)
        variables = {"GIT_CONFIG_COUNT": str(first + len(settings))}
        for number, (key, value) in enumerate(settings, first):
            variables |= {f"GIT_CONFIG_KEY_{number}": key, f"GIT_CONFIG_VALUE_{number}": value}
        return self.with_env(**variables)

    def with_env(self, **variables: str) -> "Git":
        return Git(self.folder, {**self.env, **variables})

    def _environment(self) -> dict[str, str]:
        # Under a hook or an alias, variables such as GIT_INDEX_FILE point at the user's own state.
        inherited = {
            name: value
            for name, value in os.environ.items()
            if not name.startswith("GIT_") or name.startswith(_KEPT_PREFIXES)
        }
        return {**inherited, **self.env, "GIT_OPTIONAL_LOCKS": "0"}
