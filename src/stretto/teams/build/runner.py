"""Runs a project's lint, build and tests in the sandbox, on a fresh copy each time."""

import asyncio
import os
import posixpath
import re
import shlex
from contextlib import ExitStack
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

from stretto import UsageError, context
from stretto.sandbox import Ran
from stretto.sandbox.files import regular_file
from stretto.sandbox.folders import cached_folder
from stretto.teams.build.environment import Environment, Recipe
from stretto.teams.build.expectations import TestRun, output_tail, unloaded_on_change
from stretto.teams.build.order import Commands, Order
from stretto.teams.review.filetypes import kind_of
from stretto.workspace import probing
from stretto.workspace.edits import is_module, is_test
from stretto.workspace.results import (
    COLOUR,
    MAX_REPORT_BYTES,
    TestResult,
    read_junit,
    shortened,
    tests_counted_in,
)
from stretto.workspace.runners import (
    NOT_ITS_OWN,
    Pytest,
    Runner,
    package_in,
    runner_for,
    runners_of,
)
from stretto.workspace.snapshot import Files, Snapshot, plain_text
from stretto.workspace.syntax import grammar_of
from stretto.workspace.toolchains import NotInstalled, Toolchain
from stretto.workspace.tree import MAX_FILE_BYTES

CANNOT_RUN = "The project's tests cannot run"
_NO_TESTS_COLLECTED = 5
_NOT_FOUND = 127
_KNOWN_CODE = re.compile(r"\.(py|go|[cm]?[jt]sx?)$")
_ASSERTS = re.compile(r"assert|\bexpect\w* ?[({]|\.should\b|\.must_|@test\b", re.IGNORECASE)
_LACKS_A_PACKAGE = re.compile(
    r"""(?:import (.*)\nE +ModuleNotFoundError: )?No module named '([\w]+)'"""
    r"""|Cannot find (?:module|package) '([@\w][^']*)'|module lookup disabled by (GOPROXY)"""
)
# They differ between two runs of the same code, and would make a repeated failure look new.
_VOLATILE = re.compile(r" at 0x[0-9a-f]+| in \d+\.\d+s\b")


@dataclass(frozen=True)
class TestRequest:
    files: Files
    autofix: list[str] = field(default_factory=list)
    """The files whose changes by the lint command are kept."""
    chosen: tuple[str, ...] = ()
    """Test files to run, in place of the lint and test commands."""
    named: str = ""
    """Likewise, only the tests whose name has this in it."""


@dataclass(frozen=True)
class ProbeRequest:
    """A job for the probe, which runs the functions of two versions of the project."""

    files: Files
    other: Files
    job: dict[str, Any]


class SetUpFailed(Exception):
    """Its text is the cause."""


class TestRunner:
    """Trials take turns. Inside its `with` block, no other process uses its environments."""

    def __init__(self, order: Order, base: Snapshot) -> None:
        self._order, self._base = order, base
        self._environments: dict[str, Environment] = {}
        self._held = ExitStack()
        self._lock = asyncio.Lock()

    def __enter__(self) -> "TestRunner":
        return self

    def __exit__(self, *_: object) -> None:
        self._held.close()

    async def baseline(self, _: None = None) -> TestRun:
        """The tests as they are. Raises `UsageError` if they cannot run."""
        try:
            test_run = await self._first_run()
        except SetUpFailed as failure:
            test_run = TestRun(autofixed={}, errors={"set-up": str(failure)})
        if not self._base.paths:  # With nothing to set up, lint or build, a failure says nothing.
            errors = {name: text for name, text in test_run.errors.items() if name == "test"}
            return replace(test_run, errors=errors)
        facts = test_run, self._order, self._base, self._runners
        if cause := await asyncio.to_thread(_why_unusable, *facts):
            raise UsageError(f"{CANNOT_RUN}: {cause}")
        failed = (f"the {name} command fails" for name in test_run.errors)
        await _tell(f"Before any change: {'; '.join([test_run.tally, *failed])}.")
        return test_run

    async def _first_run(self) -> TestRun:
        """With a word to the user before each thing that takes time."""
        recipe = await asyncio.to_thread(self._recipe, {})
        is_ready = (await asyncio.to_thread(self._environment, recipe)).is_ready()
        if recipe.command and is_ready:
            await _tell(f"Using what {recipe.title} installed earlier.")
        elif recipe.command:
            await _tell(f"Installing the project with {recipe.title}.")
        trial = await self._trial({})
        names = " and ".join(dict.fromkeys(runner.name for runner in self._runners))
        commands = _commands_for(self._order, self._base, self._runners, had_suite=trial.had_suite)
        if command := commands.test or names:
            await _tell(f"Running its tests with {command}.")
        return await trial.run(TestRequest({}))

    async def run(self, request: TestRequest) -> TestRun:
        """Set up, lint, build and test the base with the request's files on top."""
        async with self._lock:
            try:
                trial = await self._trial(request.files)
            except SetUpFailed as failure:
                return TestRun(autofixed={}, errors={"set-up": str(failure)})
            return await trial.run(request)

    async def probe(self, request: ProbeRequest) -> list[str]:
        """The lines of JSON that the probe wrote. The code that it ran could have written them."""
        async with self._lock:
            try:
                return await (await self._trial(request.files)).probe(request)
            except SetUpFailed:
                return []

    @cached_property
    def _runners(self) -> list[Runner]:
        return _suite(self._base)

    def _recipe(self, files: Files) -> Recipe:
        return Recipe(self._order, self._base, self._runners, files)

    async def _trial(self, files: Files) -> "_Trial":
        recipe = await asyncio.to_thread(self._recipe, files)
        environment = await asyncio.to_thread(self._environment, recipe)
        if not environment.is_ready() and (ran := await environment.install()):
            raise SetUpFailed(_failure_text(ran, environment))
        await asyncio.to_thread(environment.lay_out, files)
        project = self._base.plus(files)
        return _Trial(self._order, project, environment, recipe.toolchain, bool(self._runners))

    def _environment(self, recipe: Recipe) -> Environment:
        try:
            recipe.toolchain  # noqa: B018 - it blocks, so it is found here.
        except NotInstalled as missing:
            raise SetUpFailed(f"The project needs {missing}, which is not installed.") from None
        if recipe.key not in self._environments:
            environment = Environment(recipe, self._held.enter_context(cached_folder(recipe.key)))
            self._held.callback(environment.clear)
            self._environments[recipe.key] = environment
        return self._environments[recipe.key]


