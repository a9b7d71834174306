"""A worker's side of placed agents: those that it hosts, and the calls that it serves for them."""

import asyncio
import logging
from collections.abc import AsyncIterator, Iterable, Iterator
from contextlib import AsyncExitStack, asynccontextmanager, nullcontext, suppress
from dataclasses import dataclass
from typing import Any

from pydantic import ValidationError

from stretto.agents import Agent
from stretto.agents.agent import Placement
from stretto.agents.drafts import Draft, Drafts
from stretto.agents.workload import Workload, agent_permit
from stretto.cluster import drafts
from stretto.cluster.attempts import MAX_DEATHS
from stretto.cluster.limits import FleetWorkload, share_limits
from stretto.cluster.messages import Next, WorkflowInput
from stretto.cluster.permits import Broker
from stretto.cluster.placed_calls import PlacedCalls
from stretto.cluster.remote_model import (
    REMOTE_CALL,
    Announce,
    CallWatch,
    FleetRemoteModel,
    Outcome,
    RemoteCall,
)
from stretto.core import Budget, Schema, Status, Step, StoreError, StrettoError
from stretto.core.concurrency import cancel_and_wait
from stretto.core.errors import PermanentError
from stretto.core.journal import Event, History, StepEnded, StepPaused, StepResumed
from stretto.core.run import Attempt, drive
from stretto.core.scope import Mode, Services
from stretto.core.values import to_json
from stretto.models.attachments import FileRefused
from stretto.models.endpoint import Models, Pool
from stretto.models.protocol import ContextOverflow, ModelError, Reply
from stretto.runtime import Runtime, Team
from stretto.store.records import Lease
from stretto.store.store import Store

MAX_CALLS = 256

RETRY_SECONDS = 1.0
# A call counts as started once it has gone this long without waiting for its turn.
SETTLING_SECONDS = 0.05
_ATTEMPTS_IN_A_SEQUENCE = 2**20

log = logging.getLogger("stretto")


class Remote:
    """Joins a worker's open runtime to the others: their shared limits and their placed calls."""

    def __init__(
        self, queue: str, teams: Iterable[Team], runtime: Runtime, announce: Announce
    ) -> None:
        self._runtime, self._announce = runtime, announce
        self._hosted, self._watch = _hosted_on(queue, teams, runtime.pool), CallWatch(runtime.store)

    async def join(self, closing: AsyncExitStack) -> None:
        """`closing` ends what this starts. Drain the runtime's shadows before that."""
        runtime, store = self._runtime, self._runtime.store
        broker = await closing.enter_async_context(Broker(store))
        share_limits(runtime, broker)
        for_shadows = FleetRemoteModel(store, self._watch, self._announce, None, asyncio.Event())
        runtime.shadow_services.append(for_shadows)
        self.host = Host(
            store, self._watch, self._hosted, FleetWorkload(broker, "calls"), runtime.drafts
        )
        # A call that this worker could not start is better left on the queue, for another.
        models = {each.models.endpoint(each.agent.model_choice) for each in self._hosted}
        self.max_calls = min(sum(model.profile.concurrency for model in models) or 1, MAX_CALLS)
        chores = self._watch.poll_forever(), drafts.publish_forever(runtime.drafts, store)
        closing.push_async_callback(cancel_and_wait, set(map(asyncio.create_task, chores)))

    @asynccontextmanager
    async def calls_of_attempt(
        self, lease: Lease, priority: int | None, stopping: asyncio.Event
    ) -> AsyncIterator[FleetRemoteModel]:
        """If the run ends or parks, its journal has all that its calls left in the store."""
        store = self._runtime.store
        if not lease.is_first:
            await store.call(drafts.clear, store.db, lease.run_id)
        yield (own := FleetRemoteModel(store, self._watch, self._announce, priority, stopping))
        if own.has_sent_calls:
            with suppress(StoreError):  # Pruning removes them too.
                await store.call(PlacedCalls(store.db).clear, lease)


