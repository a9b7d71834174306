"""Takes one task from its brief to the trunk: write, test, review, repair and merge."""

import asyncio
import re
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field, replace
from pathlib import PurePosixPath
from typing import Literal

from stretto import Arbitration, Dispute, Key, Position, Rejected, Rule, Step, ask, context
from stretto.documents.examples import Case, examples_in
from stretto.documents.python import parse
from stretto.teams.build.briefing import Brief, Role, fenced, prompt_budget
from stretto.teams.build.coder import NoUsableEdits, SmallWriter, work_on
from stretto.teams.build.comparison import Comparison
from stretto.teams.build.digest import definition_files, listing
from stretto.teams.build.expectations import Expectations
from stretto.teams.build.integrator import Integrator, Trunk
from stretto.teams.build.order import Order
from stretto.teams.build.report import (
    Decision,
    Failure,
    Overruled,
    Plan,
    Task,
    TaskReport,
    TestEdit,
)
from stretto.teams.build.reviewer import Reviewer, Submission
from stretto.teams.build.signoff import SignOff
from stretto.teams.build.tester import Tester, Tests, as_tests
from stretto.teams.build.toolbox import Toolbox
from stretto.teams.build.verifier import RuffFixer, TaskAttempt, Verifier
from stretto.teams.review import Finding
from stretto.workspace.edits import Draft, is_module, is_test
from stretto.workspace.history import cut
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
_MAX_DIFF_IN_A_QUESTION = 20_000


@dataclass(frozen=True, kw_only=True)
class BuildContext:
    """What the tasks of one build share."""

    order: Order
    plan: Plan
    base: Snapshot
    coder: Role
    tester: Role
    fixer: Role
    reviewer: Reviewer
    integrator: Integrator
    toolbox: Toolbox
    ruff: RuffFixer

    @property
    def reviews_each_task(self) -> bool:
        """If not, all are reviewed as one change. A small model gains nothing from that."""
        return len(self.plan.tasks) == 1 or self.reviewer.role.profile.small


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


