"""`stretto cancel`."""

import asyncio
from contextlib import suppress

from stretto import Status
from stretto.cli.exit_codes import Exit
from stretto.cli.flags import (
    FormatOption,
    RunArgument,
    StoreOption,
)
from stretto.cli.terminal import print_json, tell
from stretto.documents.run_json import run_fields
from stretto.store.records import RunRecord
from stretto.store.store import Store

PATIENCE_SECONDS = 10


def cancel(
    run: RunArgument, /, *, format: FormatOption = "text", store: StoreOption = None
) -> Exit:
    """Stop a run that is running in any process, or waiting. It can be resumed later."""
    record = asyncio.run(_cancel(store, run))
    if format == "json":
        print_json(run_fields(record.id, record.status, record.problems, record.usage))
    match record.status:
        case Status.CANCELLED:
            tell(f"Run {run} is cancelled.")
        case Status.RUNNING:
            tell(f"Run {run} has been asked to stop, and has not in {PATIENCE_SECONDS} s.")
            return Exit.INCOMPLETE
        case status:
            tell(f"Run {run} had ended already: it is {status}.")
    return Exit.YES


async def _cancel(place: str | None, run_id: str) -> RunRecord:
    async with Store(place, create=False) as store:
        with suppress(TimeoutError):
            await asyncio.wait_for(store.cancel(run_id), PATIENCE_SECONDS)
        return await store.run(run_id)
