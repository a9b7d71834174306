"""How the cases came out."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from enum import StrEnum
from typing import Any

from stretto.core import Status, Usage


class Outcome(StrEnum):
    PASSED = "passed"
    FAILED = "failed"
    INCOMPLETE = "incomplete"
    """It could not be judged, for a reason that says nothing about the team."""


@dataclass(frozen=True)
class CaseResult:
    id: str
    outcome: Outcome
    reasons: Sequence[str] = ()
    run: str | None = None
    status: Status | None = None
    """Of its run."""
    output: Any = None
    scores: Mapping[str, float] = field(default_factory=dict)
    tokens: int = 0
    """What its answers took, whether they were paid for now or earlier."""
    usage: Usage = field(default_factory=Usage)


@dataclass(frozen=True)
class Metric:
    total: float
    cases: int

    @property
    def mean(self) -> float:
        return self.total / self.cases


@dataclass(frozen=True)
class Report:
    model: str
    agents: Mapping[str, Sequence[str]]
    """Each agent's fingerprints. One that is built inside a function may have several."""
    cases: Sequence[CaseResult]

    def having(self, outcome: Outcome) -> list[CaseResult]:
        return [case for case in self.cases if case.outcome is outcome]

    @property
    def is_complete(self) -> bool:
        return not self.having(Outcome.INCOMPLETE)

    @property
    def usage(self) -> Usage:
        return sum((case.usage for case in self.cases), Usage())

    @property
    def metrics(self) -> dict[str, Metric]:
        """Each over the cases that have it."""
        scores: defaultdict[str, list[float]] = defaultdict(list)
        for case in self.cases:
            for name, score in case.scores.items():
                scores[name].append(score)
        return {name: Metric(sum(values), len(values)) for name, values in scores.items()}
