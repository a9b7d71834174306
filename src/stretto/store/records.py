"""What goes into a store and comes out of it, besides events."""

import os
import re
from dataclasses import dataclass, field, fields
from pathlib import Path
from typing import Any, NamedTuple

from pydantic import TypeAdapter

from stretto.core import Budget, Problem, RunRefused, Status, Usage
from stretto.core.deps import StoredDeps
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
class RunOrigin:
    """How a command or a server started a run, so that its id alone can continue it."""

    target: str
    """A registered team's name, or a file."""
    folder: str = field(default_factory=os.getcwd)
    settings: dict[str, Any] = field(default_factory=dict)
    delivery: dict[str, Any] = field(default_factory=dict)
    """These two are the team's own."""
    drain_seconds: float | None = None
    served: str | None = None
    """The mark of the servers that are to finish the run."""
    request: str | None = None
    """The digest of the request that started it there."""
    limits: dict[str, Any] = field(default_factory=dict)
    """Those that were set for this run alone, and stand over its servers'."""

    @property
    def is_a_file(self) -> bool:
        return names_a_file(self.target)

    @property
    def address(self) -> str:
        """The same under any spelling of its target's path."""
        if not self.is_a_file or "\0" in self.folder + self.target:
            return self.target
        return os.path.realpath(Path(self.folder, self.target))

    def has_target_of(self, before: "RunOrigin") -> bool:
        """The code may also have moved to another folder."""
        old, new = Path(before.address), Path(self.address)
        is_gone = not os.path.exists(re.sub(r"(?<=\.py):\w*$", "", str(old)))  # noqa: PTH110
        return old == new or (old.name == new.name and is_gone)


def names_a_file(target: str) -> bool:
    return bool(re.search(r"\.(ya?ml$|py(:|$))", target, re.IGNORECASE))


@dataclass(frozen=True, kw_only=True)
class RunSpec:
    """What a run keeps over its resumes, besides its input."""

    budget: Budget = field(default_factory=Budget)
    limits: dict[str, Any] = field(default_factory=dict)
    """Those of its budget's fields that the user set. The rest are its team's."""
    model: dict[str, Any] | None = None
    """None if it uses its runtime's."""
    dry_run: bool = False
    reuse: str | None = None
    identity: str | None = None
    """If it repeats the run that it reuses, that run's. Its effects then have the same keys."""
    origin: RunOrigin | None = None
    """None if a program started it."""
    version: str | None = None
    """Its flow's."""
    format: int = FORMAT
    """The store's when the run began."""
    deps: StoredDeps | None = None
    conversation: str | None = None
    part_of: str | None = None
    """For a nested run or a shadow in a conversation, the run whose history it sees."""
    started_by: str | None = None
    """For a nested run, the `effect_key` of its step."""

    @property
    def deps_digest(self) -> str | None:
        return self.deps.digest if self.deps else None

    @property
    def is_turn(self) -> bool:
        """Whether its input and output are messages of a conversation."""
        return self.conversation is not None and not (self.dry_run or self.part_of)

    def may_read_history_of(self, earlier: "RunSpec") -> bool:
        """A conversation is anyone's until a turn has deps, and from then on that user's."""
        return not earlier.deps or bool(self.deps and self.deps.are_for_same_user(earlier.deps))

    def require_same_job(self, run_id: str, given: "RunSpec") -> None:
        """Refuse to be resumed, or read, for another user or in another conversation."""
        if given.deps_digest not in (None, self.deps_digest):
            raise RunRefused(
                f"Run {run_id} exists with other deps. Choose a new id, or resume it without "
                "deps, and it keeps its own."
            )
        if given.conversation not in (None, self.conversation) and not given.part_of:
            raise RunRefused(f"Run {run_id} exists outside that conversation. Choose a new id.")

    @classmethod
    def of_format_7(cls, launch: dict[str, Any], submission: dict[str, Any]) -> "RunSpec":
        """That format kept these in two columns, as the command line and the fleet wrote them."""
        flags, model = launch.get("budget", {}), dict(launch.get("model", {}))
        names = {
            "timeout": "seconds",
            "max_calls": "calls",
            "max_tokens": "tokens",
            "max_cost": "cost",
        }
        limits = {name: flags[flag] for flag, name in names.items() if flags.get(flag) is not None}
        model |= {name: launch.get(name) for name in ("deadline_seconds", "price")}
        model["name"] = model.pop("model", None)
        own = (origin_field.name for origin_field in fields(RunOrigin))
        return SPEC.validate_python(
            {
                "budget": submission.get("budget", limits),
                "limits": limits,
                "model": model["name"] and {k: v for k, v in model.items() if v is not None},
                "reuse": (submission or launch).get("reuse"),
                "dry_run": (submission or launch).get("dry_run", False),
                "origin": {name: launch[name] for name in own if name in launch} or None,
                "format": 7,
            }
        )


SPEC = TypeAdapter(RunSpec)


@dataclass(frozen=True)
class NewRun:
    id: str
    flow: str
    input: str
    input_digest: str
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
    spec: RunSpec
    shadow_of: str | None
    preview: str
    """One short line of its input. Empty for a shadow, and for an input with nothing to show."""
    is_queued: bool = False
    """Whether it waits for one of a fleet's workers. Its status is then running."""

    @property
    def has_output(self) -> bool:
        return self.status in (Status.OK, Status.DEGRADED)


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
