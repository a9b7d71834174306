"""Scores the review team on flawed files and their mended twins, beside three baselines.

    python evals/review/evaluate.py [--model MODEL] [--cases FOLDER] [--store FILE]

Every review is a run in the store, so a stopped evaluation continues where it was. Delete the
store after changing the team.
"""

import argparse
import asyncio
import json
import sys
import time
from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from pydantic import BaseModel, Field

from stretto import Agent, Profile, Runtime
from stretto.teams.review import Change, review
from stretto.teams.review.sources.files import read_file
from stretto.testing import ScriptedModel

HERE = Path(__file__).parent


@dataclass(frozen=True)
class Outcome:
    approved: bool
    lines: set[int]
    tokens: int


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


async def by_team(runtime: Runtime, file: Path, run_id: str) -> Outcome:
    # By its bare name: the folder's name would give the answer away.
    result = await runtime.run(review, Change.of([read_file(file, None, file.name)]), id=run_id)
    report = result.output
    lines = {f.line for f in report.findings if f.counts and f.severity != "low"}
    return Outcome(report.verdict == "APPROVE", lines, result.usage.tokens)


async def by_one_call(runtime: Runtime, file: Path, run_id: str) -> Outcome:
    numbered = enumerate(file.read_text("utf-8").splitlines(), 1)
    listing = "\n".join([f"File: {file.name}", *(f"{n}|{line}" for n, line in numbered)])
    result = await runtime.run(plain_reviewer, listing, id=run_id)
    if result.status != "ok":
        return Outcome(False, set(), result.usage.tokens)
    lines = {remark.line for remark in result.output.findings}
    return Outcome(result.output.verdict == "APPROVE", lines, result.usage.tokens)


def unthinking(answer: str) -> ScriptedModel:
    """Stands in for the model, to show what the team achieves without one."""
    script = dict.fromkeys(
        ["security", "correctness", "quality"], lambda _: {"flaw": "none", "line": 0}
    )
    script |= {"verifier": lambda _: {"answer": answer}, "writer": lambda _: "No summary."}
    return ScriptedModel(script, profile=Profile(small=True))


async def measure(
    name: str,
    reviewer: Callable[[Runtime, Path, str], Awaitable[Outcome]],
    runtime: Runtime,
    counts_tokens: bool,
    cases: Path,
) -> str:
    labels = json.loads((cases / "labels.json").read_text("utf-8"))
    found = blocked = approved = tokens = 0
    async with runtime:
        for label in labels:
            began, file = time.monotonic(), label["file"]
            flawed, mended = [
                await reviewer(runtime, cases / twin / file, f"{name}: {twin}/{file}")
                for twin in ("flawed", "mended")
            ]
            hit = bool(flawed.lines & set(label["lines"]))
            found, blocked = found + hit, blocked + (not flawed.approved)
            approved, tokens = approved + mended.approved, tokens + flawed.tokens + mended.tokens
            seconds = time.monotonic() - began
            print(f"{name}: {file} {hit=} {mended.approved=} {seconds:.0f} s", file=sys.stderr)
    counts = " | ".join(f"{count} of {len(labels)}" for count in (found, blocked, approved))
    return f"| {name} | {counts} | {tokens if counts_tokens else 0:,} |"


async def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--model")
    parser.add_argument("--cases", type=Path, default=HERE / "cases")
    parser.add_argument("--store", default=HERE / "runs.db")
    options = parser.parse_args()
    real = {"store": options.store, "model": options.model}
    arms = [
        ("The team", by_team, Runtime(**real), True),
        ("One plain call", by_one_call, Runtime(**real), True),
        ("Analysers alone", by_team, Runtime(store=":memory:", model=unthinking("no")), False),
        (
            "Analysers and checklist",
            by_team,
            Runtime(store=":memory:", model=unthinking("yes")),
            False,
        ),
    ]
    rows = [await measure(*arm, options.cases) for arm in arms]
    print("| Reviewer | Found at the right line | Flawed not approved | Twins approved | Tokens |")
    print("|---|---|---|---|---|", *rows, sep="\n")


if __name__ == "__main__":
    asyncio.run(main())
