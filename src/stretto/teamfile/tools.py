"""The tools of an agent in a team file."""

import os
from typing import Annotated, ClassVar

from pydantic import Field

from stretto.agents import McpServer, Tool, tool
from stretto.teamfile.sections import Seconds, Section, Text
from stretto.teamfile.site import Site, is_reference


class ToolSection(Section):
    advice: ClassVar = {"tool": "Write {tool: file.py:function} or {mcp: PROGRAM}."}

    tool: Text
    """file.py:function, or another agent's name."""
    name: Text | None = None
    description: str = ""
    effects: bool = False
    """A dry run records its calls and does not make them."""
    approval: bool = False
    """A person is asked before each call."""
    timeout_seconds: Seconds | None = None

    def build(self, site: Site) -> Tool | McpServer:
        if self.name and not self.name.isprintable():
            raise site.at("name").error("this holds a control character. Write plain text.")
        options = self.model_dump(exclude_unset=True, exclude={"tool"})
        found = site.imported(self.tool) if is_reference(self.tool) else site.agent(self.tool)
        if isinstance(found, Tool | McpServer) and not options:
            return found
        with site.blamed():
            made: Tool = tool(found, **options)
        return made


class McpSection(Section):
    mcp: Text
    """The program of an MCP server that speaks over stdio."""
    args: list[str] = Field(default=[])
    env: dict[str, str] = Field(default={})
    pass_env: list[Text] = Field(default=[])
    """Variables of your environment to hand on, so that the file holds no key."""
    cwd: Text = "."
    """Relative to the team file."""
    only: Annotated[list[Text], Field(min_length=1)] | None = None
    effects: bool | list[Text] | None = None
    """True of every tool, or the names of those that it is true of."""
    approval: bool | list[Text] = False
    timeout_seconds: Seconds | None = None

    def build(self, site: Site) -> McpServer:
        handed_on = self.pass_env if site.declared.starts_servers else []
        if unset := [name for name in handed_on if name not in os.environ]:
            raise site.at("pass_env").error(f"{unset[0]} is not set. Export it, or remove it here.")
        if not (cwd := site.path(self.cwd)).is_dir():
            raise site.at("cwd").error(f"{cwd} is no folder. Give it relative to the team file.")
        env = self.env | {name: os.environ[name] for name in handed_on}
        options = self.model_dump(
            exclude_unset=True, exclude={"mcp", "args", "env", "pass_env", "cwd"}
        )
        with site.blamed():
            return McpServer(self.mcp, self.args, env=env or None, cwd=cwd.resolve(), **options)


def read_tool(written: object, site: Site) -> ToolSection | McpSection:
    if isinstance(written, dict) and "mcp" in written:
        return site.read(McpSection, written)
    return site.read(ToolSection, {"tool": written} if isinstance(written, str) else written)
