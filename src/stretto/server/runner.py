"""The runs that a server has under way, each on the runtime of its team's model."""

import asyncio
import contextvars
import logging
from collections.abc import Iterable
from contextlib import AsyncExitStack
from dataclasses import dataclass
from typing import Any, Literal, Self

from stretto.core import Result, RunRefused, Status, Step, StrettoError
from stretto.core.concurrency import cancel_and_wait
from stretto.core.run import Attempt
from stretto.models.protocol import ModelSource
from stretto.runtime import Runtime
from stretto.server.errors import Busy
from stretto.server.note import Note
from stretto.server.offer import Offer
from stretto.server.run_queue import RunQueue
from stretto.store.runs import RunningAlready

log = logging.getLogger("stretto")


@dataclass(frozen=True)
class Job:
    run_id: str
    offer: Offer
    value: Any
    note: Note
    cause: Literal["start", "resume", "unasked"] = "start"
    """Unasked, the server goes on with a run that it has accepted, so the queue always has room."""


class Runner:
    def __init__(self, store: str, models: Iterable[ModelSource], slots: int, queued: int) -> None:
        self.queue = RunQueue(slots)
        self.tasks: dict[str, asyncio.Task[None]] = {}
        self.broken: set[str] = set()
        """The runs that an error has stopped. Only a request continues one, so that none loops."""
        self._room = slots + queued
        self._runtimes = {m: Runtime(store=store, model=m, drain_seconds=0) for m in set(models)}

    async def __aenter__(self) -> Self:
        async with AsyncExitStack() as closing:
            for runtime in self._runtimes.values():
                await closing.enter_async_context(runtime)
            self._closing = closing.pop_all()
        return self

    async def __aexit__(self, *_: object) -> None:
        self.queue.is_suspended = True
        async with self._closing:
            await cancel_and_wait(set(self.tasks.values()))

    async def submit(self, job: Job) -> None:
        """Returns once the run is in the store, from where a restarted server would take it up."""
        if job.run_id in self.tasks:
            raise RunningAlready(f"Run {job.run_id} is running already. Wait for it, or cancel it.")
        if job.cause != "unasked" and len(self.tasks) >= self._room:
            raise Busy(f"The server has {self._room} runs under way or queued. Try again shortly.")
        accepted: asyncio.Future[None] = asyncio.Future()
        # An empty context, so that the run keeps nothing of the request that started it.
        task = asyncio.create_task(self._follow(job, accepted), context=contextvars.Context())
        self.tasks[job.run_id] = task
        await asyncio.shield(accepted)

    def give_up(self, run_id: str, error: Exception) -> None:
        self.broken.add(run_id)
        unforeseen = None if isinstance(error, StrettoError) else error
        log.error("Run %s cannot go on: %s", run_id, error, exc_info=unforeseen)

    async def _follow(self, job: Job, accepted: asyncio.Future[None]) -> None:
        def accept() -> None:
            if not accepted.done():
                self.broken.discard(job.run_id)
                accepted.set_result(None)

        async def drive(flow: Step[Any, Any], value: Any, sitting: Attempt) -> Result[Any]:
            # A run that is answered while it parks comes here again.
            end, cause = sitting.history.end, "unasked" if accepted.done() else job.cause
            if end and cause == "start":
                raise RunRefused(f"Run {job.run_id} exists already.")
            if end and cause == "unasked" and end.status is not Status.WAITING:
                # It was cancelled, or finished elsewhere, since the server saw it unfinished.
                return Result(job.run_id, end.status, list(end.problems), sitting.history.usage)
            return await self.queue.drive(accept, flow, value, sitting)

        offer, note = job.offer, job.note
        try:
            budget = await asyncio.to_thread(offer.budget, job.value)
            await self._runtimes[offer.model]._launch(
                *(offer.flow, job.value, job.run_id, budget, note.reuse, note.model_dump_json()),
                driver=drive,
            )
        except Exception as error:  # noqa: BLE001 - it goes to the caller, or to the log
            if accepted.done():
                self.give_up(job.run_id, error)
            else:
                accepted.set_exception(error)
        else:
            accept()  # It had ended, so there was nothing to drive.
        finally:
            del self.tasks[job.run_id]
            accepted.cancel()
