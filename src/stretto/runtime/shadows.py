"""The shadow runs that a runtime has under way."""

import asyncio
import contextvars
import logging
from collections.abc import Awaitable, Callable

from stretto.core import StrettoError
from stretto.core.concurrency import cancel_and_wait
from stretto.core.scope import ShadowJob

DRAIN_SECONDS = 10.0
MAX_AT_ONCE = 8
MAX_PENDING = 1000

log = logging.getLogger("stretto")


class Shadows:
    def __init__(self, run: Callable[[ShadowJob], Awaitable[object]]) -> None:
        self.pending: set[asyncio.Task[None]] = set()
        self._run = run
        self._turn = asyncio.Semaphore(MAX_AT_ONCE)

    def start(self, job: ShadowJob) -> None:
        if len(self.pending) >= MAX_PENDING:
            log.warning("The shadow %s is left out: %d are waiting.", job.run_id, MAX_PENDING)
            return
        # An empty context, so that nothing ties it to the step that it shadows.
        task = asyncio.create_task(self._follow(job), context=contextvars.Context())
        self.pending.add(task)
        task.add_done_callback(self.pending.discard)

    async def drain(self, seconds: float) -> None:
        try:
            if self.pending:
                await asyncio.wait(self.pending, timeout=seconds)
        finally:
            await cancel_and_wait(set(self.pending))

    async def _follow(self, job: ShadowJob) -> None:
        try:
            async with self._turn:
                await self._run(job)
        except StrettoError as error:
            log.info("The shadow %s did not run: %s", job.run_id, error)
