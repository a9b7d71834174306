"""Joins a flow, a store and models."""

import asyncio
import os
import secrets
from contextlib import AsyncExitStack, aclosing
from typing import Any, Self, TypeVar

from stretto.agents.reuse import REUSE, Reuse
from stretto.coordination.answers import checked
from stretto.coordination.messages import Deliveries
from stretto.coordination.prompting import Prompter, at_a_terminal
from stretto.coordination.services import SERVICES, Services
from stretto.core import Budget, Result, Status, Step, UsageError
from stretto.core.run import Sitting, drive
from stretto.core.scope import cancel_and_wait
from stretto.core.steps import require_step
from stretto.core.values import canonical, digest, to_json
from stretto.models.pool import POOL, Pool
from stretto.models.protocol import ModelSource
from stretto.store.records import NewRun
from stretto.store.runs import RunningAlready
from stretto.store.store import Store

In = TypeVar("In")
Out = TypeVar("Out")

MAX_ID_LENGTH = 200
# No vowels and no look-alikes: an id spells no word, and survives being read aloud.
_ID_LETTERS = "23456789bcdfghjkmnpqrstvwxz"


class Runtime:
    """Runs flows. Its runs share one store, and each model's connections and limits.

    If it is `interactive`, it puts its runs' questions to the person at the terminal.
    """

    def __init__(
        self,
        *,
        store: str | os.PathLike[str] | None = None,
        model: str | ModelSource | None = None,
        interactive: bool = False,
    ) -> None:
        self._store = Store(store)
        self._model = model
        self._pool: Pool | None = None
        self._prompter = Prompter() if interactive else None
        self._runs: set[asyncio.Task[Any]] = set()
        self._cancel_requests: dict[str, asyncio.Future[None]] = {}

    async def __aenter__(self) -> Self:
        pool = Pool(self._model)
        self._closing = AsyncExitStack()
        await self._closing.enter_async_context(self._store)
        self._closing.push_async_callback(pool.close)
        self._closing.push_async_callback(cancel_and_wait, {asyncio.create_task(self._obey())})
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

    async def answer(self, run_id: str, question_id: str, value: object) -> None:
        """Record an answer. Raises `UsageError` if it is invalid, late or not the first.

        A run that is running takes it up. To continue one that is waiting, run its id again.
        """
        self._require_open()
        store = self._store
        question = await store.call(store.questions.require_open, run_id, question_id)
        await store.answer(run_id, question_id, checked(question, value))

    async def cancel(self, run_id: str) -> Status:
        """Stop a run, whichever process it is in. Gives its status once it has ended."""
        self._require_open()
        return (await self._store.cancel(run_id)).status

    def _require_open(self) -> Pool:
        if self._pool is None:
            raise UsageError("Open the runtime first: async with Runtime() as runtime: ...")
        return self._pool

    async def _obey(self) -> None:
        async with aclosing(self._store.cancel_requests()) as requests:
            async for run_id in requests:
                if (request := self._cancel_requests.get(run_id)) and not request.done():
                    request.set_result(None)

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
        pool = self._require_open()
        require_step(flow)
        if not (isinstance(run_id, str) and run_id.isprintable() and len(run_id) <= MAX_ID_LENGTH):
            raise UsageError(f"A run's id is printable text of at most {MAX_ID_LENGTH} characters.")
        if not isinstance(budget, Budget | None):
            raise UsageError("Give the budget as Budget(seconds=, calls=, tokens=, cost=).")
        input_digest = digest(canonical(value))
        new = NewRun(run_id, flow.name, to_json(value), input_digest, launch)
        # A task of its own, so that closing the runtime can end it without ending its caller.
        task = asyncio.create_task(self._drive(pool, flow, value, new, budget, reuse))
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
        POOL.set(pool)
        result = await self._sit(flow, value, new, budget or Budget(), reuse)
        # Whoever answered while the run was parking found it owned, and left it to us.
        while await self._was_answered(result):
            try:
                result = await self._sit(flow, value, new, budget or Budget(), reuse)
            except RunningAlready:
                break
        return result

    async def _sit(
        self, flow: Step[In, Out], value: In, new: NewRun, budget: Budget, reuse: str | None
    ) -> Result[Out]:
        """Start or resume a run, until it ends or parks."""
        store, prompter = self._store, self._prompter
        earlier = await store.history(reuse) if reuse else None
        async with store.own(new) as (journal, lease):
            cancelled = self._cancel_requests[new.id] = asyncio.Future()
            try:
                history = await store.history(new.id)
                REUSE.set(Reuse(earlier, history) if earlier else None)
                SERVICES.set(Services(store, lease, prompter, Deliveries(history)))
                left = prompter.left if prompter else None
                sitting = Sitting(new.id, journal, history, budget, cancelled, left)
                return await drive(flow, value, sitting)
            finally:
                if self._cancel_requests.get(new.id) is cancelled:
                    del self._cancel_requests[new.id]

    async def _was_answered(self, result: Result[Any]) -> bool:
        for question in result.questions:
            record = await self._store.call(self._store.questions.get, result.id, question.id)
            if record.state == "answered":
                return True
        return False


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
    interactive: bool | None = None,
) -> Result[Out]:
    """Run `flow` on `value` and wait for it, like `asyncio.run`. An `id` that exists is resumed.

    On a terminal, a question prompts unless `interactive` is False. Elsewhere the run parks.
    """
    prompts = at_a_terminal() if interactive is None else interactive

    async def main() -> Result[Out]:
        async with Runtime(store=store, model=model, interactive=prompts) as runtime:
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
