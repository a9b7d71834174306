"""Agents' places, counted over every worker of a fleet."""

import itertools
import math
from collections.abc import Sequence

from stretto.agents.workload import Desk, Workload
from stretto.core.permits import Limit, Permit, Permits
from stretto.core.values import digest


class FleetWorkload(Workload):
    """Each worker ranks the agents by its own record of them."""

    def __init__(self, permits: Permits, group: str) -> None:
        """Workloads of different groups share no place."""
        super().__init__()
        self._permits, self._group = permits, group
        self._held: dict[tuple[Desk, object], list[Permit]] = {}

    def take_now(self, desks: Sequence[Desk]) -> Desk | None:
        best = min(desks, key=lambda desk: desk.rank)
        return None if _is_limited(best) else super().take_now([best])

    async def wait_for(self, desks: Sequence[Desk], priority: float, holder: object) -> Desk:
        ranked = sorted(desks, key=lambda desk: desk.rank)
        limited = {self._limit(desk): desk for desk in itertools.takewhile(_is_limited, ranked)}
        permit = None
        if len(limited) == len(ranked):
            permit = await self._permits.take(list(limited), priority=priority)
        elif limited:
            permit = await self._permits.take_if_free(list(limited), priority=priority)
        desk = limited[permit.limit] if permit else ranked[len(limited)]
        desk.taken += 1
        if permit:
            self._held.setdefault((desk, holder), []).append(permit)
        return desk

    def leave(self, desk: Desk, holder: object) -> None:
        desk.taken -= 1
        if _is_limited(desk):
            self._held[desk, holder].pop().release()
            if not self._held[desk, holder]:
                del self._held[desk, holder]

    def _limit(self, desk: Desk) -> Limit:
        name = f"{self._group}/{digest(desk.name)}/{desk.places}"
        return Limit(name, at_once=int(desk.places))


def _is_limited(desk: Desk) -> bool:
    return desk.places < math.inf
