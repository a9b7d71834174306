"""The coder and the fixer: each turns a brief into a draft that has passed every check on edits."""

from collections.abc import Callable, Collection
from dataclasses import dataclass, replace
from typing import Any

from stretto import Agent, Rejected, StepFailed, context, step
from stretto.teams.build.agents import definitions
from stretto.teams.build.agents.brief import Brief, Role
from stretto.teams.build.agents.edits import Draft, Patch, apply, require_no_placeholder, vetted
from stretto.teams.build.repository.paths import Refused, writable
from stretto.teams.build.tasks import Task
from stretto.workspace.snapshot import Snapshot

TRIES = 3
CHECK = "check edits"
SMALL_MODEL_TOKENS = 1024


class Unwritten(Rejected):
    """The model answered, but never with edits that could be used."""


@dataclass(frozen=True)
class Writer:
    role: Role
    task: Task
    may_write: Callable[[str], bool]
    foreign: Collection[str]
    """The names that belong in other files."""
    writes_definitions: bool
    """Whole Python definitions for one file, in place of edits."""

    async def write(self, brief: Brief, project: Snapshot, temperature: float) -> Draft:
        """A reply that is refused is asked for again, with the reason. Nothing of it is kept."""
        if self.writes_definitions:
            names = ", ".join(self.task.defines) or "what is asked"
            brief = replace(brief, target=f"{names} for {self.task.files[0]}")

        def check_edits(reply: Any) -> Draft:
            try:
                return self._draft(reply, project)
            except Refused as refusal:
                raise Rejected(str(refusal)) from None

        asked = brief
        for attempt in range(TRIES):
            writing = self._agent(temperature, attempt) >> step(check_edits, name=CHECK)
            try:
                return await writing(asked, attempt=attempt)
            except StepFailed as error:
                if _is_an_outage(error):
                    raise
                context().recover(error)
                reason = error.failed.reason
            advice = f"Your last reply was not used: {reason}."
            asked = replace(brief, material=f"{brief.material}\n\n{advice}".lstrip())
        raise Unwritten(f"the {self.role.name}'s edits were refused {TRIES} times: {reason}")

    def _agent(self, temperature: float, attempt: int) -> Agent[Brief, Any]:
        form, output = ("definitions", str) if self.writes_definitions else ("edits", Patch)
        # A small model goes on doubting and rewriting after its code. The last try lets it, in
        # case that the fence which stopped it was one of the code's own.
        stops = self.writes_definitions and attempt < TRIES - 1
        return self.role.agent(
            self.role.name,
            output,
            form,
            temperature=temperature,
            max_tokens=SMALL_MODEL_TOKENS if self.role.profile.small else None,
            stop=definitions.CLOSING_FENCE if stops else None,
            reasks=0,
        )

    def _draft(self, reply: Patch | str, project: Snapshot) -> Draft:
        if isinstance(reply, Patch):
            return apply(reply, project, self.may_write)
        path = writable(self.task.files[0], project)
        code, source = definitions.code_in(reply), project.text(path) or ""
        require_no_placeholder(path, code, source)
        text = vetted(
            path, definitions.place(code, source, self.task.defines, self.foreign), project
        )
        return Draft(project.plus({path: text}).changes_since(project))


def _is_an_outage(error: StepFailed) -> bool:
    """As against a reply that came, and was cut off, malformed or refused."""
    return not (error.failed.step.endswith(CHECK) or error.failed.reason.startswith("the reply "))
