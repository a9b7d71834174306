"""Chat servers, through pydantic-ai's direct API: our requests as its messages, and back."""

import json
import logging
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial
from typing import Any

from pydantic_ai import exceptions as ai_errors
from pydantic_ai import messages as ai
from pydantic_ai.direct import model_request, model_request_stream
from pydantic_ai.models import Model as Backend
from pydantic_ai.models import ModelRequestParameters
from pydantic_ai.output import OutputObjectDefinition
from pydantic_ai.tools import ToolDefinition

from stretto.core import in_thread
from stretto.core.values import canonical, plain
from stretto.models import wire
from stretto.models.attachments import file_tokens, request_tokens, require_readable
from stretto.models.backends import backend_for, enforces_schema, http_client, settings_for
from stretto.models.chunks import Completion, Json
from stretto.models.model import Model
from stretto.models.pictures import as_sent
from stretto.models.protocol import (
    Calls,
    Message,
    ModelError,
    ModelUnavailable,
    Reply,
    Request,
    Stalled,
    Thought,
    ToolResult,
    estimate_tokens,
    exceeds,
    storable,
)
from stretto.models.refusals import Option, Rejection, classify, quote, too_large
from stretto.models.replies import (
    Ending,
    LiveAnswer,
    answer_in,
    calls_in,
    ending_of,
    finish_reason,
    opens_thinking,
)

ROOM_FOR_A_REPLY = 256
# A shorter key is a placeholder, such as `sk-no-key-required`, which an answer may well contain.
SHORTEST_SECRET = 20
# Most SDKs do not validate a body, so one of the wrong shape fails wherever it is first read.
_FROM_A_MISSHAPEN_BODY = (AttributeError, TypeError, LookupError)
_FROM_THE_LIBRARY = (ai_errors.AgentRunError, ai_errors.UserError, *_FROM_A_MISSHAPEN_BODY)
# After this many in a row, the server is taken to be one that never says how a stream ended.
MAX_STREAMS_WITH_NO_END = 2
# A reply that has begun may be silent for this share of the deadline, and at least this long.
STALL_SHARE, MIN_STALL_SECONDS = 0.2, 30
# After the finish reason only the usage is to come, and some gateways never close the stream.
USAGE_SECONDS = 5

log = logging.getLogger("stretto")


