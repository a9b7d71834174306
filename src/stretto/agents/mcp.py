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
from abc import ABC, abstractmethod
from collections import defaultdict
from collections.abc import (
    AsyncIterator,
    Awaitable,
    Callable,
    Collection,
    Iterable,
    Iterator,
    Mapping,
    Sequence,
)
from contextlib import (
    AbstractAsyncContextManager,
    asynccontextmanager,
    contextmanager,
    nullcontext,
    suppress,
)
from dataclasses import KW_ONLY, dataclass, field
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar, cast
from urllib.parse import unquote, urlsplit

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
from stretto.core.journal import MAY_HAVE_RUN
from stretto.core.schemas import violation
from stretto.core.scope import Scope, current_scope
from stretto.core.steps import Operation
from stretto.extras import require_extra
from stretto.models.model import check_headers

if TYPE_CHECKING:
    import httpx2
    from anyio.streams.memory import MemoryObjectReceiveStream
    from mcp import Client, types


T = TypeVar("T")

_SCRIPTS = (".py", ".js", ".mjs", ".ts")

LISTING = "listing"

START_SECONDS = 60
CONNECT_SECONDS = 15
# Below any common server's, or a call could be sent on a connection that it is just closing.
KEEP_ALIVE_SECONDS = 1
MAX_EVENT_BYTES = 20_000_000
MAX_PAGES = 100
MAX_STDERR_QUOTED = 300
IDEMPOTENCY_KEY = "stretto/idempotencyKey"
_SECRET_NAME = re.compile("KEY|TOKEN|SECRET|PASSWORD", re.IGNORECASE)
_SECRET_IN_HTTP = re.compile(f"{_SECRET_NAME.pattern}|AUTH|COOKIE|CREDENTIAL|SIG", re.IGNORECASE)
_LIKE_A_KEY = re.compile(r"(?=.*[\dA-Z])\S{20,}")
_SHORTEST_SECRET = 8
_URL = re.compile(r"https?://[^\s/?#@]+([/?]\S*)?", re.IGNORECASE)
_BY_URL = 'McpServer(url="https://example.com/mcp", headers={"Authorization": "Bearer ..."})'

# Else a server that prints a banner or drops a connection puts a traceback on the user's terminal.
logging.getLogger("mcp.client").addHandler(logging.NullHandler())


@dataclass(frozen=True, eq=False)
class McpServer:
    """The tools of an MCP server, or `only` those named.

    It is a `command`, which is started on first use, or a `url` that speaks streamable HTTP.
    `headers` go with every request to that, and are never stored.

    `effects` and `approval` are true or false of every tool, or name the tools that they are true
    of. By default a tool has effects unless the server marks it as read-only. A command's
    environment is `env` and a few basics such as PATH, and so has no keys of yours.
    """

    command: str | os.PathLike[str] = ""
    args: Sequence[str | os.PathLike[str]] = ()
    _: KW_ONLY
    url: str | None = field(default=None, repr=False)
    headers: Mapping[str, str] | None = field(default=None, repr=False)
    env: Mapping[str, str] | None = field(default=None, repr=False)
    cwd: str | os.PathLike[str] | None = None
    only: Collection[str] | None = None
    effects: bool | Collection[str] | None = None
    approval: bool | Collection[str] | Mapping[str, Rule] = False
    timeout_seconds: float = TIMEOUT_SECONDS

    def __post_init__(self) -> None:
        if self.url is None:
            self._check_command()
        else:
            self._check_url(self.url)
        for option in ("only", "effects", "approval"):
            if isinstance(names := getattr(self, option), str):
                raise UsageError(f"Give {self} a list of names: {option}=[{names!r}]")
        if self.only is not None and not self.only:
            raise UsageError(f"`only` names no tool of {self}. Leave it out to have them all.")
        if not all(isinstance(text, str) for pair in (self.env or {}).items() for text in pair):
            raise UsageError(f"Each name and value in the env of {self} must be text.")
        require_timeout(str(self), self.timeout_seconds)
        require_extra("An MCP server", "mcp")

    def __str__(self) -> str:
        """With no path, and no argument but a script, because those may hold a password."""
        if self.url:
            return f"the MCP server {urlsplit(self.url).netloc}"
        program, *rest = (Path(word).name for word in self.command_line)
        scripts = [word for word in rest if word.lower().endswith(_SCRIPTS)]
        return f"the MCP server {next(iter(scripts), program)}"

    @property
    def command_line(self) -> tuple[str, ...]:
        return (os.fspath(self.command), *(os.fspath(word) for word in self.args))

    @property
    def identity(self) -> tuple[str, ...]:
        """What a resume must find unchanged. Not a query, in which a key may have been renewed."""
        return (self.url.partition("?")[0],) if self.url else self.command_line

    def _check_command(self) -> None:
        words = () if isinstance(self.args, str) else (self.command, *self.args)
        if not (self.command and words and all(isinstance(w, str | os.PathLike) for w in words)):
            raise UsageError(
                'Give an MCP server a program and a list: McpServer("python", ["notes.py"]), or '
                f"an address: {_BY_URL}"
            )
        if self.headers is not None or "://" in os.fspath(self.command):
            raise UsageError(f"Give an MCP server over HTTP like this: {_BY_URL}")

    def _check_url(self, url: str) -> None:
        if self.command or self.args or self.env or self.cwd:
            raise UsageError("An MCP server at a url takes no command, args, env or cwd.")
        # Not echoed, because it may hold a key.
        if not (isinstance(url, str) and _URL.fullmatch(url) and _has_valid_port(url)):
            raise UsageError(
                "An MCP server's url must look like https://example.com/mcp. "
                "A user's name and password go in its headers."
            )
        check_headers("An MCP server", self.headers or {})


