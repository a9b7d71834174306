"""The models, agents, tools and roles of a team file."""

import graphlib
import os
import re
from collections.abc import Mapping
from itertools import pairwise
from typing import Annotated, Any, ClassVar, Literal

from pydantic import Field, SkipValidation

from stretto.agents import Agent, McpServer, Tool, field_names, tool
from stretto.agents.prompt import Template
from stretto.documents.text import LOOKS_LIKE_A_FILE, read_text
from stretto.documents.yaml_file import likely
from stretto.models.model import LOCAL, Effort, Model
from stretto.teamfile.schemas import WrittenSchema, type_of
from stretto.teamfile.sections import (
    MAX_NAME_BYTES,
    Amount,
    Count,
    CountOrZero,
    Location,
    Seconds,
    Section,
    Text,
    is_reference,
)

MAX_PROMPT_BYTES = 1_000_000
_A_FUNCTION = re.compile(r"([^\s{}]+\.py):[^\W\d]\w*", re.IGNORECASE)
_SINGLE_BRACES = re.compile(r"(?<![{$])\{(\w+)\}(?!\})")


class FromEnvironment(Section):
    env: Text
    """The variable that holds the value, so that the file holds no key."""


def _read_headers(
    written: dict[str, str | FromEnvironment] | None, where: Location
) -> dict[str, str] | None:
    def read(name: str, value: str | FromEnvironment) -> str:
        if isinstance(value, str):
            return value
        if value.env not in os.environ and where.declared.starts_servers:
            raise where.at("headers", name).error(
                f"{value.env} is not set. Set it: export {value.env}=..."
            )
        return os.environ.get(value.env, "").strip()

    return {name: read(name, value) for name, value in written.items()} if written else None


class ModelSection(Section):
    advice: ClassVar = dict.fromkeys(
        ("api_key", "key", "token"),
        "A team file never holds a key. Set STRETTO_API_KEY, or the provider's own variable.",
    )

    name: Text
    """local, local:PATH_OR_REPO or provider:name. With base_url, also a server's own name."""
    base_url: Text | None = None
    """The server's address: OpenAI-compatible, unless the name has a provider."""
    context_tokens: Count | None = None
    concurrency: Count | None = None
    requests_per_minute: Count | None = None
    tokens_per_minute: Count | None = None
    deadline_seconds: Seconds | None = None
    """The longest that one request may take."""
    native_tools: bool | None = None
    """False for a server that has no tool calls. Tools then go through a schema."""
    price: Annotated[list[Amount], Field(min_length=2, max_length=2)] | None = None
    """US dollars for a million input tokens, and for a million output tokens."""
    small: bool | None = None
    """Whether teams ask it only narrow questions."""
    thinking: bool | Literal["on", "off", Effort] | None = None
    """Whether it thinks before it answers, or how hard."""
    settings: dict[str, Any] | None = None
    """Sent with every request, such as top_p."""
    headers: dict[str, str | FromEnvironment] | None = None
    """Sent with every request, and never stored."""

    def arguments(self, where: Location) -> dict[str, Any]:
        arguments = self.model_dump(exclude={"name"})
        arguments["price"] = tuple(self.price) if self.price else None
        if self.thinking in ("on", "off"):
            arguments["thinking"] = self.thinking == "on"
        arguments["headers"] = _read_headers(self.headers, where)
        return arguments


class ToolSection(Section):
    advice: ClassVar = {"tool": "Write {tool: file.py:function} or {mcp: PROGRAM}."}

    tool: Text
    """file.py:function, or another agent's name."""
    name: Text | None = None
    description: str = ""
    effects: bool = False
    """A dry run records its calls and does not make them."""
    approval: bool | Text = False
    """A person is asked before each call, or before those that file.py:function picks."""
    timeout_seconds: Seconds | None = None

    def build(self, where: Location) -> Tool | McpServer:
        if self.name and not self.name.isprintable():
            raise where.at("name").error("this holds a control character. Write plain text.")
        options = self.model_dump(exclude_unset=True, exclude={"tool"})
        if isinstance(self.approval, str):
            if not is_reference(self.approval):
                raise where.at("approval").error("write true, false or file.py:function.")
            options["approval"] = where.at("approval").imported(self.approval)
        found = where.imported(self.tool) if is_reference(self.tool) else where.agent(self.tool)
        if isinstance(found, Tool | McpServer) and not options:
            return found
        with where.locating_errors():
            made: Tool = tool(found, **options)
        return made


