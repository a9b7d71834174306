"""A run or a step that is under way, as logs and spans describe it."""

from dataclasses import dataclass, field
from typing import Protocol

from stretto.core.journal import RunEnded, StepEnded, StepPaused, StepResumed, StepStarted
from stretto.core.outcome import Status, Usage
from stretto.store.records import NewRun

RUN = "run"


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


def reason_of(event: StepEnded | RunEnded) -> str | None:
    """Why it was not ok. The `reason` of a step that is ok sums up its value, so is left out."""
    if event.status is Status.OK:
        return None
    if isinstance(event, StepEnded):
        return event.reason
    return next((str(problem) for problem in event.problems if problem.kind != "warning"), None)
