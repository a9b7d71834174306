"""Runs `stretto eval` on each arm, and prints the table of docs/benchmarks.md.

    python evals/review/figures.py [OPTIONS OF stretto eval, such as --model MODEL or --fresh]

The answers are kept in runs.db beside this file, so a second run pays only for what changed.
"""

import json
import subprocess
import sys
from pathlib import Path

HERE = Path(__file__).parent
ARMS = {
    "The team": "team",
    "One plain call": "one_call",
    "Analysers alone": "analysers",
    "Analysers and checklist, with every lead taken as true": "analysers_and_checklist",
}
WITH_A_MODEL = ("team", "one_call")
METRICS = ("found", "blocked", "approved")
# No arm passes every case, so an exit code of 1 is expected.
JUDGED = (0, 1)


def row(title: str, arm: str, options: list[str]) -> str:
    arms, has_model = HERE / "arms.py", arm in WITH_A_MODEL
    command = [sys.executable, "-m", "stretto", "eval", f"{arms}:{arm}", HERE / "cases.jsonl"]
    command += ["--score", f"{arms}:score", "--format", "json"]
    # One by one, so that a model with one slot keeps each file in its cache.
    defaults = {"--jobs": "1", "--store": HERE / "runs.db" if has_model else ":memory:"}
    named = {option.partition("=")[0] for option in options} if has_model else set()
    command += [f"{name}={value}" for name, value in defaults.items() if name not in named]
    print(title, file=sys.stderr)
    ended = subprocess.run([*command, *(options if has_model else [])], stdout=subprocess.PIPE)
    if ended.returncode not in JUDGED:
        print(ended.stdout.decode(), end="", file=sys.stderr)
        sys.exit(ended.returncode)
    report = json.loads(ended.stdout)
    counts = ("{total:g} of {cases}".format(**report["metrics"][name]) for name in METRICS)
    return f"| {title} | {' | '.join(counts)} | {report['tokens'] if has_model else 0:,} |"


if __name__ == "__main__":
    rows = [row(title, arm, sys.argv[1:]) for title, arm in ARMS.items()]
    print("| Reviewer | Found at the right line | Flawed not approved | Twins approved | Tokens |")
    print("|---|---|---|---|---|", *rows, sep="\n")
