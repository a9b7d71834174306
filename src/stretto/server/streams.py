"""Server-sent events, on a limited number of streams that end with the server.

Each client reads the journal at its own pace, a page at a time. So nothing is buffered for a client
that stalls, and a run never waits for one.
"""

import asyncio
import json
import time
from collections.abc import AsyncGenerator
from contextlib import aclosing, suppress
from typing import Annotated, Any

from fastapi import APIRouter, Depends, Header, Query, Request, Response
from fastapi.sse import format_sse_event
from starlette.responses import StreamingResponse
from starlette.types import Receive, Scope, Send

from stretto.core import StrettoError, Usage
from stretto.core.journal import Event
from stretto.documents.run_json import usage_fields
from stretto.runtime.events import PAGE, Entry, Feed
from stretto.runtime.events import Event as RunEvent
from stretto.server.errors import Busy
from stretto.server.routing import MAX_POSITION, RunId, Serving, refusals
from stretto.server.service import UNFINISHED, Service

MAX_STREAMS = 64
KEEP_ALIVE_SECONDS = 15
RECONNECT_MILLISECONDS = 1000

# Of the journal, only these are sent. Values, reasons and tracebacks may quote a prompt.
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


async def _position(
    last_event_id: Annotated[
        int | None, Header(ge=0, le=MAX_POSITION, description="Continue after this event.")
    ] = None,
    after: Annotated[
        int | None, Query(ge=0, le=MAX_POSITION, description="The same, if there is no header.")
    ] = None,
) -> int | None:
    return after if last_event_id is None else last_event_id


After = Annotated[int | None, Depends(_position)]


@router.get("/events", responses=_STREAM | refusals(429))
async def follow_all_runs(service: Serving, request: Request, position: After) -> Response:
    """The events of every run, from now on."""
    last = await service.store.call(service.store.overview.last_position)
    # An id from another store may lie ahead of this one's, and must not silence the stream.
    return _EventStream(request, None, last if position is None else min(position, last))


@router.get(
    "/runs/{run}/events",
    responses=_STREAM
    | refusals(404, 429)
    | {204: {"description": "The run has ended, and has no later event."}},
)
async def follow_run(service: Serving, request: Request, run: RunId, position: After) -> Response:
    """A run's events and its agents' text, from its start. It stays open until the run ends."""
    store, has_ended = service.store, await _has_ended(service, run)
    if has_ended and (position or 0) >= await store.call(store.overview.last_position, run):
        return Response(status_code=204)  # Tells a browser not to connect again.
    return _EventStream(request, run, position or 0)


class Streams:
    """The open streams of one server."""

    def __init__(self) -> None:
        self.wakers: set[asyncio.Event] = set()
        self.is_closed = False

    def close(self) -> None:
        self.is_closed = True
        for waker in self.wakers:
            waker.set()


class _EventStream(StreamingResponse):
    def __init__(self, request: Request, run_id: str | None, after: int) -> None:
        super().__init__((), media_type="text/event-stream")
        self._service: Service = request.app.state.service
        self._streams: Streams = request.app.state.streams
        self._run_id, self._after = run_id, after

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if len(self._streams.wakers) >= MAX_STREAMS:
            raise Busy(f"{MAX_STREAMS} event streams are open. Close one, and try again.")
        with self._service.watch() as changed:
            self._streams.wakers.add(changed)
            try:
                async with aclosing(self._chunks(changed)) as self.body_iterator:
                    await super().__call__(scope, receive, send)
            finally:
                self._streams.wakers.remove(changed)

    async def _chunks(self, changed: asyncio.Event) -> AsyncGenerator[bytes, None]:
        # With an id at once, a client that is cut off before any event still misses none.
        yield format_sse_event(id=str(self._after), retry=RECONNECT_MILLISECONDS)
        chunks = self._of_run(self._run_id, changed) if self._run_id else self._of_all(changed)
        with suppress(StrettoError):  # The client connects again, and is told why.
            async with aclosing(chunks):
                async for chunk in chunks:
                    yield chunk

    async def _of_all(self, changed: asyncio.Event) -> AsyncGenerator[bytes, None]:
        store = self._service.store
        while not self._streams.is_closed:
            changed.clear()
            if page := await store.call(store.overview.events, None, self._after, PAGE):
                self._after = page[-1][0]
                yield b"".join(_formatted(*entry) for entry in page if entry[2].type in _FIELDS)
            if len(page) < PAGE and not await _is_set_soon(changed):
                yield format_sse_event(comment="")

    async def _of_run(self, run_id: str, changed: asyncio.Event) -> AsyncGenerator[bytes, None]:
        service, written = self._service, asyncio.Event()
        feed = Feed(service.store, service.drafts, run_id, after=self._after)
        changed.set()
        with service.drafts.watch(run_id, written):
            while not self._streams.is_closed:
                is_store_due = changed.is_set()
                changed.clear()
                written.clear()
                # Before the reading, so that its last events are not missed.
                has_ended = is_store_due and await _has_ended(service, run_id)
                async for item in feed.read(is_store_due=is_store_due):
                    if isinstance(item, Entry):
                        if item.event.type in _FIELDS:
                            self._after = item.position
                            yield _formatted(item.position, run_id, item.event)
                    elif item.kind in ("text", "discarded"):
                        yield _formatted_text(self._after, run_id, item)
                if has_ended:
                    return
                if not await _is_set_soon(changed, written):
                    yield format_sse_event(comment="")


async def _has_ended(service: Service, run_id: str) -> bool:
    return (await service.run(run_id)).status not in UNFINISHED


async def _is_set_soon(*events: asyncio.Event) -> bool:
    waits = [asyncio.create_task(event.wait()) for event in events]
    try:
        first = asyncio.FIRST_COMPLETED
        return bool((await asyncio.wait(waits, timeout=KEEP_ALIVE_SECONDS, return_when=first))[0])
    finally:
        for wait in waits:
            wait.cancel()


def _formatted_text(position: int, run_id: str, event: RunEvent) -> bytes:
    """It has no place in the journal, so it repeats the id of the event before it."""
    fields = {"type": event.kind, "run": run_id, "at": time.time(), "key": event.key}
    fields |= {"step": event.step, "text": event.text}
    return format_sse_event(data_str=json.dumps(fields), id=str(position))


def _formatted(position: int, run_id: str, event: Event) -> bytes:
    fields = {"type": event.type, "run": run_id, "at": event.at}
    for name in _FIELDS[event.type]:
        value = getattr(event, name)
        shown = usage_fields(value) if isinstance(value, Usage) else value
        fields[_RENAMED.get(name, name)] = shown
    return format_sse_event(data_str=json.dumps(fields), id=str(position))
