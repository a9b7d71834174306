"""What the analysers and `--prove` find with no model, in reversed fixes and in sound commits.

    python evals/commits/figures.py CHECKOUTS click=16 marshmallow=12 commander.js=2 --python PATH

CHECKOUTS is a folder of git checkouts, and each count is of fixes and of sound commits. The Python
must have the projects' test dependencies. Each outcome is kept in the --store folder, so it can be
stopped and started again. Delete that folder to measure a changed team.
"""

import argparse
import asyncio
import contextlib
import json
import sys
import tempfile
from concurrent.futures import ProcessPoolExecutor
from dataclasses import asdict, dataclass
from functools import partial
from pathlib import Path
from time import perf_counter

from commits import Commit, sample, stage

from stretto import Runtime
from stretto.teams.review import Proving, Settings, from_git, review_team

sys.path.append(str(Path(__file__).parents[1] / "proof"))
from silence import silent_model


@dataclass(frozen=True)
class Outcome:
    proofs: list[str]
    behaviour_changes: list[str]
    analyser_findings: list[str]
    """Those above low."""
    is_blamed: bool
    """Whether a high or critical finding counts against it."""
    not_run: list[str]
    seconds: float


async def reviewed(commit: Commit, python: str | None) -> Outcome:
    with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
        stage(commit, Path(folder))
        started = perf_counter()
        team = review_team(Settings(), summary=False, proving=Proving(folder=folder, python=python))
        async with Runtime(model=silent_model()) as runtime:
            report = (await runtime.run(team, from_git())).output
    findings = [f for f in report.findings if f.counts and f.severity != "low"]
    return Outcome(
        [f"{f.rule}: {f.proof.input}: {f.proof.after}" for f in findings if f.proof],
        [trial.detail for trial in report.trials if trial.outcome == "differs"],
        [f"{f.rule} ({f.severity}): {f.message}" for f in findings if f.evidence == "analyser"],
        any(finding.severity in ("critical", "high") for finding in findings),
        [f"{t.subject}: {t.detail}" for t in report.trials if t.outcome == "not run"],
        perf_counter() - started,
    )


def row(title: str, outcomes: list[Outcome]) -> str:
    counts = [
        len(outcomes),
        sum(bool(o.proofs) for o in outcomes),
        sum(bool(o.behaviour_changes) for o in outcomes),
        sum(bool(o.analyser_findings) for o in outcomes),
        sum(bool(o.proofs or o.behaviour_changes or o.analyser_findings) for o in outcomes),
        sum(o.is_blamed for o in outcomes),
    ]
    return f"| {title} | {' | '.join(map(str, counts))} |"


def outcome_of(commit: Commit, python: str | None, store: Path) -> Outcome:
    if not (record := store / f"{commit.name}.json").exists():
        record.write_text(json.dumps(asdict(asyncio.run(reviewed(commit, python)))), "utf-8")
    outcome = Outcome(**json.loads(record.read_text("utf-8")))
    print(commit.name, commit.is_fix, commit.subject, outcome, file=sys.stderr)
    return outcome


def main(options: argparse.Namespace) -> None:
    options.store = options.store.resolve()
    options.store.mkdir(parents=True, exist_ok=True)
    commits = [
        commit
        for name, _, count in (each.partition("=") for each in options.counts)
        for commit in sample(options.checkouts.resolve() / name, int(count), options.seed)
    ]
    with ProcessPoolExecutor(options.jobs) as pool:
        kept = pool.map(partial(outcome_of, python=options.python, store=options.store), commits)
        outcomes = dict(zip(commits, kept, strict=True))
    print("| Changes | Count | Proof | Behaviour change | Analyser | Any of those | Blamed |")
    print("|---|---|---|---|---|---|---|")
    for title, is_fix in (("Fixes reversed", True), ("Sound commits", False)):
        print(row(title, [o for commit, o in outcomes.items() if commit.is_fix == is_fix]))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("checkouts", type=Path)
    parser.add_argument("counts", nargs="+", metavar="NAME=COUNT")
    parser.add_argument("--jobs", type=int, default=1)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--python", type=lambda path: str(Path(path).absolute()))
    parser.add_argument("--store", type=Path, default=Path(__file__).with_name("runs.db-outcomes"))
    main(parser.parse_args())
