"""Charges a model call to its run: an estimate is reserved, and the real usage replaces it."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from dataclasses import dataclass, replace
from functools import cached_property

from stretto.core import Usage
from stretto.core.budget import NO_PRICE, Reservation
from stretto.core.journal import CallSent
from stretto.core.scope import Scope
from stretto.models.protocol import ModelSource, Priced, Reply, Request, estimate_tokens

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
        self._meter, self._reservation = scope.run.meter, Reservation()
        # Counting a prompt's tokens takes time, which a run with no such limit is spared.
        self._is_limited = self._meter.limits_spend
        self._is_sent = False

    @cached_property
    def prompt_tokens(self) -> int:
        return estimate_tokens(self._request.text)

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

    def sending(self) -> None:
        """A try is about to go out from this process, and would die with it."""
        self._is_sent = True
        if self._is_limited:
            estimate = self._likely() + (self._scope.usage or Usage())
            self._scope.run.journal.append(CallSent(key=self._scope.key, estimate=estimate))

    def charge_reply(self, reply: Reply) -> None:
        self.charge(Usage(1, reply.input_tokens, reply.output_tokens, reply.cost), reply)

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
        self._meter.release(self._reservation)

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
