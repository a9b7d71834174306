"""A commit with changed files on top, held outside the user's repository.

`Clone` borrows the repository's objects, and has no hooks, filters or settings. `Snapshot` is one
immutable version of the files. Agents see plain text, and each file is written back in its own
encoding and line ends.
"""

import os
import re
import tempfile
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from difflib import SequenceMatcher
from functools import cached_property
from pathlib import Path
from typing import TypeAlias

from stretto.documents.printing import printable
from stretto.documents.text import encoding_of, with_plain_ends
from stretto.workspace.git import Git, GitError, TreeEntry
from stretto.workspace.tree import MAX_FILE_BYTES

Files: TypeAlias = dict[str, str | None]
"""The plain text of each file that differs from the base commit. None if it is deleted."""

# Filters, drivers and signing programs are named only in configuration.
_NO_CONFIGURATION = {"GIT_CONFIG_GLOBAL": os.devnull, "GIT_CONFIG_NOSYSTEM": "1"}
_BOM = "\ufeff"
_LINE = re.compile(r"[^\r\n]*(?:\r\n|\r|\n)|[^\r\n]+")
_LINE_END = re.compile(r"\r\n?|\n")


class Clone:
    """A private bare repository. Its methods block, and may be called from several threads."""

    def __init__(self, folder: Path, source: Path, base: str | None, object_format: str) -> None:
        """`base` is a commit of the repository at `source`, or None if it has none."""
        self._folder, self._base = folder, base
        self._git = Git(folder, {**_NO_CONFIGURATION, "GIT_DIR": str(folder)})
        self._data: dict[str, bytes] = {}
        self._texts: dict[str, str | None] = {}
        self.entries: dict[str, TreeEntry] = {}
        folder.mkdir()
        self._git.run("init", "--bare", "--template=", f"--object-format={object_format}")
        if base:
            alternates = folder / "objects" / "info" / "alternates"
            alternates.write_bytes(os.fsencode(_objects_of(source)) + b"\n")
            self.entries = {os.fsdecode(p): entry for p, entry in self._git.tree(base, sizes=True)}

    def text(self, path: str) -> str | None:
        """A file of the base commit. None if it is not there, too large or not text."""
        if path not in self._texts:
            self.fetch([path])
            self._texts[path] = plain_text(self._data[path]) if path in self._data else None
        return self._texts[path]

    def fetch(self, paths: Iterable[str]) -> None:
        """Read many files with one process."""
        wanted = {
            path: entry.object
            for path in paths
            if (entry := self.entries.get(path)) and path not in self._data
            if entry.is_file and entry.size <= MAX_FILE_BYTES
        }
        self._data.update(self._git.blobs(wanted, MAX_FILE_BYTES))

    def bytes_for(self, path: str, text: str) -> bytes:
        self.fetch([path])
        return in_form_of(self._data.get(path), text)

    def is_written_alike(self, path: str, other: str, text: str) -> bool:
        """Whether `text` would have the same bytes and mode at both paths."""
        is_same_mode = self._mode(path) == self._mode(other)
        return is_same_mode and self.bytes_for(path, text) == self.bytes_for(other, text)

    def _mode(self, path: str) -> str:
        return self.entries[path].mode if path in self.entries else "100644"

    def check_out(self, files: Files, folder: Path, *, over_base: bool = False) -> None:
        """With `over_base`, the folder holds the base already. Git follows no link as it writes."""
        folder.mkdir(exist_ok=True)
        written = [path for path, text in files.items() if text is not None]
        with self._index(files, self._git) as git:
            git.with_env(GIT_WORK_TREE=str(folder)).run(
                "checkout-index",
                "--force",
                *(["-z", "--stdin"] if over_base else ["--all"]),
                input="".join(f"{path}\0" for path in written).encode() if over_base else b"",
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
        trees = self._tree({}, self._git), self._tree(files, self._git)
        return self._git.run("-c", setting, "diff-tree", "-r", *options, *trees)

    def merge(self, base: str, ours: str, theirs: str) -> str | None:
        """Both changes to a text, or None if they conflict."""
        with tempfile.TemporaryDirectory(dir=self._folder) as folder:
            versions = [Path(folder, name) for name in ("ours", "base", "theirs")]
            for version, text in zip(versions, (ours, base, theirs), strict=True):
                version.write_bytes(text.encode())
            try:
                return self._git.run("merge-file", "--stdout", *map(str, versions)).decode()
            except GitError:
                return None

    def commit(
        self, files: Files, message: str, into: Path, author: tuple[str, str], time: int
    ) -> str:
        """Write a commit among the objects of the repository at `into`. No ref points to it."""
        (name, email), date = author, f"@{time} +0000"
        env = {"GIT_OBJECT_DIRECTORY": str(_objects_of(into))}
        for role in ("AUTHOR", "COMMITTER"):
            env |= {f"GIT_{role}_NAME": name, f"GIT_{role}_EMAIL": email, f"GIT_{role}_DATE": date}
        git = self._git.with_env(**env)
        parents = ["-p", self._base] if self._base else []
        return git.text("commit-tree", self._tree(files, git), *parents, input=message.encode())

    def _tree(self, files: Files, git: Git) -> str:
        with self._index(files, git) as indexed:
            return indexed.text("write-tree")

    @contextmanager
    def _index(self, files: Files, git: Git) -> Iterator[Git]:
        """`git` with a temporary index that holds the base with `files` on top."""
        with tempfile.TemporaryDirectory(dir=self._folder) as folder:
            git = git.with_env(GIT_INDEX_FILE=str(Path(folder, "index")))
            git.run("read-tree", self._base or "--empty")
            rows = []
            for path, text in files.items():
                data = b"" if text is None else self.bytes_for(path, text)
                blob = git.text("hash-object", "-w", "--no-filters", "--stdin", input=data)
                rows.append(f"{0 if text is None else self._mode(path)} {blob}\t{path}\0")
            git.run("update-index", "-z", "--index-info", input="".join(rows).encode())
            yield git


@dataclass(frozen=True)
class Snapshot:
    """The project at one moment: the base commit with `files` on top. It is a `Tree`."""

    clone: Clone
    files: Files

    @cached_property
    def paths(self) -> list[str]:
        """Those that a model can be shown, and can name."""
        every = self.clone.entries.keys() | self.files.keys()
        return sorted(path for path in every if self.has(path) and path.isprintable())

    def has(self, path: str) -> bool:
        return self.files[path] is not None if path in self.files else path in self.clone.entries

    def text(self, path: str) -> str | None:
        return self.files[path] if path in self.files else self.clone.text(path)

    def texts(self, paths: Iterable[str]) -> Iterator[tuple[str, str]]:
        self.clone.fetch(wanted := list(paths))
        return ((path, text) for path in wanted if (text := self.text(path)) is not None)

    def plus(self, files: Files) -> "Snapshot":
        return Snapshot(self.clone, self.files | files)

    def changes_since(self, earlier: "Snapshot") -> Files:
        return {
            path: text
            for path, text in self.files.items()
            if (text, self.has(path)) != (earlier.text(path), earlier.has(path))
        }

    def merged(self, base: "Snapshot", changes: Files) -> Files | None:
        """`changes`, which were made to `base`, as changes to this. None if they conflict."""
        result: Files = {}
        for path, theirs in changes.items():
            before, ours = base.text(path), self.text(path)
            if ours in (before, theirs):
                result[path] = theirs
            elif (
                before is None
                or ours is None
                or theirs is None
                or (both := self.clone.merge(before, ours, theirs)) is None
            ):
                return None
            else:
                result[path] = both
        return result


def plain_text(data: bytes) -> str | None:
    """With no byte order mark, and LF line ends. None if it could not be written back as it is."""
    exact = _exact_text(data)
    return exact and with_plain_ends(exact[0].removeprefix(_BOM))


def in_form_of(original: bytes | None, text: str) -> bytes:
    """`text` in the encoding of `original`, where each unchanged line keeps its own line end.

    Raises `UnicodeEncodeError` if that encoding lacks one of its characters.
    """
    if not (original and (exact := _exact_text(original))):
        return text.encode()
    before, encoding = exact
    ends = Counter(_LINE_END.findall(before)).most_common(1)
    usual_end = ends[0][0] if ends else "\n"
    old, new = _LINE.findall(before.removeprefix(_BOM)), _LINE.findall(text)
    lines = [line.replace("\n", usual_end) for line in new]
    if len(set(_LINE_END.findall(before))) > 1:
        plain = [with_plain_ends(line) for line in old]
        for start, place, size in SequenceMatcher(None, plain, new).get_matching_blocks():
            lines[place : place + size] = old[start : start + size]
    return (_BOM * before.startswith(_BOM) + "".join(lines)).encode(encoding)


def _exact_text(data: bytes) -> tuple[str, str] | None:
    if not (encoding := encoding_of(data)):
        return None
    text = data.decode(encoding, errors="replace")
    is_exact = "\0" not in text and text.encode(encoding, errors="replace") == data
    return (text, encoding) if is_exact else None


def _objects_of(root: Path) -> Path:
    return root / Git(root).text("rev-parse", "--git-path", "objects")
