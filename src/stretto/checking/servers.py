"""Stands in for MCP servers, which a check must not start."""

from collections.abc import Collection
from dataclasses import dataclass, field
from typing import Any

from stretto.agents import McpServer
from stretto.agents.tools.mcp_processes import McpProcesses


@dataclass(frozen=True)
class _Tool:
    name: str
    description: str = ""
    input_schema: dict[str, Any] = field(default_factory=lambda: {"type": "object"})
    annotations: None = None


@dataclass(frozen=True)
class _Connection:
    server: McpServer

    async def list_tools(self) -> list[_Tool]:
        """Those that the team expects, which the generator never calls, and never none."""
        choices = self.server.only, self.server.effects, self.server.approval
        names = {name for choice in choices if isinstance(choice, Collection) for name in choice}
        return [_Tool(name) for name in sorted(names) or [f"tool_{id(self.server)}"]]


class UnstartedServers(McpProcesses):
    async def connection(self, server: McpServer) -> Any:
        return _Connection(server)
