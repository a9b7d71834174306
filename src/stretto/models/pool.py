"""The models of one runtime, shared by all of its runs."""

import asyncio
from collections.abc import Iterator
from contextlib import contextmanager

from stretto.core.permits import Permits
from stretto.core.scope import current_scope
from stretto.models.endpoint import Endpoint
from stretto.models.fleet_limiter import FleetLimiter
from stretto.models.limiter import Limiter
from stretto.models.model import Model, choose_model
from stretto.models.protocol import ModelSource, Profile


class Pool:
    """One endpoint, with its connections and its limiter, for each model."""

    def __init__(self) -> None:
        self.permits: Permits | None = None
        """If it is set before the first call, other processes share the models' limits."""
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
        if model not in self._by_choice:
            self._by_choice[model] = choose_model(model)
        return self._by_choice[model]

    def endpoint(self, source: ModelSource) -> Endpoint:
        if not (endpoint := self._by_source.get(source)):
            endpoint = Endpoint(source, self._unused, self._limiter(source))
            self._by_source[source] = endpoint
        return endpoint

    def _limiter(self, source: ModelSource) -> Limiter:
        if self.permits:
            return FleetLimiter(source, self.permits)
        return Limiter(source.profile, may_refuse=isinstance(source, Model))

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
