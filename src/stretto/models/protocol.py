"""What Stretto needs of a model. Provider libraries change fast, so they stay behind this."""

import re
from collections.abc import Callable
from dataclasses import dataclass, field
from string import ascii_letters
from typing import Any, Literal, Protocol, Self, runtime_checkable

from stretto.core import File, StrettoError
from stretto.core.errors import PermanentError
from stretto.core.values import OMITTED_IF_EMPTY

# Tokenizers split rare words, numbers and symbols finely, so a count by length alone falls far
# short on hashes and minified code.
# A piece is up to six small letters with any capital before them, 2 to 16 blanks, or any other
# character but a space.
_LONGEST_PIECE = 16
_BLANKS = re.compile(rf"[ \t][ \t]{{1,{_LONGEST_PIECE - 1}}}")
_SPACES = re.compile(rf"   {{0,{_LONGEST_PIECE - 2}}}")  # Without tabs, the same and twice as fast.
_SHAPES = bytes.maketrans(ascii_letters.encode(), b"a" * 26 + b"A" * 26)
_SMALL_LETTERS = bytes(code if code == ord("a") else ord(" ") for code in range(256))


@dataclass(frozen=True)
class ToolSpec:
    name: str
    description: str
    parameters: dict[str, Any]


@dataclass(frozen=True)
class ToolCall:
    name: str
    arguments: str
    """As the model wrote them, so they may not be valid JSON."""
    id: str = ""
    details: dict[str, Any] | None = None
    """What the provider attached, and wants back."""


@dataclass(frozen=True)
class Thought:
    """Reasoning that led to a call. Some providers refuse its result unless they get this back."""

    text: str
    id: str | None = None
    signature: str | None = None


@dataclass(frozen=True)
class Message:
    role: Literal["system", "user", "assistant", "tool"]
    text: str
    files: tuple[File, ...] = field(default=(), kw_only=True, metadata=OMITTED_IF_EMPTY)
    """The pictures and PDFs that its text mentions."""

    def __str__(self) -> str:
        return self.text


@dataclass(frozen=True)
class Calls(Message):
    """An earlier reply that called tools."""

    calls: tuple[ToolCall, ...]
    thoughts: tuple[Thought, ...]
    provider_state: dict[str, Any] | None = None

    def __str__(self) -> str:
        calls = (f"{call.name} {call.arguments}" for call in self.calls)
        return "\n".join([*(thought.text for thought in self.thoughts), self.text, *calls]).strip()


@dataclass(frozen=True)
class ToolResult(Message):
    tool: str
    call_id: str


@dataclass(frozen=True)
class Request:
    agent: str
    messages: tuple[Message, ...]
    schema: dict[str, Any] | None
    temperature: float | None
    max_tokens: int | None
    tools: tuple[ToolSpec, ...] = ()
    """Only for a model with native tool calls. Any other finds them in the prompt and `schema`."""
    may_call: bool = False
    """False once the model has to answer."""
    stop: tuple[str, ...] = ()

    @property
    def text(self) -> str:
        """Everything that the model reads, but for `files`."""
        tools = (f"{tool.name}: {tool.description} {tool.parameters}" for tool in self.tools)
        return "\n\n".join([*tools, *map(str, self.messages)])

    @property
    def files(self) -> tuple[File, ...]:
        """Those of all its messages. A source gets any only if it has `takes_files = True`."""
        return tuple(file for message in self.messages for file in message.files)


@dataclass(frozen=True)
class Reply:
    text: str
    cut_off: bool = False
    input_tokens: int = 0
    output_tokens: int = 0
    cost: float | None = None
    calls: tuple[ToolCall, ...] = ()
    thoughts: tuple[Thought, ...] = ()
    cached_tokens: int = 0
    """Those of `input_tokens` that the provider read from its cache."""
    fault: str | None = None
    """Why it must be asked for again, as when a call that it announces is missing."""
    provider_state: dict[str, Any] | None = None
    """What else the provider wants back with the results of the calls. Only its client reads it."""
    shown: str | None = None
    """What a run's readers get in place of `text`. The agent sets it."""


