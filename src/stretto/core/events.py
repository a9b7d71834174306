"""The journal: a run is an ordered list of events, and everything else is read from it."""

import time
from dataclasses import dataclass, field
from typing import Literal, Protocol

from stretto.core.outcome import Failed, Problem, Status, Usage

PauseReason = Literal["queue", "person", "peer"]
TIMED_OUT = "it timed out"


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
    """The keys of finished steps that its failure has shown to be out of date."""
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
        return self.status is Status.CANCELLED or (self.reason or "").startswith(TIMED_OUT)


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
