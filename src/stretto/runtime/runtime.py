"""`Runtime`: the life cycle of a run, which every way into Stretto goes through.

`start` and `reopen` both make a `_Request`. An attempt then claims the run in the store, checks the
request against what is stored, waits for a slot, and has the core drive the flow over the journal.
With a fleet, the request is submitted, and a worker's runtime makes the attempt.
"""

import asyncio
import itertools
import json
import os
import secrets
from collections.abc import Awaitable, Callable, Container, Coroutine, Sequence
from contextlib import AbstractAsyncContextManager, AsyncExitStack, aclosing, nullcontext, suppress
from contextvars import ContextVar
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any, Protocol, Self

from pydantic import ValidationError
from typing_extensions import TypeVar

from stretto.agents.agent import Agent
from stretto.agents.mcp import McpProcesses
from stretto.agents.reuse import Reuse
from stretto.agents.workload import Workload
from stretto.coordination.answers import Prompter, checked
from stretto.coordination.people import ask
from stretto.coordination.services import Coordination, at_a_terminal, named_redis
from stretto.core import (
    Budget,
    Problem,
    Result,
    RunRefused,
    Status,
    Step,
    UsageError,
    cancel_and_wait,
    explain,
    require_step,
    schema_of,
)
from stretto.core.execution import Changes
from stretto.core.journal import Event, History, Journal, RunEnded, RunStarted
from stretto.core.run import CANCELLED_ON_REQUEST, THE_RUN, Attempt, drive
from stretto.core.scope import CURRENT, Mode, Scope, Services, ShadowJob
from stretto.core.values import canonical, digest, shown
from stretto.models.endpoint import Models, Pool
from stretto.models.model import Model
from stretto.models.protocol import ModelSource
from stretto.runtime.runs import OpenQuestion, Run, StoredRun
from stretto.runtime.shadows import DRAIN_SECONDS, Shadows
from stretto.runtime.specs import Limits, RunOptions, outdated, restored_model
from stretto.runtime.team import Team
from stretto.store.journal import ClosedJournal
from stretto.store.overview import RunQuery
from stretto.store.records import Lease, NewRun, RunOrigin, RunRecord, RunSpec
from stretto.store.runs import RunningAlready
from stretto.store.store import Store
from stretto.telemetry.journal import observed

In = TypeVar("In", default=Any)
Out = TypeVar("Out", default=Any)

MAX_ID_LENGTH = 200
# No vowels and no look-alikes: an id spells no word, and survives being read aloud.
_ID_LETTERS = "23456789bcdfghjkmnpqrstvwxz"

STAND_IN: ContextVar[Callable[["Runtime"], None] | None] = ContextVar(
    "stretto_stand_in", default=None
)
"""Set in a check, to keep each runtime that a step opens away from real stores and models."""

Ownership = tuple[Journal, Lease | None]
"""What `Store.own` gives."""


class FleetClient(Protocol):
    """A runtime's link to the workers that do its runs."""

    async def connect(self) -> object: ...

    async def has_workers(self) -> bool: ...

    async def submit(
        self, run: NewRun, team: str, *, accept_changes: bool, retry: bool
    ) -> None: ...

    async def wait(
        self, run_id: str, read: Callable[[], Awaitable[Result[Out] | None]]
    ) -> Result[Out]:
        """Call `read` whenever the run has ended or needs an answer, until it gives a result."""

    async def wake(self, run_id: str) -> None:
        """Call it after an answer or a cancellation is stored."""

    async def close(self) -> None: ...


class FleetAddress(Protocol):
    """What a runtime needs of a `stretto.cluster.Fleet`."""

    @property
    def queue(self) -> str: ...

    def client(self, store: Store) -> FleetClient: ...


@dataclass(eq=False)
class _Request:
    """One start or resume of a run."""

    team: Team
    value: Any
    run: NewRun
    options: RunOptions
    retry: bool = True
    ownership: Ownership | None = None
    services: Sequence[object] = ()
    outer: Scope | None = None
    """The step in which the run was started."""
    accepted: asyncio.Future[None] = field(default_factory=asyncio.Future)
    is_suspended: bool = False

    def accept(self) -> None:
        if not self.accepted.done():
            self.accepted.set_result(None)

    def suspend(self) -> None:
        self.is_suspended = True


