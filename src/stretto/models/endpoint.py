"""How runs call models: a runtime's `Pool` holds one `Endpoint` for each, shared by its runs.

Each call is charged to its run: a `Bill` reserves an estimate, which the real usage replaces.
"""

import asyncio
import random
from collections.abc import AsyncIterator, Awaitable, Callable, Hashable, Iterator
from concurrent.futures import Future
from contextlib import asynccontextmanager, contextmanager, suppress
from dataclasses import dataclass, replace
from functools import cached_property
from typing import cast
from weakref import WeakKeyDictionary

from stretto.core import StoreError, Usage
from stretto.core.budget import NO_PRICE, Reservation
from stretto.core.journal import CallSent
from stretto.core.scope import RunState, Scope, current_scope
from stretto.models.attachments import FileRefused, request_tokens
from stretto.models.limiter import Admission, RateLimiter
from stretto.models.model import Model, choose_model, name_of
from stretto.models.protocol import (
    Client,
    ModelError,
    ModelSource,
    ModelUnavailable,
    ModelUnusable,
    Overloaded,
    Priced,
    Profile,
    RateLimited,
    Reply,
    Request,
    Stalled,
    StreamingClient,
    TextSink,
)

TRIES_WHEN_DOWN = 4
TRIES_WHEN_LIMITED = 10
TRIES_WHEN_OVERLOADED = 24
MAX_TRIES = 50
FIRST_BACKOFF = 0.5
MAX_BACKOFF = 30.0
MAX_RETRY_AFTER = 300.0

# For an agent with no `max_tokens`.
USUAL_REPLY_TOKENS = 1024
LONG_REPLY_TOKENS = 16_000


@dataclass
class _Largest:
    """What one agent's calls have shown."""

    reply_tokens: int = 0
    hidden_tokens: int = 0
    """The input that was billed beyond our own count, as for a server's template."""


class Estimator:
    """Sizes one model's calls, by their requests and by the replies so far."""

    def __init__(self, source: ModelSource) -> None:
        self._source = source
        self._price = source.cost_of if isinstance(source, Priced) else None
        self._by_agent: dict[str, _Largest] = {}
        self._dearest: float | None = None

    @cached_property
    def lacks_price(self) -> bool:
        return self._price is not None and self._price(1, 1) is None

    def likely(self, request: Request, prompt_tokens: int) -> Usage:
        seen = self._by_agent.get(request.agent, _Largest())
        reply_tokens = request.max_tokens or seen.reply_tokens or USUAL_REPLY_TOKENS
        return self._usage(prompt_tokens + seen.hidden_tokens, reply_tokens)

    def ample(self, request: Request, prompt_tokens: int) -> Usage:
        """Too much only makes other calls wait, while too little lets them pass the budget."""
        if request.max_tokens:
            return self.likely(request, prompt_tokens)
        if seen := self._by_agent.get(request.agent):
            reply_tokens = max(2 * seen.reply_tokens, USUAL_REPLY_TOKENS)
            return self._usage(prompt_tokens + seen.hidden_tokens, reply_tokens)
        room = max(self._source.profile.context_tokens - prompt_tokens, USUAL_REPLY_TOKENS)
        return self._usage(prompt_tokens, min(room, LONG_REPLY_TOKENS))

    def learn(self, request: Request, prompt_tokens: int, reply: Reply) -> None:
        seen = self._by_agent.setdefault(request.agent, _Largest())
        seen.reply_tokens = max(seen.reply_tokens, reply.output_tokens)
        seen.hidden_tokens = max(seen.hidden_tokens, reply.input_tokens - prompt_tokens)
        if reply.cost is not None:
            self._dearest = max(self._dearest or 0, reply.cost)

    def _usage(self, input_tokens: int, output_tokens: int) -> Usage:
        cost = self._price(input_tokens, output_tokens) if self._price else self._dearest
        return Usage(1, input_tokens, output_tokens, cost)


