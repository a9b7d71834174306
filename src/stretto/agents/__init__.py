"""Agents: a prompt in, a validated answer out. Patterns may use what this module exports."""

from stretto.agents.agent import Agent, room_for, tokens_in
from stretto.agents.mcp import McpServer
from stretto.agents.prompt import as_text, field_names
from stretto.agents.registry import Registry
from stretto.agents.role import Role
from stretto.agents.tools import Tool, tool

__all__ = [
    "Agent",
    "McpServer",
    "Registry",
    "Role",
    "Tool",
    "as_text",
    "field_names",
    "room_for",
    "tokens_in",
    "tool",
]
