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

DECISION, TIMER, READ, QUESTION = "decision", "timer", "read", "question"
FORMAT = 8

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
    was_in_doubt: bool = False
    has_returned: bool = False

    @property
    def status(self) -> Status:
        return self.end.status if self.end else Status.RUNNING

    @property
    def succeeded(self) -> bool:
        return self.stands and self.status in (Status.OK, Status.DEGRADED)

    @property
    def has_finished(self) -> bool:
        """Whether it gave an output, even one that a resume has set aside."""
        return self.status in (Status.OK, Status.DEGRADED)

    @property
    def is_in_doubt(self) -> bool:
        """Whether a try of it was cut off, so that nobody knows what that try did."""
        return self.was_in_doubt or not self.end or self.end.is_inconclusive

    @property
    def was_reached(self) -> bool:
        """A modifier may have been removed from around a step that the flow still comes to."""
        is_modifier = self.start.wraps is not None
        return self.asked_for or (is_modifier and any(c.was_reached for c in self.children))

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

    def __init__(self, events: Iterable[Event] = (), format: int = FORMAT) -> None:
        """`format` is the store's when the run began. It decides how the run's keys are made."""
        self.format = format
        self.accepted: dict[str, tuple[str, ...]] = {}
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

    def may_hide_effect(self, record: StepRecord) -> bool:
        """Format 7 did not mark effects, nor give functions and tools a fingerprint."""
        start = record.start
        is_unmarked = self.format == 7 and not (start.fingerprint or start.effect or self.dry_run)
        return is_unmarked and start.kind in ("function", "tool")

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
                self.accepted |= event.accepted
            case RunStarted():
                self.usage = sum(self._unsettled.values(), self.usage)
                self._unsettled.clear()
                self.reopen_failures()
                self.end, self.dry_run = None, event.dry_run
                self.accepted |= event.accepted

    def _start(self, event: StepStarted) -> None:
        parent = self.steps.get(event.parent)
        if record := self.steps.get(event.key):
            record.was_in_doubt = record.is_in_doubt
            record.start, record.end, record.pauses = event, None, []
            record.stands = record.reopened = False
            self._move(record, parent)
            return
        record = self.steps[event.key] = StepRecord(event, parent, self._position)
        self._children_of(parent).append(record)
        if inner := self.steps.get(event.wraps or ""):  # The modifier was added before a resume.
            around = set(record.lineage())
            while (outer := inner.parent) and outer.start.wraps == event.wraps:
                if outer in around:
                    break
                inner = outer
            self._move(inner, record)

    def _move(self, record: StepRecord, parent: StepRecord | None) -> None:
        """A step keeps its key when the modifiers around it change, and gets another parent."""
        if record.parent is parent or (parent and record in parent.lineage()):
            return
        self._children_of(record.parent).remove(record)
        self._children_of(parent).append(record)
        record.parent = parent

    def _children_of(self, record: StepRecord | None) -> list[StepRecord]:
        return record.children if record else self.roots

    def _end(self, event: StepEnded) -> None:
        record = self.steps[event.key]
        record.end, record.ended_at = event, self._position
        record.stands = event.status in (Status.OK, Status.DEGRADED, Status.FAILED)
        record.has_returned |= event.returned
        self._unsettled.pop(event.key, None)
        if event.usage:
            self.usage += event.usage
            for payer in record.lineage():
                payer.usage += event.usage

    def reopen_failures(self) -> None:
        """Void the outcomes that kept the run from being ok. A step that recovered stands whole."""
        pending = list(self.roots) if self.end and self.end.status in _WORTH_RETRYING else []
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
