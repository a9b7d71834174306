"""What a command may use, and what came of it."""

from dataclasses import dataclass
from typing import Literal

Stopped = Literal["time", "memory", "processes", "output"]
MB = 2**20


@dataclass(frozen=True, kw_only=True)
class Limits:
    """Past any of these the command is stopped. Each counts its whole process tree."""

    seconds: float = 300.0
    memory_mb: int = 4096
    processes: int = 512
    output_bytes: int = 10_000_000


@dataclass(frozen=True, kw_only=True)
class Ran:
    code: int | None
    """The exit code, or None if the command was stopped."""
    output: str
    """Standard output and error together. Of a long output, the head and the tail."""
    stopped: Stopped | None = None

    @property
    def ok(self) -> bool:
        return self.code == 0
