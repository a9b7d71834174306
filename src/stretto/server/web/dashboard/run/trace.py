"""A run's history with what a page needs besides: when each step did what, and where values are."""

from stretto.agents.reuse import TURN
from stretto.coordination.messages import RECEIVE, SEND
from stretto.core import Status
from stretto.core.events import (
    Event,
    RunEnded,
    RunStarted,
    StepEnded,
    StepPaused,
    StepResumed,
    StepStarted,
)
from stretto.core.history import DECISION, READ, History
from stretto.server.web.dashboard.run.node import Node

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
