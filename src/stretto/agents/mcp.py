"""Tools from MCP servers, through the official SDK. That is optional, and imported on first use."""

from __future__ import annotations

import asyncio
import base64
import contextvars
import importlib
import logging
import os
import re
import tempfile
from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager, nullcontext
from dataclasses import KW_ONLY, dataclass, field
from functools import partial
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING, Any, cast

from stretto.agents.prompt import as_text
from stretto.agents.tools import (
    TIMEOUT_SECONDS,
    Arguments,
    BadArguments,
    BoundCall,
    Rule,
    Tool,
    require_timeout,
)
from stretto.core import File, Schema, StrettoError, UsageError, context
from stretto.core.concurrency import in_thread
from stretto.core.files import recognised
from stretto.core.schemas import violation
from stretto.core.scope import Scope, current_scope
from stretto.core.steps import Operation

if TYPE_CHECKING:
    from anyio.streams.memory import MemoryObjectReceiveStream
    from mcp import Client, types


_SCRIPTS = (".py", ".js", ".mjs", ".ts")

LISTING = "listing"

START_SECONDS = 60
MAX_PAGES = 100
MAX_STDERR_QUOTED = 300
IDEMPOTENCY_KEY = "stretto/idempotencyKey"
_SECRET_NAME = re.compile("KEY|TOKEN|SECRET|PASSWORD", re.IGNORECASE)
_SHORTEST_SECRET = 8

# Else a server that prints a banner puts a traceback on the user's terminal.
logging.getLogger("mcp.client.stdio").addHandler(logging.NullHandler())


@dataclass(frozen=True, eq=False)
class McpServer:
    """The tools of an MCP server, or `only` those named. It is started on first use.

    `effects` and `approval` are true or false of every tool, or name the tools that they are true
    of. By default a tool has effects unless the server marks it as read-only. The server's
    environment is `env` and a few basics such as PATH, and so has no keys of yours.
    """

    command: str | os.PathLike[str]
    args: Sequence[str | os.PathLike[str]] = ()
    _: KW_ONLY
    env: Mapping[str, str] | None = field(default=None, repr=False)
    cwd: str | os.PathLike[str] | None = None
    only: Collection[str] | None = None
    effects: bool | Collection[str] | None = None
    approval: bool | Collection[str] | Mapping[str, Rule] = False
    timeout_seconds: float = TIMEOUT_SECONDS

    def __post_init__(self) -> None:
        if isinstance(self.args, str) or not all(
            isinstance(word, str | os.PathLike) for word in (self.command, *self.args)
        ):
            raise UsageError(
                'Give an MCP server a program and a list: McpServer("python", ["notes.py"])'
            )
        for option in ("only", "effects", "approval"):
            if isinstance(names := getattr(self, option), str):
                raise UsageError(f"Give {self} a list of names: {option}=[{names!r}]")
        if self.only is not None and not self.only:
            raise UsageError(f"`only` names no tool of {self}. Leave it out to have them all.")
        if not all(isinstance(text, str) for pair in (self.env or {}).items() for text in pair):
            raise UsageError(f"Each name and value in the env of {self} must be text.")
        require_timeout(str(self), self.timeout_seconds)
        if find_spec("mcp") is None:
            raise UsageError(
                "MCP servers need the mcp extra. In your clone of Stretto, run: "
                "pip install '.[mcp]'"
            )

    def __str__(self) -> str:
        """With no argument but a script, because the others may hold a password."""
        program, *rest = (Path(word).name for word in self.command_line)
        scripts = [word for word in rest if word.lower().endswith(_SCRIPTS)]
        return f"the MCP server {next(iter(scripts), program)}"

    @property
    def command_line(self) -> tuple[str, ...]:
        return (os.fspath(self.command), *(os.fspath(word) for word in self.args))


@dataclass(frozen=True)
class _Listed:
    name: str
    description: str
    parameters: dict[str, Any]
    read_only: bool


_LISTING: Schema[list[_Listed]] = Schema(list[_Listed])


async def tools_of(server: McpServer) -> list[Tool]:
    """From a listing that is journaled, so that a resume sees the same tools."""
    _, work = Operation(LISTING, str(server), _LISTING, partial(_list_tools, server)).prepare(None)
    return [_as_tool(server, listed) for listed in await work()]


class McpProcesses:
    """The MCP servers that a runtime has started, shared by all of its runs."""

    def __init__(self) -> None:
        self._started: defaultdict[tuple[object, ...], list[_Connection]] = defaultdict(list)

    async def connection(self, server: McpServer) -> _Connection:
        """Starts the server unless it is running. The wait is not the calling tool's time."""
        with current_scope().queued():
            # The SDK takes a second to import, which would stall every run on this loop.
            await in_thread(importlib.import_module, "mcp")
            key = server.command_line, frozenset((server.env or {}).items()), server.cwd
            started = self._started[key]
            if not started or started[-1].is_lost:
                for lost in started:
                    lost.stop()
                started[:] = [*(c for c in started if not c.has_ended), _Connection(server)]
            connection = started[-1]
            await connection.ready()
            return connection

    async def close(self) -> None:
        await asyncio.gather(*(c.close() for started in self._started.values() for c in started))