@dataclass(frozen=True)
class _Trial:
    """One fresh copy of one version of the project."""

    order: Order
    project: Snapshot
    environment: Environment
    toolchain: Toolchain
    had_suite: bool
    """Whether the base commit has tests for a known runner."""

    async def run(self, request: TestRequest) -> TestRun:
        suite = await asyncio.to_thread(_suite, self.project)
        commands = _commands_for(self.order, self.project, suite, had_suite=self.had_suite)
        is_whole, errors = not (request.chosen or request.named), {}
        # The user's lint may rewrite the source. The project's own checks may need it built.
        stages = ["lint", "build"] if self.order.commands.lint else ["build", "lint"]
        for stage in stages:
            command = getattr(commands, stage) if is_whole or stage == "build" else None
            if command and "build" not in errors and not (ran := await self._run(command)).ok:
                errors[stage] = _failure_text(ran, self.environment)
        entries = self.project.clone.entries
        test_run = TestRun(
            autofixed=self._read_back(request.autofix) if commands.lint and is_whole else {},
            errors=errors,
            rewritten=tuple(path for path in request.files if is_test(path) and path in entries),
        )
        if "build" in errors:
            return test_run
        if commands.test and (is_whole or not (suite or request.chosen)):
            test_run = await self._run_command(commands.test, test_run)
            if not self.order.commands.test and (added := await asyncio.to_thread(self._added)):
                test_run = await self._run_runners(suite, replace(request, chosen=added), test_run)
        else:
            test_run = await self._run_runners(suite, request, test_run)
            if is_whole and (more := await asyncio.to_thread(_overlooked, suite, test_run)):
                test_run = await self._run_runners(suite, replace(request, chosen=more), test_run)
        unloaded = await asyncio.to_thread(unloaded_on_change, test_run, self.project)
        return replace(test_run, unloaded=unloaded)

    async def probe(self, request: ProbeRequest) -> list[str]:
        tools = self.environment.reports
        await asyncio.to_thread(self.project.clone.check_out, request.other, tools / probing.OTHER)
        await self._run(probing.command("python", tools, request.job))
        return [line.decode(errors="replace") for line in probing.results(tools)]

    def _added(self) -> tuple[str, ...]:
        """The change's tests for a known runner, which `npm test` may pass by."""
        tests = (path for path, text in self.project.files.items() if text and is_test(path))
        return tuple(path for path in tests if runner_for(path, self.project))

    async def _run_command(self, command: str, test_run: TestRun) -> TestRun:
        report = self.environment.reports / "junit.xml"
        ran = await self._run(command)
        written = None if ran.stopped else regular_file(report, MAX_REPORT_BYTES)
        if written is None or (tests := read_junit(written)) is None:
            test_run = replace(test_run, counted=tests_counted_in(COLOUR.sub("", ran.output)))
            return test_run if ran.ok else self._with_error(test_run, ran)
        return self._with_results(test_run, ran, tests)

    async def _run_runners(
        self, suite: list[Runner], request: TestRequest, test_run: TestRun
    ) -> TestRun:
        groups: dict[Runner, list[str]] = {} if request.chosen else {each: [] for each in suite}
        for path in request.chosen:
            runner = runner_for(path, self.project) if self.project.has(path) else None
            if runner is None:
                return replace(test_run, errors={"test": f"No test runner is known for {path}."})
            # So that its tests have the names that they have in a whole run.
            groups.setdefault(next((r for r in suite if r.holds(runner)), runner), []).append(path)
        test_run, silent = replace(test_run, tests=test_run.tests or ()), []
        for number, (runner, paths) in enumerate(groups.items()):
            report = self.environment.reports / f"report-{number}"
            ran = await self._run(runner.command(report, paths, named=request.named), is_own=True)
            if ran.stopped:
                return self._with_error(replace(test_run, tests=None), ran)
            written = regular_file(report, MAX_REPORT_BYTES) or b""
            tests = await asyncio.to_thread(runner.read, written, self.environment.project)
            if tests or _has_no_tests(ran, tests):
                test_run = self._with_results(test_run, ran, tests or [])
            else:
                silent.append((runner, ran))
        if silent and not test_run.tests:
            return self._with_error(replace(test_run, tests=None), silent[0][1])
        for runner, ran in silent:  # Among other packages, it is like a file that was not loaded.
            place, output = runner.folder or ".", _failure_text(ran, self.environment)
            name = f"{runner.name} in {place}"
            result = TestResult(name, "not loaded", place, "it did not start", output)
            test_run = self._with_results(test_run, ran, [result])
        return test_run

    def _with_results(self, test_run: TestRun, ran: Ran, tests: list[TestResult]) -> TestRun:
        def clean(text: str) -> str:
            return _normalized(text, self.environment)

        cleaned = (replace(t, message=clean(t.message), detail=clean(t.detail)) for t in tests)
        every = {test.name: test for test in test_run.tests or ()}
        for test in cleaned:  # Two configurations may run one test, and then a failure stands.
            if test.is_failure or every.setdefault(test.name, test).state == "skipped":
                every[test.name] = test
        test_run = replace(test_run, tests=tuple(every.values()))
        is_explained = ran.ok or any(t.is_failure for t in tests) or _has_no_tests(ran, tests)
        return test_run if is_explained else self._with_error(test_run, ran)

    def _with_error(self, test_run: TestRun, ran: Ran) -> TestRun:
        failure = {"test": _failure_text(ran, self.environment)}
        return replace(test_run, errors=test_run.errors | failure)

    async def _run(self, command: str, *, is_own: bool = False) -> Ran:
        """A runner's own command has pytest's options already."""
        project, report = self.environment.project, self.environment.reports / "junit.xml"
        variables = {
            "PYTHONPATH": f"{project}{os.pathsep}{project / 'src'}",
            "PYTHONHASHSEED": "0",
            "PYTEST_ADDOPTS": "" if is_own else shlex.join(Pytest.options(report)),
            "STRETTO_JUNIT": str(report),
        }
        # A project that prints in colour has tests of that.
        return await self.environment.run(f"unset NO_COLOR\n{command}", self.toolchain, variables)

    def _read_back(self, paths: list[str]) -> Files:
        found = {p: regular_file(self.environment.project / p, MAX_FILE_BYTES) for p in paths}
        texts = {path: plain_text(data) for path, data in found.items() if data}
        return {
            path: text for path, text in texts.items() if text and text != self.project.text(path)
        }


