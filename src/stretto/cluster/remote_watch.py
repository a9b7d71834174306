"""Follows all of a worker's placed calls with one query, however many there are."""

import asyncio
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from stretto.cluster.placed_calls import CallState, PlacedCalls
from stretto.core import StoreError
from stretto.store.store import Store

POLL_SECONDS = 0.05

Changes = asyncio.Queue[CallState | None]
"""None once the call is withdrawn."""


class CallWatch:
    def __init__(self, store: Store) -> None:
        self._store, self._calls = store, PlacedCalls(store.db)
        self._tickets: dict[Changes, str] = {}
        self._seen: dict[Changes, CallState | None] = {}
        self._is_needed = asyncio.Event()

    @contextmanager
    def following(self, ticket: str) -> Iterator[Changes]:
        changes: Changes = asyncio.Queue()
        self._tickets[changes] = ticket
        self._is_needed.set()
        try:
            yield changes
        finally:
            del self._tickets[changes]
            self._seen.pop(changes, None)
            if not self._tickets:
                self._is_needed.clear()

    async def keep(self) -> None:
        """Until it is cancelled."""
        while await self._is_needed.wait():
            with suppress(StoreError):  # The calls go on through an outage.
                await self._look()
            await asyncio.sleep(POLL_SECONDS)

    async def _look(self) -> None:
        asked = self._tickets.copy()
        states = await self._store.call(self._calls.states, list(asked.values()))
        for changes in asked.keys() & self._tickets.keys():
            state = states.get(asked[changes])
            if changes not in self._seen or self._seen[changes] != state:
                self._seen[changes] = state
                changes.put_nowait(state)
