"""The journal: a run is an ordered list of events, and `History` folds them into its steps."""

import math
import time
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field, replace
from typing import Literal, Protocol

from stretto.core.outcome import Failed, Problem, Status, Usage

PauseReason = Literal["queue", "person", "peer"]
TIMED_OUT = "it timed out"

FORMAT = 8

# The kinds of step that the engine itself looks for.
DECISION, TIMER, READ, QUESTION = "decision", "timer", "read", "question"
AGENT, TURN, NOTE, CONSENT = "agent", "turn", "note", "consent"
INSTRUCTIONS, HISTORY, HANDOFF = "instructions", "history", "handoff"

MAY_HAVE_RUN = "the call may or may not have run"
_WORTH_RETRYING = (Status.FAILED, Status.DEGRADED, Status.SKIPPED)


# Nothing changes an event, but frozen ones would add a tenth to the cost of a step.
@dataclass(slots=True, kw_only=True)
class _Event:
    at: float = field(default_factory=time.time)
    value: str | None = None
    """JSON: the input of what starts, or the output of what ends."""


@dataclass(frozen=True, slots=True)
class ModelName:
    provider: str
    name: str
    """As its provider knows it."""
    server: str | None = None
    """A digest of its address, since two servers may give one name to different models."""


@dataclass(slots=True, kw_only=True)
class StepStarted(_Event):
    key: str
    parent: str
    name: str
    label: str = ""
    """Its branch, as shown after its name."""
    title: str
    """Its readable path."""
    kind: str
    fingerprint: str | None = None
    variant: str | None = None
    """Tells apart inputs that have the same JSON. Format 7 has none, which matches any."""
    model: ModelName | None = None
    """For an agent and for each of its calls."""
    wraps: str | None = None
    """For a modifier, the key of the step inside it."""
    effect: str | None = None
    """For an effect, its identity."""
    type: Literal["step_started"] = "step_started"


@dataclass(slots=True, kw_only=True)
class StepEnded(_Event):
    key: str
    status: Status
    reason: str | None = None
    problems: tuple[Problem, ...] = ()
    failed: Failed | None = None
    rejected: bool = False
    returned: bool = False
    """For an effect that failed: it did its work, and then its output was refused."""
    stale: tuple[str, ...] = ()
    """The keys of finished steps that its failure, or what it wrote, has made out of date."""
    traceback: str | None = None
    usage: Usage | None = None
    """What the step itself spent, without its children."""
    queued: float = 0.0
    retries: tuple[str, ...] = ()
    """Why each try of a model call had to be repeated."""
    type: Literal["step_ended"] = "step_ended"

    @property
    def is_inconclusive(self) -> bool:
        """Whether the step was stopped from outside, and so may have done its work."""
        reason = self.reason or ""
        is_cut_off = reason.startswith(TIMED_OUT) or MAY_HAVE_RUN in reason
        return self.status is Status.CANCELLED or is_cut_off


@dataclass(slots=True, kw_only=True)
class StepPaused(_Event):
    """Of the step that itself waits. It is written once the wait has lasted, and dated back."""

    key: str
    reason: PauseReason
    type: Literal["step_paused"] = "step_paused"


@dataclass(slots=True, kw_only=True)
class StepResumed(_Event):
    key: str
    type: Literal["step_resumed"] = "step_resumed"


@dataclass(slots=True, kw_only=True)
class CallSent(_Event):
    """What a model call is taken to have cost, if its process dies before its step ends."""

    key: str
    estimate: Usage
    call: str = ""
    """For a call of a run that the step started, the call's own key."""
    type: Literal["call_sent"] = "call_sent"


@dataclass(slots=True, kw_only=True)
class RunStarted(_Event):
    """Written at the start, and again at each resume."""

    dry_run: bool = False
    accepted: dict[str, tuple[str, ...]] = field(default_factory=dict)
    """By agent, the fingerprints under which its earlier answers were allowed to stand."""
    type: Literal["run_started"] = "run_started"


@dataclass(slots=True, kw_only=True)
class RunEnded(_Event):
    status: Status
    problems: tuple[Problem, ...] = ()
    questions: tuple[str, ...] = ()
    """The ids of those that it is waiting on."""
    asking: float = 0.0
    """The seconds since its start or resume in which it did nothing but wait for a person."""
    accepted: dict[str, tuple[str, ...]] = field(default_factory=dict)
    """As at the start, with the agents that only running the flow has found."""
    type: Literal["run_ended"] = "run_ended"


Event = StepStarted | StepEnded | StepPaused | StepResumed | CallSent | RunStarted | RunEnded


