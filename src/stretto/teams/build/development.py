"""Takes one task from its brief to the trunk: write, test, review, repair and merge."""

import asyncio
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Literal

from stretto import Key, Rejected, Step, ask, context
from stretto.teams.build.assignment import Assignment, BuildContext
from stretto.teams.build.coder import NoUsableEdits
from stretto.teams.build.integrator import Trunk
from stretto.teams.build.referee import Referee
from stretto.teams.build.report import (
    Failure,
    Task,
    TaskReport,
    TestEdit,
)
from stretto.teams.build.reviewer import Submission
from stretto.teams.build.signoff import SignOff
from stretto.teams.build.tester import Tests
from stretto.teams.build.verifier import TaskAttempt
from stretto.teams.review import Finding
from stretto.workspace.edits import Draft, is_test
from stretto.workspace.snapshot import Files

_CODER_TEMPERATURE = 0.2
_FRESH_TRIES_A_ROUND = 2
_MAX_DIFF_IN_A_QUESTION = 20_000


@dataclass(frozen=True)
class Progress:
    report: TaskReport
    files: Files = field(default_factory=dict)
    test_edits: tuple[TestEdit, ...] = ()
    """Those that were approved."""
    message: str = ""
    """The reviewer's, for the commit."""


def progress_of(task: Task) -> Key[Progress]:
    """Where a task's failures and findings are on the board."""
    return Key(f"task/{task.id}", Progress)


