"""Messages between the steps of a run, through bounded mailboxes."""

import asyncio
import time
from collections import defaultdict
from collections.abc import Awaitable, Callable, Coroutine, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, TypeAlias, TypeVar, overload

from pydantic import ValidationError

from stretto.coordination.arguments import (
    require_name,
    require_seconds,
    require_text,
    require_whole,
)
from stretto.coordination.services import Coordination
from stretto.coordination.staleness import RECEIVE as RECEIVE
from stretto.core import Schema, StrettoError, UsageError, explain
from stretto.core.journal import History, StepRecord
from stretto.core.scope import Activity, Scope, current_scope
from stretto.core.steps import Operation
from stretto.core.values import digest

SEND = "send"

T = TypeVar("T")
Pending: TypeAlias = Coroutine[Any, Any, T]

BUILT_IN_TYPES = {"request": object, "response": object, "status": object, "error": str}
MAX_CAPACITY = 10_000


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
    taken_by: str = ""
    """The identity of the receive, which is the same in every try of a retry."""


TRANSFER: Schema[Transfer] = Schema(Transfer)


@dataclass
class _Inbox:
    messages: dict[str, Message] = field(default_factory=dict)
    """By id, in the order of their arrival."""
    requests: set[str] = field(default_factory=set)
    """The ids of those whose replies its owner waits for. No other reader may take these."""
    delivered: dict[str, Message] = field(default_factory=dict)
    """By id, the read ones too."""
    taken: dict[str, Message] = field(default_factory=dict)
    """By the identity of the receive that took each."""
    refused: set[str] = field(default_factory=set)
    """The ids of its owner's requests that got an error."""
    changed: asyncio.Event = field(default_factory=asyncio.Event)

    def put(self, message: Message) -> None:
        if message.id not in self.delivered:
            self.messages[message.id] = self.delivered[message.id] = message
            self.wake()

    def take(self, message: Message, receive: str) -> None:
        self.messages.pop(message.id, None)
        self.taken[receive] = self.delivered[message.id] = message
        if message.type == "error" and message.reply_to:
            self.refused.add(message.reply_to)
        self.wake()

    def wake(self) -> None:
        self.changed.set()
        self.changed.clear()


Inboxes = defaultdict[tuple[str, str], _Inbox]
"""By session and member."""


class Post:
    """Declares who may exchange messages, and the payload of each type. It holds no state.

    `types` adds to request, response, status and error, or narrows them. A sender waits while a
    receiver has `capacity` unread messages.
    """

    def __init__(
        self, members: Sequence[str], *, types: Mapping[str, Any] | None = None, capacity: int = 100
    ) -> None:
        if isinstance(members, str) or len(set(members)) != len(members) or not members:
            raise UsageError('A post needs a list of different names: Post(["buyer", "seller"])')
        if not isinstance(types, Mapping | None):
            raise UsageError('Give each type a name: Post(members, types={"offer": Offer})')
        if not (isinstance(capacity, int) and 1 <= capacity <= MAX_CAPACITY):
            raise UsageError(f"A mailbox holds 1 to {MAX_CAPACITY:,} messages, not {capacity}.")
        self._members, self._capacity = tuple(map(require_name, members)), capacity
        declared = {**BUILT_IN_TYPES, **(types or {})}
        self._schemas: dict[str, Schema[Any]] = {name: Schema(t) for name, t in declared.items()}

    def mailbox(self, member: str, *, session: str = "main") -> "Mailbox":
        """A member's mailbox in the current run. Each session has mailboxes of its own."""
        return Mailbox(self, self._require_member(member), require_name(session))

    def _require_member(self, name: str) -> str:
        if name not in self._members:
            raise UsageError(f"{name!r} is not one of the members: {', '.join(self._members)}")
        return name

    def _checked(self, type: str, payload: object) -> object:
        if type not in self._schemas:
            raise UsageError(
                f"{type!r} is not one of the message types: {', '.join(self._schemas)}"
            )
        try:
            return self._schemas[type].write(payload)[0]
        except ValidationError as error:
            raise UsageError(f"the payload does not fit {type!r}: {explain(error)}") from None


