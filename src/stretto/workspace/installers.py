"""How a project's packages are installed: pip, uv, Poetry, npm, pnpm, Yarn or Go.

That is found by reading its files. Nothing is run here. The commands expect a virtual environment
in `$VIRTUAL_ENV`, and a folder for the package managers themselves in `$TOOLS`.
"""

import configparser
import json
import posixpath
import re
import shlex
import tomllib
from abc import ABC, abstractmethod
from collections.abc import Collection, Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import PurePosixPath
from typing import Any, ClassVar

from packaging.requirements import InvalidRequirement, Requirement
from packaging.utils import canonicalize_name

from stretto.workspace.runners import Language, folders_above
from stretto.workspace.tree import Tree

# What set-up reads, and so what could make it fetch or run something new.
_MANIFEST = re.compile(
    r"""(^|/)( pyproject\.toml | setup\.(py|cfg) | tox\.ini | (uv|poetry)\.toml | pipfile
    | [^/]*(requirements|constraints)[^/]*(/[^/]*)?\.(txt|in) | [^/]*\.lock | \.python-version
    | package(-lock)?\.json | npm-shrinkwrap\.json | pnpm-(lock|workspace)\.yaml | \.pnpmfile\.cjs
    | \.(npm|yarn)rc(\.yml)? | patches/[^/]*\.patch | go\.(mod|sum|work) | cargo\.toml | gemfile
    | [^/]*\.(gemspec|gradle|gradle\.kts|csproj) | pom\.xml | composer\.json | mix\.exs )$""",
    re.IGNORECASE | re.VERBOSE,
)
_REQUIREMENTS = re.compile(
    r"(?:(dev|tests?|testing)[-_])?requirements(?:[-_/.](dev|tests?|testing)|[-_/]base)?\.txt"
)
_TEST_GROUPS = ("test", "tests", "testing")
_PIP = "python -I -m pip install --quiet --disable-pip-version-check --no-input"
_NPM_FLAGS = "--no-audit --no-fund --loglevel=error"
_NPM_NAME = re.compile(r"(@\w[\w.-]*/)?\w[\w.-]*")
_NPM_RANGE = re.compile(r"(?!.*\.(tgz|tar|gz)$)(?!\.)[\w.^~<>=*|+ -]*")
_PNPM_OF_LOCK = {"5": "7", "6": "8"}
_GO_REQUIREMENT = re.compile(r"^(?:require)?[ \t]+(\w[\w./~-]*) (v[\w.+-]+)", re.MULTILINE)


@dataclass(frozen=True)
class Installer(ABC):
    language: ClassVar[Language]
    folder: str
    """Where its lock file or manifest is. Empty for the project's root."""
    tree: Tree = field(compare=False, repr=False)

    @property
    @abstractmethod
    def name(self) -> str: ...

    @abstractmethod
    def commands(self, *, with_dev: bool) -> list[str]:
        """Shell lines for its folder. Without `with_dev`, a group for tests may do alone."""

    @abstractmethod
    def add(self, requirements: Collection[str]) -> str:
        """A shell line that installs more."""

    def _has(self, name: str) -> bool:
        return posixpath.join(self.folder, name) in self.tree.paths

    def _text(self, name: str) -> str:
        return self.tree.text(posixpath.join(self.folder, name)) or ""


