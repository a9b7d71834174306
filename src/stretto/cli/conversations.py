"""`stretto conversation`."""

import asyncio
from datetime import datetime

from rich.table import Table

from stretto import Conversation, Status, UsageError
from stretto.cli.options import Count, FormatOption, StoreOption
from stretto.cli.terminal import STATUS_STYLES, console, count, one_line, print_json, safe, tell
from stretto.core import to_json
from stretto.runtime.conversations import listed_fields, require_conversation_id
from stretto.store.store import Store


def conversation(
    id: str | None = None,
    /,
    *,
    delete: bool = False,
    limit: Count = 20,
    format: FormatOption = "text",
    store: StoreOption = None,
) -> None:
    """Print a conversation's whole history, or delete it. Without an id, list the conversations.

    Parameters
    ----------
    id
        The conversation's id, as it was given to `--conversation`.
    delete
        Cancel its runs, and delete them with it.
    limit
        The most conversations to list.
    """
    if delete and id is None:
        raise UsageError("Name the conversation to delete: stretto conversation ID --delete")

    async def main() -> None:
        async with Store(store, create=False) as opened:
            if id is None:
                await _list(opened, limit, format)
            elif delete:
                await _delete(opened, require_conversation_id(id), format)
            elif (found := await Conversation.read(opened, id)).turns:
                print_json(found.fields()) if format == "json" else _print(found)
            else:
                raise _missing(opened, id)

    asyncio.run(main())


async def _list(store: Store, limit: int, format: str) -> None:
    records = await store.call(store.conversations.newest, limit)
    if format == "json":
        print_json({"conversations": list(map(listed_fields, records))})
    elif not records:
        print("No conversations yet. Start one: stretto run TARGET INPUT --conversation ID")
    else:
        table = Table("Conversation", "Turns", "Last active", box=None, pad_edge=False)
        for record in records:
            active = f"{datetime.fromtimestamp(record.updated):%Y-%m-%d %H:%M}"
            table.add_row(one_line(record.id), str(record.turns), active)
        console().print(table)


async def _delete(store: Store, id: str, format: str) -> None:
    if not (runs := await store.delete_conversation(id)):
        raise _missing(store, id)
    if format == "json":
        print_json({"conversation": id, "runs": runs})
    tell(f"Deleted the conversation {id}, and its {count(len(runs), 'run')}.")


def _print(found: Conversation) -> None:
    out, statuses = console(), {turn.id: turn.status for turn in found.turns}
    holder = f", now with {found.agent}" if found.agent else ""
    heading = f"Conversation {found.id}: {count(len(found.turns), 'turn')}{holder}"
    out.print(one_line(heading, "bold"), soft_wrap=True)
    for message in found.messages:
        speaker = one_line(message.role, "bold magenta")
        if message.tool:
            speaker += one_line(f" {message.tool} {to_json(message.arguments)}")
        elif message.role == "user":
            out.print()
            speaker += one_line(f"  run {message.run_id}", "dim")
            if (status := statuses[message.run_id]) is not Status.OK:
                speaker += one_line(f" {status}", STATUS_STYLES[status])
        out.print(speaker, soft_wrap=True)
        for line in message.text.split("\n"):
            out.print(safe(f"│ {line}"), soft_wrap=True)


def _missing(store: Store, id: str) -> UsageError:
    return UsageError(
        f"There is no conversation {id!r} in {store.place}. List them: stretto conversation"
    )
