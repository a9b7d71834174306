"""The one path of a run that a fleet does for the command line: submit it, then follow it."""

import asyncio
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

from pydantic import ValidationError

from stretto import Budget, Problem, Result, RunRefused, Status, Step, StoreError, Usage
from stretto.cli.exit_codes import Exit
from stretto.cli.running.launch import Invocation
from stretto.cli.running.live import live_view
from stretto.cli.signals import on_stop
from stretto.cli.stored.cancel import PATIENCE_SECONDS
from stretto.cli.terminal import command_line, print_json, tell
from stretto.core import Schema, explain
from stretto.core.concurrency import cancel_and_wait
from stretto.core.run import THE_RUN
from stretto.core.scope import Mode
from stretto.documents.run_json import run_fields
from stretto.runtime.order import Order
from stretto.runtime.results import stored_result
from stretto.runtime.submitting import POLL_SECONDS, Submitter, riding_out
from stretto.store.fleet import Submissions
from stretto.store.store import Store

if TYPE_CHECKING:
    from stretto.cluster import Fleet

UNTAKEN_SECONDS = 5


@dataclass(frozen=True)
class Outlet:
    """What a command makes of a run's result."""

    gives: Any
    write: Callable[[Result[Any]], Exit]


@dataclass(frozen=True)
class Handover:
    invocation: Invocation
    fleet: "Fleet"
    team: str
    """The name that the workers know it by."""
    detach: bool

    def conduct(self, flow: Step[Any, Any], value: object, outlet: Outlet) -> Exit:
        """Only the name of `flow` is submitted."""
        invocation, launch = self.invocation, self.invocation.launch
        run_id = invocation.run_id
        budget, mode = launch.budget.build(Budget().calls), Mode(launch.dry_run)
        run = Order(flow, value, run_id, budget, launch.reuse, mode, launch.model_dump_json())
        if not self.detach:
            return outlet.write(asyncio.run(self._submit_and_follow(run, outlet.gives)))
        status, usage = asyncio.run(self._submit_and_leave(run))
        if invocation.format == "json":
            print_json(run_fields(run_id, status, [], usage) | {"queue": self.fleet.queue})
        else:
            print(run_id)
        tell(f"For its result, run: {command_line('wait', run_id, store=invocation.store)}")
        return Exit.YES

    async def _submit_and_follow(self, run: Order[Any, Any], gives: Any) -> Result[Any]:
        async with Store(self.invocation.store) as store:
            await self._submit(store, run)
            return await Follower(self.invocation, store, gives).follow(cancels=True)

    async def _submit_and_leave(self, run: Order[Any, Any]) -> tuple[Status, Usage]:
        async with Store(self.invocation.store) as store:
            await self._submit(store, run)
            record = await store.run(run.run_id)
        return record.status, record.usage

    async def _submit(self, store: Store, run: Order[Any, Any]) -> None:
        from stretto.cluster.line import is_polled

        fleet = self.fleet
        await self.invocation.refuse_another_launch(store)
        launch = self.invocation.launch  # With the limits that the run had before.
        budget, note = launch.budget.build(Budget().calls), launch.model_dump_json()
        run = replace(run, budget=budget, launch=note)
        await run.submit(store, Submitter(store, fleet), self.team)
        tell(f"Submitted to the queue {fleet.queue}. Its workers' own {self.team} and model apply.")
        if not await is_polled(fleet, await store.call(submissions_in(store).identity)):
            tell(
                f"No worker of this store polls the queue {fleet.queue}, so the run waits until "
                "one does. To start one, see: stretto worker --help"
            )


class Follower:
    """Shows a fleet's run until it ends or needs an answer. It needs only the store."""

    def __init__(self, invocation: Invocation, store: Store, gives: Any) -> None:
        self._run_id, self._named_store = invocation.run_id, invocation.store
        self._store, self._submissions, self._gives = store, submissions_in(store), gives

    async def follow(self, *, cancels: bool) -> Result[Any]:
        """`cancels` says whether Ctrl-C and SIGTERM stop the run, or only the wait for it."""
        waiting = asyncio.create_task(riding_out(self._result))
        noticing = asyncio.create_task(self._notice_a_delay())
        try:
            with on_stop(waiting.cancel):
                async with live_view(self._store, self._run_id, None):
                    return await waiting
        except asyncio.CancelledError:
            return await self._interrupted(cancels)
        finally:
            await cancel_and_wait({noticing})

    async def _interrupted(self, cancels: bool) -> Result[Any]:
        run_id, store = self._run_id, self._store
        if cancels:
            with suppress(TimeoutError, StoreError):
                record = await asyncio.wait_for(store.cancel(run_id), PATIENCE_SECONDS)
                if record.status is not Status.CANCELLED:  # It had just ended.
                    return await riding_out(self._result)
                problem = Problem(THE_RUN, "it was interrupted", "cancelled")
                return Result(run_id, Status.CANCELLED, [problem], record.usage)
        command = command_line("cancel", run_id, store=self._named_store)
        tell(f"Run {run_id} is still with the fleet. To stop it, run: {command}")
        raise KeyboardInterrupt

    async def _result(self) -> Result[Any] | None:
        is_down = False
        while True:
            try:
                if await self._store.call(self._submissions.at_rest, [self._run_id]):
                    break
                is_down = False
            except StoreError as error:
                if not is_down:
                    tell(f"{error} Waiting for it to come back.")
                is_down = True
            await asyncio.sleep(POLL_SECONDS)
        return await stored_result(
            self._store, self._submissions, self._run_id, self._gives, self._as_stored
        )

    async def _as_stored(self) -> Result[Any]:
        """The output from its JSON, since the flow's code may not be here."""
        end = await self._store.call(self._submissions.end, self._run_id)
        if not (end and end.value):
            raise RunRefused(f"Run {self._run_id} was resumed while its result was being read.")
        try:
            output = Schema[Any](self._gives).read(end.value)
        except ValidationError as error:
            raise RunRefused(
                f"The result of run {self._run_id} cannot be read: {explain(error)}. Use the same "
                "version of Stretto as the workers."
            ) from None
        return Result(self._run_id, end.status, [], Usage(), _output=output)

    async def _notice_a_delay(self) -> None:
        await asyncio.sleep(UNTAKEN_SECONDS)
        with suppress(StoreError):
            standing = await self._store.call(self._submissions.standing, self._run_id)
            if standing and (await self._store.run(self._run_id)).is_queued:
                tell(
                    f"No worker has taken the run from the queue {standing.submission.queue} yet. "
                    "They are all busy, or none is running."
                )


def submissions_in(store: Store) -> Submissions:
    return Submissions(store.db, store.run_table)