class Assignment:
    """One task on one version of the trunk: what its agents are told, and what they may write.

    The constructor reads the project, and blocks.
    """

    def __init__(
        self,
        build: BuildContext,
        task: Task,
        trunk: Trunk,
        quoted: Sequence[Case],
        advice: Sequence[str] = (),
    ) -> None:
        self._build, self._task, self.trunk = build, task, trunk
        self.project = build.base.plus(trunk.files)
        self._defined_in = definition_files(self.project)
        if len(modules := [p for p in task.files if is_module(p) and not is_test(p)]) == 1:
            self._defined_in |= dict.fromkeys(task.defines, modules[0])
        commands = build.order.commands
        self.examples = [*self._examples(), *quoted]
        decisions = (*build.plan.decisions, *map(Decision.of_advice, advice))
        self.briefs = {
            role: self._brief(role, replace(build.plan, decisions=decisions))
            for role in (build.coder, build.tester, build.fixer, build.reviewer.role)
        }
        self.tester = Tester(
            build.tester,
            task,
            self.briefs[build.tester],
            build.toolbox,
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
    def comparison(self) -> Comparison:
        probe = self._build.integrator.probe
        return Comparison(probe, self.project, self._task.defines, self.examples)

    @property
    def fixer_starts_afresh(self) -> bool:
        return self._writes_definitions(self._build.fixer)

    async def code(self, temperature: float) -> Draft:
        coder, toolbox = self._build.coder, self._build.toolbox
        if coder.profile.small:
            return await self._writer(coder).write(self.briefs[coder], self.project, temperature)
        brief = self.briefs[coder]
        if merged := await self.diff(self._build.base, self.project, prompt_budget(coder.profile)):
            brief = replace(brief, material=fenced("# What other tasks have changed", merged))
        copy = toolbox.copy_of(self.project)
        return await work_on(copy, self.project, coder, brief, toolbox, temperature)

    async def fix(
        self, attempt: TaskAttempt, facts: TaskReport, severities: Collection[str]
    ) -> Draft:
        """`facts` are the board's. Of their findings, those of these `severities` are fixed."""
        findings = [f for f in facts.findings if f.counts and f.severity in severities]
        fixer, before = self._build.fixer, attempt.draft
        if self.fixer_starts_afresh and not findings:
            lines = (f"- {shortened(failure.message, 300)}" for failure in facts.failures[:2])
            material = "\n".join(["# Problems of an earlier attempt", *lines])
            brief = replace(self.briefs[fixer], material=material)
            return await self._writer(fixer).write(brief, self.project, _FRESH_TRY_TEMPERATURE)
        problems = _problems(facts, findings, prompt_budget(fixer.profile) // 3)
        if fixer.profile.small:
            fix = await self._fix_by_edits(attempt, problems, with_tests=not findings)
        else:
            fix = await self._fix_with_tools(attempt, problems)
        return replace(
            fix,
            notes=tuple(dict.fromkeys(before.notes + fix.notes)),
            wrong_tests=tuple(dict.fromkeys(before.wrong_tests + fix.wrong_tests)),
        )

    async def diff(self, before: Snapshot, after: Snapshot, limit: int) -> str:
        diffs = await asyncio.to_thread(self._build.toolbox.diff, before, after)
        return cut("".join(diffs.values()), limit)

    async def _fix_with_tools(self, attempt: TaskAttempt, problems: str) -> Draft:
        build, room = self._build, prompt_budget(self._build.fixer.profile)
        is_about_tests = any(failure.owner == "tester" for failure in attempt.failures)
        shown = self.project.plus(attempt.files if is_about_tests else attempt.draft.files)
        material = [
            fenced("# The change so far", await self.diff(build.base, shown, room)),
            *(f"The tester wrote {path}." for path in attempt.tests),
            build.toolbox.masker.prose(problems),
        ]
        brief = replace(self.briefs[build.fixer], material="\n".join(material))
        # In the final review, to restore a file is to undo what the tasks did to it.
        original = self.project if self._task in build.plan.tasks else build.base
        start = self.project.plus(attempt.files)
        copy = build.toolbox.copy_of(start, original, lambda path: path not in attempt.tests)
        fix = await work_on(
            copy, self.project, build.fixer, brief, build.toolbox, _FIXER_TEMPERATURE
        )
        return replace(fix, files={p: t for p, t in fix.files.items() if p not in attempt.tests})

    async def _fix_by_edits(
        self, attempt: TaskAttempt, problems: str, *, with_tests: bool
    ) -> Draft:
        fixer, current = self._build.fixer, self.project.plus(attempt.draft.files)
        shown = attempt.files if with_tests else attempt.draft.files
        room = prompt_budget(fixer.profile) // max(len(shown), 1)
        material = [
            "# The code as it is now, in place of any version above",
            *(listing(p, text, room, self._task.defines) for p, text in shown.items() if text),
            problems,
        ]
        brief = replace(self.briefs[fixer], material="\n".join(material))
        fix = await self._writer(fixer).write(brief, current, _FIXER_TEMPERATURE)
        return replace(fix, files=current.plus(fix.files).changes_since(self.project))

    def _writer(self, role: Role) -> SmallWriter:
        def may_write(path: str) -> bool:
            if path not in self._task.files and path in order.commands.test_words:
                return False
            is_named = PurePosixPath(path).name in order.requirement
            is_asked_for = path in self._task.files and is_named
            return not is_test(path) or (is_asked_for and role is not self._build.fixer)

        order = self._build.order
        elsewhere = {
            name for name, home in self._defined_in.items() if home not in self._task.files
        }
        foreign = (elsewhere | self._build.plan.names) - {*self._task.defines}
        return SmallWriter(role, self._task, may_write, foreign, self._writes_definitions(role))

    def _writes_definitions(self, role: Role) -> bool:
        file, *others = self._task.files
        is_one_module = is_module(file) and not (others or is_test(file))
        return role.profile.small and is_one_module and bool(parse(self.project.text(file) or ""))

    def _brief(self, role: Role, plan: Plan) -> Brief:
        brief = self._build.toolbox.brief(self.project, plan, role, self._task)
        return replace(brief, task=None) if self._writes_definitions(role) else brief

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
    reviewer: Role
    overruled: tuple[Overruled, ...] = ()
    _history: list[TaskAttempt] = field(default_factory=list)
    _rechecked: set[str] = field(default_factory=set)
    _objections: set[str] = field(default_factory=set)
    _rivals: list[Draft] = field(default_factory=list)
    """The independent implementations, other than the one that is being worked on."""
    _rivals_left: int = _MAX_RIVALS
    _has_rivals: bool = False

    async def verify(self, draft: Draft) -> TaskAttempt:
        self.tests = self.assignment.tester.moved_aside(self.tests, draft.files)
        # A draft with other tests of its own need not run those of an earlier one.
        alike = [each for each in self._history if _own_tests(each.draft) == _own_tests(draft)]
        attempt = await self.assignment.verifier.verify(draft, self.tests.files, alike)
        self._history.append(attempt)
        return attempt

    async def settle(self, attempt: TaskAttempt) -> TaskAttempt:
        """The attempt, or a better one, with its results on the tests that are kept."""
        attempt = await self._hear_objections(attempt)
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

    async def compare(self, attempt: TaskAttempt) -> TaskAttempt:
        """With what other implementations that pass the same tests do differently.

        If two of them agree against it, one of those takes its place. That is still no pass.
        """
        comparison, verifier = self.assignment.comparison, self.assignment.verifier
        if attempt.failures or not self._distrusts_the_tester or verifier.is_vouched_for(attempt):
            return attempt
        if not comparison.is_possible(attempt.draft.files):
            return attempt
        others: list[TaskAttempt] = []
        found: list[list[str]] = []
        waiting, may_replace = list(self._rivals), bool(self._rivals_left)
        while waiting or (self._rivals_left and all(found)):
            rival = waiting.pop() if waiting else await self._rival(_FRESH_TRY_TEMPERATURE)
            if rival and not (other := await verifier.verify(rival, self.tests.files, [])).failures:
                others.append(other)
                found.append(await comparison.disagreements(attempt.files, other.files))
        if may_replace and len(others) > 1 and all(found):
            first, second, *_ = others
            if not await comparison.disagreements(first.files, second.files):
                self._rivals = [attempt.draft, second.draft]
                against = await comparison.disagreements(first.files, attempt.files)
                return replace(first, disagreements=tuple(against))
        return replace(attempt, disagreements=tuple(next(filter(None, found), ())))

    async def _rival(self, temperature: float) -> Draft | None:
        """Written without sight of the other implementations, or of the tests."""
        self._rivals_left -= 1
        try:
            self._rivals.append(await self.assignment.code(temperature))
        except NoUsableEdits:
            return None
        return self._rivals[-1]

    def reconsider(self, assignment: Assignment) -> None:
        """A person's advice may show a test to be wrong, so each is open to dispute again."""
        self.assignment = assignment
        self._rechecked.clear()
        self._objections.clear()

    async def _hear_objections(self, attempt: TaskAttempt) -> TaskAttempt:
        """The reviewer rules on what the fixer says against the tester's file, once."""
        names = [*self.tests.files, *(f.name for f in attempt.failures if f.owner == "tester")]
        objections = [
            text
            for text in attempt.draft.wrong_tests
            if text not in self._objections and any(_mentions(text, name) for name in names)
        ]
        if not (objections and attempt.failures) or self.reviewer.profile.small:
            return attempt
        self._objections.update(objections)
        tester, said = self.assignment.tester, (f"The fixer says: {text}" for text in objections)
        wrong = await tester.judge(self.reviewer, "dispute", self.tests, attempt.failures, *said)
        if not (lost := [failure for failure in attempt.failures if failure.name in wrong]):
            return attempt
        rule = "the reviewer agreed with the fixer"
        self.overruled += tuple(Overruled(f.name, f.headline, rule) for f in lost)
        self.tests = await tester.withdraw(self.tests, lost)
        return await self.verify(attempt.draft)

    @property
    def _distrusts_the_tester(self) -> bool:
        """A small model's second opinion is near chance. What its other code does is evidence."""
        return self.assignment.tester.role.profile.small

    async def _best_of_rivals(self, attempt: TaskAttempt) -> TaskAttempt:
        best = attempt
        while self._rivals_left and not self._has_rivals:
            if not (draft := await self._rival(_RIVAL_TEMPERATURE)):
                continue
            if (rival := await self.verify(draft)).rank < best.rank:
                self._rivals[-1], best = best.draft, rival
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


def _messages(attempt: TaskAttempt) -> list[tuple[str, str]]:
    return [(failure.name, failure.message) for failure in attempt.failures]


def _own_tests(draft: Draft) -> Files:
    return {path: text for path, text in draft.files.items() if is_test(path)}


def _mentions(text: str, name: str) -> bool:
    """Whether it has a file's or a test's own name, without what that is in."""
    return re.split(r"::| > |/", name.partition("[")[0])[-1] in text


def _problems(facts: TaskReport, findings: list[Finding], room: int) -> str:
    failures = facts.failures[:_MAX_FAILURES_SHOWN]
    more = len(facts.failures) - len(failures)
    lines = [
        "# Problems",
        *(f"- {f.file}:{f.line} ({f.severity}) {f.message} {f.suggestion}" for f in findings),
        *(f"## {f.name}\n{shortened(f.detail, room // len(failures))}" for f in failures),
        *([f"And {more:,} more."] if more else []),
        *(["# What was tried", *facts.tried] if len(facts.tried) > 1 else []),
    ]
    return "\n".join(lines)
