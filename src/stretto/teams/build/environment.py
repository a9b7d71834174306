"""What a project needs before its tests can run, installed once and kept between builds.

Set-up has the network. So it sees only the base commit, and of a change only what was approved.
"""

import asyncio
import hashlib
import os
import shlex
import shutil
import subprocess
import sys
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import groupby
from pathlib import Path

from packaging.version import Version

from stretto import StrettoError
from stretto.sandbox import Ran
from stretto.sandbox.environment import scoped_registries
from stretto.sandbox.files import installation_of, link_pytest, pytest_packages
from stretto.sandbox.folders import READY, remove
from stretto.teams.build.order import Order
from stretto.workspace import toolchains
from stretto.workspace.git import Git
from stretto.workspace.installers import (
    Dependency,
    Installer,
    Pip,
    dependencies,
    installer_for,
    is_manifest,
)
from stretto.workspace.runners import Language, Runner, package_in
from stretto.workspace.snapshot import Files, Snapshot
from stretto.workspace.toolchains import NotInstalled, Python, Toolchain

SETUP_SECONDS = 1800
_ANY_COMMIT = "any commit"
_PYTEST_COMMAND = '#!/bin/sh\nexec python -m pytest "$@"\n'
_MANIFESTS: dict[Language, str] = {"JavaScript": "package.json", "Go": "go.mod"}
# Packages are linked into each copy, which Yarn's own loader and pnpm's check would refuse.
_PLAIN_FOLDERS = {
    "YARN_NODE_LINKER": "node-modules",
    "npm_config_verify_deps_before_run": "false",
    "pnpm_config_verify_deps_before_run": "false",
}


def added_dependencies(before: Snapshot, after: Snapshot) -> list[Dependency]:
    """New packages, and new versions of old ones."""
    changed = list(filter(is_manifest, after.changes_since(before)))
    return sorted(dependencies(after, changed) - dependencies(before, changed))


def additions(before: Snapshot, after: Snapshot, *, has_setup_command: bool) -> list[str]:
    """What needs approval: new packages or, for the user's own command, changed manifests."""
    changed = sorted(filter(is_manifest, after.changes_since(before)))
    if has_setup_command:
        return changed
    known = {(each.language, each.name) for each in dependencies(before, changed)}
    new = (d.name for d in dependencies(after, changed) if (d.language, d.name) not in known)
    return sorted(set(new))


@dataclass(frozen=True)
class Recipe:
    """How one environment is made. Its properties block."""

    order: Order
    base: Snapshot
    runners: list[Runner]
    """Those of the base."""
    change: Files

    @cached_property
    def manifests(self) -> Files:
        """The changed ones that set-up sees."""
        changed = self.change.items() if self.order.commands.setup else ()
        return {path: text for path, text in changed if is_manifest(path)}

    @cached_property
    def installers(self) -> list[Installer]:
        """Those that the tests need. The root's others may only format or document the project."""
        if self.order.commands.setup or self.order.sandbox.container:
            return []
        packages = [(runner.language, runner.folder) for runner in self.runners]
        needs_all = not packages or self.order.commands.are_given
        used = {language for language, _ in packages}
        roots = [language for language, name in _MANIFESTS.items() if self.base.has(name)]
        for language in ("Python", *roots):
            is_tested = language == "JavaScript" and package_in(self.base, "").has_test_script
            if needs_all or is_tested or (language == "Python" and language in used):
                packages.insert(0, (language, ""))
        return list(dict.fromkeys(installer_for(*package, self.base) for package in packages))

    @cached_property
    def steps(self) -> list[tuple[Installer, str]]:
        with_dev = self.order.commands.are_given
        steps = [(i, line) for i in self.installers for line in i.commands(with_dev=with_dev)]
        if self.order.commands.setup or self.order.sandbox.container:
            return steps
        if Version(self.python.version).release[:2] < sys.version_info[:2]:
            steps.append((pip := Pip("", self.base), pip.pytest_if_missing))  # Ours is too new.
        for (language, folder), group in groupby(self._added, lambda d: (d.language, d.folder)):
            installer = installer_for(language, folder, self.base)
            steps.append((installer, installer.add([each.requirement for each in group])))
        return steps

    @cached_property
    def _added(self) -> list[Dependency]:
        return added_dependencies(self.base, self.base.plus(self.change))

    @cached_property
    def go_variables(self) -> dict[str, str]:
        """No agent can write a new module's checksums. Go takes them from what set-up verified."""
        is_workspace = any(Path(path).name == "go.work" for path in self.base.paths)
        if is_workspace or all(each.language != "Go" for each in self._added):
            return {}
        return {"GOFLAGS": "-mod=mod", "GOSUMDB": "off"}

    @cached_property
    def command(self) -> str:
        """Empty if there is nothing to install."""
        lines = (
            f'mkdir -p {place} && cd {place} && {line} && cd "$PROJECT"'
            for installer, line in self.steps
            if (place := shlex.quote(f"./{installer.folder}"))
        )
        return self.order.commands.setup or " && ".join(lines)

    @property
    def title(self) -> str:
        names = dict.fromkeys(installer.name for installer, _ in self.steps)
        return " and ".join(names) or "your set-up command"

    @cached_property
    def python(self) -> Python:
        """Raises `NotInstalled` if none of this machine's suits the project."""
        pips = [each for each in self.installers if isinstance(each, Pip)]
        preferred = next((pip.preferred_python for pip in pips if pip.preferred_python), "")
        return toolchains.find_python(",".join(pip.python_versions for pip in pips), preferred)

    @cached_property
    def toolchain(self) -> Toolchain:
        """Raises `NotInstalled` if set-up needs a program that this machine lacks."""
        if self.order.sandbox.container:  # Its image has its own.
            return Toolchain()
        found = Toolchain([*installation_of(self.python.program), *pytest_packages()])
        needed = {installer.language for installer, _ in self.steps}
        names = {path.rpartition("/")[2] for path in self.base.plus(self.change).paths}
        for language, manifest in _MANIFESTS.items():
            ending = ".go" if language == "Go" else "js"
            if language in needed or manifest in names or any(n.endswith(ending) for n in names):
                with suppress(*() if language in needed else [NotInstalled]):
                    found += toolchains.for_go() if language == "Go" else toolchains.for_node()
        return found

    @cached_property
    def key(self) -> str:
        """A stranger's repository with the same manifests gets an environment of its own."""
        entries = self.base.clone.entries
        manifests = [(path, entries[path].object) for path in entries if is_manifest(path)]
        programs = self.python, pytest_packages(), self._node
        where = self.order.repository, self.order.sandbox
        return _digest(where, programs, manifests, self.manifests, self.command)

    @property
    def _node(self) -> str:
        """A compiled package works with one version."""
        uses_node = self.base.has("package.json") and not self.order.sandbox.container
        return toolchains.node_version() if uses_node else ""


