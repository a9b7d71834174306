"""Our messages as pydantic-ai's, and the tool calls in its replies as ours."""

import json
from collections.abc import Callable, Sequence
from typing import Any

from pydantic_ai import messages as ai
from pydantic_ai.models import Model as Backend

from stretto.models.protocol import Calls, Message, Thought, ToolCall, ToolResult


def to_library(messages: Sequence[Message], backend: Backend[Any]) -> list[ai.ModelMessage]:
    converted: list[ai.ModelMessage] = []
    for message in messages:
        if message.role == "assistant":
            converted.append(_response(message, backend))
        elif converted and isinstance(last := converted[-1], ai.ModelRequest):
            # Anthropic wants the results of a turn's calls in one message.
            last.parts = [*last.parts, _part(message)]
        else:
            converted.append(ai.ModelRequest([_part(message)]))
    return converted


def calls_in(response: ai.ModelResponse, clean: Callable[[str], str]) -> tuple[ToolCall, ...]:
    return tuple(
        ToolCall(
            clean(part.tool_name),
            clean(_as_json(part.args)),
            clean(part.tool_call_id),
            part.provider_details,
        )
        for part in response.tool_calls
    )


def thoughts_in(response: ai.ModelResponse, clean: Callable[[str], str]) -> tuple[Thought, ...]:
    thinking = (part for part in response.parts if isinstance(part, ai.ThinkingPart))
    return tuple(Thought(clean(part.content), part.id, part.signature) for part in thinking)


def _as_json(arguments: str | dict[str, Any] | None) -> str:
    return (
        arguments if isinstance(arguments, str) else json.dumps(arguments or {}, ensure_ascii=False)
    )


def _part(message: Message) -> ai.ModelRequestPart:
    if isinstance(message, ToolResult):
        return ai.ToolReturnPart(message.tool, message.text, message.call_id)
    if message.role == "system":
        return ai.SystemPromptPart(message.text)
    return ai.UserPromptPart(message.text)


def _response(message: Message, backend: Backend[Any]) -> ai.ModelResponse:
    if not isinstance(message, Calls):
        return ai.ModelResponse([ai.TextPart(message.text)])
    # The library sends reasoning back in its own field only to the provider that it came from.
    origin = backend.system
    thoughts = [
        ai.ThinkingPart(each.text, id=each.id, signature=each.signature, provider_name=origin)
        for each in message.thoughts
    ]
    calls = [
        ai.ToolCallPart(
            each.name, each.arguments, each.id, provider_name=origin, provider_details=each.details
        )
        for each in message.calls
    ]
    return ai.ModelResponse(
        [*thoughts, *([ai.TextPart(message.text)] if message.text else []), *calls],
        model_name=backend.model_name,
        provider_name=origin,
        provider_url=backend.base_url,
    )
