"""The tools that an agent was given."""

from collections import Counter
from collections.abc import Callable, Collection, Sequence
from typing import Any

from stretto.agents.tools.mcp_server import McpServer
from stretto.agents.tools.mcp_tools import tools_of
from stretto.agents.tools.tool import Tool, tool
from stretto.core import Step, UsageError
from stretto.core.values import canonical

ToolSource = Callable[..., Any] | McpServer


class Kit:
    def __init__(self, owner: str, sources: Sequence[ToolSource]) -> None:
        if isinstance(sources, str) or not isinstance(sources, Sequence):
            raise UsageError(f"Give the tools of {owner} as a list: tools=[search]")
        self._owner = owner
        self.own = [tool(source) for source in sources if not isinstance(source, McpServer)]
        self.servers = [source for source in sources if isinstance(source, McpServer)]
        self._require_distinct(self.own)

    def __bool__(self) -> bool:
        return bool(self.own or self.servers)

    @property
    def steps(self) -> list[Step[Any, Any]]:
        return [step for each in self.own for step in each.steps]

    @property
    def definition(self) -> str:
        """What an agent's answers rest on. Not the timeouts, so that a resume may raise one."""
        own = [[each.spec, each.effects, each.approval] for each in self.own]
        served = [
            [server.command_line, *map(_unordered, (server.only, server.effects, server.approval))]
            for server in self.servers
        ]
        return canonical([own, served])

    async def open(self) -> list[Tool]:
        """Every tool, with those that its servers list."""
        tools = list(self.own)
        for server in self.servers:
            tools += await tools_of(server)
        self._require_distinct(tools)
        return tools

    def _require_distinct(self, tools: Sequence[Tool]) -> None:
        for name, count in Counter(each.name for each in tools).items():
            if count > 1:
                raise UsageError(
                    f"{self._owner} has {count} tools named {name}. Rename one with "
                    "tool(..., name=), or leave a server's out with only=."
                )


def _unordered(names: bool | Collection[str] | None) -> object:
    return set(names) if isinstance(names, Collection) else names