class Environment:
    """In a cached folder. Each trial has a fresh copy of the project, always at the same path."""

    def __init__(self, recipe: Recipe, folder: Path) -> None:
        self._recipe, self._order, self.folder = recipe, recipe.order, folder
        self.project, self.reports = folder / "project", folder / "reports"
        self._prepared, self._installed = folder / "prepared", folder / "installed"
        self._venv, self._tools = self._installed / "python", self._installed / "tools"
        self._kit, self._compiled = folder / "kit", folder / "compiled"
        self._commit = _digest(recipe.base.clone.entries)

    def is_ready(self) -> bool:
        ready = self.folder / READY
        if not (ready.exists() and ready.read_text() in (_ANY_COMMIT, self._commit)):
            return False
        ready.touch()
        return True

    async def install(self) -> Ran | None:
        """Gives the set-up command's result if it fails."""
        await asyncio.to_thread(self._prepare)
        if self._recipe.command and not (ran := await self._set_up()).ok:
            return ran
        await asyncio.to_thread(self._finish)
        return None

    def lay_out(self, files: Files) -> None:
        """A fresh copy of the project with these files, and an empty folder for reports."""
        self.clear()
        self.reports.mkdir()
        installed: list[Path] = []

        def dependency_folders(folder: str, names: list[str]) -> list[str]:
            path = Path(folder, "node_modules")
            if "node_modules" not in names or path.is_symlink() or self._is_tracked(path):
                return []
            installed.append(path)
            return ["node_modules"]

        shutil.copytree(self._prepared, self.project, symlinks=True, ignore=dependency_folders)
        for folder in filter(Path.is_dir, installed):
            toolchains.link_packages(folder, self._prepared, self.project)
        # Git writes last, because it follows no link that set-up has left.
        has_base = bool(self._order.commands.setup)
        self._recipe.base.clone.check_out(files, self.project, over_base=has_base)

    def clear(self) -> None:
        remove(self.project, self.reports)

    async def run(self, command: str, toolchain: Toolchain, env: dict[str, str]) -> Ran:
        """In the copy, with no network. It cannot change what is installed."""
        return await self._order.sandbox.run(
            command,
            self.project,
            writable=[self.reports, self._compiled],
            readable=[self._installed, self._prepared, self._kit, *self._lent(toolchain)],
            env=self._variables(toolchain) | {"GOPROXY": "off"} | self._recipe.go_variables | env,
            first_on_path=[*self._path(toolchain), self._kit / "bin"],
            limits=self._order.limits,
        )

    async def _set_up(self) -> Ran:
        toolchain, home = self._recipe.toolchain, self.folder / "home"
        variables = {"PROJECT": str(self.project), "TOOLS": str(self._tools), "HOME": str(home)}
        command = self._recipe.command
        if modules := toolchain.env.get("GOMODCACHE"):  # It may have private ones.
            at_hand = shlex.quote(Path(modules, "cache", "download").as_uri())
            command = f'export GOPROXY={at_hand},"$(go env GOPROXY)"\n{command}'
        return await self._order.sandbox.run(
            command,
            self.project,
            writable=[self._installed, self._compiled, home],
            readable=toolchain.readable,
            env=self._variables(toolchain) | variables,
            first_on_path=self._path(toolchain),
            network=True,
            limits=replace(self._order.limits, seconds=SETUP_SECONDS),
        )

    def _variables(self, toolchain: Toolchain) -> dict[str, str]:
        if self._order.sandbox.container:
            return {}
        own = {"VIRTUAL_ENV": str(self._venv), "GOCACHE": str(self._compiled)}
        own["GOMODCACHE"] = str(self._installed / "go")
        lent = {name: value for name, value in toolchain.env.items() if name == "GOROOT"}
        return own | lent | ({} if self._order.commands.setup else _PLAIN_FOLDERS)

    def _path(self, toolchain: Toolchain) -> list[Path]:
        return [self._venv / "bin", self._tools / "bin", *toolchain.first_on_path]

    def _lent(self, toolchain: Toolchain) -> list[Path]:
        """The user's Go modules belong to other projects too."""
        return [path for path in toolchain.readable if str(path) != toolchain.env.get("GOMODCACHE")]

    def _prepare(self) -> None:
        recipe, home = self._recipe, self.folder / "home"
        remove(self.folder / READY, *self.folder.iterdir())
        for folder in (self._tools, self._compiled, home):
            folder.mkdir(parents=True)
        (home / ".npmrc").write_text(scoped_registries(), "utf-8")
        recipe.base.clone.check_out(recipe.manifests, self.project)
        if not self._order.sandbox.container:
            self._create_venv()
        if recipe.steps:
            self._give_a_version()

    def _create_venv(self) -> None:
        recipe, python = self._recipe, self._recipe.python
        has_modules = any(path.endswith(".py") for path in recipe.base.paths)
        if own := self._order.commands.setup:
            needs_pip = "pip" in own or has_modules
        else:
            needs_pip = any(" -m pip " in line and "$TOOLS" not in line for _, line in recipe.steps)
        command = [str(python.program), "-I", "-m", "venv", str(self._venv)]
        command += [] if needs_pip else ["--without-pip"]
        ended = subprocess.run(command, capture_output=True, text=True, errors="replace")
        if ended.returncode:
            raise StrettoError(f"no virtual environment can be made: {ended.stdout}{ended.stderr}")
        # Named in a .pth file, Stretto's pytest comes after any that the project installs.
        packages = next(self._venv.glob("lib/*/site-packages"))
        (packages / "kit.pth").write_text(f"{self._kit}\n")

    def _give_a_version(self) -> None:
        """Many packages take theirs from git's tags, and cannot be installed without one."""
        tag = Git(Path(self._order.repository)).query("describe", "--tags", "--abbrev=0")
        git = Git(self.project, {"GIT_CONFIG_GLOBAL": os.devnull, "GIT_CONFIG_NOSYSTEM": "1"})
        git.run("init", "--template=")
        author = "-c", "user.name=Stretto", "-c", "user.email=stretto@localhost"
        git.run(*author, "commit", "--allow-empty", "--message=Start")
        git.query("tag", "--", tag or "v0.0.0")

    def _finish(self) -> None:
        """Keeps what set-up has added. If that was built from the source, it suits one commit."""
        remove(self.folder / "home", self.project / ".git")
        self.project.rename(self._prepared)
        is_portable = not self._order.commands.setup and not list(self._strip())
        if self._order.sandbox.container:
            self._kit.mkdir()
        else:
            link_pytest(self._kit)
            (launcher := self._kit / "bin" / "pytest").parent.mkdir()
            launcher.write_text(_PYTEST_COMMAND)
            launcher.chmod(0o755)
        (self.folder / READY).write_text(_ANY_COMMIT if is_portable else self._commit)

    def _strip(self) -> Iterator[Path]:
        """Removes the commit's own files, and gives those that set-up has built."""
        entries, walked = self._recipe.base.clone.entries, []
        for place, folders, files in os.walk(self._prepared):
            walked.append(folder := Path(place))
            links = [name for name in folders if (folder / name).is_symlink()]
            for path in (folder / name for name in (*files, *links)):
                if str(path.relative_to(self._prepared)) in entries or is_manifest(path.name):
                    path.unlink()
                else:
                    yield path
            remove(folder / "__pycache__")
            folders[:] = [name for name in folders if not self._is_installers(folder / name)]
        for folder in reversed(walked[1:]):
            with suppress(OSError):  # An empty one would pass for a Python package.
                folder.rmdir()

    def _is_installers(self, folder: Path) -> bool:
        is_named_so = folder.name in ("node_modules", ".yarn") or folder.suffix == ".egg-info"
        return is_named_so and not self._is_tracked(folder)

    def _is_tracked(self, folder: Path) -> bool:
        return str(folder.relative_to(self._prepared)) in self._tracked_folders

    @cached_property
    def _tracked_folders(self) -> set[str]:
        return {str(folder) for path in self._recipe.base.paths for folder in Path(path).parents}


def _digest(*parts: object) -> str:
    return hashlib.sha256(ascii(parts).encode()).hexdigest()[:16]
