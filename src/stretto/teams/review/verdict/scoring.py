"""The scores and the verdict, computed from the findings. No model has a say in them."""

from collections.abc import Sequence
from dataclasses import dataclass

from stretto.teams.ratings import SEVERITIES, Severity, Verdict
from stretto.teams.review.findings import CATEGORIES, Category, Finding

WEIGHTS: dict[Severity, float] = {"critical": 4.0, "high": 2.0, "medium": 0.5, "low": 0.15}
DENSE_LINES = 10


@dataclass(frozen=True)
class Scores:
    """Each is out of 10."""

    overall: float
    security: float
    quality: float
    structure: float
    complexity: float
    readability: float


def score(findings: Sequence[Finding], lines: int) -> Scores:
    penalty = {category: _penalty(findings, category, lines) for category in CATEGORIES}
    security = _out_of_ten(2 * penalty.pop("security"))
    quality = _out_of_ten(sum(penalty.values()))
    return Scores(
        overall=round(0.4 * quality + 0.6 * security, 1),
        security=security,
        quality=quality,
        structure=_out_of_ten(penalty["structure"]),
        complexity=_out_of_ten(penalty["complexity"]),
        readability=_out_of_ten(penalty["readability"]),
    )


def decide(
    findings: Sequence[Finding], scores: Scores, *, complete: bool, pass_mark: float
) -> Verdict:
    severities = {finding.severity for finding in findings if finding.counts}
    is_shown_broken = any(finding.proof and finding.severity == "high" for finding in findings)
    if "critical" in severities or is_shown_broken or scores.quality < pass_mark:
        return "REQUEST_CHANGES"
    return "APPROVE" if complete and "high" not in severities else "NEEDS_DISCUSSION"


def risk(findings: Sequence[Finding]) -> Severity | None:
    found = {f.severity for f in findings if f.counts and f.category == "security"}
    return next((severity for severity in SEVERITIES if severity in found), None)


def _penalty(findings: Sequence[Finding], category: Category, lines: int) -> float:
    """The worst finding, and up to as much again for how densely they lie.

    Neither part grows with size, so ten copies of a change score what one does.
    """
    weights = [WEIGHTS[f.severity] for f in findings if f.counts and f.category == category]
    worst = max(weights, default=0.0)
    return worst + min(worst, DENSE_LINES * sum(weights) / max(lines, 1))


def _out_of_ten(penalty: float) -> float:
    return round(max(10 - penalty, 0.0), 1)
