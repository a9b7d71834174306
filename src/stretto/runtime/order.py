"""What a runtime is asked to run."""

from collections.abc import Awaitable, Callable
from dataclasses import dataclass, field, replace
from typing import Any, Generic, TypeVar

from pydantic import ValidationError

from stretto.core import Budget, Result, RunRefused, Step, UsageError
from stretto.core.run import Attempt, drive
from stretto.core.scope import Mode, Scope
from stretto.core.steps import require_step
from stretto.core.values import canonical, digest, explain, schema_of, variant
from stretto.runtime.ids import require_run_id
from stretto.runtime.submitting import Submitter
from stretto.store.fleet import Submission
from stretto.store.records import NewRun, RunSpec
from stretto.store.store import Store

In = TypeVar("In")
Out = TypeVar("Out")

Driver = Callable[[Step[In, Out], In, Attempt], Awaitable[Result[Out]]]


@dataclass(frozen=True)
class Order(Generic[In, Out]):
    """One start or resume of a run, as it was asked for."""

    flow: Step[In, Out]
    value: In
    run_id: str
    budget: Budget | None
    """None keeps the stored one."""
    reuse: str | None = None
    mode: Mode = field(default_factory=Mode)
    launch: str | None = None
    """The command line's note of how to resume the run."""
    driver: Driver[In, Out] = field(default=drive)
    """A server's puts the run in a queue first."""
    stored: NewRun | None = None
    """For a resume: the run as it is stored, with the worker's attempt that takes it."""
    accept_changes: bool = False
    outer: Scope | None = None
    """The step in which the run was started."""

    def spec_over(self, stored: RunSpec) -> RunSpec:
        """What a resume leaves unsaid stays as it is stored."""
        if stored.dry_run != self.mode.dry_run:
            raise RunRefused(
                f"Run {self.run_id} is {'a' if stored.dry_run else 'not a'} dry run, and stays so. "
                f"Start a new run that keeps its model answers: --reuse {self.run_id} (in Python, "
                f"reuse={self.run_id!r})."
            )
        budget, reuse = self.budget or stored.budget, self.reuse or stored.reuse
        return replace(stored, budget=budget, reuse=reuse)

    async def specified(self, store: Store) -> NewRun:
        """The run, with the spec that it has if it is new."""
        if self.stored:
            return self.stored
        run, identity = self.new_run(), None
        earlier = await store.stored(self.reuse) if self.reuse else None
        if earlier and earlier.input_digest == run.input_digest:
            identity = earlier.spec.identity or digest(earlier.id)
        budget = self.budget or (self.outer.run.meter.budget if self.outer else Budget())
        spec = RunSpec(
            budget=budget, dry_run=self.mode.dry_run, reuse=self.reuse, identity=identity
        )
        return replace(run, spec=spec)

    def new_run(self) -> NewRun:
        key = f"{digest(canonical(self.value))}:{variant(self.value)}"
        try:
            text = schema_of(self.flow.takes).dump(self.value)
        except ValidationError as error:
            raise UsageError(f"The run's input cannot be stored: {explain(error)}.") from None
        return NewRun(self.run_id, self.flow.name, text, key, self.launch, self.mode.shadow_of)

    async def submit(self, store: Store, submitter: Submitter, team: str | None) -> None:
        """`team` is the name that the workers know the flow by, if that is not its own."""
        run, fleet = await self.specified(store), submitter.fleet
        try:
            stored = await store.spec(run.id)
        except UsageError:  # It is new.
            stored = run.spec
        spec = self.spec_over(stored)
        submission = Submission(
            team=team or self.flow.name,
            namespace=fleet.namespace,
            queue=fleet.queue,
            priority=fleet.priority,
            budget=spec.budget,
            reuse=spec.reuse,
            dry_run=spec.dry_run,
            accept_changes=self.accept_changes,
        )
        await submitter.submit(replace(run, spec=spec), submission)


def require_runnable(flow: Step[Any, Any], run_id: str, budget: Budget | None) -> None:
    require_step(flow)
    require_run_id(run_id)
    if not isinstance(budget, Budget | None):
        raise UsageError("Give the budget as Budget(seconds=, calls=, tokens=, cost=).")
