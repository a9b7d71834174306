"""`Runtime`: many runs over one store and one set of models."""

import asyncio
import os
from collections.abc import Awaitable, Callable
from contextlib import AsyncExitStack, aclosing
from dataclasses import dataclass, field
from typing import Any, Generic, Self, TypeVar

from stretto.agents.places import INNERMOST
from stretto.agents.reuse import REUSE, Reuse
from stretto.agents.tools.call import APPROVER
from stretto.agents.tools.mcp_processes import MCP_PROCESSES, McpProcesses
from stretto.agents.workload import WORKLOAD, Workload
from stretto.coordination.answers import checked
from stretto.coordination.messages import Deliveries
from stretto.coordination.people import ask
from stretto.coordination.prompting import Prompter
from stretto.coordination.services import SERVICES, Services
from stretto.core import Budget, Result, Status, Step, UsageError
from stretto.core.run import Sitting, drive
from stretto.core.scope import cancel_and_wait
from stretto.core.shared import Mode, ShadowJob
from stretto.core.steps import require_step
from stretto.core.values import canonical, digest, to_json
from stretto.models.pool import POOL, Pool
from stretto.models.protocol import ModelSource
from stretto.runtime.ids import new_run_id, require_run_id
from stretto.runtime.shadows import DRAIN_SECONDS, Shadows
from stretto.store.records import NewRun
from stretto.store.runs import RunningAlready
from stretto.store.store import Store
from stretto.telemetry.journal import observed

In = TypeVar("In")
Out = TypeVar("Out")

Driver = Callable[[Step[In, Out], In, Sitting], Awaitable[Result[Out]]]


@dataclass(frozen=True)
class Order(Generic[In, Out]):
    """One start or resume of a run, as it was asked for."""

    flow: Step[In, Out]
    value: In
    run_id: str
    budget: Budget
    reuse: str | None = None
    mode: Mode = field(default_factory=Mode)
    launch: str | None = None
    """The command line's note of how to resume the run."""
    driver: Driver[In, Out] = field(default=drive)
    """A server's puts the run in a queue first."""


class Runtime:
    """Runs flows. Its runs share one store, MCP servers, and each model's connections and limits.

    If it is `interactive`, it puts its runs' questions to the person at the terminal. On closing,
    it gives unfinished shadows `drain_seconds`.
    """

    def __init__(
        self,
        *,
        store: str | os.PathLike[str] | None = None,
        model: str | ModelSource | None = None,
        interactive: bool = False,
        drain_seconds: float = DRAIN_SECONDS,
    ) -> None:
        self._store = Store(store)
        self._model = model
        self._is_open, self._drain_seconds = False, drain_seconds
        self._workload, self._shadows = Workload(), Shadows(self._run_shadow)
        self._shadow_workload = Workload()  # So that no real task waits for a shadow's place.
        self._prompter = Prompter() if interactive else None
        self._runs: set[asyncio.Task[Any]] = set()
        self._cancel_requests: dict[str, asyncio.Future[None]] = {}

    async def __aenter__(self) -> Self:
        self._pool, self._mcp = Pool(self._model), McpProcesses()
        self._closing = AsyncExitStack()
        await self._closing.enter_async_context(self._store)
        self._closing.push_async_callback(self._pool.close)
        self._closing.push_async_callback(self._mcp.close)
        self._closing.push_async_callback(cancel_and_wait, {asyncio.create_task(self._obey())})
        self._is_open = True
        return self

    async def __aexit__(self, kind: type[BaseException] | None, *_: object) -> None:
        self._is_open = False
        async with self._closing:
            self._closing.push_async_callback(
                self._shadows.drain, 0 if kind else self._drain_seconds
            )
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
        dry_run: bool = False,
    ) -> Result[Out]:
        """Run `flow` on `value`, or resume it if a run with this `id` exists.

        With `reuse`, every unchanged model request takes its answer from that earlier run. In a
        `dry_run`, tools and steps that have effects are recorded and not run.
        """
        return await self._launch(flow, value, id or new_run_id(), budget, reuse, None, dry_run)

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
        if not self._is_open:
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
        dry_run: bool = False,
        driver: Driver[In, Out] = drive,
    ) -> Result[Out]:
        pool = self._require_open()
        require_step(flow)
        require_run_id(run_id)
        if not isinstance(budget, Budget | None):
            raise UsageError("Give the budget as Budget(seconds=, calls=, tokens=, cost=).")
        mode = Mode(dry_run, start_shadow=None if dry_run else self._shadows.start)
        order = Order(flow, value, run_id, budget or Budget(), reuse, mode, launch, driver)
        # A task of its own, so that closing the runtime can end it without ending its caller.
        task = asyncio.create_task(self._drive(order))
        self._runs.add(task)
        task.add_done_callback(self._runs.discard)
        with pool.in_real_use():
            return await task

    async def _run_shadow(self, job: ShadowJob) -> None:
        mode = Mode(dry_run=True, shadow_of=job.parent_id)
        await self._sit(Order(job.candidate, job.value, job.run_id, job.budget, mode=mode))

    async def _drive(self, order: Order[In, Out]) -> Result[Out]:
        result = await self._sit(order)
        # Whoever answered while the run was parking found it owned, and left it to us.
        while await self._was_answered(result):
            try:
                result = await self._sit(order)
            except RunningAlready:
                break
        return result

    async def _sit(self, order: Order[In, Out]) -> Result[Out]:
        """Start or resume a run, until it ends or parks."""
        store, run_id, value = self._store, order.run_id, order.value
        prompter = None if order.mode.shadow_of else self._prompter
        input_digest = digest(canonical(value))
        new = NewRun(
            run_id,
            order.flow.name,
            to_json(value),
            input_digest,
            order.launch,
            order.mode.shadow_of,
        )
        earlier = await store.history(order.reuse) if order.reuse else None
        async with store.own(new) as (journal, lease):
            cancelled = self._cancel_requests[run_id] = asyncio.Future()
            try:
                history = await store.history(run_id)
                POOL.set(self._pool)
                WORKLOAD.set(self._shadow_workload if order.mode.shadow_of else self._workload)
                MCP_PROCESSES.set(self._mcp)
                APPROVER.set(lambda question: ask(question, bool))
                INNERMOST.set(None)
                REUSE.set(Reuse(earlier, history) if earlier else None)
                SERVICES.set(Services(store, lease, prompter, Deliveries(history)))
                left = prompter.left if prompter else None
                with observed(journal, new, history) as journal:
                    sitting = Sitting(
                        run_id, journal, history, order.budget, order.mode, cancelled, left
                    )
                    return await order.driver(order.flow, value, sitting)
            finally:
                if self._cancel_requests.get(run_id) is cancelled:
                    del self._cancel_requests[run_id]

    async def _was_answered(self, result: Result[Any]) -> bool:
        for question in result.questions:
            record = await self._store.call(self._store.questions.get, result.id, question.id)
            if record.state == "answered":
                return True
        return False
