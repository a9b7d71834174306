"""Acts when no step of a run can progress: parks the run, or reports its deadlock."""

from __future__ import annotations

import asyncio
import time
from typing import TYPE_CHECKING

from stretto.core.activity import Activity
from stretto.core.cutoff import CancelScope
from stretto.core.outcome import Status

if TYPE_CHECKING:
    from stretto.core.scope import Scope
    from stretto.core.shared import RunState

# A wake-up passes through several turns of the event loop, however slow those are.
SETTLING_TURNS = 25
SETTLING_SECONDS = 0.05
# Beside the steps that it runs in tasks of its own, a function may be doing work that we cannot
# see. Parking early only repeats that work, but a false deadlock would fail the run.
UNSEEN_WORK_SECONDS = {Activity.ASKING: 1.0, Activity.BLOCKED: 60.0}
MAX_WAITS_SHOWN = 10


class IdleDetector:
    """Sits in the run's own seat, so it hears of every change in the run's activity."""

    def __init__(self, run: RunState, unattended: asyncio.Event | None) -> None:
        """The run parks only once `unattended` is set: until then, someone is being prompted."""
        self.waits: dict[Scope, tuple[str, CancelScope]] = {}
        self.asking_seconds = 0.0
        self._asking_since: float | None = None
        self._run, self._unattended = run, unattended
        self._settling: asyncio.Task[None] | None = None

    def notice(self, activity: Activity) -> None:
        if self._asking_since is not None:
            self.asking_seconds += time.monotonic() - self._asking_since
        self._asking_since = time.monotonic() if activity is Activity.ASKING else None
        for clock in (self._run.meter, self._run.cutoff):
            clock.pause() if activity is Activity.ASKING else clock.resume()
        if self._settling:
            self._settling.cancel()
        self._settling = asyncio.create_task(self._settle(activity)) if activity.is_idle else None

    async def regain(self) -> None:
        pass

    async def _settle(self, activity: Activity) -> None:
        for _ in range(SETTLING_TURNS):
            await asyncio.sleep(SETTLING_SECONDS / SETTLING_TURNS)
        if any(scope.is_adrift for waiter in self.waits for scope in waiter.lineage()):
            await asyncio.sleep(UNSEEN_WORK_SECONDS[activity])
        if self._run.effects.on_standstill():
            return
        if activity is Activity.BLOCKED:
            self._break_deadlock()
            return
        if self._unattended:
            await self._unattended.wait()
        self._run.halt(Status.WAITING, "the run is waiting for a person")

    def _break_deadlock(self) -> None:
        waits = sorted(what for what, _ in self.waits.values())
        more = f"; and {len(waits) - MAX_WAITS_SHOWN} more" if len(waits) > MAX_WAITS_SHOWN else ""
        for _, wait in self.waits.values():
            wait.trip(f"deadlock: {'; '.join(waits[:MAX_WAITS_SHOWN])}{more}")
