"""What a project declares that it needs, and what a change adds to that."""

import re
import tomllib
from collections.abc import Iterator
from pathlib import PurePosixPath
from typing import Any

from packaging.requirements import InvalidRequirement, Requirement
from packaging.utils import canonicalize_name

from stretto.workspace.snapshot import Snapshot

_REQUIREMENTS_FILE = re.compile(r"((dev|test)[-_])?requirements([-_/](dev|tests?|base))?\.txt")
_TEST_GROUPS = ("test", "tests", "testing", "dev")
# What a set-up command reads, and so what could make it fetch or run something new.
_MANIFEST = re.compile(
    r"""pyproject\.toml | setup\.(py|cfg) | .*requirements.*\.(txt|in) | pipfile | .*\.lock
    | package(-lock)?\.json | pnpm-lock\.yaml | \.(npm|yarn)rc(\.yml)? | cargo\.toml | go\.(mod|sum)
    | gemfile | .*\.gemspec | pom\.xml | .*\.gradle(\.kts)? | composer\.json | .*\.csproj | mix\.exs
    """,
    re.IGNORECASE | re.VERBOSE,
)


def is_manifest(path: str) -> bool:
    name = PurePosixPath(path).name
    return bool(_MANIFEST.fullmatch(name) or _REQUIREMENTS_FILE.fullmatch(path))


def python_requirements(project: Snapshot) -> list[str]:
    """Those for running and testing it. Options, such as another index, are never among them."""
    files = filter(_REQUIREMENTS_FILE.fullmatch, project.paths)
    lines = [line for path in files for line in (project.text(path) or "").split("\n")]
    settings = _toml(project.text("pyproject.toml"))
    own = _table(settings, "project")
    lines += _strings(own.get("dependencies"))
    for groups in (_table(own, "optional-dependencies"), _table(settings, "dependency-groups")):
        lines += [line for group in _TEST_GROUPS for line in _strings(groups.get(group))]
    # An extra may name the project itself, which an index would answer with a stranger's package.
    itself = canonicalize_name(str(own.get("name", "")))
    return sorted({str(r) for r in _parsed(lines) if canonicalize_name(r.name) != itself})


def additions(before: Snapshot, after: Snapshot, *, has_setup_command: bool) -> list[str]:
    """What set-up would newly fetch: packages or, for the user's own command, changed manifests."""
    if has_setup_command:
        return sorted(filter(is_manifest, after.changes_since(before)))
    known = set(map(name_of, python_requirements(before)))
    return sorted(set(map(name_of, python_requirements(after))) - known)


def name_of(requirement: str) -> str:
    """With its address, if it has one: approving a name approves only the index's package."""
    parsed = next(_parsed([requirement]), None)
    if parsed is None:
        return requirement
    return canonicalize_name(parsed.name) + (f" @ {parsed.url}" if parsed.url else "")


def _parsed(lines: list[str]) -> Iterator[Requirement]:
    for line in lines:
        try:
            yield Requirement(re.split(r"\s+(?:#|--|\\$)", line.strip())[0])
        except InvalidRequirement:
            continue


def _toml(text: str | None) -> dict[str, Any]:
    try:
        return tomllib.loads(text or "")
    except (ValueError, RecursionError):  # pytest reads it too, and says what is wrong.
        return {}


def _table(settings: dict[str, Any], key: str) -> dict[str, Any]:
    return value if isinstance(value := settings.get(key), dict) else {}


def _strings(value: object) -> list[str]:
    return [item for item in value if isinstance(item, str)] if isinstance(value, list) else []
