"""What a run's steps coordinate through, and where its boards are kept: the store, or Redis."""

import asyncio
import os
import secrets
import sys
import time
from collections import Counter
from collections.abc import Callable, Hashable
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import TYPE_CHECKING, Protocol

from stretto.coordination.answers import Prompter
from stretto.coordination.redis_board import RedisBoard, RedisServer, Writer, dismiss, enrol
from stretto.coordination.staleness import EarlierReads
from stretto.core import RunRefused, Schema, StoreError
from stretto.core.values import digest, to_json
from stretto.store.boards import SHARED, Origin, Place, Version, Write
from stretto.store.records import Lease
from stretto.store.store import Signals, Store

if TYPE_CHECKING:
    from stretto.coordination.messages import Inboxes


_HIDDEN_BOARD = "\n"
"""A board of the run that no step can name."""
_LOCATION_KEY = "home of the shared boards"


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


@dataclass(frozen=True)
class _Location:
    """Where a run's shared boards are. It is stored when the run first uses one."""

    name: str = "the store"
    identity: str = ""
    """Of Redis's data and not of its address, so that a server may move or fail over."""
    token: str = ""
    """Names the run in Redis, where runs of different stores may have the same id."""


class Sharing:
    """The shared boards of one start or resume of a run."""

    def __init__(self, store: Store, lease: Lease, redis: RedisServer | None) -> None:
        self._store, self._lease, self.redis = store, lease, redis
        self._hidden = StoredBoard(store, lease, Place(lease.number, _HIDDEN_BOARD))
        self._location: _Location | None = None
        self._locating = asyncio.Lock()

    async def board(self, name: str, warn: Callable[[str], None]) -> Storage:
        """Raises `RunRefused` if the run began with its shared boards elsewhere."""
        async with self._locating:
            location = self._location = self._location or await self._locate(warn)
        if self.redis:
            return RedisBoard(self.redis, name, self._writer(location))
        return StoredBoard(self._store, self._lease, Place(SHARED, name))

    async def copy(self, name: str, target: Place) -> None:
        """Give a dry run the board's present values, in a place of its own."""
        store, lease = self._store, self._lease
        if not self.redis:
            await store.call(store.boards.copy, lease, Place(SHARED, name), target)
            return
        copy = StoredBoard(store, lease, target)
        for version in await RedisBoard(self.redis, name).starting_with(""):
            effect = digest(str(target.owner), target.board, version.key)
            seconds_left = version.expires and version.expires - time.time()
            origin = replace(version.origin, effect=effect)
            await copy.write(Write(version.key, version.value, 0, seconds_left, origin))

    async def finish(self) -> None:
        """Free what Redis keeps for resuming the run, which has ended ok."""
        with suppress(StoreError):  # What is left expires, and the run's writes are all made.
            if (
                self.redis
                and (location := self._location or await self._stored_location())
                and location.token
            ):
                await dismiss(self.redis, self._writer(location))

    async def _locate(self, warn: Callable[[str], None]) -> _Location:
        stored, redis, location = await self._stored_location(), self.redis, _Location()
        if redis:
            token = stored.token if stored else secrets.token_hex(12)
            location = _Location(redis.name, await redis.identity(), token)
        if stored and stored.identity != location.identity:
            raise RunRefused(_moved(self._lease.run_id, stored, location))
        if redis:
            known = await enrol(redis, self._writer(location))
            if stored and not known:
                warn(
                    f"{redis.name} no longer has the receipts of this run's writes, so a write "
                    "that was under way when the run stopped may be made twice"
                )
            if policy := await redis.eviction_policy():
                warn(
                    f"{redis.name} may evict shared values, and the receipts that keep a write "
                    f"from being made twice. Change its maxmemory-policy, {policy}, to noeviction"
                )
        if not stored:
            effect = digest(_LOCATION_KEY, str(self._lease.number))
            origin = Origin(self._lease.run_id, "", "", "", "", effect)
            await self._hidden.write(Write(_LOCATION_KEY, to_json(location), 0, None, origin))
        return location

    async def _stored_location(self) -> _Location | None:
        note = await self._hidden.read(_LOCATION_KEY)
        return Schema[_Location](_Location).read(note.value) if note and note.value else None

    def _writer(self, location: _Location) -> Writer:
        return Writer(self._lease.run_id, location.token, self._lease.fence, location.identity)


@dataclass
class Coordination:
    """What the runtime lends to one start or resume of a run."""

    store: Store
    held_lease: Lease | None
    """None for a run that ended ok, whose every act is replayed."""
    prompter: Prompter | None
    redis: RedisServer | None
    inboxes: "Inboxes | None" = None
    """Restored from the journal on first use."""
    versions_read: dict[Hashable, tuple[int, str]] = field(default_factory=dict)
    """By reader and board key: the version, and the key of the step that read it."""
    updates_made: Counter[Hashable] = field(default_factory=Counter)
    """By writer and board key."""
    earlier_reads: EarlierReads | None = None
    """Made at the first write."""
    copied: set[Hashable] = field(default_factory=set)
    """The boards of which a dry run has made its own copy."""

    @property
    def lease(self) -> Lease:
        assert self.held_lease is not None
        return self.held_lease

    @cached_property
    def sharing(self) -> Sharing:
        return Sharing(self.store, self.lease, self.redis)


def named_redis(url: str | None) -> RedisServer | None:
    """The one that was named, else `STRETTO_REDIS`. An empty name is none."""
    url = os.environ.get("STRETTO_REDIS", "") if url is None else url
    return None if url == "" else RedisServer(url)


def at_a_terminal() -> bool:
    if not all(stream and stream.isatty() for stream in (sys.stdin, sys.stderr)):
        return False
    if sys.platform != "win32":
        with suppress(OSError):  # A background job would be frozen as soon as it read.
            return os.tcgetpgrp(sys.stdin.fileno()) == os.getpgrp()
    return True


def _moved(run_id: str, then: _Location, now: _Location) -> str:
    began = f"Run {run_id} began with its shared boards in {then.name}"
    if then.name == now.name:
        return f"{began}, which has lost its data since. Restore the data, or start a new run."
    remedy = "Give it that Redis" if then.identity else "Resume it without Redis"
    return (
        f"{began}, and would go on with those in {now.name}. "
        f"{remedy} (STRETTO_REDIS, or redis= in Python), or start a new run."
    )
