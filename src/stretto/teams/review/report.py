"""What a review gives."""

from dataclasses import dataclass
from typing import Literal, Self

from stretto.report.translation import N_, Language
from stretto.teams.ratings import Severity, Verdict
from stretto.teams.review.change import Change, Coverage
from stretto.teams.review.findings import Finding

TrialOutcome = Literal["reproduced", "differs", "held", "not run"]


@dataclass(frozen=True, kw_only=True)
class Suppression:
    """A comment that silences findings. It is listed if it hides one, or if the change adds it."""

    file: str
    line: int
    comment: str
    is_new: bool
    hides: tuple[Finding, ...] = ()


@dataclass(frozen=True, kw_only=True)
class Trial:
    """What came of running a changed function, or a changed file's tests."""

    file: str
    subject: str
    """The function's name, or `tests`."""
    outcome: TrialOutcome
    detail: str


@dataclass(frozen=True)
class Scores:
    """Each is out of 10."""

    overall: float
    security: float
    quality: float
    structure: float
    complexity: float
    readability: float


@dataclass(frozen=True, kw_only=True)
class Report:
    verdict: Verdict
    score: float | None = None
    """None if the review is incomplete, if there was nothing to review, or on `CHECKS_PASSED`."""
    scores: Scores | None = None
    risk: Severity | None = None
    summary: str
    findings: tuple[Finding, ...] = ()
    coverage: tuple[Coverage, ...]
    suppressions: tuple[Suppression, ...] = ()
    baselined: tuple[Finding, ...] = ()
    """The findings that the baseline knows."""
    trials: tuple[Trial, ...] = ()
    language: Language = "en"
    overview: str = ""
    """What the change does, in a capable model's words. The summary starts with it."""
    dismissed: tuple[Finding, ...] = ()
    """What the verifier refuted, each with its `reason`."""
    fixed: tuple[Finding, ...] = ()
    """What the last review of this change found, and is no longer there."""
    rejected: tuple[Finding, ...] = ()
    """Found again, but a person has rejected them."""
    hunks: tuple[str, ...] = ()
    """The ids of the hunks that capable models have read, which a later review need not."""
    has_repository: bool = False
    """Whether the team could read the project around the change."""

    @classmethod
    def unfinished(cls, change: Change, reason: str) -> Self:
        """For a run that stopped before it had a report."""
        unread = (Coverage(file.path, "failed", reason) for file in change.files)
        return cls(
            verdict="NEEDS_DISCUSSION",
            summary=N_("The review stopped before it was finished."),
            coverage=(*unread, *change.unread),
        )
