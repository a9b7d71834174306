"""One running MCP server, through the official SDK."""

import asyncio
import contextvars
import logging
import os
import re
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from typing import Any, cast

import anyio
from anyio.streams.memory import MemoryObjectReceiveStream
from mcp import Client, ConnectionClosedError, MCPError, StdioServerParameters, stdio_client, types

from stretto.agents.prompt import as_text
from stretto.agents.tools.mcp_server import McpServer
from stretto.core import StrettoError

START_SECONDS = 60
MAX_PAGES = 100
LAST_WORDS = 300
IDEMPOTENCY_KEY = "stretto/idempotencyKey"
_SECRET_NAME = re.compile("KEY|TOKEN|SECRET|PASSWORD", re.IGNORECASE)
_SHORTEST_SECRET = 8

# Else a server that prints a banner puts a traceback on the user's terminal.
logging.getLogger("mcp.client.stdio").addHandler(logging.NullHandler())


class Connection:
    """A task of its own holds the process, because the SDK must be left where it was entered."""

    _client: Client

    def __init__(self, server: McpServer) -> None:
        self._server = server
        self._stderr = tempfile.TemporaryFile("a+", encoding="utf-8", errors="replace")  # noqa: SIM115
        self._incoming: MemoryObjectReceiveStream[Any] | None = None
        self._failure: str | None = None
        self._settled = asyncio.Event()
        self._lifetime = anyio.CancelScope(deadline=anyio.current_time() + START_SECONDS)
        # In a context of its own, so that it does not keep the first run's state alive.
        self._holder = asyncio.create_task(self._hold(), context=contextvars.Context())

    @property
    def is_lost(self) -> bool:
        if self._failure or self.has_ended:
            return True
        # The SDK closes the sending end when the server's output ends.
        return self._incoming is not None and not self._incoming.statistics().open_send_streams

    @property
    def has_ended(self) -> bool:
        return self._holder.done()

    async def ready(self) -> None:
        await self._settled.wait()
        if self._failure:
            raise StrettoError(self._failure)

    async def list_tools(self) -> list[types.Tool]:
        tools, cursor = [], None
        for _ in range(MAX_PAGES):
            with self._explained():
                page = await self._client.list_tools(cursor=cursor)
            tools += page.tools
            if not (cursor := page.next_cursor):
                return tools
        raise StrettoError(f"{self._server} lists more than {MAX_PAGES} pages of tools")

    async def call(self, name: str, arguments: dict[str, Any], idempotency_key: str) -> str:
        with self._explained():
            meta = cast(Any, {IDEMPOTENCY_KEY: idempotency_key})
            result = await self._client.call_tool(name, arguments, meta=meta)
        text = "\n".join(map(_as_text, result.content))
        if not text and result.structured_content is not None:
            text = as_text(result.structured_content)
        if result.is_error:
            raise StrettoError(self._without_secrets(text) or "the server gave no reason")
        return self._without_secrets(text)

    def stop(self) -> None:
        self._lifetime.cancel()

    async def close(self) -> None:
        self.stop()
        await asyncio.wait([self._holder])

    async def _hold(self) -> None:
        command, *args = self._server.command_line
        cwd = None if self._server.cwd is None else os.fspath(self._server.cwd)
        env = dict(self._server.env or {})
        parameters = StdioServerParameters(command=command, args=args, env=env, cwd=cwd)
        why = f"it did not answer within {START_SECONDS} s"
        try:
            with self._lifetime:
                async with (
                    stdio_client(parameters, cast(Any, self._stderr)) as streams,
                    Client(nullcontext(streams)) as self._client,
                ):
                    self._incoming = cast(MemoryObjectReceiveStream[Any], streams[0])
                    self._lifetime.deadline, why = float("inf"), ""
                    self._settled.set()
                    await anyio.sleep_forever()
        except Exception as error:  # noqa: BLE001 - whoever waits for the server is told
            why = _cause_of(error)
        finally:
            trouble = "stopped" if self._settled.is_set() else f"could not be started: {why}"
            self._failure = self._with_last_words(trouble)
            self._stderr.close()
            self._settled.set()

    @contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            yield
        except ConnectionClosedError:
            self._failure = self._failure or self._with_last_words("stopped during the call")
            raise StrettoError(self._failure) from None
        except MCPError as error:
            raise StrettoError(self._without_secrets(f"{self._server} refused: {error}")) from None

    def _with_last_words(self, trouble: str) -> str:
        # From well before what is quoted, so that no secret is cut in two and missed.
        size = os.fstat(self._stderr.fileno()).st_size
        self._stderr.seek(max(size - 20 * LAST_WORDS, 0))
        last_line = self._without_secrets(self._stderr.read()).strip().rpartition("\n")[2]
        quoted = f". It last wrote: {last_line[-LAST_WORDS:]}" if last_line else ""
        return self._without_secrets(f"{self._server} {trouble}") + quoted

    def _without_secrets(self, text: str) -> str:
        for name, value in (self._server.env or {}).items():
            if _SECRET_NAME.search(name) and len(value) >= _SHORTEST_SECRET:
                text = text.replace(value, "[key]")
        return text


def _cause_of(error: BaseException) -> str:
    while isinstance(error, BaseExceptionGroup):
        error = error.exceptions[0]
    if isinstance(error, OSError):
        return f"{error.strerror}. Check its command, which is the program alone, and its cwd"
    return "it exited" if isinstance(error, ConnectionClosedError) else str(error)


def _as_text(block: types.ContentBlock) -> str:
    match block:
        case types.TextContent(text=text):
            return text
        case types.EmbeddedResource(resource=types.TextResourceContents(text=text)):
            return text
        case types.ResourceLink(uri=uri):
            return f"[A link to {uri}]"
    return f"[Left out, because only text can be shown: {block.type}]"
