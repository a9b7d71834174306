"""The coder and the fixer: each turns a brief into a draft whose edits have been checked."""

from collections.abc import Callable, Collection
from dataclasses import dataclass, replace
from typing import Any

from pydantic import BaseModel, Field

from stretto import Agent, Rejected, StepFailed, context, step
from stretto.teams.build.briefing import Brief, Role
from stretto.teams.build.definitions import CLOSING_FENCE, code_in, place_definitions
from stretto.teams.build.report import Task
from stretto.teams.build.toolbox import Toolbox
from stretto.workspace.edits import (
    Draft,
    FileEdit,
    InvalidEdit,
    Patch,
    apply,
    checked_content,
    require_no_placeholder,
    writable,
)
from stretto.workspace.snapshot import Snapshot
from stretto.workspace.working_copy import WorkingCopy

_TRIES = 3
_CHECK = "check edits"
_SMALL_MODEL_TOKENS = 1024


class NoUsableEdits(Rejected):
    """The model answered, but never with edits that could be used."""


class WrongTest(BaseModel):
    test: str
    reason: str


class Work(Patch):
    edits: list[FileEdit] = Field(default=[], description="only those that you have not made yet")
    delete: list[str] = Field(default=[], description="paths")
    notes: list[str] = Field(default=[], description="what must be configured or done to deploy")
    wrong_tests: list[WrongTest] = Field(default=[])
    remarks: str = Field(default="", description="what the reviewer cannot see from the diff")
    blocked: str = ""


async def work_on(
    copy: WorkingCopy,
    project: Snapshot,
    role: Role,
    brief: Brief,
    toolbox: Toolbox,
    temperature: float,
) -> Draft:
    """A capable model's draft: all in which its copy then differs from `project`.

    The copy is in no step's output. A resume replays the agent's turns, and so rebuilds it.
    """
    agent = role.agent(role.name, Work, "work", temperature=temperature, tools=toolbox.tools(copy))
    work: Work = await agent.check(lambda work: copy.after(work), reask=True)(brief)
    return Draft(
        copy.after(work).changes_since(project),
        notes=tuple(work.notes),
        wrong_tests=tuple(f"{each.test}: {each.reason}" for each in work.wrong_tests),
        remarks=work.remarks.strip(),
        blocked=work.blocked.strip(),
    )


@dataclass(frozen=True)
class SmallWriter:
    """A small model has no tools. It replies with edits or, where it can, whole definitions."""

    role: Role
    task: Task
    may_write: Callable[[str], bool]
    foreign: Collection[str]
    """The names that belong in other files."""
    writes_definitions: bool

    async def write(self, brief: Brief, project: Snapshot, temperature: float) -> Draft:
        """A reply that is refused is asked for again, with the reason. Nothing of it is kept."""
        if self.writes_definitions:
            names = ", ".join(self.task.defines) or "what is asked"
            brief = replace(brief, target=f"{names} for {self.task.files[0]}")

        def check_edits(reply: Any) -> Draft:
            try:
                return self._draft(reply, project)
            except InvalidEdit as refusal:
                raise Rejected(str(refusal)) from None

        asked = brief
        for attempt in range(_TRIES):
            writing = self._agent(temperature, attempt) >> step(check_edits, name=_CHECK)
            try:
                return await writing(asked, attempt=attempt)
            except StepFailed as error:
                if _is_an_outage(error):
                    raise
                context().recover(error)
                reason = error.failed.reason
            advice = f"Your last reply was not used: {reason}."
            asked = replace(brief, material=f"{brief.material}\n\n{advice}".lstrip())
        raise NoUsableEdits(f"the {self.role.name}'s edits were refused {_TRIES} times: {reason}")

    def _agent(self, temperature: float, attempt: int) -> Agent[Brief, Any]:
        form, output = ("definitions", str) if self.writes_definitions else ("edits", Patch)
        # A small model goes on doubting and rewriting after its code. The last try lets it, in
        # case that the fence which stopped it was one of the code's own.
        stops = self.writes_definitions and attempt < _TRIES - 1
        return self.role.agent(
            self.role.name,
            output,
            form,
            temperature=temperature,
            max_tokens=_SMALL_MODEL_TOKENS,
            stop=CLOSING_FENCE if stops else None,
            reasks=0,
        )

    def _draft(self, reply: Patch | str, project: Snapshot) -> Draft:
        if isinstance(reply, Patch):
            return apply(reply, project, self.may_write)
        path = writable(self.task.files[0], project)
        code, source = code_in(reply), project.text(path) or ""
        require_no_placeholder(path, code, source)
        text = checked_content(
            path, place_definitions(code, source, self.task.defines, self.foreign), project
        )
        return Draft(project.plus({path: text}).changes_since(project))


def _is_an_outage(error: StepFailed) -> bool:
    """False if a reply came, but was cut off, malformed or refused."""
    return not (error.failed.step.endswith(_CHECK) or error.failed.reason.startswith("the reply "))
