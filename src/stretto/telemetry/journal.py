"""A journal that also reports each event to the log and to the tracer."""

import logging
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from typing import Protocol

from stretto.core.journal import (
    Event,
    History,
    Journal,
    RunEnded,
    RunStarted,
    StepEnded,
    StepPaused,
    StepResumed,
    StepStarted,
)
from stretto.core.outcome import Status, Usage
from stretto.store.records import NewRun

RUN = "run"

EVENTS = logging.getLogger("stretto.events")

log = logging.getLogger("stretto")


@dataclass(eq=False, slots=True)
class Work:
    run: NewRun
    began: float
    start: StepStarted | None = None
    """None for the run itself."""
    parent: "Work | None" = None
    resumed: bool = False
    dry_run: bool = False
    """These two are the run's."""
    spent: Usage = field(default_factory=Usage)
    """By it and its children, since it began."""
    trace_id: str | None = None
    span_id: str | None = None
    """These two are known once it has a span."""

    @property
    def kind(self) -> str:
        return self.start.kind if self.start else RUN

    @property
    def agent(self) -> str | None:
        """The agent that it is, or else the nearest one that it works for."""
        if self.start and self.start.kind == "agent":
            return self.start.name
        return self.parent.agent if self.parent else None


class Observer(Protocol):
    def began(self, work: Work) -> None: ...

    def waited(self, work: Work, event: StepPaused | StepResumed) -> None: ...

    def ended(self, work: Work, event: StepEnded | RunEnded) -> None: ...


@contextmanager
def observed(journal: Journal, run: NewRun, history: History) -> Iterator[Journal]:
    """Gives the journal itself unless a log or a tracer is listening."""
    observers: list[Observer] = []
    # Whoever set up a tracer has imported this, and nobody else should wait for the import.
    if "opentelemetry.trace" in sys.modules:
        from stretto.telemetry.spans import Spans

        observers.extend(Spans.if_wanted())
    if EVENTS.isEnabledFor(logging.INFO):
        from stretto.telemetry.logs import LogRecords

        observers.append(LogRecords())  # After the spans, whose ids it gives.
    if not observers:
        yield journal
        return
    watched = _ObservedJournal(journal, run, history, observers)
    try:
        yield watched
    finally:
        watched.close()


def reason_of(event: StepEnded | RunEnded) -> str | None:
    """Why it was not ok. The `reason` of a step that is ok sums up its value, so is left out."""
    if event.status is Status.OK:
        return None
    if isinstance(event, StepEnded):
        return event.reason
    return next((str(problem) for problem in event.problems if problem.kind != "warning"), None)


class _ObservedJournal:
    def __init__(
        self, journal: Journal, run: NewRun, history: History, observers: Sequence[Observer]
    ) -> None:
        self._journal, self._run, self._history = journal, run, history
        self._observers = observers
        self._is_resume = history.dry_run is not None
        self._root: Work | None = None
        self._steps: dict[str, Work] = {}
        self._has_warned = False

    def append(self, event: Event) -> None:
        self._journal.append(event)
        with self._ignoring_errors():
            self._follow(event)

    async def commit(self) -> None:
        await self._journal.commit()

    def close(self) -> None:
        """End what the journal has no end for, as when a server stops or the store fails."""
        for key, work in reversed(list(self._steps.items())):
            self._end(work, StepEnded(key=key, status=Status.INTERRUPTED))
        if self._root:
            self._end(self._root, RunEnded(status=Status.INTERRUPTED))

    def _follow(self, event: Event) -> None:
        match event:
            case RunStarted():
                self._root = self._begin(
                    Work(self._run, event.at, resumed=self._is_resume, dry_run=event.dry_run)
                )
            # With no root, the run has ended ok before and is only read back.
            case StepStarted() if self._root:
                self._steps[event.key] = self._begin_step(event, event.at)
            case StepPaused() | StepResumed() if work := self._steps.get(event.key):
                for observer in self._observers:
                    with self._ignoring_errors():
                        observer.waited(work, event)
            case StepEnded() if self._root:
                # A finished pattern is walked again with no start, and may fail this time.
                work = self._steps.pop(event.key, None) or self._begin_step(
                    self._history.steps[event.key].start, event.at
                )
                self._charge(work, event)
                self._end(work, event)
            case RunEnded() if self._root:
                root, self._root = self._root, None
                self._end(root, event)

    def _begin_step(self, start: StepStarted, at: float) -> Work:
        return self._begin(Work(self._run, at, start, self._steps.get(start.parent, self._root)))

    def _begin(self, work: Work) -> Work:
        for observer in self._observers:
            with self._ignoring_errors():
                observer.began(work)
        return work

    def _charge(self, work: Work | None, event: StepEnded) -> None:
        while work and event.usage:
            work.spent += event.usage
            work = work.parent

    def _end(self, work: Work, event: StepEnded | RunEnded) -> None:
        # In reverse, so that a log handler still finds the step's span current.
        for observer in reversed(self._observers):
            with self._ignoring_errors():
                observer.ended(work, event)

    @contextmanager
    def _ignoring_errors(self) -> Iterator[None]:
        """Handlers and span processors are other people's code, and must fail no run."""
        try:
            yield
        except Exception:
            if not self._has_warned:
                self._has_warned = True
                with suppress(Exception):  # The fault may be in the log itself.
                    log.exception("The logs or spans of run %s are incomplete.", self._run.id)