class Development:
    """The state of one task, from its first draft until it is merged or fails."""

    _referee: Referee

    def __init__(self, build: BuildContext, task: Task) -> None:
        self._build, self._task, self._report = build, task, TaskReport(task=task)
        self._sign_off = SignOff(build.order)
        self._is_reviewed = build.reviews_each_task
        self._new_tests: Files | None = None
        """In the final review: the files of tests that the tasks added, as they first were."""
        self._messages: list[tuple[Files, str]] = []

    @property
    def _assignment(self) -> Assignment:
        return self._referee.assignment

    async def run(self) -> Progress:
        first = await self._write_code_and_tests(await self._build.integrator.trunk())
        attempt = await self._assess(first, "the coder")
        is_first_pass = not attempt.failures and attempt.draft == first.draft
        self._report = replace(self._report, first_pass=is_first_pass)
        return await self._finish(attempt)

    async def review(self, merged: Sequence[Progress]) -> Progress:
        """The final review: of what the tasks have merged, as one change."""
        base, reports = self._build.base, [each.report for each in merged]
        self._is_reviewed, self._new_tests = True, {}
        for each in reversed(merged):
            self._new_tests |= {
                p: t for p, t in each.files.items() if is_test(p) and not base.has(p)
            }
        self._report = replace(self._report, advice=tuple(a for r in reports for a in r.advice))
        trunk = await self._build.integrator.trunk()
        self._referee = self._referee_of(await self._assign(trunk, Tests()), Tests())
        draft = Draft({}, wrong_tests=tuple(text for r in reports for text in r.wrong_tests))
        attempt = TaskAttempt(draft=draft, tests={}, test_run=trunk.test_run, failures=())
        return await self._finish(await self._assess(attempt, "the tasks together"))

    async def _finish(self, attempt: TaskAttempt) -> Progress:
        integrator, is_final = self._build.integrator, self._new_tests is not None
        # It ends, because a merge is turned back only after another task's has gone in.
        while True:
            attempt = await self._polish(await self._repair(attempt))
            tested = None if is_final else await self._assignment.verifier.is_tested(attempt)
            later = await integrator.merge(self._assignment.trunk, attempt.files, attempt.test_run)
            if later is None:
                state: Literal["merged", "accepted"] = "merged" if attempt.is_done else "accepted"
                self._report = replace(self._report, state=state, tested=tested)
                return await self._publish(attempt)
            attempt = await self._move_to(later, attempt.draft)

    async def _write_code_and_tests(self, trunk: Trunk) -> TaskAttempt:
        assignment = await self._assign(trunk, Tests())
        async with asyncio.TaskGroup() as group:
            code = group.create_task(_Coding(assignment)(None))
            tests = await assignment.tester.write(assignment.examples)
        if tests.quoted:
            assignment = await self._assign(trunk, tests)
        self._referee = self._referee_of(assignment, tests)
        return await self._referee.verify(code.result())

    async def _move_to(self, trunk: Trunk, draft: Draft) -> TaskAttempt:
        """Carry the work over to a later trunk, or redo it there if it conflicts."""
        before = self._referee
        assignment = await self._assign(trunk, before.tests)
        self._referee = self._referee_of(assignment, before.tests)
        self._referee.overruled = before.overruled
        merge = assignment.project.merged
        files = await asyncio.to_thread(merge, before.assignment.project, draft.files)
        if files is None:
            who, draft = "the coder, after a conflict", await _Coding(assignment)(None)
        else:
            who, draft = "the merge, which was rolled back", replace(draft, files=files)
        return await self._assess(await self._referee.verify(draft), who)

    async def _assign(self, trunk: Trunk, tests: Tests) -> Assignment:
        advice = self._report.advice
        return await asyncio.to_thread(
            Assignment, self._build, self._task, trunk, tests.quoted, advice
        )

    def _referee_of(self, assignment: Assignment, tests: Tests) -> Referee:
        return Referee(assignment, tests, self._build.reviewer.role)

    async def _assess(self, attempt: TaskAttempt, who: str) -> TaskAttempt:
        """Settle any dispute over its tests, and have code that passes them reviewed."""
        await self._publish(attempt)
        if reason := attempt.draft.blocked:
            blocked = Failure("the work", "project", f"it is blocked: {reason}", reason)
            self._record_try(who, "blocked")
            return replace(attempt, failures=(blocked, *attempt.failures))
        attempt = await self._referee.compare(await self._referee.settle(attempt))
        if self._is_reviewed and not attempt.failures:
            attempt = replace(attempt, findings=tuple(await self._reviewed(attempt)))
        self._record_try(who, attempt.result)
        return attempt

    async def _reviewed(self, attempt: TaskAttempt) -> list[Finding]:
        """The review's findings, with one for each edit of a test that is refused."""
        reviewer, project = self._build.reviewer, self._assignment.project
        before = project if self._new_tests is None else self._build.base
        after = project.plus(attempt.files)
        edits = await asyncio.to_thread(reviewer.test_edits, before, after)
        if self._new_tests:  # One task may have weakened the tests of another.
            as_written = after.plus(self._new_tests)
            edits += await asyncio.to_thread(reviewer.test_edits, as_written, after)
        submission = Submission(
            before=before,
            after=after,
            draft=attempt.draft,
            generated=attempt.tests,
            test_edits=self._sign_off.pending(edits),
        )
        review = await reviewer.review(self._assignment.briefs[reviewer.role], submission)
        self._messages.append((attempt.files, review.message))
        return [*review.findings, *await self._sign_off.refusals(submission, review)]

    async def _repair(self, attempt: TaskAttempt) -> TaskAttempt:
        """Gives an attempt that is done, or that a person has accepted."""
        rounds = 0 if attempt.draft.blocked else self._build.order.rounds
        while True:
            attempt, trouble = await self._fix_in_rounds(attempt, rounds)
            if not trouble:
                return attempt
            await self._publish(attempt)
            match "fail" if self._build.order.yes else await self._ask_what_next(attempt, trouble):
                case "advise":
                    await self._take_advice(await ask("What should the team know?", str))
                case "accept" if attempt.test_run.was_run:
                    return attempt
                case "accept" | "fail":
                    best = "" if attempt.draft.blocked else f". The best attempt: {attempt.result}"
                    raise Rejected(f"{trouble}{best}")
            rounds = max(self._build.order.rounds, 1)

    async def _ask_what_next(self, attempt: TaskAttempt, trouble: str) -> str:
        task, draft, project = self._task, attempt.draft, self._assignment.project
        before = project if self._new_tests is None else self._build.base
        diff = await self._assignment.diff(
            before, project.plus(attempt.files), _MAX_DIFF_IN_A_QUESTION
        )
        lists = {
            "What was tried": self._report.tried,
            "Tests that are said to be wrong": draft.wrong_tests,
            "Remarks": [draft.remarks] if draft.remarks else [],
        }
        parts = [
            f"The diff so far:\n{diff}" if diff else "Nothing is changed so far.",
            f"{task.title} ({task.description}) is not done: {trouble.removesuffix('.')}.",
            *("\n- ".join([f"{title}:", *items]) for title, items in lists.items() if items),
        ]
        return await ask("\n".join(parts), Literal["continue", "advise", "accept", "fail"])

    async def _take_advice(self, advice: str) -> None:
        """It binds the fixer, the tester and the reviewer from here on."""
        self._report = replace(self._report, advice=(*self._report.advice, advice))
        self._referee.reconsider(await self._assign(self._assignment.trunk, self._referee.tests))
        self._sign_off.reconsider()

    async def _fix_in_rounds(
        self, attempt: TaskAttempt, rounds: int
    ) -> tuple[TaskAttempt, str | None]:
        """The best attempt, and why it is not done."""
        best, seen = attempt, [attempt.files]
        for _ in range(rounds):
            if attempt.is_done:
                break
            self._report = replace(self._report, rounds=self._report.rounds + 1)
            is_afresh = attempt.failures and self._assignment.fixer_starts_afresh
            tries: list[TaskAttempt] = []
            for _ in range(_FRESH_TRIES_A_ROUND if is_afresh else 1):
                tries.append(await self._fix(attempt))
                if not tries[-1].failures:
                    break
            attempt = min(reversed(tries), key=lambda each: each.rank)
            if attempt.draft.blocked:
                best = attempt
                break
            is_new_best = attempt.is_done or best.draft.blocked or attempt.files == best.files
            best = attempt if is_new_best else min(best, attempt, key=lambda a: a.rank)
            if not attempt.is_done and all(each.files in seen for each in tries):
                return best, "the fixer came back to code that had failed before"
            seen += [each.files for each in tries]
        if best.draft.blocked:
            return best, best.failures[0].message
        return best, None if best.is_done else f"it reached its limit of {rounds} round(s)"

    async def _polish(self, attempt: TaskAttempt) -> TaskAttempt:
        """One batch for the medium findings, kept only if it does no harm."""
        if not (attempt.is_done and (medium := attempt.findings_of("medium"))):
            return attempt
        # A function's size alone is not worth a round, and to split it would widen the change.
        if all((finding.rule or "").startswith("lizard/") for finding in medium):
            return attempt
        draft = await self._fixer_draft(attempt, "medium")
        if not draft or draft.blocked or draft.files == attempt.draft.files:
            return attempt
        polished = await self._referee.verify(draft)
        if polished.failures:  # No dispute: a test that passed outranks a medium finding.
            self._record_try("the fixer, on medium findings (dropped)", polished.result)
            return attempt
        polished = await self._assess(polished, "the fixer, on medium findings")
        is_better = polished.is_done and len(polished.findings_of("medium")) < len(medium)
        return polished if is_better else attempt

    async def _fix(self, attempt: TaskAttempt) -> TaskAttempt:
        if not (draft := await self._fixer_draft(attempt, "critical", "high")):
            return attempt
        # Even with no edit, what the fixer or a person has said may change a ruling.
        is_same = draft.files == attempt.draft.files
        if is_same and draft == attempt.draft and not (self._report.advice or draft.blocked):
            self._record_try("the fixer", "no change")
            return attempt
        if is_same and not attempt.failures:
            return await self._assess(replace(attempt, draft=draft, findings=()), "the fixer")
        return await self._assess(await self._referee.verify(draft), "the fixer")

    async def _fixer_draft(self, attempt: TaskAttempt, *severities: str) -> Draft | None:
        """The fixer's draft, if it has a usable one."""
        await self._publish(attempt)
        progress = await context().board.get(progress_of(self._task))
        assert progress is not None
        try:
            return await self._assignment.fix(attempt, progress.report, severities)
        except NoUsableEdits as error:
            self._record_try("the fixer", str(error))
            return None

    def _record_try(self, who: str, result: str) -> None:
        self._report = replace(self._report, tried=(*self._report.tried, f"{who}: {result}"))

    async def _publish(self, attempt: TaskAttempt) -> Progress:
        report = replace(
            self._report,
            failures=attempt.failures,
            findings=attempt.findings,
            overruled=self._referee.overruled,
            disagreements=attempt.disagreements,
            notes=attempt.draft.notes,
            wrong_tests=attempt.draft.wrong_tests,
        )
        message = next((text for of, text in reversed(self._messages) if of == attempt.files), "")
        progress = Progress(report, attempt.files, tuple(self._sign_off.approved), message)
        await context().board.update(progress_of(self._task), lambda _: progress, default=progress)
        return progress


class _Coding(Step[None, Draft]):
    """A step of its own, so that if every try is refused, a resume repeats only those tries."""

    def __init__(self, assignment: Assignment) -> None:
        super().__init__("code")
        self._assignment = assignment

    async def perform(self, _: None, /) -> Draft:
        return await self._assignment.code(_CODER_TEMPERATURE)
