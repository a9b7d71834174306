"""`stretto wait`, and the same for `resume` and `answer`.

A fleet's store is shared. So nothing here imports, writes or posts to what a stored run names.
"""

import asyncio
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Annotated, Any

from pydantic import ValidationError

from stretto import Result, UsageError
from stretto.cli.continuing.formats import require_format
from stretto.cli.contract import conducting as contract
from stretto.cli.exit_codes import Exit
from stretto.cli.flags import (
    FORMAT,
    ExitZeroOption,
    Format,
    RunArgument,
    SarifOption,
    StoreOption,
)
from stretto.cli.options import BudgetOptions, ModelOptions
from stretto.cli.own_teams import run
from stretto.cli.review import command as review
from stretto.cli.running.handover import Follower, Outlet, submissions_in
from stretto.cli.running.launch import Invocation, Launch
from stretto.cli.terminal import command_line, tell
from stretto.core import Schema
from stretto.store.fleet import Submission
from stretto.store.records import NewRun
from stretto.store.store import Store
from stretto.teams import contract as contract_team
from stretto.teams import review as review_team


def wait(
    run: RunArgument,
    /,
    *,
    format: Annotated[Format, FORMAT] = "text",
    exit_zero: ExitZeroOption = False,
    sarif: SarifOption = None,
    store: StoreOption = None,
) -> Exit:
    """Follow a fleet's run, then write its result and exit as its own command would.

    It changes nothing: no failed step is retried, and Ctrl-C leaves the run going.
    """
    if not (found := FleetRun.find(run, store)):
        command = command_line("show", run, store=store)
        raise UsageError(f"Run {run} is not a fleet's. To see how it stands, run: {command}")
    return found.conclude(format, exit_zero, sarif)


@dataclass(frozen=True)
class FleetRun:
    store: str | None
    stored: NewRun
    submission: Submission

    @staticmethod
    def find(run_id: str, store: str | None) -> "FleetRun | None":
        """None if no fleet has the run."""
        return asyncio.run(_find(run_id, store))

    def conclude(
        self,
        format: Format,
        exit_zero: bool = False,
        sarif: Path | None = None,
        resume_with: BudgetOptions | None = None,
        accept_changes: bool = False,
    ) -> Exit:
        launch = self._launch()
        kept = {key: value for key, value in launch.delivery.items() if key == "fail_on"}
        require_format(self.stored.id, launch.target, format, sarif)
        here = launch.model_copy(update={"delivery": kept})
        invocation = Invocation(self.stored.id, self.store, here, format, accept_changes)
        outlet = self._outlet(invocation, exit_zero, sarif)
        if any(map(launch.delivery.get, ("pull", "html", "redline"))):
            tell(
                "The run's files are not written here, and nothing is posted. For those, repeat "
                f"its command with --id {self.stored.id}."
            )
        return outlet.write(asyncio.run(self._follow(invocation, outlet.gives, resume_with)))

    def _launch(self) -> Launch:
        if self.stored.launch is None:  # A program submitted it.
            target = f"the team {self.submission.team}"
            return Launch(target=target, model=ModelOptions(), budget=BudgetOptions())
        try:
            return Launch.model_validate_json(self.stored.launch)
        except ValidationError:
            raise UsageError(f"The note of how run {self.stored.id} began is damaged.") from None

    def _outlet(self, invocation: Invocation, exit_zero: bool, sarif: Path | None) -> Outlet:
        target, text = invocation.launch.target, self.stored.input
        if target == contract.TARGET:
            matter = Schema[contract_team.Matter](contract_team.Matter).read(text)
            write = partial(contract.conclude, invocation, matter, exit_zero, None)
            return Outlet(contract_team.Report, write)
        if target == review.TARGET:
            change = Schema[review_team.Change](review_team.Change).read(text)
            write = partial(review.conclude, invocation, change, exit_zero, sarif)
            return Outlet(review_team.Report, write)
        return Outlet(object, partial(run.conclude, invocation))

    async def _follow(
        self, invocation: Invocation, gives: Any, resume_with: BudgetOptions | None
    ) -> Result[Any]:
        async with Store(self.store, create=False) as store:
            if resume_with:
                # Temporal need not be told: every worker looks for such runs in the store.
                run, submission = self._resumed(resume_with)
                submission = replace(submission, accept_changes=invocation.accept_changes)
                await store.call(submissions_in(store).submit, run, submission)
            return await Follower(invocation, store, gives).follow(cancels=bool(resume_with))

    def _resumed(self, flags: BudgetOptions) -> tuple[NewRun, Submission]:
        """With the limits that it had, except its timeout and those that `flags` give."""
        budget, note = flags.over(replace(self.submission.budget, seconds=None)), None
        if self.stored.launch:
            launch = self._launch()
            options = launch.budget.resumed_with(flags)
            note = launch.model_copy(update={"budget": options}).model_dump_json()
        return replace(self.stored, launch=note), replace(self.submission, budget=budget)


async def _find(run_id: str, place: str | None) -> FleetRun | None:
    async with Store(place, create=False) as store:
        await store.run(run_id)
        submissions = submissions_in(store)
        if not (standing := await store.call(submissions.standing, run_id)):
            return None
        return FleetRun(place, await store.call(submissions.stored, run_id), standing.submission)