class Pip(Installer):
    language = "Python"

    @property
    def name(self) -> str:
        return type(self).__name__.lower()

    @cached_property
    def _settings(self) -> dict[str, Any]:
        return _toml(self._text("pyproject.toml"))

    @property
    def python_versions(self) -> str:
        """As the project gives them, such as `>=3.12`."""
        of_poetry = _table(self._settings, "tool", "poetry", "dependencies").get("python", "*")
        standard = _table(self._settings, "project").get("requires-python")
        return str(standard or _from_poetry(str(of_poetry)))

    @property
    def preferred_python(self) -> str:
        return "".join(re.findall(r"\A3\.\d+", self._text(".python-version")))

    def commands(self, *, with_dev: bool) -> list[str]:
        """Requirement files come first, so that their pins stand."""
        files = self._requirement_files
        declared = {*self._extras, *self._groups, *files.values()}
        wanted = [name for name in _TEST_GROUPS if name in declared]
        wanted += ["dev"] if with_dev or not wanted else []
        read = [f"--requirement={path}" for path, group in files.items() if group in ("", *wanted)]
        own = self._declared(wanted) + ([] if declared & {*wanted} else self._of_tox)
        if "build-system" in self._settings or self._has("setup.py"):
            extras = ",".join(name for name in wanted if name in self._extras)
            own.insert(0, f"--editable=.[{extras}]" if extras else "--editable=.")
        return [f"{_PIP} {shlex.join(words)}" for words in (read, own) if words]

    def add(self, requirements: Collection[str]) -> str:
        return f"{_PIP} -- {shlex.join(requirements)}"

    @property
    def pytest_if_missing(self) -> str:
        return f"{{ python -I -c 'import pytest' 2>/dev/null || {self.add(['pytest'])}; }}"

    def requirements(self) -> Iterator[Requirement]:
        """Those for running and testing it. An option, such as another index, is not one."""
        lines = [line for path in self._requirement_files for line in self._text(path).split("\n")]
        yield from _parsed([*lines, *self._declared([*_TEST_GROUPS, "dev"])])
        poetry = _table(self._settings, "tool", "poetry")
        groups = (_table(poetry, "group", name) for name in (*_TEST_GROUPS, "dev"))
        for group in (poetry, *groups):
            for name, version in _table(group, "dependencies").items():
                if name != "python" and isinstance(version, str):
                    yield from _parsed([name + _from_poetry(version)])

    @property
    def _requirement_files(self) -> dict[str, str]:
        """Each with its group, if it has one."""
        place = posixpath.join(self.folder, "")
        inside = (p.removeprefix(place) for p in self.tree.paths if p.startswith(place))
        found = filter(None, map(_REQUIREMENTS.fullmatch, inside))
        return {match[0]: match[1] or match[2] or "" for match in found}

    @property
    def _extras(self) -> Collection[str]:
        # Only running setup.py would tell for sure, and pip lets an unknown extra pass.
        script = self._text("setup.py") + self._text("setup.cfg")
        named = re.findall(r"""\b(tests?|testing|dev)["']?\]? *[:=]""", script)
        return {*_table(self._settings, "project", "optional-dependencies"), *named}

    @property
    def _groups(self) -> dict[str, Any]:
        return _table(self._settings, "dependency-groups")

    @property
    def _of_tox(self) -> list[str]:
        parser = configparser.RawConfigParser()
        try:
            parser.read_string(self._text("tox.ini"))
        except (configparser.Error, AttributeError):  # It fails so on a value with no name.
            return []
        return list(map(str, _parsed(parser.get("testenv", "deps", fallback="").split("\n"))))

    def _declared(self, wanted: Iterable[str]) -> list[str]:
        """What `pyproject.toml` lists for the project, and in these extras and groups."""
        project, names = _table(self._settings, "project"), list(wanted)
        extras, items = _table(project, "optional-dependencies"), _list(project, "dependencies")
        for name in names:  # It grows.
            items += (listed := [*_list(extras, name), *_list(self._groups, name)])
            included = (str(i.get("include-group")) for i in listed if isinstance(i, dict))
            names += [other for other in included if other not in names]
        # An extra may name the project itself, which an index would answer with a stranger's.
        itself = canonicalize_name(str(project.get("name", "")))
        found = _parsed(item for item in items if isinstance(item, str))
        return sorted({str(each) for each in found if canonicalize_name(each.name) != itself})


class Uv(Pip):
    def commands(self, *, with_dev: bool) -> list[str]:
        extras = _table(self._settings, "project", "optional-dependencies")
        names = (*_TEST_GROUPS, "dev")
        words = [f"--extra={name}" for name in names if name in extras]
        words += [f"--group={name}" for name in names if name in self._groups]
        sync = "uv sync --quiet --frozen --inexact --all-packages --no-python-downloads"
        place = 'UV_PROJECT_ENVIRONMENT="$VIRTUAL_ENV" UV_PYTHON="$VIRTUAL_ENV/bin/python"'
        return [_python_tool("uv"), " ".join([place, sync, *words])]


