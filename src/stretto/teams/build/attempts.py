"""A draft of a task's code, and what the tools and the tests make of it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

from stretto import step
from stretto.teams.build.agents.edits import Draft
from stretto.teams.build.integrator import Candidate, Integrator
from stretto.teams.build.repository.clone import Files
from stretto.teams.build.repository.snapshot import Snapshot
from stretto.teams.build.trials.bench import Trial, command_called
from stretto.teams.build.trials.dependencies import is_manifest
from stretto.teams.build.trials.failures import Demands, Failure, is_in, last_words
from stretto.teams.build.trials.tidy import Tidier
from stretto.teams.review import Finding
from stretto.teams.review.filetypes import kind_of

_TEST_COMMAND = command_called("test")
_NOT_RUN = Trial(mended={}, faults={}, was_run=False)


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


@dataclass(frozen=True, kw_only=True)
class Examiner:
    """Holds a task's drafts against one version of the trunk."""

    integrator: Integrator
    tidier: Tidier
    project: Snapshot
    demands: Demands
    examples: Files
    homes: Mapping[str, str]

    async def examine(self, draft: Draft, generated: Files, earlier: Sequence[Attempt]) -> Attempt:
        files = await step(self._tidy, name="tidy")(draft.files | self.examples | generated)
        if refused := await self.integrator.unapproved(self.project, self.project.plus(files)):
            return Attempt(draft=draft, tests={}, trial=_NOT_RUN, failures=tuple(refused))
        trial = await self._try_out(files)
        files |= trial.mended
        tests = {path: text for path, text in files.items() if path not in draft.files}
        must_run = [
            test
            for attempt in earlier
            if attempt.tests == tests
            for test in attempt.trial.tests or ()
            if test.state != "skipped" and not test.is_a_file
        ]
        failures = replace(self.demands, generated=generated, must_run=must_run).unmet_in(trial)
        if generated and "test" in trial.faults:
            failures = await self._apportion(failures, files, generated, trial.faults["test"])
        if not draft.files:
            failures.append(Failure("the draft", "project", "it changes nothing", "It is empty."))
        passed = [test for test in trial.tests or () if test.state == "passed"]
        return Attempt(
            draft=replace(draft, files={path: files[path] for path in draft.files}),
            tests=tests,
            trial=trial,
            failures=tuple(failures),
            own_tests_passed=sum(not is_in(test, generated) for test in passed),
        )

    async def is_tested(self, attempt: Attempt) -> bool:
        """Whether some test ran on the task's code. A command that merely exits 0 shows nothing."""
        trial, before = attempt.trial, self.demands.before
        if trial.tests is not None:
            return bool(set(trial.named("passed")) - set(before.named("passed")))
        if not trial.was_run or trial.faults.keys() - {"lint"} or trial.counted == 0:
            return False
        if (trial.counted or 0) > (before.counted or 0):
            return True
        # With its scripts and settings, in case it is one of those that makes the command succeed.
        plumbing = {p: text for p, text in attempt.draft.files.items() if not _is_program(p)}
        without_the_code = await self._try_out(attempt.tests | plumbing)
        return bool(without_the_code.faults.keys() & {"build", "test"})

    async def _apportion(
        self, failures: list[Failure], files: Files, generated: Files, output: str
    ) -> list[Failure]:
        """A command that fails as a whole is run again without the generated tests."""
        rest = await self._try_out({p: text for p, text in files.items() if p not in generated})
        if "test" in rest.faults and ("test" not in self.demands.before.faults or self.examples):
            return failures
        others = [fault for fault in self.demands.unmet_in(rest) if fault.name != _TEST_COMMAND]
        return [*others, Failure(next(iter(generated)), "tester", last_words(output), output)]

    async def _try_out(self, files: Files) -> Trial:
        mend = [path for path, text in files.items() if text]
        return await self.integrator.try_out(Candidate(self.project.files | files, mend))

    def _tidy(self, files: Files) -> Files:
        return self.tidier.tidy(files, self.project, self.homes)


def _is_program(path: str) -> bool:
    return kind_of(path) == "code" and not (is_manifest(path) or path.lower().endswith("makefile"))
