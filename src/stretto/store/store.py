"""A store of runs, for async code."""

import asyncio
import os
import stat
import sys
from collections.abc import (
    AsyncGenerator,
    AsyncIterator,
    Awaitable,
    Callable,
    Hashable,
    Iterator,
    Sequence,
)
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import asynccontextmanager, contextmanager, suppress
from functools import cached_property, partial
from pathlib import Path
from typing import Any, Self, TypeVar, TypeVarTuple
from weakref import WeakValueDictionary

import platformdirs

from stretto.core import StoreError, UsageError
from stretto.core.journal import Event, History, Journal
from stretto.core.values import digest
from stretto.extras import how_to_install
from stretto.store.boards import Boards
from stretto.store.conversations import Conversations
from stretto.store.database import Damage, Database, Missing, damaged, unusable
from stretto.store.feedback import Feedback
from stretto.store.journal import Claims, ClosedJournal, GroupCommit, RunJournal
from stretto.store.location import IN_MEMORY, is_server, locate, shown
from stretto.store.overview import Facts, Overview
from stretto.store.pruning import delete_conversation, prune
from stretto.store.questions import Questions
from stretto.store.records import Lease, NewRun, RunRecord, RunSpec, Writes
from stretto.store.runs import Runs
from stretto.store.sqlite import Sqlite

T = TypeVar("T")
Arguments = TypeVarTuple("Arguments")

CANCEL_REQUESTS = "cancel requests"
CANCEL_POLL_SECONDS = 0.05
POLL_SECONDS = 0.2
SERVER_READERS = 3
# Values that are longer in all would hold up the event loop while they are packed.
QUICK_WRITE_CHARACTERS = 200_000