class McpSection(Section):
    mcp: Text
    """The program of an MCP server that speaks over stdio, or the URL of one over HTTP."""
    headers: dict[str, str | FromEnvironment] | None = None
    """Sent with every request to a URL, and never stored."""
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

    def build(self, where: Location) -> McpServer:
        options = self.model_dump(
            exclude_unset=True, include={"only", "effects", "approval", "timeout_seconds"}
        )
        is_url = "://" in self.mcp
        others = {"args", "env", "pass_env", "cwd"} if is_url else {"headers"}
        if misplaced := sorted(others & self.model_fields_set):
            raise where.at(misplaced[0]).error(
                f"It is only for a server that is {'a program' if is_url else 'a URL'}. Remove it."
            )
        if is_url:
            headers = _read_headers(self.headers, where)
            with where.locating_errors():
                return McpServer(url=self.mcp, headers=headers, **options)
        handed_on = self.pass_env if where.declared.starts_servers else []
        if unset := [name for name in handed_on if name not in os.environ]:
            raise where.at("pass_env").error(
                f"{unset[0]} is not set. Export it, or remove it here."
            )
        if not (cwd := where.path(self.cwd)).is_dir():
            raise where.at("cwd").error(f"{cwd} is no folder. Give it relative to the team file.")
        env = self.env | {name: os.environ[name] for name in handed_on}
        with where.locating_errors():
            return McpServer(self.mcp, self.args, env=env or None, cwd=cwd.resolve(), **options)


class PromptFile(Section):
    file: Text
    """Relative to the team file."""


class AgentSection(Section):
    instructions: Text | PromptFile
    """What the agent is to do: a Jinja template over `input` and the input's fields, or
    file.py:function."""
    prompt: Text | PromptFile | None = None
    """What the model reads in place of the whole input. Also a template."""
    input: WrittenSchema | None = None
    """JSON Schema, file, or file.py:Model. By default it takes any value."""
    output: WrittenSchema | None = None
    """JSON Schema, or file.py:Model. By default it gives text."""
    description: str = ""
    """For a model that chooses among agents."""
    model: Text | ModelSection | None = None
    """One of `models`, or any other. By default, the run's."""
    tools: list[SkipValidation[Text | ToolSection | McpSection]] = Field(default=[])
    """Each is file.py:function, another agent's name, or a mapping with `tool` or `mcp`."""
    history: bool = False
    """Whether it sees the earlier turns of the run's conversation."""
    handoffs: list[Text] = Field(default=[])
    """The agents to which it may hand the conversation over. Each can hand it back."""
    max_turns: Count | None = None
    """The most turns in which it may call tools."""
    temperature: Annotated[float, Field(ge=0, le=2)] | None = None
    max_tokens: Count | None = None
    stop: Annotated[str, Field(min_length=1)] | None = None
    """The model stops writing at this text."""
    reasks: CountOrZero | None = None
    """How many times an unusable reply is asked for again."""
    role: Text | None = None
    capabilities: list[Text] = Field(default=[])
    max_concurrent_tasks: Count | None = None
    timeout_seconds: Seconds | None = None
    queue: Text | None = None
    """On a fleet, the workers of this queue make its model calls."""

    def tools_at(self, where: Location) -> list[tuple[ToolSection | McpSection, Location]]:
        """Read one by one, so that an error is about the kind of tool that was meant."""
        sites = (where.at("tools", position) for position in range(len(self.tools)))
        return [(_read_tool(tool, at), at) for tool, at in zip(self.tools, sites, strict=True)]

    def build(self, name: str, where: Location) -> Agent[Any, Any]:
        # Only what is written is passed on, so that the defaults are those of `Agent`.
        arguments = {key: getattr(self, key) for key in self.model_fields_set}
        for key in arguments.keys() & {"input", "output"}:
            arguments[key] = type_of(arguments[key], where.at(key))
        for key in ("instructions", "prompt"):
            if key == "instructions" and _names_a_function(arguments[key], where.at(key)):
                arguments[key] = where.at(key).function(arguments[key].strip())
            elif key in arguments:
                arguments[key] = _template(
                    arguments[key], name, arguments.get("input"), where.at(key)
                )
        arguments["tools"] = [tool.build(at) for tool, at in self.tools_at(where)]
        arguments["handoffs"] = [where.agent(each) for each in self.handoffs]
        if self.model:
            model = model_of(self.model, where.at("model"))
            # By name where that says it all, so that it shares the limits of the run's own model.
            arguments["model"] = (
                model if model.base_url or model != Model(model.name) else model.name
            )
        with where.locating_errors():
            return Agent(name, **arguments)


def _names_a_function(written: object, where: Location) -> bool:
    """A sentence in Chinese has no spaces either, and may mention a file."""
    if not (match := _A_FUNCTION.fullmatch(str(written).strip())):
        return False
    is_short = len(match[1].encode()) <= MAX_NAME_BYTES
    return match[0].isascii() or (is_short and where.path(match[1]).is_file())


