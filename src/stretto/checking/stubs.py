"""A runtime in which generated values stand in for every model, person and MCP server."""

import json
from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Self

from stretto.agents import McpServer
from stretto.agents.mcp import McpProcesses
from stretto.checking.wiring import Trace, field_types
from stretto.coordination.answers import Prompter
from stretto.core import Question, canonical, sample, schema_of
from stretto.core.deps import Dependencies, StoredDeps
from stretto.core.modifiers import SkipRetryDelays
from stretto.core.wiring import type_mismatch
from stretto.models.endpoint import Pool
from stretto.models.protocol import (
    Calls,
    ModelError,
    ModelSource,
    Profile,
    Reply,
    Request,
    ToolCall,
)
from stretto.runtime import Runtime
from stretto.runtime.runtime import STAND_IN
from stretto.store.store import Store

TEXT = "text"
GUESS = "(no type declared)"
"""Stands in for a value of unknown type, so that a failure can be traced to it."""
ON_PURPOSE = "the check made it fail"
MAX_ANSWERS = 5
_PROPOSED = "a generated proposal"


@dataclass(frozen=True)
class Scenario:
    """Everything that decides how one dry run goes."""

    number: int = 0
    text: str = TEXT
    variants: Mapping[str, int] = field(default_factory=dict)
    """For each kind of request, which of its choices to start with."""
    failing: tuple[str, ...] = ()


def use_stubs(generator: "SampleModel", resources: Sequence[object] = ()) -> None:
    """Have every runtime that this task opens, at any depth, touch nothing real.

    It keeps its runs in memory, and gives every agent the generator, whatever model it names.
    """

    def stand_in(runtime: Runtime) -> None:
        runtime.store, runtime.fleet, runtime.redis = Store(":memory:"), None, None
        runtime.pool, runtime.prompter = _OneModel(generator), _Answerer(generator)
        runtime.services += [_UnstartedServers(), SkipRetryDelays()]
        runtime.services.append(_SampleDeps(None, [runtime.resources, resources]))

    STAND_IN.set(stand_in)


class SampleModel:
    """A model that gives the next of a schema's choices each time that it is asked."""

    name = "generated values"
    profile = Profile()
    takes_files = True

    def __init__(self, scenario: Scenario, wiring: Trace) -> None:
        self.asked: Counter[str] = Counter()
        self._scenario, self._wiring = scenario, wiring

    def cost_of(self, input_tokens: int, output_tokens: int) -> float:
        return 0.0

    async def connect(self) -> Self:
        return self

    async def close(self) -> None:
        pass

    async def complete(self, request: Request) -> Reply:
        if request.agent in self._scenario.failing:
            raise ModelError(ON_PURPOSE)
        said = [message for message in request.messages if message.role == "assistant"]
        if not said and (calls := self._calls(request)):
            return Reply("", calls=calls, cost=0.0)
        if request.schema is None:
            return Reply(self._scenario.text, cost=0.0)
        refusals = sum(not isinstance(message, Calls) for message in said)
        reply = self.make(request.agent, request.schema, refusals)
        return Reply(json.dumps(self._by_the_rules(reply, request.schema, request.text)), cost=0.0)

    def _calls(self, request: Request) -> tuple[ToolCall, ...]:
        """Only of the tools that are steps, since those are part of the team, and of handoffs."""
        wanted, transfers = self._wiring.step_tools, self._wiring.transfers
        names = [tool.name for tool in request.tools if (request.agent, tool.name) in transfers]
        transfer = names and self.make(request.agent, {"enum": ["", *names]}, 0)
        calls = tuple(
            ToolCall(tool.name, json.dumps(self.make(tool.name, tool.parameters, 0)))
            for tool in request.tools
            if (request.agent, tool.name) in wanted
        )
        return (*calls, ToolCall(transfer, "{}")) if transfer else calls

    def make(self, asker: str, schema: dict[str, Any], refusals: int) -> Any:
        kind = canonical([asker, schema])
        self.asked[kind] += not refusals
        # A validator that no schema shows is likeliest to pass a value with less in it.
        variant = self._scenario.variants.get(kind, 0) + self.asked[kind] - 1 + max(refusals - 1, 0)
        text, lean = self._scenario.text, bool(refusals)
        return sample(schema, text, variant=variant, lean=lean, undeclared=GUESS)

    def _by_the_rules(self, reply: Any, schema: dict[str, Any], said: str) -> Any:
        """A swarm and a plan have rules that their schemas cannot state."""
        match schema, reply:
            case {"title": "Move", "properties": {"action": {"enum": [_, _, "hand_over", *_]}}}, _:
                # Peers that took each move in turn would ask each other, and deadlock.
                return {"action": "agree" if _PROPOSED in said else "propose", "text": _PROPOSED}
            case {"title": "Plan"}, {
                "tasks": [{"id": _, "agent": str(agent), "optional": _} as task]
            }:
                step = self._wiring.hints.assignees.get(agent)
                types = (field_types(step.takes) if step else None) or {}
                inputs = {name: "task" for name, t in types.items() if not type_mismatch(str, t)}
                return {"tasks": [task | {"needs": [], "inputs": inputs, "optional": False}]}
        return reply


class _SampleDeps(Dependencies):
    def deps(self, kind: Any) -> Any:
        generated = sample(schema_of(kind).json_schema, TEXT, undeclared=GUESS)
        return Dependencies(StoredDeps.of(generated), ()).deps(kind)


class _Answerer(Prompter):
    def __init__(self, generator: SampleModel) -> None:
        super().__init__()
        self._generator, self._answers = generator, Counter[str]()

    async def answer(self, question: Question) -> str | None:
        refusals = self._answers[question.id]
        self._answers[question.id] += 1
        if refusals == MAX_ANSWERS:
            self.left.set()
            return None
        return json.dumps(self._generator.make("", question.schema, refusals))


class _OneModel(Pool):
    def __init__(self, only: ModelSource) -> None:
        super().__init__()
        self._only = only

    def source(self, model: str | ModelSource | None) -> ModelSource:
        return self._only


@dataclass(frozen=True)
class _Tool:
    name: str
    description: str = ""
    input_schema: dict[str, Any] = field(default_factory=lambda: {"type": "object"})
    annotations: None = None
    meta: None = None


@dataclass(frozen=True)
class _Connection:
    server: McpServer

    async def list_tools(self) -> list[_Tool]:
        """Those that the team expects, which the generator never calls, and never none."""
        choices = self.server.only, self.server.effects, self.server.approval
        names = {name for choice in choices if isinstance(choice, Collection) for name in choice}
        return [_Tool(name) for name in sorted(names) or [f"tool_{id(self.server)}"]]


class _UnstartedServers(McpProcesses):
    async def connection(self, server: McpServer) -> Any:
        return _Connection(server)
