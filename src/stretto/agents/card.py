"""What an agent declares about itself, besides its name, description and types."""

from collections.abc import Sequence
from dataclasses import dataclass

from stretto.core import UsageError


@dataclass(frozen=True)
class Card:
    id: str
    role: str | None = None
    capabilities: Sequence[str] = ()
    max_concurrent_tasks: int | None = None
    timeout_seconds: float | None = None

    def __post_init__(self) -> None:
        if isinstance(self.capabilities, str):
            raise UsageError(
                f"Give the capabilities of {self.id} as a list: [{self.capabilities!r}]"
            )
        if self.max_concurrent_tasks is not None and self.max_concurrent_tasks < 1:
            raise UsageError(f"The max_concurrent_tasks of {self.id} must be 1 or more.")
        if self.timeout_seconds is not None and not self.timeout_seconds > 0:
            raise UsageError(f"The timeout_seconds of {self.id} must be above 0.")
