"""What an agent declares about itself, besides its name, description and types."""

from collections.abc import Sequence
from dataclasses import dataclass

from stretto.core import UsageError

MAX_QUEUE_LENGTH = 100


@dataclass(frozen=True)
class Card:
    id: str
    role: str | None = None
    capabilities: Sequence[str] = ()
    max_concurrent_tasks: int | None = None
    timeout_seconds: float | None = None
    queue: str | None = None

    def __post_init__(self) -> None:
        if isinstance(self.capabilities, str):
            raise UsageError(
                f"Give the capabilities of {self.id} as a list: [{self.capabilities!r}]"
            )
        if self.max_concurrent_tasks is not None and self.max_concurrent_tasks < 1:
            raise UsageError(f"The max_concurrent_tasks of {self.id} must be 1 or more.")
        if self.timeout_seconds is not None and not self.timeout_seconds > 0:
            raise UsageError(f"The timeout_seconds of {self.id} must be above 0.")
        if self.queue is not None and not _is_a_name(self.queue):
            raise UsageError(
                f"The queue of {self.id} must be a name of 1 to {MAX_QUEUE_LENGTH} printable "
                'characters, such as "gpu".'
            )


def _is_a_name(queue: object) -> bool:
    is_text = isinstance(queue, str) and queue.isprintable() and queue == queue.strip()
    return is_text and 0 < len(str(queue)) <= MAX_QUEUE_LENGTH
