"""A draft of a task's code, and what the tools and the tests make of it."""

from dataclasses import dataclass

from stretto.teams.build.agents.edits import Draft
from stretto.teams.build.trials.bench import Trial, command_called
from stretto.teams.build.trials.failures import Failure
from stretto.teams.review import Finding
from stretto.workspace.snapshot import Files


@dataclass(frozen=True, kw_only=True)
class Attempt:
    draft: Draft
    """The task's own changes to the trunk, without its tests."""
    tests: Files
    trial: Trial
    failures: tuple[Failure, ...]
    own_tests_passed: int = 0
    """Of the project's tests and the requirement's examples."""
    findings: tuple[Finding, ...] = ()

    @property
    def files(self) -> Files:
        return self.draft.files | self.tests

    @property
    def result(self) -> str:
        """In one line."""
        problems = [f"{fault.name} failed ({fault.headline})" for fault in self.failures]
        problems += [f"{f.file}:{f.line} is {f.severity}: {f.message}" for f in self.blocking]
        more = f", and {len(problems) - 1} more" if len(problems) > 1 else ""
        return f"{problems[0]}{more}" if problems else "passed"

    @property
    def is_sound(self) -> bool:
        """Whether it meets all that the user wrote, whatever the generated tests say."""
        return all(failure.owner == "tester" for failure in self.failures)

    @property
    def fails_a_users_test(self) -> bool:
        """As against being unsound for its lint alone."""
        return any(f.owner == "project" and f.name != command_called("lint") for f in self.failures)

    @property
    def blocking(self) -> list[Finding]:
        return self.findings_of("critical", "high")

    @property
    def is_done(self) -> bool:
        return not (self.failures or self.blocking)

    @property
    def shortfall(self) -> tuple[bool, int, int, int]:
        """The best attempt has the least."""
        return not self.is_sound, -self.own_tests_passed, len(self.failures), len(self.blocking)

    def findings_of(self, *severities: str) -> list[Finding]:
        return [f for f in self.findings if f.counts and f.severity in severities]

    def passes(self, failure: Failure) -> bool:
        """Whether it passes a generated test that another attempt failed."""
        if self.trial.tests is not None and failure.name not in self.tests:
            return failure.name in self.trial.named("passed")
        return not self.failures
