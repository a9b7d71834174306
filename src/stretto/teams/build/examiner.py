"""Holds a task's drafts against one version of the trunk."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

from stretto import step
from stretto.teams.build.agents.edits import Draft
from stretto.teams.build.attempts import Attempt
from stretto.teams.build.integrator import Candidate, Integrator
from stretto.teams.build.repository.paths import is_test
from stretto.teams.build.trials.bench import Trial, command_called
from stretto.teams.build.trials.dependencies import is_manifest
from stretto.teams.build.trials.failures import Demands, Failure, is_in, last_words
from stretto.teams.build.trials.tidy import Tidier
from stretto.teams.review.filetypes import kind_of
from stretto.workspace.snapshot import Files, Snapshot

_NOT_RUN = Trial(mended={}, faults={}, was_run=False)


@dataclass(frozen=True, kw_only=True)
class Examiner:
    integrator: Integrator
    tidier: Tidier
    project: Snapshot
    demands: Demands
    examples: Files
    """A pytest file of the requirement's examples, if it has any."""
    keeps_examples: bool
    """Whether that file is fit to join the project's own tests."""
    homes: Mapping[str, str]

    async def examine(self, draft: Draft, generated: Files, earlier: Sequence[Attempt]) -> Attempt:
        kept = self.examples if self.keeps_examples else {}
        files = await step(self._tidy, name="tidy")(draft.files | kept | generated)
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
        if generated and trial.faults.keys() - {"set-up"} and failures:
            failures = await self._apportion(failures, files, generated, trial)
        results = list(trial.tests or ())
        if self.examples and not any(is_in(test, self.examples) for test in results):
            apart = await self._try_examples(files)
            failures += Demands(before=_NOT_RUN).unmet_in(apart)
            results += apart.tests or ()
        if not draft.files:
            failures.append(Failure("the draft", "project", "it changes nothing", "It is empty."))
        return Attempt(
            draft=replace(draft, files={path: files[path] for path in draft.files}),
            tests=tests,
            trial=trial,
            failures=tuple({failure.name: failure for failure in failures}.values()),
            own_tests_passed=sum(t.state == "passed" and not is_in(t, generated) for t in results),
        )

    async def is_tested(self, attempt: Attempt) -> bool | None:
        """Whether a new test depends on the task's code. None if the task changed no code."""
        trial, before = attempt.trial, self.demands.before
        code = [path for path, text in attempt.draft.files.items() if text and _is_program(path)]
        if not code:
            return None
        if trial.tests is not None:
            if not (new := set(trial.named("passed")) - set(before.named("passed"))):
                return False
            # Deleted, and not put back as they were, so that the tests of a refactoring count.
            without_the_code = await self._try_out(attempt.files | dict.fromkeys(code))
            return not new <= set(without_the_code.named("passed"))
        if not trial.was_run or trial.faults.keys() - {"lint"} or trial.counted == 0:
            return False
        if (trial.counted or 0) > (before.counted or 0):
            return True
        # Its scripts and settings stay, in case it is one of those that makes the command succeed.
        rest = {path: text for path, text in attempt.files.items() if path not in code}
        return bool((await self._try_out(rest)).faults.keys() & {"build", "test"})

    async def _apportion(
        self, failures: list[Failure], files: Files, generated: Files, trial: Trial
    ) -> list[Failure]:
        """A command's failure is the tester's affair, if it goes away with the tester's file."""
        rest = await self._try_out({p: text for p, text in files.items() if p not in generated})
        theirs = trial.faults.keys() - rest.faults.keys()
        # With no tests at all it may fail for that reason.
        if "test" in self.demands.before.faults and not self.examples:
            theirs |= trial.faults.keys() & {"test"}
        if not theirs:
            return failures
        output, excused = trial.faults[min(theirs)], set(map(command_called, theirs))
        others = [f for f in [*failures, *self.demands.unmet_in(rest)] if f.name not in excused]
        return [*others, Failure(next(iter(generated)), "tester", last_words(output), output)]

    async def _try_out(self, files: Files) -> Trial:
        mend = [path for path, text in files.items() if text]
        return await self.integrator.try_out(Candidate(self.project.files | files, mend))

    async def _try_examples(self, files: Files) -> Trial:
        """By themselves, where the project's own command does not run them."""
        (path,) = self.examples
        return await self.integrator.try_out(
            Candidate(self.project.files | files | self.examples, only=path)
        )

    def _tidy(self, files: Files) -> Files:
        return self.tidier.tidy(files, self.project, self.homes)


def _is_program(path: str) -> bool:
    is_plumbing = is_manifest(path) or is_test(path) or path.lower().endswith("makefile")
    return kind_of(path) == "code" and not is_plumbing
