"""Paces one model's requests together with the other workers of a fleet."""

import asyncio
import socket
from dataclasses import replace
from urllib.parse import urlsplit

from stretto.core.permits import Limit, Permit, Permits
from stretto.core.values import digest
from stretto.models.limiter import Limiter, Slot
from stretto.models.model import Model
from stretto.models.protocol import ModelSource, Profile
from stretto.models.providers import EMBEDDED

_THIS_MACHINE = ("localhost", "127.0.0.1", "::1", "0.0.0.0")


class FleetLimiter(Limiter):
    """A rate is an account's, so it is the fleet's. A concurrency is that of whatever serves."""

    def __init__(self, source: ModelSource, permits: Permits) -> None:
        profile, url = source.profile, _address(source)
        super().__init__(replace(profile, requests_per_minute=None, tokens_per_minute=None))
        self._permits, self._name = permits, f"model/{digest(source.name, url or '')}"
        self._held: dict[Slot, list[Permit]] = {}
        self._limits: list[Limit] = []
        # The default only bounds a process's connections, and says nothing of the server.
        if url and profile.concurrency != Profile.concurrency:
            machine = socket.gethostname() if urlsplit(url).hostname in _THIS_MACHINE else ""
            name = f"{self._name}/{profile.concurrency}/{machine}"
            self._limits.append(Limit(name, at_once=profile.concurrency))
        rates = profile.requests_per_minute, profile.tokens_per_minute
        if any(rates):  # Last, so that a request is counted when it is about to be sent.
            self._limits.append(Limit(f"{self._name}/{rates}", None, *rates))

    async def acquire(self, tokens: int) -> Slot:
        while True:
            while seconds := self._pause_left():
                await asyncio.sleep(seconds)
            slot = await super().acquire(tokens)
            held = self._held[slot] = []
            try:
                for limit in self._limits:
                    if not self._pause_left():
                        held.append(await self._permits.take([limit], tokens=tokens))
            except BaseException:
                self.release(slot)
                raise
            if len(held) == len(self._limits) and not self._pause_left():
                return slot
            slot.tokens = 0  # A pause began during the wait.
            self.release(slot)

    @property
    def has_room_to_spare(self) -> bool:
        return not self._limits and super().has_room_to_spare

    def release(self, slot: Slot) -> None:
        for permit in self._held.pop(slot):
            permit.release(slot.tokens)
        super().release(slot)

    def pause(self, seconds: float) -> None:
        super().pause(seconds)
        self._permits.pause(self._name, seconds)

    def _pause_left(self) -> float:
        return max(self._permits.pause_left(self._name), self._paused_until - self._now(), 0)


def _address(source: ModelSource) -> str | None:
    """None for a model that each process has to itself."""
    if not isinstance(source, Model) or source.provider is EMBEDDED:
        return None
    return source._address
