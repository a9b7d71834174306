"""Takes one task from its brief to the trunk: write, test, review, repair and merge."""

import asyncio
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field, replace
from pathlib import PurePosixPath
from typing import Literal

from stretto import (
    Arbitration,
    Dispute,
    Key,
    Position,
    Rejected,
    Rule,
    Step,
    StrettoError,
    ask,
    context,
)
from stretto.documents.examples import Case, examples_in
from stretto.documents.python import parse
from stretto.teams.build.briefing import (
    Brief,
    Role,
    definition_files,
    describe,
    listing,
    prompt_budget,
)
from stretto.teams.build.coder import NoUsableEdits, Writer
from stretto.teams.build.expectations import Expectations
from stretto.teams.build.integrator import Integrator, Trunk
from stretto.teams.build.order import Order
from stretto.teams.build.report import Decision, Failure, Overruled, Plan, Task, TaskReport
from stretto.teams.build.tester import Tester, Tests, as_tests
from stretto.teams.build.verifier import RuffFixer, TaskAttempt, Verifier
from stretto.teams.review import Change, Finding, Report, SourceFile
from stretto.teams.review.change import Passage
from stretto.teams.review.filetypes import reason_to_skip
from stretto.teams.review.sources.lines import passages_between
from stretto.workspace.edits import Draft, is_module, is_test
from stretto.workspace.results import shortened
from stretto.workspace.snapshot import Files, Snapshot

_CODER_TEMPERATURE = 0.2
_FRESH_TRIES_A_ROUND = 2

_TOPIC = "generated test"
_RIVAL_TEMPERATURE = 0.4
_MAX_RIVALS = 2
_STANDS, _IS_WRONG = "the test stands", "the test is wrong"
_ARBITRATION = Arbitration(
    Rule("the user's own tests and examples outrank it", "user", _TOPIC),
    Rule("no independent implementation passes it", "implementations", _TOPIC),
    Rule("otherwise a test stands", "tester", _TOPIC),
)

_FIXER_TEMPERATURE = 0.3
# Shown its own code, a small model writes it again. It does better on a fresh, varied try.
_FRESH_TRY_TEMPERATURE = 0.8
_MAX_FAILURES_SHOWN = 8


@dataclass(frozen=True, kw_only=True)
class BuildContext:
    """What the tasks of one build share."""

    order: Order
    plan: Plan
    base: Snapshot
    coder: Role
    tester: Role
    fixer: Role
    reviewer: Step[Change, Report]
    integrator: Integrator
    ruff: RuffFixer


@dataclass(frozen=True)
class Progress:
    report: TaskReport
    files: Files = field(default_factory=dict)


def progress_of(task: Task) -> Key[Progress]:
    """Where a task's failures and findings are on the board."""
    return Key(f"task/{task.id}", Progress)


