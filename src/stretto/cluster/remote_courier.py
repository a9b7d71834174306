"""The run's side of a placed agent's call: order it, wait for it, and pay for it or withdraw it."""

import asyncio
import logging
from collections import defaultdict
from collections.abc import Awaitable, Callable
from contextlib import nullcontext, suppress
from dataclasses import dataclass

from stretto.agents.agent import Placement, RemoteModel
from stretto.cluster.client import FleetError
from stretto.cluster.placed_calls import PlacedCalls
from stretto.cluster.remote_messages import OUTCOME, Errand, Outcome
from stretto.cluster.remote_watch import CallWatch
from stretto.coordination.services import Coordination
from stretto.core import StoreError
from stretto.core.scope import Scope, current_scope
from stretto.core.values import to_json
from stretto.models.endpoint import Bill, Estimator, billing
from stretto.models.protocol import ModelError, ModelUnusable, Reply, Request
from stretto.store.store import Store

Announce = Callable[[str, str, int | None], Awaitable[None]]
"""Puts a ticket on a queue, at a priority. Doing it twice does no harm."""

# So that one wide run does not fill a queue that others share.
MAX_CALLS_UNDER_WAY = 256
RETRY_SECONDS = 1.0
REMIND_SECONDS = 30.0

log = logging.getLogger("stretto")


@dataclass
class _Call:
    ticket: str | None = None
    attempt: int = 0
    """0 until a worker has taken it."""
    is_sent: bool = False
    """Whether it is known to have reached the model."""


class RunCourier(RemoteModel):
    """Once `stopping` is set, a cancellation leaves the calls under way, for the next attempt."""

    def __init__(
        self,
        store: Store,
        watch: CallWatch,
        announce: Announce,
        priority: int | None,
        stopping: asyncio.Event,
    ) -> None:
        self._store, self._watch, self._announce, self._priority = store, watch, announce, priority
        self._room = defaultdict[str, asyncio.Semaphore](
            lambda: asyncio.Semaphore(MAX_CALLS_UNDER_WAY)
        )
        self._stopping, self._has_ordered = stopping, False
        self._slow_queues: set[str] = set()

    async def complete(self, placement: Placement, request: Request, estimator: Estimator) -> Reply:
        scope, room = current_scope(), self._room[placement.queue]
        with scope.queued():
            await room.acquire()
        try:
            errand = Errand.of(placement, request, is_shadow=bool(scope.run.mode.shadow_of))
            async with billing(scope, estimator, request) as bill:
                outcome = await self._obtain(scope, errand, bill)
                if outcome.usage:
                    bill.charge(outcome.usage, outcome.reply)
        except StoreError as error:
            await scope.run.abort(error)
        finally:
            room.release()
        scope.retries += outcome.retries
        if not outcome.reply:
            raise (ModelUnusable if outcome.is_permanent else ModelError)(outcome.fault)
        return outcome.reply

    async def _obtain(self, scope: Scope, errand: Errand, bill: Bill) -> Outcome:
        store, lease, call = self._store, current_scope().run.services[Coordination].lease, _Call()
        calls, step, text = PlacedCalls(store.db), scope.effect_key, None
        self._has_ordered = True
        try:
            while text is None:
                with scope.queued():
                    call.ticket = await store.call(calls.order, lease, step, to_json(errand))
                await self._wait(scope, errand.placement, call, bill)
                text = await store.call(calls.outcome, call.ticket)
        except asyncio.CancelledError:
            if not (self._stopping.is_set() or scope.run.error):
                if call.is_sent:
                    bill.charge_abandoned_try()
                with suppress(StoreError):  # The run's own next write fails too, and stops it.
                    await asyncio.shield(store.call(calls.withdraw, lease, step))
            raise
        outcome = OUTCOME.read(text)
        if not outcome.reply:  # So that a resume asks again.
            await store.call(calls.withdraw, lease, step)
        return outcome

    async def _wait(self, scope: Scope, placement: Placement, call: _Call, bill: Bill) -> None:
        """Until the call is done or gone. Time limits count only the model's own time."""
        assert call.ticket is not None
        announcing = asyncio.create_task(self._keep_announcing(placement, call.ticket, call))
        try:
            with self._watch.following(call.ticket) as changes:
                is_working = False
                while True:
                    with nullcontext() if is_working else scope.queued():
                        state = await changes.get()
                    if call.is_sent and (state is None or state.attempt != call.attempt):
                        bill.charge_abandoned_try()  # Its worker was lost.
                        call.is_sent = False
                    if state is None or state.is_done:
                        return
                    is_working = state.is_working
                    call.attempt, call.is_sent = state.attempt, call.is_sent or is_working
        finally:
            announcing.cancel()

    async def _keep_announcing(self, placement: Placement, ticket: str, call: _Call) -> None:
        """More than once, in case Temporal has lost the call's workflow."""
        while True:
            try:
                await self._announce(placement.queue, ticket, self._priority)
                await asyncio.sleep(REMIND_SECONDS)
            except FleetError as error:
                log.warning("A call of %s will be sent again. %s", placement.agent, error)
                await asyncio.sleep(RETRY_SECONDS)
                continue
            if not (call.attempt or placement.queue in self._slow_queues):
                self._slow_queues.add(placement.queue)
                log.warning(
                    "No worker has taken a call of %s in %g s. Start one on the queue %r.",
                    *(placement.agent, REMIND_SECONDS, placement.queue),
                )
