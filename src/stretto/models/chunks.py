"""Adds up the chunks of a streamed chat completion to the body of an unstreamed one.

So one reader serves both, with all that it knows of each server's ways.
"""

import json
from collections.abc import Callable
from io import StringIO
from typing import Any

Json = dict[str, Any]

# These come in pieces. Of any other field, the latest value stands.
_WRITTEN = {
    *("content", "refusal", "arguments", "text", "summary", "thinking"),
    *("reasoning", "reasoning_content", "reasoning_text"),
}
# OpenRouter's and LiteLLM's, which are signed and must go back as whole blocks.
_BLOCKS = ("reasoning_details", "thinking_blocks")


class Completion:
    def __init__(self, on_text: Callable[[str], None], on_thought: Callable[[], None]) -> None:
        self._on_text, self._on_thought = on_text, on_thought
        self._body: Json = {}
        self._choice: Json = {}
        self._message: Json = {"content": None}
        self._calls: list[Json] = []
        self._call_at: dict[str, Json] = {}
        self.has_begun = False

    @property
    def has_ended(self) -> bool:
        return "finish_reason" in self._choice

    def add(self, chunk: Json) -> None:
        choices = chunk.pop("choices", None)
        _update(self._body, chunk)
        match choices:
            case [dict(choice), *_] if not choice.get("index"):
                delta, reason = choice.pop("delta", None), choice.pop("finish_reason", None)
                _update(self._choice, choice)
                if isinstance(delta, dict):
                    self._add_delta(delta)
                # A gateway's closing chunk says `stop`, whatever was said before it.
                if reason not in (None, "", "null") and not (reason == "stop" and self.has_ended):
                    self._choice["finish_reason"] = reason

    def whole(self) -> Json:
        message = self._choice.get("message") if not self.has_begun else None
        message = message or self._message | {"tool_calls": self._calls}
        body = self._body | {"choices": [self._choice | {"message": _finished(message)}]}
        match body:  # Moonshot and Groq have places of their own for it.
            case {"usage": _}:
                pass
            case {"choices": [{"usage": usage}]} | {"x_groq": {"usage": usage}}:
                body["usage"] = usage
        return body

    def _add_delta(self, delta: Json) -> None:
        if isinstance(parts := delta.get("content"), list):  # Mistral
            delta["content"] = "".join(_texts_in(parts))
            for part in parts:
                if isinstance(part, dict) and isinstance(thought := part.get("thinking"), list):
                    delta["reasoning_content"] = "".join(_texts_in(thought))
        calls = delta.pop("tool_calls", None) or delta.pop("function_call", None) or []
        for call in calls if isinstance(calls, list) else [calls]:
            if isinstance(call, dict):
                self._add_to_call(call)
        for name in _BLOCKS:
            if isinstance(blocks := delta.pop(name, None), list) and blocks:
                _add_blocks(self._message.setdefault(name, []), blocks)
        _add(self._message, delta)
        if is_thought := bool(delta.get("reasoning") or delta.get("reasoning_content")):
            self._on_thought()
        if isinstance(text := delta.get("content"), str) and text:
            self._on_text(text)
        if text or calls or is_thought or delta.get("refusal"):
            self.has_begun = True
            if self._choice.get("finish_reason") == "stop":  # Open WebUI says so while it thinks.
                del self._choice["finish_reason"]

    def _add_to_call(self, piece: Json) -> None:
        index, id = str(piece.pop("index", None)), piece.get("id")
        function = piece.pop("function") if isinstance(piece.get("function"), dict) else None
        piece, function = (piece, function) if function is not None else ({"id": id}, piece)
        if (call := self._call_at.get(index)) is None or _follows(call, id, function):
            self._calls.append(call := {"function": {}})
            self._call_at[index] = call
        _add(call, piece | {"id": call.get("id") or id})
        _add(call["function"], function)


def _follows(call: Json, id: object, function: Json) -> bool:
    """Whether a piece begins the next call. Some servers give every call one index, or no id."""
    name, earlier = function.get("name"), call["function"]
    if not (name and earlier.get("name")):
        return False
    if id and call.get("id"):
        return bool(id != call["id"])
    if name != earlier["name"]:
        return True
    return bool(function.get("arguments")) and _is_whole(_finished(earlier.get("arguments")))


def _is_whole(arguments: object) -> bool:
    if not (isinstance(arguments, str) and arguments.rstrip().endswith("}")):
        return isinstance(arguments, dict)
    try:
        return isinstance(json.loads(arguments), dict)
    except (ValueError, RecursionError):
        return False


def _update(whole: Json, piece: Json) -> None:
    whole.update((name, value) for name, value in piece.items() if value is not None)


def _add(whole: Json, piece: Json) -> None:
    for name, value in piece.items():
        if isinstance(value, str) and name in _WRITTEN:
            if not isinstance(whole.get(name), StringIO):
                whole[name] = StringIO()
            whole[name].write(value)
        elif isinstance(value, dict) and isinstance(whole.get(name), dict):
            _update(whole[name], value)
        elif value or (value is not None and name not in whole):
            whole[name] = value


def _add_blocks(blocks: list[Json], pieces: list[Any]) -> None:
    for piece in (each for each in pieces if isinstance(each, dict)):
        last = blocks[-1] if blocks else {}
        is_open = last and not (last.get("signature") or last.get("data"))
        if not (is_open and all(last.get(key) == piece.get(key) for key in ("type", "index"))):
            blocks.append({})
        _add(blocks[-1], piece)


def _texts_in(parts: list[Any]) -> list[str]:
    texts = (part.get("text") for part in parts if isinstance(part, dict))
    return [text for text in texts if isinstance(text, str)]


def _finished(value: Any) -> Any:
    match value:
        case StringIO():
            return value.getvalue()
        case dict():
            return {name: _finished(item) for name, item in value.items()}
        case list():
            return [_finished(item) for item in value]
    return value