@dataclass(frozen=True, slots=True)
class _SuspendableJournal:
    journal: Journal
    request: _Request

    def append(self, event: Event) -> None:
        if not self.request.is_suspended:
            self.journal.append(event)

    def commit(self) -> Coroutine[Any, Any, None]:
        return self.journal.commit()


class Runtime:
    """Runs flows. Its runs share one store, MCP servers, and each model's connections and limits.

    `model` is for the runs that name none. If it is `interactive`, it puts its runs' questions to
    the person at the terminal. On closing, it gives unfinished shadows `drain_seconds`. Given the
    URL `redis`, shared boards live there. At most `max_runs` work at once, and the rest wait in
    order. Given a `stretto.cluster.Fleet`, it has that fleet's workers do its runs on their models.
    """

    def __init__(
        self,
        *,
        store: str | os.PathLike[str] | None = None,
        model: str | ModelSource | None = None,
        redis: str | None = None,
        interactive: bool = False,
        drain_seconds: float = DRAIN_SECONDS,
        fleet: FleetAddress | None = None,
        max_runs: int | None = None,
    ) -> None:
        if isinstance(fleet, str):
            raise UsageError('Give the fleet as stretto.cluster.Fleet("HOST:PORT").')
        if max_runs is not None and max_runs < 1:
            raise UsageError(f"max_runs must be 1 or more, not {max_runs}.")
        self.store, self.redis, self.fleet = Store(store), named_redis(redis), fleet
        self.pool = Pool()
        self.prompter = Prompter() if interactive else None
        self.shadows = Shadows(self._run_shadow, drain_seconds)
        self.services: list[object] = [McpProcesses(), Workload()]
        """What every run is lent. A later one takes the place of an earlier one of its type."""
        self.shadow_services: list[object] = [Workload()]
        """The same for shadows, on top of those, so that no real task waits for a shadow."""
        self.queued: set[str] = set()
        """The ids of the runs that wait for their turn under `max_runs`."""
        self._model, self._is_open = model, False
        self._slots = asyncio.Semaphore(max_runs) if max_runs else None
        self.fleet_client: FleetClient | None = None
        self._models_named: set[ModelSource] = set()
        self._tasks: set[asyncio.Task[Any]] = set()
        self._cancel_requests: dict[str, asyncio.Future[None]] = {}

    async def __aenter__(self) -> Self:
        if stand_in := STAND_IN.get():
            stand_in(self)
        self._default_model = self.pool.source(self._model)
        async with AsyncExitStack() as closing:
            await closing.enter_async_context(self.store)
            if self.fleet:
                self.fleet_client = self.fleet.client(self.store)
                closing.push_async_callback(self.fleet_client.close)
            if self.redis:
                await closing.enter_async_context(self.redis)
            closing.push_async_callback(self.pool.close)
            closing.push_async_callback(Services(*self.services)[McpProcesses].close)
            closing.push_async_callback(
                cancel_and_wait, {asyncio.create_task(self._relay_cancellations())}
            )
            self._closing, self._is_open = closing.pop_all(), True
        return self

    async def __aexit__(self, kind: type[BaseException] | None, *_: object) -> None:
        self._is_open = False
        if kind:
            self.shadows.drain_seconds = 0
        async with self._closing:
            self._closing.push_async_callback(self.shadows.drain)
            for task in self._tasks:
                task.cancel()
            if self._tasks:
                await asyncio.wait(self._tasks)

    # Starting and continuing

    async def run(
        self,
        flow: Step[In, Out] | Team,
        value: In,
        /,
        *,
        id: str | None = None,
        budget: Budget | Limits | None = None,
        reuse: str | None = None,
        dry_run: bool = False,
        model: str | ModelSource | None = None,
    ) -> Result[Out]:
        """Run `flow` on `value`, or resume it if a run with this `id` exists.

        With `reuse`, every unchanged model request takes its answer from that earlier run. In a
        `dry_run`, tools and steps that have effects are recorded and not run. A resume keeps the
        stored budget unless it is given another. A `budget` such as `{"cost": 2}` changes only
        the limits that it names.

        Cancelling this call stops the run. On a fleet it stops only the wait: use `cancel`.
        """
        run = await self.start(
            flow, value, id=id, budget=budget, reuse=reuse, dry_run=dry_run, model=model
        )
        return await run._task

    async def start(
        self,
        flow: Step[In, Out] | Team,
        value: In,
        /,
        *,
        id: str | None = None,
        budget: Budget | Limits | None = None,
        reuse: str | None = None,
        dry_run: bool = False,
        model: str | ModelSource | None = None,
        origin: RunOrigin | None = None,
        only_new: bool = False,
    ) -> Run[Out]:
        """Like `run`, but returns as soon as the run is stored.

        `origin` lets a command or a server continue it by its id alone. With `only_new`, an id
        that exists is refused, and not resumed.
        """
        team, outer = self._team_of(flow), CURRENT.get(None)
        if outer and not id:
            id, earlier = await self._next_nested_run(outer, team, value)
            reuse = reuse or earlier
        require_run_id(run_id := id or new_run_id())
        dry_run |= bool(outer and outer.run.mode.dry_run)
        options = self._options(flow, model or team.model, budget, origin, outer)
        options = replace(options, reuse=reuse, dry_run=dry_run, only_new=only_new)
        run = await options.new_run(run_id, team, value, self._default_model, self.store)
        return await self._begin(_Request(team, value, run, options, not only_new, outer=outer))

    async def submit(
        self,
        flow: Step[In, Any] | Team,
        value: In,
        /,
        *,
        id: str | None = None,
        budget: Budget | Limits | None = None,
        reuse: str | None = None,
        dry_run: bool = False,
    ) -> str:
        """Like `start` on a fleet, but gives only the run's id.

        Submitting or running that id again joins a run that is under way.
        """
        self._require_fleet()
        return (
            await self.start(flow, value, id=id, budget=budget, reuse=reuse, dry_run=dry_run)
        ).id

    async def resume(
        self,
        flow: Step[Any, Out] | Team,
        id: str,
        /,
        *,
        accept_changes: bool = False,
        budget: Budget | Limits | None = None,
        model: str | ModelSource | None = None,
    ) -> Result[Out]:
        """Continue a run with its stored input, budget and model, or retry what failed in it.

        A changed agent is refused, unless you `accept_changes`. Its finished turns then stand, new
        turns go to the new agent, and the run lists the change among its problems.
        """
        run = await self.reopen(flow, id, accept_changes=accept_changes, budget=budget, model=model)
        return await run._task

    async def reopen(
        self,
        flow: Step[Any, Out] | Team,
        id: str,
        /,
        *,
        accept_changes: bool = False,
        budget: Budget | Limits | None = None,
        model: str | ModelSource | None = None,
        origin: RunOrigin | None = None,
        retry: bool = True,
        ownership: Ownership | None = None,
        services: Sequence[object] = (),
    ) -> Run[Out]:
        """Like `resume`, but returns as `start` does.

        Without `retry`, a run that has failed or was cancelled stays as it is. A worker gives
        the `ownership` that it has claimed, and `services` for this run alone.
        """
        team, outer = self._team_of(flow), CURRENT.get(None)
        stored, value = await self._read(team, id)
        options = self._options(flow, model, budget, origin, outer)
        dry_run = stored.spec.dry_run or bool(outer and outer.run.mode.dry_run)
        options = replace(options, dry_run=dry_run, accept_changes=accept_changes)
        request = _Request(team, value, stored, options, retry, ownership, services, outer)
        return await self._begin(request)

    async def follow(self, flow: Step[Any, Out] | Team, id: str, /) -> Run[Out]:
        """The handle of a fleet's run. It changes nothing, and retries nothing."""
        self._require_fleet()
        stored, value = await self._read(team := self._team_of(flow), id)
        return self._on_fleet(_Request(team, value, stored, RunOptions()))

    async def answer(self, run_id: str, question_id: str, value: object) -> None:
        """Record an answer. Raises `UsageError` if it is invalid, late or not the first.

        A run that is running takes it up, as does one on a fleet. To continue another that is
        waiting, `resume` it.
        """
        store = self._open_store
        question = await store.call(store.questions.require_open, run_id, question_id)
        await store.answer(run_id, question_id, checked(question, value))
        if self.fleet_client:
            await self.fleet_client.wake(run_id)

    async def cancel(self, run_id: str) -> Status:
        """Stop a run, whichever process it is in. Gives its status once it has ended."""
        record = await self._open_store.cancel(run_id)
        if self.fleet_client:
            await self.fleet_client.wake(run_id)
        return record.status

    # Reading

    async def get(self, id: str) -> StoredRun:
        """Any process's run, as it stands. Raises `UsageError` if there is none."""
        store = self._open_store
        record, output = await store.run(id), await store.call(store.overview.output, id)
        return StoredRun(
            **vars(record),
            input=json.loads(shown(await store.input(id))),
            output=json.loads(shown(output)) if output and record.has_output else None,
            questions=await store.call(store.questions.open, id),
        )

    async def runs(
        self, *, status: Status | str | None = None, team: str | None = None, limit: int = 100
    ) -> list[RunRecord]:
        """The newest first, without shadows. `team` is the name of a run's outermost step."""
        if status is not None and status not in list(Status):
            raise UsageError(f"{status!r} is no status. Choose from: {', '.join(Status)}.")
        query = RunQuery(team=team, status=Status(status) if status else None, limit=limit)
        return (await self._open_store.call(self.store.overview.runs, query)).runs

    async def questions(
        self, run_id: str | None = None, *, limit: int = 1000
    ) -> list[OpenQuestion]:
        """The open questions of one run, or of all. The oldest first."""
        store = self._open_store
        if run_id is None:
            asked = [(q.run, q.question) for q in await store.call(store.overview.inbox, limit)]
        else:
            asked = [(run_id, q) for q in await store.call(store.questions.open, run_id)][:limit]
        return [OpenQuestion(q.id, q.text, q.schema, q.deadline, run) for run, q in asked]

    async def input(self, flow: Step[In, Any] | Team, id: str, /) -> In:
        """A run's stored input, as `flow` takes it."""
        return _input_of(self._team_of(flow), await self._open_store.stored(id))  # type: ignore[no-any-return]

    # From a request to a handle

    @property
    def _open_store(self) -> Store:
        if not self._is_open:
            raise UsageError("Open the runtime first: async with Runtime() as runtime: ...")
        return self.store

    def _require_fleet(self) -> FleetClient:
        if not (self._open_store and self.fleet_client):
            raise UsageError("Only a fleet takes submitted runs: Runtime(fleet=Fleet(ADDRESS))")
        return self.fleet_client

    def _team_of(self, flow: Step[Any, Any] | Team) -> Team:
        if isinstance(flow, Team):
            return flow
        require_step(flow)
        return Team(flow.name, flow)

    def _options(
        self,
        flow: Step[Any, Any] | Team,
        model: str | ModelSource | None,
        budget: Budget | Limits | None,
        origin: RunOrigin | None,
        outer: Scope | None,
    ) -> RunOptions:
        _ = self._open_store
        source = self.pool.source(model) if model and not self.fleet_client else None
        if source:
            self._models_named.add(source)
        options = RunOptions.of(budget, model=source, origin=origin, is_team=isinstance(flow, Team))
        if not outer:
            return options
        if self.fleet_client:  # The outer run's meter cannot watch a worker.
            return replace(options, cap=outer.meter.remainder())
        return replace(options, usual_budget=outer.run.meter.budget)

    async def _next_nested_run(
        self, outer: Scope, team: Team, value: object
    ) -> tuple[str, str | None]:
        """Its id, and the run to reuse if an earlier try of the step `outer` had effects."""
        stem, earlier = outer.identify(team.flow.name, canonical(value)), None
        for number in itertools.count(1):
            try:
                history = await self._open_store.history(f"{stem}-{number}", values=False)
            except UsageError:
                break
            if earlier or any(step.start.effect for step in history.steps.values()):
                earlier = f"{stem}-{number}"
        return f"{stem}-{number}", earlier

    async def _read(self, team: Team, run_id: str) -> tuple[NewRun, Any]:
        stored, record = await self._open_store.stored(run_id), await self.store.run(run_id)
        if (refusal := outdated(team, stored)) and not record.has_output:
            raise refusal
        return stored, _input_of(team, stored)

    async def _begin(self, request: _Request) -> Run[Any]:
        if self.fleet_client:
            await self._submit(self.fleet_client, request)
            return self._on_fleet(request)
        # A task of its own, so that closing the runtime can end it without ending its caller.
        task = self._spawn(self._work(request))
        task.add_done_callback(lambda _: request.accept())
        try:
            await request.accepted
        except asyncio.CancelledError:
            await cancel_and_wait({task})
            raise
        if task.done():
            task.result()  # Raises its refusal, if it had one.
        return self._handle(request, lambda: task)

    def _on_fleet(self, request: _Request) -> Run[Any]:
        async def wait() -> Result[Any]:
            read = partial(self._stored_result, request)
            result = await self._require_fleet().wait(request.run.id, read)
            if request.outer:
                request.outer.spend(result.usage)
            return result

        return self._handle(request, lambda: self._spawn(wait()))

    def _handle(self, request: _Request, task: Callable[[], asyncio.Task[Any]]) -> Run[Any]:
        run = request.run.id, request.team.flow, request.value, self.store
        return Run(*run, task=task, cancel=self.cancel, suspend=request.suspend)

    def _spawn(self, work: Any) -> asyncio.Task[Result[Any]]:
        self._tasks.add(task := asyncio.create_task(work))
        task.add_done_callback(self._tasks.discard)
        return task

    async def _submit(self, client: FleetClient, request: _Request) -> None:
        run, options = request.run, request.options
        try:
            stored = replace(run, spec=await self.store.spec(run.id))
        except UsageError:  # It is new.
            spec = run.spec
        else:
            if options.only_new:
                raise RunRefused(f"Run {run.id} exists already.")
            if outdated(request.team, stored) and (await self.store.run(run.id)).has_output:
                return
            history = await self.store.history(run.id, values=False)
            spec = await options.applied(
                stored, request.team, request.value, history, self._default_model
            )
        accept, retry = options.accept_changes, request.retry
        await client.submit(
            replace(run, spec=spec), request.team.name, accept_changes=accept, retry=retry
        )

    # An attempt

    async def _work(self, request: _Request) -> Result[Any]:
        with self.pool.in_real_use():
            result = await self._attempt(request)
            # Whoever answered while the run was parking found it owned, and left it to us.
            while not request.ownership and await self._was_answered(result):
                request.retry = False
                try:
                    result = await self._attempt(request)
                except RunningAlready:
                    break
            return result

    async def _run_shadow(self, job: ShadowJob) -> None:
        team, options = self._team_of(job.candidate), RunOptions.of(job.budget, dry_run=True)
        options = replace(options, model=job.services[Models].default)
        run = await options.new_run(job.run_id, team, job.value, self._default_model, self.store)
        await self._attempt(
            _Request(team, job.value, replace(run, shadow_of=job.parent_id), options)
        )

    async def _attempt(self, request: _Request) -> Result[Any]:
        """Own the run until it ends or parks."""
        run_id = request.run.id
        owning: AbstractAsyncContextManager[Ownership] = (
            nullcontext(request.ownership) if request.ownership else self.store.own(request.run)
        )
        async with owning as (journal, lease):
            cancelled = self._cancel_requests[run_id] = asyncio.Future()
            try:
                return await self._check_and_drive(request, journal, lease, cancelled)
            finally:
                if self._cancel_requests.get(run_id) is cancelled:
                    del self._cancel_requests[run_id]

    async def _check_and_drive(
        self,
        request: _Request,
        journal: Journal,
        lease: Lease | None,
        cancelled: asyncio.Future[None],
    ) -> Result[Any]:
        store, run, team, options = self.store, request.run, request.team, request.options
        history, stored = History(), run
        is_new = bool(lease and lease.is_first and not request.ownership)
        if not is_new:
            if options.only_new and not request.accepted.done():
                raise RunRefused(f"Run {run.id} exists already.")
            history = await store.history(run.id)
            stored = replace(run, spec=await store.spec(run.id))
            if _is_only_read(request, stored, history) and (
                result := await self._stored_result(request, outdated(team, stored))
            ):
                return result
        known = [self._default_model, *filter(None, [team.model]), *self._models_named]
        model = options.model or restored_model(stored, known, store) or self._default_model
        spec = run.spec
        if not is_new:
            spec = await options.applied(stored, team, request.value, history, model)
        attempt = await self._prepare(request, spec, model, history, journal, lease, cancelled)
        history.reopen_failures()  # An answer that is to be redone binds nothing.
        changes = attempt.changes
        assert changes is not None
        changes.check_flow()
        if lease and spec != stored.spec and not request.ownership:
            await store.respecify(run.id, spec)

        with observed(journal, run, history) as journal:
            attempt = replace(attempt, journal=_SuspendableJournal(journal, request))
            history.apply(
                started := RunStarted(dry_run=spec.dry_run, accepted=dict(changes.accepted))
            )
            if not attempt.finished:
                attempt.journal.append(started)
                if not is_new:  # Of a first start, the store knows all that the event tells.
                    await journal.commit()
            result = await self._drive_in_turn(request, attempt)
        if lease and result.status is Status.OK:
            await attempt.services[Coordination].sharing.finish()
        return result

    async def _prepare(
        self,
        request: _Request,
        spec: RunSpec,
        model: ModelSource,
        history: History,
        journal: Journal,
        lease: Lease | None,
        cancelled: asyncio.Future[None],
    ) -> Attempt:
        store, run = self.store, request.run
        prompter = None if run.shadow_of else self.prompter
        reused = await self._reused(run.id, spec)
        repeats = await self._repeats(run, spec, dict(reused)) if reused or history.steps else []
        await self._look_up_models(model, request.team.flow)
        services = Services(
            Models(self.pool, model),
            Reuse(reused[0][1], history) if reused else None,
            Coordination(store, lease, prompter, self.redis),
            *self.services,
            *(self.shadow_services if run.shadow_of else ()),
            *request.services,
        )
        accept = request.options.accept_changes
        return Attempt(
            run.id,
            journal,
            history,
            spec.budget,
            Mode(spec.dry_run, run.shadow_of, None if spec.dry_run else self.shadows.start),
            cancelled,
            prompter.left if prompter else None,
            confirm=lambda question: ask(question, bool),
            services=services,
            changes=Changes(run.id, request.team.flow, history, services, accept=accept),
            finished=history.end is not None and history.end.status is Status.OK,
            identity=spec.identity,
            reused=[*reused, *repeats],
            outer=request.outer,
        )

    async def _look_up_models(self, default: ModelSource, flow: Step[Any, Any]) -> None:
        choices = (part.model_choice for part in flow.walk() if isinstance(part, Agent))
        for choice in {default, *choices} - {None, default.name}:
            with suppress(UsageError):  # No such model, which its agent reports.
                if isinstance(source := self.pool.source(choice), Model):
                    await source.look_up()

    async def _drive_in_turn(self, request: _Request, attempt: Attempt) -> Result[Any]:
        """A shadow or a nested run takes no slot, because the run that it belongs to has one."""
        flow, run_id = request.team.flow, attempt.run_id
        if not self._slots or request.run.shadow_of or request.outer:
            request.accept()
            return await drive(flow, request.value, attempt)
        turn: asyncio.Future[Any] = asyncio.create_task(self._slots.acquire())
        if self._slots.locked() or self.queued:
            self.queued.add(run_id)
        try:
            await attempt.journal.commit()  # A restarted server must find what was accepted.
            request.accept()
            await asyncio.wait([turn, attempt.cancelled], return_when=asyncio.FIRST_COMPLETED)
            self.queued.discard(run_id)
            if not attempt.cancelled.done():
                return await drive(flow, request.value, attempt)
        finally:
            self.queued.discard(run_id)
            if not turn.cancel():
                self._slots.release()
        problem = Problem(THE_RUN, CANCELLED_ON_REQUEST, "cancelled")
        attempt.journal.append(RunEnded(status=Status.CANCELLED, problems=(problem,)))
        await attempt.journal.commit()
        return Result(run_id, Status.CANCELLED, [problem], attempt.history.usage)

    async def _stored_result(
        self, request: _Request, refusal: RunRefused | None = None
    ) -> Result[Any] | None:
        """The result of a run that is at rest. None if it has been resumed meanwhile."""
        store, run_id = self.store, request.run.id
        end = await store.call(store.overview.end, run_id)
        questions = await store.call(store.questions.open, run_id)
        if not end or (end.status is Status.WAITING and len(questions) != len(end.questions)):
            return None
        problems = list(end.problems)
        if refusal and end.status is not Status.OK:
            problems.append(Problem(THE_RUN, str(refusal), "warning"))
        result: Result[Any] = Result(
            run_id, end.status, problems, (await store.run(run_id)).usage, questions
        )
        if end.value is None:
            return result
        with suppress(ValidationError):
            if (output := request.team.read_output(end.value)) is not NotImplemented:
                return replace(result, _output=output)
        # In a task of its own, as the core cancels the task that it runs in.
        return replace(result, _output=(await asyncio.create_task(self._replay(request))).output)

    async def _replay(self, request: _Request) -> Result[Any]:
        """Most patterns declare no type, and get theirs by a walk over their stored steps."""
        run_id = request.run.id
        history, spec = await self.store.history(run_id), await self.store.spec(run_id)
        if not (history.end and history.end.value):
            raise RunRefused(f"Run {run_id} was resumed while its result was being read.")
        model, never = self._default_model, asyncio.Future[None]()
        attempt = await self._prepare(request, spec, model, history, ClosedJournal(), None, never)
        # Unchecked, since fingerprints cover the model, which was the worker's to choose.
        attempt = replace(attempt, finished=True, changes=None, outer=None)
        return await drive(request.team.flow, request.value, attempt)

    async def _reused(self, run_id: str, spec: RunSpec) -> list[tuple[str, History]]:
        """The run that it reuses, then the one that that reused. A pruned one ends the chain."""
        chain: dict[str, History] = {}
        with suppress(UsageError):
            while (earlier := spec.reuse) and earlier != run_id and earlier not in chain:
                chain[earlier] = await self.store.history(earlier)
                spec = await self.store.spec(earlier)
        return list(chain.items())

    async def _repeats(
        self, run: NewRun, spec: RunSpec, known: Container[str]
    ) -> list[tuple[str, History]]:
        """The other runs that went on with the same job, and may have had its effects."""
        store, identity = self.store, spec.identity or digest(run.id)
        ids = await store.call(store.run_table.repeats, run.input_digest, identity)
        return [(id, await store.history(id)) for id in ids if id != run.id and id not in known]

    async def _was_answered(self, result: Result[Any]) -> bool:
        for question in result.questions:
            record = await self.store.call(self.store.questions.get, result.id, question.id)
            if record.state == "answered":
                return True
        return False

    async def _relay_cancellations(self) -> None:
        """Pass on what any process asks to have cancelled."""
        async with aclosing(self.store.cancel_requests()) as requests:
            async for run_id in requests:
                if (request := self._cancel_requests.get(run_id)) and not request.done():
                    request.set_result(None)


