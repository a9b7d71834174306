"""Hands runs to a fleet and waits for them. Everything but their ids goes through the store."""

import asyncio
import logging
from collections.abc import Awaitable, Callable
from contextlib import suppress
from typing import Protocol, TypeVar

from stretto.core import Status, StoreError, StrettoError, UsageError
from stretto.core.concurrency import cancel_and_wait
from stretto.store.fleet import Standing, Submission, Submissions
from stretto.store.location import IN_MEMORY
from stretto.store.records import NewRun
from stretto.store.store import Store

T = TypeVar("T")

POLL_SECONDS = 0.1
FAILED_READS = 5

log = logging.getLogger("stretto")


class FleetError(StrettoError):
    """Temporal cannot be reached, or refuses the request."""


class Line(Protocol):
    """A connection to a fleet. It raises `FleetError`."""

    async def wake(self, standing: Standing) -> None:
        """Have a worker look at the run."""

    async def restore(self, standing: Standing) -> None:
        """The same, but only if the fleet does not know of the run."""

    async def announce(self, queue: str, ticket: str, priority: int | None) -> None:
        """Have a worker of `queue` make a placed agent's call, unless one is making it."""


class Workers(Protocol):
    """What a runtime needs of a `stretto.cluster.Fleet`."""

    @property
    def namespace(self) -> str: ...
    @property
    def queue(self) -> str: ...
    @property
    def priority(self) -> int | None: ...

    async def _connect(self, store_id: str) -> Line: ...


async def riding_out(read: Callable[[], Awaitable[T | None]]) -> T:
    """Repeat a read, which first waits for the store, until it gives something.

    An error that keeps coming although the store answers is no outage, and is raised.
    """
    failures = 0
    while True:
        try:
            if (found := await read()) is not None:
                return found
        except StoreError:
            if (failures := failures + 1) == FAILED_READS:
                raise
        await asyncio.sleep(POLL_SECONDS)


class Submitter:
    """Needs an open store. It connects to the fleet on first use."""

    def __init__(self, store: Store, fleet: Workers) -> None:
        if store.place == IN_MEMORY:
            raise UsageError("A fleet needs a store that its workers can open, not one in memory.")
        self.fleet, self._store = fleet, store
        self._submissions = Submissions(store.db, store.run_table)
        self._line: Line | None = None
        self._connecting = asyncio.Lock()
        self._waiters: dict[asyncio.Future[None], str] = {}
        self._watching: asyncio.Task[None] | None = None

    async def close(self) -> None:
        if self._watching:
            await cancel_and_wait({self._watching})

    async def connect(self) -> Line:
        async with self._connecting:
            if not self._line:
                store_id = await self._store.call(self._submissions.identity)
                self._line = await self.fleet._connect(store_id)
            return self._line

    async def submit(self, run: NewRun, submission: Submission) -> None:
        """Start the run on the fleet, resume it there, or leave it be if it is under way."""
        await self.connect()  # First, so that a wrong address leaves no run behind.
        if standing := await self._store.call(self._submissions.submit, run, submission):
            await self._tell_or_leave(standing)

    async def wake(self, run_id: str) -> None:
        """Call it after an answer or a cancellation is stored. It ignores a run of no fleet."""
        if standing := await self._store.call(self._submissions.standing, run_id):
            await self._tell_or_leave(standing)

    async def cancel(self, run_id: str) -> Status:
        record = await self._store.cancel(run_id)
        await self.wake(run_id)
        return record.status

    async def wait(self, run_id: str) -> None:
        """Until the run has ended or needs an answer, through any outage of the store."""
        rested: asyncio.Future[None] = asyncio.Future()
        self._waiters[rested] = run_id
        if not self._watching or self._watching.done():
            self._watching = asyncio.create_task(self._watch())
        try:
            await rested
        finally:
            del self._waiters[rested]

    async def relay(self) -> None:
        """Tell the fleet what others have only stored, because they crashed or have no line."""
        for standing in await self._store.call(self._submissions.untold, self.fleet.queue):
            if standing.submission.namespace == self.fleet.namespace:
                await self._tell(standing)

    async def restore(self) -> None:
        """Give the fleet back the runs of this queue that it has lost."""
        line = await self.connect()
        for standing in await self._store.call(self._submissions.unended, self.fleet.queue):
            if standing.submission.namespace == self.fleet.namespace:
                await line.restore(standing)

    async def _tell(self, standing: Standing) -> None:
        await (await self.connect()).wake(standing)
        await self._store.call(self._submissions.told, standing)

    async def _tell_or_leave(self, standing: Standing) -> None:
        if standing.submission.namespace != self.fleet.namespace:
            return  # Its own workers will find the change.
        try:
            with suppress(StoreError):  # Then a worker tells it once more.
                await self._tell(standing)
        except FleetError as error:
            log.warning("%s Run %s is stored, and a worker will find it.", error, standing.run_id)

    async def _watch(self) -> None:
        """One query serves all who wait."""
        is_down = False
        while waiters := dict(self._waiters):
            try:
                resting = await self._store.call(self._submissions.at_rest, [*waiters.values()])
            except StoreError as error:
                if not is_down:
                    log.warning("%s Waiting for it to come back.", error)
                is_down, resting = True, set()
            else:
                is_down = False
            for rested, run_id in waiters.items():
                if run_id in resting and not rested.done():
                    rested.set_result(None)
            await asyncio.sleep(POLL_SECONDS)
