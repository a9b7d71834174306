"""Asks the store for permits on behalf of all of a process's tasks, however many wait."""

import asyncio
import bisect
import itertools
import secrets
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Self

from stretto.core import StoreError
from stretto.core.permits import Limit, Permit
from stretto.core.scope import cancel_and_wait, current_scope
from stretto.core.shared import RunState
from stretto.store.permit_lease import Holding, PermitLease
from stretto.store.permits import Claim
from stretto.store.store import Store

POLL_SECONDS = 0.05
RATE_POLL_SECONDS = 0.25
RETRY_SECONDS = 0.5
# However much happens in the process, the store gets this long between two requests.
REST_SECONDS = 0.005
MOST_AT_A_TIME = 256


@dataclass(eq=False)
class _Waiter:
    run: RunState
    limits: Sequence[Limit]
    priority: float
    tokens: int
    is_patient: bool
    given: asyncio.Future["_Permit | None"] = field(default_factory=asyncio.Future)


@dataclass(eq=False)
class _Line:
    """This process's part in one limit."""

    limit: Limit
    waiters: list[_Waiter] = field(default_factory=list)
    in_use: int = 0
    used: dict[str, int | None] = field(default_factory=dict)
    has_news: bool = False

    def front(self) -> list[_Waiter]:
        """Only the most urgent, or the rest would pass other processes' tasks with them."""
        first = self.waiters[:MOST_AT_A_TIME]
        return list(itertools.takewhile(lambda w: w.priority == first[0].priority, first))


@dataclass
class _Permit:
    limit: Limit
    release: Callable[..., None]
    give_back: Callable[[], None]
    """For one that was never used."""


Gains = dict[Limit, dict[str, _Waiter]]
"""By the id of each new permit: the waiter that it was asked for."""


class Broker:
    def __init__(self, store: Store) -> None:
        self._store, self._holder = store, secrets.token_hex(8)
        self._lines: dict[Limit, _Line] = {}
        self._news = asyncio.Event()
        self._lease = PermitLease(store, self._holder, self._is_in_use)

    async def __aenter__(self) -> Self:
        self._tasks = {asyncio.create_task(work) for work in (self._deal(), self._lease.keep())}
        return self

    async def __aexit__(self, *_: object) -> None:
        await cancel_and_wait(self._tasks)
        if self._lines:
            with suppress(StoreError):  # The lease ends by itself too.
                await self._store.call(self._store.permits.leave, self._holder)

    async def take(
        self, limits: Sequence[Limit], *, priority: float = 0, tokens: int = 0
    ) -> Permit:
        permit = await self._wait(_Waiter(current_scope().run, limits, priority, tokens, True))
        assert permit is not None
        return permit

    async def take_if_free(self, limits: Sequence[Limit], *, priority: float) -> Permit | None:
        return await self._wait(_Waiter(current_scope().run, limits, priority, 0, False))

    def pause(self, name: str, seconds: float) -> None:
        untold = self._lease.pauses_to_tell
        untold[name] = max(untold.get(name, 0), time.monotonic() + seconds)
        self._lease.renew_soon()

    def pause_left(self, name: str) -> float:
        return max(self._lease.paused_until.get(name, 0) - time.monotonic(), 0)

    def _is_in_use(self) -> bool:
        return any(line.in_use or line.waiters for line in self._lines.copy().values())

    async def _wait(self, waiter: _Waiter) -> _Permit | None:
        for limit in waiter.limits:
            line = self._lines.setdefault(limit, _Line(limit))
            bisect.insort(line.waiters, waiter, key=lambda queued: -queued.priority)
            if line.waiters[0] is waiter or not waiter.is_patient:
                self._tell(line)
        try:
            return await waiter.given
        except asyncio.CancelledError:
            if waiter.given.cancelled():
                self._dismiss(waiter)
            elif permit := waiter.given.result():
                permit.give_back()
            raise

    def _dismiss(self, waiter: _Waiter) -> None:
        for limit in waiter.limits:
            line = self._lines[limit]
            line.waiters.remove(waiter)
            if not line.waiters or line.waiters[0].priority != waiter.priority:
                self._tell(line)

    def _tell(self, line: _Line) -> None:
        line.has_news = True
        self._news.set()

    async def _deal(self) -> None:
        while True:
            waiting = [line.limit for line in self._lines.values() if line.waiters]
            polls = (POLL_SECONDS if limit.at_once else RATE_POLL_SECONDS for limit in waiting)
            with suppress(TimeoutError):
                async with asyncio.timeout(min(polls, default=None)):
                    await self._news.wait()
            self._news.clear()
            lines = [line for line in self._lines.values() if line.waiters or line.has_news]
            try:
                await self._exchange(lines)
                await asyncio.sleep(REST_SECONDS)
            except StoreError:  # Waiters go on waiting, and what they hold is stated again.
                for line in lines:
                    self._tell(line)
                await asyncio.sleep(RETRY_SECONDS)

    async def _exchange(self, lines: list[_Line]) -> None:
        fronts, claims, asked = [line.front() for line in lines], [], time.monotonic()
        hasty = [waiter for line in lines for waiter in line.waiters if not waiter.is_patient]
        for line, front in zip(lines, fronts, strict=True):
            sizes, priority = [waiter.tokens for waiter in front], front[0].priority if front else 0
            claims.append(Claim(line.limit, line.in_use, sizes, priority, dict(line.used)))
            line.has_news = False
        gains = await self._store.call(self._store.permits.settle, self._holder, claims)

        gained: Gains = {}
        for line, claim, front, ids in zip(lines, claims, fronts, gains, strict=True):
            for id in claim.used:
                del line.used[id]
            gained[line.limit] = dict(zip(ids, front, strict=False))
        waiters = dict.fromkeys(itertools.chain(*fronts, hasty))
        for waiter in sorted(waiters, key=lambda waiter: -waiter.priority):
            # Nothing is certain after so long: the store was slow, or this process was frozen.
            if not (waiter.given.done() or Holding(waiter.run, asked).has_lapsed()):
                self._serve(waiter, gained, asked)
        for limit, spare in gained.items():
            for id, waiter in spare.items():
                self._issue(self._lines[limit], id, Holding(waiter.run, asked)).give_back()

    def _serve(self, waiter: _Waiter, gained: Gains, asked: float) -> None:
        permit = None
        # Places are all alike, but a permit under a rate has one request's size.
        fitting = (
            (limit, id)
            for limit in waiter.limits
            for id, meant_for in gained.get(limit, {}).items()
            if limit.at_once or meant_for is waiter
        )
        if found := next(fitting, None):
            limit, id = found
            del gained[limit][id]
            permit = self._issue(self._lines[limit], id, Holding(waiter.run, asked))
        if permit or not waiter.is_patient:
            waiter.given.set_result(permit)
            self._dismiss(waiter)

    def _issue(self, line: _Line, id: str, holding: Holding) -> _Permit:
        def vacate(_tokens: int | None = None) -> None:
            line.in_use -= 1
            self._lease.holdings.remove(holding)
            self._tell(line)

        def correct(tokens: int | None) -> None:
            line.used[id] = tokens
            self._tell(line)

        def report(tokens: int | None = None) -> None:
            if tokens is not None and line.limit.tokens_per_minute:
                correct(tokens)

        if not line.limit.at_once:
            return _Permit(line.limit, report, lambda: correct(None))
        line.in_use += 1
        self._lease.holdings.add(holding)
        return _Permit(line.limit, vacate, vacate)
