"""Installs dependencies and runs a project's commands in the sandbox, on a fresh copy each time."""

import asyncio
import os
import re
import shlex
import shutil
import stat
import subprocess
import sys
import sysconfig
import tempfile
import tomllib
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from pathlib import Path, PurePosixPath
from typing import Any

from packaging.requirements import InvalidRequirement, Requirement
from packaging.utils import canonicalize_name

from stretto import StrettoError
from stretto.sandbox import Ran
from stretto.sandbox.files import link_pytest, pytest_packages, regular_file
from stretto.teams.build.expectations import TestRun
from stretto.teams.build.order import Order
from stretto.workspace.edits import is_module, is_test
from stretto.workspace.results import (
    MAX_REPORT_BYTES,
    TestResult,
    read_junit,
    shortened,
    tests_counted_in,
)
from stretto.workspace.runners import Pytest, Runner, runner_for, runners_of
from stretto.workspace.snapshot import Files, Snapshot, plain_text
from stretto.workspace.tree import MAX_FILE_BYTES

_SETUP_SECONDS = 1800
_DEFAULT_TEST_COMMAND = "python -m pytest -v"
_NO_TESTS_COLLECTED = 5
# They differ between two runs of the same code, and would make a repeated failure look new.
_VOLATILE = re.compile(r" at 0x[0-9a-f]+| in \d+\.\d+s\b")

_PYTEST_COMMAND = '#!/bin/sh\nexec python -m pytest "$@"\n'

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


@dataclass(frozen=True)
class TestRequest:
    files: Files
    autofix: list[str] = field(default_factory=list)
    """The files whose changes by the lint command are kept."""
    chosen: tuple[str, ...] = ()
    """Test files to run, in place of the lint and test commands."""
    named: str = ""
    """Likewise, only the tests whose name has this in it."""


class TestRunner:
    """Runs take turns in one folder, because what set-up installs may hold that path."""

    def __init__(self, order: Order, base: Snapshot, folder: Path) -> None:
        self._order, self._base, self._folder = order, base, folder
        self._project, self._prepared = folder / "project", folder / "prepared"
        self._environment, self._reports = folder / "environment", folder / "reports"
        self._manifests: Files | None = None
        self._lock = asyncio.Lock()
        folder.mkdir()

    async def run(self, request: TestRequest) -> TestRun:
        """Set up, lint, build and test the base with the request's files on top."""
        files, is_whole = request.files, not (request.chosen or request.named)
        async with self._lock:
            if failure := await self._set_up({p: t for p, t in files.items() if is_manifest(p)}):
                return TestRun(autofixed={}, errors={"set-up": failure})
            await asyncio.to_thread(self._lay_out, files)
            commands, errors = self._order.commands, {}
            lint = commands.lint if is_whole else None
            if lint and not (linted := await self._run(lint)).ok:
                errors["lint"] = self._failure_text(linted)
            autofixed = self._read_back(request.autofix, files) if lint else {}
            if commands.build and not (built := await self._run(commands.build)).ok:
                return TestRun(
                    autofixed=autofixed, errors=errors | {"build": self._failure_text(built)}
                )
            rewritten = tuple(path for path in files if is_test(path) and self._base.has(path))
            test_run = TestRun(autofixed=autofixed, errors=errors, rewritten=rewritten)
            if not is_whole:
                return await self._test_chosen(request, test_run)
            ran = await self._run(commands.test or _DEFAULT_TEST_COMMAND)
            report = regular_file(self._reports / "junit.xml", MAX_REPORT_BYTES)
            return self._with(test_run, ran, None if report is None else read_junit(report))

    async def _test_chosen(self, request: TestRequest, test_run: TestRun) -> TestRun:
        tree, report = self._base.plus(request.files), self._reports / "chosen"
        groups: dict[Runner, list[str]] = {}
        for path in request.chosen:
            if not (tree.has(path) and (runner := runner_for(path, tree))):
                return replace(test_run, errors={"test": f"{path} is not a file of tests."})
            groups.setdefault(runner, []).append(path)
        for runner, paths in (groups or {each: [] for each in runners_of(tree)}).items():
            ran = await self._run(runner.command(report, paths, named=request.named))
            written = regular_file(report, MAX_REPORT_BYTES)
            tests = None if written is None else runner.read(written, self._project)
            test_run = self._with(test_run, ran, tests)
        return test_run

    def _with(self, test_run: TestRun, ran: Ran, tests: list[TestResult] | None) -> TestRun:
        tests = None if ran.stopped else tests
        if tests is None:
            test_run = replace(test_run, counted=tests_counted_in(ran.output))
        else:
            normalized = (
                replace(
                    test,
                    message=self._normalized(test.message),
                    detail=self._normalized(test.detail),
                )
                for test in tests
            )
            test_run = replace(test_run, tests=(*(test_run.tests or ()), *normalized))
        is_explained = test_run.failed or (tests == [] and ran.code == _NO_TESTS_COLLECTED)
        if ran.ok or is_explained:
            return test_run
        return replace(test_run, errors=test_run.errors | {"test": self._failure_text(ran)})

    async def _set_up(self, manifests: Files) -> str | None:
        """It has the network, so of a change it sees only the manifests, which were approved."""
        if manifests == self._manifests:
            return None
        self._manifests = None
        if command := await asyncio.to_thread(self._prepare, manifests):
            ran = await self._run(command, is_setup=True)
            if not ran.ok:
                return self._failure_text(ran)
        if not self._order.sandbox.container:
            _add_pytest(self._environment)
        self._project.rename(self._prepared)
        self._manifests = manifests
        return None

    def _prepare(self, manifests: Files) -> str | None:
        """Gives the set-up command, if there is anything to install."""
        self._remove(self._project, self._prepared, self._environment, self._reports)
        self._reports.mkdir()
        project, command = self._base.plus(manifests), self._order.commands.setup
        project.clone.check_out(manifests, self._project)
        if self._order.sandbox.container:  # Its image has its own Python.
            self._environment.mkdir()
            return command
        if not command and (requirements := _python_requirements(project)):
            command = _install_command(requirements)
        needs_pip = command and ("pip" in command or any(map(is_module, project.paths)))
        _create_environment(self._environment, with_pip=bool(needs_pip))
        return command

    def _lay_out(self, files: Files) -> None:
        self._remove(self._project, self._reports)
        self._reports.mkdir()
        shutil.copytree(self._prepared, self._project, symlinks=True)
        self._base.clone.check_out(files, self._project, over_base=True)

    async def _run(self, command: str, *, is_setup: bool = False) -> Ran:
        sandbox, limits = self._order.sandbox, self._order.limits
        report = self._reports / "junit.xml"
        variables = {"VIRTUAL_ENV": str(self._environment)} if not sandbox.container else {}
        if not is_setup:
            variables |= {
                "PYTHONPATH": f"{self._project}{os.pathsep}{self._project / 'src'}",
                "PYTHONHASHSEED": "0",
                "PYTEST_ADDOPTS": shlex.join(Pytest.options(report)),
                "STRETTO_JUNIT": str(report),
            }
        return await sandbox.run(
            command,
            self._project,
            writable=[self._environment if is_setup else self._reports],
            readable=[
                *([] if is_setup else [self._environment]),
                *([] if sandbox.container else pytest_packages()),
            ],
            env=variables,
            first_on_path=[self._environment / "bin"],
            network=is_setup,
            limits=replace(limits, seconds=_SETUP_SECONDS) if is_setup else limits,
        )

    def _read_back(self, paths: list[str], files: Files) -> Files:
        found = {path: regular_file(self._project / path, MAX_FILE_BYTES) for path in paths}
        texts = {path: plain_text(data) for path, data in found.items() if data}
        return {path: text for path, text in texts.items() if text and text != files[path]}

    def _failure_text(self, ran: Ran) -> str:
        output = shortened(self._normalized(ran.output))
        if not ran.stopped:
            return f"{output}\nIt exited with {ran.code}.".lstrip()
        return f"{output}\nIt was stopped at the sandbox's limit on {ran.stopped}.".lstrip()

    def _normalized(self, output: str) -> str:
        output = output.replace(f"{self._project}/", "").replace(f"{self._folder}/", "")
        return _VOLATILE.sub("", output)

    def _remove(self, *folders: Path) -> None:
        # A temporary folder's clean-up also removes what a test has made read-only.
        with tempfile.TemporaryDirectory(dir=self._folder, ignore_cleanup_errors=True) as bin:
            for folder in filter(os.path.lexists, folders):
                if not folder.is_symlink():
                    folder.chmod(stat.S_IRWXU)
                folder.rename(Path(bin, folder.name))


