"""Adds to a run's `History` what a page needs: when each step did what, and where values are."""

from collections import deque
from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import pairwise
from typing import Literal, NamedTuple

from stretto.agents.tool_calls import TOOL
from stretto.coordination.messages import RECEIVE, SEND
from stretto.core import Status
from stretto.core.journal import (
    DECISION,
    QUESTION,
    READ,
    TURN,
    Event,
    History,
    RunEnded,
    RunStarted,
    StepEnded,
    StepPaused,
    StepRecord,
    StepResumed,
    StepStarted,
)

Activity = Literal["work", "queue", "person", "peer"]
Mark = tuple[float, Activity | None]
"""From this time on, a step does this. None while it is not running."""


SUCCESSES = (Status.OK, Status.DEGRADED)

LATEST_CALLS = 8

_WRAPPERS = ("optional", "default", "timeout", "within_budget", "role", "shadow", "confine")


class Interval(NamedTuple):
    start: float
    end: float
    activity: Activity


@dataclass(slots=True)
class Execution:
    """One time that a step ran. A resume runs some again, under the same key."""

    step: "Node"
    attempt: int
    began: float
    started: int
    ended: int = 0
    end: StepEnded | None = None


@dataclass(slots=True, eq=False)
class Node:
    """One step, over every resume. Its place in the tree is that of its record."""

    record: StepRecord
    trace: "Trace"
    marks: list[Mark] = field(default_factory=list)
    """What it did itself, whatever its children did."""
    executions: list[Execution] = field(default_factory=list)
    waited: bool = False
    """Whether it, or any step inside it, ever had to wait."""
    cached_intervals: list[Interval] | None = None
    """Its intervals once it has ended, kept until it or a step inside it changes."""

    @property
    def key(self) -> str:
        return self.record.start.key

    @property
    def started(self) -> int:
        """The position of its latest start, which holds its input."""
        return self.executions[-1].started

    @property
    def ended(self) -> int:
        """The position of its end, which holds its output. 0 until then."""
        return self.executions[-1].ended

    @property
    def earlier(self) -> list[StepEnded]:
        """The failures that a resume has since retried."""
        return [each.end for each in self.executions[:-1] if each.end and each.end.failed]

    @property
    def kind(self) -> str:
        return self.record.start.kind

    @property
    def is_call(self) -> bool:
        """Of a model or of a tool."""
        return self.kind in (TURN, TOOL)

    @property
    def name(self) -> str:
        return self.record.start.name + self.record.start.label

    @property
    def title(self) -> str:
        return self.record.start.title

    @property
    def end(self) -> StepEnded | None:
        return self.record.end

    @property
    def parent(self) -> "Node | None":
        return self.trace.nodes[self.record.parent.start.key] if self.record.parent else None

    @property
    def children(self) -> list["Node"]:
        return self.trace.steps_among(self.record.children)

    @property
    def decisions(self) -> list["Node"]:
        """The journal's own bookkeeping, which `children` leaves out."""
        starts = (child.start for child in self.record.children)
        return [self.trace.nodes[start.key] for start in starts if start.kind == DECISION]

    @property
    def innermost(self) -> "Node":
        """The step inside a modifier, or else itself."""
        return self.trace.nodes.get(self.record.start.wraps or "", self)

    @property
    def is_removed(self) -> bool:
        """Whether it is a modifier whose step has since been resumed without it."""
        is_earlier = self.started < self.trace.attempt_started
        return self.innermost is not self and is_earlier and not self.children

    @property
    def began(self) -> float:
        return self.marks[0][0]

    @property
    def activity(self) -> Activity | None:
        return self.marks[-1][1]

    def until(self, now: float) -> float:
        at, activity = self.marks[-1]
        return max(at, now) if activity else at

    def seconds(self, now: float) -> float:
        spans = pairwise([*self.marks, (self.until(now), None)])
        return sum(end - start for (start, activity), (end, _) in spans if activity)

    @property
    def failed_itself(self) -> bool:
        """False if it only passes on the failure of a step inside it."""
        end = self.record.end
        return bool(end and end.failed and end.reason == end.failed.reason)

    @property
    def own_reason(self) -> str | None:
        """Why it ended as it did, unless a step inside it says the same."""
        end = self.record.end
        if not end or end.status is Status.WAITING:
            return None
        return end.reason if self.failed_itself or not self.parts else None

    @property
    def retries(self) -> int:
        """How often its model calls, or the step that `.retry` wraps, were tried again."""
        if self.kind == "retry":
            return max(len(self.children) - 1, 0)
        calls = self.children if self.kind == "agent" else [self]
        return sum(len(call.end.retries) for call in calls if call.end)

    @property
    def tries(self) -> list["Node"]:
        """If it is a `.retry` with several tries, or one of those tries: all of them."""
        outer = next((node for node in self.lineage() if node.visible is not self.visible), self)
        retries = (node for node in (self, outer) if node.kind == "retry" and node.retries)
        return next((retry.parts for retry in retries), [])

    @property
    def is_stale_skip(self) -> bool:
        """Whether it is a skipped step that a resume has invalidated."""
        return self.record.reopened and self.record.status is Status.SKIPPED

    @property
    def visible(self) -> "Node":
        """The step to show for this one. A modifier that changed nothing is passed over."""
        node = self
        while node.kind in _WRAPPERS and len(node.children) == 1 and not node.failed_itself:
            node = node.children[0]
        return node

    @property
    def parts(self) -> list["Node"]:
        """Its children as they are shown. An agent's only turn says no more than the agent."""
        if len(children := self.children) == 1 and children[0].kind == TURN:
            return []
        return [child.visible for child in children if not child.is_stale_skip]

    @property
    def timed(self) -> list["Node"]:
        """Its children, and any decision that took time, such as the choice of a free agent."""
        return [*self.children, *(decision for decision in self.decisions if decision.waited)]

    @property
    def owner(self) -> "Node":
        """The step to name for its time: a turn, a question or a decision says too little."""
        is_detail = self.kind in (TURN, QUESTION, DECISION)
        return self.parent if self.parent and is_detail else self.visible

    @property
    def is_shown(self) -> bool:
        if self.kind == TURN and self.parent:
            return len(self.parent.children) > 1
        return self.kind != DECISION and not self.is_stale_skip and self.visible is self

    def lineage(self) -> Iterator["Node"]:
        return (self.trace.nodes[record.start.key] for record in self.record.lineage())

    def mark(self, at: float, activity: Activity | None) -> None:
        # A clock may be set back, and another machine's may differ.
        self.marks.append((max(at, self.marks[-1][0]) if self.marks else at, activity))
        for node in self.lineage():
            node.cached_intervals = None
            node.waited |= activity not in ("work", None)


