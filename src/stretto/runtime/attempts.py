"""An attempt at a run: one start or resume, until the run ends or parks.

It claims the run in the store, checks the request against what is stored, waits for its turn, and
has the core drive the flow over the journal.
"""

import asyncio
from collections.abc import Container, Coroutine, Sequence
from contextlib import AbstractAsyncContextManager, aclosing, nullcontext, suppress
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Any

from pydantic import ValidationError

from stretto.agents.agent import Agent
from stretto.agents.drafts import Drafts
from stretto.agents.history import SharedHistory
from stretto.agents.reuse import Reuse
from stretto.coordination.people import PersonApprover, ask
from stretto.coordination.services import Coordination
from stretto.core import (
    Problem,
    Result,
    RunRefused,
    Status,
    Step,
    UsageError,
)
from stretto.core.deps import Dependencies
from stretto.core.execution import Changes
from stretto.core.journal import Event, History, Journal, RunEnded, RunStarted
from stretto.core.run import CANCELLED_ON_REQUEST, INTERRUPTION, THE_RUN, Attempt, drive
from stretto.core.scope import Mode, Scope, Services, ShadowJob
from stretto.core.values import digest
from stretto.models.endpoint import Models
from stretto.models.model import Model
from stretto.models.protocol import ModelSource
from stretto.runtime.conversations import pass_turn, wait_for_turn
from stretto.runtime.specs import RunOptions, outdated, restored_model
from stretto.runtime.team import Team
from stretto.store.journal import ClosedJournal
from stretto.store.records import Lease, NewRun, RunSpec
from stretto.store.runs import RunningAlready
from stretto.telemetry.journal import observed

if TYPE_CHECKING:
    from stretto.runtime.runtime import Runtime

Ownership = tuple[Journal, Lease | None]
"""What `Store.own` gives."""


@dataclass(eq=False)
class RunRequest:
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
    drafts: Drafts | None = field(default=None, kw_only=True)
    """None if nobody can be reading its text, so that its model calls need not stream."""
    recovers: bool = field(default=False, kw_only=True)
    """Whether a run that a shutdown has stopped goes on, even without `retry`."""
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
    request: RunRequest

    def append(self, event: Event) -> None:
        if not self.request.is_suspended:
            self.journal.append(event)

    def commit(self) -> Coroutine[Any, Any, None]:
        return self.journal.commit()


