"""Where a run's shared boards are, and that they stay there across a resume."""

import asyncio
import secrets
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, replace

from stretto.coordination.redis_board.board import RedisBoard, Writer, dismiss, enrol
from stretto.coordination.redis_board.server import RedisServer
from stretto.coordination.storage import Storage, StoredBoard
from stretto.core import RunRefused, Schema, StoreError
from stretto.core.values import digest, to_json
from stretto.store.boards import SHARED, Origin, Place, Write
from stretto.store.records import Lease
from stretto.store.store import Store

_NOTES = "\n"
"""A board of the run that no step can name."""
_HOME = "home of the shared boards"


@dataclass(frozen=True)
class Home:
    """Noted in the store when a run first uses a shared board."""

    name: str = "the store"
    identity: str = ""
    """Of Redis's data and not of its address, so that a server may move or fail over."""
    token: str = ""
    """Names the run in Redis, where runs of different stores may have the same id."""


class Sharing:
    """The shared boards of one start or resume of a run."""

    def __init__(self, store: Store, lease: Lease, redis: RedisServer | None) -> None:
        self._store, self._lease, self.redis = store, lease, redis
        self._notes = StoredBoard(store, lease, Place(lease.number, _NOTES))
        self._home: Home | None = None
        self._settling = asyncio.Lock()

    async def board(self, name: str, warn: Callable[[str], None]) -> Storage:
        """Raises `RunRefused` if the run began with its shared boards elsewhere."""
        async with self._settling:
            home = self._home = self._home or await self._settle(warn)
        if self.redis:
            return RedisBoard(self.redis, name, self._writer(home))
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
            if self.redis and (home := self._home or await self._noted()) and home.token:
                await dismiss(self.redis, self._writer(home))

    async def _settle(self, warn: Callable[[str], None]) -> Home:
        noted, redis, home = await self._noted(), self.redis, Home()
        if redis:
            token = noted.token if noted else secrets.token_hex(12)
            home = Home(redis.name, await redis.identity(), token)
        if noted and noted.identity != home.identity:
            raise RunRefused(_moved(self._lease.run_id, noted, home))
        if redis:
            known = await enrol(redis, self._writer(home))
            if noted and not known:
                warn(
                    f"{redis.name} no longer has the receipts of this run's writes, so a write "
                    "that was under way when the run stopped may be made twice"
                )
            if policy := await redis.eviction_policy():
                warn(
                    f"{redis.name} may evict shared values, and the receipts that keep a write "
                    f"from being made twice. Change its maxmemory-policy, {policy}, to noeviction"
                )
        if not noted:
            effect = digest(_HOME, str(self._lease.number))
            origin = Origin(self._lease.run_id, "", "", "", "", effect)
            await self._notes.write(Write(_HOME, to_json(home), 0, None, origin))
        return home

    async def _noted(self) -> Home | None:
        note = await self._notes.read(_HOME)
        return Schema[Home](Home).read(note.value) if note and note.value else None

    def _writer(self, home: Home) -> Writer:
        return Writer(self._lease.run_id, home.token, self._lease.fence, home.identity)


def _moved(run_id: str, then: Home, now: Home) -> str:
    began = f"Run {run_id} began with its shared boards in {then.name}"
    if then.name == now.name:
        return f"{began}, which has lost its data since. Restore the data, or start a new run."
    remedy = "Give it that Redis" if then.identity else "Resume it without Redis"
    return (
        f"{began}, and would go on with those in {now.name}. "
        f"{remedy} (STRETTO_REDIS, or redis= in Python), or start a new run."
    )
