"""Journals a step's waits, but only those that last: most calls get their turn at once."""

import asyncio

from stretto.core.activity import Activity
from stretto.core.events import Journal, PauseReason, StepPaused, StepResumed

LASTING_SECONDS = 0.02

_REASONS: dict[Activity, PauseReason] = {
    Activity.QUEUED: "queue",
    Activity.ASKING: "person",
    Activity.BLOCKED: "peer",
}


class Pauses:
    def __init__(self, journal: Journal, key: str) -> None:
        self._journal, self._key = journal, key
        self._pending: asyncio.TimerHandle | None = None
        self._is_journaled = False

    def notice(self, wait: Activity | None) -> None:
        """The step's own wait is `wait` from here on. None if it goes on working."""
        if self._pending:
            self._pending.cancel()
        if self._is_journaled:
            self._journal.append(StepResumed(key=self._key))
        self._pending, self._is_journaled = None, False
        if wait:
            paused = StepPaused(key=self._key, reason=_REASONS[wait])
            self._pending = asyncio.get_running_loop().call_later(
                LASTING_SECONDS, self._record, paused
            )

    def _record(self, paused: StepPaused) -> None:
        self._journal.append(paused)
        self._is_journaled = True
