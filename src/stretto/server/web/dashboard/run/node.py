"""One step as the pages know it."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Literal, NamedTuple

from stretto.agents.reuse import TURN
from stretto.core import Status
from stretto.core.events import StepEnded
from stretto.core.history import DECISION, QUESTION, StepRecord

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