class ChatClient:
    def __init__(self, model: Model, url: str, key: str | None) -> None:
        self._model, self._key = model, key
        self._secret = key if key and len(key) >= SHORTEST_SECRET else ""
        self._provider, self._context_tokens = model.provider, model.profile.context_tokens
        self._http = http_client(model)
        with wire.during(wire.Exchange()):
            self._backend = backend_for(model, url, key, self._http)
        self._refused: dict[str | None, set[Option]] = {None: set()}
        """What the server does not take: with one schema, or under None with any request."""
        if (model.settings or {}).get("stream") is False:
            self._refused[None].add(Option.STREAM)
        self._opens_thinking = False
        self._streams_with_no_end = 0

    async def complete(self, request: Request) -> Reply:
        return await self.complete_streaming(request, None)

    async def complete_streaming(
        self, request: Request, write: Callable[[str], None] | None
    ) -> Reply:
        sent = self._as_the_provider_takes_it(request)
        if sent.files:  # In a thread, as this is where its pictures are converted.
            await in_thread(require_readable, self._model, sent.files, self._backend.profile)
        self._refuse_what_would_be_trimmed(sent)
        schema = canonical(sent.schema)
        without = self._refused[None] | self._refused.get(schema, set())
        if not write or self._streams_with_no_end >= MAX_STREAMS_WITH_NO_END:
            without.add(Option.STREAM)
        refusals: dict[Option, Rejection] = {}
        while True:
            live = LiveAnswer(
                write or _ignore, request.stop, self._secret, is_thinking=self._opens_thinking
            )
            exchange = wire.Exchange(
                _opaque_fields(sent.messages), respells_limit=Option.LIMIT_SPELLING in without
            )
            if self._provider.api == "chat":
                exchange.completion = Completion(live.add, live.think)
            exchange.patience = partial(self._patience, exchange.completion or live)
            with wire.during(exchange):
                try:
                    response = await self._send(sent, without, exchange, live)
                except Rejection as rejection:
                    options = set(self._options_of(sent, without)) - without
                    named = [each for each in rejection.options if each in options]
                    if not named or rejection.may_be_billed:
                        raise
                    without.add(named[0])
                    refusals[named[0]] = rejection
                else:
                    self._remember(refusals, schema)
                    return self._reply(request, response, exchange)

    async def close(self) -> None:
        await self._http.aclose()

    async def _send(
        self, request: Request, without: set[Option], exchange: wire.Exchange, live: LiveAnswer
    ) -> ai.ModelResponse:
        settings = settings_for(self._model, self._backend, request)
        if Option.TEMPERATURE in without:
            settings.pop("temperature", None)
        if Option.STOP in without:
            settings.pop("stop_sequences", None)
        convert = partial(_to_library, request.messages, self._backend)
        messages = await in_thread(convert) if request.files else convert()
        parameters = self._parameters(request, without)
        how: dict[str, Any] = {"model_settings": settings, "model_request_parameters": parameters}
        streams = Option.STREAM not in without
        if streams and exchange.completion:  # The hooks add its chunks up, for the library to read.
            usage = {"stream_options": {"include_usage": True}}
            asked = {"stream": True} | ({} if Option.STREAM_OPTIONS in without else usage)
            own: Any = settings.get("extra_body", {})
            settings["extra_body"] = asked | own
        try:
            response = None
            if streams and not exchange.completion:
                response = await self._stream(messages, how, exchange, live)
            return response or await model_request(self._backend, messages, **how, instrument=False)
        except _FROM_THE_LIBRARY as error:
            if exchange.has_stalled:
                raise Stalled(f"{self._model.name} fell silent in mid-reply.").billed() from None
            failure = classify(error, self._model, self._key, request)
            has_begun = exchange.completion.has_begun if exchange.completion else live.has_begun
            raise failure.billed() if has_begun else failure from None

    async def _stream(
        self,
        messages: list[ai.ModelMessage],
        how: dict[str, Any],
        exchange: wire.Exchange,
        live: LiveAnswer,
    ) -> ai.ModelResponse | None:
        """None if the server answered in one piece, which the exchange then holds."""
        try:
            opening = model_request_stream(self._backend, messages, **how, instrument=False)
            async with opening as stream:
                async for event in stream:
                    match event:
                        case ai.PartStartEvent(part=ai.ThinkingPart()):
                            live.think()
                        case (
                            ai.PartStartEvent(part=ai.TextPart(content=text))
                            | ai.PartDeltaEvent(delta=ai.TextPartDelta(content_delta=text))
                        ):
                            live.add(text)
        except _FROM_THE_LIBRARY:
            if exchange.body is None:
                raise
        if exchange.body is not None:
            return None
        exchange.is_streamed = True
        return stream.get()

    def _patience(self, reply: Completion | LiveAnswer) -> float | None:
        if not reply.has_begun:  # It may be in a queue, or reading a long prompt.
            return None
        if isinstance(reply, Completion) and reply.has_ended:
            return USAGE_SECONDS
        return max(STALL_SHARE * self._model.profile.deadline_seconds, MIN_STALL_SECONDS)

    def _options_of(self, request: Request, without: set[Option]) -> Iterator[Option]:
        settings = settings_for(self._model, self._backend, request)
        if Option.STREAM not in without:
            yield Option.STREAM
            if self._provider.api == "chat":
                yield Option.STREAM_OPTIONS
        if "temperature" in settings:
            yield Option.TEMPERATURE
        if "stop_sequences" in settings:
            yield Option.STOP
        if "max_tokens" in settings:
            yield Option.LIMIT_SPELLING
        if request.schema is not None:
            yield Option.JSON_MODE
            if self._enforces(request.schema):
                yield Option.SCHEMA

    def _remember(self, refusals: dict[Option, Rejection], schema: str) -> None:
        """Only once a request has worked without them, since an error may name one by chance."""
        for option, rejection in refusals.items():
            log.info("%s Later requests go without %s.", rejection, option)
            scope = schema if rejection.is_of_one_schema else None
            self._refused.setdefault(scope, set()).add(option)

    def _as_the_provider_takes_it(self, request: Request) -> Request:
        if self._provider.takes_schema_with_tools:
            return request
        # Ollama ignores a tool choice, so the only sure way to forbid calls is to offer no tools.
        return replace(request, schema=None) if request.may_call else replace(request, tools=())

    def _refuse_what_would_be_trimmed(self, request: Request) -> None:
        room = self._context_tokens - ROOM_FOR_A_REPLY - file_tokens(request.files)
        if not self._provider.reports_overflow and exceeds(request.text, room):
            raise too_large(self._model, f"it is about {request_tokens(request):,} tokens")

    def _enforces(self, schema: dict[str, Any]) -> bool:
        return enforces_schema(self._model, self._backend, schema)

    def _parameters(self, request: Request, without: set[Option]) -> ModelRequestParameters:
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
        native = Option.SCHEMA not in without and self._enforces(request.schema)
        if not native and Option.JSON_MODE in without:  # The prompt still shows the answer's shape.
            return ModelRequestParameters(function_tools=tools)
        return ModelRequestParameters(
            function_tools=tools,
            output_mode="native" if native else "prompted",
            output_object=OutputObjectDefinition(request.schema, name="answer"),
        )

    def _reply(self, request: Request, response: ai.ModelResponse, seen: wire.Exchange) -> Reply:
        response.provider_details = {"finish_reason": seen.finish_reason} | (
            response.provider_details or {}
        )
        ending, usage = self._usable_ending(response, seen), response.usage
        text = whole = answer_in(response, request, ending)
        if text:
            self._opens_thinking = opens_thinking(response, text)
        for stop in request.stop:  # The server may not have been told of it.
            text = text.partition(stop)[0]
        calls = tuple(calls_in(response, request, self._storable))
        is_call_lost = ending is Ending.BAD_CALL or (ending is Ending.CALLS and not calls)
        thoughts = tuple(
            Thought(self._storable(part.content), part.id, part.signature)
            for part in response.parts
            if isinstance(part, ai.ThinkingPart)
        )
        if usage.input_tokens:  # Some servers count thinking only in the total.
            usage.output_tokens = max(usage.output_tokens, seen.total_tokens - usage.input_tokens)
            cached = usage.cache_read_tokens or seen.cached_tokens
            usage.cache_read_tokens = min(cached, usage.input_tokens)
        # A server that reports no usage must not escape the token budget.
        input_tokens = usage.input_tokens or request_tokens(request)
        output_tokens = usage.output_tokens or estimate_tokens(
            str(Calls("assistant", response.text or "", calls, thoughts))
        )
        return Reply(
            self._storable(text),
            cut_off=ending is Ending.CUT_OFF and (text == whole or bool(calls)),
            input_tokens=input_tokens,
            output_tokens=output_tokens,
            cost=self._cost(input_tokens, output_tokens, response),
            calls=calls,
            thoughts=thoughts if calls else (),
            cached_tokens=usage.cache_read_tokens,
            fault="the reply announces a tool call, and has none" if is_call_lost else None,
            provider_state=self._state_of(response, seen) if calls else None,
        )

    def _usable_ending(self, response: ai.ModelResponse, seen: wire.Exchange) -> Ending:
        name, ending = self._model.name, ending_of(response)
        if seen.is_streamed and not finish_reason(response) and ending is not Ending.FILTERED:
            # Even after whole JSON, or a whole call: more may have followed.
            ending = Ending.BROKEN
            self._streams_with_no_end += seen.was_closed
        elif seen.is_streamed:
            self._streams_with_no_end = 0
        reason = (
            quote(finish_reason(response), self._model.secrets(self._key))
            or "it gave no finish reason"
        )
        if ending is Ending.BROKEN:
            raise ModelUnavailable(f"{name} broke off its reply ({reason}).").billed()
        if ending is Ending.FILTERED:
            raise ModelError(f"{name} refused to answer, or its content filter did.").billed()
        if ending is Ending.OVERFLOW:
            raise too_large(self._model, "no room was left for the whole reply").billed()
        is_full = self._context_tokens - 1 <= response.usage.input_tokens
        if self._provider.name == "ollama" and is_full:
            detail = "it filled the context, so the server may have trimmed it"
            raise too_large(self._model, detail).billed()
        return ending

    def _state_of(self, response: ai.ModelResponse, seen: wire.Exchange) -> dict[str, Any] | None:
        """The order of the parts, and what `Reply` lacks of each: a signature may cover both."""
        parts = [
            {"kind": part.part_kind, "id": part.id, "details": part.provider_details}
            | ({"text": part.content} if isinstance(part, ai.TextPart) else {})
            for part in response.parts
            if isinstance(part, ai.TextPart | ai.ThinkingPart | ai.ToolCallPart)
        ]
        is_signed = any(getattr(part, "signature", None) for part in response.parts)
        if not (seen.opaque or is_signed or any(part["id"] or part["details"] for part in parts)):
            return None
        state = {"provider": self._backend.system, "parts": parts, "fields": seen.opaque}
        return dict(json.loads(self._storable(json.dumps(plain(state), ensure_ascii=False))))

    def _storable(self, text: str) -> str:
        return storable(text).replace(self._secret, "[key]") if self._secret else storable(text)

    def _cost(self, tokens_in: int, tokens_out: int, response: ai.ModelResponse) -> float | None:
        if self._provider.has_price_list and response.usage.input_tokens and not self._model.price:
            with suppress(LookupError, ValueError):  # This price knows of cached tokens.
                return float(response.cost().total_price)
        return self._model.cost_of(tokens_in, tokens_out)


