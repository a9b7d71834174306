"""What keeps a board: the store, or Redis."""

from collections.abc import Hashable
from dataclasses import dataclass
from typing import Protocol

from stretto.store.boards import Place, Version, Write
from stretto.store.records import Lease
from stretto.store.store import Signals, Store


class Storage(Protocol):
    """One board, as one owner of a run uses it. A call that cannot be made raises `StoreError`."""

    @property
    def signals(self) -> Signals:
        """Where changes to the board are heard of."""

    def topic(self, key: str) -> Hashable:
        """The key's name among those signals."""

    async def read(self, key: str) -> Version | None:
        """The latest version, unless it is a deletion or has expired."""

    async def history(self, key: str) -> list[Version]:
        """The oldest first."""

    async def starting_with(self, prefix: str) -> list[Version]:
        """What `read` gives for each key with the prefix, in the order of the keys."""

    async def made_by(self, effect: str) -> Version | None:
        """The version that a write with this effect key made, if it went through."""

    async def write(self, write: Write) -> Version | None:
        """The version that this write made, now or before a crash; else the one in its way."""


@dataclass(frozen=True)
class StoredBoard:
    store: Store
    lease: Lease
    place: Place

    @property
    def signals(self) -> Signals:
        return self.store.signals

    def topic(self, key: str) -> Hashable:
        return self.place, key

    async def read(self, key: str) -> Version | None:
        return await self.store.call(self.store.boards.read, self.place, key)

    async def history(self, key: str) -> list[Version]:
        return await self.store.call(self.store.boards.history, self.place, key)

    async def starting_with(self, prefix: str) -> list[Version]:
        return await self.store.call(self.store.boards.starting_with, self.place, prefix)

    async def made_by(self, effect: str) -> Version | None:
        return await self.store.call(self.store.boards.made_by, effect)

    async def write(self, write: Write) -> Version | None:
        return await self.store.call(self.store.boards.write, self.lease, self.place, write)
