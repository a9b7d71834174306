"""Bounds how many runs work at once. A run is in the store before it waits for its turn."""

import asyncio
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

from stretto.core import Problem, Result, Status, Step
from stretto.core.journal import Event, Journal, RunEnded, RunStarted
from stretto.core.run import CANCELLED_ON_REQUEST, THE_RUN, Attempt, drive

MAX_RUNS = 8
MAX_QUEUED = 100


class RunQueue:
    def __init__(self, slots: int) -> None:
        self.waiting: dict[str, asyncio.Future[None]] = {}
        """By run id, in the order of their coming."""
        self.is_suspended = False
        """Once set, nothing more is journaled, so that a stopped run is left as interrupted."""
        self._free = slots

    async def drive(
        self, accepted: Callable[[], None], flow: Step[Any, Any], value: Any, sitting: Attempt
    ) -> Result[Any]:
        """Journal the run's start, call `accepted`, and drive the run once it has a slot."""
        run_id = sitting.run_id
        sitting.history.apply(started := sitting.started)
        sitting.journal.append(started)
        await sitting.journal.commit()
        turn = self.waiting[run_id] = asyncio.Future()
        try:
            self._hand_out()
            accepted()
            await asyncio.wait([turn, sitting.cancelled], return_when=asyncio.FIRST_COMPLETED)
            if sitting.cancelled.done():
                return await _cancelled(sitting)
            return await drive(flow, value, replace(sitting, journal=_Rest(sitting.journal, self)))
        finally:
            if turn.done():
                self._free += 1
                self._hand_out()
            elif self.waiting.get(run_id) is turn:
                del self.waiting[run_id]

    def _hand_out(self) -> None:
        while self._free and self.waiting:
            self._free -= 1
            self.waiting.pop(next(iter(self.waiting))).set_result(None)


@dataclass(frozen=True)
class _Rest:
    """The journal of a run whose start has been written."""

    journal: Journal
    queue: RunQueue

    def append(self, event: Event) -> None:
        if not (self.queue.is_suspended or isinstance(event, RunStarted)):
            self.journal.append(event)

    async def commit(self) -> None:
        await self.journal.commit()


async def _cancelled(sitting: Attempt) -> Result[Any]:
    problem = Problem(THE_RUN, CANCELLED_ON_REQUEST, "cancelled")
    sitting.journal.append(RunEnded(status=Status.CANCELLED, problems=(problem,)))
    await sitting.journal.commit()
    return Result(sitting.run_id, Status.CANCELLED, [problem], sitting.history.usage)
