"""Runs the campaign. Exits 1 unless every count is 0, and 3 if it is stopped."""

import argparse
import math
import os
import signal
import sys
import tempfile
import threading
import time
from collections.abc import Mapping
from pathlib import Path

from rich.console import Console
from rich.table import Table

from faults.audit import Count
from faults.campaign import SOAK, Campaign, Tally, quotas_of
from faults.scenarios import KINDS
from faults.subjects import SUBJECTS

PROGRESS_SECONDS = 30
INCOMPLETE = 3


def main(arguments: list[str] | None = None) -> int:
    parser = argparse.ArgumentParser("python -m faults", description=__doc__)
    parser.add_argument("--faults", type=int, default=1000, help="how many, of all kinds together")
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--log", type=Path, help="keep finished trials here, and go on from them")
    parser.add_argument("--minutes", type=float, default=math.inf, help="then start no more trials")
    # More than the cores, because a trial also waits.
    parser.add_argument("--jobs", type=int, default=2 * min(os.cpu_count() or 1, 8))
    parser.add_argument("--only", choices=[*KINDS, SOAK], action="append")
    parser.add_argument("--subject", choices=list(SUBJECTS), action="append", default=[])
    parser.add_argument("--trial", type=int, action="append", help="repeat it, with --only")
    options = parser.parse_args(arguments)
    if min(options.faults, options.jobs) < 1:
        parser.error("--faults and --jobs must be 1 or more")
    if options.trial and (options.log or not options.only or SOAK in options.only):
        parser.error("--trial needs --only and a kind of fault, and takes no --log")

    with tempfile.TemporaryDirectory(prefix="stretto-faults-") as scratch:
        try:
            campaign = Campaign(
                options.seed,
                Path(scratch),
                subjects=options.subject,
                jobs=options.jobs,
                log=options.log,
            )
        except (OSError, ValueError) as error:
            parser.error(str(error))
        if options.trial:
            for kind in options.only:
                for number in options.trial:
                    campaign.tallies[kind].add(campaign.try_one(kind, number))
            return report(options.seed, campaign.tallies)
        quotas = quotas_of(options.faults, options.only or [SOAK, *KINDS])
        for number in (signal.SIGINT, signal.SIGTERM):
            signal.signal(number, lambda *_: setattr(campaign, "is_stopped", True))
        threading.Thread(target=_tell_progress, args=(campaign,), daemon=True).start()
        campaign.run(quotas, 60 * options.minutes)
    code = report(options.seed, campaign.tallies)
    if missing := campaign.missing(quotas):
        advice = "Repeat the command to go on." if options.log else "With --log, it could go on."
        print(f"\nIt is incomplete: {', '.join(missing)}. {advice}")
    return code or INCOMPLETE * bool(missing)


def _tell_progress(campaign: Campaign) -> None:
    while True:
        time.sleep(PROGRESS_SECONDS)
        tallies = list(campaign.tallies.values())
        faults, failed = sum(t.faults for t in tallies), sum(len(t.failures) for t in tallies)
        print(f"{faults:,} faults so far, and {failed} failed trials", file=sys.stderr)


def report(seed: int, tallies: Mapping[str, Tally]) -> int:
    kinds = [kind for kind in (*KINDS, SOAK) if kind in tallies and tallies[kind].trials]
    table = Table("Fault", box=None, title=f"Seed {seed}", title_justify="left")
    for heading in ("trials", "faults", "kills", "in flight", *Count):
        table.add_column(heading.capitalize().replace(" ", "\n"), justify="right")
    rows = {
        kind: [
            each.trials,
            each.faults,
            each.kills,
            each.in_flight,
            *(each.counts[c] for c in Count),
        ]
        for kind in kinds
        if (each := tallies[kind])
    }
    rows["all"] = [sum(column) for column in zip(*rows.values(), strict=True)]
    for kind, row in rows.items():
        table.add_row(kind, *(f"{number:,}" for number in row))
    Console(width=170).print(table)
    for kind in kinds:
        notes = sorted(tallies[kind].notes.items())
        print(f"{kind}:", "; ".join(f"{number:,} {note}" for note, number in notes))
    failures = [failure for kind in kinds for failure in tallies[kind].failures]
    for failure in failures:
        print(f"\n{failure}")
    return int(bool(failures))


if __name__ == "__main__":
    sys.exit(main())
