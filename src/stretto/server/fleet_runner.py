"""Hands a server's runs to a fleet, whose workers finish them whatever becomes of the server."""

import asyncio
from typing import Self

from stretto.core import Status
from stretto.runtime.order import Order
from stretto.runtime.submitting import Submitter, Workers
from stretto.server.runner import Job
from stretto.store.fleet import Submissions
from stretto.store.runs import RunningAlready
from stretto.store.store import Store


class FleetRunner:
    """Enter it once its store is open."""

    def __init__(self, store: Store, fleet: Workers) -> None:
        self._store, self._fleet = store, fleet

    async def __aenter__(self) -> Self:
        self._submitter = Submitter(self._store, self._fleet)
        self._submissions = Submissions(self._store.db, self._store.run_table)
        await self._submitter.connect()  # A wrong address stops the server at start-up.
        return self

    async def __aexit__(self, *_: object) -> None:
        await self._submitter.close()

    async def submit(self, job: Job) -> None:
        """Returns once the run is in the store, where workers find it even if Temporal is down."""
        standing = await self._store.call(self._submissions.standing, job.run_id)
        if standing and (job.cause == "start" or standing.status is Status.RUNNING):
            raise RunningAlready(f"Run {job.run_id} is running already. Wait for it, or cancel it.")
        offer, note = job.offer, job.note.model_dump_json()
        budget = await asyncio.to_thread(offer.budget, job.value)
        order = Order(offer.flow, job.value, job.run_id, budget, job.note.reuse, launch=note)
        await order.submit(self._store, self._submitter, offer.name)

    async def wake(self, run_id: str) -> None:
        """Call it after an answer or a cancellation."""
        await self._submitter.wake(run_id)
