"""`stretto prune`."""

import asyncio
import re
import time

from stretto import UsageError
from stretto.cli.flags import (
    FormatOption,
    StoreOption,
)
from stretto.cli.terminal import count, print_json, tell
from stretto.documents.printing import printable
from stretto.store.records import RunRecord
from stretto.store.store import Store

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
    ids = [record.id for record in asyncio.run(_prune(store, runs, before, dry_run))]
    if format == "json":
        print_json({"runs": ids, "dry_run": dry_run})
    else:
        print(*map(printable, ids), sep="\n", end="\n" if ids else "")
    tell(f"{'Would delete' if dry_run else 'Deleted'} {count(len(ids), 'run')}.")


def _seconds(age: str) -> float:
    if not (match := re.fullmatch(r"(\d+(?:\.\d+)?) ?([smhdw]?)", age.strip().lower())):
        raise UsageError(f"{age!r} is not an age. Write a number and s, m, h, d or w, such as 7d.")
    return float(match[1]) * _SECONDS[match[2]]


async def _prune(
    place: str | None, named: tuple[str, ...], before: float, dry_run: bool
) -> list[RunRecord]:
    async with Store(place, create=False) as store:
        return await store.prune(named, before, dry_run)
