"""The event streams that are open: they are limited in number, and end with the server."""

import asyncio
from collections.abc import AsyncGenerator, Iterator
from contextlib import aclosing, contextmanager

from starlette.responses import StreamingResponse
from starlette.types import Receive, Scope, Send

from stretto.server.refusals import Busy

MAX_STREAMS = 64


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
