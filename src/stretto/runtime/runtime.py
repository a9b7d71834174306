"""`Runtime`: many runs over one store and one set of models."""

import asyncio
import os
from collections.abc import Callable
from contextlib import AsyncExitStack, aclosing, nullcontext, suppress
from contextvars import ContextVar
from dataclasses import replace
from typing import Any, Self, TypeVar

from pydantic import ValidationError

from stretto.agents.mcp import McpProcesses
from stretto.agents.reuse import Reuse
from stretto.agents.workload import Workload
from stretto.coordination.answers import Prompter, checked
from stretto.coordination.messages import Deliveries
from stretto.coordination.people import ask
from stretto.coordination.redis_board import named_redis
from stretto.coordination.services import Coordination, Sharing
from stretto.core import Budget, Result, RunRefused, Status, Step, UsageError, explain
from stretto.core.concurrency import cancel_and_wait
from stretto.core.journal import History
from stretto.core.replay import Changes
from stretto.core.run import Attempt, drive
from stretto.core.scope import CURRENT, Mode, Services, ShadowJob
from stretto.core.values import schema_of
from stretto.models.endpoint import Models, Pool
from stretto.models.protocol import ModelSource
from stretto.runtime.ids import new_run_id
from stretto.runtime.order import Driver, Order, require_runnable
from stretto.runtime.results import replayed, stored_result
from stretto.runtime.shadows import DRAIN_SECONDS, Shadows
from stretto.runtime.submitting import Submitter, Workers, riding_out
from stretto.store.fleet import Submissions
from stretto.store.journal import ClosedJournal
from stretto.store.records import RunSpec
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
        self._lent: list[object] = []
        """Further services, for every run."""
        self._prompter = Prompter() if interactive else None
        self._runs: set[asyncio.Task[Any]] = set()
        self._cancel_requests: dict[str, asyncio.Future[None]] = {}

    async def __aenter__(self) -> Self:
        self._pool, self._mcp = Pool(), McpProcesses()
        if stand_in := STAND_IN.get():
            stand_in(self)
        self._models = Models(self._pool, self._model)
        self._closing = AsyncExitStack()
        await self._closing.enter_async_context(self._store)
        self._submissions = Submissions(self._store.db, self._store.run_table)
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
        `dry_run`, tools and steps that have effects are recorded and not run. A resume keeps the
        stored budget unless it is given another.

        On a fleet, cancelling this call only stops the wait. To stop the run, use `cancel`.
        """
        return await self._launch(flow, value, id or new_run_id(), budget, reuse, None, dry_run)

    async def resume(
        self,
        flow: Step[Any, Out],
        id: str,
        /,
        *,
        accept_changes: bool = False,
        budget: Budget | None = None,
    ) -> Result[Out]:
        """Continue a run with its stored input and budget, or retry what failed in it.

        A changed agent is refused, unless you `accept_changes`. Its finished turns then stand, new
        turns go to the new agent, and the run lists the change among its problems.
        """
        self._require_open()
        require_runnable(flow, id, budget)
        stored = await self._store.stored(id)
        try:
            value = schema_of(flow.takes).read(stored.input)
        except ValidationError as error:
            unfit = f"The input of run {id} no longer fits {flow.name}"
            raise RunRefused(f"{unfit}: {explain(error)}.") from None
        order = self._order(flow, value, id, budget, None, None, stored.spec.dry_run)
        return await self._carry_out(replace(order, stored=stored, accept_changes=accept_changes))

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
        submitter = self._require_fleet()
        order = self._order(flow, value, id or new_run_id(), budget, reuse, None, dry_run)
        await order.submit(self._store, submitter, None)
        return order.run_id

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
        accept_changes: bool = False,
    ) -> Result[Out]:
        order = self._order(flow, value, run_id, budget, reuse, launch, dry_run)
        return await self._carry_out(replace(order, driver=driver, accept_changes=accept_changes))

    def _order(
        self,
        flow: Step[In, Out],
        value: In,
        run_id: str,
        budget: Budget | None,
        reuse: str | None,
        launch: str | None,
        dry_run: bool,
    ) -> Order[In, Out]:
        require_runnable(flow, run_id, budget)
        if outer := CURRENT.get(None):
            dry_run |= outer.run.mode.dry_run
            if self._fleet:
                budget = outer.run.meter.remainder().within(budget)
        mode = Mode(dry_run, start_shadow=None if dry_run else self._shadows.start)
        return Order(flow, value, run_id, budget, reuse, mode, launch, outer=outer)

    async def _carry_out(self, order: Order[In, Out]) -> Result[Out]:
        pool = self._require_open()
        # A task of its own, so that closing the runtime can end it without ending its caller.
        task = asyncio.create_task(self._hand_over(order) if self._fleet else self._drive(order))
        self._runs.add(task)
        task.add_done_callback(self._runs.discard)
        with pool.in_real_use():
            return await task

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
        await order.submit(self._store, self._require_fleet(), None)
        result = await self._wait(order.flow, order.value, order.run_id)
        if order.outer:
            order.outer.spend(result.usage)
        return result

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
        new = await order.specified(store)
        owning = nullcontext((ClosedJournal(), None)) if only_reads else store.own(new)
        async with owning as (journal, lease):
            cancelled = self._cancel_requests[run_id] = asyncio.Future()
            try:
                history, spec = History(), new.spec
                if order.stored or not (lease and lease.is_first):
                    history, spec = await store.history(run_id), await store.spec(run_id)
                stored, spec = spec, spec if only_reads else order.spec_over(spec)
                reused = await self._reused(run_id, spec)
                sharing = Sharing(store, lease, self._redis) if lease else None
                services = Services(
                    self._models,
                    self._mcp,
                    self._shadow_workload if order.mode.shadow_of else self._workload,
                    Reuse(reused[0][1], history) if reused else None,
                    Coordination(store, lease, prompter, Deliveries(history), sharing),
                    *self._lent,
                )
                left = prompter.left if prompter else None
                changes = Changes(
                    run_id, order.flow, history, services, accept=order.accept_changes
                )
                if not only_reads:
                    history.reopen_failures()  # An answer that is to be redone binds nothing.
                    changes.check_flow()
                if lease and spec != stored:
                    await store.respecify(run_id, spec)
                with observed(journal, new, history) as journal:
                    sitting = Attempt(
                        *(run_id, journal, history, spec.budget, order.mode, cancelled, left),
                        confirm=lambda question: ask(question, bool),
                        services=services,
                        changes=None if only_reads else changes,
                        identity=spec.identity,
                        reused=reused,
                        outer=order.outer,
                    )
                    result = await order.driver(order.flow, value, sitting)
                if sharing and result.status is Status.OK:
                    await sharing.finish()
                return result
            finally:
                if self._cancel_requests.get(run_id) is cancelled:
                    del self._cancel_requests[run_id]

    async def _reused(self, run_id: str, spec: RunSpec) -> list[tuple[str, History]]:
        """The run that it reuses, then the one that that reused. A pruned one ends the chain."""
        chain: dict[str, History] = {}
        with suppress(UsageError):
            while (earlier := spec.reuse) and earlier != run_id and earlier not in chain:
                chain[earlier] = await self._store.history(earlier)
                spec = await self._store.spec(earlier)
        return list(chain.items())

    async def _was_answered(self, result: Result[Any]) -> bool:
        for question in result.questions:
            record = await self._store.call(self._store.questions.get, result.id, question.id)
            if record.state == "answered":
                return True
        return False
