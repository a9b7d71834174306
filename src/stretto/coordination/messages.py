"""The envelope of a message, and where each message of a run stands."""

import asyncio
import time
from collections import defaultdict
from collections.abc import Awaitable, Callable, Coroutine
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

from stretto.core import Schema
from stretto.core.journal import History, StepRecord
from stretto.core.scope import Scope
from stretto.core.steps import Operation

SEND, RECEIVE = "send", "receive"


@dataclass(frozen=True, kw_only=True)
class Message:
    """What one mailbox sent to another. Its `id`, `run` and `at` are set when it is sent."""

    sender: str
    receiver: str | None
    """None for a broadcast."""
    type: str
    payload: Any
    session: str
    priority: int = 0
    reply_to: str | None = None
    trace: str = ""
    """The id of the message that began this exchange."""
    id: str = ""
    run: str = ""
    at: float = 0.0


@dataclass(frozen=True)
class Transfer:
    """What the journal keeps of a message going into mailboxes, or out of one."""

    message: Message | None
    mailboxes: tuple[str, ...]
    awaits_reply: bool = False


TRANSFER: Schema[Transfer] = Schema(Transfer)


@dataclass
class Inbox:
    messages: dict[str, Message] = field(default_factory=dict)
    """By id, in the order of their arrival."""
    requests: set[str] = field(default_factory=set)
    """The ids of those whose replies its owner waits for. No other reader may take these."""
    changed: asyncio.Event = field(default_factory=asyncio.Event)

    def wake(self) -> None:
        self.changed.set()
        self.changed.clear()


class Deliveries:
    """The mailboxes of a run. What they hold is what the journal has as sent and not received."""

    def __init__(self, history: History) -> None:
        self._history = history

    def inbox(self, session: str, member: str) -> Inbox:
        return self._inboxes[session, member]

    @cached_property
    def _inboxes(self) -> defaultdict[tuple[str, str], Inbox]:
        inboxes: defaultdict[tuple[str, str], Inbox] = defaultdict(Inbox)
        records = (r for r in self._history.steps.values() if r.start.kind in (SEND, RECEIVE))
        for record in sorted(records, key=lambda record: record.ended_at):
            if not record.output or not (transfer := TRANSFER.read(record.output)).message:
                continue
            message = transfer.message
            if transfer.awaits_reply and _will_run_again(record.parent):
                inboxes[message.session, message.sender].requests.add(message.id)
            for member in transfer.mailboxes:
                if record.start.kind == SEND:
                    inboxes[message.session, member].messages[message.id] = message
                else:
                    inboxes[message.session, member].messages.pop(message.id, None)
        return inboxes


def _will_run_again(record: StepRecord | None) -> bool:
    return record is not None and not any(outer.is_replayable for outer in record.lineage())


def stamp(draft: Message) -> Coroutine[Any, Any, Message]:
    """Journal a message that a pattern delivers by itself, and give it its ids and its time."""

    async def act(scope: Scope) -> Transfer:
        return Transfer(stamped(draft, scope), ())

    return dispatch(draft, act)


def dispatch(
    draft: Message, act: Callable[[Scope], Awaitable[Transfer]]
) -> Coroutine[Any, Any, Message]:
    name = f"{draft.type} from {draft.sender} to {draft.receiver or 'everyone'}"
    _, work = Operation(SEND, name, TRANSFER, act).prepare(draft)

    async def finish() -> Message:
        sent = (await work()).message
        assert sent is not None
        return replace(sent, payload=draft.payload)

    return finish()


def stamped(draft: Message, scope: Scope) -> Message:
    own_id = scope.effect_key
    return replace(draft, id=own_id, trace=draft.trace or own_id, run=scope.run.id, at=time.time())
