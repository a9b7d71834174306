"""What a file is, by its name. That decides who reviews it, if anyone."""

from pathlib import PurePosixPath
from typing import Literal

Kind = Literal["code", "settings", "prose"]

VENDORED_FOLDERS = frozenset(
    """
    .git .hg .svn .venv venv .tox node_modules __pycache__ .mypy_cache .pytest_cache
    .ruff_cache
    """.split()
)
_LOCK_FILES = frozenset(["package-lock.json", "pnpm-lock.yaml", "npm-shrinkwrap.json", "go.sum"])
_GENERATED_ENDINGS = (".min.js", ".min.css", ".js.map", ".css.map", "_pb2.py", ".pb.go")
_DATA = frozenset(
    """
    .csv .tsv .jsonl .ndjson .svg .log .snap
    """.split()
)
_PROSE = frozenset(
    """
    .md .rst .txt .adoc license licence readme notice authors changelog
    """.split()
)
_SETTINGS = frozenset(
    """
    .json .yaml .yml .toml .ini .cfg .conf .properties .env .xml .tf .tfvars .css .pem .key
    dockerfile .gitignore .gitattributes .editorconfig .npmrc
    """.split()
)


def kind_of(path: str) -> Kind:
    """An unknown file counts as code, which gets the fullest review."""
    ending = _ending(path)
    return "prose" if ending in _PROSE else "settings" if ending in _SETTINGS else "code"


def is_python(path: str) -> bool:
    return _ending(path) in (".py", ".pyi", ".pyw")


def reason_to_skip(path: str) -> str | None:
    name = PurePosixPath(path).name.lower()
    if name in _LOCK_FILES or name.endswith(".lock"):
        return "a lock file"
    if name.endswith(_GENERATED_ENDINGS):
        return "generated code"
    return "a data file" if _ending(path) in _DATA else None


def _ending(path: str) -> str:
    file = PurePosixPath(path.lower())
    return ".env" if file.name.startswith(".env") else file.suffix or file.name
