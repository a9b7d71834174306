"""Limits that several processes share. Agents and models ask for permits; a store counts them."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Protocol


@dataclass(frozen=True)
class Limit:
    """Either on what is under way at once, or on what starts within a minute."""

    name: str
    at_once: int | None = None
    requests_per_minute: int | None = None
    tokens_per_minute: int | None = None


class Permit(Protocol):
    @property
    def limit(self) -> Limit: ...

    def release(self, tokens: int | None = None) -> None:
        """`tokens` is what the request turned out to use, if that is known."""


class Permits(Protocol):
    """If a permit is lost before its release, the run that took it stops with a `StoreError`."""

    async def take(
        self, limits: Sequence[Limit], *, priority: float = 0, tokens: int = 0
    ) -> Permit:
        """Wait for a permit under any of these. If several have room, the first is taken."""

    async def take_if_free(self, limits: Sequence[Limit], *, priority: float) -> Permit | None: ...

    def pause(self, name: str, seconds: float) -> None:
        """Tell every process to leave this model alone."""

    def pause_left(self, name: str) -> float:
        """In seconds. Another process's pause takes up to a second to arrive."""