class Mailbox:
    """Await its methods. Each message is delivered once, across retries and resumes."""

    def __init__(self, post: Post, owner: str, session: str) -> None:
        self._post, self._owner, self._session = post, owner, session

    def send(
        self,
        receiver: str,
        payload: object,
        *,
        type: str = "status",
        priority: int = 0,
        trace: str = "",
    ) -> Pending[Message]:
        """`trace` continues the exchange of an earlier message."""
        return self._send(self._post._require_member(receiver), type, payload, priority, trace)

    def broadcast(
        self, payload: object, *, type: str = "status", priority: int = 0, trace: str = ""
    ) -> Pending[Message]:
        """Send to every other member."""
        return self._send(None, type, payload, priority, trace)

    def reply(self, to: Message, payload: object, *, type: str = "response") -> Pending[Message]:
        """Answer the message `to`, which ends its sender's `request`."""
        if not isinstance(to, Message):
            raise UsageError("reply() takes the message that it answers: reply(message, payload)")
        return self._send(to.sender, type, payload, to.priority, to.trace, to.id)

    async def request(
        self,
        receiver: str,
        payload: object,
        *,
        type: str = "request",
        priority: int = 0,
        trace: str = "",
    ) -> Message:
        """Send, and wait for the reply. A reply of the type `error` fails this step."""
        self._post._require_member(receiver)
        # Filled on delivery, because this may be cancelled before the send returns.
        ids: set[str] = set()
        try:
            sent = await self._send(receiver, type, payload, priority, trace, request_ids=ids)
            ids.add(sent.id)
            answer = await self._receive(None, sent)
        finally:
            if ids:  # From now on, a late reply is an ordinary message.
                self._inbox(self._owner).requests -= ids
                self._inbox(self._owner).wake()
        assert answer is not None
        if answer.type == "error":
            raise StrettoError(f"{answer.sender} replied with an error: {answer.payload}")
        return answer

    @overload
    def receive(self) -> Pending[Message]: ...
    @overload
    def receive(self, *, seconds: float) -> Pending[Message | None]: ...
    def receive(self, *, seconds: float | None = None) -> Pending[Message | None]:
        """The oldest message of the highest priority. None if `seconds` pass without one."""
        require_seconds("seconds", seconds, or_zero=True)
        return self._receive(seconds, None)

    def _send(
        self,
        receiver: str | None,
        type: str,
        payload: object,
        priority: int,
        trace: str,
        reply_to: str | None = None,
        request_ids: set[str] | None = None,
    ) -> Pending[Message]:
        require_whole("priority", priority)
        require_text("trace", trace)
        draft = Message(
            sender=self._owner,
            receiver=receiver,
            type=type,
            payload=self._post._checked(type, payload),
            session=self._session,
            priority=priority,
            reply_to=reply_to,
            trace=trace,
        )
        others = (member for member in self._post._members if member != self._owner)
        receivers = (receiver,) if receiver else tuple(others)

        # Nothing is awaited between the delivery and its record, so the two keep one order.
        async def act(scope: Scope) -> Transfer:
            # A retry gives the same id, and so sends nothing, unless the answer was an error.
            id = scope.identity
            while id in self._inbox(self._owner).refused:
                id = digest(id)
            known = (self._inbox(receiver).delivered.get(id) for receiver in receivers)
            earlier = next(filter(None, known), None)
            unserved = [r for r in receivers if id not in self._inbox(r).delivered]
            while full := next((r for r in unserved if not self._has_room(r, draft)), None):
                what = f"{self._owner} waits for room in the mailbox of {full}"
                await scope.idle(Activity.BLOCKED, what, self._inbox(full).changed.wait)
            # Read back, so that the sender cannot change what is delivered.
            message = (
                replace(earlier, payload=draft.payload) if earlier else _stamped(draft, scope, id)
            )
            transfer = Transfer(message, receivers, request_ids is not None)
            sent = TRANSFER.write(transfer)[0]
            assert sent.message is not None
            if request_ids is not None:
                request_ids.add(sent.message.id)
                self._inbox(self._owner).requests.add(sent.message.id)
            for inbox in map(self._inbox, receivers):
                inbox.put(sent.message)
            return sent

        return _dispatch(draft, act)

    def _receive(self, seconds: float | None, request: Message | None) -> Pending[Message | None]:
        awaited = f"a reply from {request.receiver}" if request else "a message"

        async def act(scope: Scope) -> Transfer:
            inbox, identity = self._inbox(self._owner), scope.identity
            try:
                async with asyncio.timeout(seconds):
                    while not (message := inbox.taken.get(identity) or _next_in(inbox, request)):
                        if seconds is None:
                            what = f"{self._owner} waits for {awaited}"
                            await scope.idle(Activity.BLOCKED, what, inbox.changed.wait)
                        else:
                            await inbox.changed.wait()
            except TimeoutError:
                return Transfer(None, ())
            inbox.take(message, identity)
            return Transfer(message, (self._owner,), taken_by=identity)

        operation = Operation(RECEIVE, f"{self._owner} receives {awaited}", TRANSFER, act)
        _, work = operation.prepare([self._session, request and request.id])

        async def finish() -> Message | None:
            got = (await work()).message
            return got and replace(got, payload=self._post._checked(got.type, got.payload))

        return finish()

    def _inbox(self, member: str) -> _Inbox:
        run = current_scope().run
        services = run.services[Coordination]
        services.inboxes = services.inboxes or _restore_inboxes(run.history)
        return services.inboxes[self._session, member]

    def _has_room(self, member: str, message: Message) -> bool:
        # One who waits for a reply reads nothing else, so would never make room for it.
        inbox = self._inbox(member)
        return len(inbox.messages) < self._post._capacity or message.reply_to in inbox.requests


