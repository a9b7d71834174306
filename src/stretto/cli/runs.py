"""`stretto runs`, `cancel` and `prune`."""

import asyncio
import re
import time
from contextlib import suppress
from datetime import datetime

from rich.table import Table

from stretto import ExitCode, Status, UsageError
from stretto.cli.options import Count, FormatOption, RunArgument, StoreOption
from stretto.cli.terminal import STATUS_STYLES, console, count, one_line, print_json, spend, tell
from stretto.documents.printing import printable
from stretto.documents.run_json import local_time, run_fields
from stretto.sandbox.folders import prune as prune_folders
from stretto.store.records import RunRecord
from stretto.store.store import Store

CANCEL_SECONDS = 10


def runs(
    *,
    limit: Count = 20,
    format: FormatOption = "text",
    store: StoreOption = None,
) -> None:
    """List the stored runs, the newest first.

    Parameters
    ----------
    limit
        The most runs to list.
    """
    records = asyncio.run(_read(store, limit))
    if format == "json":
        print_json({"runs": [listed_fields(record) for record in records]})
    elif not records:
        print("No runs yet. Start one: stretto review")
    else:
        table = Table("Run", "Flow", "Status", "Started", "Spent", box=None, pad_edge=False)
        table.columns[0].no_wrap = True
        for record in records:
            table.add_row(
                one_line(record.id),
                one_line(record.flow),
                one_line(record.status, STATUS_STYLES[record.status]),
                f"{datetime.fromtimestamp(record.created):%Y-%m-%d %H:%M}",
                spend(record.usage),
            )
        console().print(table)


async def _read(place: str | None, limit: int) -> list[RunRecord]:
    async with Store(place, create=False) as store:
        return await store.runs(limit)


def listed_fields(record: RunRecord) -> dict[str, object]:
    fields = run_fields(record.id, record.status, record.problems, record.usage)
    return fields | {"flow": record.flow, "started": local_time(record.created)}


def cancel(
    run: RunArgument, /, *, format: FormatOption = "text", store: StoreOption = None
) -> ExitCode:
    """Stop a run that is running in any process, or waiting. It can be resumed later."""
    record = asyncio.run(_cancel(store, run))
    if format == "json":
        print_json(run_fields(record.id, record.status, record.problems, record.usage))
    match record.status:
        case Status.CANCELLED:
            tell(f"Run {run} is cancelled.")
        case Status.RUNNING:
            tell(f"Run {run} has been asked to stop, and has not in {CANCEL_SECONDS} s.")
            return ExitCode.INCOMPLETE
        case status:
            tell(f"Run {run} had ended already: it is {status}.")
    return ExitCode.YES


async def _cancel(place: str | None, run_id: str) -> RunRecord:
    async with Store(place, create=False) as store:
        with suppress(TimeoutError):
            await asyncio.wait_for(store.cancel(run_id), CANCEL_SECONDS)
        return await store.run(run_id)


DEFAULT_AGE = "30d"
_SECONDS = {"s": 1, "m": 60, "h": 3600, "d": 86_400, "w": 604_800, "": 86_400}


def prune(
    *runs: str,
    older_than: str | None = None,
    dry_run: bool = False,
    format: FormatOption = "text",
    store: StoreOption = None,
) -> None:
    """Delete old runs, or the named ones. A run that is running or waiting is never deleted.

    A conversation is deleted only whole, once all of it has been idle for that long.
    It also deletes the environments that builds have not used for as long, and whatever a killed
    build has left on the disk.

    Parameters
    ----------
    runs
        The ids of the runs to delete.
    older_than
        Delete the runs that have been idle this long, such as 12h, 7d or 2w. Default: 30d.
    dry_run
        List the runs, and delete nothing.
    """
    if runs and older_than is not None:
        raise UsageError("Name runs or give --older-than, not both.")
    before = time.time() - _seconds(DEFAULT_AGE if older_than is None else older_than)
    records = asyncio.run(_prune(store, runs, before, dry_run))
    ids = [record.id for record in records]
    conversations = sorted({r.spec.conversation or "" for r in records if r.spec.is_turn})
    folders = list(map(str, prune_folders(0 if runs else before, dry_run=dry_run)))
    if format == "json":
        print_json(
            {"runs": ids, "conversations": conversations, "folders": folders, "dry_run": dry_run}
        )
    else:
        print(*map(printable, ids), sep="\n", end="\n" if ids else "")
    besides = f" and {count(len(folders), 'working folder')}" if folders else ""
    if conversations:
        besides = f" (with {count(len(conversations), 'idle conversation')}){besides}"
    tell(f"{'Would delete' if dry_run else 'Deleted'} {count(len(ids), 'run')}{besides}.")


def _seconds(age: str) -> float:
    if not (match := re.fullmatch(r"(\d+(?:\.\d+)?) ?([smhdw]?)", age.strip().lower())):
        raise UsageError(f"{age!r} is not an age. Write a number and s, m, h, d or w, such as 7d.")
    return float(match[1]) * _SECONDS[match[2]]


async def _prune(
    place: str | None, named: tuple[str, ...], before: float, dry_run: bool
) -> list[RunRecord]:
    async with Store(place, create=False) as store:
        return await store.prune(named, before, dry_run)