def _has_valid_port(url: str) -> bool:
    try:
        return urlsplit(url).port != 0
    except ValueError:
        return False


@dataclass(frozen=True)
class _Listed:
    name: str
    description: str
    parameters: dict[str, Any]
    read_only: bool
    is_idempotent: bool = False


_LISTING: Schema[list[_Listed]] = Schema(list[_Listed])


async def tools_of(server: McpServer) -> list[Tool]:
    """From a listing that is journaled, so that a resume sees the same tools."""
    _, work = Operation(LISTING, str(server), _LISTING, partial(_list_tools, server)).prepare(None)
    return [_as_tool(server, listed) for listed in await work()]


class McpProcesses:
    """The MCP servers that a runtime has started or connected to, shared by all of its runs."""

    def __init__(self) -> None:
        self._started: defaultdict[tuple[object, ...], list[_Connection]] = defaultdict(list)

    async def connection(self, server: McpServer) -> _Connection:
        """Starts the server unless it is running. The wait is not the calling tool's time."""
        with current_scope().queued():
            # The SDK takes a second to import, which would stall every run on this loop.
            await in_thread(importlib.import_module, "mcp")
            given = frozenset((server.env or server.headers or {}).items())
            key = server.command_line, server.url, given, server.cwd
            started = self._started[key]
            if not started or started[-1].is_lost:
                for lost in started:
                    lost.stop()
                fresh = _HttpConnection(server) if server.url else _StdioConnection(server)
                started[:] = [*(c for c in started if not c.has_ended), fresh]
            connection = started[-1]
            await connection.ready()
            return connection

    async def close(self) -> None:
        await asyncio.gather(*(c.close() for started in self._started.values() for c in started))


class _SessionLost(StrettoError):
    """The server no longer knows the session, so it refused the request without acting on it."""


class _Connection(ABC):
    """One session. It has a task of its own, as the SDK must be exited where entered."""

    _client: Client

    def __init__(self, server: McpServer, secrets: Iterable[str]) -> None:
        import anyio

        self._server = server
        self._secrets = sorted(
            (s for s in secrets if len(s) >= _SHORTEST_SECRET), key=len, reverse=True
        )
        self._failure: str | None = None
        self._settled = asyncio.Event()
        self._lifetime = anyio.CancelScope(deadline=anyio.current_time() + START_SECONDS)
        # In a context of its own, so that it does not keep the first run's state alive.
        self._holder = asyncio.create_task(self._hold(), context=contextvars.Context())

    @property
    def is_lost(self) -> bool:
        return bool(self._failure) or self.has_ended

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
            for tool in page.tools:
                tool.description = self._without_secrets(tool.description or "")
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

    @abstractmethod
    def _transport(self) -> AbstractAsyncContextManager[Any]: ...

    @abstractmethod
    def _unavailable(self, why: str | None) -> str:
        """What to say when it never opened, or, without a reason, when it has ended."""

    @abstractmethod
    def _dropped(self, error: BaseException) -> str:
        """What to say of a request that got no answer."""

    def _reason(self, error: BaseException) -> str:
        return str(error)

    async def _hold(self) -> None:
        import anyio
        from mcp import Client

        why: str | None = f"it did not answer within {START_SECONDS} s"
        try:
            with self._lifetime:
                async with (
                    self._transport() as streams,
                    Client(nullcontext(streams)) as self._client,
                ):
                    self._lifetime.deadline, why = float("inf"), None
                    self._settled.set()
                    await anyio.sleep_forever()
        except Exception as error:  # noqa: BLE001 - whoever waits for the server is told
            why = why and self._reason(_first_of(error))
        finally:
            self._failure = self._without_secrets(self._unavailable(why))
            self._settled.set()

    @contextmanager
    def _explained(self) -> Iterator[None]:
        from mcp import ConnectionClosedError, MCPError
        from mcp.shared.exceptions import SessionNotFoundError

        try:
            yield
        except SessionNotFoundError:
            self._failure = f"{self._server} has ended the session"
            raise _SessionLost(self._failure) from None
        except ConnectionClosedError as error:
            raise StrettoError(self._without_secrets(self._dropped(error))) from None
        except MCPError as error:
            refusal = f"{self._server} refused: {self._reason(error)}"
            raise StrettoError(self._without_secrets(refusal)) from None

    def _without_secrets(self, text: str) -> str:
        for secret in self._secrets:
            text = text.replace(secret, "[key]")
        return text