class Attempts:
    """Makes the attempts of one open runtime."""

    def __init__(self, runtime: "Runtime", model: ModelSource, max_runs: int | None) -> None:
        self._runtime, self._store, self._pool = runtime, runtime.store, runtime.pool
        self.default_model = model
        self.models_named: set[ModelSource] = set()
        """Those that runs were given, among which a resume finds its own."""
        self._slots = asyncio.Semaphore(max_runs) if max_runs else None
        self._cancel_requests: dict[str, asyncio.Future[None]] = {}

    async def work(self, request: RunRequest) -> Result[Any]:
        with self._pool.in_real_use():
            result = await self._attempt(request)
            # Whoever answered while the run was parking found it owned, and left it to us.
            while not request.ownership and await self._was_answered(result):
                request.retry = False
                try:
                    result = await self._attempt(request)
                except RunningAlready:
                    break
            return result

    async def run_shadow(self, job: ShadowJob) -> None:
        lent, shared = job.services[Dependencies], job.services.get(SharedHistory)
        team = Team(job.candidate.name, job.candidate)
        options = RunOptions.of(
            job.budget, dry_run=True, model=job.services[Models].default, deps=lent.stored
        )
        if shared:
            options = replace(options, conversation=shared.conversation, part_of=job.parent_id)
        run = await options.new_run(job.run_id, team, job.value, self.default_model, self._store)
        run = replace(run, shadow_of=job.parent_id)
        await self._attempt(RunRequest(team, job.value, run, options, services=[lent]))

    async def _attempt(self, request: RunRequest) -> Result[Any]:
        """Own the run until it ends or parks."""
        run_id = request.run.id
        owning: AbstractAsyncContextManager[Ownership] = (
            nullcontext(request.ownership) if request.ownership else self._store.own(request.run)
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
        request: RunRequest,
        journal: Journal,
        lease: Lease | None,
        cancelled: asyncio.Future[None],
    ) -> Result[Any]:
        store, run, team, options = self._store, request.run, request.team, request.options
        history, stored = History(), run
        is_new = bool(lease and lease.is_first and not request.ownership)
        if not is_new:
            if options.only_new and not request.accepted.done():
                raise RunRefused(f"Run {run.id} exists already.")
            history = await store.history(run.id)
            stored = replace(run, spec=await store.spec(run.id))
            if _is_only_read(request, stored, history) and (
                result := await self.stored_result(request, outdated(team, stored))
            ):
                return result
        known = [self.default_model, *filter(None, [team.model]), *self.models_named]
        model = options.model or restored_model(stored, known, store) or self.default_model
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
        if spec.conversation:
            pass_turn(store, spec.conversation)
        if lease and result.status is Status.OK:
            await attempt.services[Coordination].sharing.finish()
        return result

    async def _prepare(
        self,
        request: RunRequest,
        spec: RunSpec,
        model: ModelSource,
        history: History,
        journal: Journal,
        lease: Lease | None,
        cancelled: asyncio.Future[None],
    ) -> Attempt:
        store, run = self._store, request.run
        prompter = None if run.shadow_of else self._runtime.prompter
        reused = await self._reused(run.id, spec)
        repeats = await self._repeats(run, spec, dict(reused)) if reused or history.steps else []
        await self._look_up_models(model, request.team.flow)
        inherited = request.outer.run.services[Dependencies].resources if request.outer else ()
        services = Services(
            Dependencies(spec.deps, [self._runtime.resources, request.team.resources, *inherited]),
            SharedHistory(spec.conversation, run.id, store, history) if spec.conversation else None,
            Models(self._pool, model),
            Reuse(reused[0][1], history) if reused else None,
            PersonApprover(),
            Coordination(store, lease, prompter, self._runtime.redis),
            request.drafts,
            *self._runtime.services,
            *(self._runtime.shadow_services if run.shadow_of else ()),
            *request.services,
        )
        accept = request.options.accept_changes
        return Attempt(
            run.id,
            journal,
            history,
            spec.budget,
            Mode(
                spec.dry_run, run.shadow_of, None if spec.dry_run else self._runtime.shadows.start
            ),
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
                if isinstance(source := self._pool.source(choice), Model):
                    await source.look_up()

    async def _drive_in_turn(self, request: RunRequest, attempt: Attempt) -> Result[Any]:
        """A shadow or a nested run takes no slot, because the run that it belongs to has one."""
        flow, run_id = request.team.flow, attempt.run_id
        slots = None if request.run.shadow_of or request.outer else self._slots
        shared = attempt.services.get(SharedHistory)
        if not (slots or shared):
            request.accept()
            return await drive(flow, request.value, attempt)

        async def wait() -> None:
            if shared:  # First, or the turn that it waits for might need its slot.
                await wait_for_turn(self._store, shared.conversation, run_id)
            if slots:
                await slots.acquire()

        turn: asyncio.Future[Any] = asyncio.create_task(wait())
        if slots and (slots.locked() or self._runtime.queued):
            self._runtime.queued.add(run_id)
        try:
            await attempt.journal.commit()  # A restarted server must find what was accepted.
            request.accept()
            await asyncio.wait([turn, attempt.cancelled], return_when=asyncio.FIRST_COMPLETED)
            self._runtime.queued.discard(run_id)
            if not attempt.cancelled.done():
                turn.result()  # Raises if the store failed.
                return await drive(flow, request.value, attempt)
        finally:
            self._runtime.queued.discard(run_id)
            if not turn.cancel() and not turn.exception() and slots:
                slots.release()
        problem = Problem(THE_RUN, CANCELLED_ON_REQUEST, "cancelled")
        attempt.journal.append(RunEnded(status=Status.CANCELLED, problems=(problem,)))
        await attempt.journal.commit()
        return Result(run_id, Status.CANCELLED, [problem], attempt.history.usage)

    async def stored_result(
        self, request: RunRequest, refusal: RunRefused | None = None
    ) -> Result[Any] | None:
        """The result of a run that is at rest. None if it has been resumed meanwhile."""
        store, run_id = self._store, request.run.id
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

    async def _replay(self, request: RunRequest) -> Result[Any]:
        """Most patterns declare no type, and get theirs by a walk over their stored steps."""
        run_id = request.run.id
        history, spec = await self._store.history(run_id), await self._store.spec(run_id)
        if not (history.end and history.end.value):
            raise RunRefused(f"Run {run_id} was resumed while its result was being read.")
        model, never = self.default_model, asyncio.Future[None]()
        attempt = await self._prepare(request, spec, model, history, ClosedJournal(), None, never)
        # Unchecked, since fingerprints cover the model, which was the worker's to choose.
        attempt = replace(attempt, finished=True, changes=None, outer=None)
        return await drive(request.team.flow, request.value, attempt)

    async def _reused(self, run_id: str, spec: RunSpec) -> list[tuple[str, History]]:
        """The run that it reuses, then the one that that reused. A pruned one ends the chain."""
        chain: dict[str, History] = {}
        with suppress(UsageError):
            while (earlier := spec.reuse) and earlier != run_id and earlier not in chain:
                chain[earlier] = await self._store.history(earlier)
                spec = await self._store.spec(earlier)
        return list(chain.items())

    async def _repeats(
        self, run: NewRun, spec: RunSpec, known: Container[str]
    ) -> list[tuple[str, History]]:
        """The other runs that went on with the same job, and may have had its effects."""
        store, identity = self._store, spec.identity or digest(run.id)
        ids = await store.call(store.run_table.repeats, run.input_digest, identity)
        return [(id, await store.history(id)) for id in ids if id != run.id and id not in known]

    async def _was_answered(self, result: Result[Any]) -> bool:
        for question in result.questions:
            record = await self._store.call(self._store.questions.get, result.id, question.id)
            if record.state == "answered":
                return True
        return False

    async def relay_cancellations(self) -> None:
        """Pass on what any process asks to have cancelled."""
        async with aclosing(self._store.cancel_requests()) as requests:
            async for run_id in requests:
                if (request := self._cancel_requests.get(run_id)) and not request.done():
                    request.set_result(None)


def _is_only_read(request: RunRequest, stored: NewRun, history: History) -> bool:
    """Whether its stored result is all that is wanted, or all that there can be."""
    if not (end := history.end) or end.status is Status.WAITING:
        return False
    if request.recovers and INTERRUPTION in end.problems:
        return False
    if end.status is Status.OK:
        return request.team.flow.version is not None or not request.retry
    return not request.retry or bool(end.value and outdated(request.team, stored))
