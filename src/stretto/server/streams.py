"""Server-sent events, on a limited number of streams that end with the server.

Each client reads the journal at its own pace, a page at a time. So nothing is buffered for a client
that stalls, and a run never waits for one.
"""

import asyncio
import json
from collections.abc import AsyncGenerator
from contextlib import aclosing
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

# Only these events and fields are sent. Values, reasons and tracebacks may quote a prompt.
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
    """A run's events, from its start. The stream ends with the run, but not while it waits."""
    has_ended, page = await _read(service, run, position or 0)
    if has_ended and not page:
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
        while not self._streams.is_closed:
            changed.clear()
            try:
                has_ended, page = await _read(self._service, self._run_id, self._after)
            except StrettoError:  # The client connects again, and is told why.
                return
            if page:
                self._after = page[-1][0]
                yield b"".join(_formatted(*entry) for entry in page if entry[2].type in _FIELDS)
            if len(page) == PAGE:
                continue
            if has_ended:
                return
            try:
                await asyncio.wait_for(changed.wait(), KEEP_ALIVE_SECONDS)
            except TimeoutError:
                yield format_sse_event(comment="")


async def _read(
    service: Service, run_id: str | None, after: int
) -> tuple[bool, list[tuple[int, str, Event]]]:
    """Whether the run has ended, and then the next page, so that its last events are not missed."""
    has_ended = run_id is not None and (await service.run(run_id)).status not in UNFINISHED
    return has_ended, await service.store.call(service.store.overview.events, run_id, after, PAGE)


def _formatted(position: int, run_id: str, event: Event) -> bytes:
    fields = {"type": event.type, "run": run_id, "at": event.at}
    for name in _FIELDS[event.type]:
        value = getattr(event, name)
        shown = usage_fields(value) if isinstance(value, Usage) else value
        fields[_RENAMED.get(name, name)] = shown
    return format_sse_event(data_str=json.dumps(fields), id=str(position))
