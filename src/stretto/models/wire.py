"""Hooks on the HTTP client, for what the SDKs would reject or drop before we could see it.

They reach the call that they serve through a context variable, as one client serves many at once.
"""

import asyncio
import json
import logging
import re
import warnings
from collections.abc import AsyncIterator, Callable, Iterator
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from dataclasses import dataclass, field
from typing import Any

import httpx2

from stretto.models.chunks import Completion, Json

log = logging.getLogger("stretto")
for _library in ("google_genai", "genai_prices", "pydantic_ai"):
    logging.getLogger(_library).addHandler(logging.NullHandler())

# Not every unknown field: some servers refuse to take back what they sent.
_OPAQUE = re.compile(
    r"reasoning_(?!content$)\w+|thinking_blocks|\w*signature|(extra|encrypted)_content"
    r"|provider_specific_fields"
)
_OTHER_SPELLING = {"max_tokens": "max_completion_tokens", "max_completion_tokens": "max_tokens"}
_STATUS_OF_TYPE = {
    "invalid_request_error": 400,
    "authentication_error": 401,
    "invalid_api_key": 401,
    "billing_error": 402,
    "permission_error": 403,
    "not_found_error": 404,
    "model_not_found": 404,
    "insufficient_quota": 429,
    "rate_limit_error": 429,
    "rate_limit_exceeded": 429,
    "overloaded_error": 529,
}
BAD_GATEWAY = 502
# A connection is used again only if its response was read to the end.
DRAIN_SECONDS = 0.2


@dataclass
class Exchange:
    """One request and its reply. `opaque` lists a message's fields, then those of each call."""

    earlier_opaque: list[list[Json]] = field(default_factory=list)
    """For each earlier reply that called tools."""
    respells_limit: bool = False
    completion: Completion | None = None
    """Takes the chunks of a chat completion."""
    patience: Callable[[], float | None] = lambda: None
    """For how many seconds its stream may now be silent."""
    has_stalled: bool = False
    is_streamed: bool = False
    """Whether the reply is, whatever was asked for."""
    was_closed: bool = False
    """Whether its stream came to its last mark."""
    body: bytes | None = None
    """That of an unstreamed reply. If the request is sent again, it gets this back."""
    opaque: list[Json] = field(default_factory=list)
    finish_reason: str = ""
    total_tokens: int = 0
    cached_tokens: int = 0


_exchange: ContextVar[Exchange | None] = ContextVar("exchange", default=None)


class HookedClient(httpx2.AsyncClient):
    def __init__(self, **options: Any) -> None:
        hooks: Any = {"request": [_edit_request], "response": [_edit_response]}
        super().__init__(event_hooks=hooks, **options)

    async def send(self, request: httpx2.Request, **options: Any) -> httpx2.Response:
        if (exchange := _exchange.get()) and exchange.body is not None:
            headers = {"content-type": "application/json"}
            return httpx2.Response(200, headers=headers, content=exchange.body, request=request)
        return await super().send(request, **options)


class _WatchedStream(httpx2.AsyncByteStream):
    """Times out when it is silent. A server's keep-alive lines count, which SDKs do not pass on."""

    def __init__(self, stream: httpx2.AsyncByteStream, exchange: Exchange) -> None:
        self._stream, self._exchange = stream, exchange

    async def __aiter__(self) -> AsyncIterator[bytes]:
        pieces = aiter(self._stream)
        while True:
            try:
                async with asyncio.timeout(self._exchange.patience()):
                    piece = await anext(pieces, None)
            except TimeoutError:
                self._exchange.has_stalled = True
                raise httpx2.ReadTimeout("its stream fell silent") from None
            if piece is None:
                return
            yield piece

    async def aclose(self) -> None:
        await self._stream.aclose()


@contextmanager
def during(exchange: Exchange) -> Iterator[None]:
    if not isinstance(warnings.showwarning, _WarningsToLog):
        warnings.showwarning = _WarningsToLog()
    token = _exchange.set(exchange)
    try:
        yield
    finally:
        _exchange.reset(token)


class _WarningsToLog:
    """Logs a warning from inside a call. A filter would hide those of the user's code as well."""

    def __init__(self) -> None:
        self._show = warnings.showwarning

    def __call__(self, message: Warning | str, *args: Any, **options: Any) -> None:
        if _exchange.get():
            log.info("A provider's library warns: %s", message)
        else:
            self._show(message, *args, **options)


async def _edit_request(request: httpx2.Request) -> None:
    exchange = _exchange.get()
    if not (exchange and (exchange.respells_limit or any(exchange.earlier_opaque))):
        return
    if not request.url.path.endswith("/chat/completions"):
        return
    body = json.loads(request.content)
    if exchange.respells_limit:
        body = {_OTHER_SPELLING.get(name, name): value for name, value in body.items()}
    calling = [message for message in body["messages"] if message.get("tool_calls")]
    for message, opaque in zip(calling, exchange.earlier_opaque, strict=False):
        for target, fields in zip([message, *message["tool_calls"]], opaque, strict=False):
            target.update(fields)
    _set_body(request, json.dumps(body, ensure_ascii=False, separators=(",", ":")).encode())


