"""A saved evaluation, and how a later one differs from it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Literal, Self

from pydantic import BaseModel, ValidationError

from stretto.core import UsageError, explain
from stretto.documents.strict_json import read_json
from stretto.documents.text import read_text
from stretto.evaluation.case_files import MAX_BYTES
from stretto.evaluation.results import Outcome, Report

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
    def of(cls, report: Report) -> Self:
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

    def compare(self, report: Report) -> Comparison:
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


def _agent_changes(before: Mapping[str, Sequence[str]], report: Report) -> AgentChanges:
    def differs(name: str) -> bool:
        # An agent that is built for its input gains and loses fingerprints along with the cases.
        old, new = set(before[name]), set(report.agents[name])
        return not (old <= new or new <= old)

    return AgentChanges(
        changed=[name for name in report.agents if name in before and differs(name)],
        added=[name for name in report.agents if name not in before],
        removed=[name for name in before if name not in report.agents and report.is_complete],
    )
