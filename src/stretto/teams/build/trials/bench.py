"""The one place where a change becomes files and runs: a fresh copy of the project each time."""

import asyncio
import os
import re
import shlex
import shutil
import stat
import tempfile
from dataclasses import dataclass, replace
from pathlib import Path

from stretto.sandbox import Ran
from stretto.sandbox.leavings import regular_file
from stretto.sandbox.pytest_kit import pytest_packages
from stretto.teams.build.order import Order
from stretto.teams.build.repository.paths import is_module, is_test
from stretto.teams.build.trials import python
from stretto.teams.build.trials.dependencies import is_manifest, python_requirements
from stretto.teams.build.trials.results import TestResult, read_junit, shortened, tests_counted_in
from stretto.workspace.snapshot import MAX_FILE_BYTES, Files, Snapshot, plain_text

SETUP_SECONDS = 1800
MAX_REPORT_BYTES = 50_000_000
DEFAULT_TEST_COMMAND = "python -m pytest -v"
_NO_TESTS_COLLECTED = 5
# They differ between two runs of the same code, and would make a repeated failure look new.
_VOLATILE = re.compile(r" at 0x[0-9a-f]+| in \d+\.\d+s\b")


@dataclass(frozen=True, kw_only=True)
class Trial:
    mended: Files
    """What the lint command changed, among the files that it was asked to mend."""
    faults: dict[str, str]
    """The output of each command that failed, by its name: set-up, lint, build or test."""
    tests: tuple[TestResult, ...] | None = None
    """None if the test command wrote no report."""
    counted: int | None = None
    """Without a report, how many tests its output says have passed."""
    was_run: bool = True
    rewritten: tuple[str, ...] = ()
    """The project's own test files that were changed, which only a requirement can ask for."""

    def named(self, state: str) -> list[str]:
        return [test.name for test in self.tests or () if test.state == state]

    @property
    def all_that_failed(self) -> list[str]:
        return [*self.named("failed"), *map(command_called, self.faults)]


def command_called(name: str) -> str:
    return f"the {name} command"


class Bench:
    """Trials take turns at one path, because what set-up installs may hold that path."""

    def __init__(self, order: Order, base: Snapshot, folder: Path) -> None:
        self._order, self._base, self._folder = order, base, folder
        self._project, self._prepared = folder / "project", folder / "prepared"
        self._environment, self._reports = folder / "environment", folder / "reports"
        self._manifests: Files | None = None
        self._turn = asyncio.Lock()
        folder.mkdir()

    async def try_out(self, files: Files, mend: list[str], only: str | None = None) -> Trial:
        """Set up, lint, build and test the base with `files` over it.

        `only` names one file for pytest to run, in place of the lint and test commands.
        """
        async with self._turn:
            if fault := await self._set_up({p: t for p, t in files.items() if is_manifest(p)}):
                return Trial(mended={}, faults={"set-up": fault})
            await asyncio.to_thread(self._lay_out, files)
            commands, faults = self._order.commands, {}
            if only:
                commands = replace(
                    commands, lint=None, test=f"{DEFAULT_TEST_COMMAND} {shlex.quote(f'./{only}')}"
                )
            if commands.lint and not (linted := await self._run(commands.lint)).ok:
                faults["lint"] = self._told(linted)
            mended = self._read_back(mend, files) if commands.lint else {}
            if commands.build and not (built := await self._run(commands.build)).ok:
                return Trial(mended=mended, faults=faults | {"build": self._told(built)})
            rewritten = tuple(path for path in files if is_test(path) and self._base.has(path))
            trial = Trial(mended=mended, faults=faults, rewritten=rewritten)
            return await self._test(commands.test or DEFAULT_TEST_COMMAND, trial)

    async def _test(self, command: str, trial: Trial) -> Trial:
        ran = await self._run(command)
        report = regular_file(self._reports / "junit.xml", MAX_REPORT_BYTES)
        tests = None if ran.stopped or report is None else read_junit(report)
        if tests is None:
            trial = replace(trial, counted=tests_counted_in(ran.output))
        else:
            steady = (
                replace(test, message=self._steady(test.message), detail=self._steady(test.detail))
                for test in tests
            )
            trial = replace(trial, tests=tuple(steady))
        is_explained = trial.named("failed") or (tests == [] and ran.code == _NO_TESTS_COLLECTED)
        if ran.ok or is_explained:
            return trial
        return replace(trial, faults=trial.faults | {"test": self._told(ran)})

    async def _set_up(self, manifests: Files) -> str | None:
        """It has the network, so of a change it sees only the manifests, which were approved."""
        if manifests == self._manifests:
            return None
        self._manifests = None
        if command := await asyncio.to_thread(self._prepare, manifests):
            ran = await self._run(command, is_setup=True)
            if not ran.ok:
                return self._told(ran)
        if not self._order.sandbox.container:
            python.lend_pytest(self._environment)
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
        if not command and (requirements := python_requirements(project)):
            command = python.install_command(requirements)
        needs_pip = command and ("pip" in command or any(map(is_module, project.paths)))
        python.create_environment(self._environment, with_pip=bool(needs_pip))
        return command

    def _lay_out(self, files: Files) -> None:
        self._remove(self._project, self._reports)
        self._reports.mkdir()
        shutil.copytree(self._prepared, self._project, symlinks=True)
        self._base.clone.check_out(files, self._project, over_base=True)

    async def _run(self, command: str, *, is_setup: bool = False) -> Ran:
        sandbox, limits, report = (
            self._order.sandbox,
            self._order.limits,
            self._reports / "junit.xml",
        )
        variables = {"VIRTUAL_ENV": str(self._environment)} if not sandbox.container else {}
        if not is_setup:
            variables |= {
                "PYTHONPATH": f"{self._project}{os.pathsep}{self._project / 'src'}",
                "PYTHONHASHSEED": "0",
                "PYTEST_ADDOPTS": python.pytest_options(report),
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
            limits=replace(limits, seconds=SETUP_SECONDS) if is_setup else limits,
        )

    def _read_back(self, paths: list[str], files: Files) -> Files:
        found = {path: regular_file(self._project / path, MAX_FILE_BYTES) for path in paths}
        texts = {path: plain_text(data) for path, data in found.items() if data}
        return {path: text for path, text in texts.items() if text and text != files[path]}

    def _told(self, ran: Ran) -> str:
        output = shortened(self._steady(ran.output))
        if not ran.stopped:
            return f"{output}\nIt exited with {ran.code}.".lstrip()
        return f"{output}\nIt was stopped at the sandbox's limit on {ran.stopped}.".lstrip()

    def _steady(self, output: str) -> str:
        output = output.replace(f"{self._project}/", "").replace(f"{self._folder}/", "")
        return _VOLATILE.sub("", output)

    def _remove(self, *folders: Path) -> None:
        # A temporary folder's clean-up also removes what a test has made read-only.
        with tempfile.TemporaryDirectory(dir=self._folder, ignore_cleanup_errors=True) as bin:
            for folder in filter(os.path.lexists, folders):
                if not folder.is_symlink():
                    folder.chmod(stat.S_IRWXU)
                folder.rename(Path(bin, folder.name))
