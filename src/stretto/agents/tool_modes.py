"""Two ways for a model to call tools: the provider's own, and JSON that a schema constrains."""

import json
from collections.abc import Sequence
from dataclasses import replace
from enum import Enum, auto
from typing import Any, Protocol

from stretto.agents.prompt import AnswerFormat, UnusableReply, as_text, parse_json
from stretto.agents.tools import Tool
from stretto.core.schemas import embed, sketch, with_definitions
from stretto.models.protocol import Calls, Message, Reply, Request, ToolCall, ToolResult, storable

ACTION = "action"
_USE_A_TOOL = '{"action": {"tool": its name, "arguments": {...}}}'
_NO_MORE_TOOLS = "Use no more tools. Answer now from what you have, and say what is missing."


class Stage(Enum):
    """What the model may do in its next turn."""

    LOOK = auto()
    """_ToolStep a tool that changes nothing."""
    CHOOSE = auto()
    ANSWER = auto()


class ToolCallMode(Protocol):
    introduction: str | None
    """What to add to the system message."""

    def instruction(self, stage: Stage) -> str | None:
        """How to reply."""

    def offer(self, request: Request, stage: Stage) -> Request: ...

    def read(self, reply: Reply, stage: Stage) -> Reply:
        """The reply with its calls, or else with the bare answer. Raises `UnusableReply`."""

    def echo(self, reply: Reply) -> Message:
        """A reply that made calls, as the model is to see it again."""

    def results(
        self, calls: Sequence[ToolCall], texts: Sequence[str], stage: Stage
    ) -> list[Message]: ...


class NativeCalls:
    introduction: str | None = None

    def __init__(self, tools: Sequence[Tool], answer: AnswerFormat[Any]) -> None:
        self._specs, self._answer = tuple(tool.spec for tool in tools), answer

    def instruction(self, stage: Stage) -> str | None:
        if stage is Stage.ANSWER or not self._answer.schema:
            return self._answer.instruction
        return f"Use the tools as you need. Then give your answer. {self._answer.instruction}"

    def offer(self, request: Request, stage: Stage) -> Request:
        may_call = stage is not Stage.ANSWER
        return replace(request, schema=self._answer.schema, tools=self._specs, may_call=may_call)

    def read(self, reply: Reply, stage: Stage) -> Reply:
        return reply

    def echo(self, reply: Reply) -> Message:
        return Calls("assistant", reply.text, reply.calls, reply.thoughts)

    def results(
        self, calls: Sequence[ToolCall], texts: Sequence[str], stage: Stage
    ) -> list[Message]:
        results = [ToolResult("tool", t, c.name, c.id) for c, t in zip(calls, texts, strict=True)]
        return [*results, *([Message("user", _NO_MORE_TOOLS)] if stage is Stage.ANSWER else [])]


class SchemaCalls:
    """One call in a turn, and how to reply is said again each time: a small model forgets."""

    def __init__(
        self, tools: Sequence[Tool], answer: AnswerFormat[Any], safe: Sequence[Tool]
    ) -> None:
        """`safe` are the tools that a model may be made to call."""
        self._tools, self._safe, self._answer = tools, safe, answer
        specs = (tool.spec for tool in tools)
        lines = (f"- {s.name} {sketch(s.parameters)}: {s.description}" for s in specs)
        self.introduction: str | None = "\n".join(["Your tools, and their arguments:", *lines])

    def instruction(self, stage: Stage) -> str:
        if stage is Stage.LOOK:
            return f"First use a tool. Reply in JSON: {_USE_A_TOOL}"
        if stage is Stage.ANSWER:
            return f"{_NO_MORE_TOOLS} {self._answer.instruction or 'Reply in plain text.'}"
        answer = f'{{"action": {{"answer": {sketch(self._answer.type.json_schema)}}}}}'
        return f"Reply in JSON. If you can answer now: {answer}\nTo use a tool: {_USE_A_TOOL}"

    def offer(self, request: Request, stage: Stage) -> Request:
        if stage is Stage.ANSWER:
            return replace(request, schema=self._answer.schema)
        definitions: dict[str, Any] = {}
        options = []
        if stage is Stage.CHOOSE:
            options.append(_object(answer=embed(self._answer.type.json_schema, "a_", definitions)))
        for index, tool in enumerate(self._safe if stage is Stage.LOOK else self._tools):
            name = {"type": "string", "enum": [tool.spec.name]}
            arguments = embed(tool.parameters, f"t{index}_", definitions)
            options.append(_object(tool=name, arguments=arguments))
        # Under a key, because providers take only an object at the top of a schema.
        schema = _object(action={"anyOf": options})
        return replace(request, schema=with_definitions(schema, definitions))

    def read(self, reply: Reply, stage: Stage) -> Reply:
        # A server may ignore the schema, so a reply that is no action is taken as the answer.
        is_constrained_answer = stage is Stage.ANSWER and self._answer.schema
        looks_like_json = reply.text.lstrip().startswith(("{", "```json"))
        if reply.cut_off or is_constrained_answer or not looks_like_json:
            return reply
        try:
            value = parse_json(reply.text)
        except (ValueError, RecursionError):
            raise UnusableReply("the reply is not complete, valid JSON") from None
        match value:
            case {"action": {"tool": _} as call} | ({"tool": _, "arguments": _} as call):
                return replace(reply, calls=(_read_call(call),))
            case {"action": [{"tool": _}, *_] as calls}:
                return replace(reply, calls=tuple(map(_read_call, calls)))
            case {"action": {"answer": answer}} if self._answer.schema:
                return replace(reply, text=json.dumps(answer))
            case {"action": {"answer": answer}} | {"answer": answer} if not self._answer.schema:
                return replace(reply, text=storable(as_text(answer)))
            case {"action": _} if not self._answer.schema:
                raise UnusableReply("the action is neither a call of a tool nor an answer")
        return reply

    def echo(self, reply: Reply) -> Message:
        return Message("assistant", reply.text)

    def results(
        self, calls: Sequence[ToolCall], texts: Sequence[str], stage: Stage
    ) -> list[Message]:
        results = [f"Result of {c.name}:\n{text}" for c, text in zip(calls, texts, strict=True)]
        return [Message("user", "\n\n".join([*results, self.instruction(stage)]))]


def _read_call(action: object) -> ToolCall:
    if not isinstance(action, dict):
        raise UnusableReply("an action is not a JSON object")
    if "tool" not in action:
        raise UnusableReply("an action names no tool")
    name = storable(str(action["tool"]))
    return ToolCall(name, json.dumps(action.get("arguments") or {}))


def _object(**properties: Any) -> dict[str, Any]:
    return {
        "type": "object",
        "properties": properties,
        "required": list(properties),
        "additionalProperties": False,
    }