class Bill:
    """What one call has run up, over its tries. Made by `billing`."""

    def __init__(self, scope: Scope, estimator: Estimator, request: Request) -> None:
        self._scope, self._estimator, self._request = scope, estimator, request
        self._meter, self._reservation = scope.meter, Reservation()
        # Counting a prompt's tokens takes time, which a run with no such limit is spared.
        self._is_limited = self._meter.limits_spend
        self._is_sent = False

    @cached_property
    def prompt_tokens(self) -> int:
        return request_tokens(self._request)

    async def reserve(self) -> None:
        """Wait for room in the budget for a try, or stop if none is left."""
        if self._meter.limits_cost and self._estimator.lacks_price:
            await self._stop(NO_PRICE)
        with self._scope.queued():
            reason = await self._meter.reserve(self._reservation, self._amount)
        if reason:
            await self._stop(reason)

    async def stop_if_spent(self) -> None:
        """For after a long wait, in which other calls may have cost more than was reserved."""
        if reason := self._meter.shortfall():
            await self._stop(reason)

    async def sending(self) -> None:
        """A try is about to go out from this process. If that dies, a resume must count it."""
        scope = self._scope
        if self._is_limited or scope.run.outer:
            spent = scope.usage or Usage()
            estimate = spent + (self._likely() if self._is_limited else Usage(calls=1))
            scope.run.journal.append(CallSent(key=scope.key, estimate=estimate))
            await scope.run.commit()
            for written in self._tell_outer_runs(estimate, commit=True):
                await asyncio.wrap_future(written)
        self._is_sent = True

    def charge_reply(self, reply: Reply) -> None:
        tokens = reply.input_tokens, reply.output_tokens
        self.charge(Usage(1, *tokens, reply.cost, cached_tokens=reply.cached_tokens), reply)

    def charge_abandoned_try(self) -> None:
        self.charge(self._likely())

    def charge(self, usage: Usage, reply: Reply | None = None) -> None:
        self._is_sent |= usage.calls > 0
        self._scope.spend(replace(usage, calls=0))  # However many its tries, it is one call.
        if reply and self._is_limited:
            self._estimator.learn(self._request, self.prompt_tokens, reply)

    def close(self) -> None:
        if self._is_sent:
            self._is_sent = False
            self._scope.spend(Usage(calls=1))
            if self._scope.run.outer:
                self._tell_outer_runs(self._scope.usage or Usage(), commit=False)
        self._meter.release(self._reservation)

    def _tell_outer_runs(self, cost: Usage, *, commit: bool) -> list[Future[None]]:
        """Their steps journal what they spent only as they end. Each may be on another loop."""

        async def write(payer: Scope) -> None:
            if not payer.closed:
                payer.run.journal.append(CallSent(key=payer.key, estimate=cost, call=call))
                with suppress(StoreError):  # That run meets it at its own next commit.
                    if commit:
                        await payer.run.journal.commit()

        call, (_, *outer) = self._scope.key, self._scope.payers()
        return [
            asyncio.run_coroutine_threadsafe(write(payer), task.get_loop())
            for payer in outer
            if payer.parent and (task := payer.task)
        ]

    def _likely(self) -> Usage:
        return self._estimator.likely(self._request, self.prompt_tokens)

    def _amount(self) -> Usage:
        if not self._is_limited:
            return Usage(calls=1)
        return self._estimator.ample(self._request, self.prompt_tokens)

    async def _stop(self, reason: str) -> None:
        self.close()
        await self._scope.stop_for_budget(reason)


@asynccontextmanager
async def billing(scope: Scope, estimator: Estimator, request: Request) -> AsyncIterator[Bill]:
    """Enter once the run's budget has room for the call."""
    bill = Bill(scope, estimator, request)
    try:
        await bill.reserve()
        yield bill
    finally:
        bill.close()


