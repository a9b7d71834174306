"""The MCP servers that a runtime has started, shared by all of its runs."""

import asyncio
import importlib
from collections import defaultdict
from typing import TYPE_CHECKING

from stretto.agents.tools.mcp_server import McpServer
from stretto.core.concurrency import in_thread
from stretto.core.scope import current_scope

if TYPE_CHECKING:
    from stretto.agents.tools.mcp_connection import Connection


class McpProcesses:
    def __init__(self) -> None:
        self._started: defaultdict[tuple[object, ...], list[Connection]] = defaultdict(list)

    async def connection(self, server: McpServer) -> "Connection":
        """Starts the server unless it is running. The wait is not the calling tool's time."""
        with current_scope().queued():
            # The SDK takes a second to import, which would stall every run on this loop.
            await in_thread(importlib.import_module, "stretto.agents.tools.mcp_connection")
            from stretto.agents.tools.mcp_connection import Connection

            key = server.command_line, frozenset((server.env or {}).items()), server.cwd
            started = self._started[key]
            if not started or started[-1].is_lost:
                for lost in started:
                    lost.stop()
                started[:] = [*(c for c in started if not c.has_ended), Connection(server)]
            connection = started[-1]
            await connection.ready()
            return connection

    async def close(self) -> None:
        await asyncio.gather(*(c.close() for started in self._started.values() for c in started))
