"""What a build gives. Code fills it in from what was run, and no model writes it."""

from dataclasses import dataclass
from typing import Literal

from stretto.teams.build.tasks import Decision, Task
from stretto.teams.build.trials.failures import Failure
from stretto.teams.review import Finding


@dataclass(frozen=True)
class Overruled:
    """A generated test that lost a dispute."""

    test: str
    failure: str
    rule: str


@dataclass(frozen=True, kw_only=True)
class TaskReport:
    task: Task
    state: Literal["merged", "accepted", "failed", "skipped"] = "failed"
    """`accepted` is merged on a person's word, with its problems open."""
    reason: str | None = None
    rounds: int = 0
    """How often the fixer was called on to repair it."""
    first_pass: bool = False
    """Whether the coder's first draft passed every test that stood."""
    tested: bool | None = False
    """Whether a test is known to have run its code. None if it changed no code."""
    tried: tuple[str, ...] = ()
    failures: tuple[Failure, ...] = ()
    findings: tuple[Finding, ...] = ()
    overruled: tuple[Overruled, ...] = ()
    notes: tuple[str, ...] = ()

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
    decisions: tuple[Decision, ...] = ()
    open_problems: tuple[str, ...] = ()
    deployment_notes: tuple[str, ...] = ()
    diff: str | None = None
    """Where no branch was made: the work so far, with the best attempt of each failed task."""