class Store:
    """The methods of `db`, `run_table`, `boards` and its other parts block: use `call` for them.

    A package with tables of its own builds such a part on `db`.
    """

    def __init__(self, store: str | os.PathLike[str] | None = None, *, create: bool = True) -> None:
        """Without `create`, a named store must exist, and a default one that does not is empty."""
        self._create, self._is_named = create, bool(store)
        self.address = locate(store)
        """What opens it again. It may hold a password."""
        self.place = shown(self.address)
        """Safe to show."""
        self.is_server = is_server(self.address)

    async def __aenter__(self) -> Self:
        # One thread keeps writes in the order of asking. A server can serve readers beside it.
        self._thread = self._readers = ThreadPoolExecutor(1, "stretto-store")
        self._under_way: set[Future[Any]] = set()
        self._group = GroupCommit(self._write, self._write_at_once)
        try:
            self.db = await self._on(self._thread, self._open)
        except BaseException:
            self._thread.shutdown(wait=False)
            raise
        if self.db.is_server:
            self._readers = ThreadPoolExecutor(SERVER_READERS, "stretto-store-reader")
        self.run_table = Runs(self.db)
        # On a server, a transaction that locked several runs could deadlock with another process.
        self._claims = Claims(self._claim, shared=not self.is_server)
        self.signals = Signals(lambda: self.call(self.db.data_version))
        return self

    async def __aexit__(self, *_: object) -> None:
        try:
            await self.signals.close()
            await self._group.commit()
        finally:
            self._thread.submit(self.db.close)
            self._readers.shutdown()
            self._thread.shutdown()

    def _open(self) -> Database:
        try:
            return _connect(self.address, self._create)
        except Missing:
            if self._is_named:
                raise
        empty = Sqlite(IN_MEMORY)
        empty.place = self.place
        return empty

    @cached_property
    def boards(self) -> Boards:
        return Boards(self.db)

    @cached_property
    def questions(self) -> Questions:
        return Questions(self.db, self.run_table)

    @cached_property
    def conversations(self) -> Conversations:
        return Conversations(self.db, self.run_table)

    @cached_property
    def feedback(self) -> Feedback:
        return Feedback(self.db)

    @cached_property
    def overview(self) -> Overview:
        return Overview(self.db, self.run_table)

    @cached_property
    def facts(self) -> Facts:
        return Facts(self.db, self.run_table)

    @property
    def is_shared(self) -> bool:
        """Whether another user could have written what it holds."""
        if self.is_server or self.place == IN_MEMORY or sys.platform == "win32":
            return self.is_server
        file = Path(self.place).stat()
        return file.st_uid != os.getuid() or bool(file.st_mode & (stat.S_IWGRP | stat.S_IWOTH))

    def side_file(self, name: str) -> Path:
        """For this machine's notes on the store: beside its file, or else in the user's folder."""
        if not self.is_server:
            return Path(f"{self.place}-{name}")
        folder = platformdirs.user_state_path("stretto")
        with suppress(OSError):  # Whoever writes the file reports it.
            folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        return folder / f"{digest(self.place)}-{name}"

    @asynccontextmanager
    async def own(self, run: NewRun) -> AsyncIterator[tuple[Journal, Lease | None]]:
        """Be the one writer of a run, creating it if need be. One that ended ok has no lease."""
        claiming, lease = self._claims.make(run), None
        try:
            lease = await asyncio.shield(claiming)
            yield RunJournal(lease, self._group) if lease else ClosedJournal(), lease
        finally:
            if not lease or self.run_table.holds(lease):
                await asyncio.shield(self._release(claiming))

    async def _release(self, claiming: asyncio.Future[Lease | None]) -> None:
        # Takes the future, because a claim goes through even if its caller is cancelled meanwhile.
        await asyncio.wait([claiming])
        if not claiming.exception() and (lease := claiming.result()):
            with suppress(StoreError):  # It is tried again, and ends when this store closes.
                await self.call(self.run_table.release, lease)

    async def run(self, run_id: str) -> RunRecord:
        return await self.call(self.run_table.run, run_id)

    async def runs(self, limit: int) -> list[RunRecord]:
        """The newest first, without shadows."""
        return await self.call(self.run_table.newest, limit, False)

    async def shadows(self, limit: int) -> list[RunRecord]:
        return await self.call(self.run_table.newest, limit, True)

    async def input(self, run_id: str) -> str:
        return await self.call(self.run_table.input, run_id)

    async def events(
        self, run_id: str, *, after: int = 0, values: bool = True
    ) -> list[tuple[int, Event]]:
        """A run's events, each with the position to give as `after` to continue from it."""
        return await self.call(self.run_table.events, run_id, after, values)

    async def history(self, run_id: str, *, values: bool = True) -> History:
        events, spec = await self.events(run_id, values=values), await self.spec(run_id)
        return History((event for _, event in events), spec.format)

    async def spec(self, run_id: str) -> RunSpec:
        return await self.call(self.run_table.spec, run_id)

    async def respecify(self, run_id: str, spec: RunSpec) -> None:
        await self.call(self.run_table.respecify, run_id, spec)

    async def stored(self, run_id: str) -> NewRun:
        return await self.call(self.run_table.stored, run_id)

    async def answer(self, run_id: str, question_id: str, answer: str) -> None:
        """Record an answer, as JSON. Raises `UsageError` unless it is the first."""
        await self.call(self.questions.answer, run_id, question_id, answer)
        self.signals.notify((run_id, question_id))

    async def cancel(self, run_id: str) -> RunRecord:
        """Stop a run, whichever process owns it, and wait until it has ended."""
        while not await self.call(self.run_table.cancel, run_id):
            self.signals.notify(CANCEL_REQUESTS)
            await asyncio.sleep(CANCEL_POLL_SECONDS)
        return await self.run(run_id)

    async def cancel_requests(self) -> AsyncGenerator[str, None]:
        """The id of each run of ours that someone asks to stop, without end."""
        with self.signals.watch(CANCEL_REQUESTS) as changed:
            while await changed.wait():
                changed.clear()
                with suppress(StoreError):
                    for run_id in await self.call(self.run_table.asked_to_cancel):
                        yield run_id

    async def prune(self, named: Sequence[str], before: float, dry_run: bool) -> list[RunRecord]:
        return await self.call(prune, self.db, self.run_table, named, before, dry_run)

    async def delete_conversation(
        self, conversation: str, cancel: Callable[[str], Awaitable[object]] | None = None
    ) -> list[str]:
        """Stop its runs with `cancel`, then delete it with them. Gives their ids."""
        delete = partial(delete_conversation, self.db, self.run_table, conversation)
        while (deleted := await self.call(delete)) is None:
            for run_id in await self.call(self.conversations.under_way, conversation):
                with suppress(UsageError):  # Another process has deleted it.
                    await (cancel or self.cancel)(run_id)
        return deleted

    async def _claim(self, runs: Sequence[NewRun]) -> list[Lease | None]:
        return await self.call(self.run_table.claim, runs)

    async def _write(self, writes: Writes) -> None:
        await self.call(self.run_table.write, writes)

    def _write_at_once(self, writes: Writes) -> bool:
        """The way to the store's thread and back takes as long as a commit on a quick disk."""
        size = sum(len(event.value or "") for events in writes.values() for event in events)
        if self._under_way or size > QUICK_WRITE_CHARACTERS:
            return False
        return self.db.perform_at_once(partial(self.run_table.write, writes))

    async def call(self, operation: Callable[[*Arguments], T], *arguments: *Arguments) -> T:
        only_reads = isinstance(getattr(operation, "__self__", None), Overview | Facts)
        thread = self._readers if only_reads else self._thread
        return await self._on(thread, partial(self.db.perform, lambda: operation(*arguments)))

    async def _on(self, thread: ThreadPoolExecutor, work: Callable[[], T]) -> T:
        self._under_way.add(job := thread.submit(work))
        job.add_done_callback(self._under_way.discard)
        try:
            return await asyncio.wrap_future(job)
        except UsageError:
            raise
        except Damage as error:
            raise damaged(self.place, error) from error
        # ValueError: text that cannot be encoded.
        except (OSError, ValueError, OverflowError) as error:
            raise unusable(self.place, error) from error


class Signals:
    """Wakes whoever waits for a change in the store, by this process or by another."""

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


def _connect(address: str, create: bool) -> Database:
    if not is_server(address):
        if not create and address != IN_MEMORY and not Path(address).exists():
            raise Missing(address)
        return Sqlite(address)
    try:
        from stretto.store.postgresql import Postgres
    except ImportError as error:
        raise UsageError(how_to_install("A PostgreSQL store", "cluster")) from error
    return Postgres(address, create=create)
