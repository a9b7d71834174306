"""A change, with the project that it was made to."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from stretto.teams.review.change import Change


@dataclass(frozen=True)
class Origin:
    change: Change
    folder: Path | None
    """The project on this machine, to which the change's paths are relative."""
    read_base: Callable[[str], bytes | None]
    """A regular file as it was before the change, by its path in the project."""
