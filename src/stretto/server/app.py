"""The HTTP server, on loopback alone. Every error is JSON with a `detail` string."""

import asyncio
import errno
import os
import socket
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from dataclasses import replace
from typing import Any
from urllib.parse import quote

import uvicorn
from fastapi import FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.responses import JSONResponse
from starlette.exceptions import HTTPException
from starlette.routing import Route
from starlette.types import ASGIApp, Receive, Scope, Send

from stretto.core import RunRefused, StoreError, StrettoError, UsageError
from stretto.core.schemas import JsonSchema, embed
from stretto.core.values import MAX_ERRORS_SHOWN
from stretto.extras import distribution
from stretto.runtime import Team
from stretto.server import api, dashboard, metrics
from stretto.server.dashboard.view import TraceCache
from stretto.server.errors import Busy, Conflict, NotFound
from stretto.server.guard import Guard
from stretto.server.mcp_endpoint import PATH as MCP_PATH
from stretto.server.mcp_endpoint import McpEndpoint
from stretto.server.routing import API_PREFIX
from stretto.server.service import Service, request_schema
from stretto.server.streams import Streams
from stretto.server.uploads import DEPS, INPUT, READ_AT_ONCE, Form

HOST = "127.0.0.1"
GRACE_SECONDS = 1


RETRY_AFTER_SECONDS = 5
_STATUSES = {NotFound: 404, Conflict: 409, RunRefused: 409, Busy: 429, StoreError: 503}

_TOKEN = {
    "type": "http",
    "scheme": "bearer",
    "description": "The token in the start-up link, or the value of STRETTO_TOKEN.",
}


def listen(port: int) -> socket.socket:
    """Port 0 is any free one."""
    try:
        listening = socket.create_server((HOST, port))
    except OSError as error:
        is_taken = error.errno == errno.EADDRINUSE
        fault = "is in use" if is_taken else f"cannot be used: {os.strerror(error.errno or 0)}"
        advice = "Choose another with --port, or any free one with --port 0."
        raise UsageError(f"Port {port} {fault}. {advice}") from None
    # Connections inherit it. Without it, a reply's body may wait 40 ms behind its headers.
    listening.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listening


def address_of(listening: socket.socket) -> str:
    return f"http://{HOST}:{listening.getsockname()[1]}"


class Listener(uvicorn.Server):
    """`await serve([socket])` runs until `stop`."""

    def __init__(self, service: Service, token: str) -> None:
        self._streams, self._mcp = Streams(), McpEndpoint(service)
        config = uvicorn.Config(
            _create_app(service, token, self._streams, self._mcp),
            lifespan="off",
            ws="none",
            log_config=None,
            access_log=False,  # It would hold the link's token.
            server_header=False,
            proxy_headers=False,
        )
        super().__init__(config)

    def stop(self) -> None:
        self.should_exit = True

    @contextmanager
    def capture_signals(self) -> Iterator[None]:
        """Uvicorn would raise the signal again, before the runs have been stopped."""
        yield

    async def shutdown(self, sockets: list[socket.socket] | None = None) -> None:
        self._streams.close()
        await self._mcp.close()
        cutting = asyncio.get_running_loop().call_later(GRACE_SECONDS, self._abort_connections)
        await super().shutdown(sockets)
        cutting.cancel()

    def _abort_connections(self) -> None:
        """A client that has stopped reading would otherwise be waited for without end."""
        for connection in list(self.server_state.connections):
            connection.transport.abort()


def _create_app(service: Service, token: str, streams: Streams, mcp: ASGIApp) -> ASGIApp:
    """`service` must be open for as long as the app is served."""
    app = FastAPI(
        title="Stretto",
        version=distribution().version,
        openapi_url=f"{API_PREFIX}/openapi.json",
        # These pages load their scripts from a CDN.
        docs_url=None,
        redoc_url=None,
        redirect_slashes=False,
        # Traces are for runs. An open dashboard would bury them under its own requests.
        telemetry={"tracing": False, "metrics": False, "logs": False, "auto_configure": False},
        generate_unique_id_function=lambda route: route.name,
    )
    app.state.service, app.state.streams, app.state.traces = service, streams, TraceCache()
    app.state.upload_turns = asyncio.Semaphore(READ_AT_ONCE)
    app.add_exception_handler(StrettoError, _refused)
    app.add_exception_handler(RequestValidationError, _invalid)
    app.add_exception_handler(405, _wrong_method)
    app.add_exception_handler(Exception, _unexpected)
    dashboard.show_errors_as_pages(app)
    for routes in (api, dashboard, metrics):
        app.include_router(routes.router)
    app.router.routes.append(Route(MCP_PATH, mcp, include_in_schema=False))
    _describe(app, service.teams.values())
    # Outside the app, so that the reply to an unexpected error is guarded too.
    return Guard(_routed_as_sent(app), token)


