"""One task on one version of the trunk: what its agents are told, and what they may write."""

from collections.abc import Collection, Sequence
from dataclasses import replace
from pathlib import PurePosixPath

from stretto.documents.examples import Case, examples_in
from stretto.documents.python import parse
from stretto.teams.build.agents.brief import Brief, Role
from stretto.teams.build.agents.briefing import describe, homes_in, listing, room_for
from stretto.teams.build.agents.cases import as_tests
from stretto.teams.build.agents.edits import Draft
from stretto.teams.build.agents.tester import Tester
from stretto.teams.build.agents.writers import Writer
from stretto.teams.build.attempts import Attempt
from stretto.teams.build.crew import Crew
from stretto.teams.build.examiner import Examiner
from stretto.teams.build.integrator import Trunk
from stretto.teams.build.report import TaskReport
from stretto.teams.build.repository.paths import is_module, is_test
from stretto.teams.build.tasks import Decision, Task
from stretto.teams.build.trials.failures import Demands
from stretto.teams.build.trials.results import shortened
from stretto.teams.review import Finding
from stretto.workspace.snapshot import Files

FIXER_TEMPERATURE = 0.3
# Shown its own code, a small model writes it again. It does better on a fresh, varied try.
FRESH_TRY_TEMPERATURE = 0.8
MAX_FAILURES_SHOWN = 8


class Assignment:
    """Making one reads the project, and blocks."""

    def __init__(self, crew: Crew, task: Task, trunk: Trunk, quoted: Sequence[Case]) -> None:
        self._crew, self._task, self.trunk = crew, task, trunk
        self.project = crew.base.plus(trunk.files)
        self._homes = homes_in(self.project)
        if len(modules := [p for p in task.files if is_module(p) and not is_test(p)]) == 1:
            self._homes |= dict.fromkeys(task.defines, modules[0])
        commands = crew.order.commands
        words = (commands.test or "").split()
        self._test_command_words = {word.removeprefix("./") for word in words}
        self.examples = [*self._examples(), *quoted]
        self._briefs = {role: self._brief(role) for role in (crew.coder, crew.tester, crew.fixer)}
        self.tester = Tester(
            crew.tester,
            task,
            self._briefs[crew.tester],
            self.project,
            self._homes,
            trunk.trial.tests or (),
        )
        ready = crew.plan.names_ready_with(task)
        self.examiner = Examiner(
            integrator=crew.integrator,
            tidier=crew.tidier,
            project=self.project,
            demands=Demands(before=trunk.trial, names=ready, not_yet=crew.plan.names - ready),
            examples=self._example_tests(),
            # Code wrote it, so it knows nothing of the project's lint rules or other frameworks.
            keeps_examples=commands.tests_with_pytest_alone and not commands.lint,
            homes=self._homes,
        )

    @property
    def fixer_starts_afresh(self) -> bool:
        return self._writer(self._crew.fixer).writes_definitions

    async def code(self, temperature: float) -> Draft:
        coder = self._crew.coder
        return await self._writer(coder).write(self._briefs[coder], self.project, temperature)

    async def fix(
        self, attempt: Attempt, facts: TaskReport, severities: Collection[str], advice: str
    ) -> Draft:
        """`facts` are the board's. Of their findings, those of these `severities` are fixed."""
        findings = [f for f in facts.findings if f.counts and f.severity in severities]
        fixer = self._crew.fixer
        brief, writer = self._briefs[fixer], self._writer(fixer)
        if advice:
            brief = replace(
                brief, decisions=(*brief.decisions, Decision("Note:", advice, "person"))
            )
        if self.fixer_starts_afresh and not findings:
            lines = (f"- {shortened(fault.message, 300)}" for fault in facts.failures[:2])
            brief = replace(brief, material="\n".join(["# Problems of an earlier attempt", *lines]))
            return await writer.write(brief, self.project, FRESH_TRY_TEMPERATURE)
        current = self.project.plus(attempt.draft.files)
        room = room_for(fixer.profile)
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
        fix = await writer.write(brief, current, FIXER_TEMPERATURE)
        notes = tuple(dict.fromkeys(attempt.draft.notes + fix.notes))
        return Draft(current.plus(fix.files).changes_since(self.project), notes)

    def _writer(self, role: Role) -> Writer:
        def may_write(path: str) -> bool:
            if path not in self._task.files and path in self._test_command_words:
                return False
            is_asked_for = path in self._task.files and PurePosixPath(path).name in requirement
            return not is_test(path) or (is_asked_for and role is not self._crew.fixer)

        requirement = self._crew.order.requirement
        elsewhere = {name for name, home in self._homes.items() if home not in self._task.files}
        foreign = (elsewhere | self._crew.plan.names) - {*self._task.defines}
        file, *others = self._task.files
        is_one_module = is_module(file) and not (others or is_test(file))
        can_place = is_one_module and parse(self.project.text(file) or "") is not None
        return Writer(role, self._task, may_write, foreign, role.profile.small and can_place)

    def _brief(self, role: Role) -> Brief:
        task, requirement = self._task, self._crew.order.requirement
        topic = f"{requirement} {task.description}"
        return Brief(
            project=describe(self.project, topic, task.files, task.defines, role.profile),
            requirement=requirement,
            decisions=self._crew.plan.decisions,
            task=None if self._writer(role).writes_definitions else task,
        )

    def _examples(self) -> list[Case]:
        """Those that can first run with this task."""
        plan = self._crew.plan
        not_yet = plan.names - plan.names_ready_with(self._task)
        return [
            case
            for case in examples_in(self._crew.order.requirement)
            if case.runs_with(self._homes) and case.names & {*self._task.defines}
            if not case.names & not_yet
        ]

    def _example_tests(self) -> Files:
        if not self.examples:
            return {}
        cases = {f"test_example_{number}": case for number, case in enumerate(self.examples, 1)}
        return {self.tester.new_path("_examples"): as_tests(cases, self._homes)}


def _problems(facts: TaskReport, findings: list[Finding], room: int) -> list[str]:
    failures = facts.failures[:MAX_FAILURES_SHOWN]
    return [
        "# Problems",
        *(f"- {f.file}:{f.line} ({f.severity}) {f.message} {f.suggestion}" for f in findings),
        *(f"## {f.name}\n{shortened(f.detail, room // len(failures))}" for f in failures),
        *(["# What was tried", *facts.tried] if len(facts.tried) > 1 else []),
    ]