def _suite(project: Snapshot) -> list[Runner]:
    """With no file that is named as a test, pytest may still be set up to find some."""
    is_python = any(map(is_module, project.paths)) and not project.has("package.json")
    return runners_of(project) or ([Pytest("", project)] if is_python else [])


def _overlooked(suite: list[Runner], test_run: TestRun) -> tuple[str, ...]:
    """If no test ran at all, the project has a command of its own, which the user is asked for."""
    tests = test_run.tests
    return tuple(path for runner in suite for path in runner.overlooked(tests)) if tests else ()


def _commands_for(
    order: Order, project: Snapshot, suite: list[Runner], *, had_suite: bool
) -> Commands:
    """The user's or, without a test command, what `npm test` would do besides run the tests."""
    given = order.commands
    if given.test:
        return given
    folders = dict.fromkeys(["", *(r.folder for r in suite if r.language == "JavaScript")])
    packages = {folder: package_in(project, folder) for folder in folders}

    def line(scripts: dict[str, list[str]]) -> str | None:
        parts = (
            f"(cd {shlex.quote(f'./{folder}')} && npm exec --offline -c {shlex.quote(script)})"
            for folder, commands in scripts.items()
            if (script := " && ".join(commands))
        )
        return " && ".join(parts) or None

    def is_built(folder: str) -> bool:
        main = str(packages[folder].main)
        path = posixpath.normpath(posixpath.join(folder, main))
        is_there = any(own.startswith(path) for own in project.paths)
        return bool(main) and not is_there and "build" in packages[folder].scripts

    root = packages[""]
    # A test that a change adds for a known runner must not displace the project's own tests.
    if (root.has_test_script and not suite) or (root.has_unknown_runner and not had_suite):
        return replace(given, test="npm test")
    builds = line({folder: ["npm run build"] for folder in filter(is_built, packages)})
    # The user's lint stands in for the package's other checks, but not for its tests.
    checks = line(
        {f: p.checks() for f, p in packages.items() if p.has_unknown_runner or not given.lint}
    )
    lint = f"({given.lint}\n) && {checks}" if given.lint and checks else given.lint or checks
    return replace(given, lint=lint, build=given.build or builds)