class Endpoint:
    """One model as a runtime uses it: connected once, paced, retried, and charged to the run."""

    def __init__(self, source: ModelSource, unused: asyncio.Event, limiter: RateLimiter) -> None:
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
        self._outlasted: WeakKeyDictionary[RunState, int] = WeakKeyDictionary()
        """By run, the count of successes when one of its calls gave up on an overload."""

    async def complete(self, request: Request, draft: TextSink | None = None) -> Reply:
        """One model call of the current step, however many tries it takes."""
        scope = current_scope()
        if request.files and not getattr(self._source, "takes_files", False):
            raise FileRefused.of(self.name, request.files, "it reads only text")
        try:
            self._refuse_if_unusable(scope)
            async with billing(scope, self.estimator, request) as bill:
                client = await self._connect(scope)
                if scope.run.mode.shadow_of and not self._limiter.has_room_to_spare:
                    with scope.queued():
                        await self._unused.wait()
                return await self._complete_with_retries(client, request, bill, scope, draft)
        except ModelUnusable as error:
            self._unusable[scope.run] = str(error)
            raise

    async def close(self) -> None:
        if connecting := self._connecting:
            connecting.cancel()
            await asyncio.wait([connecting])
            if not connecting.cancelled() and not connecting.exception():
                await connecting.result().close()

    async def _admit(self, request: Request, bill: Bill, scope: Scope) -> Admission:
        tokens = 0
        if self.profile.tokens_per_minute:
            tokens = bill.prompt_tokens + (request.max_tokens or USUAL_REPLY_TOKENS)
        while True:
            with scope.queued():
                admission = await self._limiter.acquire(tokens)
            # The run is checked again after the wait, which may have been long.
            if not (scope.run in self._unusable or scope.meter.shortfall()):
                return admission
            self._limiter.release(admission)
            self._refuse_if_unusable(scope)
            await bill.stop_if_spent()

    def _refuse_if_unusable(self, scope: Scope) -> None:
        if reason := self._unusable.get(scope.run):
            raise ModelUnusable(reason)

    async def _connect(self, scope: Scope) -> Client:
        task = self._connecting
        if task is None or (task.done() and task.exception()):
            task = self._connecting = asyncio.create_task(self._source.connect())
        if not task.done():
            with scope.queued():  # Shielded, because other steps wait for the same download.
                await asyncio.shield(task)
        return task.result()

    async def _complete_with_retries(
        self, client: Client, request: Request, bill: Bill, scope: Scope, draft: TextSink | None
    ) -> Reply:
        tries = strikes = 0
        admission = await self._admit(request, bill, scope)
        successes = self._limiter.successes
        while True:
            try:
                return await self._try(client, request, admission, bill, draft)
            except ModelUnavailable as error:
                if draft:
                    draft.clear()
                if isinstance(error, Stalled):  # If the model is only slow, it now has its time.
                    draft = None
                limited = isinstance(error, RateLimited)
                # While others get through, a refusal is a queue and not an outage.
                progress, successes = self._limiter.successes > successes, self._limiter.successes
                tries, strikes = tries + 1, 1 if limited and progress else strikes + 1
                if reason := self._reason_to_give_up(error, tries, strikes, scope.run):
                    raise ModelError(f"{error} {reason}") from None
                scope.retries += (str(error),)
                # After one refusal, the limiter has slowed down enough.
                backoff = 0 if limited and strikes == 1 else _backoff(strikes)
                await asyncio.sleep(max(error.retry_after or 0, backoff * random.uniform(0.5, 1)))
                if error.may_be_billed:  # That used up what was reserved.
                    await bill.reserve()
            admission = await self._admit(request, bill, scope)

    def _reason_to_give_up(
        self, error: ModelUnavailable, tries: int, strikes: int, run: RunState
    ) -> str | None:
        if (error.retry_after or 0) > MAX_RETRY_AFTER:
            return f"It asks for a wait of {error.retry_after:,.0f} s; resume after that."
        patience = TRIES_WHEN_DOWN
        if isinstance(error, RateLimited):  # A request that is under way may be what is in its way.
            patience = MAX_TRIES if self._limiter.is_busy else TRIES_WHEN_LIMITED
        # A run waits once, or a long list would wait that long for each of its items.
        if isinstance(error, Overloaded) and self._outlasted.get(run) != self._limiter.successes:
            patience = TRIES_WHEN_OVERLOADED
            if strikes >= patience:
                self._outlasted[run] = self._limiter.successes
        if strikes >= patience or tries >= MAX_TRIES:
            return f"Gave up after {tries} tries."
        # Calls that wait together share one call's patience, or a thousand would take hours.
        if self._limiter.accepts_nothing(
            TRIES_WHEN_LIMITED, sum(map(_backoff, range(TRIES_WHEN_LIMITED)))
        ):
            reason = "Gave up, as it accepts no request at all."
            self._limiter.give_up(f"{error} {reason}")
            return reason
        return None

    async def _try(
        self,
        client: Client,
        request: Request,
        admission: Admission,
        bill: Bill,
        draft: TextSink | None,
    ) -> Reply:
        seconds = self.profile.deadline_seconds
        try:
            await bill.sending()
        except BaseException:
            self._limiter.release(admission)
            raise
        try:
            # A deadline, not a read timeout: a server under load may send blank lines for ever.
            async with asyncio.timeout(seconds):
                reply = await _ask(client, request, draft)
            self._limiter.succeeded(admission, reply.input_tokens + reply.output_tokens)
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
                self._slow_down(error, admission)
            raise
        finally:
            self._limiter.release(admission)

    def _slow_down(self, error: ModelUnavailable, admission: Admission) -> None:
        wait = error.retry_after or 0
        wait = 0 if wait > MAX_RETRY_AFTER else wait  # That is reported, and not sat out.
        if isinstance(error, RateLimited):
            self._limiter.refused(admission, wait)
        elif wait:
            self._limiter.pause(wait)


