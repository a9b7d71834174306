"""What all the steps of a run share."""

from __future__ import annotations

import asyncio
from collections.abc import Awaitable, Callable
from dataclasses import InitVar, dataclass, field
from typing import TYPE_CHECKING, Any, NoReturn, TypeVar

from stretto.core.budget import Budget, Meter
from stretto.core.cutoff import CancelScope
from stretto.core.effects import Effects
from stretto.core.errors import StoreError, StrettoError
from stretto.core.events import Journal
from stretto.core.history import History
from stretto.core.outcome import Question, Status
from stretto.core.replay import Changes
from stretto.core.standstill import IdleDetector

if TYPE_CHECKING:
    from stretto.core.scope import Scope
    from stretto.core.steps import Step


T = TypeVar("T")


class Services:
    """What a run is lent by the layers above, such as its models. Each is found by its type."""

    def __init__(self, *services: object) -> None:
        self._by_type: dict[object, Any] = {}
        for service in services:
            self.add(service)

    def add(self, service: object) -> None:
        """It takes the place of any other of its type, or of a base type. None adds nothing."""
        if service is not None:
            self._by_type.update(dict.fromkeys(type(service).__mro__, service))

    # Not `type[T]`, for which mypy accepts no abstract class.
    def get(self, kind: Callable[..., T]) -> T | None:
        return self._by_type.get(kind)

    def __getitem__(self, kind: Callable[..., T]) -> T:
        service: T = self._by_type[kind]
        return service


@dataclass(frozen=True)
class ShadowJob:
    parent_id: str
    step_key: str
    candidate: Step[Any, Any]
    value: object
    budget: Budget

    @property
    def run_id(self) -> str:
        return f"{self.parent_id}~{self.step_key}"


@dataclass(frozen=True)
class Mode:
    """How far a run may touch the world."""

    dry_run: bool = False
    shadow_of: str | None = None
    """The id of the real run, if this one is a shadow. A shadow is also a dry run."""
    start_shadow: Callable[[ShadowJob], None] | None = None


@dataclass(eq=False)
class RunState:
    id: str
    journal: Journal
    history: History
    """The run as it stood before this start or resume."""
    meter: Meter
    finished: bool
    """Whether the run was ok already, and is only being read back."""
    mode: Mode
    unattended: InitVar[asyncio.Event | None]
    identity: str
    """What its steps' identities start from."""
    services: Services
    effects: Effects
    changes: Changes | None
    """None where the flow is only walked over another process's results."""
    confirm: Callable[[str], Awaitable[bool]]
    """Puts a question to a person. The runtime gives it, because people are a layer above."""
    outer: Scope | None = None
    """The step that started this run, and pays for it."""
    questions: dict[str, Question] = field(default_factory=dict)
    """Those that are open now, or that were when the run parked."""
    may_lack_seats: bool = False
    """Set once any step may have given up its place under a limit, in order to wait."""
    partial: list[object] | None = None
    """What the outermost batch had finished when the budget stopped the run."""
    halted: Status | None = None
    error: StrettoError | None = None
    """What stopped the run through no fault of a step."""

    def __post_init__(self, unattended: asyncio.Event | None) -> None:
        self.cutoff = CancelScope(self.meter.seconds_left, self.meter.out_of_time)
        self.standstill = IdleDetector(self, unattended)

    def halt(self, status: Status, reason: str) -> None:
        """End the run with `status`, unless it is ending already."""
        if self.cutoff.reason is None:
            self.halted = status
            self.cutoff.trip(reason)

    async def abort(self, error: StrettoError) -> NoReturn:
        self.error, self.halted = self.error or error, Status.CANCELLED
        await self.cutoff.unwind(str(error))

    async def commit(self) -> None:
        try:
            await self.journal.commit()
        except StoreError as error:
            await self.abort(error)
