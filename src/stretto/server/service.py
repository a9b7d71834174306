"""What a server does with runs, whichever way the request came."""

import asyncio
import os
from collections.abc import Iterator, Sequence
from contextlib import AsyncExitStack, contextmanager, suppress
from typing import Self

from stretto.coordination.answers import checked
from stretto.core import RunRefused, Status, UsageError
from stretto.core.concurrency import cancel_and_wait
from stretto.core.values import canonical, digest
from stretto.runtime import new_run_id
from stretto.runtime.submitting import Workers
from stretto.server.errors import Conflict, NotFound
from stretto.server.fleet_runner import FleetRunner
from stretto.server.note import Note
from stretto.server.offer import Offer, by_name
from stretto.server.resuming import Resumer
from stretto.server.run_queue import MAX_QUEUED, MAX_RUNS
from stretto.server.runner import Job, Runner
from stretto.store.records import RunRecord
from stretto.store.store import Store

UNFINISHED = (Status.RUNNING, Status.WAITING, Status.INTERRUPTED)
CANCEL_SECONDS = 10
# A run reads as ended a moment before its task has let go of it.
ENDING_SECONDS = 1
_CHANGES = "changes"


class Service:
    """Starts the offered teams, and shows, cancels and answers the runs of every process.

    Given a `fleet`, it submits every run that it starts or resumes, and does none itself.
    """

    def __init__(
        self,
        offers: Sequence[Offer],
        store: str | os.PathLike[str] | None = None,
        *,
        max_runs: int = MAX_RUNS,
        max_queued: int = MAX_QUEUED,
        fleet: Workers | None = None,
    ) -> None:
        for offer in offers:
            offer.require_no_paths()
        self.offers = by_name(offers)
        self.store = Store(store)
        """A connection of its own, so that readers never queue with the runs' writes."""
        self._runner = Runner(self.store.address, (o.model for o in offers), max_runs, max_queued)
        self._fleet = fleet and FleetRunner(self.store, fleet)
        self._resumer = Resumer(offers, self.store, self._runner)

    async def __aenter__(self) -> Self:
        async with AsyncExitStack() as closing:
            await closing.enter_async_context(self.store)
            if self._fleet:
                await closing.enter_async_context(self._fleet)
            else:
                await closing.enter_async_context(self._runner)
                await self._resumer.go_on_with_own()  # First, so that they keep their places.
                resuming = asyncio.create_task(self._resumer.keep_going())
                closing.push_async_callback(cancel_and_wait, {resuming})
            self._closing = closing.pop_all()
        return self

    async def __aexit__(self, *_: object) -> None:
        await self._closing.aclose()

    @property
    def queue_length(self) -> int:
        """How many accepted runs wait for a slot."""
        return len(self._runner.queue.waiting)

    def is_queued(self, record: RunRecord) -> bool:
        """Such a run's status is running."""
        return record.is_queued or record.id in self._runner.queue.waiting

    @contextmanager
    def watch(self) -> Iterator[asyncio.Event]:
        """An event that is set when the store may have changed. Clear it, then read, then wait."""
        with self.store.signals.watch(_CHANGES) as changed:
            yield changed

    async def run(self, run_id: str) -> RunRecord:
        try:
            return await self.store.run(run_id)
        except UsageError:
            raise NotFound(f"There is no run {run_id!r:.220}.") from None

    async def start(self, team: str, given: object, key: str | None) -> tuple[RunRecord, bool]:
        """The run, and whether it is new. With a `key`, a repeated request gives the same run."""
        if not (offer := self.offers.get(team)):
            offered = ", ".join(self.offers) or "none. Name some: stretto serve TEAM"
            raise NotFound(f"This server has no team {team!r:.80}. Its teams: {offered}")
        value = await asyncio.to_thread(offer.read, given)
        request = digest(offer.note.origin, canonical(given))
        # The key makes the id, so the store's rule of one run for an id holds across processes.
        run_id = new_run_id() if key is None else f"api-{digest(key)[:16]}"
        job = Job(run_id, offer, value, offer.note.marked(request=request))
        async with self.store.signals.turn(run_id):
            with suppress(NotFound):
                return await self._repeated(job), False
            try:
                await self._submit(job)
            except RunRefused:  # Another server took the same key meanwhile.
                return await self._repeated(job), False
        return await self.run(run_id), True

    async def resume(self, run_id: str) -> RunRecord:
        """Continue a run that was stopped, or retry what failed in it."""
        record = await self.run(run_id)
        if record.status is Status.OK:
            return record
        if (ending := self._runner.tasks.get(run_id)) and record.status is not Status.RUNNING:
            await asyncio.wait([ending], timeout=ENDING_SECONDS)
        await self._submit(await self._resumer.job(record))
        return await self.run(run_id)

    async def rerun(self, run_id: str, *, reuse: bool = True) -> RunRecord:
        """Start a new run on the same input. It may reuse each answer to an unchanged request."""
        job = await self._resumer.job(await self.run(run_id))
        note = job.offer.note.marked(reuse=run_id if reuse else None)
        await self._submit(again := Job(new_run_id(), job.offer, job.value, note))
        return await self.run(again.run_id)

    async def cancel(self, run_id: str) -> RunRecord:
        """Stop a run of any process. One that has not stopped in time is given as running."""
        await self.run(run_id)
        with suppress(TimeoutError):
            await asyncio.wait_for(self.store.cancel(run_id), CANCEL_SECONDS)
        if self._fleet:
            await self._fleet.wake(run_id)
        self.store.signals.notify(_CHANGES)
        return await self.run(run_id)

    async def answer(self, run_id: str, question_id: str, value: object) -> RunRecord:
        """Record an answer. A waiting run then goes on here, unless there is an obstacle."""
        store = self.store
        await self.run(run_id)
        with _refused_as(NotFound):
            asked = await store.call(store.questions.get, run_id, question_id)
        with _refused_as(Conflict):
            await store.call(store.questions.require_open, run_id, question_id)
        text = checked(asked.question, value)
        with _refused_as(Conflict):
            await store.answer(run_id, question_id, text)
        store.signals.notify(_CHANGES)
        if self._fleet:
            await self._fleet.wake(run_id)
        elif not self.obstacle(record := await self.run(run_id)):
            await self._resumer.go_on(record)
        return await self.run(run_id)

    def obstacle(self, record: RunRecord) -> str | None:
        """Why this server cannot resume or re-run that run, and what can."""
        return self._resumer.obstacle(record)

    async def _submit(self, job: Job) -> None:
        await (self._fleet or self._runner).submit(job)

    async def _repeated(self, job: Job) -> RunRecord:
        record = await self.run(job.run_id)
        if (note := Note.read(record.launch)) and note.origin == job.note.origin:
            if note.request == job.note.request:
                return record
            # A resume on the command line leaves a note without the request.
            if canonical(await self._resumer.input(record.id, job.offer)) == canonical(job.value):
                return record
        raise Conflict(
            f"This idempotency key started run {record.id}, with another team or input. "
            "Choose a new key."
        )


@contextmanager
def _refused_as(refusal: type[UsageError]) -> Iterator[None]:
    try:
        yield
    except UsageError as error:
        raise refusal(str(error)) from None
