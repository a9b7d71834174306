"""Checks a draft of a task's code: fixes it with ruff, runs the tests, and attributes failures."""

import json
import re
import subprocess
import sys
import typing
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from stretto import step
from stretto.teams.build.confirmation import Confirmation
from stretto.teams.build.expectations import Expectations, TestRun, command_name, is_in, output_tail
from stretto.teams.build.integrator import Integrator
from stretto.teams.build.report import Failure
from stretto.teams.build.runner import TestRequest
from stretto.teams.review import Finding
from stretto.teams.review.filetypes import kind_of
from stretto.workspace.edits import Draft, is_module, is_test, module_of
from stretto.workspace.installers import is_manifest
from stretto.workspace.snapshot import Files, Snapshot

_NOT_RUN = TestRun(autofixed={}, errors={}, was_run=False)

_RUFF_SECONDS = 60
_CONFIGURATIONS = (".ruff.toml", "ruff.toml", "pyproject.toml")
_DEFAULTS = ["--isolated", "--config=lint.select=['F401', 'F541', 'I', 'W']"]
_RELATIVE_IMPORT = re.compile(r"^from \.", re.MULTILINE)
_HEADER = re.compile(
    r'''(?:\#.*\n|\s*\n|r?"""(?s:.*?)""".*\n|r?\'\'\'(?s:.*?)\'\'\'.*\n|from __future__ .*\n)*'''
)


@dataclass(frozen=True, kw_only=True)
class TaskAttempt:
    """A draft, with what its tests and its review found."""

    draft: Draft
    """The task's own changes to the trunk, without its tests."""
    tests: Files
    test_run: TestRun
    failures: tuple[Failure, ...]
    own_tests_passed: int = 0
    """Of the project's tests and the requirement's examples."""
    findings: tuple[Finding, ...] = ()
    disagreements: tuple[str, ...] = ()

    @property
    def files(self) -> Files:
        return self.draft.files | self.tests

    @property
    def result(self) -> str:
        """In one line."""
        problems = [f"{failure.name} failed ({failure.headline})" for failure in self.failures]
        problems += [f"{f.file}:{f.line} is {f.severity}: {f.message}" for f in self.blocking]
        more = f", and {len(problems) - 1} more" if len(problems) > 1 else ""
        return f"{problems[0]}{more}" if problems else "passed"

    @property
    def meets_requirement(self) -> bool:
        """Whether it meets all that the user wrote, whatever the generated tests say."""
        return all(failure.owner == "tester" for failure in self.failures)

    @property
    def fails_a_users_test(self) -> bool:
        """False if lint is all that fails."""
        return any(f.owner == "project" and f.name != command_name("lint") for f in self.failures)

    @property
    def blocking(self) -> list[Finding]:
        return self.findings_of("critical", "high")

    @property
    def is_done(self) -> bool:
        return not (self.failures or self.blocking)

    @property
    def rank(self) -> tuple[bool, int, int, int]:
        """Lower is better."""
        return (
            not self.meets_requirement,
            -self.own_tests_passed,
            len(self.failures),
            len(self.blocking),
        )

    def findings_of(self, *severities: str) -> list[Finding]:
        return [f for f in self.findings if f.counts and f.severity in severities]

    def passes(self, failure: Failure) -> bool:
        """Whether it passes a generated test that another attempt failed."""
        if self.test_run.tests is not None and failure.name not in self.tests:
            return failure.name in self.test_run.named("passed")
        return not self.failures


