"""The limits of agents and models, counted over every worker of a fleet through a `Broker`."""

import asyncio
import math
import socket
from dataclasses import replace
from functools import partial
from itertools import takewhile
from typing import Self
from urllib.parse import urlsplit

from stretto.agents.workload import Workload
from stretto.cluster.permits import Broker, Grant, Limit
from stretto.core import CapacityLimiter, Permit
from stretto.core.values import digest
from stretto.models.limiter import Admission, RateLimiter
from stretto.models.model import Model
from stretto.models.protocol import ModelSource, Profile
from stretto.models.providers import EMBEDDED
from stretto.runtime import Runtime

_THIS_MACHINE = ("localhost", "127.0.0.1", "::1", "0.0.0.0")


def share_limits(runtime: Runtime, broker: Broker) -> None:
    """Before its first run, have a runtime share its limits with all who use its store."""
    runtime.services.append(FleetWorkload(broker, "tasks"))
    runtime.shadow_services.append(FleetWorkload(broker, "shadows"))
    runtime.pool.make_limiter = partial(FleetRateLimiter, broker=broker)


class FleetWorkload(Workload):
    """Workloads of different groups share no limit. Each worker ranks agents by its own record."""

    def __init__(self, broker: Broker, group: str) -> None:
        super().__init__()
        self._broker, self._group = broker, group

    def make_limiter(self, name: str, capacity: int | None) -> CapacityLimiter:
        shared_name = f"{self._group}/{digest(name)}/{capacity}"
        return FleetCapacityLimiter(self._broker, shared_name, capacity)


class FleetCapacityLimiter(CapacityLimiter):
    """Its capacity is the whole fleet's. `in_use` counts only this process's permits."""

    def __init__(self, broker: Broker, name: str, capacity: int | None) -> None:
        super().__init__(capacity)
        self._broker, self._limit = broker, Limit(name, at_once=capacity)

    def try_acquire(self, *alternatives: Self) -> Permit | None:
        """Only the store knows whether a limit has room, and asking it is a wait."""
        return Permit(self) if self.capacity == math.inf else None

    async def acquire(self, *alternatives: Self, priority: float = 0) -> Permit:
        choices = [self, *alternatives]
        limited = {c._limit: c for c in takewhile(lambda c: c.capacity < math.inf, choices)}
        grant = None
        if len(limited) == len(choices):
            grant = await self._broker.take(list(limited), priority=priority)
        elif limited:
            grant = await self._broker.take_if_free(list(limited), priority=priority)
        return _FleetPermit(limited[grant.limit], grant) if grant else Permit(choices[len(limited)])


class _FleetPermit(Permit):
    def __init__(self, limiter: CapacityLimiter, grant: Grant) -> None:
        super().__init__(limiter)
        self._grant = grant

    def release(self) -> None:
        super().release()
        self._grant.release()


class FleetRateLimiter(RateLimiter):
    """A rate belongs to an account, so the fleet shares it. A concurrency belongs to a server."""

    def __init__(self, source: ModelSource, broker: Broker) -> None:
        profile, url = source.profile, _address(source)
        super().__init__(replace(profile, requests_per_minute=None, tokens_per_minute=None))
        self._broker, self._name = broker, f"model/{digest(source.name, url or '')}"
        self._held: dict[Admission, list[Grant]] = {}
        self._limits: list[Limit] = []
        # The default only bounds a process's connections, and says nothing of the server.
        if url and profile.concurrency != Profile.concurrency:
            machine = socket.gethostname() if urlsplit(url).hostname in _THIS_MACHINE else ""
            name = f"{self._name}/{profile.concurrency}/{machine}"
            self._limits.append(Limit(name, at_once=profile.concurrency))
        rates = profile.requests_per_minute, profile.tokens_per_minute
        if any(rates):  # Last, so that a request is counted when it is about to be sent.
            self._limits.append(Limit(f"{self._name}/{rates}", None, *rates))

    async def acquire(self, tokens: int) -> Admission:
        while True:
            while seconds := self._pause_left():
                await asyncio.sleep(seconds)
            admission = await super().acquire(tokens)
            held = self._held[admission] = []
            try:
                for limit in self._limits:
                    if not self._pause_left():
                        held.append(await self._broker.take([limit], tokens=tokens))
            except BaseException:
                self.release(admission)
                raise
            if len(held) == len(self._limits) and not self._pause_left():
                return admission
            admission.tokens = 0  # A pause began during the wait.
            self.release(admission)

    @property
    def has_room_to_spare(self) -> bool:
        return not self._limits and super().has_room_to_spare

    def release(self, admission: Admission) -> None:
        for grant in self._held.pop(admission):
            grant.release(admission.tokens)
        super().release(admission)

    def pause(self, seconds: float) -> None:
        super().pause(seconds)
        self._broker.pause(self._name, seconds)

    def _pause_left(self) -> float:
        return max(self._broker.pause_left(self._name), self.pause_left)


def _address(source: ModelSource) -> str | None:
    """None for a model that each process has to itself."""
    if not isinstance(source, Model) or source.provider is EMBEDDED:
        return None
    return source.address
