"""What a runtime is asked to run."""

from collections.abc import Awaitable, Callable
from dataclasses import dataclass, field
from typing import Any, Generic, TypeVar

from pydantic import ValidationError

from stretto.core import Budget, Result, Step, UsageError
from stretto.core.run import Sitting, drive
from stretto.core.shared import Mode
from stretto.core.steps import require_step
from stretto.core.values import canonical, digest, explain, schema_of, variant
from stretto.runtime.ids import require_run_id
from stretto.runtime.submitting import Workers
from stretto.store.fleet import Submission
from stretto.store.records import NewRun

In = TypeVar("In")
Out = TypeVar("Out")

Driver = Callable[[Step[In, Out], In, Sitting], Awaitable[Result[Out]]]


@dataclass(frozen=True)
class Order(Generic[In, Out]):
    """One start or resume of a run, as it was asked for."""

    flow: Step[In, Out]
    value: In
    run_id: str
    budget: Budget
    reuse: str | None = None
    mode: Mode = field(default_factory=Mode)
    launch: str | None = None
    """The command line's note of how to resume the run."""
    driver: Driver[In, Out] = field(default=drive)
    """A server's puts the run in a queue first."""
    stored: NewRun | None = None
    """For a worker: the run as it was submitted, with the attempt that takes it."""

    def new_run(self) -> NewRun:
        if self.stored:
            return self.stored
        key = f"{digest(canonical(self.value))}:{variant(self.value)}"
        try:
            text = schema_of(self.flow.takes).dump(self.value)
        except ValidationError as error:
            raise UsageError(f"The run's input cannot be stored: {explain(error)}.") from None
        return NewRun(self.run_id, self.flow.name, text, key, self.launch, self.mode.shadow_of)

    def submission(self, fleet: Workers, team: str | None) -> Submission:
        return Submission(
            team=team or self.flow.name,
            namespace=fleet.namespace,
            queue=fleet.queue,
            priority=fleet.priority,
            budget=self.budget,
            reuse=self.reuse,
            dry_run=self.mode.dry_run,
        )


def require_runnable(flow: Step[Any, Any], run_id: str, budget: Budget | None) -> None:
    require_step(flow)
    require_run_id(run_id)
    if not isinstance(budget, Budget | None):
        raise UsageError("Give the budget as Budget(seconds=, calls=, tokens=, cost=).")