class _StdioConnection(_Connection):
    def __init__(self, server: McpServer) -> None:
        env = server.env or {}
        super().__init__(server, (env[name] for name in env if _SECRET_NAME.search(name)))
        self._stderr = tempfile.TemporaryFile("a+", encoding="utf-8", errors="replace")  # noqa: SIM115
        self._incoming: MemoryObjectReceiveStream[Any] | None = None
        self._holder.add_done_callback(lambda _: self._stderr.close())

    @property
    def is_lost(self) -> bool:
        if super().is_lost:
            return True
        if not (self._incoming and self._settled.is_set()):
            return False
        # The SDK closes the sending end when the server's output ends.
        return not self._incoming.statistics().open_send_streams

    @asynccontextmanager
    async def _transport(self) -> AsyncIterator[Any]:
        from mcp import StdioServerParameters, stdio_client

        command, *args = self._server.command_line
        cwd = None if self._server.cwd is None else os.fspath(self._server.cwd)
        env = dict(self._server.env or {})
        parameters = StdioServerParameters(command=command, args=args, env=env, cwd=cwd)
        async with stdio_client(parameters, cast(Any, self._stderr)) as streams:
            self._incoming = cast("MemoryObjectReceiveStream[Any]", streams[0])
            yield streams

    def _unavailable(self, why: str | None) -> str:
        return self._with_stderr("stopped" if why is None else f"could not be started: {why}")

    def _dropped(self, error: BaseException) -> str:
        self._failure = self._failure or self._with_stderr("stopped during the call")
        return f"{MAY_HAVE_RUN}, as {self._failure}"

    def _reason(self, error: BaseException) -> str:
        from mcp import ConnectionClosedError

        if isinstance(error, OSError):
            return f"{error.strerror}. Check its command, which is the program alone, and its cwd"
        return "it exited" if isinstance(error, ConnectionClosedError) else str(error)

    def _with_stderr(self, trouble: str) -> str:
        # From well before what is quoted, so that no secret is cut in two and missed.
        size = os.fstat(self._stderr.fileno()).st_size
        self._stderr.seek(max(size - 20 * MAX_STDERR_QUOTED, 0))
        last_line = self._without_secrets(self._stderr.read()).strip().rpartition("\n")[2]
        quoted = f". It last wrote: {last_line[-MAX_STDERR_QUOTED:]}" if last_line else ""
        return f"{self._server} {trouble}{quoted}"