class Assignment:
    """One task on one version of the trunk: what its agents are told, and what they may write.

    The constructor reads the project, and blocks.
    """

    def __init__(
        self, build: BuildContext, task: Task, trunk: Trunk, quoted: Sequence[Case]
    ) -> None:
        self._build, self._task, self.trunk = build, task, trunk
        self.project = build.base.plus(trunk.files)
        self._defined_in = definition_files(self.project)
        if len(modules := [p for p in task.files if is_module(p) and not is_test(p)]) == 1:
            self._defined_in |= dict.fromkeys(task.defines, modules[0])
        commands = build.order.commands
        words = (commands.test or "").split()
        self._test_command_words = {word.removeprefix("./") for word in words}
        self.examples = [*self._examples(), *quoted]
        self._briefs = {
            role: self._brief(role) for role in (build.coder, build.tester, build.fixer)
        }
        self.tester = Tester(
            build.tester,
            task,
            self._briefs[build.tester],
            self.project,
            self._defined_in,
            trunk.test_run.tests or (),
        )
        ready = build.plan.names_ready_with(task)
        self.verifier = Verifier(
            integrator=build.integrator,
            ruff=build.ruff,
            project=self.project,
            expectations=Expectations(
                before=trunk.test_run, names=ready, not_yet=build.plan.names - ready
            ),
            examples=self._example_tests(),
            # Code wrote it, so it knows nothing of the project's lint rules or other frameworks.
            keeps_examples=commands.tests_with_pytest_alone and not commands.lint,
            defined_in=self._defined_in,
        )

    @property
    def fixer_starts_afresh(self) -> bool:
        return self._writer(self._build.fixer).writes_definitions

    async def code(self, temperature: float) -> Draft:
        coder = self._build.coder
        return await self._writer(coder).write(self._briefs[coder], self.project, temperature)

    async def fix(
        self, attempt: TaskAttempt, facts: TaskReport, severities: Collection[str], advice: str
    ) -> Draft:
        """`facts` are the board's. Of their findings, those of these `severities` are fixed."""
        findings = [f for f in facts.findings if f.counts and f.severity in severities]
        fixer = self._build.fixer
        brief, writer = self._briefs[fixer], self._writer(fixer)
        if advice:
            brief = replace(
                brief, decisions=(*brief.decisions, Decision("Note:", advice, "person"))
            )
        if self.fixer_starts_afresh and not findings:
            lines = (f"- {shortened(failure.message, 300)}" for failure in facts.failures[:2])
            brief = replace(brief, material="\n".join(["# Problems of an earlier attempt", *lines]))
            return await writer.write(brief, self.project, _FRESH_TRY_TEMPERATURE)
        current = self.project.plus(attempt.draft.files)
        room = prompt_budget(fixer.profile)
        shown = attempt.draft.files | ({} if findings else attempt.tests)
        material = [
            "# The code as it is now, in place of any version above",
            *(
                listing(p, text, room // len(shown), self._task.defines)
                for p, text in shown.items()
                if text
            ),
            *_problems(facts, findings, room // 3),
        ]
        brief = replace(brief, material="\n".join(material))
        fix = await writer.write(brief, current, _FIXER_TEMPERATURE)
        notes = tuple(dict.fromkeys(attempt.draft.notes + fix.notes))
        return Draft(current.plus(fix.files).changes_since(self.project), notes)

    def _writer(self, role: Role) -> Writer:
        def may_write(path: str) -> bool:
            if path not in self._task.files and path in self._test_command_words:
                return False
            is_asked_for = path in self._task.files and PurePosixPath(path).name in requirement
            return not is_test(path) or (is_asked_for and role is not self._build.fixer)

        requirement = self._build.order.requirement
        elsewhere = {
            name for name, home in self._defined_in.items() if home not in self._task.files
        }
        foreign = (elsewhere | self._build.plan.names) - {*self._task.defines}
        file, *others = self._task.files
        is_one_module = is_module(file) and not (others or is_test(file))
        can_place = is_one_module and parse(self.project.text(file) or "") is not None
        return Writer(role, self._task, may_write, foreign, role.profile.small and can_place)

    def _brief(self, role: Role) -> Brief:
        task, requirement = self._task, self._build.order.requirement
        topic = f"{requirement} {task.description}"
        return Brief(
            project=describe(self.project, topic, task.files, task.defines, role.profile),
            requirement=requirement,
            decisions=self._build.plan.decisions,
            task=None if self._writer(role).writes_definitions else task,
        )

    def _examples(self) -> list[Case]:
        """Those that can first run with this task."""
        plan = self._build.plan
        not_yet = plan.names - plan.names_ready_with(self._task)
        return [
            case
            for case in examples_in(self._build.order.requirement)
            if case.runs_with(self._defined_in) and case.names & {*self._task.defines}
            if not case.names & not_yet
        ]

    def _example_tests(self) -> Files:
        if not self.examples:
            return {}
        cases = {f"test_example_{number}": case for number, case in enumerate(self.examples, 1)}
        return {self.tester.new_path("_examples"): as_tests(cases, self._defined_in)}


@dataclass
class Referee:
    """Decides which is wrong when code meets the requirement but fails a generated test."""

    assignment: Assignment
    tests: Tests
    overruled: tuple[Overruled, ...] = ()
    _history: list[TaskAttempt] = field(default_factory=list)
    _rechecked: set[str] = field(default_factory=set)
    _has_rivals: bool = False

    async def verify(self, draft: Draft) -> TaskAttempt:
        attempt = await self.assignment.verifier.verify(draft, self.tests.files, self._history)
        self._history.append(attempt)
        return attempt

    async def settle(self, attempt: TaskAttempt) -> TaskAttempt:
        """The attempt, or a better one, with its results on the tests that are kept."""
        if not (attempt.failures and attempt.meets_requirement):
            return attempt
        tester, conceded = self.assignment.tester, set[str]()
        if self._distrusts_the_tester:
            attempt = await self._best_of_rivals(attempt)
        elif unread := [
            failure for failure in attempt.failures if failure.name not in self._rechecked
        ]:
            self._rechecked.update(failure.name for failure in unread)
            conceded = await tester.concede(self.tests, unread)
        rulings = {failure: await self._overrule(failure, conceded) for failure in attempt.failures}
        if not (lost := {failure: ruling for failure, ruling in rulings.items() if ruling}):
            return attempt
        self.overruled += tuple(lost.values())
        self.tests = await tester.withdraw(self.tests, lost)
        return await self.verify(attempt.draft)

    @property
    def _distrusts_the_tester(self) -> bool:
        """A small model's second opinion is near chance. What its other code does is evidence."""
        return self.assignment.tester.role.profile.small

    async def _best_of_rivals(self, attempt: TaskAttempt) -> TaskAttempt:
        """Further implementations, written without sight of the first or of the tests."""
        best = attempt
        for _ in range(0 if self._has_rivals else _MAX_RIVALS):
            try:
                rival = await self.verify(await self.assignment.code(_RIVAL_TEMPERATURE))
            except NoUsableEdits:
                continue
            best = min(best, rival, key=lambda each: each.rank)
            if not rival.failures or _messages(rival) == _messages(attempt):
                break
        self._has_rivals = True
        return best

    async def _overrule(self, failure: Failure, conceded: Collection[str]) -> Overruled | None:
        positions = [
            Position("coder", _IS_WRONG),
            Position("tester", _IS_WRONG if failure.name in conceded else _STANDS),
        ]
        passing = [attempt for attempt in self._history if attempt.passes(failure)]
        if passing and all(attempt.fails_a_users_test for attempt in passing):
            positions.append(Position("user", _IS_WRONG))
        if self._distrusts_the_tester and not passing:
            positions.append(Position("implementations", _IS_WRONG))
        ruling = await _ARBITRATION(Dispute(_TOPIC, failure.name, positions))
        if ruling.winner.value == _STANDS:
            return None
        rule = "the tester withdrew it" if failure.name in conceded else ruling.rule
        return Overruled(failure.name, failure.headline, rule)


class Development:
    """The state of one task, from its first draft until it is merged or fails."""

    _referee: Referee

    def __init__(self, build: BuildContext, task: Task) -> None:
        self._build, self._task, self._report = build, task, TaskReport(task=task)

    @property
    def _assignment(self) -> Assignment:
        return self._referee.assignment

    async def run(self) -> TaskReport:
        integrator = self._build.integrator
        first = await self._write_code_and_tests(await integrator.trunk())
        attempt = await self._assess(first, "the coder")
        is_first_pass = not attempt.failures and attempt.draft == first.draft
        self._report = replace(self._report, first_pass=is_first_pass)
        # It ends, because a merge is turned back only after another task's has gone in.
        while True:
            attempt = await self._polish(await self._repair(attempt))
            tested = await self._assignment.verifier.is_tested(attempt)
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
        self._referee = Referee(assignment, tests)
        return await self._referee.verify(code.result())

    async def _move_to(self, trunk: Trunk, draft: Draft) -> TaskAttempt:
        """Carry the work over to a later trunk, or redo it there if it conflicts."""
        before = self._referee
        assignment = await self._assign(trunk, before.tests)
        tests = assignment.tester.moved_aside(before.tests)
        self._referee = Referee(assignment, tests, before.overruled)
        merge = assignment.project.merged
        files = await asyncio.to_thread(merge, before.assignment.project, draft.files)
        if files is None:
            who, draft = "the coder, after a conflict", await _Coding(assignment)(None)
        else:
            who, draft = "the merge, which was rolled back", replace(draft, files=files)
        return await self._assess(await self._referee.verify(draft), who)

    async def _assign(self, trunk: Trunk, tests: Tests) -> Assignment:
        return await asyncio.to_thread(Assignment, self._build, self._task, trunk, tests.quoted)

    async def _assess(self, attempt: TaskAttempt, who: str) -> TaskAttempt:
        """Settle any dispute over its tests, and have code that passes them reviewed."""
        await self._publish(attempt)
        attempt = await self._referee.settle(attempt)
        if not attempt.failures:
            review = await self._build.reviewer(
                _change_of(attempt.draft.files, self._assignment.project)
            )
            if unread := [entry for entry in review.coverage if entry.state == "failed"]:
                raise StrettoError(f"{unread[0].file} was not reviewed, as {unread[0].reason}")
            attempt = replace(attempt, findings=review.findings)
        self._record_try(who, attempt.result)
        return attempt

    async def _repair(self, attempt: TaskAttempt) -> TaskAttempt:
        """Gives an attempt that is done, or that a person has accepted."""
        advice = ""
        while True:
            attempt, trouble = await self._fix_in_rounds(attempt, advice)
            if not trouble:
                return attempt
            await self._publish(attempt)
            heading = f"Task {self._task.id} ({self._task.description}) is not done: {trouble}."
            question = "\n- ".join([f"{heading} What was tried:", *self._report.tried])
            choices = Literal["continue", "advise", "accept", "fail"]
            match "fail" if self._build.order.yes else await ask(question, choices):
                case "advise":
                    advice = await ask("What should the fixer know?", str)
                case "accept" if attempt.test_run.was_run:
                    return attempt
                case "accept" | "fail":
                    raise Rejected(f"{trouble}. The best attempt: {attempt.result}")

    async def _fix_in_rounds(
        self, attempt: TaskAttempt, advice: str
    ) -> tuple[TaskAttempt, str | None]:
        """The best attempt, and why it is not done."""
        best, seen, rounds = attempt, [attempt.files], self._build.order.rounds
        for _ in range(rounds):
            if attempt.is_done:
                break
            self._report = replace(self._report, rounds=self._report.rounds + 1)
            is_afresh = attempt.failures and self._assignment.fixer_starts_afresh
            tries: list[TaskAttempt] = []
            for _ in range(_FRESH_TRIES_A_ROUND if is_afresh else 1):
                tries.append(await self._fix(attempt, advice))
                if not tries[-1].failures:
                    break
            attempt = min(reversed(tries), key=lambda each: each.rank)
            best = attempt if attempt.is_done else min(best, attempt, key=lambda a: a.rank)
            if not attempt.is_done and all(each.files in seen for each in tries):
                return best, "the fixer came back to code that had failed before"
            seen += [each.files for each in tries]
        return best, None if best.is_done else f"it reached its limit of {rounds} round(s)"

    async def _polish(self, attempt: TaskAttempt) -> TaskAttempt:
        """One batch for the medium findings, kept only if it does no harm."""
        if not (attempt.is_done and (medium := attempt.findings_of("medium"))):
            return attempt
        if not (draft := await self._fixer_draft(attempt, "", "medium")):
            return attempt
        polished = await self._referee.verify(draft)
        if polished.failures:  # No dispute: a test that passed outranks a medium finding.
            self._record_try("the fixer, on medium findings (dropped)", polished.result)
            return attempt
        polished = await self._assess(polished, "the fixer, on medium findings")
        is_better = polished.is_done and len(polished.findings_of("medium")) < len(medium)
        return polished if is_better else attempt

    async def _fix(self, attempt: TaskAttempt, advice: str) -> TaskAttempt:
        if not (draft := await self._fixer_draft(attempt, advice, "critical", "high")):
            return attempt
        return await self._assess(await self._referee.verify(draft), "the fixer")

    async def _fixer_draft(
        self, attempt: TaskAttempt, advice: str, *severities: str
    ) -> Draft | None:
        """The fixer's draft, if it has a usable one that differs."""
        await self._publish(attempt)
        progress = await context().board.get(progress_of(self._task))
        assert progress is not None
        try:
            draft = await self._assignment.fix(attempt, progress.report, severities, advice)
        except NoUsableEdits as error:
            self._record_try("the fixer", str(error))
            return None
        if draft.files == attempt.draft.files:
            self._record_try("the fixer", "no change")
            return None
        return draft

    def _record_try(self, who: str, result: str) -> None:
        self._report = replace(self._report, tried=(*self._report.tried, f"{who}: {result}"))

    async def _publish(self, attempt: TaskAttempt) -> TaskReport:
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


class _Coding(Step[None, Draft]):
    """A step of its own, so that if every try is refused, a resume repeats only those tries."""

    def __init__(self, assignment: Assignment) -> None:
        super().__init__("code")
        self._assignment = assignment

    async def perform(self, _: None, /) -> Draft:
        return await self._assignment.code(_CODER_TEMPERATURE)


def _messages(attempt: TaskAttempt) -> list[tuple[str, str]]:
    return [(failure.name, failure.message) for failure in attempt.failures]


def _problems(facts: TaskReport, findings: list[Finding], room: int) -> list[str]:
    failures = facts.failures[:_MAX_FAILURES_SHOWN]
    return [
        "# Problems",
        *(f"- {f.file}:{f.line} ({f.severity}) {f.message} {f.suggestion}" for f in findings),
        *(f"## {f.name}\n{shortened(f.detail, room // len(failures))}" for f in failures),
        *(["# What was tried", *facts.tried] if len(facts.tried) > 1 else []),
    ]


def _change_of(files: Files, before: Snapshot) -> Change:
    """For the review team: the lines that a task changed."""
    return Change(
        tuple(
            SourceFile(path, _passages(before.text(path), text), text)
            for path, text in files.items()
            if text and not reason_to_skip(path)
        )
    )


def _passages(before: str | None, after: str) -> tuple[Passage, ...]:
    return passages_between(before, after) if before else (Passage(1, after),)
