"""Server-sent events, on a limited number of streams that end with the server.

Each client reads the journal at its own pace, a page at a time. So nothing is buffered for a client
that stalls, and a run never waits for one.
"""

import asyncio
import json
from collections.abc import AsyncGenerator, Iterator
from contextlib import aclosing, contextmanager
from dataclasses import dataclass
from typing import Annotated, Any

from fastapi import APIRouter, Depends, Header, Query, Request, Response
from fastapi.sse import format_sse_event
from starlette.responses import StreamingResponse
from starlette.types import Receive, Scope, Send

from stretto.core import StrettoError, Usage
from stretto.core.journal import Event
from stretto.documents.run_json import usage_fields
from stretto.server.errors import Busy
from stretto.server.routing import MAX_POSITION, RunId, Serving, refusals
from stretto.server.service import UNFINISHED, Service

MAX_STREAMS = 64


PAGE = 200
KEEP_ALIVE_SECONDS = 15
RECONNECT_MILLISECONDS = 1000

# Named one by one. Values, reasons and tracebacks may quote a prompt or a document.
_FIELDS = {
    "run_started": ("dry_run",),
    "step_started": ("key", "parent", "name", "title", "kind"),
    "step_paused": ("key", "reason"),
    "step_resumed": ("key",),
    "step_ended": ("key", "status", "queued", "usage"),
    "run_ended": ("status", "questions"),
}
# As `show` and the logs have it. A run's `queued` is a boolean.
_RENAMED = {"queued": "queued_seconds"}
_STREAM: dict[int | str, dict[str, Any]] = {
    200: {
        "description": "Each event's data is JSON with `type`, `run` and `at`.",
        "content": {"text/event-stream": {"schema": {"type": "string"}}},
    }
}

router = APIRouter(tags=["events"], default_response_class=Response)


class Streams:
    def __init__(self) -> None:
        self.open = 0
        self.is_closed = False
        self._sleepers: set[asyncio.Event] = set()

    def close(self) -> None:
        self.is_closed = True
        for sleeper in self._sleepers:
            sleeper.set()

    @contextmanager
    def waking(self, sleeper: asyncio.Event) -> Iterator[None]:
        """Have the event set on closing."""
        self._sleepers.add(sleeper)
        try:
            yield
        finally:
            self._sleepers.remove(sleeper)


class EventStream(StreamingResponse):
    media_type = "text/event-stream"

    def __init__(self, chunks: AsyncGenerator[bytes, None], streams: Streams) -> None:
        super().__init__(chunks)
        self._chunks, self._streams = chunks, streams

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if self._streams.open >= MAX_STREAMS:
            raise Busy(f"{MAX_STREAMS} event streams are open. Close one, and try again.")
        self._streams.open += 1
        try:
            async with aclosing(self._chunks):
                await super().__call__(scope, receive, send)
        finally:
            self._streams.open -= 1


async def _position(
    last_event_id: Annotated[
        int | None, Header(ge=0, le=MAX_POSITION, description="Continue after this event.")
    ] = None,
    after: Annotated[
        int | None, Query(ge=0, le=MAX_POSITION, description="The same, if there is no header.")
    ] = None,
) -> int | None:
    return after if last_event_id is None else last_event_id


Position = Annotated[int | None, Depends(_position)]


@router.get("/events", responses=_STREAM | refusals(429))
async def follow_all_runs(service: Serving, request: Request, position: Position) -> Response:
    """The events of every run, from now on."""
    last = await service.store.call(service.store.overview.last_position)
    feed = _Feed(service, request.app.state.streams, None)
    # An id from another store may lie ahead of this one's, and must not silence the stream.
    return feed.after(last if position is None else min(position, last))


@router.get(
    "/runs/{run}/events",
    responses=_STREAM
    | refusals(404, 429)
    | {204: {"description": "The run has ended, and has no later event."}},
)
async def follow_run(
    service: Serving, request: Request, run: RunId, position: Position
) -> Response:
    """A run's events, from its start. The stream ends with the run, but not while it waits."""
    feed = _Feed(service, request.app.state.streams, run)
    if await feed.has_ended() and not await feed.page(position or 0):
        return Response(status_code=204)  # Tells a browser not to connect again.
    return feed.after(position or 0)


@dataclass(frozen=True)
class _Feed:
    service: Service
    streams: Streams
    run_id: str | None

    def after(self, position: int) -> EventStream:
        return EventStream(self._chunks(position), self.streams)

    async def has_ended(self) -> bool:
        if self.run_id is None:
            return False
        return (await self.service.run(self.run_id)).status not in UNFINISHED

    async def page(self, after: int) -> list[tuple[int, str, Event]]:
        store = self.service.store
        return await store.call(store.overview.events, self.run_id, after, PAGE)

    async def _chunks(self, position: int) -> AsyncGenerator[bytes, None]:
        # With an id at once, a client that is cut off before any event still misses none.
        yield format_sse_event(id=str(position), retry=RECONNECT_MILLISECONDS)
        with self.service.watch() as changed, self.streams.waking(changed):
            while not self.streams.is_closed:
                changed.clear()
                try:
                    # In this order, so that the last events cannot fall between the two reads.
                    has_ended, page = await self.has_ended(), await self.page(position)
                except StrettoError:  # The client connects again, and is told why.
                    return
                if page:
                    position = page[-1][0]
                    yield b"".join(_formatted(*entry) for entry in page)
                if len(page) == PAGE:
                    continue
                if has_ended:
                    return
                try:
                    await asyncio.wait_for(changed.wait(), KEEP_ALIVE_SECONDS)
                except TimeoutError:
                    yield format_sse_event(comment="")


def _formatted(position: int, run_id: str, event: Event) -> bytes:
    fields = {"type": event.type, "run": run_id, "at": event.at}
    for name in _FIELDS[event.type]:
        value = getattr(event, name)
        shown = usage_fields(value) if isinstance(value, Usage) else value
        fields[_RENAMED.get(name, name)] = shown
    return format_sse_event(data_str=json.dumps(fields), id=str(position))
