"""What a run and a placed agent's worker leave for each other in the store."""

from dataclasses import dataclass, replace
from typing import Self

from stretto.agents.agent import Placement
from stretto.core import Schema, Usage
from stretto.models.protocol import Calls, Message, Reply, Request, ToolResult


@dataclass(frozen=True)
class Errand:
    placement: Placement
    is_shadow: bool
    settings: Request
    messages: tuple[Calls | ToolResult | Message, ...]
    """Apart from the request, whose own type would read each back as a plain `Message`."""

    @classmethod
    def of(cls, placement: Placement, request: Request, *, is_shadow: bool) -> Self:
        return cls(placement, is_shadow, replace(request, messages=()), request.messages)

    @property
    def request(self) -> Request:
        return replace(self.settings, messages=self.messages)


@dataclass(frozen=True)
class Outcome:
    reply: Reply | None = None
    fault: str | None = None
    usage: Usage | None = None
    retries: tuple[str, ...] = ()
    is_permanent: bool = False
    """Whether the fault would meet every other try too."""


ERRAND: Schema[Errand] = Schema(Errand)
OUTCOME: Schema[Outcome] = Schema(Outcome)
