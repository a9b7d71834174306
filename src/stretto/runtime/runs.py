"""`Run`: the handle of a run that a runtime has started, and the events that it reports."""

import asyncio
import json
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Generic, Literal, TypeVar

from pydantic import ValidationError

from stretto.core import Problem, Question, Result, Status, Step, StrettoError, Usage, schema_of
from stretto.core.journal import Event as JournalEvent
from stretto.core.journal import StepEnded, StepStarted
from stretto.core.run import INTERRUPTED, THE_RUN
from stretto.core.values import shown
from stretto.store.records import RunRecord
from stretto.store.store import Store

Out = TypeVar("Out", covariant=True)

POLL_SECONDS = 0.05
# A pattern's or a modifier's outcome follows from these.
REPORTED_KINDS = ("agent", "function", "tool")


@dataclass(frozen=True)
class Event:
    """An agent, a function or a tool has `started` or `ended`, or a step has a `question`."""

    kind: Literal["started", "ended", "question"]
    step: str
    """Its path."""
    text: str = ""
    """The question, or why the step did not end ok."""
    output: Any = None
    status: Status | None = None
    question: Question | None = None


class Run(Generic[Out]):
    """A run that is stored and under way. It goes on whether or not anyone waits for it."""

    def __init__(
        self,
        id: str,
        flow: Step[Any, Out],
        input: Any,
        store: Store,
        *,
        task: Callable[[], asyncio.Task[Result[Out]]],
        cancel: Callable[[str], Awaitable[Status]],
        suspend: Callable[[], None] = lambda: None,
    ) -> None:
        self.id, self.input = id, input
        self._flow, self._store = flow, store
        self._make_task, self._cancel, self._suspend = task, cancel, suspend

    def __repr__(self) -> str:
        return f"<run {self.id} of {self._flow.name}>"

    async def result(self) -> Result[Out]:
        """Wait until it has ended, or needs an answer. Cancelling this ends only the wait."""
        await asyncio.wait([self._task])
        if not self._task.cancelled():
            return self._task.result()
        usage = Usage()
        with suppress(StrettoError, RuntimeError):  # The store has failed, or is closed.
            usage = (await self._store.run(self.id)).usage
        return Result(
            self.id, Status.CANCELLED, [Problem(THE_RUN, INTERRUPTED, "cancelled")], usage
        )

    async def cancel(self) -> Status:
        """Stop it, and give its status once it has ended. It can be resumed later."""
        return await self._cancel(self.id)

    def interrupt(self) -> None:
        """Stop it as Ctrl-C would, without waiting. On a fleet, this ends only the wait for it."""
        self._task.cancel()

    def suspend(self) -> None:
        """Like `interrupt`, but record nothing more, so that another process can take it up."""
        self._suspend()
        self.interrupt()

    async def events(self) -> AsyncIterator[Event]:
        """Every event from the run's beginning, until it ends or waits for a person."""
        reader, position = _EventReader(self._flow), 0
        while True:
            is_last_pass = self._task.done()
            entries = await self._store.events(self.id, after=position)
            position = entries[-1][0] if entries else position
            for event in filter(None, (reader.read(stored) for _, stored in entries)):
                yield event
            for event in await reader.questions(self._store, self.id):
                yield event
            if is_last_pass:
                return
            await asyncio.wait([self._task], timeout=POLL_SECONDS)

    @cached_property
    def _task(self) -> asyncio.Task[Result[Out]]:
        """Made on first use, so that a fleet's run that nobody waits for is not polled."""
        return self._make_task()


class _EventReader:
    """Turns the journal's events into the few that a program wants."""

    def __init__(self, flow: Step[Any, Any]) -> None:
        self._gives = {(step.kind, step.name): step.gives for step in flow.walk()}
        self._started: dict[str, StepStarted] = {}
        self._asked: set[tuple[str, str]] = set()

    def read(self, event: JournalEvent) -> Event | None:
        if isinstance(event, StepStarted):
            self._started[event.key] = event
            return Event("started", event.title) if event.kind in REPORTED_KINDS else None
        if not isinstance(event, StepEnded) or event.status is Status.WAITING:
            return None
        if (start := self._started[event.key]).kind not in REPORTED_KINDS:
            return None
        output = self._output(start, event.value) if event.value else None
        return Event("ended", start.title, event.reason or "", output, event.status)

    def _output(self, start: StepStarted, stored: str) -> Any:
        with suppress(ValidationError):
            return schema_of(self._gives.get((start.kind, start.name), object)).read(stored)
        return json.loads(shown(stored))

    async def questions(self, store: Store, run_id: str) -> list[Event]:
        """Those that have not been reported. They are stored apart from the journal."""
        events = []
        for record in await store.call(store.overview.questions_of, run_id):
            question, start = record.question, self._started.get(record.step)
            if start and (question.id, question.text) not in self._asked:
                self._asked.add((question.id, question.text))
                asker = start.title.rpartition("/")[0] or start.title
                events.append(Event("question", asker, question.text, question=question))
        return events


@dataclass(frozen=True, slots=True)
class OpenQuestion(Question):
    """A question that waits for `runtime.answer(question.run_id, question.id, value)`."""

    run_id: str = ""


@dataclass(frozen=True, kw_only=True)
class StoredRun(RunRecord):
    """A run as the store has it. Its values are plain JSON, since its code may not be here."""

    input: Any
    output: Any
    """None unless its status is ok or degraded."""
    questions: list[Question]
