"""The files that make up a project."""

import os
import stat
from collections.abc import Iterator
from functools import cache
from pathlib import Path

from stretto.teams.review.filetypes import VENDORED_FOLDERS
from stretto.teams.review.sources.git import files_not_ignored

_REPOSITORIES = (".git", ".hg", ".svn")
_MANIFESTS = ("stretto.yaml", "pyproject.toml", "package.json", "go.mod", "pom.xml", "Cargo.toml")


def project_files(folder: Path) -> list[str]:
    """The relative paths of its regular files, sorted. None of them leads through a link."""

    # Git still lists a tracked file after a link has taken its folder's place.
    @cache
    def is_plain(parent: Path) -> bool:
        return parent == folder or (not parent.is_symlink() and is_plain(parent.parent))

    found = files_not_ignored(folder) or _walk(folder)
    regular = (path for path in found if _is_regular(path) and is_plain(path.parent))
    return sorted(path.relative_to(folder).as_posix() for path in regular)


def project_root(folder: Path) -> Path:
    """The top of the repository that holds the folder, or else the folder itself."""
    return next((top for top in [folder, *folder.parents] if (top / ".git").exists()), folder)


def project_path(path: Path) -> str | None:
    """The file's path from its project's root, wherever it is named from. None if it has none."""
    path = Path(os.path.realpath(path.parent), path.name)
    for markers in (_REPOSITORIES, _MANIFESTS):
        for top in path.parents:
            if any(os.path.lexists(top / marker) for marker in markers):
                name = path.relative_to(top).as_posix()
                return os.fsencode(name).decode(errors="backslashreplace")
    return None


def _walk(folder: Path) -> Iterator[Path]:
    for parent, folders, names in os.walk(folder):
        folders[:] = [name for name in folders if name not in VENDORED_FOLDERS]
        yield from (Path(parent, name) for name in names)


def _is_regular(path: Path) -> bool:
    try:
        return stat.S_ISREG(path.lstat().st_mode)
    except OSError:
        return False
