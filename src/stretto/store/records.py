"""What goes into a store and comes out of it, besides events."""

from dataclasses import dataclass, field
from typing import NamedTuple

from stretto.core import Budget, Problem, RunRefused, Status, Usage
from stretto.core.journal import FORMAT, Event


@dataclass(frozen=True, order=True)
class FleetAttempt:
    """Temporal's count of a run's activities, and of the tries of one.

    A higher one takes the run even from a live owner. Any other is refused, and evicts nobody.
    """

    sequence: int
    number: int


class Superseded(RunRefused):
    """This attempt, or a later one, has claimed the run before."""


@dataclass(frozen=True, kw_only=True)
class RunSpec:
    """What a run keeps over its resumes, besides its input."""

    budget: Budget = field(default_factory=Budget)
    dry_run: bool = False
    reuse: str | None = None
    identity: str | None = None
    """If it repeats the run that it reuses, that run's. Its effects then have the same keys."""
    format: int = FORMAT
    """The store's when the run began."""


@dataclass(frozen=True)
class NewRun:
    id: str
    flow: str
    input: str
    input_digest: str
    launch: str | None
    shadow_of: str | None = None
    attempt: FleetAttempt | None = None
    spec: RunSpec = field(default_factory=RunSpec)


@dataclass(frozen=True)
class RunRecord:
    id: str
    flow: str
    status: Status
    created: float
    updated: float
    usage: Usage
    problems: tuple[Problem, ...]
    launch: str | None
    shadow_of: str | None
    preview: str
    """One short line of its input. Empty for a shadow, and for an input with nothing to show."""
    is_queued: bool = False
    """Whether it waits for one of a fleet's workers. Its status is then running."""


class Lease(NamedTuple):
    """The right to write to a run. Each new owner raises the fence, which voids older leases."""

    run_id: str
    number: int
    fence: int

    @property
    def is_first(self) -> bool:
        """Whether nobody has written to the run before."""
        return self.fence == 1


Writes = dict[Lease, list[Event]]
