"""Lending a sandbox the programs and dependencies that the user already has. Nothing is fetched."""

import os
import re
import shutil
import subprocess
import sys
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path, PurePosixPath

from packaging.specifiers import InvalidSpecifier, SpecifierSet

from stretto.sandbox.files import installation_of, link_pytest, pytest_packages

_ASK_SECONDS = 30
_MANAGED_PYTHONS = (".pyenv/versions/3*/bin/python3", ".local/share/uv/python/*/bin/python3")
_WHICH_PYTHON = "import sys; print(sys._base_executable); print(*sys.version_info[:3], sep='.')"
# What a package manager keeps among the packages. Any other hidden folder is a cache.
_MANAGERS_OWN = (".pnpm", ".store", ".prisma", ".yarn-state.yml")


class NotInstalled(Exception):
    """Its text is the program's name."""


@dataclass(frozen=True)
class Toolchain:
    """What `Sandbox.run` must be given. The functions that make one block."""

    readable: list[Path] = field(default_factory=list)
    first_on_path: list[Path] = field(default_factory=list)
    env: dict[str, str] = field(default_factory=dict)

    def __add__(self, other: "Toolchain") -> "Toolchain":
        paths = self.first_on_path + other.first_on_path
        return Toolchain(self.readable + other.readable, paths, self.env | other.env)


@dataclass(frozen=True)
class Python:
    program: Path
    version: str


def find_python(versions: str = "", preferred: str = "") -> Python:
    """One of these `versions`: the `preferred` one, or else Stretto's own, or else any."""
    try:
        allowed = SpecifierSet(versions)
    except InvalidSpecifier:
        allowed = SpecifierSet()
    for wanted in (allowed & f"=={preferred}.*", allowed) if preferred else (allowed,):
        if found := next((each for each in _pythons() if each.version in wanted), None):
            return found
    raise NotInstalled(f"Python {allowed}")


def _pythons() -> Iterator[Python]:
    # Not its virtual environment, which may hold settings with keys.
    yield Python(Path(sys.executable).resolve(), ".".join(map(str, sys.version_info[:3])))
    managed = [program for pattern in _MANAGED_PYTHONS for program in Path.home().glob(pattern)]
    on_path = [
        program for folder in os.get_exec_path() for program in Path(folder).glob("python3*")
    ]
    for program in [*sorted(managed), *sorted(on_path)]:
        if re.fullmatch(r"python3[.\d]*", program.name) and (found := _python_at(program)):
            yield found


@cache
def _python_at(program: Path) -> Python | None:
    with suppress(NotInstalled, ValueError):
        path, version = _ask(str(program), "-I", "-c", _WHICH_PYTHON)
        return Python(Path(path), version)
    return None


def for_python(python: str | None, scratch: Path) -> Toolchain:
    """As `python`, with Stretto's pytest if it has none. By default, Stretto's own Python."""
    program = _find(python or sys.executable)
    link_pytest(kit := scratch / "kit")
    (launcher := scratch / "bin" / "python").parent.mkdir()
    launcher.write_text(
        '#!/bin/sh\n"$PYTHON" -I -c "import pytest" 2>/dev/null || PYTHONPATH="$PYTHONPATH:$KIT"\n'
        'exec "$PYTHON" "$@"\n'
    )
    launcher.chmod(0o755)
    readable = [*installation_of(program), *pytest_packages()]
    env = {"PYTHON": str(program), "KIT": str(kit)}
    if not python:  # The plugins that are installed beside Stretto are not the project's.
        env["PYTEST_DISABLE_PLUGIN_AUTOLOAD"] = "1"
    return Toolchain(readable, [launcher.parent], env)


def for_go() -> Toolchain:
    root, modules = map(Path, _ask("go", "env", "GOROOT", "GOMODCACHE"))
    # Distributions keep the library's source elsewhere, behind a link.
    readable = [folder for folder in (root, (root / "src").resolve(), modules) if folder.is_dir()]
    env = {"GOROOT": str(root), "GOPROXY": "off"}
    env |= {"GOMODCACHE": str(modules)} if modules in readable else {}
    return Toolchain(readable, [root / "bin"], env)


def node_version() -> str:
    """Empty if it is not installed."""
    with suppress(NotInstalled):
        return "".join(_ask("node", "--version"))
    return ""


def for_node(checkout: Path | None = None, copy: Path = Path()) -> Toolchain:
    """Also gives each package in `copy`, which has no links, its dependencies from `checkout`."""
    node = Path(*_ask("node", "--print", "process.execPath"))
    readable = [node, *installation_of(node)]
    if checkout := checkout and checkout.resolve():
        for package in {copy, *(file.parent for file in copy.rglob("package.json"))}:
            installed = checkout / package.relative_to(copy) / "node_modules"
            # One that is a link, or is part of the project, may have come with the change.
            is_own = installed.resolve() == installed and not (package / "node_modules").exists()
            if is_own and installed.is_dir():
                link_packages(installed, checkout, copy)
                readable.append(installed)
    return Toolchain(readable, [node.parent])


def link_packages(installed: Path, checkout: Path, copy: Path) -> None:
    """One link each, so that a runner can write its caches beside them."""
    for package in _packages_in(installed):
        target = Path(os.path.realpath(package))
        if target.is_relative_to(checkout):
            # A monorepo's own package must be the version under test.
            inside = PurePosixPath(target.relative_to(checkout))
            target = target if "node_modules" in inside.parts else copy / inside
        (link := copy / package.relative_to(checkout)).parent.mkdir(parents=True, exist_ok=True)
        link.symlink_to(target)


def _packages_in(folder: Path) -> Iterator[Path]:
    for entry in folder.iterdir():
        is_group = entry.name.startswith("@") or entry.name == ".bin"
        if is_group and entry.is_dir() and not entry.is_symlink():
            yield from entry.iterdir()
        elif entry.name in _MANAGERS_OWN or not entry.name.startswith("."):
            yield entry


def _find(program: str) -> Path:
    if not (found := shutil.which(program)):
        raise NotInstalled(program)
    return Path(found).absolute()


def _ask(program: str, *arguments: str) -> list[str]:
    """Version managers hide where a program is. It is asked away from any project's settings."""
    try:
        return subprocess.run(
            [_find(program), *arguments],
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
            cwd="/",
            timeout=_ASK_SECONDS,
            check=True,
        ).stdout.splitlines()
    except (OSError, subprocess.SubprocessError):
        raise NotInstalled(program) from None
