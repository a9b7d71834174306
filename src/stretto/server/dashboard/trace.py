"""A run's tree of steps, with when each step did what and where its values are."""

import asyncio
import json
from collections.abc import AsyncIterator, Iterator
from contextlib import asynccontextmanager
from dataclasses import dataclass, field
from typing import Literal, NamedTuple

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
from stretto.patterns.dag import NEEDS
from stretto.store.records import RunRecord
from stretto.store.store import Store

Doing = Literal["work", "queue", "person", "peer"]
Mark = tuple[float, Doing | None]
"""From this time on, a step does this. None while it is not running."""


class Stretch(NamedTuple):
    start: float
    end: float
    doing: Doing


SUCCESSES = (Status.OK, Status.DEGRADED)

_WRAPPERS = ("optional", "default", "timeout", "within_budget", "role", "shadow", "confine")


@dataclass(slots=True, eq=False)
class Node:
    """One step, over every resume."""

    record: StepRecord
    parent: "Node | None"
    marks: list[Mark] = field(default_factory=list)
    """What it did itself, whatever its children did."""
    children: list["Node"] = field(default_factory=list)
    decisions: list["Node"] = field(default_factory=list)
    """The children that are the journal's own bookkeeping."""
    earlier: tuple[StepEnded, ...] = ()
    """The failures that a resume has since retried."""
    started: int = 0
    """The position of its latest start, which holds its input."""
    ended: int = 0
    """The position of its end, which holds its output. 0 until then."""
    waited: bool = False
    """Whether it, or any step inside it, ever had to wait."""
    settled: list[Stretch] | None = None
    """Its stretches once it has ended, kept until it or a step inside it changes."""

    @property
    def key(self) -> str:
        return self.record.start.key

    @property
    def kind(self) -> str:
        return self.record.start.kind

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
    def began(self) -> float:
        return self.marks[0][0]

    @property
    def doing(self) -> Doing | None:
        return self.marks[-1][1]

    def until(self, now: float) -> float:
        at, doing = self.marks[-1]
        return max(at, now) if doing else at

    @property
    def failed_itself(self) -> bool:
        """As against passing on the failure of a step inside it."""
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
        """Of its calls of a model, or of the step that `.retry` wraps."""
        if self.kind == "retry":
            return max(len(self.children) - 1, 0)
        calls = self.children if self.kind == "agent" else [self]
        return sum(len(call.end.retries) for call in calls if call.end)

    @property
    def tries(self) -> list["Node"]:
        """Those of the `.retry` that it is, or is a try of, if there were several."""
        outer = next((node for node in self.lineage() if node.face is not self.face), self)
        retries = (node for node in (self, outer) if node.kind == "retry" and node.retries)
        return next((retry.parts for retry in retries), [])

    @property
    def is_made_good(self) -> bool:
        """Whether it is a skip that a resume has set aside."""
        return self.record.reopened and self.record.status is Status.SKIPPED

    @property
    def face(self) -> "Node":
        """The step that stands for this one: a modifier with nothing to say gives way."""
        node = self
        while node.kind in _WRAPPERS and len(node.children) == 1 and not node.failed_itself:
            node = node.children[0]
        return node

    @property
    def parts(self) -> list["Node"]:
        """Its children as they are shown. An agent's only turn says no more than the agent."""
        if len(self.children) == 1 and self.children[0].kind == TURN:
            return []
        return [child.face for child in self.children if not child.is_made_good]

    @property
    def timed(self) -> list["Node"]:
        """Its children, and any decision that took time, such as the choice of a free agent."""
        return [*self.children, *(decision for decision in self.decisions if decision.waited)]

    @property
    def owner(self) -> "Node":
        """The step to name for its time: a turn, a question or a decision says too little."""
        is_detail = self.kind in (TURN, QUESTION, DECISION)
        return self.parent if self.parent and is_detail else self.face

    @property
    def is_shown(self) -> bool:
        if self.kind == TURN and self.parent:
            return len(self.parent.children) > 1
        return self.kind != DECISION and not self.is_made_good and self.face is self

    def lineage(self) -> Iterator["Node"]:
        node: Node | None = self
        while node:
            yield node
            node = node.parent

    def descendants(self) -> Iterator["Node"]:
        pending = self.children[::-1]
        while pending:
            yield (node := pending.pop())
            pending += reversed(node.children)

    def mark(self, at: float, doing: Doing | None) -> None:
        # A clock may be set back, and another machine's may differ.
        self.marks.append((max(at, self.marks[-1][0]) if self.marks else at, doing))
        for node in self.lineage():
            node.settled = None
            node.waited |= doing not in ("work", None)


_SHORTEST_QUEUE_SECONDS = 0.05


