"""Hands runs to a fleet and waits for them. Everything but their ids goes through the store."""

import asyncio
import logging
from collections.abc import Awaitable, Callable
from contextlib import suppress
from dataclasses import dataclass
from typing import TYPE_CHECKING, TypeVar

from stretto.cluster.submissions import Submission, Submissions, SubmittedRun
from stretto.core import Result, RunRefused, StoreError, StrettoError, UsageError, cancel_and_wait
from stretto.store.location import IN_MEMORY
from stretto.store.records import NewRun
from stretto.store.store import Store

if TYPE_CHECKING:
    from stretto.cluster.temporal import TemporalClient

Out = TypeVar("Out")

POLL_SECONDS = 0.1
MAX_FAILED_READS = 5
WORKERS_CHECK = "the worker's check"
"""Stands for the step in the problem of a run that a worker refused."""

log = logging.getLogger("stretto")


class FleetError(StrettoError):
    """Temporal cannot be reached, or refuses the request."""


@dataclass(frozen=True)
class StoredQueue:
    """The queue that a run was submitted to, as far as the store alone can reach it.

    It never calls Temporal. Workers look in the store for runs that they were not told of.
    """

    namespace: str
    queue: str
    priority: int | None = None

    def client(self, store: Store) -> "FleetClient":
        return FleetClient(store, self, None)


class FleetClient:
    """Needs an open store. It connects to Temporal on first use."""

    def __init__(
        self,
        store: Store,
        queue: StoredQueue,
        connect: Callable[[str], Awaitable["TemporalClient"]] | None,
    ) -> None:
        if store.place == IN_MEMORY:
            raise UsageError("A fleet needs a store that its workers can open, not one in memory.")
        self._store, self._queue, self._connect = store, queue, connect
        self.submissions = Submissions(store)
        self._temporal: TemporalClient | None = None
        self._connecting = asyncio.Lock()
        self._waiters: dict[asyncio.Future[None], str] = {}
        self._watching: asyncio.Task[None] | None = None

    async def connect(self) -> "TemporalClient":
        assert self._connect is not None
        async with self._connecting:
            if not self._temporal:
                store_id = await self._store.call(self.submissions.identity)
                self._temporal = await self._connect(store_id)
            return self._temporal

    async def has_workers(self) -> bool:
        """True if that cannot be known, since the answer serves only a warning."""
        return not self._connect or await (await self.connect()).is_polled()

    async def close(self) -> None:
        if self._watching:
            await cancel_and_wait({self._watching})

    async def submit(self, run: NewRun, team: str, *, accept_changes: bool, retry: bool) -> None:
        """Start the run on the fleet, resume it there, or leave it be if it is under way."""
        if self._connect:
            await self.connect()  # First, so that a wrong address leaves no run behind.
        submission = Submission(team=team, accept_changes=accept_changes, **vars(self._queue))
        if submitted := await self._store.call(self.submissions.submit, run, submission, retry):
            await self._tell_or_leave(submitted)

    async def wake(self, run_id: str) -> None:
        """It ignores a run of no fleet."""
        if submitted := await self._store.call(self.submissions.find, run_id):
            await self._tell_or_leave(submitted)

    async def wait(
        self, run_id: str, read: Callable[[], Awaitable[Result[Out] | None]]
    ) -> Result[Out]:
        """It outlasts an outage of the store. An error that keeps coming is none, and is raised."""
        failures, result = 0, None
        while result is None:
            await self._until_at_rest(run_id)
            try:
                result = await read()
            except StoreError:
                if (failures := failures + 1) == MAX_FAILED_READS:
                    raise
            await asyncio.sleep(0 if result else POLL_SECONDS)
        for problem in result.problems:
            if problem.step == WORKERS_CHECK:
                raise RunRefused(problem.reason)
        return result

    async def relay(self) -> None:
        """Tell Temporal what others have only stored, because they crashed or cannot reach it."""
        for submitted in await self._store.call(self.submissions.untold, self._queue.queue):
            if self._is_in_reach(submitted):
                await self._tell(submitted)

    async def restore(self) -> None:
        """Give Temporal back the runs of this queue that it has lost."""
        temporal = await self.connect()
        for submitted in await self._store.call(self.submissions.unended, self._queue.queue):
            if self._is_in_reach(submitted):
                await temporal.restore(submitted)

    def _is_in_reach(self, submitted: SubmittedRun) -> bool:
        return bool(self._connect) and submitted.submission.namespace == self._queue.namespace

    async def _tell(self, submitted: SubmittedRun) -> None:
        await (await self.connect()).wake(submitted)
        await self._store.call(self.submissions.told, submitted)

    async def _tell_or_leave(self, submitted: SubmittedRun) -> None:
        """Whatever is left untold, the run's own workers will find."""
        try:
            with suppress(StoreError):
                if self._is_in_reach(submitted):
                    await self._tell(submitted)
        except FleetError as error:
            log.warning("%s Run %s is stored, and a worker will find it.", error, submitted.run_id)

    async def _until_at_rest(self, run_id: str) -> None:
        rested: asyncio.Future[None] = asyncio.Future()
        self._waiters[rested] = run_id
        if not self._watching or self._watching.done():
            self._watching = asyncio.create_task(self._watch())
        try:
            await rested
        finally:
            del self._waiters[rested]

    async def _watch(self) -> None:
        """One query serves all who wait."""
        is_down = False
        while waiters := dict(self._waiters):
            try:
                resting = await self._store.call(self.submissions.at_rest, [*waiters.values()])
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
