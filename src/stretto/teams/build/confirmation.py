"""Runs a new failure again, with the change and without it, before the change is blamed."""

from collections.abc import Awaitable, Callable
from dataclasses import dataclass, replace

from stretto.teams.build.expectations import TestRun, command_name
from stretto.teams.build.runner import TestRequest
from stretto.workspace.results import State
from stretto.workspace.snapshot import Files


@dataclass(frozen=True)
class Confirmation:
    run_tests: Callable[[TestRequest], Awaitable[TestRun]]
    start: Files
    """The version that the change was made to."""
    before: TestRun
    """Its results."""

    async def run(self, request: TestRequest) -> TestRun:
        """A whole run, in which an old test fails only if the change makes it fail.

        A new test gets no second chance: if it fails by chance, it or the new code is at fault.
        """
        test_run = (await self.run_tests(request)).named_as(self.before)
        test_run = replace(test_run, unreliable=self._still_failing(test_run))
        if test_run.tests is None:
            return await self._of_a_command(request, test_run)
        if not (suspects := set(self.before.named("passed")) & set(test_run.failed)):
            return test_run
        again = await self._again(request.files, test_run, suspects, expected="failed")
        by_chance = suspects & set(again.named("passed"))
        recovered = {test.name: test for test in again.tests or () if test.name in by_chance}
        if suspects := suspects - by_chance:
            base = await self._again(self.start, test_run, suspects, expected="passed")
            suspects &= set(base.failed)
        return replace(
            test_run,
            tests=tuple(recovered.get(test.name, test) for test in test_run.tests),
            unreliable=(*test_run.unreliable, *sorted(by_chance | suspects)),
        )

    def _still_failing(self, test_run: TestRun) -> tuple[str, ...]:
        """What was excused for an earlier task, and has not passed since."""
        failing = set(self.before.failed) & set(test_run.failed)
        return tuple(name for name in self.before.unreliable if name in failing)

    async def _again(
        self, files: Files, test_run: TestRun, suspects: set[str], expected: State
    ) -> TestRun:
        """Their files alone can blame the change. Only the whole suite can clear it.

        A test may fail only after others have run, or only when they have not.
        """
        chosen = {test.file for test in test_run.tests or () if test.name in suspects}
        if all(chosen):
            alone = await self.run_tests(TestRequest(files, chosen=tuple(sorted(chosen))))
            if suspects <= set(alone.named(expected)):
                return alone
        return (await self.run_tests(TestRequest(files))).named_as(self.before)

    async def _of_a_command(self, request: TestRequest, test_run: TestRun) -> TestRun:
        """With no results test by test, the command is tried once more, unless it hung."""
        has_exited = "It exited with" in test_run.errors.get("test", "").rpartition("\n")[2]
        if not has_exited or "test" in self.before.errors or self.before.tests is not None:
            return test_run
        again = await self.run_tests(request)
        is_chance = "test" not in again.errors
        return replace(again, unreliable=(command_name("test"),)) if is_chance else test_run
