"""The models of one runtime, shared by all of its runs."""

import asyncio
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar

from stretto.core.permits import Permits
from stretto.core.scope import current_scope
from stretto.models.endpoint import Endpoint
from stretto.models.fleet_limiter import FleetLimiter
from stretto.models.limiter import Limiter
from stretto.models.model import Model, choose_model
from stretto.models.protocol import ModelSource, Profile

POOL: ContextVar["Pool"] = ContextVar("stretto_models")


class Pool:
    def __init__(self, default: str | ModelSource | None) -> None:
        self.permits: Permits | None = None
        """If it is set before the first call, other processes share the models' limits."""
        self._default = choose_model(default)
        self._by_source: dict[ModelSource, Endpoint] = {}
        self._by_choice: dict[str | ModelSource | None, Endpoint] = {}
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

    def endpoint(self, model: str | ModelSource | None) -> Endpoint:
        if model not in self._by_choice:
            is_default = model in (None, self._default.name)
            source = self._default if is_default else choose_model(model)
            if source not in self._by_source:
                self._by_source[source] = Endpoint(source, self._unused, self._limiter(source))
            self._by_choice[model] = self._by_source[source]
        return self._by_choice[model]

    def _limiter(self, source: ModelSource) -> Limiter:
        if self.permits:
            return FleetLimiter(source, self.permits)
        return Limiter(source.profile, may_refuse=isinstance(source, Model))

    async def close(self) -> None:
        for endpoint in self._by_source.values():
            await endpoint.close()


def model_profile(model: str | None = None) -> Profile:
    """What the current run's model, or the named one, can take, so a flow can size its work."""
    return endpoint_for(model).profile


def endpoint_for(model: str | ModelSource | None) -> Endpoint:
    """The current runtime's endpoint for a model, or for its default one."""
    if pool := POOL.get(None):
        return pool.endpoint(model)
    current_scope()  # Raises the error that says how to start a run.
    raise AssertionError("a run always has a pool")