@dataclass(frozen=True, kw_only=True)
class Profile:
    """What a model can take, so that a team can size its work."""

    context_tokens: int = 32_768
    concurrency: int = 256
    requests_per_minute: int | None = None
    tokens_per_minute: int | None = None
    deadline_seconds: float = 300
    small: bool = False
    """Reliable only on narrow questions about short texts."""
    native_tools: bool = True
    """Else it calls tools by writing JSON that a schema constrains."""
    reasons: bool = False
    """Whether it thinks before it answers. Such a model does best with its own sampling."""


class Client(Protocol):
    async def complete(self, request: Request) -> Reply:
        """One try, with no retries. Raises `ModelError`. Cancelling it closes the request."""

    async def close(self) -> None: ...


class StreamingClient(Client, Protocol):
    """A client that can pass text on as it comes. Any other's text is given whole."""

    async def complete_streaming(self, request: Request, write: Callable[[str], None]) -> Reply:
        """Like `complete`, and gives `write` each new piece of the reply's text."""


class TextSink(Protocol):
    def write(self, text: str) -> None: ...

    def clear(self) -> None: ...


@runtime_checkable
class ModelSource(Protocol):
    """A model that can be connected to. Equal sources share a client and a limiter."""

    @property
    def name(self) -> str: ...

    @property
    def profile(self) -> Profile: ...

    async def connect(self) -> Client: ...


@runtime_checkable
class Priced(Protocol):
    """A source that can price a call beforehand. Any other is judged by its replies so far."""

    def cost_of(self, input_tokens: int, output_tokens: int) -> float | None:
        """In US dollars. None if the price is unknown."""


class ModelError(StrettoError):
    """A request that failed, and that would fail again."""

    may_be_billed = False
    """Whether the model may have worked on the request all the same."""

    def billed(self) -> Self:
        self.may_be_billed = True
        return self


class ModelUnusable(ModelError, PermanentError):
    """No request can succeed until someone acts: a bad key, an empty balance, a wrong name."""


class ContextOverflow(ModelError):
    """The request does not fit the model's context. A shorter one may succeed."""


class ModelUnavailable(ModelError):
    """A failure that may pass."""

    def __init__(self, message: str, retry_after: float | None = None) -> None:
        super().__init__(message)
        self.retry_after = retry_after


class Stalled(ModelUnavailable):
    """A stream that had begun fell silent."""


class Overloaded(ModelUnavailable):
    """The server has too much work from everyone, which can last for minutes."""


class RateLimited(ModelUnavailable):
    """The server asks for less."""


def storable(text: str) -> str:
    """JSON and file names can hold half a surrogate pair, and a store cannot."""
    return text.encode(errors="replace").decode()


def estimate_tokens(text: str) -> int:
    """A count without a tokenizer. It errs on the high side."""
    beyond_ascii = len(text.encode(errors="replace")) - len(text)
    # Several times as fast as matching each piece, and every request is counted.
    blanks = _BLANKS if "\t" in text else _SPACES
    shape = blanks.sub(".", text).encode("ascii", "replace").translate(_SHAPES)
    words = (shape + b" ").translate(_SMALL_LETTERS).replace(b"aaaaaa", b"a ").count(b"a ")
    others = len(shape.translate(None, b"a ")) - shape.count(b"Aa")
    return words + others + beyond_ascii // 4


def exceeds(text: str, tokens: int) -> bool:
    # No character counts as two, and most texts are so short that this saves reading them.
    return 2 * len(text) > tokens and estimate_tokens(text) > tokens


def fitting_start(text: str, tokens: int) -> str:
    """As much of the start of `text` as is about `tokens` long, or all of it."""
    start = text[: tokens * _LONGEST_PIECE]
    while (estimate := estimate_tokens(start)) > tokens:
        start = start[: len(start) * tokens // estimate]
    return start
