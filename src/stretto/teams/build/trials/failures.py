"""Which results of a trial count against a task, and whose tests they are."""

import re
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from pathlib import PurePosixPath
from typing import Literal

from stretto.teams.build.trials.bench import Trial, command_called
from stretto.teams.build.trials.results import TestResult

Owner = Literal["project", "tester"]


@dataclass(frozen=True)
class Failure:
    name: str
    owner: Owner
    """The project's own commands, tests and examples outrank the tester's tests."""
    message: str
    detail: str

    @property
    def headline(self) -> str:
        return self.message.partition("\n")[0][:200]


def last_words(output: str) -> str:
    """How a command ended, and then the end of what it printed."""
    printed, _, ending = output.rpartition("\n")
    return f"{ending}\n{printed[-1500:]}".rstrip()


@dataclass(frozen=True, kw_only=True)
class Demands:
    before: Trial
    """The trial of the code that the task started from."""
    generated: Collection[str] = ()
    must_run: Collection[TestResult] = ()
    """The tests that an earlier attempt ran."""
    names: Collection[str] = ()
    """A test that failed before must pass now if it uses one of these, and none of `not_yet`."""
    not_yet: Collection[str] = ()

    def unmet_in(self, trial: Trial) -> list[Failure]:
        # Lint that failed before cannot be told apart from lint that the change brought.
        faults = [
            Failure(command_called(name), "project", last_words(output), output)
            for name, output in trial.faults.items()
            if not (name == "lint" and name in self.before.faults)
        ]
        if trial.tests is None:
            return faults or list(self._fewer_tests(trial))
        return [*faults, *self._failed(trial.tests), *self._silenced(trial.tests, trial.rewritten)]

    def _failed(self, tests: Collection[TestResult]) -> Iterator[Failure]:
        failed_before = set(self.before.named("failed"))
        passed_before = set(self.before.named("passed"))
        could_not_load = {
            test.file
            for test in self.before.tests or ()
            if test.state == "failed" and test.is_a_file
        }
        for test in (test for test in tests if test.state == "failed"):
            is_old = test.name in failed_before or (
                test.name not in passed_before and bool(test.file) and test.file in could_not_load
            )
            if is_in(test, self.generated):
                yield Failure(test.name, "tester", test.message, test.detail)
            elif not is_old or self._is_due(test):
                yield Failure(test.name, "project", test.message, test.detail)

    def _silenced(
        self, tests: Collection[TestResult], rewritten: Collection[str]
    ) -> Iterator[Failure]:
        """A test that is skipped or gone no longer fails, and is no better for that."""
        ran = {test.name for test in tests if test.state != "skipped"}
        unloaded = {test.file for test in tests if test.state == "failed" and test.is_a_file}
        passed = [
            test
            for test in self.before.tests or ()
            if test.state == "passed" and not is_in(test, rewritten)
        ]
        for test in {test.name: test for test in [*passed, *self.must_run]}.values():
            if test.name not in ran and test.file not in unloaded:
                reason = "it ran before, and now does not"
                yield Failure(test.name, "project", reason, reason)

    def _fewer_tests(self, trial: Trial) -> Iterator[Failure]:
        """Without a report, a count is all that shows a test command that was hollowed out."""
        if (trial.counted or 0) < (
            before := self.before.counted or len(self.before.named("passed"))
        ):
            reason = f"it passed {before} test(s) before, and now runs fewer"
            yield Failure(command_called("test"), "project", reason, reason)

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
