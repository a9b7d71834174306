"""Group commit: the events of every run that are waiting share one transaction."""

import asyncio
from collections.abc import Awaitable, Callable

from stretto.core import StoreError
from stretto.core.events import Event
from stretto.store.database import OutcomeUnknown
from stretto.store.records import Lease, Writes

# How long an event that no step waits for, such as a step's start, may stay in memory.
LINGER_SECONDS = 0.05


class GroupCommit:
    def __init__(self, write: Callable[[Writes], Awaitable[None]]) -> None:
        self._write = write
        self._pending: dict[RunJournal, list[Event]] = {}
        self._waiters: list[asyncio.Future[None]] = []
        self._linger: asyncio.TimerHandle | None = None
        self._writer: asyncio.Task[None] | None = None

    def add(self, journal: "RunJournal", event: Event) -> None:
        self._pending.setdefault(journal, []).append(event)
        if not self._linger:
            self._linger = asyncio.get_running_loop().call_later(LINGER_SECONDS, self._wake)

    async def commit(self) -> None:
        await self._wake()

    def _wake(self) -> asyncio.Future[None]:
        waiter = asyncio.get_running_loop().create_future()
        self._waiters.append(waiter)
        if not self._writer or self._writer.done():
            self._writer = asyncio.create_task(self._drain())
        return waiter

    async def _drain(self) -> None:
        while self._waiters:
            if self._linger:
                self._linger.cancel()
            batch, waiters = self._pending, self._waiters
            self._pending, self._waiters, self._linger = {}, [], None
            await self._write_batch({j: events for j, events in batch.items() if not j.error})
            for waiter in waiters:
                if not waiter.done():
                    waiter.set_result(None)

    async def _write_batch(self, batch: dict["RunJournal", list[Event]]) -> None:
        try:
            if batch:
                await self._write({journal.lease: events for journal, events in batch.items()})
        except StoreError as error:
            for journal, events in batch.items():
                if len(batch) == 1 or isinstance(error, OutcomeUnknown):
                    journal.error = error
                else:  # Alone, each run finds out whether the bad write was its own.
                    await self._write_batch({journal: events})


class RunJournal:
    """One run's journal. After a failed write it takes no more, so that it never has a gap."""

    def __init__(self, lease: Lease, group: GroupCommit) -> None:
        self.lease = lease
        self.error: StoreError | None = None
        self._group = group

    def append(self, event: Event) -> None:
        self._group.add(self, event)

    async def commit(self) -> None:
        await self._group.commit()
        if self.error:
            raise StoreError(
                f"{self.error} Run {self.lease.run_id} has stopped; its finished steps are kept "
                "for a resume."
            )


class ClosedJournal:
    """The journal of a run that ended ok, and is only read back."""

    def append(self, event: Event) -> None:
        pass

    async def commit(self) -> None:
        pass
