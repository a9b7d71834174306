"""A conversation as a program reads it, and a turn's wait for those before it."""

import asyncio
import json
from contextlib import suppress
from dataclasses import dataclass
from typing import Any, Literal, Self

from stretto.agents import as_text
from stretto.core import UsageError, plain
from stretto.core.files import File, files_in
from stretto.core.values import without_classes
from stretto.documents.run_json import local_time
from stretto.store.conversations import ConversationRecord, Entry
from stretto.store.records import RunRecord
from stretto.store.store import Store

MAX_ID_LENGTH = 200
# By the clock, since a process that dies changes nothing in the store.
LOOK_AGAIN_SECONDS = 0.2


@dataclass(frozen=True)
class ConversationMessage:
    """A turn's input or output, or a tool call with its result."""

    role: Literal["user", "assistant", "tool"]
    content: Any
    """Plain JSON and files, since its classes may not be here. For a tool, the result's text."""
    files: list[File]
    run_id: str
    at: float
    tool: str | None = None
    arguments: dict[str, Any] | None = None

    @property
    def text(self) -> str:
        return as_text(self.content)


@dataclass(frozen=True)
class Conversation:
    """The whole history of a conversation, whatever has been compacted."""

    id: str
    messages: list[ConversationMessage]
    turns: list[RunRecord]
    agent: str | None
    """The one that it was last handed over to."""
    summary: str | None
    """What its agents read in place of the oldest messages."""

    @classmethod
    async def read(cls, store: Store, id: str) -> Self:
        past, turns = await store.call(store.conversations.read, require_conversation_id(id))
        summary = json.loads(past.summary.value)["text"] if past.summary else None
        agent = next(reversed(past.holders.values()), None)
        return cls(id, list(map(_message, past.entries)), turns, agent, summary)

    def fields(self) -> dict[str, Any]:
        """As the command line and the API give it. A file is only described."""
        messages = [
            {"role": each.role, "content": plain(each.content), "run": each.run_id}
            | {"at": local_time(each.at), "tool": each.tool, "arguments": each.arguments}
            for each in self.messages
        ]
        turns = [{"run": turn.id, "status": turn.status} for turn in self.turns]
        state = {"conversation": self.id, "agent": self.agent, "summary": self.summary}
        return state | {"turns": turns, "messages": messages}


def listed_fields(record: ConversationRecord) -> dict[str, Any]:
    return {"conversation": record.id, "turns": record.turns, "updated": local_time(record.updated)}


def require_conversation_id(id: object) -> str:
    if not (isinstance(id, str) and id.isprintable() and id.strip() and len(id) <= MAX_ID_LENGTH):
        raise UsageError(
            f"A conversation's id is printable text of 1 to {MAX_ID_LENGTH} characters, such as "
            'conversation="chat-42".'
        )
    return id


async def wait_for_turn(store: Store, conversation: str, run_id: str) -> None:
    with store.signals.watch(("turn", conversation), other_processes=False) as changed:
        while not await store.call(store.conversations.begin, run_id):
            with suppress(TimeoutError):
                async with asyncio.timeout(LOOK_AGAIN_SECONDS):
                    await changed.wait()
            changed.clear()


def pass_turn(store: Store, conversation: str) -> None:
    store.signals.notify(("turn", conversation))


def _message(entry: Entry) -> ConversationMessage:
    value = without_classes(entry.value)
    given = files_in(value), entry.run_id, entry.at
    if entry.kind == "tool":
        call = entry.name, json.loads(entry.arguments)
        return ConversationMessage("tool", value["text"], *given, *call)
    return ConversationMessage("user" if entry.kind == "user" else "assistant", value, *given)
