"""Limits that hold across a fleet: concurrency, and requests and tokens per minute.

A `Broker` in each process asks the store for permits on behalf of all its tasks. It states all
that it uses and wants, never a change to that, so a lost or repeated request loses no permit.
"""

import asyncio
import bisect
import itertools
import math
import secrets
import threading
import time
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Self

from stretto.core import Status, StoreError
from stretto.core.concurrency import cancel_and_wait
from stretto.core.scope import RunState, current_scope
from stretto.store.database import Database
from stretto.store.store import Store

POLL_SECONDS = 0.05
RATE_POLL_SECONDS = 0.25
RETRY_SECONDS = 0.5
# However much happens in the process, the store gets this long between two requests.
REST_SECONDS = 0.005
MOST_AT_A_TIME = 256

RENEW_SECONDS = 1.0
# Shorter than the lease, so that a holder has stopped before anyone can take its place.
TRUSTED_SECONDS = 6.0
CHECK_SECONDS = 0.25

LEASE_SECONDS = 8.0
MINUTE = 60.0
# No share is kept for a holder that has been silent for this long.
PATIENCE_SECONDS = 2.5

_PERMITS = "permits"


@dataclass(frozen=True)
class Limit:
    """Either on what is under way at once, or on what starts within a minute."""

    name: str
    at_once: int | None = None
    requests_per_minute: int | None = None
    tokens_per_minute: int | None = None


@dataclass(frozen=True)
class Claim:
    """All that one process uses and wants under one limit."""

    limit: Limit
    in_use: int = 0
    wanted: Sequence[int] = ()
    """The tokens of each permit."""
    priority: float = 0
    used: Mapping[str, int | None] = field(default_factory=dict)
    """By the id of an earlier permit under a rate: its true tokens, or None if it went unused."""


@dataclass
class Bid:
    """One process's demand for a limit's free room."""

    priority: float
    has: int
    """The permits that it holds, or under a rate, that it had in the last minute."""
    since: float
    """When it was last served, or else began to wait."""
    sizes: Sequence[int]
    """The tokens of each permit that it wants."""
    won: int = 0


@dataclass(eq=False)
class _Waiter:
    run: RunState
    limits: Sequence[Limit]
    priority: float
    tokens: int
    blocks: bool
    given: asyncio.Future["Grant | None"] = field(default_factory=asyncio.Future)


@dataclass(eq=False)
class _Queue:
    """This process's part in one limit."""

    limit: Limit
    waiters: list[_Waiter] = field(default_factory=list)
    in_use: int = 0
    used: dict[str, int | None] = field(default_factory=dict)
    has_changed: bool = False

    def front(self) -> list[_Waiter]:
        """Only the most urgent, or the rest would pass other processes' tasks with them."""
        first = self.waiters[:MOST_AT_A_TIME]
        return list(itertools.takewhile(lambda w: w.priority == first[0].priority, first))


@dataclass
class Grant:
    limit: Limit
    release: Callable[..., None]
    """Takes the tokens that the request turned out to use, if they are known."""
    give_back: Callable[[], None]
    """For one that was never used."""


@dataclass(eq=False)
class _HeldPermit:
    run: RunState
    confirmed: float
    """By `time.monotonic`: when the store was last asked to keep it, and did."""

    def has_lapsed(self) -> bool:
        return time.monotonic() - self.confirmed > TRUSTED_SECONDS


_Gains = dict[Limit, dict[str, _Waiter]]
"""By the id of each new permit: the waiter that it was asked for."""


