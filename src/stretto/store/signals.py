"""Wakes whoever waits for a change in the store, by this process or by another."""

import asyncio
from collections.abc import Awaitable, Callable, Hashable, Iterator
from contextlib import contextmanager, suppress
from weakref import WeakValueDictionary

from stretto.core import StoreError

POLL_SECONDS = 0.2


class Signals:
    def __init__(self, data_version: Callable[[], Awaitable[Hashable]]) -> None:
        self._data_version = data_version
        self._watchers: dict[Hashable, set[asyncio.Event]] = {}
        self._outward: set[asyncio.Event] = set()
        self._polling: asyncio.Task[None] | None = None
        self._turns: WeakValueDictionary[Hashable, asyncio.Lock] = WeakValueDictionary()

    @contextmanager
    def watch(self, topic: Hashable, *, other_processes: bool = True) -> Iterator[asyncio.Event]:
        """An event that is set when `topic` may have changed. Clear it, then read, then wait."""
        changed = asyncio.Event()
        self._watchers.setdefault(topic, set()).add(changed)
        if other_processes:
            self._outward.add(changed)
            self._polling = self._polling or asyncio.create_task(self._poll())
        try:
            yield changed
        finally:
            self._outward.discard(changed)
            self._watchers[topic].remove(changed)
            if not self._watchers[topic]:
                del self._watchers[topic]

    def turn(self, topic: Hashable) -> asyncio.Lock:
        """A lock for `topic`, which all the runs on this connection share."""
        return self._turns.setdefault(topic, asyncio.Lock())

    def notify(self, topic: Hashable) -> None:
        for changed in self._watchers.get(topic, ()):
            changed.set()

    async def close(self) -> None:
        if self._polling:
            self._polling.cancel()
            await asyncio.wait([self._polling])

    async def _poll(self) -> None:
        seen = None
        while True:
            await asyncio.sleep(POLL_SECONDS)
            with suppress(StoreError):  # A run learns of a broken store from its own writes.
                before, seen = seen, await self._data_version()
                for changed in self._outward if seen != before else ():
                    changed.set()