class Trace:
    """Takes events one by one, so that a page that is open pays only for the new ones."""

    def __init__(self) -> None:
        self.history = History()
        self.nodes: dict[str, Node] = {}
        self.roots: list[Node] = []
        self.unfinished: dict[str, Node] = {}
        """The steps that are running, or parked with the run."""
        self.needs: dict[str, dict[str, list[str]]] = {}
        """What each node of a graph needs, by the key of the decision that says so."""
        self.position = 0
        self.ended = 0
        """The position of the run's end, which holds its output."""
        self.last_at = 0.0
        self.sittings = 0

    def apply(self, position: int, event: Event) -> None:
        if isinstance(event, StepStarted) and (node := self.nodes.get(event.key)):
            node.earlier += (node.end,) if node.end and node.end.failed else ()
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
                self.sittings += 1
            case RunEnded():
                self.ended = position
                if event.status is not Status.WAITING:
                    self._stop_all(event.at)
        self.position, self.last_at = position, max(self.last_at, event.at)

    def status(self, node: Node, run: Status) -> Status:
        """A step's own events cannot say that its process died, or its parked run was cancelled."""
        if not node.end:
            is_live = run is Status.RUNNING and node.doing
            return Status.RUNNING if is_live else Status.INTERRUPTED
        if node.end.status is Status.WAITING and run not in (Status.WAITING, Status.RUNNING):
            return Status.CANCELLED
        return node.end.status

    def _start(self, position: int, event: StepStarted) -> None:
        if not (node := self.nodes.get(event.key)):
            parent = self.nodes.get(event.parent)
            node = self.nodes[event.key] = Node(self.history.steps[event.key], parent)
            if event.kind != DECISION:
                (parent.children if parent else self.roots).append(node)
            elif parent:
                parent.decisions.append(node)
        node.started, node.ended = position, 0
        self.unfinished[node.key] = node
        node.mark(event.at, "work")

    def _end(self, position: int, event: StepEnded) -> None:
        node = self.nodes[event.key]
        node.ended = position
        if node.kind == TURN and not node.waited and event.queued >= _SHORTEST_QUEUE_SECONDS:
            # A journal without pauses has only the sum, and a call queues before it is made.
            since, _ = node.marks.pop()
            node.mark(since, "queue")
            node.mark(min(since + event.queued, event.at), "work")
        if event.status is Status.WAITING:
            node.mark(event.at, "peer" if node.kind in (SEND, RECEIVE, READ) else "person")
        else:
            node.mark(event.at, None)
            self.unfinished.pop(node.key, None)

    def _stop_all(self, at: float) -> None:
        """A parked step has waited until now. Any other died with its process."""
        for node in self.unfinished.values():
            node.mark(at if node.end else self.last_at, None)
        self.unfinished.clear()


MAX_RUNS, MAX_STEPS = 8, 50_000
# Few enough to apply in about a millisecond, so that the server's own runs get their turn.
EVENTS_AT_ONCE = 250


@dataclass
class _Kept:
    trace: Trace = field(default_factory=Trace)
    lock: asyncio.Lock = field(default_factory=asyncio.Lock)


class Traces:
    def __init__(self) -> None:
        self._kept: dict[tuple[str, float], _Kept] = {}

    @asynccontextmanager
    async def current(self, store: Store, run: RunRecord) -> AsyncIterator[Trace]:
        """The trace does not change within the block, so another thread may read it."""
        identity = run.id, run.created  # A pruned run's id may be used again.
        kept = self._kept[identity] = self._kept.pop(identity, _Kept())
        async with kept.lock:
            await _catch_up(store, run.id, kept.trace)
            self._forget_the_oldest()
            yield kept.trace

    def _forget_the_oldest(self) -> None:
        while len(self._kept) > 1:
            steps = sum(len(kept.trace.nodes) for kept in self._kept.values())
            if len(self._kept) <= MAX_RUNS and steps <= MAX_STEPS:
                return
            del self._kept[next(iter(self._kept))]


async def _catch_up(store: Store, run_id: str, trace: Trace) -> None:
    while True:
        events = await store.call(store.overview.events, run_id, trace.position, EVENTS_AT_ONCE)
        graphs = {}
        for position, _, event in events:
            trace.apply(position, event)
            if isinstance(event, StepEnded):
                node = trace.nodes[event.key]
                if (node.kind, node.record.start.name) == (DECISION, NEEDS):
                    graphs[position] = node.key
        if graphs:
            values = await store.call(store.overview.step_values, run_id, list(graphs))
            trace.needs |= {graphs[position]: json.loads(text) for position, text in values.items()}
        if len(events) < EVENTS_AT_ONCE:
            return
