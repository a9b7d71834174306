"""An MCP server's tools, from a listing that is journaled so that a resume sees the same ones."""

from collections.abc import Collection
from dataclasses import dataclass
from functools import partial
from typing import Any

from stretto.agents.tools.arguments import Arguments, BadArguments, Work
from stretto.agents.tools.mcp_processes import McpProcesses
from stretto.agents.tools.mcp_server import McpServer
from stretto.agents.tools.tool import TIMEOUT_SECONDS, Tool
from stretto.core import Schema, StrettoError, context
from stretto.core.schemas import violation
from stretto.core.scope import Scope, current_scope
from stretto.core.steps import Operation

LISTING = "listing"


@dataclass(frozen=True)
class _Listed:
    name: str
    description: str
    parameters: dict[str, Any]
    read_only: bool


_LISTING: Schema[list[_Listed]] = Schema(list[_Listed])


async def tools_of(server: McpServer) -> list[Tool]:
    _, work = Operation(LISTING, str(server), _LISTING, partial(_list, server)).prepare(None)
    return [_as_tool(server, listed) for listed in await work()]


async def _list(server: McpServer, scope: Scope) -> list[_Listed]:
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

    async def call(arguments: Arguments) -> str:
        connection = await current_scope().run.services[McpProcesses].connection(server)
        return await connection.call(listed.name, arguments, context().path)

    def bind(arguments: Arguments) -> Work:
        _check(arguments, listed.parameters)
        return partial(call, arguments)

    return Tool(
        name=listed.name,
        description=listed.description,
        parameters=listed.parameters,
        bind=bind,
        source=call,
        effects=not listed.read_only if server.effects is None else applies(server.effects),
        approval=applies(server.approval),
        timeout_seconds=server.timeout_seconds,
    )


def _check(arguments: Arguments, schema: dict[str, Any]) -> None:
    """Here as well as in the server, so that nobody is asked to approve a call that cannot work."""
    if error := violation(schema, arguments, lenient=True):
        raise BadArguments(str(error))