class Poetry(Pip):
    def commands(self, *, with_dev: bool) -> list[str]:
        poetry, names = _table(self._settings, "tool", "poetry"), (*_TEST_GROUPS, "dev")
        extras = {*self._extras, *_table(poetry, "extras")}
        words = [f"--extras={name}" for name in names if name in extras]
        words += [f"--with={name}" for name in names if name in _table(poetry, "group")]
        install = " ".join(["poetry install --no-interaction --no-ansi", *words])
        # An application often has no package to install, and does not say so.
        return [_python_tool("poetry"), f"{install} --no-root", f"({install} --only-root || true)"]


def _python_tool(name: str) -> str:
    """Apart from the project's packages, whose versions it would otherwise change."""
    pip = f'"$TOOLS/{name}/bin/"{_PIP}'
    return (
        f'{{ command -v {name} >/dev/null || {{ python -I -m venv "$TOOLS/{name}" && '
        f'{pip} {name} && PATH="$PATH:$TOOLS/{name}/bin"; }}; }}'
    )


class Npm(Installer):
    """Or pnpm, or Yarn."""

    language = "JavaScript"

    @cached_property
    def _manager(self) -> tuple[str, str]:
        """Its name and version."""
        named = str(_json(self._text("package.json")).get("packageManager", ""))
        if match := re.match(r"(npm|pnpm|yarn)@(\d[\w.-]*)", named):
            return match[1], match[2]
        if self._has("pnpm-lock.yaml") or self._has("pnpm-workspace.yaml"):
            format = re.findall(r"\AlockfileVersion: '?(\d+)", self._text("pnpm-lock.yaml"))
            return "pnpm", _PNPM_OF_LOCK.get("".join(format), "10")
        if self._has("yarn.lock") and not self._has("package-lock.json"):
            is_modern = "__metadata:" in self._text("yarn.lock") or self._has(".yarnrc.yml")
            return "yarn", "4" if is_modern else "1"
        return "npm", ""

    @property
    def name(self) -> str:
        return self._manager[0]

    def commands(self, *, with_dev: bool) -> list[str]:
        name, version = self._manager
        if name == "npm":
            is_locked = self._has("package-lock.json") or self._has("npm-shrinkwrap.json")
            return [f"npm {'ci' if is_locked else 'install'} {_NPM_FLAGS}"]
        package, flag = name, "--frozen-lockfile"
        if name == "yarn" and version.partition(".")[0] != "1":
            package, flag = "@yarnpkg/cli-dist", "--immutable"
        if not self._has("yarn.lock" if name == "yarn" else "pnpm-lock.yaml"):
            flag = f"--no-{flag[2:]}" if package != "yarn" else ""
        tool = f'npm install --global --prefix="$TOOLS" {_NPM_FLAGS} {package}@{version}'
        return [f"(cd / && {tool})", f"{name} install {flag}"]

    def add(self, requirements: Collection[str]) -> str:
        verbs = {"npm": f"install {_NPM_FLAGS}", "pnpm": "add --ignore-workspace-root-check"}
        is_classic = self._manager[1].partition(".")[0] == "1"
        verb = verbs.get(self.name, "add -W" if is_classic else "add")
        return f"{self.name} {verb} {shlex.join(requirements)}"


class GoModules(Installer):
    language = "Go"
    name = "go mod"

    def commands(self, *, with_dev: bool) -> list[str]:
        return ["go mod download"]

    def add(self, requirements: Collection[str]) -> str:
        return f"go get {shlex.join(requirements)}"


