"""Reads a provider's response: whether it ended well, its answer, and its calls."""

import json
import re
import string
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from enum import Enum, auto
from typing import Any

from pydantic_ai import messages as ai

from stretto.models.protocol import Request, ToolCall, storable


class Ending(Enum):
    NORMAL = auto()
    CALLS = auto()
    CUT_OFF = auto()
    OVERFLOW = auto()
    FILTERED = auto()
    BAD_CALL = auto()
    BROKEN = auto()


_WORDS = {
    Ending.NORMAL: "stop end_turn stop_sequence eos eos_token end complete completed",
    Ending.CALLS: "tool_calls tool_call tool_use function_call",
    Ending.CUT_OFF: "length max_tokens max_output_tokens",
    Ending.OVERFLOW: "model_context_window_exceeded model_length context_length_exceeded",
    Ending.FILTERED: "content_filter refusal sensitive safety recitation guardrail_intervened",
    Ending.BAD_CALL: "malformed_function_call malformed_tool_use unexpected_tool_call",
}
_BY_WORD = {word: ending for ending, words in _WORDS.items() for word in words.split()}
_BY_LIBRARY = {
    "stop": Ending.NORMAL,
    "tool_call": Ending.CALLS,
    "length": Ending.CUT_OFF,
    "content_filter": Ending.FILTERED,
    "error": Ending.BROKEN,
}

_OPENED = re.compile(r"\s*<think>(?:.*?</think>|\n.*)\s*", re.DOTALL)
_START_TAG, _END_TAG = "<think>", "</think>"
# A template puts the tag at the end of a line or a sentence. A mention has it among words.
_ENDS_REASONING = re.compile(r"(?<![^\n\w.!?。}])(?<!:\n)(?<!:\n\n)</think>(?![ .,;:)`'\"])")
_FENCED = re.compile(r"\s*```\w*\n(.*)```\s*", re.DOTALL)


class LiveAnswer:
    """Passes on, piece by piece, the text that `answer_in` will find in the whole reply.

    It holds back whatever may turn out to be reasoning, a stop text or the key.
    """

    def __init__(
        self, write: Callable[[str], None], stop: Sequence[str], key: str, *, is_thinking: bool
    ) -> None:
        """It `is_thinking` from the start if the model's template opens the tag."""
        self._write, self._stop, self._key = write, stop, key
        self._held = _START_TAG if is_thinking else ""
        self._blanks = ""
        """What is dropped from the start of the answer."""
        self.has_begun = self._has_stopped = False

    def think(self) -> None:
        """The server gives reasoning apart from the text."""
        self._blanks = self._blanks or "\n"

    def add(self, piece: str) -> None:
        self._held += piece
        if self._has_stopped or not (self.has_begun or self._skip_reasoning()):
            return
        # JSON can split a surrogate pair over two pieces.
        text = self._held.encode("utf-16", "surrogatepass").decode("utf-16", "surrogatepass")
        for stop in self._stop:
            text, found, _ = text.partition(stop)
            self._has_stopped |= bool(found)
        text = text.replace(self._key, "[key]") if self._key else text
        unsure = [_overlap(text, each) for each in (self._key, *self._stop)]
        sure = len(text) - max(*unsure, "\ud800" <= text[-1:] <= "\udbff")
        self._held = text[sure:]
        self._write(storable(text[:sure]))

    def _skip_reasoning(self) -> bool:
        if (start := self._held.lstrip()).startswith(_START_TAG):
            _, closed, after = start.partition(_END_TAG)
            if not closed:
                self._held = _START_TAG + start[len(_START_TAG) :][-len(_END_TAG) :]
                return False
            self._held, self._blanks = after, string.whitespace
        self._held = self._held.lstrip(self._blanks)
        self.has_begun = not _START_TAG.startswith(self._held.lstrip())
        return self.has_begun


