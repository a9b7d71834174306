"""What an agent can see and do: its first view of the project and, if it is capable, its tools."""

import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import cache, cached_property
from pathlib import Path
from typing import Any

from stretto import tool
from stretto.teams.build.briefing import CONVENTIONS, Brief, Role, fenced, prompt_budget
from stretto.teams.build.digest import describe
from stretto.teams.build.expectations import TestRun
from stretto.teams.build.integrator import Integrator
from stretto.teams.build.order import Order
from stretto.teams.build.report import Excerpt, Plan, Task
from stretto.teams.build.runner import TestRequest
from stretto.teams.build.target import Target
from stretto.teams.review.secrets.masking import Masker
from stretto.teams.review.sources.project import ignore_spec
from stretto.workspace.edits import InvalidEdit, inside
from stretto.workspace.git import Git
from stretto.workspace.history import History, cut, diff_of
from stretto.workspace.snapshot import Snapshot
from stretto.workspace.tools import Reader, tools_for
from stretto.workspace.tree import Tree
from stretto.workspace.working_copy import WorkingCopy

# Their values need not look like secrets, so masking would miss some.
PRIVATE_FILES = (
    *".env .env.* *.env *.pem *.key .npmrc .netrc .pypirc".split(),
    *"!*.example !*.sample !*.template".split(),
)
_MAX_GUIDELINE_BYTES = 8000
_MAX_FAILURES_NAMED = 10
_SUBJECTS_SHOWN = 5
# The sandbox limits a test run. This only has to outlast a wait behind other agents' runs.
_TOOL_SECONDS = 24 * 3600


@dataclass(frozen=True)
class Toolbox:
    """Its methods block. What it gives a capable model has its secrets masked."""

    order: Order
    target: Target
    integrator: Integrator
    baseline: TestRun
    masker: Masker = field(default_factory=Masker)

    def copy_of(
        self,
        project: Snapshot,
        original: Snapshot | None = None,
        may_write: Callable[[str], bool] = lambda _: True,
    ) -> WorkingCopy:
        return WorkingCopy(project, original=original, may_write=may_write, is_hidden=self._hides)

    def reading_tools(self, project: Snapshot) -> list[Callable[..., Any]]:
        return self._reading_tools(self.copy_of(project))

    def tools(self, copy: WorkingCopy) -> list[Callable[..., Any]]:
        """Every agent with a copy has the same, since another list would miss the cache."""
        original = copy.original

        async def run_tests(files: Sequence[str] = (), named: str = "") -> str:
            """Run tests on your copy: these test files, or those with named in their name, or
            with neither the project's whole check."""
            try:
                chosen = tuple(map(inside, files))
            except InvalidEdit as refusal:
                return f"{refusal}."
            if refused := await self.integrator.unapproved(original, copy.snapshot):
                return "\n".join(failure.message for failure in refused)
            request = TestRequest(copy.snapshot.files, chosen=chosen, named=named)
            test_run = await self.integrator.try_out(request)
            return self.masker.prose(test_run.describe(self.baseline))

        return [*self._reading_tools(copy), *copy.tools, _as_tool(run_tests)]

    def diff(self, before: Snapshot, after: Snapshot) -> dict[str, str]:
        paths = before.files.keys() | after.files.keys()
        return diff_of(before, after, paths, self.masker.code)

    def brief(self, project: Snapshot, plan: Plan, role: Role, task: Task | None = None) -> Brief:
        """What `role` is told. For a capable model, only `task` differs from agent to agent."""
        requirement, profile = self.order.requirement, role.profile
        room, code = prompt_budget(profile), ""
        if not profile.small:
            parts = list(self._overview(Snapshot(project.clone, {}), room))
            code = self._excerpts(project, plan.reading, room)
        elif task:
            topic = f"{requirement} {task.description}"
            parts = [describe(project, topic, task.files, task.defines, profile)]
        else:
            parts = [describe(project, requirement, (), (), profile)]
        return Brief(
            project="\n\n".join([*parts, *self._earlier_work(room // 3)]),
            requirement=requirement,
            code=code,
            decisions=plan.decisions,
            task=task,
        )

    def _earlier_work(self, room: int) -> Iterator[str]:
        if self.target.follows and (tip := self.target.base):
            since = self.target.follows.since
            yield "# Earlier work, which the requirement follows up"
            yield fenced("Its commits", cut(self._history.messages(since, tip), room // 3))
            yield fenced("Its diff", cut(self._history.changes(since, tip), room))

    def _excerpts(self, project: Snapshot, chosen: Iterable[Excerpt], room: int) -> str:
        """As many as fit. The others are named, and can be read with a tool."""
        tools = tools_for(self._reader(self.copy_of(project)))
        read = next(each for each in tools if each.__name__ == "read")
        parts = []
        for each in dict.fromkeys(chosen):
            text = read(each.path, each.start, each.end, each.name)
            if len(text.encode()) > room:
                text = f"[No room for {each.name or f'line {each.start} on'} of {each.path}.]"
            room -= len(text.encode())
            parts.append(text)
        return "\n\n".join(dict.fromkeys(parts))

    def _overview(self, base: Snapshot, room: int) -> Iterator[str]:
        if not base.paths:
            yield "The project is empty."
            return
        yield f"# Files\n{cut(self._reader(base).list_files(), room // 3)}"
        texts = base.texts(p for p in base.paths if CONVENTIONS.fullmatch(p) and p[0] != ".")
        limit = min(room // 4, _MAX_GUIDELINE_BYTES)
        for text, path in {text: path for path, text in texts}.items():
            rules = cut(self.masker.code(text, path), limit, "Read on if you need to.")
            yield fenced(f"# Guidelines in {path}", rules)
        yield "\n".join(
            ["# Latest commits", *self._history.history().split("\n")[:_SUBJECTS_SHOWN]]
        )
        facts = [f"# Tests\nBefore the change: {self.baseline.tally}."]
        if command := self.order.commands.test:
            facts.append(f"They are run with: {command}")
        if failing := self.baseline.failed[:_MAX_FAILURES_NAMED]:
            facts.append(f"These fail already: {', '.join(failing)}")
        yield cut(self.masker.prose("\n".join(facts)), room // 4)

    def _reading_tools(self, copy: WorkingCopy) -> list[Callable[..., Any]]:
        return list(map(_as_tool, [*tools_for(self._reader(copy)), self._history.history]))

    def _reader(self, tree: Tree) -> Reader:
        return Reader(tree, self.masker.code)

    @cached_property
    def _history(self) -> History:
        return History(Git(Path(self.target.root)), self.target.base, self.masker.code, self._hides)

    @cached_property
    def _hides(self) -> Callable[[str], bool]:
        named = {word.rstrip(".") for word in re.findall(r"[\w./-]+", self.order.requirement)}
        is_private = ignore_spec(PRIVATE_FILES).match_file
        return cache(
            lambda path: is_private(path.lower()) and named.isdisjoint([path, Path(path).name])
        )


def _as_tool(function: Callable[..., Any]) -> Callable[..., Any]:
    description = " ".join((function.__doc__ or "").split())
    return tool(function, description=description, timeout_seconds=_TOOL_SECONDS)