class RuffFixer:
    """Fixes imports and formatting, but no line that the change did not touch.

    Ruff reads the project's settings, which are data. It runs no code of the project.
    """

    def __init__(self, base: Snapshot, folder: Path) -> None:
        folder.mkdir()
        self._folder, self._options = folder, _DEFAULTS
        for name in _CONFIGURATIONS:
            text = base.text(name)
            if text is not None and (name != "pyproject.toml" or "[tool.ruff" in text):
                (folder / name).write_text(text, "utf-8")
                self._options = [f"--config={name}"]
                break

    def tidy(self, files: Files, project: Snapshot, defined_in: Mapping[str, str]) -> Files:
        """`defined_in` gives the file that defines each name of the project."""
        paths = filter(is_module, project.plus(files).paths)
        roots = {module_of(path, project).partition(".")[0] for path in paths}
        packages = json.dumps(sorted(filter(str.isidentifier, roots)))
        # An unused import of the project's own may be there to export a name, or to register one.
        settings = "isort.known-first-party", "pyflakes.allowed-unused-imports"
        own = [f"--config=lint.{setting}={packages}" for setting in settings]
        return {
            path: self._tidy(path, text, project, defined_in, own)
            if text and is_module(path)
            else text
            for path, text in files.items()
        }

    def _tidy(
        self,
        path: str,
        text: str,
        project: Snapshot,
        defined_in: Mapping[str, str],
        own: list[str],
    ) -> str:
        before = project.text(path)
        missing = self._undefined(path, text) - self._undefined(path, before or "")
        imports = filter(None, (_import_of(n, path, defined_in, project) for n in sorted(missing)))
        top = len(header[0]) if (header := _HEADER.match(text)) else 0
        text = text[:top] + "".join(imports) + text[top:]
        spared = ["--unfixable=F401"] if _RELATIVE_IMPORT.search(text) else []
        for command in (["check", "--fix-only", *own, *spared], ["format"]):
            # What would also change the file as it was, would change lines that nobody edited.
            if not before or self._ruff(path, before, *command, *self._options) == before:
                text = self._ruff(path, text, *command, *self._options) or text
        return text

    def _undefined(self, path: str, text: str) -> set[str]:
        options = "--isolated", "--select=F821", "--exit-zero", "--output-format=concise"
        report = self._ruff(path, text, "check", *options) if text else None
        return set(re.findall(r"Undefined name `(\w+)`", report or ""))

    def _ruff(self, path: str, text: str, *arguments: str) -> str | None:
        """None if ruff cannot read the code or the settings. The tests then say what is wrong."""
        from ruff.__main__ import find_ruff_bin  # Older releases have it only there.

        ended = subprocess.run(
            [find_ruff_bin(), *arguments, "--no-cache", f"--stdin-filename={path}"],
            input=text.encode(),
            capture_output=True,
            cwd=self._folder,
            env={},
            timeout=_RUFF_SECONDS,
        )
        return None if ended.returncode else ended.stdout.decode()