def is_manifest(path: str) -> bool:
    name = PurePosixPath(path).name
    return bool(_MANIFEST.fullmatch(name) or _REQUIREMENTS_FILE.fullmatch(path))


def additions(before: Snapshot, after: Snapshot, *, has_setup_command: bool) -> list[str]:
    """What set-up would newly fetch: packages or, for the user's own command, changed manifests."""
    if has_setup_command:
        return sorted(filter(is_manifest, after.changes_since(before)))
    known = set(map(name_of, _python_requirements(before)))
    return sorted(set(map(name_of, _python_requirements(after))) - known)


def name_of(requirement: str) -> str:
    """With its address, if it has one: approving a name approves only the index's package."""
    parsed = next(_parsed([requirement]), None)
    if parsed is None:
        return requirement
    return canonicalize_name(parsed.name) + (f" @ {parsed.url}" if parsed.url else "")


def _create_environment(folder: Path, *, with_pip: bool) -> None:
    options = [] if with_pip else ["--without-pip"]
    command = [sys.executable, "-I", "-m", "venv", *options, str(folder)]
    ended = subprocess.run(command, capture_output=True, text=True, errors="replace")
    if ended.returncode:
        raise StrettoError(f"no virtual environment can be made: {ended.stdout}{ended.stderr}")


def _add_pytest(folder: Path) -> None:
    """Named in a .pth file, it comes after any pytest that the project has installed."""
    link_pytest(kit := folder / "kit")
    packages = sysconfig.get_path("purelib", "venv", {"base": str(folder)})
    Path(packages, "kit.pth").write_text(f"{kit}\n")
    if not (launcher := folder / "bin" / "pytest").exists():
        launcher.write_text(_PYTEST_COMMAND)
        launcher.chmod(0o755)


def _install_command(requirements: list[str]) -> str:
    options = "--quiet", "--disable-pip-version-check", "--no-input"
    return shlex.join(["python", "-I", "-m", "pip", "install", *options, "--", *requirements])


def _python_requirements(project: Snapshot) -> list[str]:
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