def _overlap(text: str, mark: str) -> int:
    """How much of the end of `text` may be the start of `mark`."""
    at = max(len(text) - len(mark), 0)
    while mark and (at := text.find(mark[0], at)) >= 0:
        if mark.startswith(text[at:]):
            return len(text) - at
        at += 1
    return 0


def opens_thinking(response: ai.ModelResponse, answer: str) -> bool:
    """Whether its text began with reasoning that had no opening tag."""
    text = response.text or ""
    return _END_TAG in text and _END_TAG not in answer and _START_TAG not in text


def finish_reason(response: ai.ModelResponse) -> str:
    """In the server's own word. The library would take a missing one for `stop`."""
    return str((response.provider_details or {}).get("finish_reason") or "")


def ending_of(response: ai.ModelResponse) -> Ending:
    word = finish_reason(response).lower()
    stated, mapped = _BY_WORD.get(word), _BY_LIBRARY.get(response.finish_reason or "")
    if stated not in (None, Ending.NORMAL, Ending.CALLS):
        return stated or Ending.BROKEN
    if not word and mapped is Ending.NORMAL:
        is_whole = response.tool_calls or _is_json(response.text or "")  # JSON shows its own end.
        return Ending.NORMAL if is_whole else Ending.BROKEN
    return mapped or stated or Ending.BROKEN


def answer_in(response: ai.ModelResponse, request: Request, ending: Ending) -> str:
    """The text as the model wrote it, less the reasoning that came before it."""
    text = "".join(part.content for part in response.parts if isinstance(part, ai.TextPart))
    reasoning = response.thinking or ""
    if not reasoning:
        return _without_reasoning(text, request)
    if text.strip() or response.tool_calls or ending is not Ending.NORMAL:
        # Line breaks are what a server leaves of the tags that it took out.
        return text[opened.end() :] if (opened := _OPENED.match(text)) else text.lstrip("\n")
    if (answer := _without_reasoning(reasoning, request)) != reasoning:
        return answer
    # Prose there cannot be told from reasoning that led to no answer.
    return reasoning if request.schema and _is_json(reasoning) else ""


def calls_in(
    response: ai.ModelResponse, request: Request, clean: Callable[[str], str]
) -> Iterator[ToolCall]:
    names, ids = {tool.name for tool in request.tools}, set[str]()
    for number, part in enumerate(response.tool_calls):
        # Some servers leave a namespace or a piece of the template on the name.
        bare = re.sub(r"^(functions|tools?|default_api)[.:]|(:\d+|<\|.*)$", "", part.tool_name)
        name = bare.strip() if part.tool_name not in names and bare.strip() in names else None
        id = f"{part.tool_call_id}_{number}" if part.tool_call_id in ids else part.tool_call_id
        ids.add(id)
        arguments = _arguments(part.args)
        yield ToolCall(
            clean(name or part.tool_name), clean(arguments), clean(id), part.provider_details
        )


def _arguments(arguments: str | dict[str, Any] | None) -> str:
    if not isinstance(arguments, str):
        return json.dumps(arguments or {}, ensure_ascii=False)
    with suppress(ValueError, RecursionError):
        match json.loads(arguments):
            case None:
                return "{}"
            case str(encoded_twice) if _is_json(encoded_twice):
                return encoded_twice
    return arguments


def _without_reasoning(text: str, request: Request) -> str:
    if opened := _OPENED.match(text):
        return text[opened.end() :]
    # Some templates write the opening tag themselves.
    before, tag, after = text.partition(_END_TAG)
    if not tag or _is_json(text):
        return text
    is_quoted = "<think>" in before or before.count("```") % 2
    is_template = not is_quoted and _ENDS_REASONING.match(text, len(before))
    return after.lstrip() if is_template or (request.schema and _is_json(after)) else text


def _is_json(text: str) -> bool:
    try:
        value = json.loads(fenced[1] if (fenced := _FENCED.fullmatch(text)) else text)
    except (ValueError, RecursionError):
        return False
    return isinstance(value, dict | list)