def run(
    flow: Step[In, Out] | Team,
    value: In,
    /,
    *,
    id: str | None = None,
    store: str | os.PathLike[str] | None = None,
    model: str | ModelSource | None = None,
    redis: str | None = None,
    budget: Budget | Limits | None = None,
    reuse: str | None = None,
    dry_run: bool = False,
    interactive: bool | None = None,
    drain_seconds: float = DRAIN_SECONDS,
    fleet: FleetAddress | None = None,
) -> Result[Out]:
    """Run `flow` on `value` and wait for it, like `asyncio.run`. An `id` that exists is resumed.

    On a terminal, a question prompts unless `interactive` is False. Elsewhere the run parks.
    """

    async def main() -> Result[Out]:
        async with Runtime(
            store=store,
            model=model,
            redis=redis,
            interactive=at_a_terminal() if interactive is None else interactive,
            drain_seconds=drain_seconds,
            fleet=fleet,
        ) as runtime:
            # A team's own model yields to one that is named here.
            named = model if isinstance(flow, Team) else None
            return await runtime.run(
                flow, value, id=id, budget=budget, reuse=reuse, dry_run=dry_run, model=named
            )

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
    return "".join(_ID_LETTERS[byte % len(_ID_LETTERS)] for byte in secrets.token_bytes(10))


def require_run_id(run_id: str) -> None:
    if not (isinstance(run_id, str) and run_id.isprintable() and len(run_id) <= MAX_ID_LENGTH):
        raise UsageError(f"A run's id is printable text of at most {MAX_ID_LENGTH} characters.")
    if run_id.startswith("-"):
        raise UsageError("A run's id cannot start with a hyphen, as it would pass for an option.")


def _is_only_read(request: _Request, stored: NewRun, history: History) -> bool:
    """Whether its stored result is all that is wanted, or all that there can be."""
    if not (end := history.end) or end.status is Status.WAITING:
        return False
    if end.status is Status.OK:
        return request.team.flow.version is not None or not request.retry
    return not request.retry or bool(end.value and outdated(request.team, stored))


def _input_of(team: Team, stored: NewRun) -> Any:
    try:
        return schema_of(team.flow.takes).read(stored.input)
    except ValidationError as error:
        unfit = f"The input of run {stored.id} does not fit {team.name}"
        raise RunRefused(f"{unfit}: {explain(error)}.") from None
