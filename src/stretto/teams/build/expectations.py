"""What a test run showed, and which of its failures count against a task."""

import re
from collections import Counter
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from pathlib import PurePosixPath
from typing import get_args

from stretto.teams.build.report import Failure
from stretto.workspace.results import State, TestResult, shortened
from stretto.workspace.snapshot import Files

_MAX_DETAILED = 5


@dataclass(frozen=True, kw_only=True)
class TestRun:
    """One pass of set-up, lint, build and tests over a version of the project."""

    autofixed: Files
    """What the lint command changed, among the files that it was asked to autofix."""
    errors: dict[str, str]
    """The output of each command that failed, by its name: set-up, lint, build or test."""
    tests: tuple[TestResult, ...] | None = None
    """None if the test command wrote no report."""
    counted: int | None = None
    """Without a report, how many tests its output says have passed."""
    was_run: bool = True
    rewritten: tuple[str, ...] = ()
    """The project's own test files that were changed, which only a requirement can ask for."""

    def named(self, state: State) -> list[str]:
        return [test.name for test in self.tests or () if test.state == state]

    @property
    def failed(self) -> list[str]:
        return [test.name for test in self.tests or () if test.is_failure]

    @property
    def all_that_failed(self) -> list[str]:
        return [*self.failed, *map(command_name, self.errors)]

    def describe(self, before: "TestRun | None" = None, limit: int = 8000) -> str:
        """For an agent, in about `limit` characters. What failed `before` too is only named."""
        known = set(before.failed if before else ())
        failed = [test for test in self.tests or () if test.is_failure]
        new = [test for test in failed if test.name not in known]
        sections = {f"{command_name(name)} failed": text for name, text in self.errors.items()}
        sections |= {f"{test.name} {test.state}": test.detail for test in new[:_MAX_DETAILED]}
        room = limit * 3 // 4 // max(len(sections), 1)
        lines = [self.tally]
        lines += [f"## {title}\n{shortened(text, room)}" for title, text in sections.items()]
        for title, names in (
            ("Also failed", [test.name for test in new[_MAX_DETAILED:]]),
            ("Failed before the change too", [t.name for t in failed if t.name in known]),
        ):
            if names:
                lines.append(shortened("\n".join([f"## {title}", *names]), limit // 8))
        return "\n".join(lines)

    @property
    def tally(self) -> str:
        """Such as "12 passed, 1 failed"."""
        if self.tests is None:
            return "no results test by test" if self.counted is None else f"{self.counted} passed"
        counts = Counter(test.state for test in self.tests)
        parts = (f"{counts[state]} {state}" for state in get_args(State) if counts[state])
        return ", ".join(parts) or "no test ran"


def command_name(name: str) -> str:
    return f"the {name} command"


def output_tail(output: str) -> str:
    """How a command ended, and then the end of what it printed."""
    printed, _, ending = output.rpartition("\n")
    return f"{ending}\n{printed[-1500:]}".rstrip()


@dataclass(frozen=True, kw_only=True)
class Expectations:
    """What a test run must show for a task to pass."""

    before: TestRun
    """The test run of the code that the task started from."""
    generated: Collection[str] = ()
    must_run: Collection[TestResult] = ()
    """The tests that an earlier attempt ran."""
    names: Collection[str] = ()
    """A test that failed before must pass now if it uses one of these, and none of `not_yet`."""
    not_yet: Collection[str] = ()

    def failures_in(self, test_run: TestRun) -> list[Failure]:
        # Lint that failed before cannot be told apart from lint that the change brought.
        errors = [
            Failure(command_name(name), "project", output_tail(output), output)
            for name, output in test_run.errors.items()
            if not (name == "lint" and name in self.before.errors)
        ]
        if test_run.tests is None:
            return errors or list(self._fewer_tests(test_run))
        return [
            *errors,
            *self._failed(test_run.tests),
            *self._no_longer_run(test_run.tests, test_run.rewritten),
        ]

    def _failed(self, tests: Collection[TestResult]) -> Iterator[Failure]:
        failed_before = set(self.before.failed)
        passed_before = set(self.before.named("passed"))
        could_not_load = {
            test.file for test in self.before.tests or () if test.state == "not loaded"
        }
        for test in (test for test in tests if test.is_failure):
            is_old = test.name in failed_before or (
                test.name not in passed_before and bool(test.file) and test.file in could_not_load
            )
            if is_in(test, self.generated):
                yield Failure(test.name, "tester", test.message, test.detail)
            elif not is_old or self._is_due(test):
                yield Failure(test.name, "project", test.message, test.detail)

    def _no_longer_run(
        self, tests: Collection[TestResult], rewritten: Collection[str]
    ) -> Iterator[Failure]:
        """A test that is skipped or gone no longer fails, and is no better for that."""
        ran = {test.name for test in tests if test.state != "skipped"}
        unloaded = {test.file for test in tests if test.state == "not loaded"}
        passed = [
            test
            for test in self.before.tests or ()
            if test.state == "passed" and not is_in(test, rewritten)
        ]
        for test in {test.name: test for test in [*passed, *self.must_run]}.values():
            if test.name not in ran and test.file not in unloaded:
                reason = "it ran before, and now does not"
                yield Failure(test.name, "project", reason, reason)

    def _fewer_tests(self, test_run: TestRun) -> Iterator[Failure]:
        """Without a report, a count is all that shows a test command that was hollowed out."""
        if (test_run.counted or 0) < (
            before := self.before.counted or len(self.before.named("passed"))
        ):
            reason = f"it passed {before} test(s) before, and now runs fewer"
            yield Failure(command_name("test"), "project", reason, reason)

    def _is_due(self, test: TestResult) -> bool:
        return _uses(test.detail, self.names) and not _uses(test.detail, self.not_yet)


def is_in(test: TestResult, files: Collection[str]) -> bool:
    """Not every runner names a test's file, but most put its stem in the test's name."""
    if test.file:
        # A runner's paths start from its own folder, which may be below the project's.
        return any(f"/{file}".endswith(f"/{test.file}") for file in files)
    stems = (re.escape(PurePosixPath(file).stem) for file in files)
    return any(re.search(rf"\b{stem}\b", test.name) for stem in stems)


def _uses(text: str, names: Collection[str]) -> bool:
    any_name = "|".join(map(re.escape, names))
    return bool(names and re.search(rf"\b(?:{any_name})[('.]|\bimport\b.*\b(?:{any_name})\b", text))
