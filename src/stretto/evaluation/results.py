"""How the cases came out, and how that differs from a saved baseline."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from enum import StrEnum
from pathlib import Path
from typing import Any, Literal, Self

from pydantic import BaseModel, ValidationError

from stretto.core import Status, Usage, UsageError, explain
from stretto.documents.strict_json import read_json
from stretto.documents.text import read_text
from stretto.evaluation.cases import MAX_BYTES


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
class EvalReport:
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


VERSION = 1


class SavedCase(BaseModel, frozen=True, extra="forbid"):
    outcome: Literal["passed", "failed"]
    scores: dict[str, float] = {}


@dataclass(frozen=True)
class AgentChanges:
    changed: list[str]
    added: list[str]
    removed: list[str]


@dataclass(frozen=True)
class Comparison:
    regressed: list[str]
    improved: list[str]
    new: list[str]
    missing: list[str]
    agents: AgentChanges
    model: str
    """The baseline's."""


class Baseline(BaseModel, frozen=True, extra="forbid"):
    """It is sorted and holds no time and no run id, so it changes only when a result does."""

    version: Literal[1]
    model: str
    agents: dict[str, list[str]]
    cases: dict[str, SavedCase]

    @classmethod
    def of(cls, report: EvalReport) -> Self:
        cases = {
            case.id: {"outcome": case.outcome.value, "scores": dict(sorted(case.scores.items()))}
            for case in sorted(report.cases, key=lambda case: case.id)
        }
        fields = {"model": report.model, "agents": report.agents, "cases": cases}
        return cls.model_validate({"version": VERSION, **fields})

    @classmethod
    def read(cls, path: Path) -> Self:
        text = read_text(path, None, MAX_BYTES)
        try:
            fields = read_json(text)
            match fields:
                case {"version": int(version)} if version > VERSION:
                    fault = f"its version is {version}, so it needs a newer Stretto"
                case _:
                    return cls.model_validate(fields)
        except ValidationError as error:
            fault = explain(error)
        except (ValueError, RecursionError) as error:
            fault = f"it is not valid JSON: {error}"
        raise UsageError(f"{path} cannot be used as a baseline ({fault}). Name another file.")

    def save(self, path: Path) -> None:
        try:
            text = self.model_dump_json(indent=2, exclude_defaults=True)
            path.write_text(f"{text}\n", "utf-8", newline="\n")
        except OSError as error:
            raise UsageError(f"{path} cannot be written: {error.strerror}.") from None

    def compare(self, report: EvalReport) -> Comparison:
        def moved(before: Outcome, now: Outcome) -> list[str]:
            saved = (case.id for case in report.having(now) if case.id in self.cases)
            return [name for name in saved if self.cases[name].outcome == before.value]

        ids = dict.fromkeys(case.id for case in report.cases)
        return Comparison(
            regressed=moved(Outcome.PASSED, Outcome.FAILED),
            improved=moved(Outcome.FAILED, Outcome.PASSED),
            new=[name for name in ids if name not in self.cases],
            missing=[name for name in self.cases if name not in ids],
            agents=_agent_changes(self.agents, report),
            model=self.model,
        )


def require_replaceable(path: Path) -> None:
    """Refuse, before anything is spent, a place that holds some other file."""
    if path.exists() and path.stat().st_size:
        Baseline.read(path)


def _agent_changes(before: Mapping[str, Sequence[str]], report: EvalReport) -> AgentChanges:
    def differs(name: str) -> bool:
        # An agent that is built for its input gains and loses fingerprints along with the cases.
        old, new = set(before[name]), set(report.agents[name])
        return not (old <= new or new <= old)

    return AgentChanges(
        changed=[name for name in report.agents if name in before and differs(name)],
        added=[name for name in report.agents if name not in before],
        removed=[name for name in before if name not in report.agents and report.is_complete],
    )
