"""Findings, and how those of several reviewers become one list."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import Literal, get_args

from stretto.teams.ratings import SEVERITIES, Severity
from stretto.teams.review.later import later

Evidence = Literal["reproduced", "analyser", "verified", "unconfirmed"]
Category = Literal[
    "security", "logic", "performance", "structure", "complexity", "naming", "readability"
]

CATEGORIES: tuple[Category, ...] = get_args(Category)
_EVIDENCE: tuple[Evidence, ...] = get_args(Evidence)

MAX_QUOTE_LENGTH = 300
# How far apart two reviewers may place one weakness, as in a statement that spans lines.
NEARBY_LINES = 2
# Reviewers give one `exec` any of these.
_RUNS_WHAT_IT_IS_GIVEN = {"CWE-77", "CWE-78", "CWE-94", "CWE-95"}


@dataclass(frozen=True, kw_only=True)
class Proof:
    """A run whose result contradicts something that no model made up."""

    contradicts: Literal["example", "test", "crash", "hang"]
    input: str
    """The Python that was run, or the test's name."""
    before: str | None
    """What came of it before the change. None if there was no such code then."""
    after: str
    expected: str | None = None
    """What the documented example says."""


@dataclass(frozen=True, kw_only=True)
class Fix:
    """Puts `text` in place of the lines from `line` to `last_line`, and the file parses."""

    line: int
    last_line: int
    text: str
    """Whole lines, each with its LF. Empty if the lines are only taken away."""
    patch: str
    """The same as a unified diff, for `git apply`."""
    is_tested: bool = False
    """Whether the proof's run passes with it."""


@dataclass(frozen=True, kw_only=True)
class Finding:
    file: str
    line: int
    severity: Severity
    category: Category
    cwe: str | None
    message: str
    quote: str
    suggestion: str
    evidence: Evidence
    rule: str | None = later(None, compare=False)
    """Such as `ruff/S608`. None for what a model found by itself."""
    fingerprint: str = later("", compare=False)
    """Its id, which stays the same when its line moves."""
    proof: Proof | None = later(None)
    fix: Fix | None = later(None, compare=False)

    @property
    def counts(self) -> bool:
        """Whether it may affect the scores and the verdict."""
        return self.evidence != "unconfirmed"


def quote(line: str) -> str:
    return line.strip()[:MAX_QUOTE_LENGTH]


def merge(findings: Iterable[Finding]) -> list[Finding]:
    """One finding for each problem, the most serious first.

    The best evidence stands, so a model can neither remove nor soften what an analyser found.
    """
    kept: defaultdict[tuple[str, Category, int], list[Finding]] = defaultdict(list)
    for finding in sorted(findings, key=lambda f: (_EVIDENCE.index(f.evidence), by_urgency(f))):
        lines = range(finding.line - NEARBY_LINES, finding.line + NEARBY_LINES + 1)
        nearby = (kept.get((finding.file, finding.category, line), []) for line in lines)
        twins = (
            (group, position)
            for group in nearby
            for position, other in enumerate(group)
            if _same_problem(other, finding)
        )
        if twin := next(twins, None):
            group, position = twin
            if finding.counts and by_urgency(finding)[0] < by_urgency(group[position])[0]:
                group[position] = replace(group[position], severity=finding.severity)
        else:
            kept[finding.file, finding.category, finding.line].append(finding)
    merged = (finding for group in kept.values() for finding in group)
    return sorted(merged, key=lambda finding: (not finding.counts, by_urgency(finding)))


def _same_problem(kept: Finding, other: Finding) -> bool:
    if kept.line == other.line:
        if other.evidence == "analyser":  # Two rules on one line are two problems, or one CWE.
            marks = (other.message, kept.message), (other.cwe, kept.cwe), (other.rule, kept.rule)
            return any(mine and mine == theirs for mine, theirs in marks)
        both = {kept.cwe, other.cwe}
        return None in both or len(both) == 1 or both <= _RUNS_WHAT_IT_IS_GIVEN
    return kept.evidence != other.evidence and bool(other.cwe) and other.cwe == kept.cwe


def by_urgency(finding: Finding) -> tuple[int, str, int]:
    return SEVERITIES.index(finding.severity), finding.file, finding.line