@dataclass(frozen=True)
class Hosted:
    """A placed agent of one of the teams that this worker was started with."""

    agent: Agent[Any, Any]
    models: Models
    """That of its team, which gives it a model if it names none."""


class Host:
    """Serves placed calls: takes each from the store, asks the model, and stores the reply."""

    def __init__(
        self,
        store: Store,
        watch: CallWatch,
        hosted: list[Hosted],
        workload: Workload,
        drafts: Drafts,
    ) -> None:
        self._store, self._watch, self._hosted, self._workload = store, watch, hosted, workload
        self._calls, self._drafts = PlacedCalls(store.db), drafts

    async def attempt(self, turn: WorkflowInput, number: int) -> Next:
        """One attempt at a call. Cancelling it leaves the call for the next."""
        store, ticket = self._store, turn.run_id
        attempt = turn.sequence * _ATTEMPTS_IN_A_SEQUENCE + number
        try:
            if text := await store.call(self._calls.accept, ticket, attempt):
                if isinstance(call := _read(text, number), RemoteCall):
                    await self._serve(ticket, attempt, call)
                else:
                    await store.call(self._calls.finish, ticket, to_json(call))
            state = (await store.call(self._calls.states, [ticket])).get(ticket)
        except StoreError as error:
            log.warning("A placed agent's call will be tried again. %s", error)
            return Next("again", RETRY_SECONDS)
        if state is None or state.is_done:
            return Next("end")
        return Next("again", sequence=state.attempt // _ATTEMPTS_IN_A_SEQUENCE)

    async def _serve(self, ticket: str, attempt: int, call: RemoteCall) -> None:
        progress = _CallJournal()
        asking = asyncio.create_task(self._ask(ticket, call, progress))
        watching = asyncio.create_task(self._until_unwanted(ticket, attempt))
        reporting = asyncio.create_task(self._report(ticket, attempt, progress))
        tasks: set[asyncio.Task[object]] = {asking, watching, reporting}
        try:
            await asyncio.wait(tasks, return_when=asyncio.FIRST_COMPLETED)
        finally:
            await cancel_and_wait(tasks)
        if asking.cancelled():
            await self._store.call(self._calls.drop, ticket, attempt)
            return None
        outcome = to_json(asking.result())
        while True:  # It is paid for, so it outlasts an outage of the store.
            with suppress(StoreError):
                return await self._store.call(self._calls.finish, ticket, outcome)
            await asyncio.sleep(RETRY_SECONDS)

    async def _ask(self, ticket: str, call: RemoteCall, progress: "_CallJournal") -> Outcome:
        """In a run that is never stored: the caller's run journals the call."""
        unlimited, never = Budget(calls=None), asyncio.Future[None]()
        attempt = Attempt(ticket, progress, History(), unlimited, Mode(), never, None, _never_asks)
        attempt.services.add(self._workload)
        with self._drafts.open(call.draft) if call.draft else nullcontext() as draft:
            result = await drive(ask := _Ask(call, self._hosted, draft), None, attempt)
        end = progress.end
        reply = result.output if result.status is Status.OK else None
        return Outcome(
            reply,
            end.reason,
            end.usage,
            end.retries,
            is_permanent=isinstance(ask.error, PermanentError),
            is_overflow=isinstance(ask.error, ContextOverflow),
            is_file_refused=isinstance(ask.error, FileRefused),
        )

    async def _until_unwanted(self, ticket: str, attempt: int) -> None:
        with self._watch.following(ticket) as changes:
            state = await changes.get()
            while state and state.is_wanted and state.attempt == attempt and not state.is_done:
                state = await changes.get()

    async def _report(self, ticket: str, attempt: int, progress: "_CallJournal") -> None:
        store, reported = self._store, False
        while True:
            await asyncio.sleep(SETTLING_SECONDS)
            progress.changed.clear()
            if (is_working := not progress.is_queued) != reported:
                with suppress(StoreError):
                    await store.call(self._calls.mark, ticket, attempt, is_working)
                    reported = is_working
            else:
                await progress.changed.wait()


def placed_in(flow: Step[Any, Any]) -> Iterator[Agent[Any, Any]]:
    return (step for step in flow.walk() if isinstance(step, Agent) and step.card.queue)


def _hosted_on(queue: str, teams: Iterable[Team], pool: Pool) -> list[Hosted]:
    return [
        Hosted(agent, Models(pool, team.model))
        for team in {team.name: team for team in teams}.values()
        for agent in placed_in(team.flow)
        if agent.card.queue == queue
    ]


def _resolve(placement: Placement, hosted: list[Hosted]) -> Hosted:
    """Raises if this worker has no such agent."""
    worker, name = f"a worker on the queue {placement.queue!r}", placement.agent
    models = []
    for candidate in hosted:
        if candidate.agent.card.id == name:
            fingerprint = candidate.agent.fingerprint_with(Services(candidate.models))
            if fingerprint == placement.fingerprint:
                return candidate
            models.append(candidate.models.endpoint(candidate.agent.model_choice).name)
    if not models:
        known = ", ".join(dict.fromkeys(each.agent.card.id for each in hosted)) or "none"
        raise StrettoError(
            f"{worker} has no agent {name!r} placed there (it has: {known}). Start that queue's "
            "workers with the team, and build the agent when the team loads, not inside a step. "
            "Then resume the run."
        )
    if placement.model not in models:
        raise StrettoError(
            f"the run gives {name} the model {placement.model}, but {worker} gives it {models[0]}. "
            "Name the model in the agent, or start both with the same one. Then resume the run."
        )
    raise StrettoError(
        f"{worker} has another version of {name}: its instructions, schema or tools differ. "
        "Start the workers of both queues with the same team. Then resume the run."
    )


def _read(text: str, attempt_number: int) -> RemoteCall | Outcome:
    """The call, or else why it is not to be done."""
    if attempt_number > MAX_DEATHS:  # Only the loss of a worker raises the number.
        return Outcome(
            fault=f"{MAX_DEATHS} workers in a row died or froze during its model call. Check "
            "that their model fits in memory, then resume the run."
        )
    try:
        return REMOTE_CALL.read(text)
    except ValidationError:
        return Outcome(
            fault="a worker on its queue cannot read its model call. Give every worker the same "
            "version of Stretto, then resume the run."
        )


class _Ask(Step[None, Reply]):
    def __init__(self, call: RemoteCall, hosted: list[Hosted], draft: Draft | None) -> None:
        super().__init__(call.placement.agent, output_schema=Schema(Reply))
        self._call, self._hosted, self._draft = call, hosted, draft
        self.error: ModelError | None = None

    async def perform(self, _: None, /) -> Reply:
        hosted = _resolve(self._call.placement, self._hosted)
        agent, request = hosted.agent, self._call.request
        # The caller holds a permit too, but a call can outlive its caller's worker.
        capacity = None if self._call.is_shadow else agent.card.max_concurrent_tasks
        async with agent_permit(agent.card.id, capacity):
            try:
                return await hosted.models.endpoint(agent.model_choice).complete(
                    request, self._draft
                )
            except ModelError as error:
                self.error = error
                raise


class _CallJournal:
    """A journal that keeps only what the caller needs to know."""

    end: StepEnded

    def __init__(self) -> None:
        self.is_queued, self.changed = False, asyncio.Event()

    def append(self, event: Event) -> None:
        if isinstance(event, StepEnded):
            self.end = event
        elif isinstance(event, StepPaused | StepResumed):
            self.is_queued = isinstance(event, StepPaused)
            self.changed.set()

    async def commit(self) -> None:
        pass


async def _never_asks(question: str) -> bool:
    raise AssertionError("a model call has no effect to confirm")
