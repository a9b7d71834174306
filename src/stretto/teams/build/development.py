"""One task, from its brief to the trunk: write, test, review, repair and merge."""

import asyncio
from dataclasses import dataclass, field, replace
from typing import Literal

from stretto import Key, Rejected, Step, StrettoError, ask, context
from stretto.teams.build.agents.edits import Draft
from stretto.teams.build.agents.reviewer import change_of
from stretto.teams.build.agents.tester import Tests
from stretto.teams.build.agents.writers import Unwritten
from stretto.teams.build.assignment import Assignment
from stretto.teams.build.attempts import Attempt
from stretto.teams.build.crew import Crew
from stretto.teams.build.integrator import Trunk
from stretto.teams.build.referee import Referee
from stretto.teams.build.report import TaskReport
from stretto.teams.build.tasks import Task
from stretto.workspace.snapshot import Files

CODER_TEMPERATURE = 0.2
FRESH_TRIES_A_ROUND = 2


@dataclass(frozen=True)
class Progress:
    report: TaskReport
    files: Files = field(default_factory=dict)


def progress_of(task: Task) -> Key[Progress]:
    """Where a task's failures and findings are on the board."""
    return Key(f"task/{task.id}", Progress)


class _Coding(Step[None, Draft]):
    """A step of its own, so that if every try is refused, a resume sets aside only those tries."""

    def __init__(self, assignment: Assignment) -> None:
        super().__init__("code")
        self._assignment = assignment

    async def perform(self, _: None, /) -> Draft:
        return await self._assignment.code(CODER_TEMPERATURE)


