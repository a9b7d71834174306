"""MCP over streamable HTTP. The SDK takes a second to load, so the first request loads it."""

import asyncio
import contextvars
import importlib

from starlette.types import ASGIApp, Receive, Scope, Send

from stretto.core import cancel_and_wait
from stretto.core.concurrency import in_thread
from stretto.extras import require_extra
from stretto.server.service import Service

PATH = "/mcp"


class McpEndpoint:
    def __init__(self, service: Service) -> None:
        self._service = service
        self._app: asyncio.Future[ASGIApp] | None = None
        self._holder: set[asyncio.Task[None]] = set()

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if self._app is None:
            require_extra(PATH, "mcp")
            self._app = asyncio.Future()
            # The SDK must be exited in the task that entered it, which a request does not outlast.
            self._holder.add(
                asyncio.create_task(self._hold(self._app), context=contextvars.Context())
            )
        app = await asyncio.shield(self._app)
        await app(scope, receive, send)

    async def close(self) -> None:
        await cancel_and_wait(self._holder)

    async def _hold(self, app: asyncio.Future[ASGIApp]) -> None:
        try:
            await in_thread(importlib.import_module, "stretto.server.mcp")
            from stretto.server.mcp import http_sessions

            async with (sessions := http_sessions(self._service)).run():
                app.set_result(sessions.handle_request)
                await asyncio.Future()
        except Exception as error:  # noqa: BLE001 - each request raises it
            app.set_exception(error)
        finally:
            app.cancel()
