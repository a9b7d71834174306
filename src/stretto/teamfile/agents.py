"""The agents and roles of a team file."""

import graphlib
import re
from collections.abc import Mapping
from typing import Annotated, Any

from pydantic import Field, SkipValidation

from stretto.agents import Agent, field_names
from stretto.agents.prompt import Template
from stretto.documents.text import read_text
from stretto.documents.yaml_file import likely
from stretto.models.model import Model
from stretto.teamfile.schemas import WrittenSchema, type_of
from stretto.teamfile.sections import Count, Seconds, Section, Text
from stretto.teamfile.settings import Allowance, ModelSection, model_of
from stretto.teamfile.site import Site, is_reference
from stretto.teamfile.tools import McpSection, ToolSection, read_tool

MAX_PROMPT_BYTES = 1_000_000
LOOKS_LIKE_A_FILE = re.compile(r"\S+\.(md|txt|j2|jinja2?|prompt)", re.IGNORECASE)
_SINGLE_BRACES = re.compile(r"(?<![{$])\{(\w+)\}(?!\})")


class PromptFile(Section):
    file: Text
    """Relative to the team file."""


class AgentSection(Section):
    instructions: Text | PromptFile
    """What the agent is to do: a Jinja template over `input` and the input's fields."""
    prompt: Text | PromptFile | None = None
    """What the model reads in place of the whole input. Also a template."""
    input: WrittenSchema | None = None
    """JSON Schema, or file.py:Model. By default it takes any value."""
    output: WrittenSchema | None = None
    """JSON Schema, or file.py:Model. By default it gives text."""
    description: str = ""
    """For a model that chooses among agents."""
    model: Text | ModelSection | None = None
    """One of `models`, or any other. By default, the run's."""
    tools: list[SkipValidation[Text | ToolSection | McpSection]] = Field(default=[])
    """Each is file.py:function, another agent's name, or a mapping with `tool` or `mcp`."""
    max_turns: Count | None = None
    """The most turns in which it may call tools."""
    temperature: Annotated[float, Field(ge=0, le=2)] | None = None
    max_tokens: Count | None = None
    stop: Annotated[str, Field(min_length=1)] | None = None
    """The model stops writing at this text."""
    reasks: Allowance | None = None
    """How many times an unusable reply is asked for again."""
    role: Text | None = None
    capabilities: list[Text] = Field(default=[])
    max_concurrent_tasks: Count | None = None
    timeout_seconds: Seconds | None = None
    queue: Text | None = None
    """On a fleet, the workers of this queue make its model calls."""

    def tools_at(self, site: Site) -> list[tuple[ToolSection | McpSection, Site]]:
        """Read one by one, so that an error is about the kind of tool that was meant."""
        sites = (site.at("tools", position) for position in range(len(self.tools)))
        return [(read_tool(tool, at), at) for tool, at in zip(self.tools, sites, strict=True)]

    def build(self, name: str, site: Site) -> Agent[Any, Any]:
        # Only what is written is passed on, so that the defaults are those of `Agent`.
        arguments = {key: getattr(self, key) for key in self.model_fields_set}
        for key in arguments.keys() & {"input", "output"}:
            arguments[key] = type_of(arguments[key], site.at(key))
        for key in ("instructions", "prompt"):
            if key in arguments:
                arguments[key] = _template(
                    arguments[key], name, arguments.get("input"), site.at(key)
                )
        arguments["tools"] = [tool.build(at) for tool, at in self.tools_at(site)]
        if self.model:
            model = model_of(self.model, site.at("model"))
            # By name where that says it all, so that it shares the limits of the run's own model.
            arguments["model"] = (
                model if model.base_url or model != Model(model.name) else model.name
            )
        with site.blamed():
            return Agent(name, **arguments)


class RoleSection(Section):
    input: WrittenSchema | None = None
    """What each of its agents must take."""
    output: WrittenSchema | None = None
    """What each of its agents must give."""
    description: str = ""

    def define(self, name: str, site: Site) -> None:
        takes = object if self.input is None else type_of(self.input, site.at("input"))
        gives = object if self.output is None else type_of(self.output, site.at("output"))
        site.declared.registry.define(name, input=takes, output=gives, description=self.description)


def declare_agents(
    agents: Mapping[str, AgentSection], roles: Mapping[str, RoleSection], top: Site
) -> None:
    served = [agent.role or name for name, agent in agents.items()]
    for name, role in roles.items():
        if name not in served:
            fix = likely(name, list(dict.fromkeys(served)))
            raise top.at("roles", name).error(f"no agent has this role. {fix}")
        role.define(name, top.at("roles", name))
    for name in _tools_first(agents, top.at("agents")):
        site = top.at("agents", name)
        if not (name.strip() and name.isprintable()) or is_reference(name):
            raise site.error(f"an agent cannot be called {name!r}. Choose another name.")
        top.declared.agents[name] = agents[name].build(name, site)
    for name, agent in agents.items():
        if agent.role or agent.capabilities or name in roles:
            with top.at("agents", name, "role").blamed():
                top.declared.registry.register(top.declared.agents[name])


def _tools_first(agents: Mapping[str, AgentSection], site: Site) -> list[str]:
    """The agents in an order that puts each after those that are its tools."""
    uses: dict[str, list[str]] = {name: [] for name in agents}
    for name, agent in agents.items():
        for tool, at in agent.tools_at(site.at(name)):
            if isinstance(tool, ToolSection) and not is_reference(tool.tool):
                if tool.tool not in agents:
                    fix = f"{likely(tool.tool, list(agents))} A function is file.py:name."
                    raise at.error(f"no agent is called {tool.tool!r}. {fix}")
                uses[name].append(tool.tool)
    try:
        return list(graphlib.TopologicalSorter(uses).static_order())
    except graphlib.CycleError as error:
        names = error.args[1][::-1]
        fault = f"each has the next as a tool: {' -> '.join(names)}. Remove one."
        raise site.at(names[0], "tools").error(fault) from None


def _template(written: str | PromptFile, owner: str, takes: Any, site: Site) -> str:
    if isinstance(written, str) and LOOKS_LIKE_A_FILE.fullmatch(written):
        raise site.error(f"the model would read only this name. Write {{file: {written}}}.")
    with site.blamed():
        if isinstance(written, PromptFile):
            text = read_text(site.path(written.file), None, MAX_PROMPT_BYTES).strip()
        else:
            text = written.strip()
        Template(text, owner, field_names(takes))  # Here, so that an error gives this key's line.
    _refuse_single_braces(text, {"input", *(field_names(takes) or ())}, site)
    return text


def _refuse_single_braces(text: str, variables: set[str], site: Site) -> None:
    """Other frameworks fill in `{name}`. Here the model would get it as it stands."""
    meant = [name for name in _SINGLE_BRACES.findall(text) if name in variables]
    if meant and "endraw" not in text:
        raise site.error(
            f"{{{meant[0]}}} would not be filled in. Write {{{{ {meant[0]} }}}}, or to keep it, "
            "put it between {% raw %} and {% endraw %}."
        )
