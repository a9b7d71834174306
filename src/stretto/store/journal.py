"""Group commit: runs that start together, or write events together, share one transaction."""

import asyncio
from collections.abc import Awaitable, Callable, Sequence

from stretto.core import StoreError
from stretto.core.journal import Event
from stretto.store.database import OutcomeUnknown, Unavailable
from stretto.store.records import Lease, NewRun, Writes

# How long an event that no step waits for, such as a step's start, may stay in memory.
LINGER_SECONDS = 0.05

_Batch = dict["RunJournal", list[Event]]

_Claim = tuple[NewRun, asyncio.Future[Lease | None]]


class GroupCommit:
    def __init__(
        self, write: Callable[[Writes], Awaitable[None]], write_at_once: Callable[[Writes], bool]
    ) -> None:
        """`write_at_once` gives False, and writes nothing, if it would have to wait or fail."""
        self._write, self._write_at_once = write, write_at_once
        self._pending: _Batch = {}
        self._waiters: list[asyncio.Future[None]] = []
        self._is_lingering = False
        self._writer: asyncio.Task[None] | None = None

    def add(self, journal: "RunJournal", event: Event) -> None:
        self._pending.setdefault(journal, []).append(event)
        if not self._is_lingering:
            self._is_lingering = True
            asyncio.get_running_loop().call_later(LINGER_SECONDS, self._stop_lingering)

    async def commit(self) -> None:
        batch = self._pending
        await asyncio.sleep(0)  # Every step that is ready to end joins the batch.
        if self._writer or (batch is self._pending and not self._flush()):
            await self._leave_to_writer()

    def _stop_lingering(self) -> None:
        self._is_lingering = False
        if self._writer or not self._flush():
            self._leave_to_writer()

    def _flush(self) -> bool:
        try:
            if (writes := _writes_of(self._pending)) and not self._write_at_once(writes):
                return False
        except BaseException:  # Such as a second Ctrl-C, which may have come after the commit.
            for journal in self._pending:
                journal.error = OutcomeUnknown("A write to the store was interrupted.")
            raise
        self._pending = {}
        return True

    def _leave_to_writer(self) -> asyncio.Future[None]:
        self._waiters.append(waiter := asyncio.get_running_loop().create_future())
        self._writer = self._writer or asyncio.create_task(self._drain())
        return waiter

    async def _drain(self) -> None:
        try:
            while self._waiters:
                waiters, self._waiters = self._waiters, []
                if not self._flush():
                    batch, self._pending = self._pending, {}
                    await self._write_batch(batch)
                for waiter in waiters:
                    if not waiter.done():
                        waiter.set_result(None)
        finally:
            self._writer = None

    async def _write_batch(self, batch: _Batch) -> None:
        try:
            if writes := _writes_of(batch):
                await self._write(writes)
        except StoreError as error:
            for journal, events in batch.items():
                if len(batch) == 1 or isinstance(error, Unavailable):
                    journal.error = journal.error or error
                else:  # Alone, each run finds out whether the bad write was its own.
                    await self._write_batch({journal: events})


def _writes_of(batch: _Batch) -> Writes:
    return {journal.lease: events for journal, events in batch.items() if not journal.error}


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


class Claims:
    def __init__(
        self, claim: Callable[[Sequence[NewRun]], Awaitable[list[Lease | None]]], *, shared: bool
    ) -> None:
        """`claim` is all or nothing. Unless `shared`, it is given one run at a time."""
        self._claim, self._is_shared = claim, shared
        self._waiting: list[_Claim] = []
        self._tasks: set[asyncio.Task[None]] = set()

    def make(self, run: NewRun) -> asyncio.Future[Lease | None]:
        if not (self._waiting and self._is_shared):
            self._waiting = []
            self._tasks.add(task := asyncio.create_task(self._settle(self._waiting)))
            task.add_done_callback(self._tasks.discard)
        self._waiting.append((run, outcome := asyncio.get_running_loop().create_future()))
        return outcome

    async def _settle(self, claims: list[_Claim]) -> None:
        if claims is self._waiting:
            self._waiting = []
        try:
            leases = await self._claim([run for run, _ in claims])
            for (_, outcome), lease in zip(claims, leases, strict=True):
                outcome.set_result(lease)
        except Exception as error:  # noqa: BLE001 - whoever made the claim gets it
            if len(claims) == 1 or isinstance(error, Unavailable):
                for _, outcome in claims:
                    outcome.set_exception(error)
            else:  # Alone, each run finds out whether the refusal was its own.
                await asyncio.gather(*(self._settle([claim]) for claim in claims))
        finally:
            for _, outcome in claims:
                outcome.cancel()  # If this task was cancelled, as when its event loop ends.