def _routed_as_sent(app: ASGIApp) -> ASGIApp:
    """Route before decoding, or the run `a/events` would pass for the events of `a`."""

    async def route(scope: Scope, receive: Receive, send: Send) -> None:
        await app({**scope, "path": scope["raw_path"].decode()}, receive, send)

    return route


async def _refused(_: Request, error: Exception) -> Response:
    status = next((status for kind, status in _STATUSES.items() if isinstance(error, kind)), 422)
    headers = {"Retry-After": str(RETRY_AFTER_SECONDS)} if isinstance(error, Busy) else None
    return JSONResponse({"detail": str(error)}, status, headers)


async def _invalid(_: Request, error: Exception) -> Response:
    assert isinstance(error, RequestValidationError)
    faults = (
        f"{'.'.join(map(str, fault['loc'])):.100}: {fault['msg']}"
        for fault in error.errors()[:MAX_ERRORS_SHOWN]
    )
    return JSONResponse({"detail": f"{'; '.join(faults)}."}, 422)


async def _wrong_method(request: Request, error: Exception) -> Response:
    """Starlette lists the methods of one route, though a path may have several routes."""
    assert isinstance(error, HTTPException)
    methods = request.app.openapi()["paths"].get(request.scope["path"], ())
    allowed = ", ".join(methods).upper() or (error.headers or {}).get("Allow", "")
    return JSONResponse({"detail": f"This address takes {allowed}."}, 405, {"Allow": allowed})


async def _unexpected(_: Request, __: Exception) -> Response:
    return JSONResponse({"detail": "The server failed. Its log has the cause."}, 500)


def _describe(app: FastAPI, teams: Collection[Team]) -> None:
    """Add to the OpenAPI document what no route shows: the token, and each team's input."""
    generate = app.openapi

    def openapi() -> dict[str, Any]:
        document: dict[str, Any] = generate() | {"security": [{"token": []}]}
        schemas = dict(document["components"]["schemas"])
        starts = [_start_schema(team, f"team{n}.", schemas) for n, team in enumerate(teams, 1)]
        if starts:
            schemas["Start"] = {"title": "Start", "oneOf": starts}
        paths = dict(document["paths"])
        for action in ("runs", "preview"):
            operation = paths.pop(f"{API_PREFIX}/teams/{{team}}/{action}")["post"]
            for n, team in enumerate(teams, 1):
                form = Form.of(team)
                if action == "runs" or form.files:
                    path = f"{API_PREFIX}/teams/{quote(team.name, safe='')}/{action}"
                    paths[path] = {"post": _upload(operation, action, form, n, schemas)}
        components = {"schemas": schemas, "securitySchemes": {"token": _TOKEN}}
        return document | {"paths": paths, "components": components}

    app.openapi = openapi  # type: ignore[method-assign]


def _upload(
    operation: JsonSchema, action: str, form: Form, number: int, schemas: JsonSchema
) -> JsonSchema:
    """A route that takes any team's form, as the route of one team."""
    if action == "runs":
        schema = form.multipart_schema(f"form{number}.", schemas)
    else:
        schema = replace(form, rest=None, deps=None).multipart_schema("", schemas) | {
            "required": []
        }
    encoding = {
        name: {"contentType": "application/json"}
        for name in (INPUT, DEPS)
        if name in schema["properties"]
    }
    body = {"multipart/form-data": {"schema": schema, "encoding": encoding}}
    return operation | {
        "operationId": f"{operation['operationId']}_{number}",
        "parameters": [each for each in operation["parameters"] if each["name"] != "team"],
        "requestBody": {"required": True, "content": body},
    }


def _start_schema(team: Team, prefix: str, schemas: dict[str, JsonSchema]) -> JsonSchema:
    """The body that starts a team. Its definitions go into `schemas`, each name after `prefix`."""
    takes = embed(request_schema(team), prefix, schemas, "#/components/schemas/")
    return {
        "title": team.name,
        "description": team.description,
        "type": "object",
        "properties": {"team": {"const": team.name}, "input": takes},
        "required": ["team", "input"],
        "additionalProperties": False,
    }