class Journal(Protocol):
    """Where a run's owner writes. Events become durable in the order of their appending."""

    def append(self, event: Event) -> None:
        """Queue an event, to be written shortly."""

    async def commit(self) -> None:
        """Wait until every queued event is on disk. Raises `StoreError` once any write failed."""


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
    is_replayable: bool = False
    """Whether a resume replays its outcome, instead of running it again."""
    reopened_at: int | None = None
    """The position from which later steps may rest on an outcome that was since retried."""
    reopened: bool = False
    """Whether its outcome was set aside for a retry, and it has not started again."""
    times_invalidated: int = 0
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
        return self.is_replayable and self.status in (Status.OK, Status.DEGRADED)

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
        results = (step for step in (self, *self.children) if step.succeeded)
        return any(step.start.kind not in (INSTRUCTIONS, HISTORY) for step in results)

    def descendants(self) -> Iterator["StepRecord"]:
        for child in self.children:
            yield child
            yield from child.descendants()

    def lineage(self) -> Iterator["StepRecord"]:
        record: StepRecord | None = self
        while record:
            yield record
            record = record.parent

    def invalidate(self) -> None:
        """Have it run again. An unfinished step keeps its effect key: its effect may be done."""
        self.times_invalidated += self.is_replayable
        self.is_replayable = False

    def reopen(self) -> None:
        """Have it run again, and the finished steps around it over their other children."""
        self.times_invalidated += self.is_replayable
        for record in self.lineage():
            if record.is_replayable:
                record.is_replayable = False
                record.reopened_at = record.reopened_at or record.ended_at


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
        self._outdated: dict[StepRecord, int] = {}
        """The position at which each was found to be out of date."""
        self._unsettled: dict[str, dict[str, Usage]] = {}
        for event in events:
            self.apply(event)

    @property
    def problems(self) -> tuple[Problem, ...]:
        return self.end.problems if self.end else ()

    @property
    def is_format_7(self) -> bool:
        """Whether the run began in format 7, and so must go on making its keys as that did."""
        return self.format == 7

    def may_hide_effect(self, record: StepRecord) -> bool:
        """Format 7 did not mark effects, nor give functions and tools a fingerprint."""
        start = record.start
        is_unmarked = self.is_format_7 and not (start.fingerprint or start.effect or self.dry_run)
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
                self._unsettled.setdefault(event.key, {})[event.call] = event.estimate
            case RunEnded():
                self.end = event
                self.accepted |= event.accepted
            case RunStarted():
                for key, estimates in self._unsettled.items():
                    self._charge(self.steps[key], sum(estimates.values(), Usage()))
                self._unsettled.clear()
                self.reopen_failures()
                self.end, self.dry_run = None, event.dry_run
                self.accepted |= event.accepted

    def _start(self, event: StepStarted) -> None:
        parent = self.steps.get(event.parent)
        if record := self.steps.get(event.key):
            record.was_in_doubt = record.is_in_doubt
            record.start, record.end, record.pauses = event, None, []
            record.is_replayable = record.reopened = False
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
        record.is_replayable = event.status in (Status.OK, Status.DEGRADED, Status.FAILED)
        record.has_returned |= event.returned
        for key in event.stale if event.status is Status.OK else ():
            self._outdated[self.steps[key]] = self._position
            self.steps[key].reopen()
        self._unsettled.pop(event.key, None)
        if event.usage:
            self._charge(record, event.usage)

    def _charge(self, record: StepRecord, usage: Usage) -> None:
        self.usage += usage
        for payer in record.lineage():
            payer.usage += usage

    def reopen_failures(self) -> None:
        """Invalidate the outcomes that kept the run from being ok, but no step that recovered."""
        while self._outdated and not (self.end and self.end.status is Status.OK):
            outdated, position = self._outdated.popitem()
            if outdated.ended_at < position:  # It had been replayed, and the steps around it ended.
                outdated.reopen()
        pending = list(self.roots) if self.end and self.end.status in _WORTH_RETRYING else []
        while pending:
            record = pending.pop()
            if record.status is Status.OK:
                continue
            if record.status in _WORTH_RETRYING:
                record.reopened_at = record.reopened_at or record.ended_at
                record.reopened = True
            if record.end and record.end.rejected:
                for rejected in (record, *record.descendants()):
                    rejected.invalidate()
                continue
            record.is_replayable = False
            for key in record.end.stale if record.end else ():
                self.steps[key].invalidate()
            since = _start_of_trouble(record)
            _invalidate_decisions(record, since)
            _invalidate_last_reads(record, 0 if record.status is Status.FAILED else since)
            pending += record.children


def _start_of_trouble(record: StepRecord) -> float:
    troubled = (c.ended_at for c in record.children if c.status in (Status.FAILED, Status.DEGRADED))
    return min(troubled, default=0 if record.status is Status.FAILED else math.inf)


def _invalidate_decisions(record: StepRecord, since: float) -> None:
    """What timing decided after a failure may go another way now that the failure is retried."""
    for child in record.children:
        if child.start.kind in (DECISION, TIMER) and child.ended_at > since:
            child.invalidate()


def _invalidate_last_reads(record: StepRecord, since: float) -> None:
    """A step may have failed on what it read, or have read what a failed child left behind.

    Reads that finished work rests on have to stay.
    """
    for child in reversed(record.children):
        if child.start.kind == READ and child.ended_at > since:
            child.invalidate()
        elif child.status in (Status.OK, Status.DEGRADED):
            return
