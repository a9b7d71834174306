"""One model as a runtime uses it: connected once, paced, retried, and charged to the run."""

import asyncio
import random
from weakref import WeakKeyDictionary

from stretto.core.scope import Scope, current_scope
from stretto.core.shared import RunState
from stretto.models.billing import USUAL_REPLY_TOKENS, Bill, Estimator, billing
from stretto.models.limiter import Limiter, Slot
from stretto.models.model import name_of
from stretto.models.protocol import (
    Client,
    ModelError,
    ModelSource,
    ModelUnavailable,
    ModelUnusable,
    RateLimited,
    Reply,
    Request,
)

TRIES_WHEN_DOWN = 4
TRIES_WHEN_LIMITED = 10
MAX_TRIES = 50
FIRST_BACKOFF = 0.5
MAX_BACKOFF = 30.0
MAX_RETRY_AFTER = 300.0


class Endpoint:
    def __init__(self, source: ModelSource, unused: asyncio.Event, limiter: Limiter) -> None:
        """`unused` is set while the runtime has no real run."""
        self._unused = unused
        self.name = source.name
        self.model_name = name_of(source)
        self.profile = source.profile
        self.estimator = Estimator(source)
        self._source = source
        self._limiter = limiter
        self._connecting: asyncio.Task[Client] | None = None
        # Kept by run: one bad key should not be sent 400 times, but a later run may have a top-up.
        self._unusable: WeakKeyDictionary[RunState, str] = WeakKeyDictionary()

    async def complete(self, request: Request) -> Reply:
        """One model call of the current step, however many tries it takes."""
        scope = current_scope()
        try:
            self._refuse_if_unusable(scope)
            async with billing(scope, self.estimator, request) as bill:
                with scope.queued():
                    client = await self._connect()
                    if scope.run.mode.shadow_of and not self._limiter.has_room_to_spare:
                        await self._unused.wait()
                return await self._persist(client, request, bill, scope)
        except ModelUnusable as error:
            self._unusable[scope.run] = str(error)
            raise

    async def close(self) -> None:
        if connecting := self._connecting:
            connecting.cancel()
            await asyncio.wait([connecting])
            if not connecting.cancelled() and not connecting.exception():
                await connecting.result().close()

    async def _admit(self, request: Request, bill: Bill, scope: Scope) -> Slot:
        tokens = 0
        if self.profile.tokens_per_minute:
            tokens = bill.prompt_tokens + (request.max_tokens or USUAL_REPLY_TOKENS)
        while True:
            with scope.queued():
                slot = await self._limiter.acquire(tokens)
            # The run is checked again after the wait, which may have been long.
            if not (scope.run in self._unusable or scope.run.meter.shortfall()):
                return slot
            self._limiter.release(slot)
            self._refuse_if_unusable(scope)
            await bill.stop_if_spent()

    def _refuse_if_unusable(self, scope: Scope) -> None:
        if reason := self._unusable.get(scope.run):
            raise ModelUnusable(reason)

    async def _connect(self) -> Client:
        task = self._connecting
        if task is None or (task.done() and task.exception()):
            task = self._connecting = asyncio.create_task(self._source.connect())
        # Shielded, because other steps wait for the same download.
        return await asyncio.shield(task)

    async def _persist(self, client: Client, request: Request, bill: Bill, scope: Scope) -> Reply:
        tries = strikes = 0
        slot = await self._admit(request, bill, scope)
        successes = self._limiter.successes
        while True:
            try:
                return await self._try(client, request, slot, bill)
            except ModelUnavailable as error:
                limited = isinstance(error, RateLimited)
                # While others get through, a refusal is a queue and not an outage.
                progress, successes = self._limiter.successes > successes, self._limiter.successes
                tries, strikes = tries + 1, 1 if limited and progress else strikes + 1
                if reason := self._reason_to_give_up(error, tries, strikes):
                    raise ModelError(f"{error} {reason}") from None
                scope.retries += (str(error),)
                # After one refusal, the limiter has slowed down enough.
                backoff = 0 if limited and strikes == 1 else _backoff(strikes)
                await asyncio.sleep(max(error.retry_after or 0, backoff * random.uniform(0.5, 1)))
                if error.may_be_billed:  # That used up what was reserved.
                    await bill.reserve()
            slot = await self._admit(request, bill, scope)

    def _reason_to_give_up(self, error: ModelUnavailable, tries: int, strikes: int) -> str | None:
        if (error.retry_after or 0) > MAX_RETRY_AFTER:
            return f"It asks for a wait of {error.retry_after:,.0f} s; resume after that."
        patience = TRIES_WHEN_DOWN
        if isinstance(error, RateLimited):  # A request that is under way may be what is in its way.
            patience = MAX_TRIES if self._limiter.is_busy else TRIES_WHEN_LIMITED
        if strikes >= patience or tries >= MAX_TRIES:
            return f"Gave up after {tries} tries."
        # Calls that wait together share one call's patience, or a thousand would take hours.
        if self._limiter.is_shut(TRIES_WHEN_LIMITED, sum(map(_backoff, range(TRIES_WHEN_LIMITED)))):
            reason = "Gave up, as it accepts no request at all."
            self._limiter.give_up(f"{error} {reason}")
            return reason
        return None

    async def _try(self, client: Client, request: Request, slot: Slot, bill: Bill) -> Reply:
        seconds = self.profile.deadline_seconds
        try:
            bill.sending()
            # A deadline, not a read timeout: a server under load may send blank lines for ever.
            async with asyncio.timeout(seconds):
                reply = await client.complete(request)
            self._limiter.succeeded(slot, reply.input_tokens + reply.output_tokens)
            bill.charge_reply(reply)
            return reply
        except asyncio.CancelledError:
            bill.charge_abandoned_try()
            raise
        except TimeoutError:
            bill.charge_abandoned_try()
            raise ModelError(f"{self.name} gave no reply within {seconds:g} s.") from None
        except ModelError as error:
            if error.may_be_billed:
                bill.charge_abandoned_try()
            if isinstance(error, ModelUnavailable):
                self._slow_down(error, slot)
            raise
        finally:
            self._limiter.release(slot)

    def _slow_down(self, error: ModelUnavailable, slot: Slot) -> None:
        wait = error.retry_after or 0
        wait = 0 if wait > MAX_RETRY_AFTER else wait  # That is reported, and not sat out.
        if isinstance(error, RateLimited):
            self._limiter.refused(slot, wait)
        elif wait:
            self._limiter.pause(wait)


def _backoff(strikes: int) -> float:
    return min(FIRST_BACKOFF * 2.0 ** (strikes - 1), MAX_BACKOFF)
