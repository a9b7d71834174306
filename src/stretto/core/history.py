"""Folds a run's events into its tree of steps."""

import math
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field, replace

from stretto.core.events import (
    CallSent,
    Event,
    PauseReason,
    RunEnded,
    RunStarted,
    StepEnded,
    StepPaused,
    StepResumed,
    StepStarted,
)
from stretto.core.outcome import Problem, Status, Usage

DECISION, TIMER, READ = "decision", "timer", "read"

_WORTH_RETRYING = (Status.FAILED, Status.DEGRADED, Status.SKIPPED)


@dataclass(frozen=True, slots=True)
class Pause:
    reason: PauseReason
    start: float
    end: float | None = None
    """None while it lasts, and if the step's process died in it."""


@dataclass(slots=True, eq=False)
class StepRecord:
    """What the journal knows of one step."""

    start: StepStarted
    parent: "StepRecord | None"
    position: int
    end: StepEnded | None = None
    usage: Usage = field(default_factory=Usage)
    """What it and its children have spent, over every resume."""
    children: list["StepRecord"] = field(default_factory=list)
    pauses: list[Pause] = field(default_factory=list)
    """Its own waits since it last started, without its children's."""
    stands: bool = False
    """Whether a resume replays its outcome, instead of running it again."""
    reopened_at: int | None = None
    """The position from which later steps may rest on an outcome that was since retried."""
    reopened: bool = False
    """Whether its outcome was set aside for a retry, and it has not started again."""
    times_voided: int = 0
    asked_for: bool = False
    """Whether the running flow has come to it again."""
    replayed: bool = False
    """Whether the running flow has asked for its stored outcome."""
    ended_at: int = 0

    @property
    def status(self) -> Status:
        return self.end.status if self.end else Status.RUNNING

    @property
    def succeeded(self) -> bool:
        return self.stands and self.status in (Status.OK, Status.DEGRADED)

    @property
    def output(self) -> str | None:
        """What a resume would replay, as JSON."""
        return self.end.value if self.end and self.succeeded else None

    @property
    def has_answers(self) -> bool:
        """Whether a resume would replay a result of this step or of one of its children."""
        return self.succeeded or any(child.succeeded for child in self.children)

    def descendants(self) -> Iterator["StepRecord"]:
        for child in self.children:
            yield child
            yield from child.descendants()

    def lineage(self) -> Iterator["StepRecord"]:
        record: StepRecord | None = self
        while record:
            yield record
            record = record.parent

    def void(self) -> None:
        """Have it done anew. An unfinished step keeps its effect key, as its effect may be done."""
        self.times_voided += self.stands
        self.stands = False


class History:
    """The state of a run after the events seen so far."""

    def __init__(self, events: Iterable[Event] = ()) -> None:
        self.steps: dict[str, StepRecord] = {}
        self.roots: list[StepRecord] = []
        self.usage = Usage()
        self.end: RunEnded | None = None
        self.dry_run: bool | None = None
        """None until the run has started."""
        self._position = 0
        self._unsettled: dict[str, Usage] = {}
        for event in events:
            self.apply(event)

    @property
    def problems(self) -> tuple[Problem, ...]:
        return self.end.problems if self.end else ()

    def apply(self, event: Event) -> None:
        self._position += 1
        match event:
            case StepStarted():
                self._start(event)
            case StepEnded():
                self._end(event)
            case StepPaused() if record := self.steps.get(event.key):
                record.pauses.append(Pause(event.reason, event.at))
            case StepResumed() if record := self.steps.get(event.key):
                record.pauses[-1] = replace(record.pauses[-1], end=event.at)
            case CallSent():
                self._unsettled[event.key] = event.estimate
            case RunEnded():
                self.end = event
            case RunStarted():
                self.usage = sum(self._unsettled.values(), self.usage)
                self._unsettled.clear()
                if self.end and self.end.status in _WORTH_RETRYING:
                    self._reopen_failures()
                self.end, self.dry_run = None, event.dry_run

    def _start(self, event: StepStarted) -> None:
        if record := self.steps.get(event.key):
            record.start, record.end, record.pauses = event, None, []
            record.stands = record.reopened = False
            return
        parent = self.steps.get(event.parent)
        record = self.steps[event.key] = StepRecord(event, parent, self._position)
        (parent.children if parent else self.roots).append(record)

    def _end(self, event: StepEnded) -> None:
        record = self.steps[event.key]
        record.end, record.ended_at = event, self._position
        record.stands = event.status in (Status.OK, Status.DEGRADED, Status.FAILED)
        self._unsettled.pop(event.key, None)
        if event.usage:
            self.usage += event.usage
            for payer in record.lineage():
                payer.usage += event.usage

    def _reopen_failures(self) -> None:
        """Void the outcomes that kept the run from being ok. A step that recovered stands whole."""
        pending = list(self.roots)
        while pending:
            record = pending.pop()
            if record.status is Status.OK:
                continue
            if record.status in _WORTH_RETRYING:
                record.reopened_at = record.reopened_at or record.ended_at
                record.reopened = True
            record.stands = False
            if record.end and record.end.rejected:
                for descendant in record.descendants():
                    descendant.void()
                continue
            for key in record.end.stale if record.end else ():
                self.steps[key].void()
            since = _start_of_trouble(record)
            _void_decisions(record, since)
            _void_last_reads(record, 0 if record.status is Status.FAILED else since)
            pending += record.children


def _start_of_trouble(record: StepRecord) -> float:
    troubled = (c.ended_at for c in record.children if c.status in (Status.FAILED, Status.DEGRADED))
    return min(troubled, default=0 if record.status is Status.FAILED else math.inf)


def _void_decisions(record: StepRecord, since: float) -> None:
    """What timing decided after a failure may go another way now that the failure is retried."""
    for child in record.children:
        if child.start.kind in (DECISION, TIMER) and child.ended_at > since:
            child.void()


def _void_last_reads(record: StepRecord, since: float) -> None:
    """A step may have failed on what it read, or have read what a failed child left behind.

    Reads that finished work rests on have to stay.
    """
    for child in reversed(record.children):
        if child.start.kind == READ and child.ended_at > since:
            child.void()
        elif child.status in (Status.OK, Status.DEGRADED):
            return