def installer_for(language: Language, folder: str, tree: Tree) -> Installer:
    """For the package in `folder`. In a workspace, that is the installer of its root."""
    paths = set(tree.paths)

    def nearest(*names: str) -> str | None:
        above = folders_above(posixpath.join(folder, "any"))
        return next((f for f in above for name in names if posixpath.join(f, name) in paths), None)

    if language == "Go":
        return GoModules(folder, tree)
    if language == "JavaScript":
        locks = "package-lock.json", "pnpm-lock.yaml", "pnpm-workspace.yaml", "yarn.lock"
        root = nearest(*locks)
        if root is None and "workspaces" in _json(tree.text("package.json") or ""):
            root = ""
        return Npm(folder if root is None else root, tree)
    settings = _toml(tree.text(posixpath.join(folder, "pyproject.toml")) or "")
    if posixpath.join(folder, "poetry.lock") in paths:
        return Poetry(folder, tree)
    if (root := nearest("uv.lock")) is not None:
        return Uv(root, tree)
    return Poetry(folder, tree) if _table(settings, "tool", "poetry") else Pip(folder, tree)


def is_manifest(path: str) -> bool:
    return bool(_MANIFEST.search(path))


@dataclass(frozen=True, order=True)
class Dependency:
    language: Language
    folder: str
    name: str
    """With its address, if it has one: approving a name approves only the index's package."""
    requirement: str
    """As its installer takes it."""


def dependencies(tree: Tree, manifests: Iterable[str]) -> set[Dependency]:
    """What the packages of these manifests declare."""
    found: set[Dependency] = set()
    for path in manifests:
        folder, name = posixpath.split(path)
        if name == "package.json":
            found.update(_of_package(tree, folder))
        elif name == "go.mod":
            modules = _GO_REQUIREMENT.findall(tree.text(path) or "")
            found.update(Dependency("Go", folder, module, f"{module}@{v}") for module, v in modules)
        elif name == "pyproject.toml" or name.endswith(".txt"):
            if PurePosixPath(folder).name == "requirements":
                folder = posixpath.dirname(folder)
            found.update(
                Dependency("Python", folder, name_of(str(each)), str(each))
                for each in Pip(folder, tree).requirements()
            )
    return found


def name_of(requirement: str) -> str:
    """A Python requirement's, as `Dependency` has it."""
    parsed = next(_parsed([requirement]), None)
    if parsed is None:
        return requirement
    return canonicalize_name(parsed.name) + (f" @ {parsed.url}" if parsed.url else "")


def _of_package(tree: Tree, folder: str) -> Iterator[Dependency]:
    package = _json(tree.text(posixpath.join(folder, "package.json")) or "")
    listed = _table(package, "dependencies") | _table(package, "devDependencies")
    for name, version in listed.items():
        if _NPM_NAME.fullmatch(name) and isinstance(version, str):
            requirement = f"{name}@{version or '*'}"
            approved_as = name if _NPM_RANGE.fullmatch(version) else requirement
            yield Dependency("JavaScript", folder, approved_as, requirement)


def _from_poetry(version: str) -> str:
    """Its caret and tilde, as pip writes them."""
    if not (match := re.fullmatch(r"([~^]?)(\d+)((?:\.\d+)*)", version := version.strip())):
        return "" if version == "*" else version
    sign, major, rest = match.groups()
    fixed = major if sign == "^" and major != "0" else ".".join(f"{major}{rest}".split(".")[:2])
    return f">={major}{rest},=={fixed}.*" if sign else f"=={version}"


def _parsed(lines: Iterable[str]) -> Iterator[Requirement]:
    for line in lines:
        with suppress(InvalidRequirement):
            yield Requirement(re.split(r"\s+(?:#|--|\\$)", line.strip())[0])


def _toml(text: str) -> dict[str, Any]:
    try:
        return tomllib.loads(text)
    except (ValueError, RecursionError):  # Its own tools read it too, and say what is wrong.
        return {}


def _json(text: str) -> dict[str, Any]:
    try:
        return value if isinstance(value := json.loads(text), dict) else {}
    except (ValueError, RecursionError):
        return {}


def _table(settings: dict[str, Any], *keys: str) -> dict[str, Any]:
    for key in keys:
        settings = value if isinstance(value := settings.get(key), dict) else {}
    return settings


def _list(settings: dict[str, Any], key: str) -> list[Any]:
    return list(value) if isinstance(value := settings.get(key), list) else []
