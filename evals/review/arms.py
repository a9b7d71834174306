"""The review team and three baselines, as targets for `stretto eval`, and how they are scored.

A case's input is a file under `cases/`. A flawed file's case has the flaw's lines in its data.
"""

from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from pydantic import BaseModel, Field

from stretto import Agent, Failed, Profile, step
from stretto.core.scope import current_scope
from stretto.evaluation import EvalCase
from stretto.models.endpoint import Models
from stretto.teams.ratings import PASSING
from stretto.teams.review import Change, review
from stretto.teams.review.sources.files import read_file
from stretto.testing import ScriptedModel

CASES = Path(__file__).parent / "cases"


@dataclass(frozen=True)
class Outcome:
    approved: bool
    lines: set[int]


def score(case: EvalCase, outcome: Outcome) -> dict[str, bool]:
    if case.input.startswith("mended/"):
        return {"approved": outcome.approved}
    return {"found": bool(outcome.lines & set(case.data["lines"])), "blocked": not outcome.approved}


@step
async def team(name: str) -> Outcome:
    file = CASES / name
    # By its bare name: the folder's name would give the answer away.
    report = await review(Change.of([read_file(file, None, file.name)]))
    lines = {f.line for f in report.findings if f.counts and f.severity != "low"}
    return Outcome(report.verdict in PASSING, lines)


class Remark(BaseModel):
    line: int
    problem: str


class PlainReview(BaseModel):
    findings: list[Remark] = Field(max_length=3)
    verdict: Literal["APPROVE", "REQUEST_CHANGES"]


plain_reviewer = Agent(
    "reviewer",
    "You are a careful code reviewer. Report serious security flaws and bugs, each in a short "
    "sentence. If there are none, give an empty list and approve.",
    output=PlainReview,
    temperature=0,
    max_tokens=300,
)


@step
async def one_call(name: str) -> Outcome:
    file = CASES / name
    numbered = enumerate(file.read_text("utf-8").splitlines(), 1)
    listing = "\n".join([f"File: {file.name}", *(f"{n}|{line}" for n, line in numbered)])
    answer = await plain_reviewer.optional()(listing)
    if isinstance(answer, Failed):
        return Outcome(False, set())
    return Outcome(answer.verdict == "APPROVE", {remark.line for remark in answer.findings})


@step
async def analysers(name: str) -> Outcome:
    return await _without_a_model(name, every_answer="no")


@step
async def analysers_and_checklist(name: str) -> Outcome:
    return await _without_a_model(name, every_answer="yes")


async def _without_a_model(name: str, every_answer: str) -> Outcome:
    """A script stands in for the run's model, to show what the team achieves without one."""
    script = dict.fromkeys(
        ["security", "correctness", "quality"], lambda _: {"flaw": "none", "line": 0}
    )
    script |= {"verifier": lambda _: {"answer": every_answer}, "writer": lambda _: "No summary."}
    services = current_scope().run.services
    services.add(Models(services[Models].pool, ScriptedModel(script, profile=Profile(small=True))))
    return await team(name)