class RoleSection(Section):
    input: WrittenSchema | None = None
    """What each of its agents must take."""
    output: WrittenSchema | None = None
    """What each of its agents must give."""
    description: str = ""

    def define(self, name: str, where: Location) -> None:
        takes = object if self.input is None else type_of(self.input, where.at("input"))
        gives = object if self.output is None else type_of(self.output, where.at("output"))
        where.declared.registry.define(
            name, input=takes, output=gives, description=self.description
        )


def model_of(written: str | ModelSection, where: Location) -> Model:
    named = where.declared.models
    if isinstance(written, str) and written in named:
        return named[written]
    section = ModelSection(name=written) if isinstance(written, str) else written
    name, arguments = section.name, section.arguments(where)
    provider, _, own_name = name.partition(":")
    if provider.lower() == LOCAL and own_name and (file := where.path(own_name)).exists():
        name = f"{LOCAL}:{file.absolute()}"
    if named and isinstance(written, str) and not own_name and provider.lower() != LOCAL:
        raise where.error(f"no model is called {name!r}. {likely(name, list(named))}")
    with where.locating_errors("" if section.base_url else "In this file: {name: …, base_url: …}"):
        return Model(name, **arguments)


def declare_agents(
    agents: Mapping[str, AgentSection], roles: Mapping[str, RoleSection], top: Location
) -> None:
    served = [agent.role or name for name, agent in agents.items()]
    for name, role in roles.items():
        if name not in served:
            fix = likely(name, list(dict.fromkeys(served)))
            raise top.at("roles", name).error(f"no agent has this role. {fix}")
        role.define(name, top.at("roles", name))
    for name in _tools_first(agents, top.at("agents")):
        where = top.at("agents", name)
        if not (name.strip() and name.isprintable()) or is_reference(name):
            raise where.error(f"an agent cannot be called {name!r}. Choose another name.")
        top.declared.agents[name] = agents[name].build(name, where)
    for name, agent in agents.items():
        if agent.role or agent.capabilities or name in roles:
            with top.at("agents", name, "role").locating_errors():
                top.declared.registry.register(top.declared.agents[name])


def _read_tool(written: object, where: Location) -> ToolSection | McpSection:
    if isinstance(written, dict) and "mcp" in written:
        return where.read(McpSection, written)
    return where.read(ToolSection, {"tool": written} if isinstance(written, str) else written)


def _tools_first(agents: Mapping[str, AgentSection], where: Location) -> list[str]:
    """The agents in an order that puts each after those that are its tools or its handoffs."""
    uses: dict[str, list[str]] = {name: [] for name in agents}
    for name, agent in agents.items():
        for entry, at in agent.tools_at(where.at(name)):
            if isinstance(entry, ToolSection) and not is_reference(entry.tool):
                if entry.tool not in agents:
                    fix = f"{likely(entry.tool, list(agents))} A function is file.py:name."
                    raise at.error(f"no agent is called {entry.tool!r}. {fix}")
                uses[name].append(entry.tool)
        for position, target in enumerate(agent.handoffs):
            if target not in agents:
                fault = f"no agent is called {target!r}. {likely(target, list(agents))}"
                raise where.at(name, "handoffs", position).error(fault)
            uses[name].append(target)
    try:
        return list(graphlib.TopologicalSorter(uses).static_order())
    except graphlib.CycleError as error:
        names = error.args[1][::-1]
        for name, target in pairwise(names):
            if target in agents[name].handoffs:
                raise where.at(name, "handoffs").error(
                    f"these go in a circle: {' -> '.join(names)}. Remove the way back, as every "
                    "agent can hand back to the one that the conversation began with."
                ) from None
        fault = f"each has the next as a tool: {' -> '.join(names)}. Remove one."
        raise where.at(names[0], "tools").error(fault) from None


def _template(written: str | PromptFile, owner: str, takes: Any, where: Location) -> str:
    if isinstance(written, str) and LOOKS_LIKE_A_FILE.fullmatch(written):
        raise where.error(f"the model would read only this name. Write {{file: {written}}}.")
    with where.locating_errors():
        if isinstance(written, PromptFile):
            text = read_text(where.path(written.file), None, MAX_PROMPT_BYTES).strip()
        else:
            text = written.strip()
        Template(text, owner, field_names(takes))  # Here, so that an error gives this key's line.
    _refuse_single_braces(text, {"input", *(field_names(takes) or ())}, where)
    return text


def _refuse_single_braces(text: str, variables: set[str], where: Location) -> None:
    """Other frameworks fill in `{name}`. Here the model would get it as it stands."""
    meant = [name for name in _SINGLE_BRACES.findall(text) if name in variables]
    if meant and "endraw" not in text:
        raise where.error(
            f"{{{meant[0]}}} would not be filled in. Write {{{{ {meant[0]} }}}}, or to keep it, "
            "put it between {% raw %} and {% endraw %}."
        )
