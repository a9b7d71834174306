"""Which of a change's files an analyser means, when it may have run on another machine."""

import os
import posixpath
import re
import unicodedata
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import unquote

from stretto.teams.review.analysers.sarif_log import ArtifactLocation, Run, at

MAX_DEPTH = 64
_DRIVE = re.compile(r"/?([A-Za-z]:/)")


@dataclass(frozen=True)
class Address:
    path: str
    root: str = ""
    """The absolute folder to which the log gave it as relative, if it did."""


def address_of(location: ArtifactLocation, run: Run) -> Address | None:
    if not location.uri and (artifact := at(run.artifacts, location.index)) and artifact.location:
        location = artifact.location
    if not location.uri:
        return None
    path, root = _path_in(location.uri), ""
    for _ in range(MAX_DEPTH):  # The bases may name each other in a ring.
        base = run.original_uri_base_ids.get(location.uri_base_id)
        if base is None or path.startswith("/"):
            break
        location, prefix = base, _path_in(base.uri)
        path, root = posixpath.join(prefix, path), prefix
    return Address(_tidy(path), _tidy(root).rstrip("/") if root.startswith("/") else "")


def files_meant(
    addresses: Iterable[Address], files: Iterable[str], folder: Path | None
) -> dict[Address, list[str]]:
    """For each address, the files that it may be. More than one means that there is no telling."""
    project = _Project(files, folder)
    readings = {address: project.readings(address.path) for address in set(addresses)}
    # A log has one root, and the paths that have a single reading show which.
    roots = {root for found in readings.values() if len(found) == 1 for root in found}
    meant = {}
    for address, found in readings.items():
        likely = {root: file for root, file in found.items() if root in roots} or found
        if address.root and address.root in found:
            likely = {address.root: found[address.root]}
        outermost = (file for root, file in likely.items() if not _is_below(root, roots))
        meant[address] = [file for file in outermost if file]
    return meant


class _Project:
    def __init__(self, files: Iterable[str], folder: Path | None) -> None:
        self._folder = folder
        self._files = {_tidy(file): file for file in files}
        homes = (
            [_plain(str(home)) for home in (folder.absolute(), folder.resolve())] if folder else []
        )
        self._homes = tuple(home.rstrip("/") + "/" for home in homes)
        self._files |= {
            _tidy(posixpath.join(home, path)): file
            for home in homes
            for path, file in self._files.items()
        }
        self._any_case = {path.casefold(): file for path, file in self._files.items()}

    def readings(self, path: str) -> dict[str | None, str | None]:
        """By the root that each assumes, the changed file, or None for another of the project's."""
        if file := self._file(path, path):
            return {None: file}
        if not path.startswith("/") or (path.startswith(self._homes) and os.path.lexists(path)):
            return {}
        found: dict[str | None, str | None] = {}
        for slash in list(re.finditer("/", path))[-MAX_DEPTH:]:
            root, rest = path[: slash.start()], path[slash.end() :]
            if file := self._file(rest, path):
                found[root] = file
            elif not found and self._folder and _is_file(self._folder / rest):
                return {root: None}
        return found

    def _file(self, path: str, whole: str) -> str | None:
        is_windows = _DRIVE.match(whole)
        return self._files.get(path) or (is_windows and self._any_case.get(path.casefold())) or None


def _is_file(path: Path) -> bool:
    try:
        return path.is_file()
    except OSError:  # Such as a name that is too long.
        return False


def _is_below(root: str | None, roots: set[str | None]) -> bool:
    return root is not None and any(root[: s.start()] in roots for s in re.finditer("/", root))


def _path_in(uri: str) -> str:
    return _plain(unquote(re.sub(r"(?i)^file:(//(?![a-z]:)[^/]*|//)?", "", uri)))


def _plain(path: str) -> str:
    """With forward slashes, and one before a drive, so that every absolute path starts with one."""
    path = path.replace("\\", "/")
    return f"/{path.lstrip('/')}" if _DRIVE.match(path) else path


def _tidy(path: str) -> str:
    return unicodedata.normalize("NFC", posixpath.normpath(_plain(path)))
