"""Runs a flow for the command line: with a live view, and with a result even if it is stopped."""

import asyncio
import signal
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal, TypeVar

from pydantic import BaseModel, Field

from stretto import (
    Budget,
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
from stretto.cli.live import live_view
from stretto.cli.options import BudgetOptions, ModelOptions
from stretto.cli.terminal import command_line, question_lines, tell
from stretto.coordination.prompting import at_a_terminal
from stretto.core.run import THE_RUN
from stretto.store.database import IN_MEMORY
from stretto.store.store import Store, locate

In = TypeVar("In")
Out = TypeVar("Out")

Format = Literal["text", "json", "markdown"]


class Launch(BaseModel, frozen=True):
    """How a run was started. It is stored with the run, so that `resume` needs only the id."""

    target: str
    folder: Path = Field(default_factory=Path.cwd)
    model: ModelOptions
    budget: BudgetOptions
    reuse: str | None = None


@dataclass
class Invocation:
    """One start or resume of a run."""

    run_id: str
    store: str | None
    launch: Launch

    def __post_init__(self) -> None:
        # Now, because a resume goes on in the folder where the run began.
        place = locate(self.store)
        self.place = place if place == IN_MEMORY else str(Path(place).absolute())

    def execute(
        self, flow: Step[In, Out], value: In, budget: Budget, *, calls_model: bool
    ) -> Result[Out]:
        try:
            return asyncio.run(self._execute(flow, value, budget, calls_model))
        except SystemExit as error:  # Its code would pass for one of ours.
            return asyncio.run(self._exited(f"a step called sys.exit({error.code!r})"))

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
        if any("budget" in problem.reason for problem in result.problems):
            advice += "\nGive it more with --timeout, --max-calls, --max-tokens or --max-cost."
        tell(advice)

    async def _execute(
        self, flow: Step[In, Out], value: In, budget: Budget, calls_model: bool
    ) -> Result[Out]:
        model = self.launch.model.build()
        async with Runtime(store=self.place, model=model, interactive=at_a_terminal()) as runtime:
            await self._refuse_another_launch(runtime._store, flow)
            if calls_model:
                await model.prepare()  # Before the live view, so that a download can be seen.
            note = self.launch.model_dump_json()
            running = asyncio.create_task(
                runtime._launch(flow, value, self.run_id, budget, self.launch.reuse, note)
            )
            for stop in (signal.SIGINT, signal.SIGTERM):
                # On Windows, or outside the main thread.
                with suppress(NotImplementedError, RuntimeError):
                    asyncio.get_running_loop().add_signal_handler(stop, running.cancel)
            try:
                async with live_view(runtime._store, self.run_id, runtime._prompter):
                    return await running
            except asyncio.CancelledError:
                return await self._stopped(runtime._store, "it was interrupted")
            except StoreError as error:
                return await self._stopped(runtime._store, str(error))

    async def _refuse_another_launch(self, store: Store, flow: Step[Any, Any]) -> None:
        try:
            record = await store.run(self.run_id)
        except UsageError:  # A new run.
            return
        if record.launch is None:
            return
        before = Launch.model_validate_json(record.launch)
        if before.target != self.launch.target and record.flow != flow.name:
            raise RunRefused(f"Run {self.run_id} is a run of {before.target}. Choose a new id.")
        # A team makes its agents as it goes, so a resume might never meet one that has answers.
        if before.model.model != self.launch.model.model and record.usage.tokens:
            raise RunRefused(
                f"Run {self.run_id} has answers from the model {before.model.model}. Resume it "
                "with that one, or start a new run."
            )

    async def _exited(self, reason: str) -> Result[Any]:
        async with Store(self.place) as store:
            return await self._stopped(store, reason)

    async def _stopped(self, store: Store, reason: str) -> Result[Any]:
        usage = Usage()
        with suppress(StoreError, UsageError):
            usage = (await store.run(self.run_id)).usage
        return Result(self.run_id, Status.CANCELLED, [Problem(THE_RUN, reason, "cancelled")], usage)
