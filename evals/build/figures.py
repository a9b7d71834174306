"""Scores the development team on HumanEval, against plain calls of the same model.

    python evals/build/figures.py PROBLEMS.jsonl [--first 40] [--skip 0] [--team-only]

Every run is kept in runs.db beside this file, so it can be stopped and started again. Delete that
file to measure a changed team.
"""

import argparse
import asyncio
import itertools
import json
import shutil
import subprocess
import sys
import tempfile
from collections import Counter
from dataclasses import dataclass
from pathlib import Path

from judge import behaviour, code_of, is_right
from pydantic import TypeAdapter
from samples import requirement, sample

from stretto import Model, Runtime, Status
from stretto.sandbox import Limits
from stretto.teams.build import Order, Report, build

Problem = dict[str, str]
HERE = Path(__file__).parent
TEST_SECONDS = 20
PLAIN_AT_ONCE = 4
RECORD = TypeAdapter(tuple[Report, int])


@dataclass(frozen=True)
class Outcome:
    is_right: bool
    tokens: int


@dataclass(frozen=True)
class TeamOutcome(Outcome):
    report: Report


def number_of(problem: Problem) -> str:
    return problem["task_id"].rpartition("/")[2]


async def team(runtime: Runtime, problem: Problem, kept: Path) -> TeamOutcome:
    """The diff is scored also where the team gave up, as a plain call's reply always is."""
    name = f"team-{number_of(problem)}"
    # A resume would give a failed task another try, so a finished run is read from its record.
    if not (record := kept / f"{name}.json").exists():
        (empty := kept / "empty").mkdir(parents=True, exist_ok=True)
        order = Order(
            requirement=requirement(problem["prompt"]),
            repository=str(empty),
            limits=Limits(seconds=TEST_SECONDS),
            yes=True,
        )
        result = await runtime.run(build, order, id=name, dry_run=True)
        report = Report(summary="It failed.") if result.status is Status.FAILED else result.output
        record.write_bytes(RECORD.dump_json((report, result.usage.tokens)))
    report, tokens = RECORD.validate_json(record.read_bytes())
    return TeamOutcome(await is_right(problem, solution_in(report.diff)), tokens, report)


def solution_in(diff: str | None) -> str:
    with tempfile.TemporaryDirectory() as folder:
        if diff:
            subprocess.run(
                ["git", "apply", "--whitespace=nowarn"], cwd=folder, input=diff.encode(), check=True
            )
        solution = Path(folder, "solution.py")
        return solution.read_text("utf-8") if solution.exists() else ""


async def one_call(runtime: Runtime, problem: Problem) -> Outcome:
    drawn = await sample(runtime, number_of(problem), problem["prompt"], 0)
    return Outcome(await is_right(problem, code_of(drawn.reply)), drawn.tokens)


async def vote(runtime: Runtime, problem: Problem, budget: int) -> Outcome:
    """The first sample of the commonest behaviour, among as many as `budget` tokens buy.

    It stops once the rest of the budget, in samples of the usual size, could not change the winner.
    """
    votes: Counter[str] = Counter()
    first: dict[str, str] = {}
    spent = 0
    for number in itertools.count():
        drawn = await sample(runtime, number_of(problem), problem["prompt"], number)
        spent, code = spent + drawn.tokens, code_of(drawn.reply)
        if seen := await behaviour(problem, code):
            votes[seen] += 1
            first.setdefault(seen, code)
        leader, second, *_ = [count for _, count in votes.most_common(2)] + [0, 0]
        if spent >= budget or leader - second >= (budget - spent) / (spent / (number + 1)):
            break
    winner = first[votes.most_common(1)[0][0]] if votes else ""
    return Outcome(await is_right(problem, winner), spent)


def print_figures(teams: list[TeamOutcome], calls: list[Outcome], votes: list[Outcome]) -> None:
    print("| | Pass the hidden tests | Tokens |\n|---|---|---|")
    for title, arm in {
        "The team": teams,
        "One plain call": calls,
        "Samples and a vote": votes,
    }.items():
        if not arm:
            continue
        right = sum(each.is_right for each in arm)
        tokens = sum(each.tokens for each in arm)
        print(f"| {title} | {right} of {len(arm)} ({right / len(arm):.1%}) | {tokens:,} |")
    tasks = [task for each in teams for task in each.report.tasks]
    said = Counter((each.report.passed, each.is_right) for each in teams)
    print(f"\nFirst pass: {sum(task.first_pass for task in tasks)} of {len(tasks)} tasks")
    print(f"Tasks by repair rounds: {dict(sorted(Counter(task.rounds for task in tasks).items()))}")
    print(f"Generated tests overruled: {sum(len(task.overruled) for task in tasks)}")
    for passed in (True, False):
        right, wrong = said[passed, True], said[passed, False]
        print(f"Said {'' if passed else 'not '}passed: {right} right, {wrong} wrong")


async def main(options: argparse.Namespace) -> None:
    lines = options.problems.read_text("utf-8").splitlines()
    problems = [json.loads(line) for line in lines[options.skip :][: options.first]]
    kept = options.store.with_name(f"{options.store.name}-reports").absolute()
    if not options.store.exists():
        shutil.rmtree(kept, ignore_errors=True)
    teams = []
    async with Runtime(store=options.store, model=options.model) as runtime:
        for problem in problems:
            teams.append(await team(runtime, problem, kept))
            print(
                problem["task_id"],
                teams[-1].is_right,
                teams[-1].tokens,
                teams[-1].report.summary,
                file=sys.stderr,
            )
    if options.team_only:
        print_figures(teams, [], [])
        return
    model = Model(options.model, concurrency=PLAIN_AT_ONCE, context_tokens=2048)
    async with Runtime(store=options.store, model=model) as runtime:
        # No more problems than slots, so that each keeps its prompt in the model's cache.
        slots = asyncio.Semaphore(PLAIN_AT_ONCE)

        async def plain(problem: Problem, budget: int) -> tuple[Outcome, Outcome]:
            async with slots:
                both = await one_call(runtime, problem), await vote(runtime, problem, budget)
            print(problem["task_id"], *both, file=sys.stderr)
            return both

        pairs = await asyncio.gather(*map(plain, problems, (each.tokens for each in teams)))
    calls, votes = map(list, zip(*pairs, strict=True))
    print_figures(teams, calls, votes)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("problems", type=Path)
    parser.add_argument("--first", type=int, default=40)
    parser.add_argument("--skip", type=int, default=0)
    parser.add_argument("--team-only", action="store_true")
    parser.add_argument("--model", default="local")
    parser.add_argument("--store", type=Path, default=HERE / "runs.db")
    asyncio.run(main(parser.parse_args()))