class Broker:
    """If a permit is lost before its release, the run that took it stops with a `StoreError`."""

    def __init__(self, store: Store) -> None:
        self._store, self._holder = store, secrets.token_hex(8)
        self._tables = PermitTables(store.db)
        self._queues: dict[Limit, _Queue] = {}
        self._changed = asyncio.Event()
        self._lease = _PermitLease(store, self._holder, self._is_in_use)

    async def __aenter__(self) -> Self:
        self._tasks = {asyncio.create_task(work) for work in (self._poll(), self._lease.keep())}
        return self

    async def __aexit__(self, *_: object) -> None:
        await cancel_and_wait(self._tasks)
        if self._queues:
            with suppress(StoreError):  # The lease ends by itself too.
                await self._store.call(self._tables.leave, self._holder)

    async def take(self, limits: Sequence[Limit], *, priority: float = 0, tokens: int = 0) -> Grant:
        permit = await self._wait(_Waiter(current_scope().run, limits, priority, tokens, True))
        assert permit is not None
        return permit

    async def take_if_free(self, limits: Sequence[Limit], *, priority: float) -> Grant | None:
        return await self._wait(_Waiter(current_scope().run, limits, priority, 0, False))

    def pause(self, name: str, seconds: float) -> None:
        unsent = self._lease.unsent_pauses
        unsent[name] = max(unsent.get(name, 0), time.monotonic() + seconds)
        self._lease.renew_soon()

    def pause_left(self, name: str) -> float:
        return max(self._lease.paused_until.get(name, 0) - time.monotonic(), 0)

    def _is_in_use(self) -> bool:
        return any(queue.in_use or queue.waiters for queue in self._queues.copy().values())

    async def _wait(self, waiter: _Waiter) -> Grant | None:
        for limit in waiter.limits:
            queue = self._queues.setdefault(limit, _Queue(limit))
            bisect.insort(queue.waiters, waiter, key=lambda queued: -queued.priority)
            if queue.waiters[0] is waiter or not waiter.blocks:
                self._mark_changed(queue)
        try:
            return await waiter.given
        except asyncio.CancelledError:
            if waiter.given.cancelled():
                self._dequeue(waiter)
            elif permit := waiter.given.result():
                permit.give_back()
            raise

    def _dequeue(self, waiter: _Waiter) -> None:
        for limit in waiter.limits:
            queue = self._queues[limit]
            queue.waiters.remove(waiter)
            if not queue.waiters or queue.waiters[0].priority != waiter.priority:
                self._mark_changed(queue)

    def _mark_changed(self, queue: _Queue) -> None:
        queue.has_changed = True
        self._changed.set()

    async def _poll(self) -> None:
        while True:
            waiting = [queue.limit for queue in self._queues.values() if queue.waiters]
            polls = (POLL_SECONDS if limit.at_once else RATE_POLL_SECONDS for limit in waiting)
            with suppress(TimeoutError):
                async with asyncio.timeout(min(polls, default=None)):
                    await self._changed.wait()
            self._changed.clear()
            queues = [
                queue for queue in self._queues.values() if queue.waiters or queue.has_changed
            ]
            try:
                await self._exchange(queues)
                await asyncio.sleep(REST_SECONDS)
            except StoreError:  # Waiters go on waiting, and what they hold is stated again.
                for queue in queues:
                    self._mark_changed(queue)
                await asyncio.sleep(RETRY_SECONDS)

    async def _exchange(self, queues: list[_Queue]) -> None:
        fronts, claims, asked = [queue.front() for queue in queues], [], time.monotonic()
        non_blocking = [waiter for queue in queues for waiter in queue.waiters if not waiter.blocks]
        for queue, front in zip(queues, fronts, strict=True):
            sizes, priority = [waiter.tokens for waiter in front], front[0].priority if front else 0
            claims.append(Claim(queue.limit, queue.in_use, sizes, priority, dict(queue.used)))
            queue.has_changed = False
        gains = await self._store.call(self._tables.settle, self._holder, claims)

        gained: _Gains = {}
        for queue, claim, front, ids in zip(queues, claims, fronts, gains, strict=True):
            for id in claim.used:
                del queue.used[id]
            gained[queue.limit] = dict(zip(ids, front, strict=False))
        waiters = dict.fromkeys(itertools.chain(*fronts, non_blocking))
        for waiter in sorted(waiters, key=lambda waiter: -waiter.priority):
            # Nothing is certain after so long: the store was slow, or this process was frozen.
            if not (waiter.given.done() or _HeldPermit(waiter.run, asked).has_lapsed()):
                self._serve(waiter, gained, asked)
        for limit, spare in gained.items():
            for id, waiter in spare.items():
                self._issue(self._queues[limit], id, _HeldPermit(waiter.run, asked)).give_back()

    def _serve(self, waiter: _Waiter, gained: _Gains, asked: float) -> None:
        permit = None
        # Concurrency permits are all alike, but one under a rate has its request's size.
        fitting = (
            (limit, id)
            for limit in waiter.limits
            for id, meant_for in gained.get(limit, {}).items()
            if limit.at_once or meant_for is waiter
        )
        if found := next(fitting, None):
            limit, id = found
            del gained[limit][id]
            permit = self._issue(self._queues[limit], id, _HeldPermit(waiter.run, asked))
        if permit or not waiter.blocks:
            waiter.given.set_result(permit)
            self._dequeue(waiter)

    def _issue(self, queue: _Queue, id: str, permit: _HeldPermit) -> Grant:
        def release(_tokens: int | None = None) -> None:
            queue.in_use -= 1
            self._lease.held.remove(permit)
            self._mark_changed(queue)

        def correct(tokens: int | None) -> None:
            queue.used[id] = tokens
            self._mark_changed(queue)

        def report(tokens: int | None = None) -> None:
            if tokens is not None and queue.limit.tokens_per_minute:
                correct(tokens)

        if not queue.limit.at_once:
            return Grant(queue.limit, report, lambda: correct(None))
        queue.in_use += 1
        self._lease.held.add(permit)
        return Grant(queue.limit, release, release)


