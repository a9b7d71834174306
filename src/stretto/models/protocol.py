"""What Stretto needs of a model. Provider libraries change fast, so they stay behind this."""

from dataclasses import dataclass
from typing import Any, Literal, Protocol, runtime_checkable

from stretto.core import StrettoError


@dataclass(frozen=True)
class Message:
    role: Literal["system", "user", "assistant"]
    text: str


@dataclass(frozen=True)
class Request:
    agent: str
    messages: tuple[Message, ...]
    schema: dict[str, Any] | None
    temperature: float | None
    max_tokens: int | None

    @property
    def text(self) -> str:
        """Everything that the model reads."""
        return "\n\n".join(message.text for message in self.messages)


@dataclass(frozen=True)
class Reply:
    text: str
    cut_off: bool = False
    input_tokens: int = 0
    output_tokens: int = 0
    cost: float | None = None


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


class Client(Protocol):
    async def complete(self, request: Request) -> Reply:
        """One try, with no retries. Raises `ModelError`. Cancelling it closes the request."""

    async def close(self) -> None: ...


@runtime_checkable
class ModelSource(Protocol):
    """A model that can be connected to. Equal sources share a client and a limiter."""

    @property
    def name(self) -> str: ...

    @property
    def profile(self) -> Profile: ...

    async def connect(self) -> Client: ...


class ModelError(StrettoError):
    """A request that failed, and that would fail again."""


class ModelUnusable(ModelError):
    """No request can succeed until someone acts: a bad key, an empty balance, a wrong name."""


class ModelUnavailable(ModelError):
    """A failure that may pass."""

    def __init__(self, message: str, retry_after: float | None = None) -> None:
        super().__init__(message)
        self.retry_after = retry_after


class RateLimited(ModelUnavailable):
    """The server asks for less."""
