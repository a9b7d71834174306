"""One task, from its brief to the trunk: write, test, review, repair and merge."""

import asyncio
from dataclasses import dataclass, field, replace
from typing import Literal

from stretto import Key, Rejected, ask, context
from stretto.teams.build.agents.edits import Draft
from stretto.teams.build.agents.examples import Case
from stretto.teams.build.agents.reviewer import change_of
from stretto.teams.build.agents.tester import Tests
from stretto.teams.build.agents.writers import Unwritten
from stretto.teams.build.assignment import Assignment
from stretto.teams.build.attempts import Attempt
from stretto.teams.build.crew import Crew
from stretto.teams.build.disputes import overrule
from stretto.teams.build.integrator import Trunk
from stretto.teams.build.report import TaskReport
from stretto.teams.build.repository.clone import Files
from stretto.teams.build.tasks import Task
from stretto.teams.review.filetypes import kind_of

CODER_TEMPERATURE, RIVAL_TEMPERATURE = 0.2, 0.4
MAX_RIVALS = 2
FRESH_TRIES_A_ROUND = 2
MAX_MERGES = 4


@dataclass(frozen=True)
class Progress:
    report: TaskReport
    files: Files = field(default_factory=dict)


def progress_of(task: Task) -> Key[Progress]:
    """Where a task's failures and findings are on the board."""
    return Key(f"task/{task.id}", Progress)


