"""Checks what a fleet promises, on real workers and servers, and measures what a run costs.

    python -m benchmarks.fleet [CASE...] [--runs 300] [--results FILE]

With --results, each case's outcome is saved as it ends, and a case that has passed there at the
same scale is not run again. Exits with 1 if a promise is broken.
"""

import argparse
import asyncio
import json
import logging
import signal
import sys
import time
from dataclasses import asdict, dataclass
from pathlib import Path

from benchmarks.fleet import costs, faults, scale
from benchmarks.fleet.audit import Broken

CASES = {
    "kill": faults.kill,
    "freeze": faults.freeze,
    "postgresql": faults.restart_postgres,
    "temporal": faults.restart_temporal,
    "limit": scale.limit,
    "waiting": scale.waiting,
    "throughput": scale.throughput,
    "input": scale.large_input,
    "fan-out": scale.fan_out_widely,
    "costs": costs.costs,
}
SECONDS_FOR_A_CASE = 240


@dataclass(frozen=True)
class Outcome:
    runs: int
    passed: bool
    seconds: float
    report: str


async def attempt(case: str, runs: int) -> Outcome:
    began = time.monotonic()
    try:
        passed, report = True, await asyncio.wait_for(CASES[case](runs), SECONDS_FOR_A_CASE)
    except Broken as broken:
        passed, report = False, str(broken)
    except TimeoutError:
        passed, report = False, "It did not end in time."
    return Outcome(runs, passed, time.monotonic() - began, report)


def main() -> int:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("cases", nargs="*", metavar="CASE", help=", ".join(CASES))
    parser.add_argument(
        "--runs", type=int, default=scale.FULL, help="Every case's size is in proportion to this."
    )
    parser.add_argument("--results", type=Path, metavar="FILE")
    options = parser.parse_args()
    if unknown := [case for case in options.cases if case not in CASES]:
        parser.error(f"There is no case {unknown[0]!r}. Choose from: {', '.join(CASES)}")
    if options.runs < scale.SMALLEST:
        parser.error(f"--runs must be at least {scale.SMALLEST}.")

    file, cases = options.results, options.cases or list(CASES)
    saved = json.loads(file.read_text()) if file and file.exists() else {}
    print("| Case | Passed | Seconds | Found |\n|---|---|---|---|", flush=True)
    for case in cases:
        outcome = Outcome(**saved[case]) if case in saved else None
        if not (outcome and outcome.passed and outcome.runs == options.runs):
            outcome = asyncio.run(attempt(case, options.runs))
            saved[case] = asdict(outcome)
            if file:
                file.write_text(json.dumps(saved, indent=2))
        verdict = "yes" if outcome.passed else "NO"
        print(f"| {case} | {verdict} | {outcome.seconds:.0f} | {outcome.report} |", flush=True)
    return 0 if all(saved[case]["passed"] for case in cases) else 1


if __name__ == "__main__":
    logging.getLogger("temporalio").setLevel(logging.ERROR)  # It warns of each retry in an outage.
    signal.signal(signal.SIGTERM, lambda *_: signal.raise_signal(signal.SIGINT))
    sys.exit(main())