class _HttpConnection(_Connection):
    """A network error fails only its own request, so the session outlasts it."""

    def __init__(self, server: McpServer) -> None:
        super().__init__(server, _secrets_sent_to(server))
        self._status = 200

    @asynccontextmanager
    async def _transport(self) -> AsyncIterator[Any]:
        import httpx2
        from mcp.client.streamable_http import streamable_http_client

        try:
            http = httpx2.AsyncClient(
                headers=self._server.headers,
                timeout=httpx2.Timeout(None, connect=CONNECT_SECONDS),  # A call has its own limit.
                limits=httpx2.Limits(max_connections=None, keepalive_expiry=KEEP_ALIVE_SECONDS),
                event_hooks={"response": [self._note_status]},
            )
        except (ValueError, httpx2.InvalidURL):  # Its message would show the proxy's password.
            raise StrettoError("the proxy that the environment names cannot be used") from None
        # It follows no redirect to another origin, which would be handed the headers.
        transport = streamable_http_client(
            self._server.url or "",
            http_client=http,
            max_sse_event_size=MAX_EVENT_BYTES,
            keep_open_on_network_error=True,
        )
        logging.getLogger("httpx2").addFilter(self._holds_no_secret)
        try:
            async with http, transport as streams:
                yield streams
        finally:
            logging.getLogger("httpx2").removeFilter(self._holds_no_secret)

    def _holds_no_secret(self, record: logging.LogRecord) -> bool:
        """The client logs each request's whole url, at the level that most services keep."""
        return self._without_secrets(message := record.getMessage()) == message

    async def _note_status(self, response: httpx2.Response) -> None:
        """The SDK's errors leave it out."""
        if response.request.method == "POST":
            self._status = response.status_code

    def _unavailable(self, why: str | None) -> str:
        if why is None:
            return f"the connection to {self._server} has ended"
        return f"{self._server} cannot be used: {why}"

    def _dropped(self, error: BaseException) -> str:
        import httpx2

        if isinstance(error.__cause__, httpx2.ConnectError | httpx2.ConnectTimeout):
            return f"{self._server} cannot be reached: {self._reason(error)}"
        return f"the connection to {self._server} broke off, so {MAY_HAVE_RUN}"

    def _reason(self, error: BaseException) -> str:
        import httpx2

        if isinstance(cause := error.__cause__, httpx2.ConnectError | httpx2.ConnectTimeout):
            return f"{str(cause) or 'no answer'}. Check its url, and that it is running"
        if self._status in (401, 403):
            return f"HTTP {self._status}. Check the key in its headers"
        if self._status in (404, 405) and not self._settled.is_set():
            return f"HTTP {self._status}. Check its url, which must speak streamable HTTP"
        if self._status >= 500 and self._settled.is_set():  # As from a proxy that gave up waiting.
            return f"{error} (HTTP {self._status}), so {MAY_HAVE_RUN}"
        return f"{error} (HTTP {self._status})" if self._status >= 400 else str(error)


def _secrets_sent_to(server: McpServer) -> Iterator[str]:
    """Not every value: a result must keep the name of a workspace that a header chooses."""
    url = urlsplit(server.url or "")
    in_url = [*re.findall("([^&=]*)=([^&]+)", url.query), *(("", p) for p in url.path.split("/"))]
    decoded = [(name, unquote(value)) for name, value in in_url]
    for name, value in [*(server.headers or {}).items(), *in_url, *decoded]:
        token = value.rpartition(" ")[2]
        if _SECRET_IN_HTTP.search(name) or _LIKE_A_KEY.fullmatch(token):
            yield from (value, token)


async def _on_connection(server: McpServer, request: Callable[[_Connection], Awaitable[T]]) -> T:
    """Only a request that a restarted server has refused unread is sent again."""
    connections = current_scope().run.services[McpProcesses]
    with suppress(_SessionLost):
        return await request(await connections.connection(server))
    return await request(await connections.connection(server))


async def _list_tools(server: McpServer, scope: Scope) -> list[_Listed]:
    async def list_tools(connection: _Connection) -> list[types.Tool]:
        with scope.limited_to(TIMEOUT_SECONDS):
            return await connection.list_tools()

    offered = {tool.name: tool for tool in await _on_connection(server, list_tools)}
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
            bool(tool.annotations and tool.annotations.idempotent_hint)
            or IDEMPOTENCY_KEY in (tool.meta or {}),
        )
        for name, tool in offered.items()
        if server.only is None or name in server.only
    ]


def _as_tool(server: McpServer, listed: _Listed) -> Tool:
    def applies(choice: bool | Collection[str]) -> bool:
        return listed.name in choice if isinstance(choice, Collection) else choice

    async def call(arguments: Arguments) -> object:
        return await _on_connection(
            server, lambda c: c.call(listed.name, arguments, context().path)
        )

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
        _heeds_key=listed.is_idempotent or listed.read_only,
    )


def _check_arguments(arguments: Arguments, schema: dict[str, Any]) -> None:
    """Here as well as in the server, so that nobody is asked to approve a call that cannot work."""
    if error := violation(schema, arguments, lenient=True):
        raise BadArguments(str(error))


def _first_of(error: BaseException) -> BaseException:
    while isinstance(error, BaseExceptionGroup):
        error = error.exceptions[0]
    return error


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
