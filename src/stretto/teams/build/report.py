"""A build's plan and report. Code fills the report in from what was run, and no model writes it."""

from dataclasses import dataclass
from typing import Literal

from stretto.teams.review import Finding
from stretto.teams.review.filetypes import kind_of
from stretto.workspace.edits import is_test

Complexity = Literal["low", "medium", "high"]
FINAL_REVIEW = "final review"
"""Stands for the id of a task, which has no space in it."""


@dataclass(frozen=True, kw_only=True)
class Task:
    id: str
    description: str
    needs: tuple[str, ...] = ()
    files: tuple[str, ...]
    """The files that it is expected to write."""
    defines: tuple[str, ...] = ()
    """The functions and classes that it adds or changes."""
    output: str
    criteria: tuple[str, ...]
    complexity: Complexity

    @property
    def title(self) -> str:
        return f"The {self.id}" if self.id == FINAL_REVIEW else f"Task {self.id}"

    @property
    def writes_code(self) -> bool:
        """False if it writes only prose, settings or tests, which get no new tests."""
        return any(kind_of(path) == "code" and not is_test(path) for path in self.files)


@dataclass(frozen=True)
class Decision:
    """How an ambiguity in the requirement was settled."""

    question: str
    answer: str
    by: Literal["person", "assumption"]

    @classmethod
    def of_advice(cls, text: str) -> "Decision":
        return cls("What should the team know?", text, "person")


@dataclass(frozen=True)
class Excerpt:
    """A definition of this name, or else these lines. With an `end` of 0, the rest of the file."""

    path: str
    name: str = ""
    start: int = 1
    end: int = 0


@dataclass(frozen=True)
class Plan:
    tasks: tuple[Task, ...]
    """Each comes after those that it needs."""
    decisions: tuple[Decision, ...] = ()
    reading: tuple[Excerpt, ...] = ()
    """What every capable agent is shown."""

    def as_one_task(self) -> Task:
        """For the final review."""
        return Task(
            id=FINAL_REVIEW,
            description="The work of all the tasks, as one change.",
            files=tuple(dict.fromkeys(path for task in self.tasks for path in task.files)),
            output="a change that meets the whole requirement",
            criteria=tuple(criterion for task in self.tasks for criterion in task.criteria),
            complexity="high",
        )

    def names_ready_with(self, task: Task) -> set[str]:
        """What is sure to be defined once `task` is done."""
        reached = {task.id}
        for other in reversed(self.tasks):
            if other.id in reached:
                reached.update(other.needs)
        return {name for other in self.tasks if other.id in reached for name in other.defines}

    @property
    def names(self) -> set[str]:
        return {name for task in self.tasks for name in task.defines}


@dataclass(frozen=True)
class Failure:
    name: str
    owner: Literal["project", "tester"]
    """The project's own commands, tests and examples outrank the tester's tests."""
    message: str
    detail: str

    @property
    def headline(self) -> str:
        return self.message.partition("\n")[0][:200]


@dataclass(frozen=True)
class Overruled:
    """A generated test that lost a dispute."""

    test: str
    failure: str
    rule: str


@dataclass(frozen=True)
class TestEdit:
    """A change to a file of existing tests, or to the tests' configuration."""

    file: str
    diff: str
    reason: str = ""
    """The reviewer's."""
    approved_by: tuple[Literal["reviewer", "person"], ...] = ()


@dataclass(frozen=True, kw_only=True)
class TaskReport:
    task: Task
    state: Literal["merged", "accepted", "failed", "skipped"] = "failed"
    """`accepted` is merged on a person's word, with its problems open."""
    reason: str | None = None
    rounds: int = 0
    """How often the fixer was called on to repair it."""
    first_pass: bool = False
    """Whether the coder's first draft passed every test that was kept."""
    tested: bool | None = False
    """Whether a test is known to have run its code. None if it changed no code."""
    tried: tuple[str, ...] = ()
    failures: tuple[Failure, ...] = ()
    findings: tuple[Finding, ...] = ()
    overruled: tuple[Overruled, ...] = ()
    disagreements: tuple[str, ...] = ()
    """Inputs on which another implementation that passes the same tests gives another result."""
    notes: tuple[str, ...] = ()
    wrong_tests: tuple[str, ...] = ()
    """The tests that its coder or fixer called obsolete or mistaken, each with the reason."""
    advice: tuple[str, ...] = ()
    """What a person said when it was stuck."""

    @property
    def is_done(self) -> bool:
        return self.state in ("merged", "accepted")


@dataclass(frozen=True)
class FileChange:
    file: str
    added: int
    removed: int


@dataclass(frozen=True, kw_only=True)
class TestSummary:
    """The whole suite, on all that was merged."""

    passed: int | None = None
    """None if the test command does not say."""
    skipped: int = 0
    failed: tuple[str, ...] = ()
    failed_before: tuple[str, ...] = ()


@dataclass(frozen=True, kw_only=True)
class Report:
    passed: bool = False
    """Whether every task is done, and its tests really ran and passed."""
    summary: str
    base: str | None = None
    branch: str | None = None
    commit: str | None = None
    changes: tuple[FileChange, ...] = ()
    tests: TestSummary | None = None
    tasks: tuple[TaskReport, ...] = ()
    review: TaskReport | None = None
    """Of several tasks' work as a whole. A single task has its review in its own report."""
    test_edits: tuple[TestEdit, ...] = ()
    decisions: tuple[Decision, ...] = ()
    open_problems: tuple[str, ...] = ()
    deployment_notes: tuple[str, ...] = ()
    diff: str | None = None
    """Where no branch was made: the work so far, with the best attempt of each failed task."""
