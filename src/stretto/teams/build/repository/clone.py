"""A private repository that borrows the user's objects, and has no hooks, filters or settings."""

import os
import tempfile
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from io import BytesIO
from pathlib import Path
from typing import TypeAlias

from stretto.documents.printing import printable
from stretto.teams.build.repository.contents import in_form_of, plain_text
from stretto.teams.build.repository.origin import Origin, objects_of
from stretto.teams.git import GitError, git

Files: TypeAlias = dict[str, str | None]
"""The plain text of each file that differs from the base commit. None if it is deleted."""

MAX_FILE_BYTES = 1_000_000
_FILE_MODES = ("100644", "100755")
# Filters, drivers and signing programs are named only in configuration.
_NO_CONFIGURATION = {"GIT_CONFIG_GLOBAL": os.devnull, "GIT_CONFIG_NOSYSTEM": "1"}


@dataclass(frozen=True)
class TreeEntry:
    mode: str
    object: str
    size: int

    @property
    def is_file(self) -> bool:
        """As against a link or a submodule."""
        return self.mode in _FILE_MODES


class Clone:
    """Its methods block, and may be called from several threads."""

    def __init__(self, origin: Origin, folder: Path) -> None:
        self._origin, self._folder = origin, folder
        self._data: dict[str, bytes] = {}
        self._texts: dict[str, str | None] = {}
        self.entries: dict[str, TreeEntry] = {}
        folder.mkdir()
        self._git("init", "--bare", "--template=", f"--object-format={origin.object_format}")
        if origin.base:
            alternates = folder / "objects" / "info" / "alternates"
            alternates.write_bytes(os.fsencode(objects_of(origin)) + b"\n")
            self.entries = dict(_entries(self._git("ls-tree", "-rzl", origin.base)))

    def text(self, path: str) -> str | None:
        """A file of the base commit. None if it is not there, too large or not text."""
        if path not in self._texts:
            self.fetch([path])
            self._texts[path] = plain_text(self._data[path]) if path in self._data else None
        return self._texts[path]

    def fetch(self, paths: Iterable[str]) -> None:
        """Read many files with one process."""
        wanted = {
            path: entry
            for path in paths
            if (entry := self.entries.get(path)) and path not in self._data
            if entry.is_file and entry.size <= MAX_FILE_BYTES
        }
        if wanted:
            request = "".join(f"{entry.object}\n" for entry in wanted.values()).encode()
            stream = BytesIO(self._git("cat-file", "--batch", input=request))
            for path, entry in wanted.items():
                stream.readline()
                self._data[path] = stream.read(entry.size + 1)[:-1]

    def bytes_for(self, path: str, text: str) -> bytes:
        self.fetch([path])
        return in_form_of(self._data.get(path), text)

    def check_out(self, files: Files, folder: Path, *, over_base: bool = False) -> None:
        """With `over_base`, the folder holds the base already. Git follows no link as it writes."""
        folder.mkdir(exist_ok=True)
        written = [path for path, text in files.items() if text is not None]
        with self._index(files) as index:
            self._git(
                "checkout-index",
                "--force",
                *(["-z", "--stdin"] if over_base else ["--all"]),
                input="".join(f"{path}\0" for path in written).encode() if over_base else b"",
                env={**index, "GIT_WORK_TREE": str(folder)},
            )
        for path in files.keys() - written:
            if (file := folder / path).parent.resolve() == file.parent:
                file.unlink(missing_ok=True)

    def diff(self, files: Files, *options: str) -> str:
        """For reading: bytes that are not UTF-8 are escaped."""
        return self._diff(files, "core.quotePath=false", *options).decode(errors="backslashreplace")

    def patch(self, files: Files) -> str:
        """A diff that is safe to print, and that `git apply` turns into exactly these files."""
        return "".join(self._patch({path: files[path]}) for path in sorted(files))

    def _patch(self, file: Files) -> str:
        exact = self._diff(file, "core.quotePath=false", "--binary")
        lines = [printable(line) for line in exact.decode(errors="backslashreplace").split("\r\n")]
        if (shown := "\r\n".join(lines)).encode() == exact:
            return shown
        # Git skips the lines that are for people, and applies the file as if it were binary.
        comment = "".join(f"# {line}\n" for line in shown.splitlines())
        (attributes := self._folder / "all-binary").write_text("* -diff\n")
        return comment + self._diff(file, f"core.attributesFile={attributes}", "--binary").decode()

    def _diff(self, files: Files, setting: str, *options: str) -> bytes:
        trees = self._tree({}), self._tree(files)
        return self._git("-c", setting, "diff-tree", "-r", *options, *trees)

    def merge(self, base: str, ours: str, theirs: str) -> str | None:
        """Both changes to a text, or None if they conflict."""
        with tempfile.TemporaryDirectory(dir=self._folder) as folder:
            versions = [Path(folder, name) for name in ("ours", "base", "theirs")]
            for version, text in zip(versions, (ours, base, theirs), strict=True):
                version.write_bytes(text.encode())
            try:
                return self._git("merge-file", "--stdout", *map(str, versions)).decode()
            except GitError:
                return None

    def commit(self, files: Files, message: str) -> str:
        """Write a commit among the user's own objects. Nothing points to it yet."""
        origin = self._origin
        (name, email), date = origin.author, f"@{origin.time} +0000"
        env = {"GIT_OBJECT_DIRECTORY": str(objects_of(origin))}
        for role in ("AUTHOR", "COMMITTER"):
            env |= {f"GIT_{role}_NAME": name, f"GIT_{role}_EMAIL": email, f"GIT_{role}_DATE": date}
        parents = ["-p", origin.base] if origin.base else []
        tree = self._tree(files, env)
        return self._line("commit-tree", tree, *parents, input=message.encode(), env=env)

    def _tree(self, files: Files, env: Mapping[str, str] = {}) -> str:
        with self._index(files, env) as index:
            return self._line("write-tree", env=index)

    @contextmanager
    def _index(self, files: Files, env: Mapping[str, str] = {}) -> Iterator[dict[str, str]]:
        """Gives the variables that name an index of the base with `files` over it."""
        with tempfile.TemporaryDirectory(dir=self._folder) as folder:
            env = {**env, "GIT_INDEX_FILE": str(Path(folder, "index"))}
            self._git("read-tree", self._origin.base or "--empty", env=env)
            store = partial(self._line, "hash-object", "-w", "--no-filters", "--stdin", env=env)
            rows = []
            for path, text in files.items():
                mode = self.entries[path].mode if path in self.entries else _FILE_MODES[0]
                blob = store(input=b"" if text is None else self.bytes_for(path, text))
                rows.append(f"{0 if text is None else mode} {blob}\t{path}\0")
            self._git("update-index", "-z", "--index-info", input="".join(rows).encode(), env=env)
            yield env

    def _line(self, *arguments: str, input: bytes = b"", env: Mapping[str, str] = {}) -> str:
        return self._git(*arguments, input=input, env=env).decode().strip()

    def _git(self, *arguments: str, input: bytes = b"", env: Mapping[str, str] = {}) -> bytes:
        private = {**_NO_CONFIGURATION, "GIT_DIR": str(self._folder), **env}
        return git(self._folder, *arguments, input=input, env=private)


def _entries(listing: bytes) -> Iterator[tuple[str, TreeEntry]]:
    for row in filter(None, listing.split(b"\0")):
        details, _, path = row.partition(b"\t")
        mode, _, object, size = details.decode().split()
        yield os.fsdecode(path), TreeEntry(mode, object, int(size) if size.isdigit() else 0)
