"""`Runtime`: many runs over one store and one set of models."""

import asyncio
import os
from collections.abc import Callable
from contextlib import AsyncExitStack, aclosing, nullcontext
from contextvars import ContextVar
from typing import Any, Self, TypeVar

from stretto.agents.fleet_workload import FleetWorkload
from stretto.agents.placement import COURIER, Courier
from stretto.agents.places import INNERMOST
from stretto.agents.reuse import REUSE, Reuse
from stretto.agents.tools.call import APPROVER
from stretto.agents.tools.mcp_processes import MCP_PROCESSES, McpProcesses
from stretto.agents.workload import WORKLOAD, Workload
from stretto.coordination.answers import checked
from stretto.coordination.messages import Deliveries
from stretto.coordination.people import ask
from stretto.coordination.prompting import Prompter
from stretto.coordination.redis_board.server import named_redis
from stretto.coordination.services import SERVICES, Services
from stretto.coordination.sharing import Sharing
from stretto.core import Budget, Result, Status, Step, UsageError
from stretto.core.history import History
from stretto.core.run import Sitting, drive
from stretto.core.scope import cancel_and_wait
from stretto.core.shared import Mode, ShadowJob
from stretto.models.pool import POOL, Pool
from stretto.models.protocol import ModelSource
from stretto.runtime.ids import new_run_id
from stretto.runtime.order import Driver, Order, require_runnable
from stretto.runtime.results import replayed, stored_result
from stretto.runtime.shadows import DRAIN_SECONDS, Shadows
from stretto.runtime.submitting import Submitter, Workers, riding_out
from stretto.store.fleet import Submissions
from stretto.store.journal import ClosedJournal
from stretto.store.permit_broker import Broker
from stretto.store.runs import RunningAlready
from stretto.store.store import Store
from stretto.telemetry.journal import observed

In = TypeVar("In")
Out = TypeVar("Out")

STAND_IN: ContextVar[Callable[["Runtime"], None] | None] = ContextVar(
    "stretto_stand_in", default=None
)
"""Set in a check, to keep each runtime that a step opens away from real stores and models."""


