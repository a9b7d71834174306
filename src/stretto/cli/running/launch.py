"""Runs a flow for the command line: with a live view, and with a result even if it is stopped."""

import asyncio
from collections.abc import Iterator
from contextlib import AsyncExitStack, contextmanager, suppress
from dataclasses import dataclass, fields, replace
from pathlib import Path
from typing import Any, TypeVar

from pydantic import BaseModel, Field

from stretto import (
    Budget,
    Model,
    Problem,
    Result,
    RunRefused,
    Runtime,
    Status,
    Step,
    StoreError,
    Usage,
    UsageError,
)
from stretto.cli.flags import (
    Format,
)
from stretto.cli.options import BudgetOptions, ModelOptions
from stretto.cli.prints import users_prints
from stretto.cli.running.live import live_view
from stretto.cli.signals import on_stop
from stretto.cli.terminal import command_line, question_lines, tell
from stretto.coordination.answers import at_a_terminal
from stretto.core.run import THE_RUN
from stretto.runtime.shadows import DRAIN_SECONDS
from stretto.store.location import IN_MEMORY, in_full, shown
from stretto.store.store import Store

In = TypeVar("In")
Out = TypeVar("Out")


class Launch(BaseModel, frozen=True):
    """How a run was started. It is stored with the run, so that `resume` needs only the id."""

    target: str
    folder: Path = Field(default_factory=Path.cwd)
    model: ModelOptions
    """Empty for a fleet's run, whose workers choose."""
    deadline_seconds: float | None = None
    price: tuple[float, float] | None = None
    """These two are the model's. No flag gives them, but a team file can."""
    budget: BudgetOptions
    reuse: str | None = None
    dry_run: bool = False
    drain_seconds: float = DRAIN_SECONDS
    settings: dict[str, Any] = {}
    """What the project's `stretto.yaml` said of a built-in team."""
    delivery: dict[str, Any] = {}
    """What becomes of a built-in team's report."""

    def has_target_of(self, before: "Launch") -> bool:
        """Under any spelling of its path. The code may also have moved to another folder."""
        old, new = (Path(each.folder, each.target).resolve() for each in (before, self))
        is_gone = not Path(str(old).removesuffix(f":{old.name.rpartition(':')[2]}")).exists()
        return old == new or (old.name == new.name and is_gone)

    def build_model(self) -> Model:
        return replace(self.model.build(), deadline_seconds=self.deadline_seconds, price=self.price)


def options_of(model: Model) -> ModelOptions:
    """The flags that choose this model, so that a resume makes the same choice."""
    names = (field.name for field in fields(ModelOptions) if field.name != "model")
    return ModelOptions(model=model.name, **{name: getattr(model, name) for name in names})


@dataclass
class Invocation:
    """One start or resume of a run."""

    run_id: str
    store: str | None
    launch: Launch
    format: Format
    accept_changes: bool = False

    def __post_init__(self) -> None:
        # Now, because a resume goes on in the folder where the run began.
        self.address = in_full(self.store)
        self.place = shown(self.address)

    @contextmanager
    def execute(
        self, flow: Step[In, Out], value: In, budget: Budget, *, calls_model: bool
    ) -> Iterator[Result[Out]]:
        """Gives the result at once. The run's shadows are waited for when the block ends."""
        model, drain = self.launch.build_model(), self.launch.drain_seconds
        runtime = Runtime(
            store=self.address, model=model, interactive=at_a_terminal(), drain_seconds=drain
        )
        with asyncio.Runner() as runner:
            closing = AsyncExitStack()
            runner.run(closing.enter_async_context(runtime))
            try:
                with users_prints(self.format):
                    runner.run(self.refuse_another_launch(runtime._store))
                    # The runtime checks this too, but only once the model has been loaded.
                    if self.launch.reuse:
                        runner.run(runtime._store.run(self.launch.reuse))
                    if calls_model:  # Before the live view, so that a download shows.
                        runner.run(model.prepare())
                    result = runner.run(self._execute(runtime, flow, value, budget))
                yield result
                if runtime._shadows.pending and result.status is not Status.CANCELLED:
                    tell(f"Waiting up to {drain:g} s for the shadows. To allow more, use --drain.")
                else:
                    runtime._drain_seconds = 0
            finally:
                with users_prints(self.format):
                    runner.run(closing.aclose())

    def advise(self, result: Result[Any]) -> None:
        """Say how to continue a run that did not end ok."""
        if result.status is Status.OK:
            return
        if self.place == IN_MEMORY:
            tell("The run cannot be continued, because its store was in memory.")
            return
        if result.status is Status.WAITING:
            for question in result.questions:
                tell(question_lines(question, self.run_id, self.store))
            return
        command = command_line("resume", self.run_id, store=self.store)
        advice = f"To retry only what is missing, run: {command}"
        if any("price is unknown" in problem.reason for problem in result.problems):
            # A resume keeps both the budget and the model, so it would stop again.
            advice = (
                "Start a new run with --max-tokens in place of a cost budget, or with the model's "
                f"price in a team file. To keep the answers so far, add: --reuse {self.run_id}"
            )
        elif any("budget" in problem.reason for problem in result.problems):
            advice += "\nGive it more with --timeout, --max-calls, --max-tokens or --max-cost."
        tell(advice)

    async def _execute(
        self, runtime: Runtime, flow: Step[In, Out], value: In, budget: Budget
    ) -> Result[Out]:
        launch, note = self.launch, self.launch.model_dump_json()
        running = asyncio.create_task(
            runtime._launch(
                *(flow, value, self.run_id, launch.budget.over(budget), launch.reuse, note),
                dry_run=launch.dry_run,
                accept_changes=self.accept_changes,
            )
        )
        try:
            with on_stop(running.cancel):
                async with live_view(runtime._store, self.run_id, runtime._prompter):
                    return await running
        except asyncio.CancelledError:
            return await self._stopped(runtime._store, "it was interrupted")
        except StoreError as error:
            return await self._stopped(runtime._store, str(error))

    async def refuse_another_launch(self, store: Store) -> None:
        try:
            record = await store.run(self.run_id)
        except UsageError:  # A new run.
            return
        if record.launch is None:
            return
        before = Launch.model_validate_json(record.launch)
        budget = before.budget.resumed_with(self.launch.budget)
        self.launch = self.launch.model_copy(update={"budget": budget})
        if self.accept_changes:
            return
        if not self.launch.has_target_of(before):
            raise RunRefused(f"Run {self.run_id} is a run of {before.target}. Choose a new id.")
        if before.settings != self.launch.settings:
            raise RunRefused(
                f"Run {self.run_id} was started with other settings. Continue it with: "
                f"{command_line('resume', self.run_id, store=self.store)}"
            )
        # A team makes its agents as it goes, so a resume might never meet one that has answers.
        if before.model.model != self.launch.model.model and await self._has_answers(store):
            source = f"the model {before.model.model}" if before.model.model else "a fleet's model"
            raise RunRefused(
                f"Run {self.run_id} has answers from {source}. Resume it with that one, or "
                "with --accept-changes."
            )

    async def _has_answers(self, store: Store) -> bool:
        """Its usage does not tell, as a call that timed out has tokens too."""
        steps = (await store.history(self.run_id)).steps.values()
        return any(step.start.model and step.succeeded for step in steps)

    async def _stopped(self, store: Store, reason: str) -> Result[Any]:
        usage = Usage()
        with suppress(StoreError, UsageError):
            usage = (await store.run(self.run_id)).usage
        return Result(self.run_id, Status.CANCELLED, [Problem(THE_RUN, reason, "cancelled")], usage)