def stamp(draft: Message) -> Coroutine[Any, Any, Message]:
    """Journal a message that a pattern delivers by itself, and give it its ids and its time."""

    async def act(scope: Scope) -> Transfer:
        return Transfer(_stamped(draft, scope, scope.effect_key), ())

    return _dispatch(draft, act)


def _restore_inboxes(history: History) -> Inboxes:
    """They hold what the journal has as sent and not received."""
    inboxes: Inboxes = defaultdict(_Inbox)
    records = (r for r in history.steps.values() if r.start.kind in (SEND, RECEIVE))
    for record in sorted(records, key=lambda record: record.ended_at):
        if not record.output or not (transfer := TRANSFER.read(record.output)).message:
            continue
        message = transfer.message
        if transfer.awaits_reply and _will_run_again(record.parent):
            inboxes[message.session, message.sender].requests.add(message.id)
        for member in transfer.mailboxes:
            if record.start.kind == SEND:
                inboxes[message.session, member].put(message)
            else:
                inboxes[message.session, member].take(message, transfer.taken_by)
    return inboxes


def _will_run_again(record: StepRecord | None) -> bool:
    return record is not None and not any(outer.is_replayable for outer in record.lineage())


def _dispatch(
    draft: Message, act: Callable[[Scope], Awaitable[Transfer]]
) -> Coroutine[Any, Any, Message]:
    name = f"{draft.type} from {draft.sender} to {draft.receiver or 'everyone'}"
    _, work = Operation(SEND, name, TRANSFER, act).prepare(draft)

    async def finish() -> Message:
        sent = (await work()).message
        assert sent is not None
        return replace(sent, payload=draft.payload)

    return finish()


def _stamped(draft: Message, scope: Scope, id: str) -> Message:
    return replace(draft, id=id, trace=draft.trace or id, run=scope.run.id, at=time.time())


def _next_in(inbox: _Inbox, request: Message | None) -> Message | None:
    if request:
        wanted = [m for m in inbox.messages.values() if m.reply_to == request.id]
    else:
        wanted = [m for m in inbox.messages.values() if m.reply_to not in inbox.requests]
    return max(wanted, key=lambda message: message.priority, default=None)
