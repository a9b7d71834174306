"""The one place where reviewed code runs: in the sandbox, on a fresh copy of the project."""

import asyncio
import os
import re
import shutil
import sys
from collections.abc import Mapping
from contextlib import suppress
from functools import cached_property
from pathlib import Path, PurePosixPath
from typing import Literal

from pydantic import BaseModel, ValidationError

from stretto.documents.text import decode
from stretto.report.translation import Language, gettext
from stretto.sandbox.files import (
    holds_home,
    installation_of,
    pytest_packages,
    regular_file,
)
from stretto.sandbox.folders import scratch_folder
from stretto.teams.review.change import Change, SourceFile
from stretto.teams.review.filetypes import is_python, kind_of
from stretto.teams.review.proof import Proving
from stretto.teams.review.secrets.detection import MASK
from stretto.teams.review.secrets.masking import Masker
from stretto.teams.review.sources.files import project_files
from stretto.workspace import probing
from stretto.workspace.probing import MAX_RESULT_BYTES

MAX_PROJECT_FILES = 50_000
MAX_PROJECT_BYTES = 1_000_000_000
MAX_SCANNED_FILES, MAX_SCANNED_BYTES = 2_000, 200_000
THE_REST = "(the rest)"
_HOLDS_KEYS = re.compile(r"(^|/)\.(env(\..*|rc)?|netrc|npmrc|pypirc|git-credentials)$")
_LOOKAHEAD = 20

Version = Mapping[str, bytes | None]
"""Files that replace the project's own. None means that the file does not exist."""


class Discovery(BaseModel, frozen=True):
    """What was learned of a function's inputs."""

    recorded: tuple[str, ...] = ()
    """The calls that the tests made."""
    compared: int = 0
    input: str = ""
    """The smallest on which the two versions differ."""
    is_valid: bool = False
    """Whether a crash or a hang on it would be a bug."""


class CallResult(BaseModel, frozen=True):
    """The result of a call or a test. It is untrusted: the reviewed code could have written it."""

    name: str
    kind: Literal["returned", "refused", "crashed", "hung", "unfit"]
    """`refused` is an exception that the project raises on purpose. `unfit` says nothing of the
    code: the call was malformed, or the sandbox lacks a package, a file or the network."""
    text: str = ""
    meets: bool = False
    """Whether it is what the example or the test expects."""
    seconds: float = 0
    data: Discovery | None = None


CallResults = dict[str, CallResult]


class CannotRun(Exception):
    """An experiment could not run. That is reported, and proves nothing."""