class Pool:
    """One endpoint, with its connections and its limiter, for each model."""

    def __init__(self) -> None:
        self.make_limiter: Callable[[ModelSource], RateLimiter] = _local_limiter
        """A fleet's worker replaces it before the first call, to share limits with the others."""
        self._by_source: dict[ModelSource, Endpoint] = {}
        self._by_choice: dict[str | ModelSource | None, ModelSource] = {}
        self._real_runs = 0
        self._unused = asyncio.Event()
        self._unused.set()

    @contextmanager
    def in_real_use(self) -> Iterator[None]:
        """Count a run whose calls no shadow may hold up."""
        self._real_runs += 1
        self._unused.clear()
        try:
            yield
        finally:
            self._real_runs -= 1
            if not self._real_runs:
                self._unused.set()

    def source(self, model: str | ModelSource | None) -> ModelSource:
        if not isinstance(model, Hashable):
            return choose_model(model)
        if model not in self._by_choice:
            self._by_choice[model] = choose_model(model)
        return self._by_choice[model]

    def endpoint(self, source: ModelSource) -> Endpoint:
        if not (endpoint := self._by_source.get(source)):
            endpoint = Endpoint(source, self._unused, self.make_limiter(source))
            self._by_source[source] = endpoint
        return endpoint

    async def close(self) -> None:
        for endpoint in self._by_source.values():
            await endpoint.close()


class Models:
    """The models as one run sees them: the runtime's pool, and the run's own default."""

    def __init__(self, pool: Pool, default: str | ModelSource | None) -> None:
        self.pool, self.default = pool, pool.source(default)

    def endpoint(self, model: str | ModelSource | None) -> Endpoint:
        is_default = model in (None, self.default.name)
        return self.pool.endpoint(self.default if is_default else self.pool.source(model))


def model_profile(model: str | None = None) -> Profile:
    """What the current run's model, or the named one, can take, so a flow can size its work."""
    return endpoint_for(model).profile


def endpoint_for(model: str | ModelSource | None) -> Endpoint:
    """The current run's endpoint for a model, or for its default one."""
    return current_scope().run.services[Models].endpoint(model)


def _ask(client: Client, request: Request, draft: TextSink | None) -> Awaitable[Reply]:
    # By its class: a wrapper that forwards unknown names may have reasons to see the reply first.
    if draft and hasattr(type(client), "complete_streaming"):
        return cast(StreamingClient, client).complete_streaming(request, draft.write)
    return client.complete(request)


def _local_limiter(source: ModelSource) -> RateLimiter:
    return RateLimiter(source.profile, may_refuse=isinstance(source, Model))


def _backoff(strikes: int) -> float:
    return min(FIRST_BACKOFF * 2.0 ** (strikes - 1), MAX_BACKOFF)