def _ignore(_: str) -> None:
    pass


def _opaque_fields(messages: Sequence[Message]) -> list[list[Json]]:
    calling = (message for message in messages if isinstance(message, Calls) and message.calls)
    return [(message.provider_state or {}).get("fields", []) for message in calling]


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


def _part(message: Message) -> ai.ModelRequestPart:
    if isinstance(message, ToolResult):
        return ai.ToolReturnPart(message.tool, _content(message), message.call_id)
    if message.role == "system":
        return ai.SystemPromptPart(message.text)
    return ai.UserPromptPart(_content(message))


def _content(message: Message) -> str | list[ai.UserContent]:
    """Each file follows its label, and the text comes last, as providers advise."""
    parts: list[ai.UserContent] = []
    for file in message.files:
        sent = as_sent(file)
        parts += (
            str(file),
            ai.BinaryContent(sent.data, media_type=sent.media_type, identifier=file.id),
        )
    if not parts:
        return message.text
    return parts if message.text == parts[0] else [*parts, message.text]


def _response(message: Message, backend: Backend[Any]) -> ai.ModelResponse:
    if not isinstance(message, Calls):
        return ai.ModelResponse([ai.TextPart(message.text)])
    state = message.provider_state or {}
    # The library sends reasoning back in its own field only to the provider that it came from.
    origin = state.get("provider", backend.system)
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
    parts: list[ai.ModelResponsePart] = []
    if not state:
        parts = [*thoughts, *([ai.TextPart(message.text)] if message.text.strip() else []), *calls]
    for kept in state.get("parts", ()):
        same_kind: list[Any] = thoughts if kept["kind"] == "thinking" else calls
        if kept["kind"] == "text":
            is_blank = not (kept["text"].strip() or kept["details"])  # Anthropic refuses those.
            same_kind = [] if is_blank else [ai.TextPart(kept["text"], provider_name=origin)]
        if same_kind:
            parts.append(replace(same_kind.pop(0), id=kept["id"], provider_details=kept["details"]))
    return ai.ModelResponse(
        parts, model_name=backend.model_name, provider_name=origin, provider_url=backend.base_url
    )