class Development:
    _referee: Referee

    def __init__(self, crew: Crew, task: Task) -> None:
        self._crew, self._task, self._report = crew, task, TaskReport(task=task)

    @property
    def _assignment(self) -> Assignment:
        return self._referee.assignment

    async def run(self) -> TaskReport:
        integrator = self._crew.integrator
        first = await self._write_code_and_tests(await integrator.trunk())
        attempt = await self._assess(first, "the coder")
        is_first_pass = not attempt.failures and attempt.draft == first.draft
        self._report = replace(self._report, first_pass=is_first_pass)
        # It ends, because a merge is turned back only after another task's has gone in.
        while True:
            attempt = await self._polish(await self._repair(attempt))
            tested = await self._assignment.examiner.is_tested(attempt)
            later = await integrator.merge(self._assignment.trunk, attempt.files, attempt.trial)
            if later is None:
                state: Literal["merged", "accepted"] = "merged" if attempt.is_done else "accepted"
                self._report = replace(self._report, state=state, tested=tested)
                return await self._post(attempt)
            attempt = await self._move_to(later, attempt.draft)

    async def _write_code_and_tests(self, trunk: Trunk) -> Attempt:
        assignment = await self._assign(trunk, Tests())
        async with asyncio.TaskGroup() as group:
            code = group.create_task(_Coding(assignment)(None))
            tests = await assignment.tester.write(assignment.examples)
        if tests.quoted:
            assignment = await self._assign(trunk, tests)
        self._referee = Referee(assignment, tests)
        return await self._referee.examine(code.result())

    async def _move_to(self, trunk: Trunk, draft: Draft) -> Attempt:
        """Carry the work over to a later trunk, or redo it there if it conflicts."""
        before = self._referee
        assignment = await self._assign(trunk, before.tests)
        tests = assignment.tester.moved_aside(before.tests)
        self._referee = Referee(assignment, tests, before.overruled)
        merge = assignment.project.merged
        if (
            files := await asyncio.to_thread(merge, before.assignment.project, draft.files)
        ) is None:
            who, draft = "the coder, after a conflict", await _Coding(assignment)(None)
        else:
            who, draft = "the merge, which was rolled back", replace(draft, files=files)
        return await self._assess(await self._referee.examine(draft), who)

    async def _assign(self, trunk: Trunk, tests: Tests) -> Assignment:
        return await asyncio.to_thread(Assignment, self._crew, self._task, trunk, tests.quoted)

    async def _assess(self, attempt: Attempt, who: str) -> Attempt:
        """Settle any dispute over its tests, and have code that passes them reviewed."""
        await self._post(attempt)
        attempt = await self._referee.settle(attempt)
        if not attempt.failures:
            review = await self._crew.reviewer(
                change_of(attempt.draft.files, self._assignment.project)
            )
            if unread := [entry for entry in review.coverage if entry.state == "failed"]:
                raise StrettoError(f"{unread[0].file} was not reviewed, as {unread[0].reason}")
            attempt = replace(attempt, findings=review.findings)
        self._tried(who, attempt.result)
        return attempt

    async def _repair(self, attempt: Attempt) -> Attempt:
        """Gives an attempt that is done, or that a person has accepted."""
        advice = ""
        while True:
            attempt, trouble = await self._fix_in_rounds(attempt, advice)
            if not trouble:
                return attempt
            await self._post(attempt)
            heading = f"Task {self._task.id} ({self._task.description}) is not done: {trouble}."
            question = "\n- ".join([f"{heading} What was tried:", *self._report.tried])
            choices = Literal["continue", "advise", "accept", "fail"]
            match "fail" if self._crew.order.yes else await ask(question, choices):
                case "advise":
                    advice = await ask("What should the fixer know?", str)
                case "accept" if attempt.trial.was_run:
                    return attempt
                case "accept" | "fail":
                    raise Rejected(f"{trouble}. The best attempt: {attempt.result}")

    async def _fix_in_rounds(self, attempt: Attempt, advice: str) -> tuple[Attempt, str | None]:
        """The best attempt, and why it is not done."""
        best, seen, rounds = attempt, [attempt.files], self._crew.order.rounds
        for _ in range(rounds):
            if attempt.is_done:
                break
            self._report = replace(self._report, rounds=self._report.rounds + 1)
            is_afresh = attempt.failures and self._assignment.fixer_starts_afresh
            tries: list[Attempt] = []
            for _ in range(FRESH_TRIES_A_ROUND if is_afresh else 1):
                tries.append(await self._fix(attempt, advice, "critical", "high"))
                if not tries[-1].failures:
                    break
            attempt = min(reversed(tries), key=lambda each: each.shortfall)
            best = attempt if attempt.is_done else min(best, attempt, key=lambda a: a.shortfall)
            if not attempt.is_done and all(each.files in seen for each in tries):
                return best, "the fixer came back to code that had failed before"
            seen += [each.files for each in tries]
        return best, None if best.is_done else f"it reached its limit of {rounds} round(s)"

    async def _polish(self, attempt: Attempt) -> Attempt:
        """One batch for the medium findings, kept only if it does no harm."""
        if not (attempt.is_done and (medium := attempt.findings_of("medium"))):
            return attempt
        if not (draft := await self._fixed(attempt, "", "medium")):
            return attempt
        polished = await self._referee.examine(draft)
        if polished.failures:  # No dispute: a test that passed outranks a medium finding.
            self._tried("the fixer, on medium findings (dropped)", polished.result)
            return attempt
        polished = await self._assess(polished, "the fixer, on medium findings")
        is_better = polished.is_done and len(polished.findings_of("medium")) < len(medium)
        return polished if is_better else attempt

    async def _fix(self, attempt: Attempt, advice: str, *severities: str) -> Attempt:
        draft = await self._fixed(attempt, advice, *severities)
        return (
            await self._assess(await self._referee.examine(draft), "the fixer")
            if draft
            else attempt
        )

    async def _fixed(self, attempt: Attempt, advice: str, *severities: str) -> Draft | None:
        """The fixer's draft, if it has a usable one that differs."""
        await self._post(attempt)
        progress = await context().board.get(progress_of(self._task))
        assert progress is not None
        try:
            draft = await self._assignment.fix(attempt, progress.report, severities, advice)
        except Unwritten as error:
            self._tried("the fixer", str(error))
            return None
        if draft.files == attempt.draft.files:
            self._tried("the fixer", "no change")
            return None
        return draft

    def _tried(self, who: str, result: str) -> None:
        self._report = replace(self._report, tried=(*self._report.tried, f"{who}: {result}"))

    async def _post(self, attempt: Attempt) -> TaskReport:
        report = replace(
            self._report,
            failures=attempt.failures,
            findings=attempt.findings,
            overruled=self._referee.overruled,
            notes=attempt.draft.notes,
        )
        progress = Progress(report, attempt.files)
        await context().board.update(progress_of(self._task), lambda _: progress, default=progress)
        return report
