"""The placed agent's side of a call: take it from the store, ask the model, and store the reply."""

import asyncio
import logging
from contextlib import suppress

from pydantic import ValidationError

from stretto.agents.workload import Workload, agent_permit
from stretto.cluster.attempts import MAX_DEATHS
from stretto.cluster.messages import Next, Turn
from stretto.cluster.placed_calls import PlacedCalls
from stretto.cluster.remote_agents import Hosted, resolve
from stretto.cluster.remote_messages import ERRAND, Errand, Outcome
from stretto.cluster.remote_watch import CallWatch
from stretto.core import Budget, Schema, Status, Step, StoreError
from stretto.core.concurrency import cancel_and_wait
from stretto.core.journal import Event, History, StepEnded, StepPaused, StepResumed
from stretto.core.run import Attempt, drive
from stretto.core.scope import Mode
from stretto.core.values import to_json
from stretto.models.protocol import ModelUnusable, Reply
from stretto.store.store import Store

RETRY_SECONDS = 1.0
# A call counts as started once it has gone this long without waiting for its turn.
SETTLING_SECONDS = 0.05
_ATTEMPTS_IN_A_SEQUENCE = 2**20

log = logging.getLogger("stretto")


class Host:
    def __init__(
        self, store: Store, watch: CallWatch, hosted: list[Hosted], workload: Workload
    ) -> None:
        self._store, self._watch, self._hosted, self._workload = store, watch, hosted, workload
        self._calls = PlacedCalls(store.db)

    async def sit(self, turn: Turn, number: int) -> Next:
        """One attempt at a call. Cancelling it leaves the call for the next."""
        store, ticket = self._store, turn.run_id
        attempt = turn.sequence * _ATTEMPTS_IN_A_SEQUENCE + number
        try:
            if text := await store.call(self._calls.accept, ticket, attempt):
                if isinstance(errand := _read(text, number), Errand):
                    await self._serve(ticket, attempt, errand)
                else:
                    await store.call(self._calls.finish, ticket, to_json(errand))
            state = (await store.call(self._calls.states, [ticket])).get(ticket)
        except StoreError as error:
            log.warning("A placed agent's call will be tried again. %s", error)
            return Next("again", RETRY_SECONDS)
        if state is None or state.is_done:
            return Next("end")
        return Next("again", sequence=state.attempt // _ATTEMPTS_IN_A_SEQUENCE)

    async def _serve(self, ticket: str, attempt: int, errand: Errand) -> None:
        progress = _Progress()
        asking = asyncio.create_task(self._ask(ticket, errand, progress))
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

    async def _ask(self, ticket: str, errand: Errand, progress: "_Progress") -> Outcome:
        """In a run that is never stored: the caller's run journals the call."""
        unlimited, never = Budget(calls=None), asyncio.Future[None]()
        sitting = Attempt(ticket, progress, History(), unlimited, Mode(), never, None, _never_asks)
        sitting.services.add(self._workload)
        result = await drive(ask := _Ask(errand, self._hosted), None, sitting)
        end = progress.end
        reply = result.output if result.status is Status.OK else None
        return Outcome(reply, end.reason, end.usage, end.retries, ask.is_model_unusable)

    async def _until_unwanted(self, ticket: str, attempt: int) -> None:
        with self._watch.following(ticket) as changes:
            state = await changes.get()
            while state and state.is_wanted and state.attempt == attempt and not state.is_done:
                state = await changes.get()

    async def _report(self, ticket: str, attempt: int, progress: "_Progress") -> None:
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


def _read(text: str, attempt_number: int) -> Errand | Outcome:
    """The errand, or else why it is not to be done."""
    if attempt_number > MAX_DEATHS:  # Only the loss of a worker raises the number.
        return Outcome(
            fault=f"{MAX_DEATHS} workers in a row died or froze during its model call. Check "
            "that their model fits in memory, then resume the run."
        )
    try:
        return ERRAND.read(text)
    except ValidationError:
        return Outcome(
            fault="a worker on its queue cannot read its model call. Give every worker the same "
            "version of Stretto, then resume the run."
        )


class _Ask(Step[None, Reply]):
    def __init__(self, errand: Errand, hosted: list[Hosted]) -> None:
        super().__init__(errand.placement.agent, output_schema=Schema(Reply))
        self._errand, self._hosted = errand, hosted
        self.is_model_unusable = False

    async def perform(self, _: None, /) -> Reply:
        hosted = resolve(self._errand.placement, self._hosted)
        agent = hosted.agent
        # The caller holds a place too, but a call can outlive its caller's worker.
        places = None if self._errand.is_shadow else agent.card.max_concurrent_tasks
        async with agent_permit(agent.card.id, places):
            try:
                return await hosted.models.endpoint(agent.model_choice).complete(
                    self._errand.request
                )
            except ModelUnusable:
                self.is_model_unusable = True
                raise


class _Progress:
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