class _PermitLease:
    """Keeps a process's permits alive, and stops the runs whose permits it could not keep.

    It renews from a thread, because a step may block the event loop while its calls go on.
    """

    def __init__(self, store: Store, holder: str, is_needed: Callable[[], bool]) -> None:
        self.held: set[_HeldPermit] = set()
        self.paused_until: dict[str, float] = {}
        """By `time.monotonic`. Each renewal brings the other processes' pauses along."""
        self.unsent_pauses: dict[str, float] = {}
        self._store, self._holder, self._is_needed = store, holder, is_needed
        self._tables = PermitTables(store.db)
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
                self._stop_lapsed_runs()
        finally:
            self._ended = True
            self._due.set()
            await asyncio.to_thread(renewing.join)

    def _stop_lapsed_runs(self) -> None:
        for permit in filter(_HeldPermit.has_lapsed, self.held):
            reason = (
                "This worker lost its places under the fleet's limits, because it did not reach "
                f"the store for {TRUSTED_SECONDS:g} s."
            )
            permit.run.error = permit.run.error or StoreError(reason)
            permit.run.halt(Status.CANCELLED, reason)

    async def _renew_until_ended(self) -> None:
        while not self._ended:
            with suppress(StoreError):
                await self._renew()
                await self._exchange_pauses()
            self._due.wait(RENEW_SECONDS)  # This thread's loop has nothing else to do.
            self._due.clear()

    async def _renew(self) -> None:
        if self._is_needed():
            held, asked = self.held.copy(), time.monotonic()
            await self._store.call(self._tables.renew, self._holder)
            for permit in held:
                if not permit.has_lapsed():
                    permit.confirmed = asked

    async def _exchange_pauses(self) -> None:
        store = self._store
        while self.unsent_pauses:
            name, until = self.unsent_pauses.popitem()
            await store.call(self._tables.pause, name, until - time.monotonic())
        pauses = await store.call(self._tables.pauses)
        self.paused_until = {name: time.monotonic() + left for name, left in pauses.items()}


