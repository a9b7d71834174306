"""Runs that start together share one transaction, as their events do."""

import asyncio
from collections.abc import Awaitable, Callable, Sequence

from stretto.store.faults import Unavailable
from stretto.store.records import Lease, NewRun

_Claim = tuple[NewRun, asyncio.Future[Lease | None]]


class Claims:
    def __init__(
        self, claim: Callable[[Sequence[NewRun]], Awaitable[list[Lease | None]]], *, shared: bool
    ) -> None:
        """`claim` is all or nothing. Unless `shared`, it is given one run at a time."""
        self._claim, self._is_shared = claim, shared
        self._waiting: list[_Claim] = []
        self._tasks: set[asyncio.Task[None]] = set()

    def make(self, run: NewRun) -> asyncio.Future[Lease | None]:
        if not (self._waiting and self._is_shared):
            self._waiting = []
            self._tasks.add(task := asyncio.create_task(self._settle(self._waiting)))
            task.add_done_callback(self._tasks.discard)
        self._waiting.append((run, outcome := asyncio.get_running_loop().create_future()))
        return outcome

    async def _settle(self, claims: list[_Claim]) -> None:
        if claims is self._waiting:
            self._waiting = []
        try:
            leases = await self._claim([run for run, _ in claims])
            for (_, outcome), lease in zip(claims, leases, strict=True):
                outcome.set_result(lease)
        except Exception as error:  # noqa: BLE001 - whoever made the claim gets it
            if len(claims) == 1 or isinstance(error, Unavailable):
                for _, outcome in claims:
                    outcome.set_exception(error)
            else:  # Alone, each run finds out whether the refusal was its own.
                await asyncio.gather(*(self._settle([claim]) for claim in claims))
        finally:
            for _, outcome in claims:
                outcome.cancel()  # If this task was cancelled, as when its event loop ends.
