"""A run's side of a placed agent's model call, and what the two sides leave in the store."""

import asyncio
import logging
from collections import defaultdict
from collections.abc import Awaitable, Callable, Iterator
from contextlib import contextmanager, nullcontext, suppress
from dataclasses import dataclass, replace
from typing import Self

from stretto.agents.agent import Placement, RemoteModel
from stretto.agents.drafts import Draft, DraftOf
from stretto.cluster.client import FleetError
from stretto.cluster.placed_calls import CallState, PlacedCalls
from stretto.coordination.services import Coordination
from stretto.core import CapacityLimiter, Schema, StoreError, Usage
from stretto.core.scope import Scope, current_scope
from stretto.models.attachments import FileRefused
from stretto.models.endpoint import Bill, Estimator, billing
from stretto.models.protocol import (
    Calls,
    ContextOverflow,
    Message,
    ModelError,
    ModelUnusable,
    Reply,
    Request,
    ToolResult,
)
from stretto.store.store import Store

POLL_SECONDS = 0.05

Changes = asyncio.Queue[CallState | None]
"""None once the call is withdrawn."""

Announce = Callable[[str, str, int | None], Awaitable[None]]
"""Puts a ticket on a queue, at a priority. Doing it twice does no harm."""

# So that one wide run does not fill a queue that others share.
MAX_CALLS_UNDER_WAY = 256
RETRY_SECONDS = 1.0
REMIND_SECONDS = 30.0

log = logging.getLogger("stretto")


@dataclass(frozen=True)
class RemoteCall:
    """What a run leaves in the store for a placed agent's worker."""

    placement: Placement
    is_shadow: bool
    settings: Request
    messages: tuple[Calls | ToolResult | Message, ...]
    """Apart from the request, whose own type would read each back as a plain `Message`."""
    draft: DraftOf | None = None

    @classmethod
    def of(cls, placement: Placement, request: Request, *, is_shadow: bool) -> Self:
        return cls(placement, is_shadow, replace(request, messages=()), request.messages)

    @property
    def request(self) -> Request:
        return replace(self.settings, messages=self.messages)


@dataclass(frozen=True)
class Outcome:
    """What that worker leaves for the run."""

    reply: Reply | None = None
    fault: str | None = None
    usage: Usage | None = None
    retries: tuple[str, ...] = ()
    is_permanent: bool = False
    """Whether a retry would fail in the same way."""
    is_overflow: bool = False
    is_file_refused: bool = False


REMOTE_CALL: Schema[RemoteCall] = Schema(RemoteCall)
OUTCOME: Schema[Outcome] = Schema(Outcome)


class CallWatch:
    """Follows all of a worker's placed calls with one query, however many there are."""

    def __init__(self, store: Store) -> None:
        self._store, self._calls = store, PlacedCalls(store.db)
        self._tickets: dict[Changes, str] = {}
        self._seen: dict[Changes, CallState | None] = {}
        self._is_needed = asyncio.Event()

    @contextmanager
    def following(self, ticket: str) -> Iterator[Changes]:
        changes: Changes = asyncio.Queue()
        self._tickets[changes] = ticket
        self._is_needed.set()
        try:
            yield changes
        finally:
            del self._tickets[changes]
            self._seen.pop(changes, None)
            if not self._tickets:
                self._is_needed.clear()

    async def poll_forever(self) -> None:
        """Until it is cancelled."""
        while await self._is_needed.wait():
            with suppress(StoreError):  # The calls go on through an outage.
                await self._poll()
            await asyncio.sleep(POLL_SECONDS)

    async def _poll(self) -> None:
        asked = self._tickets.copy()
        states = await self._store.call(self._calls.states, list(asked.values()))
        for changes in asked.keys() & self._tickets.keys():
            state = states.get(asked[changes])
            if changes not in self._seen or self._seen[changes] != state:
                self._seen[changes] = state
                changes.put_nowait(state)


@dataclass
class _Progress:
    ticket: str | None = None
    attempt: int = 0
    """0 until a worker has taken it."""
    is_sent: bool = False
    """Whether it is known to have reached the model."""


