"""One task on one version of the trunk: what its agents are told, and what they may write."""

import asyncio
from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from pathlib import PurePosixPath

from stretto.documents.examples import Case, examples_in
from stretto.documents.python import parse
from stretto.teams.build.briefing import Brief, Role, fenced, prompt_budget
from stretto.teams.build.coder import SmallWriter, work_on
from stretto.teams.build.comparison import Comparison
from stretto.teams.build.digest import definition_files, listing, method_names
from stretto.teams.build.expectations import Expectations
from stretto.teams.build.integrator import Integrator, Trunk
from stretto.teams.build.order import Order
from stretto.teams.build.report import (
    Decision,
    Plan,
    Task,
    TaskReport,
)
from stretto.teams.build.reviewer import Reviewer
from stretto.teams.build.tester import Tester, as_tests
from stretto.teams.build.toolbox import Toolbox
from stretto.teams.build.verifier import RuffFixer, TaskAttempt, Verifier
from stretto.teams.review import Finding
from stretto.workspace.edits import Draft, is_module, is_test, module_of
from stretto.workspace.history import cut
from stretto.workspace.results import shortened
from stretto.workspace.snapshot import Files, Snapshot

_FIXER_TEMPERATURE = 0.3
# Shown its own code, a small model writes it again. It does better on a fresh, varied try.
FRESH_TRY_TEMPERATURE = 0.8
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
    reviewer: Reviewer
    integrator: Integrator
    toolbox: Toolbox
    ruff: RuffFixer

    @property
    def reviews_each_task(self) -> bool:
        """If not, all are reviewed as one change. A small model gains nothing from that."""
        return len(self.plan.tasks) == 1 or self.reviewer.role.profile.small


class Assignment:
    """The constructor reads the project, and blocks."""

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
        prose = f"{build.order.requirement}\n{task.description}"
        self._methods = method_names(self.project, task.files, prose) & {*task.defines}
        if len(modules := [p for p in task.files if is_module(p) and not is_test(p)]) == 1:
            self._defined_in |= {
                name: modules[0] for name in task.defines if name not in self._methods
            }
        # No import can name a file such as `my-tool.py`.
        self._defined_in = {n: p for n, p in self._defined_in.items() if module_of(p, self.project)}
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
            return await self._writer(fixer).write(brief, self.project, FRESH_TRY_TEMPERATURE)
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
        """Those that can first run with this task. A method cannot, without its object."""
        plan = self._build.plan
        not_yet = plan.names - plan.names_ready_with(self._task)
        return [
            case
            for case in examples_in(self._build.order.requirement)
            if case.runs_with(self._defined_in) and case.names & {*self._task.defines}
            if not case.names & (not_yet | self._methods)
        ]

    def _example_tests(self) -> Files:
        if not self.examples:
            return {}
        cases = {f"test_example_{number}": case for number, case in enumerate(self.examples, 1)}
        return {self.tester.new_path("_examples"): as_tests(cases, self._defined_in, self.project)}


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