class SandboxRunner:
    """The two versions differ only in the reviewed files, so nothing else explains a difference."""

    def __init__(self, proving: Proving, change: Change, language: Language = "en") -> None:
        self._proving, self._language = proving, language
        known = [file for file in change.files if file.whole is not None]
        self.after: Version = {relative_path(former.path): None for former in change.former} | {
            relative_path(file.path): as_python_source(file, file.whole or "") for file in known
        }
        self.before: Version = {
            **self.after,
            **{relative_path(former.path): former.text.encode() for former in change.former},
            **{
                relative_path(f.path): as_python_source(f, f.before() or "") or None
                for f in known
                if f.is_diff
            },
        }
        self._lock = asyncio.Lock()

    @cached_property
    def paths(self) -> list[str]:
        """The files of the project after the change."""
        return [p for p in sorted({*self._own, *self.after}) if self.after.get(p, b"") is not None]

    @cached_property
    def is_applied(self) -> bool:
        """Whether the project on disk is as the change leaves it."""
        on_disk = ((self._on_disk(p), self._unmasked(p, d or b"")) for p, d in self.after.items())
        return all(_words(found) == _words(wanted) for found, wanted in on_disk)

    @cached_property
    def masker(self) -> Masker:
        """Knows the project's secrets, any of which the code may return."""
        masker = Masker()
        for path in sorted(self._own, key=lambda path: path not in self.after)[:MAX_SCANNED_FILES]:
            if is_python(path) or kind_of(path) == "settings":
                data = self._on_disk(path, MAX_SCANNED_BYTES)
                masker.learn(data.decode(errors="replace"), path)
        return masker

    def read(self, path: str, max_bytes: int) -> bytes:
        if path in self.after:
            return self.after[path] or b""
        return self._on_disk(path, max_bytes)

    def _on_disk(self, path: str, max_bytes: int = MAX_RESULT_BYTES) -> bytes:
        return regular_file(Path(self._proving.folder or "").resolve() / path, max_bytes) or b""

    def _unmasked(self, path: str, data: bytes) -> bytes:
        """The code may need its secrets to run, and the project's own file has them."""
        if MASK.encode() not in data or path not in self._own:
            return data
        unused, lines = self._on_disk(path).splitlines(), data.split(b"\n")
        for number, line in enumerate(lines):
            if len(parts := line.split(MASK.encode())) > 1:
                original = next((own for own in unused if _matches_masked(own, parts)), None)
                if original is not None:
                    lines[number] = original
                    del unused[: unused.index(original) + 1]
            elif line.strip() and line in unused[:_LOOKAHEAD]:
                del unused[: unused.index(line) + 1]
        return b"\n".join(lines)

    async def run(
        self, version: Version, job: Mapping[str, object], other: Version | None = None
    ) -> CallResults:
        """One at a time, since a busy machine would make slow code look hung.

        A job that compares two versions gets a copy of the `other` too.
        """
        async with self._lock:
            with scratch_folder() as folder:
                return await self._run_in(folder, version, job, other)

    async def _run_in(
        self, folder: Path, version: Version, job: Mapping[str, object], other: Version | None
    ) -> CallResults:
        project, tools = folder / "project", folder / "tools"
        sandbox = self._proving.sandbox
        await asyncio.to_thread(self._copy_project, version, project)
        masker = await asyncio.to_thread(lambda: self.masker)
        tools.mkdir()
        if other is not None:
            await asyncio.to_thread(self._copy_project, other, tools / probing.OTHER)
        job = {**job, "modules": [PurePosixPath(path).stem for path in self.before]}

        python, readable = self._proving.python or "python3", []
        if sandbox.container is None:
            python = shutil.which(self._proving.python or sys.executable) or python
            readable = [*installation_of(Path(python)), *pytest_packages()]
        ran = await sandbox.run(
            probing.command(python, tools, job),
            project,
            writable=[tools],
            readable=readable,
            env={"PYTHONHASHSEED": "0"},
            limits=self._proving.limits,
        )
        outcomes = {}
        for line in probing.results(tools):
            with suppress(ValidationError):
                outcome = CallResult.model_validate_json(line)
                text = masker.prose(outcome.text)
                outcomes[outcome.name] = outcome.model_copy(update={"text": text})
        limit = gettext(self._language, "the sandbox's limit on {limit}", limit=ran.stopped)
        if not outcomes and not ran.ok:
            error = masker.prose(ran.output.strip().rpartition("\n")[2])[:300]
            error = error or f"exit code {ran.code}"
            raise CannotRun(limit if ran.stopped else error)
        if ran.stopped:
            outcomes[THE_REST] = CallResult(name=THE_REST, kind="unfit", text=limit)
        return outcomes

    @cached_property
    def _own(self) -> list[str]:
        if self._proving.folder is None or holds_home(folder := Path(self._proving.folder)):
            return []
        paths = [path for path in project_files(folder) if not _HOLDS_KEYS.search(path)]
        sizes = (os.lstat(folder / path).st_size for path in paths)
        if len(paths) > MAX_PROJECT_FILES or sum(sizes) > MAX_PROJECT_BYTES:
            limit = {"count": f"{MAX_PROJECT_FILES:,}", "size": MAX_PROJECT_BYTES // 10**9}
            raise CannotRun(
                gettext(self._language, "the project is over {count} files or {size} GB", **limit)
            )
        return paths

    def _copy_project(self, version: Version, project: Path) -> None:
        project.mkdir()
        try:
            for path in dict.fromkeys([*self._own, *version]):
                if (data := version.get(path, b"")) is not None:
                    (project / path).parent.mkdir(parents=True, exist_ok=True)
                    if path in version:
                        (project / path).write_bytes(self._unmasked(path, data))
                    else:
                        shutil.copy(Path(self._proving.folder or "", path), project / path)
        except (OSError, ValueError) as error:
            reason = gettext(self._language, "the project cannot be copied: {error}", error=error)
            raise CannotRun(reason) from None


def _matches_masked(line: bytes, parts: list[bytes]) -> bool:
    """Whether the line is the parts with something between them."""
    rest = line.removeprefix(parts[0])
    for part in parts[1:-1]:
        rest = rest.partition(part)[2] if part else rest
    return line.startswith(parts[0]) and rest.endswith(parts[-1]) and rest != parts[-1]


def _words(data: bytes | None) -> list[str]:
    return (decode(data or b"") or "").split()


def relative_path(path: str) -> str:
    """A diff may name any path, and the user a file outside the project."""
    return "/".join(part for part in PurePosixPath(path).parts if part.strip("/") not in ("", ".."))


def as_python_source(file: SourceFile, text: str) -> bytes:
    """Python reads a file in another encoding than UTF-8 only if its first lines name that."""
    is_declared = re.match(r"(.*\n)?[ \t]*#.*coding[:=]", text[:1000])
    return text.encode(file.encoding if is_declared else "utf-8", errors="replace")
