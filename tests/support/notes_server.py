"""A real MCP server, written with the official SDK."""

import os
import sys
from pathlib import Path

import anyio
from mcp.server.mcpserver import Audio, Context, Image, MCPServer
from mcp.server.mcpserver.exceptions import ToolError
from mcp.types import ToolAnnotations

server = MCPServer("notes")
reads = server.tool(annotations=ToolAnnotations(read_only_hint=True))


@reads
def search(query: str, limit: int = 1) -> str:
    """Search the notes."""
    if query == "broken":
        raise ToolError("the index is damaged")
    return f"a note on {query}"


@server.tool()
def save(text: str, context: Context) -> str:
    Path("saved").write_text(f"{text} {context.request_context.meta['stretto/idempotencyKey']}")
    return "saved"


@reads
def pid() -> str:
    return str(os.getpid())


@reads
def environment() -> str:
    return " ".join(f"{name}={value}" for name, value in os.environ.items())


@reads
def picture() -> list[Image | Audio]:
    return [Image(data=b"\x89PNG\r\n\x1a\n", format="png"), Audio(data=b"x", format="wav")]


@reads
async def hang() -> str:
    await anyio.sleep_forever()


@reads
def crash() -> str:
    print("out of ink", file=sys.stderr, flush=True)
    os._exit(1)


server.run()
