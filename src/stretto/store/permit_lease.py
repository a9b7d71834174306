"""Keeps a process's permits alive, and stops the runs whose permits it could not keep."""

import asyncio
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass

from stretto.core import Status, StoreError
from stretto.core.shared import RunState
from stretto.store.store import Store

RENEW_SECONDS = 1.0
# Shorter than the lease, so that a holder has stopped before anyone can take its place.
TRUSTED_SECONDS = 6.0
CHECK_SECONDS = 0.25


@dataclass(eq=False)
class Holding:
    run: RunState
    confirmed: float
    """By `time.monotonic`: when the store was last asked to keep it, and did."""

    def has_lapsed(self) -> bool:
        return time.monotonic() - self.confirmed > TRUSTED_SECONDS


class PermitLease:
    """Renews from a thread, because a step may block the event loop while its calls go on."""

    def __init__(self, store: Store, holder: str, is_needed: Callable[[], bool]) -> None:
        self.holdings: set[Holding] = set()
        self.paused_until: dict[str, float] = {}
        """By `time.monotonic`. Each renewal brings the other processes' pauses along."""
        self.pauses_to_tell: dict[str, float] = {}
        self._store, self._holder, self._is_needed = store, holder, is_needed
        self._ended, self._due = False, threading.Event()

    def renew_soon(self) -> None:
        self._due.set()

    async def keep(self) -> None:
        """Until it is cancelled."""
        renewing = threading.Thread(
            target=lambda: asyncio.run(self._renew_until_ended()),
            name="stretto-permits",
            daemon=True,
        )
        renewing.start()
        try:
            while True:
                await asyncio.sleep(CHECK_SECONDS)
                self._stop_the_lapsed()
        finally:
            self._ended = True
            self._due.set()
            await asyncio.to_thread(renewing.join)

    def _stop_the_lapsed(self) -> None:
        for holding in filter(Holding.has_lapsed, self.holdings):
            reason = (
                "This worker lost its places under the fleet's limits, because it did not reach "
                f"the store for {TRUSTED_SECONDS:g} s."
            )
            holding.run.error = holding.run.error or StoreError(reason)
            holding.run.halt(Status.CANCELLED, reason)

    async def _renew_until_ended(self) -> None:
        while not self._ended:
            with suppress(StoreError):
                await self._renew()
                await self._exchange_pauses()
            self._due.wait(RENEW_SECONDS)  # This thread's loop has nothing else to do.
            self._due.clear()

    async def _renew(self) -> None:
        if self._is_needed():
            holdings, asked = self.holdings.copy(), time.monotonic()
            await self._store.call(self._store.permits.renew, self._holder)
            for holding in holdings:
                if not holding.has_lapsed():
                    holding.confirmed = asked

    async def _exchange_pauses(self) -> None:
        store = self._store
        while self.pauses_to_tell:
            name, until = self.pauses_to_tell.popitem()
            await store.call(store.permits.pause, name, until - time.monotonic())
        pauses = await store.call(store.permits.pauses)
        self.paused_until = {name: time.monotonic() + left for name, left in pauses.items()}
