"""`stretto worker`."""

import asyncio
import os
import signal
from contextlib import suppress
from pathlib import Path
from types import FrameType

from stretto import UsageError
from stretto.cli.exit_codes import Exit
from stretto.cli.flags import (
    MaxRunsOption,
    Seconds,
    StoreOption,
    TeamArgument,
)
from stretto.cli.fleet_options import FleetOptions
from stretto.cli.options import BudgetOptions, ModelOptions
from stretto.cli.serving.offers import Terms
from stretto.cli.serving.worker_teams import offers_for, teams_of
from stretto.cli.signals import STOPS
from stretto.cli.terminal import complain, tell
from stretto.cluster import FleetError, Worker
from stretto.cluster.worker import GRACE_SECONDS, MAX_RUNS
from stretto.store.location import locate, shown


def worker(
    *teams: TeamArgument,
    max_runs: MaxRunsOption = MAX_RUNS,
    grace: Seconds = GRACE_SECONDS,
    config: Path | None = None,
    store: StoreOption = None,
    fleet: FleetOptions | None = None,
    model: ModelOptions | None = None,
    budget: BudgetOptions | None = None,
) -> Exit:
    """Do the runs that are submitted to a queue, with only the teams and the model named here.

    The budget is the most that one run may use. SIGTERM or Ctrl-C drains the worker, and a second
    one stops it at once. Either way, other workers go on with its unfinished runs.

    Parameters
    ----------
    grace
        How many seconds a drain gives the runs under way to finish here.
    config
        A `stretto.yaml` with the analysers and the models that a review may ask for.
    """
    if not teams:
        raise UsageError("Name the teams to work on, as in: stretto worker review team.yaml")
    if not (joined := (fleet or FleetOptions()).build()):
        raise UsageError("A worker needs Temporal's address. Add: --temporal HOST:PORT")
    limits, place = budget or BudgetOptions(), locate(store)
    limits.build(None)  # A bad limit is refused at once, and not at each run.
    offers = offers_for(teams, Terms(model or ModelOptions(), BudgetOptions(), config, None))
    working = Worker(
        joined, teams_of(offers, limits), store=place, max_runs=max_runs, grace_seconds=grace
    )
    names = ", ".join(dict.fromkeys(offer.name for offer in offers.values()))
    ready = f"Store: {shown(place)}\nTeams: {names}\nWorking on the queue {joined.queue}."
    return asyncio.run(_until_stopped(working, ready, grace))


async def _until_stopped(working: Worker, ready: str, grace: float) -> Exit:
    loop, stopping = asyncio.get_running_loop(), asyncio.Event()

    # Not the loop's handlers: a step that blocks the loop must not hold up the second signal.
    def drain(_number: int, _frame: FrameType | None) -> None:
        _handle(lambda *_: os._exit(Exit.INCOMPLETE))
        loop.call_soon_threadsafe(stopping.set)

    async with working:
        _handle(drain)
        tell(ready)
        serving = asyncio.create_task(working.serve())
        stopped = asyncio.create_task(stopping.wait())
        await asyncio.wait([serving, stopped], return_when=asyncio.FIRST_COMPLETED)
        serving.cancel()
        stopped.cancel()
        try:
            with suppress(asyncio.CancelledError):
                await serving
        except FleetError as error:
            complain(str(error))
            return Exit.INCOMPLETE
        tell(f"Draining, for up to {grace:g} s. Signal again to stop at once.")
    tell("The worker has drained.")
    return Exit.YES


def _handle(handler: "signal._HANDLER") -> None:
    for stop in STOPS:
        signal.signal(stop, handler)