class Trace:
    """Takes events one by one, so that an open page pays only for the new ones."""

    def __init__(self) -> None:
        self.history = History()
        self.nodes: dict[str, Node] = {}
        self.unfinished: dict[str, Node] = {}
        """The steps that are running, or parked with the run."""
        self.needs: dict[str, dict[str, list[str]]] = {}
        """What each node of a graph needs, by the key of the decision that says so."""
        self.latest_calls: deque[Execution] = deque(maxlen=LATEST_CALLS)
        """Those that ended last."""
        self.position = 0
        self.attempts = 0
        self.attempt_started = 0
        """The position of the run's latest start or resume."""
        self.ended = 0
        """The position of the run's end, which holds its output."""
        self.last_at = 0.0

    @property
    def roots(self) -> list[Node]:
        return self.steps_among(self.history.roots)

    def steps_among(self, records: list[StepRecord]) -> list[Node]:
        """In the order of their first starts, which a change of modifiers leaves as it was."""
        nodes = (self.nodes[record.start.key] for record in records)
        steps = (node for node in nodes if node.kind != DECISION and not node.is_removed)
        return sorted(steps, key=lambda step: step.innermost.record.position)

    def apply(self, position: int, event: Event) -> None:
        self.history.apply(event)
        match event:
            case StepStarted():
                self._start(position, event)
            case StepPaused():
                self.nodes[event.key].mark(event.at, event.reason)
            case StepResumed():
                self.nodes[event.key].mark(event.at, "work")
            case StepEnded():
                self._end(position, event)
            case RunStarted():
                self._stop_all(event.at)
                self.attempts, self.attempt_started = self.attempts + 1, position
            case RunEnded():
                self.ended = position
                if event.status is not Status.WAITING:
                    self._stop_all(event.at)
        self.position, self.last_at = position, max(self.last_at, event.at)

    def status(self, node: Node, run: Status) -> Status:
        """A step's own events cannot say that its process died, or that its wait was given up."""
        if not node.end:
            is_live = run is Status.RUNNING and node.activity
            return Status.RUNNING if is_live else Status.INTERRUPTED
        if node.end.status is not Status.WAITING:
            return node.end.status
        if node.activity and run in (Status.WAITING, Status.RUNNING):
            return Status.WAITING
        # A resume that is under way may yet come back to it.
        return Status.INTERRUPTED if run is Status.RUNNING else Status.CANCELLED

    def _start(self, position: int, event: StepStarted) -> None:
        if not (node := self.nodes.get(event.key)):
            node = self.nodes[event.key] = Node(self.history.steps[event.key], self)
            # A modifier that was added before a resume takes over its step's past.
            node.marks, node.waited = list(node.innermost.marks), node.innermost.waited
        node.executions.append(Execution(node, self.attempts, event.at, position))
        self.unfinished[node.key] = node
        node.mark(event.at, "work")

    def _end(self, position: int, event: StepEnded) -> None:
        node = self.nodes[event.key]
        node.executions[-1].ended, node.executions[-1].end = position, event
        if event.status is Status.WAITING:
            node.mark(event.at, "peer" if node.kind in (SEND, RECEIVE, READ) else "person")
        else:
            node.mark(event.at, None)
            self.unfinished.pop(node.key, None)
            if node.is_call:
                self.latest_calls.append(node.executions[-1])

    def _stop_all(self, at: float) -> None:
        """A parked step has waited until now. Any other died with its process."""
        for node in self.unfinished.values():
            node.mark(at if node.end else self.last_at, None)
        self.unfinished.clear()
