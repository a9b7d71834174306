"""A command as the caller asks for it, and as it is started."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from stretto.sandbox.limits import Limits


@dataclass(frozen=True, kw_only=True)
class Job:
    command: str
    folder: Path
    writable: Sequence[Path] = ()
    readable: Sequence[Path] = ()
    env: Mapping[str, str] = field(default_factory=dict)
    first_on_path: Sequence[Path] = ()
    network: bool = False
    limits: Limits


@dataclass(frozen=True, kw_only=True)
class Launch:
    words: Sequence[str]
    env: Mapping[str, str]
    folder: Path | None = None
    grace: float = 0
    """Seconds between SIGTERM and SIGKILL."""
