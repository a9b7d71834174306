"""Which stored runs a server may go on with, and going on with its own unasked."""

import asyncio
import shlex
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import replace
from typing import Any

from pydantic import ValidationError

from stretto.core import Schema, Status, StoreError, UsageError, explain
from stretto.server.errors import Conflict
from stretto.server.note import Note
from stretto.server.offer import Offer
from stretto.server.runner import Job, Runner
from stretto.store.records import RunRecord
from stretto.store.runs import RunningAlready
from stretto.store.store import Store

# By the clock, since a deadline that passes or a process that dies changes nothing in the store.
LOOK_AGAIN_SECONDS = 0.5
STOPPED_MIDWAY = (Status.WAITING, Status.INTERRUPTED)


class Resumer:
    def __init__(self, offers: Iterable[Offer], store: Store, runner: Runner) -> None:
        self._offers = {offer.note.origin: offer for offer in offers}
        self._prefixes = tuple(offer.note.prefix for offer in self._offers.values())
        self._store, self._runner = store, runner

    def obstacle(self, record: RunRecord) -> str | None:
        if record.shadow_of:
            return f"It is a shadow of {record.shadow_of}, and is not resumed."
        if not (note := Note.read(record.launch)):
            argument = "reuse" if record.status is Status.OK else "the same input and id"
            return (
                "A program started it, so only that program has its code. Run that again, with "
                f"{argument}={record.id!r}."
            )
        offer = self._offers.get(note.origin)
        reason = note.difference(offer.note) if offer else "its team was not named at start-up"
        if record.status is Status.OK:
            advice = f"Repeat its command, with {shlex.join(['--reuse', record.id])}"
        else:
            words = ["stretto", "resume", record.id, "--store", self._store.place]
            advice = f"Continue it with: {shlex.join(words)}"
        return reason and f"This server cannot run it, because {reason}. {advice}"

    async def job(self, record: RunRecord) -> Job:
        """What resumes the run. From then on it is this server's to finish."""
        if obstacle := self.obstacle(record):
            raise Conflict(obstacle)
        note = Note.model_validate_json(record.launch or "")
        offer, reuse = self._offers[note.origin], note.reuse
        try:
            if reuse:
                await self._store.run(reuse)
        except UsageError:  # Pruned since. Its answers are paid for again.
            reuse = None
        value = await self.input(record.id, offer)
        return Job(record.id, offer, value, note.marked(reuse=reuse), "resume")

    async def input(self, run_id: str, offer: Offer) -> Any:
        stored = await self._store.input(run_id)
        try:
            return await asyncio.to_thread(Schema[Any](offer.flow.takes).read, stored)
        except ValidationError as error:
            unfit = f"The input of run {run_id} no longer fits {offer.name}"
            raise Conflict(f"{unfit}: {explain(error)}.") from None

    async def go_on(self, record: RunRecord) -> None:
        """Resume a run that was stopped midway, even if the queue is full."""
        if record.status not in STOPPED_MIDWAY or record.id in self._runner.tasks:
            return
        try:
            await self._runner.submit(replace(await self.job(record), cause="unasked"))
        except RunningAlready:
            pass
        except Exception as error:  # noqa: BLE001 - a team's validator must stop no other run
            self._runner.give_up(record.id, error)

    async def go_on_with_own(self) -> None:
        """Those that were interrupted, have been answered, or wait on a question past its time."""
        store, unfinished = self._store, self._store.overview.unfinished
        due = [run for prefix in self._prefixes for run in await store.call(unfinished, prefix)]
        for record in sorted(due, key=lambda record: record.created):
            if record.id not in self._runner.broken:
                await self.go_on(record)

    async def keep_going(self) -> None:
        while self._offers:
            await asyncio.sleep(LOOK_AGAIN_SECONDS)
            with suppress(StoreError, UsageError):  # A fault that may pass, or a run just pruned.
                await self.go_on_with_own()
