"""Chat servers, through pydantic-ai's direct API: its messages and errors, mapped to ours."""

import json
import re
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Any

import httpx2
from pydantic_ai import exceptions as ai_errors
from pydantic_ai import messages as ai
from pydantic_ai.direct import model_request
from pydantic_ai.models import Model as Backend
from pydantic_ai.models import ModelRequestParameters
from pydantic_ai.output import OutputObjectDefinition
from pydantic_ai.tools import ToolDefinition

from stretto.models.backends import backend_for, http_client, settings_for
from stretto.models.model import Model
from stretto.models.protocol import (
    Calls,
    ContextOverflow,
    Message,
    ModelError,
    ModelUnavailable,
    ModelUnusable,
    RateLimited,
    Reply,
    Request,
    Thought,
    ToolCall,
    ToolResult,
    estimate_tokens,
    exceeds,
    storable,
)

ROOM_FOR_A_REPLY = 256
END_OF_THINKING = "</think>"

MAX_QUOTED = 300
_OUT_OF_MONEY = ("Arrearage", "billing_error")
_NO_TOOLS = re.compile(r"\btools\b|tool.choice|(tool|function).call(ing|.parser)", re.IGNORECASE)
# A gateway gave up on a model that may have gone on working.
_REPLY_LOST = (408, 502, 504, 520, 524)
_OVERFLOW = ("exceed_context_size_error",)


class ChatClient:
    def __init__(self, model: Model, url: str, key: str | None) -> None:
        self._model, self._key = model, key
        self._provider, self._context_tokens = model.provider, model.profile.context_tokens
        self._http = http_client(model)
        self._backend = backend_for(model, url, key, self._http)

    async def complete(self, request: Request) -> Reply:
        request = self._as_the_provider_takes_it(request)
        self._refuse_what_would_be_trimmed(request)
        try:
            response = await model_request(
                self._backend,
                _to_library(request.messages, self._backend),
                model_settings=settings_for(self._model, self._backend, request),
                model_request_parameters=self._parameters(request),
                instrument=False,
            )
        except (ai_errors.AgentRunError, ai_errors.UserError) as error:
            raise _classify(error, self._model, self._key, with_tools=bool(request.tools)) from None
        return self._reply(request, response)

    async def close(self) -> None:
        await self._http.aclose()

    def _as_the_provider_takes_it(self, request: Request) -> Request:
        if self._provider.takes_schema_with_tools:
            return request
        # Ollama ignores a tool choice, so the only sure way to forbid calls is to offer no tools.
        return replace(request, schema=None) if request.may_call else replace(request, tools=())

    def _refuse_what_would_be_trimmed(self, request: Request) -> None:
        room = self._context_tokens - ROOM_FOR_A_REPLY
        if not self._provider.reports_overflow and exceeds(request.text, room):
            raise _too_large(self._model, f"it is about {estimate_tokens(request.text):,} tokens")

    def _parameters(self, request: Request) -> ModelRequestParameters:
        # Not strict, which would have the library make each optional parameter required.
        tools = [
            ToolDefinition(
                name=tool.name,
                description=tool.description,
                parameters_json_schema=tool.parameters,
                strict=False,
            )
            for tool in request.tools
        ]
        if request.schema is None:
            return ModelRequestParameters(function_tools=tools)
        native = self._provider.takes_schema and self._backend.profile.get(
            "supports_json_schema_output"
        )
        return ModelRequestParameters(
            function_tools=tools,
            output_mode="native" if native else "prompted",
            output_object=OutputObjectDefinition(request.schema, name="answer"),
        )

    def _reply(self, request: Request, response: ai.ModelResponse) -> Reply:
        name, usage = self._model.name, response.usage
        finish = (response.provider_details or {}).get("finish_reason")
        if finish == "insufficient_system_resource" or response.finish_reason == "error":
            raise ModelUnavailable(f"{name} broke off its reply ({finish}).").billed()
        if response.finish_reason == "content_filter":
            raise ModelError(f"{name} refused to answer, or its content filter did.").billed()
        if self._provider.name == "ollama" and self._context_tokens - 1 <= usage.input_tokens:
            detail = "it filled the context, so the server may have trimmed it"
            raise _too_large(self._model, detail).billed()

        text = self._storable(_without_reasoning(response.text or ""))
        calls = _calls_in(response, self._storable)
        written = text + "".join(call.arguments for call in calls)
        # A server that reports no usage must not escape the token budget.
        input_tokens = usage.input_tokens or estimate_tokens(request.text)
        output_tokens = usage.output_tokens or estimate_tokens(written)
        return Reply(
            text,
            cut_off=response.finish_reason == "length",
            input_tokens=input_tokens,
            output_tokens=output_tokens,
            cost=self._cost(input_tokens, output_tokens, response),
            calls=calls,
            thoughts=_thoughts_in(response, self._storable) if calls else (),
        )

    def _storable(self, text: str) -> str:
        text = storable(text)
        return text.replace(self._key, "[key]") if self._key and len(self._key) > 7 else text

    def _cost(self, tokens_in: int, tokens_out: int, response: ai.ModelResponse) -> float | None:
        if self._provider.has_price_list and response.usage.input_tokens and not self._model.price:
            with suppress(LookupError, ValueError):  # This price knows of cached tokens.
                return float(response.cost().total_price)
        return self._model.cost_of(tokens_in, tokens_out)


