"""Serves teams until the client closes standard input."""

from collections.abc import Mapping
from contextlib import AsyncExitStack
from importlib.metadata import version
from typing import Any

from mcp import MCPError, types
from mcp.server import Server, ServerRequestContext
from mcp.server.stdio import stdio_server

from stretto.core import StrettoError
from stretto.models.protocol import ModelSource
from stretto.runtime import Runtime
from stretto.server.mcp.call import Call, Reply
from stretto.server.mcp.listing import TeamTool
from stretto.server.mcp.replies import refusal
from stretto.server.mcp.wire import Wire


async def serve_tools(tools: Mapping[str, TeamTool], store: str, wire: Wire) -> None:
    async with AsyncExitStack() as closing:
        # A runtime has one default model, so teams share it unless their files name different ones.
        runtimes = {
            model: await closing.enter_async_context(Runtime(store=store, model=model))
            for model in dict.fromkeys(tool.offer.model for tool in tools.values())
        }
        server = _server(tools, runtimes)
        try:
            async with stdio_server(wire.incoming, wire.outgoing) as (incoming, outgoing):
                await server.run(incoming, outgoing, server.create_initialization_options())
        except* BrokenPipeError:
            pass  # The client has gone, which ends the service as a closed input does.


def _server(tools: Mapping[str, TeamTool], runtimes: Mapping[ModelSource, Runtime]) -> Server[Any]:
    listed = [tool.listed() for tool in tools.values()]

    async def list_tools(*_: object) -> types.ListToolsResult:
        return types.ListToolsResult(tools=listed)

    async def call_tool(
        request: ServerRequestContext[Any], params: types.CallToolRequestParams
    ) -> Reply:
        if (tool := tools.get(params.name)) is None:
            unknown = f"There is no tool {params.name!r:.80}. The tools: {', '.join(tools)}."
            raise MCPError(types.INVALID_PARAMS, unknown)
        try:
            call = await Call.read(tool, runtimes[tool.offer.model], params)
            return await call.serve(request, params.input_responses)
        except StrettoError as error:
            return refusal(str(error))

    return Server(
        "stretto", version=version("stretto"), on_list_tools=list_tools, on_call_tool=call_tool
    )
