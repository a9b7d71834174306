"""`Run`: the handle of a run that a runtime has started, and what the store tells of one."""

import asyncio
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Generic, TypeVar

from stretto.agents.drafts import Drafts
from stretto.core import Question, Result, Status, Step, StrettoError, Usage
from stretto.core.run import INTERRUPTION
from stretto.runtime.events import Event, Feed
from stretto.store.records import RunRecord
from stretto.store.store import Store

Out = TypeVar("Out", covariant=True)

POLL_SECONDS = 0.05


class Run(Generic[Out]):
    """A run that is stored and under way. It goes on whether or not anyone waits for it."""

    def __init__(
        self,
        id: str,
        flow: Step[Any, Out],
        input: Any,
        store: Store,
        drafts: Drafts,
        *,
        task: Callable[[], asyncio.Task[Result[Out]]],
        cancel: Callable[[str], Awaitable[Status]],
        suspend: Callable[[], None] = lambda: None,
    ) -> None:
        self.id, self.input = id, input
        self._flow, self._store, self._drafts = flow, store, drafts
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
        return Result(self.id, Status.CANCELLED, [INTERRUPTION], usage)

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
        feed, changed = Feed(self._store, self._drafts, self.id, flow=self._flow), asyncio.Event()
        loop, due = asyncio.get_running_loop(), 0.0

        def wake(_: object = None) -> None:
            changed.set()

        while True:
            is_last_pass = self._task.done()
            changed.clear()
            with self._drafts.watch(self.id, changed):
                if is_store_due := is_last_pass or loop.time() >= due:
                    due = loop.time() + POLL_SECONDS
                async for event in feed.read(is_store_due=is_store_due):
                    if isinstance(event, Event):
                        yield event
                for event in await feed.questions() if is_store_due else ():
                    yield event
                if is_last_pass:
                    break
                timer = loop.call_at(due, wake)
                self._task.add_done_callback(wake)
                try:
                    await changed.wait()
                finally:
                    timer.cancel()
                    self._task.remove_done_callback(wake)
        for event in feed.finish():
            yield event

    @cached_property
    def _task(self) -> asyncio.Task[Result[Out]]:
        """Made on first use, so that a fleet's run that nobody waits for is not polled."""
        return self._make_task()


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
    deps: Any = None
