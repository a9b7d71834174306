"""Runs the campaign, prints its table, and exits 1 unless every count is 0."""

import argparse
import os
import sys
import tempfile
import time
from pathlib import Path

from rich.console import Console
from rich.table import Table

from faults.audit import Count
from faults.campaign import SOAK, Campaign, Tally
from faults.cases import KINDS
from faults.subjects import SUBJECTS

FULL_KILLS, FULL_RUNS = 1000, 10_000
FULL_TRIALS = {"disk": 45, "scratch": 8, "lock": 30, "clock": 32, "server": 102, "damage": 52}


def main(arguments: list[str] | None = None) -> int:
    parser = argparse.ArgumentParser("python -m faults", description=__doc__)
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--kills", type=int, default=FULL_KILLS, help="the rest scales with it")
    parser.add_argument("--only", choices=[*KINDS, SOAK], action="append")
    parser.add_argument("--subject", choices=list(SUBJECTS), action="append")
    parser.add_argument("--trial", type=int, action="append", help="repeat it, with --only")
    options = parser.parse_args(arguments)
    if options.kills < 1:
        parser.error("--kills must be 1 or more")

    tallies, scale = {}, options.kills / FULL_KILLS
    with tempfile.TemporaryDirectory(prefix="stretto-faults-") as scratch:
        # One more than the cores, because a trial also waits.
        at_once, subjects = min(os.cpu_count() or 1, 8) + 1, options.subject or SUBJECTS
        campaign = Campaign(options.seed, Path(scratch), subjects=subjects, at_once=at_once)
        for kind in options.only or [*KINDS, SOAK]:
            began = time.monotonic()
            if kind == SOAK:
                tallies[kind] = campaign.soak(max(round(FULL_RUNS * scale), 100))
            elif options.trial:
                tallies[kind] = campaign.run(kind, trials=options.trial)
            elif kind == "kill":
                tallies[kind] = campaign.run(kind, faults=options.kills)
            else:
                trials = max(round(FULL_TRIALS[kind] * scale), len(KINDS[kind]))
                tallies[kind] = campaign.run(kind, trials=range(trials))
            print(f"{kind}: {time.monotonic() - began:.0f} s", file=sys.stderr)
    return report(options.seed, tallies)


def report(seed: int, tallies: dict[str, Tally]) -> int:
    table = Table("Fault", box=None, title=f"Seed {seed}", title_justify="left")
    for heading in ("trials", "struck", "in flight", *Count):
        table.add_column(heading.capitalize(), justify="right")
    for kind, tally in tallies.items():
        counts = (tally.counts[count] for count in Count)
        table.add_row(kind, *map(str, (tally.trials, tally.struck, tally.in_flight, *counts)))
    Console(width=120).print(table)
    for kind, tally in tallies.items():
        print(f"{kind}:", "; ".join(f"{n:,} {note}" for note, n in sorted(tally.notes.items())))
    failures = [failure for tally in tallies.values() for failure in tally.failures]
    for failure in failures:
        print(f"\n{failure}")
    return int(bool(failures))


if __name__ == "__main__":
    sys.exit(main())