def _why_unusable(run: TestRun, order: Order, base: Snapshot, suite: list[Runner]) -> str | None:
    """A failure that the requirement may be there to fix is no such cause."""
    own = _commands_for(order, base, suite, had_suite=bool(suite)).test
    output = run.errors.get("test", "")
    if failure := run.errors.get("set-up"):
        return f"set-up fails. To install it your own way, use --setup-cmd.\n{output_tail(failure)}"
    if output.endswith(f"exited with {_NOT_FOUND}."):
        return (
            "the test command is not found in the sandbox. Install it with --setup-cmd, or "
            f"show its folder with --expose.\n{output_tail(output)}"
        )
    if "It was stopped" in output.rpartition("\n")[2]:
        return f"they reach a limit. See --test-timeout and --memory.\n{output_tail(output)}"
    code = [path for path in base.paths if kind_of(path) == "code"]
    has_tests, has_results = any(map(is_test, code)), bool(run.tests or run.counted)
    is_foreign = any(map(grammar_of, code)) and not any(map(_KNOWN_CODE.search, code))
    if not (own or has_results or suite) and (has_tests or is_foreign) and not output:
        return "no test runner that Stretto knows is set up. Give the command with --test-cmd."
    if has_tests and (failure := run.errors.get("build")):
        return f"the build fails. See --build-cmd.\n{output_tail(failure)}"
    if has_tests and output and not has_results and order.commands.tests_with_pytest_alone:
        return f"they do not start. See --setup-cmd and --test-cmd.\n{output_tail(output)}"
    if (run.tests == () or run.counted == 0) and not output and (file := _asserting(base, code)):
        return f"no test ran, though {file} has some. Give their command with --test-cmd."
    if run.tests and len(run.named("not loaded")) == len(run.tests):
        wanted = set(re.findall(r"\w+", order.requirement.lower()))
        lacking = _LACKS_A_PACKAGE.search(detail := run.tests[0].detail)
        # Tests that were written first lack the very code that is asked for.
        names = re.findall(r"\w+", " ".join(filter(None, lacking.groups()))) if lacking else []
        if names and wanted.isdisjoint([*map(str.lower, names), "tests"]):
            return f"a package is missing. Declare it, or use --setup-cmd.\n{detail[-1500:]}"
    if output and run.tests and not run.failed:
        return (
            "their command fails though no test does, which would block every change. Give one "
            f"without that check with --test-cmd, such as `pytest --no-cov`.\n{output_tail(output)}"
        )
    return None


def _asserting(project: Snapshot, code: list[str]) -> str | None:
    """A test file that checks something, as a framework's empty template does not."""
    tests = (p for p in filter(is_test, code) if not (NOT_ITS_OWN.search(p) or "conftest" in p))
    return next((path for path, text in project.texts(tests) if _ASSERTS.search(text)), None)


def _has_no_tests(ran: Ran, tests: list[TestResult] | None) -> bool:
    return not tests and (ran.ok or (tests is not None and ran.code == _NO_TESTS_COLLECTED))


def _failure_text(ran: Ran, environment: Environment) -> str:
    output = shortened(_normalized(ran.output, environment))
    if not ran.stopped:
        return f"{output}\nIt exited with {ran.code}.".lstrip()
    return f"{output}\nIt was stopped at the sandbox's limit on {ran.stopped}.".lstrip()


def _normalized(output: str, environment: Environment) -> str:
    output = output.replace(f"{environment.project}/", "").replace(f"{environment.folder}/", "")
    return _VOLATILE.sub("", COLOUR.sub("", output))


async def _tell(progress: str) -> None:
    await context().note("progress", progress, progress)