class Runtime:
    """Runs flows. Its runs share one store, MCP servers, and each model's connections and limits.

    If it is `interactive`, it puts its runs' questions to the person at the terminal. On closing,
    it gives unfinished shadows `drain_seconds`. Given the URL `redis`, shared boards live there.
    Given a `stretto.cluster.Fleet`, it has that fleet's workers do its runs, on their models.
    """

    def __init__(
        self,
        *,
        store: str | os.PathLike[str] | None = None,
        model: str | ModelSource | None = None,
        redis: str | None = None,
        interactive: bool = False,
        drain_seconds: float = DRAIN_SECONDS,
        fleet: Workers | None = None,
    ) -> None:
        if isinstance(fleet, str):
            raise UsageError('Give the fleet as stretto.cluster.Fleet("HOST:PORT").')
        self._fleet = fleet
        self._submitter: Submitter | None = None
        self._store = Store(store)
        self._model, self._redis = model, named_redis(redis)
        self._is_open, self._drain_seconds = False, drain_seconds
        self._workload, self._shadows = Workload(), Shadows(self._run_shadow)
        self._shadow_workload = Workload()  # So that no real task waits for a shadow's place.
        self._courier: Courier | None = None
        self._prompter = Prompter() if interactive else None
        self._runs: set[asyncio.Task[Any]] = set()
        self._cancel_requests: dict[str, asyncio.Future[None]] = {}

    async def __aenter__(self) -> Self:
        self._pool, self._mcp = Pool(self._model), McpProcesses()
        if stand_in := STAND_IN.get():
            stand_in(self)
        self._closing = AsyncExitStack()
        await self._closing.enter_async_context(self._store)
        self._submissions = Submissions(self._store._db, self._store._runs)
        if self._fleet:
            self._submitter = Submitter(self._store, self._fleet)
            self._closing.push_async_callback(self._submitter.close)
        if self._redis:
            await self._closing.enter_async_context(self._redis)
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

        On a fleet, cancelling this call only stops the wait. To stop the run, use `cancel`.
        """
        return await self._launch(flow, value, id or new_run_id(), budget, reuse, None, dry_run)

    async def submit(
        self,
        flow: Step[In, Any],
        value: In,
        /,
        *,
        id: str | None = None,
        budget: Budget | None = None,
        reuse: str | None = None,
        dry_run: bool = False,
    ) -> str:
        """Like `run` on a fleet, but gives the run's id at once, and does not wait.

        Submitting or running that id again joins a run that is under way.
        """
        await self._submit(flow, value, run_id := id or new_run_id(), budget, reuse, None, dry_run)
        return run_id

    async def answer(self, run_id: str, question_id: str, value: object) -> None:
        """Record an answer. Raises `UsageError` if it is invalid, late or not the first.

        A run that is running takes it up, as does one on a fleet. To continue another that is
        waiting, run its id again.
        """
        self._require_open()
        store = self._store
        question = await store.call(store.questions.require_open, run_id, question_id)
        await store.answer(run_id, question_id, checked(question, value))
        if self._submitter:
            await self._submitter.wake(run_id)

    async def cancel(self, run_id: str) -> Status:
        """Stop a run, whichever process it is in. Gives its status once it has ended."""
        self._require_open()
        if self._submitter:
            return await self._submitter.cancel(run_id)
        return (await self._store.cancel(run_id)).status

    async def _share_limits(self) -> Broker:
        """For a worker, before its first run: count places and rates with all who use the store."""
        broker = await self._closing.enter_async_context(Broker(self._store))
        self._workload = FleetWorkload(broker, "tasks")
        self._shadow_workload = FleetWorkload(broker, "shadows")
        self._pool.permits = broker
        return broker

    def _require_fleet(self) -> Submitter:
        self._require_open()
        if not self._submitter:
            raise UsageError("Only a fleet takes submitted runs: Runtime(fleet=Fleet(ADDRESS))")
        return self._submitter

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
        require_runnable(flow, run_id, budget)
        mode = Mode(dry_run, start_shadow=None if dry_run else self._shadows.start)
        order = Order(flow, value, run_id, budget or Budget(), reuse, mode, launch, driver)
        # A task of its own, so that closing the runtime can end it without ending its caller.
        task = asyncio.create_task(self._hand_over(order) if self._fleet else self._drive(order))
        self._runs.add(task)
        task.add_done_callback(self._runs.discard)
        with pool.in_real_use():
            return await task

    async def _submit(
        self,
        flow: Step[In, Any],
        value: In,
        run_id: str,
        budget: Budget | None,
        reuse: str | None,
        launch: str | None,
        dry_run: bool = False,
        team: str | None = None,
    ) -> None:
        """`team` is the name that the workers know the flow by, if that is not its own."""
        submitter = self._require_fleet()
        require_runnable(flow, run_id, budget)
        order = Order(flow, value, run_id, budget or Budget(), reuse, Mode(dry_run), launch)
        await submitter.submit(order.new_run(), order.submission(submitter.fleet, team))

    async def _wait(self, flow: Step[In, Out], value: In, run_id: str) -> Result[Out]:
        """The result of a submitted run, once it has ended or needs an answer."""
        order = Order(flow, value, run_id, Budget(), driver=replayed)

        async def replay() -> Result[Out]:
            return await asyncio.create_task(self._sit(order, only_reads=True))

        async def read() -> Result[Out] | None:
            await self._require_fleet().wait(run_id)
            return await stored_result(self._store, self._submissions, run_id, flow.gives, replay)

        return await riding_out(read)

    async def _hand_over(self, order: Order[In, Out]) -> Result[Out]:
        run = order.flow, order.value, order.run_id
        await self._submit(*run, order.budget, order.reuse, order.launch, order.mode.dry_run)
        return await self._wait(*run)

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

    async def _sit(self, order: Order[In, Out], *, only_reads: bool = False) -> Result[Out]:
        """Start or resume a run, until it ends or parks."""
        store, run_id, value = self._store, order.run_id, order.value
        prompter = None if order.mode.shadow_of else self._prompter
        new = order.new_run()
        earlier = await store.history(order.reuse) if order.reuse else None
        owning = nullcontext((ClosedJournal(), None)) if only_reads else store.own(new)
        async with owning as (journal, lease):
            cancelled = self._cancel_requests[run_id] = asyncio.Future()
            try:
                history = History() if lease and lease.is_first else await store.history(run_id)
                POOL.set(self._pool)
                WORKLOAD.set(self._shadow_workload if order.mode.shadow_of else self._workload)
                COURIER.set(self._courier)
                MCP_PROCESSES.set(self._mcp)
                APPROVER.set(lambda question: ask(question, bool))
                INNERMOST.set(None)
                REUSE.set(Reuse(earlier, history) if earlier else None)
                sharing = Sharing(store, lease, self._redis) if lease else None
                SERVICES.set(Services(store, lease, prompter, Deliveries(history), sharing))
                left = prompter.left if prompter else None
                with observed(journal, new, history) as journal:
                    sitting = Sitting(
                        run_id, journal, history, order.budget, order.mode, cancelled, left
                    )
                    result = await order.driver(order.flow, value, sitting)
                if sharing and result.status is Status.OK:
                    await sharing.finish()
                return result
            finally:
                if self._cancel_requests.get(run_id) is cancelled:
                    del self._cancel_requests[run_id]

    async def _was_answered(self, result: Result[Any]) -> bool:
        for question in result.questions:
            record = await self._store.call(self._store.questions.get, result.id, question.id)
            if record.state == "answered":
                return True
        return False