def _without_reasoning(text: str) -> str:
    """Goes by the end tag alone, because some templates write the opening one themselves."""
    if END_OF_THINKING in text:
        try:
            json.loads(text)  # An answer may quote the tag.
        except (ValueError, RecursionError):
            text = text.partition(END_OF_THINKING)[2]
    return text.strip()


def _to_library(messages: Sequence[Message], backend: Backend[Any]) -> list[ai.ModelMessage]:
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


def _calls_in(response: ai.ModelResponse, clean: Callable[[str], str]) -> tuple[ToolCall, ...]:
    return tuple(
        ToolCall(
            clean(part.tool_name),
            clean(_as_json(part.args)),
            clean(part.tool_call_id),
            part.provider_details,
        )
        for part in response.tool_calls
    )


def _thoughts_in(response: ai.ModelResponse, clean: Callable[[str], str]) -> tuple[Thought, ...]:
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


def _classify(error: Exception, model: Model, key: str | None, *, with_tools: bool) -> ModelError:
    """Sorts a provider's errors into those worth a retry and those that need a person."""
    name, provider = model.name, model.provider
    body = _error_object(getattr(error, "body", None))
    status = getattr(error, "status_code", None)
    marks = [body.get("code"), body.get("type")]
    said = _quote(str(body.get("message") or getattr(error, "message", error)), key)
    retry_after = getattr(error, "retry_after", None)
    over_quota = (
        isinstance(error, ai_errors.ModelQuotaExceededError) or "insufficient_quota" in marks
    )

    if (
        status == 402
        or any(mark in _OUT_OF_MONEY for mark in marks)
        or (over_quota and provider.quota_is_final)
    ):
        return ModelUnusable(
            f"The account behind {name} has no balance or quota left ({said}). Top it up, then "
            "resume the run."
        )
    if status == 401 or isinstance(error, ai_errors.ModelAuthenticationError):
        return ModelUnusable(
            f"{name} refused the API key ({said}). Set a valid one, then resume the run: "
            f"export {provider.key_variable}=..."
        )
    if status == 404 or isinstance(error, ai_errors.ModelNotFoundError):
        return ModelUnusable(
            f"{name} was not found ({said}). Check --model, and that a --base-url ends where "
            "/chat/completions follows, as in http://localhost:8000/v1."
        )
    if isinstance(error, ai_errors.ModelContextWindowExceededError) or any(
        m in _OVERFLOW for m in marks
    ):
        return _too_large(model, said)
    # llama-server says so with a 500, which would otherwise be tried again.
    if with_tools and status in (400, 422, 500, 501) and _NO_TOOLS.search(said):
        return ModelError(
            f"{name} rejected a request with tools ({said}). If its server has no tool calls, use "
            "them through a schema: --no-native-tools (in Python, Model(..., native_tools=False))."
        )
    # A 503 is how Ollama says that its queue is full.
    if status == 429 or over_quota or (status == 503 and provider.name == "ollama"):
        return RateLimited(f"{name} is limiting requests ({said}).", retry_after)
    if isinstance(error, ai_errors.ModelConnectionError):
        lost = ModelUnavailable(f"{name} cannot be reached ({said}). Is its server running?")
        return lost if _never_connected(error) else lost.billed()
    if isinstance(error, ai_errors.UserError) or (
        status and status < 500 and status not in (408, 409)
    ):
        return ModelError(f"{name} rejected the request ({said}).")
    problem = f"answered with status {status}" if status else "sent no usable reply"
    failure = ModelUnavailable(f"{name} {problem} ({said}).", retry_after)
    return failure.billed() if not status or status in _REPLY_LOST else failure


def _never_connected(error: BaseException | None) -> bool:
    while error and not isinstance(error, httpx2.ConnectError | httpx2.ConnectTimeout):
        error = error.__cause__
    return error is not None


def _too_large(model: Model, detail: str) -> ContextOverflow:
    return ContextOverflow(
        f"The prompt does not fit the context of {model.name}, taken to be "
        f"{model.profile.context_tokens:,} tokens ({detail}). Split the input, or give the "
        "model's real size with --context-tokens."
    )


def _error_object(body: object) -> Mapping[str, object]:
    """Servers wrap an error or not, and some send one in a reply whose status is 200."""
    if not isinstance(body, Mapping):
        return {}
    inner = body.get("error")
    if isinstance(inner, str):
        return {"message": inner}
    return inner if isinstance(inner, Mapping) else body


def _quote(text: str, key: str | None) -> str:
    """A server's words, short and without the key, which some servers echo."""
    return " ".join((text.replace(key, "[key]") if key else text).split())[:MAX_QUOTED].rstrip(".")