class _Connection:
    """One running server. It has a task of its own, as the SDK must be exited where entered."""

    _client: Client

    def __init__(self, server: McpServer) -> None:
        import anyio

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

    async def call(self, name: str, arguments: dict[str, Any], idempotency_key: str) -> object:
        with self._explained():
            meta = cast(Any, {IDEMPOTENCY_KEY: idempotency_key})
            result = await self._client.call_tool(name, arguments, meta=meta)
        parts = [_content(block) for block in result.content]
        text = "\n".join(part for part in parts if isinstance(part, str))
        if not text and result.structured_content is not None:
            text = as_text(result.structured_content)
        if result.is_error:
            raise StrettoError(self._without_secrets(text) or "the server gave no reason")
        text, files = self._without_secrets(text), [p for p in parts if isinstance(p, File)]
        return [*filter(None, [text]), *files] if files else text

    def stop(self) -> None:
        self._lifetime.cancel()

    async def close(self) -> None:
        self.stop()
        await asyncio.wait([self._holder])

    async def _hold(self) -> None:
        import anyio
        from mcp import Client, StdioServerParameters, stdio_client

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
                    self._incoming = cast("MemoryObjectReceiveStream[Any]", streams[0])
                    self._lifetime.deadline, why = float("inf"), ""
                    self._settled.set()
                    await anyio.sleep_forever()
        except Exception as error:  # noqa: BLE001 - whoever waits for the server is told
            why = _cause_of(error)
        finally:
            trouble = "stopped" if self._settled.is_set() else f"could not be started: {why}"
            self._failure = self._with_stderr(trouble)
            self._stderr.close()
            self._settled.set()

    @contextmanager
    def _explained(self) -> Iterator[None]:
        from mcp import ConnectionClosedError, MCPError

        try:
            yield
        except ConnectionClosedError:
            self._failure = self._failure or self._with_stderr("stopped during the call")
            raise StrettoError(self._failure) from None
        except MCPError as error:
            raise StrettoError(self._without_secrets(f"{self._server} refused: {error}")) from None

    def _with_stderr(self, trouble: str) -> str:
        # From well before what is quoted, so that no secret is cut in two and missed.
        size = os.fstat(self._stderr.fileno()).st_size
        self._stderr.seek(max(size - 20 * MAX_STDERR_QUOTED, 0))
        last_line = self._without_secrets(self._stderr.read()).strip().rpartition("\n")[2]
        quoted = f". It last wrote: {last_line[-MAX_STDERR_QUOTED:]}" if last_line else ""
        return self._without_secrets(f"{self._server} {trouble}") + quoted

    def _without_secrets(self, text: str) -> str:
        for name, value in (self._server.env or {}).items():
            if _SECRET_NAME.search(name) and len(value) >= _SHORTEST_SECRET:
                text = text.replace(value, "[key]")
        return text


async def _list_tools(server: McpServer, scope: Scope) -> list[_Listed]:
    connection = await current_scope().run.services[McpProcesses].connection(server)
    with scope.limited_to(TIMEOUT_SECONDS):
        offered = {tool.name: tool for tool in await connection.list_tools()}
    if not offered:
        raise StrettoError("it has no tools")
    # A misspelt name under `approval` would otherwise leave the real tool unguarded.
    for names in (server.only, server.effects, server.approval):
        if isinstance(names, Collection) and (unknown := sorted(set(names) - set(offered))):
            raise StrettoError(f"it has no tool {', '.join(unknown)}. It has: {', '.join(offered)}")
    return [
        _Listed(
            name,
            tool.description or "",
            tool.input_schema,
            bool(tool.annotations and tool.annotations.read_only_hint),
        )
        for name, tool in offered.items()
        if server.only is None or name in server.only
    ]


def _as_tool(server: McpServer, listed: _Listed) -> Tool:
    def applies(choice: bool | Collection[str]) -> bool:
        return listed.name in choice if isinstance(choice, Collection) else choice

    async def call(arguments: Arguments) -> object:
        connection = await current_scope().run.services[McpProcesses].connection(server)
        return await connection.call(listed.name, arguments, context().path)

    def bind(arguments: Arguments) -> BoundCall:
        _check_arguments(arguments, listed.parameters)
        return partial(call, arguments)

    rules = server.approval if isinstance(server.approval, Mapping) else {}
    return Tool(
        name=listed.name,
        description=listed.description,
        parameters=listed.parameters,
        bind=bind,
        source=call,
        effects=not listed.read_only if server.effects is None else applies(server.effects),
        approval=rules.get(listed.name) or applies(server.approval),
        timeout_seconds=server.timeout_seconds,
    )


def _check_arguments(arguments: Arguments, schema: dict[str, Any]) -> None:
    """Here as well as in the server, so that nobody is asked to approve a call that cannot work."""
    if error := violation(schema, arguments, lenient=True):
        raise BadArguments(str(error))


def _cause_of(error: BaseException) -> str:
    from mcp import ConnectionClosedError

    while isinstance(error, BaseExceptionGroup):
        error = error.exceptions[0]
    if isinstance(error, OSError):
        return f"{error.strerror}. Check its command, which is the program alone, and its cwd"
    return "it exited" if isinstance(error, ConnectionClosedError) else str(error)


def _content(block: types.ContentBlock) -> str | File:
    from mcp import types

    match block:
        case types.TextContent(text=text):
            return text
        case types.EmbeddedResource(resource=types.TextResourceContents(text=text)):
            return text
        case (
            types.ImageContent(data=data)
            | types.EmbeddedResource(resource=types.BlobResourceContents(blob=data))
        ) if recognised(content := base64.b64decode(data)):
            return File(content)
        case types.ResourceLink(uri=uri):
            return f"[A link to {uri}]"
    return f"[Left out, because only text, pictures and PDFs can be shown: {block.type}]"
