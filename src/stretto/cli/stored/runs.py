"""`stretto runs`."""

import asyncio
from datetime import datetime

from rich.table import Table

from stretto.cli.flags import (
    Count,
    FormatOption,
    StoreOption,
)
from stretto.cli.terminal import STATUS_STYLES, console, one_line, print_json, spend
from stretto.documents.run_json import local_time, run_fields
from stretto.store.records import RunRecord
from stretto.store.store import Store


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
