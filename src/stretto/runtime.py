"""Joins a flow, a store and models."""

import asyncio
import os
import secrets
from contextlib import AsyncExitStack
from typing import Any, Self, TypeVar

from stretto.agents.reuse import REUSE, Reuse
from stretto.core import Budget, Result, Step, UsageError
from stretto.core.run import drive
from stretto.core.steps import require_step
from stretto.core.values import canonical, digest, to_json
from stretto.models.pool import POOL, Pool
from stretto.models.protocol import ModelSource
from stretto.store.records import NewRun
from stretto.store.store import Store

In = TypeVar("In")
Out = TypeVar("Out")

MAX_ID_LENGTH = 200
# No vowels and no look-alikes: an id spells no word, and survives being read aloud.
_ID_LETTERS = "23456789bcdfghjkmnpqrstvwxz"


class Runtime:
    """Runs flows. Its runs share one store, and each model's connections and limits."""

    def __init__(
        self, *, store: str | os.PathLike[str] | None = None, model: str | ModelSource | None = None
    ) -> None:
        self._store = Store(store)
        self._model = model
        self._pool: Pool | None = None
        self._runs: set[asyncio.Task[Any]] = set()

    async def __aenter__(self) -> Self:
        pool = Pool(self._model)
        self._closing = AsyncExitStack()
        await self._closing.enter_async_context(self._store)
        self._closing.push_async_callback(pool.close)
        self._pool = pool
        return self

    async def __aexit__(self, *_: object) -> None:
        self._pool = None
        async with self._closing:
            for task in self._runs:
                task.cancel()
            if self._runs:
                await asyncio.wait(self._runs)

    async def run(
        self,
        flow: Step[In, Out],
        value: In,
        /,
        *,
        id: str | None = None,
        budget: Budget | None = None,
        reuse: str | None = None,
    ) -> Result[Out]:
        """Run `flow` on `value`, or resume it if a run with this `id` exists.

        With `reuse`, every unchanged model request takes its answer from that earlier run.
        """
        return await self._launch(flow, value, id or new_run_id(), budget, reuse, None)

    async def _launch(
        self,
        flow: Step[In, Out],
        value: In,
        run_id: str,
        budget: Budget | None,
        reuse: str | None,
        launch: str | None,
    ) -> Result[Out]:
        """`launch` is the command line's note of how to resume the run."""
        if self._pool is None:
            raise UsageError("Open the runtime first: async with Runtime() as runtime: ...")
        require_step(flow)
        if not (isinstance(run_id, str) and run_id.isprintable() and len(run_id) <= MAX_ID_LENGTH):
            raise UsageError(f"A run's id is printable text of at most {MAX_ID_LENGTH} characters.")
        if not isinstance(budget, Budget | None):
            raise UsageError("Give the budget as Budget(seconds=, calls=, tokens=, cost=).")
        input_digest = digest(canonical(value))
        new = NewRun(run_id, flow.name, to_json(value), input_digest, launch)
        # A task of its own, so that closing the runtime can end it without ending its caller.
        task = asyncio.create_task(self._drive(self._pool, flow, value, new, budget, reuse))
        self._runs.add(task)
        task.add_done_callback(self._runs.discard)
        return await task

    async def _drive(
        self,
        pool: Pool,
        flow: Step[In, Out],
        value: In,
        new: NewRun,
        budget: Budget | None,
        reuse: str | None,
    ) -> Result[Out]:
        earlier = await self._store.history(reuse) if reuse else None
        async with self._store.own(new) as journal:
            history = await self._store.history(new.id)
            POOL.set(pool)
            REUSE.set(Reuse(earlier, history) if earlier else None)
            return await drive(flow, value, new.id, journal, history, budget or Budget())


def run(
    flow: Step[In, Out],
    value: In,
    /,
    *,
    id: str | None = None,
    store: str | os.PathLike[str] | None = None,
    model: str | ModelSource | None = None,
    budget: Budget | None = None,
    reuse: str | None = None,
) -> Result[Out]:
    """Run `flow` on `value` and wait for it, like `asyncio.run`. An `id` that exists is resumed."""

    async def main() -> Result[Out]:
        async with Runtime(store=store, model=model) as runtime:
            return await runtime.run(flow, value, id=id, budget=budget, reuse=reuse)

    try:
        asyncio.get_running_loop()
    except RuntimeError:
        pass
    else:
        raise UsageError(
            "stretto.run() blocks, so async code and notebooks cannot call it. Write: "
            "async with Runtime() as runtime: result = await runtime.run(flow, value)"
        )
    return asyncio.run(main())


def new_run_id() -> str:
    return "".join(secrets.choice(_ID_LETTERS) for _ in range(10))
