"""How steps and runs end, and what they spend."""

from dataclasses import KW_ONLY, dataclass, field
from enum import StrEnum
from typing import Any, Literal


class Status(StrEnum):
    """Where a step or a run stands."""

    OK = "ok"
    DEGRADED = "degraded"
    FAILED = "failed"
    SKIPPED = "skipped"
    CANCELLED = "cancelled"
    WAITING = "waiting"
    RUNNING = "running"
    INTERRUPTED = "interrupted"
    """Its process died while it was running."""


@dataclass(frozen=True, slots=True)
class Failed:
    """Stands in for the output of an optional step that failed."""

    step: str
    reason: str
    # Marks the stored form, so that it is never read back as an ordinary object.
    type: Literal["stretto.Failed"] = field(default="stretto.Failed", repr=False)

    def __str__(self) -> str:
        return f"{self.step} failed: {self.reason}"


@dataclass(frozen=True, slots=True)
class Problem:
    """Something that went wrong in a run. A warning does not change the run's status."""

    step: str
    reason: str
    kind: Literal["failed", "degraded", "budget", "cancelled", "warning"] = "failed"

    def __str__(self) -> str:
        if self.kind == "failed":
            return f"{self.step} failed: {self.reason}"
        return f"{self.step}: {self.reason}"


@dataclass(frozen=True, slots=True)
class Question:
    """What a run asks a person. The answer must fit the JSON `schema`.

    One about a `tool` also takes `{"approved": True, "arguments": {...}}` and
    `{"approved": False, "reason": "..."}`.
    """

    id: str
    text: str
    schema: dict[str, Any]
    deadline: float | None = None
    """In Unix time."""
    _: KW_ONLY
    tool: str | None = None
    """If it asks whether a tool may be called, that tool."""
    arguments: dict[str, Any] | None = None
    parameters: dict[str, Any] | None = None
    """The JSON schema of `arguments`, if a person may edit them."""


@dataclass(frozen=True, slots=True)
class Verdict:
    """The answer to a question about a tool. A plain yes or no is stored as true or false."""

    approved: bool
    arguments: dict[str, Any] | None = None
    """All of them, if the person changed any."""
    reason: str = ""


@dataclass(frozen=True, slots=True)
class Usage:
    """What was paid for. `cost` is in US dollars, and None where a price is unknown."""

    calls: int = 0
    input_tokens: int = 0
    output_tokens: int = 0
    cost: float | None = 0.0
    reused_calls: int = 0
    cached_tokens: int = 0
    """Those of `input_tokens` that a provider read from its cache."""

    @property
    def tokens(self) -> int:
        return self.input_tokens + self.output_tokens

    def __add__(self, other: "Usage") -> "Usage":
        return Usage(
            self.calls + other.calls,
            self.input_tokens + other.input_tokens,
            self.output_tokens + other.output_tokens,
            None if self.cost is None or other.cost is None else self.cost + other.cost,
            self.reused_calls + other.reused_calls,
            self.cached_tokens + other.cached_tokens,
        )
