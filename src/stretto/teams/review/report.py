"""What a review gives."""

from dataclasses import dataclass
from typing import Self

from stretto.teams.review.change import Change, Coverage
from stretto.teams.review.findings import Finding, Severity
from stretto.teams.review.scoring import Scores, Verdict


@dataclass(frozen=True, kw_only=True)
class Report:
    verdict: Verdict
    score: float | None = None
    """None if the review is incomplete, or if there was nothing to review."""
    scores: Scores | None = None
    risk: Severity | None = None
    summary: str
    findings: tuple[Finding, ...] = ()
    coverage: tuple[Coverage, ...]

    @classmethod
    def unfinished(cls, change: Change, reason: str) -> Self:
        """For a run that stopped before it had a report."""
        unread = (Coverage(file.path, "failed", reason) for file in change.files)
        return cls(
            verdict="NEEDS_DISCUSSION",
            summary="The review stopped before it was finished.",
            coverage=(*unread, *change.unread),
        )
