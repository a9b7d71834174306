"""Fills a store with runs of many kinds, on a scripted model, to try the dashboard on.

Try: python examples/dashboard/demo.py demo.db
"""

import asyncio
import json
import os
import shlex
import subprocess
import sys
from contextlib import chdir
from pathlib import Path

import demo_teams as teams
from demo_model import model

from stretto import Runtime
from stretto.store.location import shown
from stretto.teams.review import from_paths, review

EXAMPLES = Path(__file__).parents[1]
TEAMS = os.path.relpath(teams.__file__)
SERVED = {
    f"{TEAMS}:release": '["Faster start", "CSV export"]',
    f"{TEAMS}:research": "Should we sell e-bikes in Europe?",
    f"{TEAMS}:invoices": "scan-0417.pdf",
}
TICKETS = [
    "I was charged twice, and want a refund!",
    "The export page gives error 500.",
    "How do I change my password?",
    "请把 invoice 寄到新的地址。",
]


async def fill(store: str) -> None:
    with chdir(EXAMPLES):
        change = from_paths([Path("shop/orders.py")])
    work = [
        *((teams.support(teams.TERSE), ticket) for ticket in TICKETS),
        *((teams.support(teams.CAREFUL), ticket) for ticket in TICKETS),
        (teams.headline, "The library will open on Sundays from next month."),
        (teams.invoices, "invoice-0416.pdf"),
        (teams.catalogue, [f"Product {n} has a warranty of two years." for n in range(1, 13)]),
        (teams.naming, "the function that loads a customer's orders"),
        (teams.purchase, 120),
        (review, change),
    ]
    async with Runtime(store=store, model=model) as runtime:
        for result in await asyncio.gather(*(runtime.run(*job) for job in work)):
            print(result.id, result.status)


def launch(target: str, given: str, store: str) -> None:
    """Through the command line, so that a server that offers the team can continue the run."""
    command = ["stretto", "run", target, given, "--format", "json", "--store", store]
    outage = os.environ | {"DEMO_OUTAGE": "1"}
    ran = subprocess.run(
        [sys.executable, "-m", *command], capture_output=True, text=True, env=outage
    )
    if not ran.stdout:
        sys.exit(ran.stderr)
    print("{run} {status}".format_map(json.loads(ran.stdout)))


def main(store: str) -> None:
    for target, given in SERVED.items():
        launch(target, given, store)
    asyncio.run(fill(store))
    print("No model was called: the replies, times, tokens and costs are made up.")
    print("Look at them:", shlex.join(["stretto", "serve", *SERVED, "--store", shown(store)]))


if __name__ == "__main__":
    if len(sys.argv) != 2:
        sys.exit("Name the store to fill: python examples/dashboard/demo.py demo.db")
    main(sys.argv[1])
