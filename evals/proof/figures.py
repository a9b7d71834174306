"""Scores reviewers on changes that break a HumanEval function, and on changes that do not.

    python evals/proof/figures.py PROBLEMS.jsonl [--seed 0] [--each 25] [--model local]

Every run is kept in runs.db beside this file, so it can be stopped and started again. Delete
runs.db* to measure a changed team.
"""

import argparse
import asyncio
import json
import sys
from collections import Counter
from dataclasses import asdict, dataclass
from difflib import unified_diff
from pathlib import Path
from time import perf_counter
from typing import Literal

from changes import Case, cases
from pydantic import BaseModel
from silence import silent_model

from stretto import Agent, Model, Runtime, Status
from stretto.teams.review import Change, Proving, Settings, SourceFile, review_team
from stretto.teams.review.sources.lines import passages_between

ARMS = {
    "proof": "The team with `--prove`",
    "team": "The team without it",
    "plain": "One plain call",
    "analysers": "Analysers alone",
    "examples": "`--prove` with no model",
}
WITHOUT_A_MODEL = ("analysers", "examples")


@dataclass(frozen=True)
class Outcome:
    findings: list[str]
    """Of each that affects the verdict: what its proof contradicts, or else its category."""
    tokens: int
    seconds: float
    is_complete: bool
    differs: bool = False
    """Whether a behaviour change is shown."""


class PlainReview(BaseModel):
    reason: str
    verdict: Literal["APPROVE", "REQUEST_CHANGES"]


plain_reviewer = Agent(
    "reviewer",
    "You are a careful code reviewer. Does this change introduce a bug? Give your reason in one "
    "sentence. Request changes only if it does.",
    output=PlainReview,
    temperature=0,
    max_tokens=300,
)


async def reviewed(runtime: Runtime, arm: str, case: Case, run_id: str) -> Outcome:
    started, differs = perf_counter(), False
    if arm == "plain":
        sides = case.before.split("\n"), case.after.split("\n")
        diff = "\n".join(unified_diff(*sides, "solution.py", "solution.py", n=1000, lineterm=""))
        result = await runtime.run(plain_reviewer, diff, id=run_id)
        is_rejected = result.status is Status.OK and result.output.verdict != "APPROVE"
        findings = ["logic"] * is_rejected
    else:
        file = SourceFile("solution.py", passages_between(case.before, case.after), case.after)
        team = review_team(Settings(), proving=Proving() if arm in ("proof", "examples") else None)
        result = await runtime.run(team, Change((file,)), id=run_id)
        findings = [
            finding.proof.contradicts if finding.proof else finding.category
            for finding in result.output.findings
            if finding.counts and finding.severity in ("critical", "high")
        ]
        differs = any(trial.outcome == "differs" for trial in result.output.trials)
    tokens = 0 if arm in WITHOUT_A_MODEL else result.usage.tokens
    return Outcome(findings, tokens, perf_counter() - started, result.status is Status.OK, differs)


def row(arm: str, outcomes: dict[Case, Outcome]) -> str:
    """A finding is true if it is about logic, in a change that breaks its function."""
    about_logic = ("logic", "example", "test", "crash", "hang")
    true = {
        c: [f for f in o.findings if c.breaks and f in about_logic] for c, o in outcomes.items()
    }
    right, raised = sum(map(len, true.values())), sum(len(o.findings) for o in outcomes.values())
    found, broken = sum(map(bool, true.values())), sum(case.breaks for case in outcomes)
    cells = [
        ARMS[arm],
        f"{right} of {raised} ({right / raised:.0%})" if raised else "no findings",
        f"{found} of {broken} ({found / broken:.0%})",
        f"{sum(outcome.tokens for outcome in outcomes.values()):,}",
        f"{sum(outcome.seconds for outcome in outcomes.values()) / len(outcomes):.1f} s",
    ]
    kinds = Counter(kind for findings in true.values() for kind in findings)
    incomplete = sum(not outcome.is_complete for outcome in outcomes.values())
    print(f"{arm}: true findings {dict(kinds)}, {incomplete} incomplete", file=sys.stderr)
    shown = Counter(case.breaks for case, o in outcomes.items() if o.differs and not o.findings)
    print(
        f"{arm}: behaviour changes in {shown[True]} broken, {shown[False]} sound", file=sys.stderr
    )
    return f"| {' | '.join(cells)} |"


async def main(options: argparse.Namespace) -> None:
    problems = list(map(json.loads, options.problems.read_text("utf-8").splitlines()))
    changes, rows = await cases(problems, options.seed, options.each), []
    # A resume would take no time, so a finished run is read from its record.
    (kept := options.store.with_name(f"{options.store.name}-outcomes")).mkdir(exist_ok=True)
    for arm in options.arms:
        model = silent_model() if arm in WITHOUT_A_MODEL else Model(options.model)
        outcomes = {}
        async with Runtime(store=options.store, model=model) as runtime:
            for case in changes:
                run_id = f"{arm}-{options.seed}-{case.name}"
                if not (record := kept / f"{run_id}.json").exists():
                    outcome = await reviewed(runtime, arm, case, run_id)
                    record.write_text(json.dumps(asdict(outcome)), "utf-8")
                outcomes[case] = Outcome(**json.loads(record.read_text("utf-8")))
                print(run_id, case.breaks, case.kind, outcomes[case], file=sys.stderr)
        rows.append(row(arm, outcomes))
    print("| Reviewer | Precision | Recall | Tokens | Time for a change |")
    print("|---|---|---|---|---|", *rows, sep="\n")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("problems", type=Path)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--each", type=int, default=25)
    parser.add_argument("--arms", nargs="+", choices=ARMS, default=WITHOUT_A_MODEL)
    parser.add_argument("--model", default="local")
    parser.add_argument("--store", type=Path, default=Path(__file__).with_name("runs.db"))
    asyncio.run(main(parser.parse_args()))
