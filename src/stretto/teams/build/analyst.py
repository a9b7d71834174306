"""The analyst: settles what the requirement leaves open, and divides it into tasks."""

import asyncio
import re
from dataclasses import replace
from graphlib import CycleError, TopologicalSorter
from typing import Annotated, Self

from pydantic import AfterValidator, BaseModel, Field, model_validator

from stretto import ask, context, each, step
from stretto.teams.build.briefing import Role
from stretto.teams.build.report import Complexity, Decision, Excerpt, Plan, Task
from stretto.teams.build.toolbox import Toolbox
from stretto.workspace.edits import inside, is_test
from stretto.workspace.snapshot import Snapshot

_MAX_FAILURES_SHOWN = 20
_MAX_TASKS = 20
_MAX_QUESTIONS = 5
_MAX_EXCERPTS = 40
_SMALL_MODEL_TASKS = 4
_DEFINED = re.compile(r"^(?:async def|def|class) (\w+)", re.MULTILINE)

FilePath = Annotated[str, AfterValidator(inside)]


class Doubt(BaseModel):
    question: str = Field(min_length=1)
    assumption: str = Field(min_length=1)


class PlannedTask(BaseModel):
    id: str = Field(min_length=1, max_length=40, pattern=r"^[A-Za-z0-9_-]+$")
    description: str = Field(min_length=1)
    needs: list[str]
    files: list[FilePath] = Field(min_length=1)
    defines: list[str]
    output: str
    criteria: list[str] = Field(min_length=1)
    complexity: Complexity

    def as_task(self) -> Task:
        return Task(
            **self.model_dump(exclude={"needs", "files", "defines", "criteria"}),
            needs=tuple(dict.fromkeys(self.needs)),
            files=tuple(dict.fromkeys(self.files)),
            defines=_names(self.defines),
            criteria=tuple(self.criteria),
        )


class Reading(BaseModel):
    path: str = ""
    name: str = Field("", description="a definition, such as Parser.parse; or give lines")
    start: int = 1
    end: int = 0


class Analysis(BaseModel):
    doubts: list[Doubt] = Field(max_length=_MAX_QUESTIONS)
    tasks: list[PlannedTask] = Field(min_length=1, max_length=_MAX_TASKS)
    reading: list[Reading] = Field([], max_length=_MAX_EXCERPTS)

    @model_validator(mode="after")
    def _put_in_order(self) -> Self:
        by_id = {task.id: task for task in self.tasks}
        if len(by_id) < len(self.tasks):
            raise ValueError("two tasks have one id")
        if unknown := {need for task in self.tasks for need in task.needs} - by_id.keys():
            raise ValueError(f"no task has the id {min(unknown)!r}")
        try:
            order = TopologicalSorter({task.id: task.needs for task in self.tasks}).static_order()
            self.tasks = [by_id[name] for name in order]
        except CycleError as error:
            raise ValueError(f"these tasks need each other: {' -> '.join(error.args[1])}") from None
        return self


class FileTask(BaseModel):
    file: FilePath = Field(max_length=100)
    functions: list[Annotated[str, Field(max_length=60)]] = Field(max_length=8)
    complexity: Complexity


class Outline(BaseModel):
    """What a small model can be trusted to say: which names go in which files."""

    tasks: list[FileTask] = Field(min_length=1, max_length=_SMALL_MODEL_TASKS)
    requirement_is_clear: bool


async def make_plan(role: Role, toolbox: Toolbox, base: Snapshot) -> Plan:
    order = toolbox.order
    analyse = _outline if role.profile.small else _analyse
    plan, doubts = await analyse(role, toolbox, base, Plan(()))
    if doubts and not order.yes:
        # All are open at once, so that a person can answer them in one go.
        answered = await each(step(_decided, name="doubt"))(doubts)
        plan, doubts = await analyse(role, toolbox, base, replace(plan, decisions=tuple(answered)))
    # One round of questions is enough of a person's time.
    asked = {decision.question for decision in plan.decisions}
    assumed = (
        Decision(doubt.question, doubt.assumption, "assumption")
        for doubt in doubts
        if doubt.question not in asked
    )
    plan = replace(plan, decisions=(*plan.decisions, *assumed))
    await context().note("plan", plan, f"{len(plan.tasks)} task(s)")
    return plan