async def _edit_response(response: httpx2.Response) -> None:
    exchange, stream = _exchange.get(), response.stream
    if not (exchange and response.is_success):
        return
    exchange.is_streamed = "event-stream" in response.headers.get("content-type", "").lower()
    if exchange.is_streamed and isinstance(stream, httpx2.AsyncByteStream):
        response.stream = stream = _WatchedStream(stream, exchange)
        if not exchange.completion:
            return
    # Through a copy, because a response keeps the first body that is read from it.
    copy = httpx2.Response(200, headers=response.headers, stream=stream, request=response.request)
    if exchange.is_streamed and exchange.completion:
        content = json.dumps(await _read_chunks(copy, exchange.completion, exchange)).encode()
        response.headers["content-type"] = "application/json"
    else:
        content = await copy.aread()
    with suppress(ValueError, RecursionError):  # The SDK reports what is not JSON.
        if isinstance(body := json.loads(content), dict):
            if error := _error_in(body):
                response.status_code, body = _status_of(error), {"error": error}
            elif choice := _first_choice(body):
                _read_completion(body, choice, exchange)
            content = json.dumps(body).encode()
    response.headers.pop("content-encoding", None)
    _set_body(response, content)
    exchange.body = content if response.is_success else None


async def _read_chunks(
    response: httpx2.Response, completion: Completion, exchange: Exchange
) -> Json:
    """The whole completion, or else the chunk that reports a failure."""
    try:
        async for event in (events := aiter(httpx2.EventSource(response, max_event_size=None))):
            if event.data.startswith("[DONE]"):
                exchange.was_closed = True
                with suppress(TimeoutError):
                    async with asyncio.timeout(DRAIN_SECONDS):
                        async for _ in events:
                            pass
                break
            if not event.data.strip() or event.event == "ping":
                continue
            try:
                chunk = json.loads(event.data)
            except (ValueError, RecursionError):
                chunk = None
            if not isinstance(chunk, dict):  # It may have held a part of the reply.
                return {"error": event.data if event.event == "error" else "a chunk is not JSON"}
            if _error_in(chunk):
                return chunk
            completion.add(chunk)
    except httpx2.TransportError:
        if not completion.has_ended:  # Else only the usage is lost.
            raise
    finally:
        await response.aclose()
    return completion.whole()


def _set_body(message: httpx2.Request | httpx2.Response, content: bytes) -> None:
    message.stream = httpx2.ByteStream(content)
    message.headers["content-length"] = str(len(content))


def _first_choice(body: Json) -> Json:
    match body:
        case {"choices": [dict(choice), *_]}:
            return choice
    return {}


def _error_in(body: Json) -> Json | None:
    """A gateway that has sent its 200 can report a failure only in the body."""
    match body.get("error") or _first_choice(body).get("error"), body:
        case dict(error), _ if any(error.values()):
            return {"status": body.get("status")} | error
        case str(message), _ if message:
            return body | {"message": message}
        case _, {"base_resp": {"status_code": int(code), "status_msg": message}} if code:  # MiniMax
            return {"message": message, "code": {1002: 429, 1004: 401, 1008: 402}.get(code, code)}
        case _, {"message": str(message)} | {"msg": str(message)} if not body.get("choices"):
            return body | {"message": message}
    return None


def _status_of(error: Json) -> int:
    marks = [str(error.get(name)) for name in ("code", "status", "status_code", "type")]
    stated = (int(mark) for mark in marks if re.fullmatch(r"[45]\d\d", mark))
    implied = (_STATUS_OF_TYPE[mark] for mark in marks if mark in _STATUS_OF_TYPE)
    return next(stated, None) or next(implied, BAD_GATEWAY)


def _read_completion(body: Json, choice: Json, exchange: Exchange) -> None:
    """Gives a chat completion the shape that the SDK demands, and keeps what it would drop."""
    if not isinstance(message := choice.get("message"), dict):
        return
    body |= {"id": str(body.get("id") or ""), "object": "chat.completion"}
    body["model"] = body.get("model") or ""
    exchange.finish_reason = str(choice.get("finish_reason") or "")
    choice["finish_reason"] = exchange.finish_reason or None
    choice["index"], message["role"] = 0, "assistant"
    calls = message.get("tool_calls") or message.pop("function_call", None) or []
    calls = [_function_call(call) for call in (calls if isinstance(calls, list) else [calls])]
    message["tool_calls"] = calls or None
    opaque = [
        {name: value for name, value in each.items() if value and _OPAQUE.fullmatch(name)}
        for each in (message, *calls)
    ]
    exchange.opaque = opaque if any(opaque) else []
    if isinstance(usage := body.get("usage"), dict):
        exchange.total_tokens = _count(usage, "total_tokens")
        exchange.cached_tokens = _count(usage, "cached_tokens") or _count(
            usage, "prompt_cache_hit_tokens"
        )
        for name in ("prompt_tokens", "completion_tokens", "total_tokens"):
            usage[name] = _count(usage, name)


def _function_call(call: object) -> Json:
    call = call if isinstance(call, dict) else {}
    function = call["function"] if isinstance(call.get("function"), dict) else call
    arguments = function.get("arguments", function.get("parameters"))
    if not isinstance(arguments, str):
        arguments = json.dumps({} if arguments is None else arguments, ensure_ascii=False)
    named = {"name": str(function.get("name") or ""), "arguments": arguments}
    return call | {"id": str(call.get("id") or ""), "type": "function", "function": named}


def _count(usage: Json, name: str) -> int:
    return count if isinstance(count := usage.get(name), int) else 0
