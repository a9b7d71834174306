"""Which paths a model may write, and what kind of file a path names."""

import re
from pathlib import PurePosixPath

from stretto.workspace.snapshot import Snapshot

MAX_PATH_BYTES = 240
# With the spellings that Windows takes for it.
_GIT_FOLDER = re.compile(r"(\.git|git~1)[. ]*", re.IGNORECASE)
_TEST = re.compile(
    r"(^|/)(tests?|specs?|__tests__|testdata)/|(^|/)(tests?|conftest|test_[^/]*)\.\w+$"
    r"|(^|/)\.?pytest\.(ini|toml)$|[._-](test|spec)\.\w+$|[a-z]Tests?\.\w+$"
)


class Refused(ValueError):
    """Says why a model's reply cannot be used, in words for the model and the user alike."""


def inside(path: str) -> str:
    """`path` in its plain form, if by its spelling it stays in the project."""
    plain = path.strip().removeprefix("./")
    parts = plain.split("/")
    if plain.startswith(("/", "~")) or ".." in parts or re.search(r"[\\:]", plain):
        raise Refused(f"{path!r} leaves the repository. Give a relative path, with forward slashes")
    if any(_GIT_FOLDER.fullmatch(part) for part in parts):
        raise Refused(f"{path!r} enters .git")
    if {"", "."} & set(parts) or not plain.isprintable() or len(plain.encode()) > MAX_PATH_BYTES:
        raise Refused(f"{path[:MAX_PATH_BYTES]!r} is not a file's path")
    return plain


def writable(path: str, project: Snapshot) -> str:
    """`path` in its plain form, if it is a text file of the project or can become one."""
    path = inside(path)
    for parent in map(str, PurePosixPath(path).parents):
        if project.has(parent):
            raise Refused(f"{path} goes through {parent}, which is a link, a submodule or a file")
    if project.has(path):
        if project.text(path) is None:
            raise Refused(f"{path} is a link, a submodule, not text or too large to change")
        return path
    for other in project.paths:
        if f"{other.casefold()}/".startswith(f"{path.casefold()}/"):
            raise Refused(f"{path} clashes with {other}")
    return path


def is_test(path: str) -> bool:
    return bool(_TEST.search(path))


def is_module(path: str) -> bool:
    """Whether Python can import it, as it cannot a stub."""
    return path.endswith(".py")


def module_of(path: str) -> str:
    """The name under which a Python file is imported."""
    name = path.removeprefix("src/").removesuffix(".py").removesuffix("/__init__")
    return name.replace("/", ".")
