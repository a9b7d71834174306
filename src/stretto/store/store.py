"""A store of runs, for async code."""

import asyncio
import os
import sqlite3
from collections.abc import AsyncIterator, Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import asynccontextmanager, suppress
from pathlib import Path
from typing import Self, TypeVar, TypeVarTuple

import platformdirs

from stretto.core import StoreError, UsageError
from stretto.core.events import Event, Journal
from stretto.core.history import History
from stretto.store.journal import ClosedJournal, GroupCommit, RunJournal
from stretto.store.records import Lease, NewRun, RunRecord, Writes
from stretto.store.sqlite import SQLite

T = TypeVar("T")
Arguments = TypeVarTuple("Arguments")


def locate(store: str | os.PathLike[str] | None) -> str:
    """The store that was named, else `STRETTO_STORE`, else the user's own."""
    place = os.fspath(store or os.environ.get("STRETTO_STORE", ""))
    if "://" in place:  # Not echoed, because an address may hold a password.
        raise UsageError("The store must be the path of a SQLite file, not a URL.")
    return str(Path(place or platformdirs.user_state_path("stretto") / "runs.db").expanduser())


class Store:
    def __init__(self, store: str | os.PathLike[str] | None = None) -> None:
        self.place = locate(store)

    async def __aenter__(self) -> Self:
        self._thread = ThreadPoolExecutor(1, thread_name_prefix="stretto-store")
        self._group = GroupCommit(self._write)
        try:
            self._db = await self._call(SQLite, self.place)
        except BaseException:
            self._thread.shutdown(wait=False)
            raise
        return self

    async def __aexit__(self, *_: object) -> None:
        try:
            await self._group.commit()
        finally:
            self._thread.submit(self._db.close)
            self._thread.shutdown()

    @asynccontextmanager
    async def own(self, run: NewRun) -> AsyncIterator[Journal]:
        """Be the one writer of a run, creating it if need be."""
        claiming = asyncio.ensure_future(self._call(self._db.claim, run))
        try:
            lease = await asyncio.shield(claiming)
            yield RunJournal(lease, self._group) if lease else ClosedJournal()
        finally:
            await asyncio.shield(self._release(claiming))

    async def _release(self, claiming: asyncio.Future[Lease | None]) -> None:
        # Takes the future, because a claim goes through even if its caller is cancelled meanwhile.
        await asyncio.wait([claiming])
        if not claiming.exception() and (lease := claiming.result()):
            with suppress(StoreError):  # The lease also ends when this store closes.
                await self._call(self._db.release, lease)

    async def run(self, run_id: str) -> RunRecord:
        return await self._call(self._db.run, run_id)

    async def runs(self, limit: int) -> list[RunRecord]:
        """The newest first."""
        return await self._call(self._db.runs, limit)

    async def input(self, run_id: str) -> str:
        return await self._call(self._db.input, run_id)

    async def events(
        self, run_id: str, *, after: int = 0, values: bool = True
    ) -> list[tuple[int, Event]]:
        """A run's events, each with the position to give as `after` to continue from it."""
        return await self._call(self._db.events, run_id, after, values)

    async def history(self, run_id: str, *, values: bool = True) -> History:
        return History(event for _, event in await self.events(run_id, values=values))

    async def _write(self, writes: Writes) -> None:
        await self._call(self._db.write, writes)

    async def _call(self, operation: Callable[[*Arguments], T], *arguments: *Arguments) -> T:
        loop = asyncio.get_running_loop()
        try:
            return await loop.run_in_executor(self._thread, operation, *arguments)
        except UsageError:
            raise
        # ValueError: a stored event that does not validate, or text that cannot be encoded.
        except (sqlite3.Error, OSError, ValueError, OverflowError) as error:
            raise StoreError(f"The store {self.place} cannot be used: {error}.") from error