class PermitTables:
    """The SQL of permits. Every time is by the store's clock."""

    def __init__(self, db: Database) -> None:
        self._db = db

    def settle(self, holder: str, claims: Sequence[Claim]) -> list[list[str]]:
        """For each claim, the ids of the permits that it gains."""
        with self._db.transaction():
            for name in sorted(claim.limit.name for claim in claims):
                self._db.lock(_PERMITS, name)
            now = self._db.now()
            return [self._settle(holder, claim, now) for claim in claims]

    def renew(self, holder: str) -> None:
        with self._db.transaction():
            now = self._db.now()
            self._db.execute("UPDATE permits SET renewed = ? WHERE holder = ?", now, holder)
            self._db.execute("DELETE FROM permits WHERE renewed < ?", now - LEASE_SECONDS)
            self._db.execute("DELETE FROM permit_uses WHERE at <= ?", now - MINUTE)

    def leave(self, holder: str) -> None:
        with self._db.transaction():
            self._db.execute("DELETE FROM permits WHERE holder = ?", holder)

    def pause(self, name: str, seconds: float) -> None:
        with self._db.transaction():
            self._db.execute(
                "INSERT INTO model_pauses VALUES (?, ?) ON CONFLICT (name) DO UPDATE "
                "SET until = excluded.until WHERE excluded.until > model_pauses.until",
                *(name, self._db.now() + seconds),
            )

    def pauses(self) -> dict[str, float]:
        """The seconds that are left of each."""
        now = self._db.now()
        rows = self._db.execute("SELECT name, until FROM model_pauses WHERE until > ?", now)
        return {name: until - now for name, until in rows.fetchall()}

    def _settle(self, holder: str, claim: Claim, now: float) -> list[str]:
        db, name = self._db, claim.limit.name
        self._correct(claim)
        live = "SELECT * FROM permits WHERE name = ? AND renewed >= ?"
        rows = {row["holder"]: row for row in db.execute(live, name, now - LEASE_SECONDS)}
        own = rows.pop(holder, None)
        held = {other: row["held"] for other, row in rows.items()} | {holder: claim.in_use}
        had, permits, tokens = self._room(claim.limit, held, now)
        since = own["since"] if own and own["wanted"] else now
        mine = Bid(claim.priority, had.get(holder, 0), since, claim.wanted)
        rivals = [
            Bid(row["priority"], had.get(other, 0), row["since"], [row["tokens"]] * row["wanted"])
            for other, row in rows.items()
            if row["renewed"] >= now - PATIENCE_SECONDS
        ]
        share_out([*rivals, mine], permits, tokens, is_unused=not any(had.values()))

        ids = [secrets.token_hex(8) for _ in range(mine.won)]
        if not claim.limit.at_once:
            for id, size in zip(ids, claim.wanted, strict=False):
                use = "INSERT INTO permit_uses VALUES (?, ?, ?, ?, ?)"
                db.execute(use, id, name, holder, now, size)
        holds, unmet = (
            claim.in_use + mine.won if claim.limit.at_once else 0,
            claim.wanted[mine.won :],
        )
        state = (holds, len(unmet), unmet[0] if unmet else 0, claim.priority)
        if ids or not own or state != (own["held"], own["wanted"], own["tokens"], own["priority"]):
            db.execute("DELETE FROM permits WHERE name = ? AND holder = ?", name, holder)
            if holds or unmet:
                row = (name, holder, *state, now if ids else since, now)
                db.execute("INSERT INTO permits VALUES (?, ?, ?, ?, ?, ?, ?, ?)", *row)
        return ids

    def _correct(self, claim: Claim) -> None:
        for id, tokens in claim.used.items():
            if tokens is None:
                self._db.execute("DELETE FROM permit_uses WHERE id = ?", id)
            else:
                self._db.execute("UPDATE permit_uses SET tokens = ? WHERE id = ?", tokens, id)

    def _room(
        self, limit: Limit, held: dict[str, int], now: float
    ) -> tuple[dict[str, int], float, float]:
        """What each holder has had, and the permits and the tokens that are left."""
        if limit.at_once:
            return held, limit.at_once - sum(held.values()), math.inf
        uses = self._db.execute(
            "SELECT holder, count(*), sum(tokens) FROM permit_uses WHERE name = ? AND at > ? "
            "GROUP BY holder",
            *(limit.name, now - MINUTE),
        ).fetchall()
        had = {holder: count for holder, count, _ in uses}
        permits = (limit.requests_per_minute or math.inf) - sum(had.values())
        tokens = (limit.tokens_per_minute or math.inf) - sum(int(spent) for *_, spent in uses)
        return had, permits, tokens


def share_out(bids: Sequence[Bid], permits: float, tokens: float, *, is_unused: bool) -> None:
    """Set what each has `won`: by priority, then to whoever has least, then to the longest wait.

    Each process works this out alike and takes only its own share, so the one that asks most often
    gains nothing.
    """
    while permits > 0 and (unmet := [bid for bid in bids if bid.won < len(bid.sizes)]):
        best = min(unmet, key=lambda bid: (-bid.priority, bid.has + bid.won, bid.since))
        size = best.sizes[best.won]
        # Nobody passes a large request, and one above the whole allowance goes alone.
        if size > tokens and not is_unused:
            return
        best.won += 1
        permits, tokens, is_unused = permits - 1, tokens - size, False
