"""All that passes between a worker and Temporal: references and numbers, never a run's content."""

from dataclasses import dataclass
from typing import Literal

from pydantic import BaseModel

from stretto.cluster.fleet import Fleet


@dataclass(frozen=True)
class WorkflowInput:
    """The input of a workflow, and of each of its activities."""

    run_id: str
    sequence: int


@dataclass(frozen=True)
class Next:
    """What a workflow is to do after an activity."""

    action: Literal["end", "sleep", "again"]
    seconds: float | None = None
    """How long to sleep at most, if there is a limit, or to pause before going again."""
    sequence: int = 0
    """The highest that the store has seen, for the next activity to exceed."""


class Setup(BaseModel, frozen=True):
    """A worker's first line to its poller."""

    fleet: Fleet
    store_id: str
    max_runs: int
    max_calls: int
    grace_seconds: float


@dataclass(frozen=True)
class Begin:
    task: int
    turn: WorkflowInput
    attempt: int
    is_call: bool
    """Whether `turn` names a placed agent's call, not a run."""
    type: Literal["begin"] = "begin"


@dataclass(frozen=True)
class Stop:
    """Temporal has given the task up, or the grace period is over."""

    task: int
    type: Literal["stop"] = "stop"


@dataclass(frozen=True)
class Ready:
    type: Literal["ready"] = "ready"


@dataclass(frozen=True)
class Broken:
    reason: str
    type: Literal["broken"] = "broken"


@dataclass(frozen=True)
class Done:
    task: int
    next: Next
    type: Literal["done"] = "done"


@dataclass(frozen=True)
class Drain:
    type: Literal["drain"] = "drain"


FromPoller = Begin | Stop | Ready | Broken
ToPoller = Done | Drain