class Development:
    _assignment: Assignment

    def __init__(self, crew: Crew, task: Task) -> None:
        self._crew, self._task = crew, task
        self._report, self._tests = TaskReport(task=task), Tests()
        self._history: list[Attempt] = []
        self._rechecked: set[str] = set()
        self._has_rivals = False
        self._quoted: tuple[Case, ...] = ()

    async def run(self) -> TaskReport:
        await self._start_from(await self._crew.integrator.trunk())
        draft = await self._write_code_and_tests()
        first = await self._examine(draft)
        attempt = await self._assess(first, "the coder")
        is_first_pass = not attempt.failures and attempt.draft == first.draft
        self._report = replace(self._report, first_pass=is_first_pass)
        for _ in range(MAX_MERGES):
            attempt = await self._repair(attempt)
            changes = attempt.draft.files | attempt.tests
            tested = await self._assignment.examiner.is_tested(attempt)
            start = self._assignment.trunk
            if later := await self._crew.integrator.merge(start, changes, attempt.trial):
                attempt = await self._move_to(later, attempt.draft)
                continue
            state: Literal["merged", "accepted"] = "merged" if attempt.is_done else "accepted"
            self._report = replace(self._report, state=state, tested=tested)
            return await self._post(attempt)
        raise Rejected(f"it could not be merged in {MAX_MERGES} tries, as the trunk kept changing")

    async def _start_from(self, trunk: Trunk) -> None:
        self._assignment = await asyncio.to_thread(
            Assignment, self._crew, self._task, trunk, self._quoted
        )
        self._history = []

    async def _move_to(self, trunk: Trunk, draft: Draft) -> Attempt:
        """Carry the work over to a later trunk, or redo it there if it conflicts."""
        before = self._assignment.project
        await self._start_from(trunk)
        self._tests = self._assignment.tester.moved_aside(self._tests)
        files = await asyncio.to_thread(self._assignment.project.merged, before, draft.files)
        if files is None:
            who, draft = (
                "the coder, after a conflict",
                await self._assignment.code(CODER_TEMPERATURE),
            )
        else:
            who, draft = "the merge, which was rolled back", replace(draft, files=files)
        return await self._assess(await self._examine(draft), who)

    async def _write_code_and_tests(self) -> Draft:
        assignment = self._assignment
        async with asyncio.TaskGroup() as group:
            code = group.create_task(assignment.code(CODER_TEMPERATURE))
            if any(kind_of(path) == "code" for path in self._task.files):
                self._tests = await assignment.tester.write(assignment.examples)
        if self._tests.quoted:
            self._quoted = self._tests.quoted
            await self._start_from(assignment.trunk)
        return code.result()

    async def _examine(self, draft: Draft) -> Attempt:
        attempt = await self._assignment.examiner.examine(draft, self._tests.files, self._history)
        self._history.append(attempt)
        return attempt

    async def _assess(self, attempt: Attempt, who: str) -> Attempt:
        """Settle any dispute over its tests, and have code that passes them reviewed."""
        if attempt.failures and attempt.is_sound:
            attempt = await self._settle(attempt)
        if not attempt.failures:
            change = change_of(attempt.draft.files, self._assignment.project)
            attempt = replace(attempt, findings=(await self._crew.reviewer(change)).findings)
        self._report = replace(
            self._report, tried=(*self._report.tried, f"{who}: {_result_of(attempt)}")
        )
        await self._post(attempt)
        return attempt

    async def _settle(self, attempt: Attempt) -> Attempt:
        tester, conceded = self._assignment.tester, set[str]()
        is_small = self._crew.tester.profile.small
        if is_small:
            attempt = await self._best_of_rivals(attempt)
        elif unread := [f for f in attempt.failures if f.name not in self._rechecked]:
            self._rechecked.update(failure.name for failure in unread)
            conceded = await tester.concede(self._tests, unread)
        lost = {
            failure: ruling
            for failure in attempt.failures
            if (
                ruling := await overrule(
                    failure, self._history, conceded=conceded, by_implementations=is_small
                )
            )
        }
        if not lost:
            return attempt
        self._report = replace(self._report, overruled=(*self._report.overruled, *lost.values()))
        self._tests = await tester.withdraw(self._tests, lost)
        return await self._examine(attempt.draft)

    async def _best_of_rivals(self, attempt: Attempt) -> Attempt:
        """Further implementations, written without sight of the first or of the tests."""
        best = attempt
        for _ in range(0 if self._has_rivals else MAX_RIVALS):
            try:
                rival = await self._examine(await self._assignment.code(RIVAL_TEMPERATURE))
            except Unwritten:
                continue
            best = min(best, rival, key=lambda each: each.shortfall)
            if not rival.failures or _messages(rival) == _messages(attempt):
                break
        self._has_rivals = True
        return best

    async def _repair(self, attempt: Attempt) -> Attempt:
        """Gives an attempt that is done, or that a person has accepted."""
        advice = ""
        while True:
            attempt, trouble = await self._fix_in_rounds(attempt, advice)
            if not trouble:
                return await self._polish(attempt)
            await self._post(attempt)
            if self._crew.order.yes:
                raise Rejected(f"{trouble}. The best attempt: {_result_of(attempt)}")
            heading = f"Task {self._task.id} ({self._task.description}) is not done: {trouble}."
            question = "\n- ".join([f"{heading} What was tried:", *self._report.tried])
            match await ask(question, Literal["continue", "advise", "accept", "fail"]):
                case "advise":
                    advice = await ask("What should the fixer know?", str)
                case "accept" if attempt.trial.was_run:
                    return attempt
                case "accept" | "fail":
                    raise Rejected(f"{trouble}. The best attempt: {_result_of(attempt)}")

    async def _fix_in_rounds(self, attempt: Attempt, advice: str) -> tuple[Attempt, str | None]:
        """The best attempt, and why it is not done."""
        best, seen, rounds = (
            attempt,
            [(attempt.draft.files, attempt.tests)],
            self._crew.order.rounds,
        )
        for _ in range(rounds):
            if attempt.is_done:
                break
            self._report = replace(self._report, rounds=self._report.rounds + 1)
            is_afresh = attempt.failures and self._assignment.fixer_starts_afresh
            tries: list[Attempt] = []
            while len(tries) < (FRESH_TRIES_A_ROUND if is_afresh else 1):
                tries.append(await self._fix(attempt, advice, "critical", "high"))
                if not tries[-1].failures:
                    break
            attempt = min(reversed(tries), key=lambda each: each.shortfall)
            best = attempt if attempt.is_done else min(best, attempt, key=lambda a: a.shortfall)
            states = [(each.draft.files, each.tests) for each in tries]
            if not attempt.is_done and all(state in seen for state in states):
                return best, "the fixer came back to code that had failed before"
            seen += states
        return best, None if best.is_done else f"it reached its limit of {rounds} round(s)"

    async def _fix(self, attempt: Attempt, advice: str, *severities: str) -> Attempt:
        await self._post(attempt)
        progress = await context().board.get(progress_of(self._task))
        assert progress is not None
        findings = attempt.findings_of(*severities)
        try:
            draft = await self._assignment.fix(attempt, progress.report, findings, advice)
        except Unwritten as error:
            self._report = replace(self._report, tried=(*self._report.tried, f"the fixer: {error}"))
            return attempt
        if draft.files == attempt.draft.files:
            self._report = replace(
                self._report, tried=(*self._report.tried, "the fixer: no change")
            )
            return attempt
        return await self._assess(await self._examine(draft), "the fixer")

    async def _polish(self, attempt: Attempt) -> Attempt:
        """One batch for the medium findings, kept only if it does no harm."""
        if not (medium := attempt.findings_of("medium")):
            return attempt
        report, tests = self._report, self._tests
        polished = await self._fix(attempt, "", "medium")
        is_better = len(polished.findings_of("medium")) < len(medium)
        # A test that passed is not given up for the sake of a medium finding.
        if polished.is_done and is_better and self._tests == tests:
            return polished
        self._report, self._tests = replace(self._report, overruled=report.overruled), tests
        return attempt

    async def _post(self, attempt: Attempt) -> TaskReport:
        report = replace(
            self._report,
            failures=attempt.failures,
            findings=attempt.findings,
            notes=attempt.draft.notes,
        )
        progress = Progress(report, attempt.draft.files | attempt.tests)
        await context().board.update(progress_of(self._task), lambda _: progress, default=progress)
        return report


def _messages(attempt: Attempt) -> list[tuple[str, str]]:
    return [(failure.name, failure.message) for failure in attempt.failures]


def _result_of(attempt: Attempt) -> str:
    problems = [
        f"{f.name} failed ({f.message.partition(chr(10))[0][:200]})" for f in attempt.failures
    ]
    problems += [f"{f.file}:{f.line} is {f.severity}: {f.message}" for f in attempt.blocking]
    more = f", and {len(problems) - 1} more" if len(problems) > 1 else ""
    return f"{problems[0]}{more}" if problems else "passed"