async def _analyse(
    role: Role, toolbox: Toolbox, base: Snapshot, earlier: Plan
) -> tuple[Plan, list[Doubt]]:
    agent = role.agent("analyst", Analysis, temperature=0, tools=toolbox.reading_tools(base))
    analysis: Analysis = await agent(await asyncio.to_thread(toolbox.brief, base, earlier, role))
    tasks = tuple(task.as_task() for task in analysis.tasks)
    reading = tuple(Excerpt(**each.model_dump()) for each in analysis.reading)
    return Plan(tasks, earlier.decisions, reading or earlier.reading), analysis.doubts


async def _outline(
    role: Role, toolbox: Toolbox, base: Snapshot, earlier: Plan
) -> tuple[Plan, list[Doubt]]:
    order = toolbox.order
    facts = [f"The tests are run with: {order.commands.test}"] if order.commands.test else []
    if failing := toolbox.baseline.failed[:_MAX_FAILURES_SHOWN]:
        facts.append(f"These tests fail already: {', '.join(failing)}")
    brief = await asyncio.to_thread(toolbox.brief, base, earlier, role)
    brief = replace(brief, material="\n".join(facts))
    outline: Outline = await role.agent("outline", Outline, temperature=0, max_tokens=400)(brief)
    doubts = []
    if not (outline.requirement_is_clear or brief.decisions):
        doubts = [await role.agent("doubt", Doubt, temperature=0, max_tokens=300)(brief)]
    tasks = _one_task_a_file(outline.tasks, brief.requirement)
    return Plan(tuple(tasks), earlier.decisions), doubts


async def _decided(doubt: Doubt) -> Decision:
    text = f"{doubt.question}\nAnswer ok to accept this: {doubt.assumption}"
    answer = (await ask(text, str)).strip()
    is_accepted = answer.casefold() in ("", "ok")
    return Decision(doubt.question, doubt.assumption if is_accepted else answer, "person")


def _one_task_a_file(outlined: list[FileTask], requirement: str) -> list[Task]:
    """A small model adds files and names of its own, so the requirement's words decide."""
    outlined = [task for task in outlined if not is_test(task.file)] or outlined
    outlined = [task for task in outlined if task.file in requirement] or outlined
    files = {task.file: task for task in outlined}
    named, taken = set(re.findall(r"\w+", requirement, re.ASCII)), set[str]()
    tasks: list[Task] = []
    for number, (file, first) in enumerate(files.items(), 1):
        names = _names([name for task in outlined if task.file == file for name in task.functions])
        spelled_out = _DEFINED.findall(requirement) if len(files) == 1 else []
        names = _names([*spelled_out, *(name for name in names if name in named)]) or names
        names = tuple(name for name in names if name not in taken)
        taken.update(names)
        what = ", ".join(names) or "the change"
        tasks.append(
            Task(
                id=str(number),
                description=f"Write {what} in {file}.",
                # It cannot be trusted to see that two tasks are independent.
                needs=(tasks[-1].id,) if tasks else (),
                files=(file,),
                defines=names,
                output=f"{file}, with {what}",
                criteria=(f"What the requirement says of {what} holds, with its examples.",),
                complexity=first.complexity,
            )
        )
    return tasks


def _names(spellings: list[str]) -> tuple[str, ...]:
    """`total`, from `def total(items)` or `Cart.total` as well."""
    found = (re.search(r"([^\W\d]\w*)\s*(?:\(|:|$)", spelling.strip()) for spelling in spellings)
    return tuple(dict.fromkeys(match[1] for match in found if match))