@dataclass(frozen=True, kw_only=True)
class Verifier:
    """Checks drafts against one version of the trunk."""

    integrator: Integrator
    ruff: RuffFixer
    project: Snapshot
    expectations: Expectations
    examples: Files
    """A pytest file of the requirement's examples, if it has any."""
    keeps_examples: bool
    """Whether that file is fit to join the project's own tests."""
    defined_in: Mapping[str, str]

    async def verify(
        self, draft: Draft, generated: Files, earlier: Sequence[TaskAttempt]
    ) -> TaskAttempt:
        kept = self.examples if self.keeps_examples else {}
        files = await step(self._tidy, name="tidy")(draft.files | kept | generated)
        if refused := await self.integrator.unapproved(self.project, self.project.plus(files)):
            return TaskAttempt(draft=draft, tests={}, test_run=_NOT_RUN, failures=tuple(refused))
        before = self.expectations.before
        confirmation = Confirmation(self.integrator.run_tests, self.project.files, before)
        test_run = await confirmation.run(self._request(files))
        files |= test_run.autofixed
        tests = {path: text for path, text in files.items() if path not in draft.files}
        must_run = [
            test
            for attempt in earlier
            if attempt.tests == tests
            for test in attempt.test_run.tests or ()
            if test.state in ("passed", "failed")
        ]
        failures = replace(self.expectations, generated=generated, must_run=must_run).failures_in(
            test_run
        )
        if generated and test_run.errors.keys() - {"set-up"} and failures:
            failures = await self._attribute_failures(failures, files, generated, test_run)
        results = list(test_run.tests or ())
        if self.examples and not any(is_in(test, self.examples) for test in results):
            apart = await self._try_examples(files)
            failures += Expectations(before=_NOT_RUN).failures_in(apart)
            results += apart.tests or ()
        if not draft.files:
            failures.append(Failure("the draft", "project", "it changes nothing", "It is empty."))
        return TaskAttempt(
            draft=replace(draft, files={path: files[path] for path in draft.files}),
            tests=tests,
            test_run=test_run,
            failures=tuple({failure.name: failure for failure in failures}.values()),
            own_tests_passed=sum(t.state == "passed" and not is_in(t, generated) for t in results),
        )

    def is_vouched_for(self, attempt: TaskAttempt) -> bool:
        """Whether it makes a test pass that the project had already."""
        passed_before = set(self.expectations.before.named("passed"))
        entries = self.project.clone.entries
        return any(
            test.state == "passed" and test.name not in passed_before and test.file in entries
            for test in attempt.test_run.tests or ()
            if test.file not in attempt.files
        )

    async def is_tested(self, attempt: TaskAttempt) -> bool | None:
        """Whether a new test depends on the task's code. None if the task changed no code."""
        test_run, before = attempt.test_run, self.expectations.before
        code = [path for path, text in attempt.draft.files.items() if text and _is_program(path)]
        if not code:
            return None
        if test_run.tests is not None:
            if not (new := set(test_run.named("passed")) - set(before.named("passed"))):
                return False
            # Deleted, and not put back as they were, so that the tests of a refactoring count.
            without_the_code = await self._run_tests(attempt.files | dict.fromkeys(code))
            return not new <= set(without_the_code.named("passed"))
        if not test_run.was_run or test_run.errors.keys() - {"lint"} or test_run.counted == 0:
            return False
        if (test_run.counted or 0) > (before.counted or 0):
            return True
        # Its scripts and settings stay, in case it is one of those that makes the command succeed.
        rest = {path: text for path, text in attempt.files.items() if path not in code}
        return bool((await self._run_tests(rest)).errors.keys() & {"build", "test"})

    async def _attribute_failures(
        self, failures: list[Failure], files: Files, generated: Files, test_run: TestRun
    ) -> list[Failure]:
        """A command's failure counts against the tester if it goes away with the tester's file."""
        rest = await self._run_tests({p: text for p, text in files.items() if p not in generated})
        theirs = test_run.errors.keys() - rest.errors.keys()
        # With no tests at all it may fail for that reason.
        if "test" in self.expectations.before.errors and not self.examples:
            theirs |= test_run.errors.keys() & {"test"}
        if not theirs:
            return failures
        output, excused = test_run.errors[min(theirs)], set(map(command_name, theirs))
        others = [
            f for f in [*failures, *self.expectations.failures_in(rest)] if f.name not in excused
        ]
        return [*others, Failure(next(iter(generated)), "tester", output_tail(output), output)]

    async def _run_tests(self, files: Files) -> TestRun:
        return await self.integrator.run_tests(self._request(files))

    def _request(self, files: Files) -> TestRequest:
        autofix = [path for path, text in files.items() if text]
        return TestRequest(self.project.files | files, autofix)

    async def _try_examples(self, files: Files) -> TestRun:
        """By themselves, where the project's own command does not run them."""
        return await self.integrator.run_tests(
            TestRequest(self.project.files | files | self.examples, chosen=tuple(self.examples))
        )

    def _tidy(self, files: Files) -> Files:
        return self.ruff.tidy(files, self.project, self.defined_in)


def _is_program(path: str) -> bool:
    is_plumbing = is_manifest(path) or is_test(path) or path.lower().endswith("makefile")
    return kind_of(path) == "code" and not is_plumbing


def _import_of(
    name: str, path: str, defined_in: Mapping[str, str], project: Snapshot
) -> str | None:
    if defined_in.get(name, path) != path:
        return f"from {module_of(defined_in[name], project)} import {name}\n"
    if name in typing.__all__ and name != "Counter":  # That one is meant to be collections'.
        return f"from typing import {name}\n"
    return f"import {name}\n" if name in sys.stdlib_module_names and name != "this" else None