class FleetRemoteModel(RemoteModel):
    """Stores each call, waits for its outcome, and charges the run for it or withdraws it.

    Once `stopping` is set, a cancellation leaves the calls under way, for the next attempt.
    """

    def __init__(
        self,
        store: Store,
        watch: CallWatch,
        announce: Announce,
        priority: int | None,
        stopping: asyncio.Event,
    ) -> None:
        self._store, self._watch, self._announce, self._priority = store, watch, announce, priority
        self._limiters = defaultdict[str, CapacityLimiter](
            lambda: CapacityLimiter(MAX_CALLS_UNDER_WAY)
        )
        self._stopping, self.has_sent_calls = stopping, False
        self._slow_queues: set[str] = set()

    async def complete(
        self, placement: Placement, request: Request, estimator: Estimator, draft: Draft | None
    ) -> Reply:
        scope = current_scope()
        with scope.queued():
            permit = await self._limiters[placement.queue].acquire()
        try:
            call = RemoteCall.of(placement, request, is_shadow=bool(scope.run.mode.shadow_of))
            call = replace(call, draft=draft.of if draft else None)
            async with billing(scope, estimator, request) as bill:
                outcome = await self._obtain(scope, call, bill)
                if outcome.usage:
                    bill.charge(outcome.usage, outcome.reply)
        except StoreError as error:
            await scope.run.abort(error)
        finally:
            permit.release()
        scope.retries += outcome.retries
        if outcome.is_overflow:
            raise ContextOverflow(outcome.fault)
        if outcome.is_file_refused:
            raise FileRefused(outcome.fault)
        if not outcome.reply:
            raise (ModelUnusable if outcome.is_permanent else ModelError)(outcome.fault)
        return outcome.reply

    async def _obtain(self, scope: Scope, call: RemoteCall, bill: Bill) -> Outcome:
        store, lease = self._store, scope.run.services[Coordination].lease
        calls, step, text = PlacedCalls(store.db), scope.effect_key, None
        progress, self.has_sent_calls, stored = _Progress(), True, REMOTE_CALL.dump(call)
        try:
            while text is None:
                with scope.queued():
                    progress.ticket = await store.call(calls.order, lease, step, stored)
                await self._wait(scope, call.placement, progress, bill)
                text = await store.call(calls.outcome, progress.ticket)
        except asyncio.CancelledError:
            if not (self._stopping.is_set() or scope.run.error):
                if progress.is_sent:
                    bill.charge_abandoned_try()
                with suppress(StoreError):  # The run's own next write fails too, and stops it.
                    await asyncio.shield(store.call(calls.withdraw, lease, step))
            raise
        outcome = OUTCOME.read(text)
        if not outcome.reply:  # So that a resume asks again.
            await store.call(calls.withdraw, lease, step)
        return outcome

    async def _wait(
        self, scope: Scope, placement: Placement, progress: _Progress, bill: Bill
    ) -> None:
        """Until the call is done or gone. Time limits count only the model's own time."""
        assert progress.ticket is not None
        announcing = asyncio.create_task(
            self._keep_announcing(placement, progress.ticket, progress)
        )
        try:
            with self._watch.following(progress.ticket) as changes:
                is_working = False
                while True:
                    with nullcontext() if is_working else scope.queued():
                        state = await changes.get()
                    if progress.is_sent and (state is None or state.attempt != progress.attempt):
                        bill.charge_abandoned_try()  # Its worker was lost.
                        progress.is_sent = False
                    if state is None or state.is_done:
                        return
                    is_working = state.is_working
                    progress.attempt = state.attempt
                    progress.is_sent |= is_working
        finally:
            announcing.cancel()

    async def _keep_announcing(
        self, placement: Placement, ticket: str, progress: _Progress
    ) -> None:
        """More than once, in case Temporal has lost the call's workflow."""
        while True:
            try:
                await self._announce(placement.queue, ticket, self._priority)
                await asyncio.sleep(REMIND_SECONDS)
            except FleetError as error:
                log.warning("A call of %s will be sent again. %s", placement.agent, error)
                await asyncio.sleep(RETRY_SECONDS)
                continue
            if not (progress.attempt or placement.queue in self._slow_queues):
                self._slow_queues.add(placement.queue)
                log.warning(
                    "No worker has taken a call of %s in %g s. Start one on the queue %r.",
                    *(placement.agent, REMIND_SECONDS, placement.queue),
                )
