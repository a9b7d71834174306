"""One attempt of a run's activity: a worker starts or resumes the run, until it ends or parks."""

import asyncio
import logging
import time
from collections.abc import Callable, Mapping
from contextlib import AbstractAsyncContextManager, nullcontext, suppress
from dataclasses import dataclass, replace
from typing import Any

from stretto.cluster.client import WORKERS_CHECK
from stretto.cluster.fleet import Fleet
from stretto.cluster.messages import Next, WorkflowInput
from stretto.cluster.submissions import Submission, Submissions, SubmittedRun
from stretto.core import Budget, Problem, RunRefused, Status, StoreError, StrettoError, in_thread
from stretto.core.journal import Event, Journal, RunEnded
from stretto.core.run import CANCELLED_ON_REQUEST, THE_RUN
from stretto.runtime import Runtime, Team
from stretto.store.records import FleetAttempt, Lease, NewRun, Superseded
from stretto.store.runs import UNENDED, RunningAlready

MAX_DEATHS = 5
# Runs that die with one worker meet again on the next. From here on they take turns, so that only
# the one at fault is counted up to the limit.
SUSPECT_DEATHS = 2
PAUSE_SECONDS = 1.0
TURN_SECONDS = 0.5

RemoteCalls = Callable[[Lease, int | None, asyncio.Event], AbstractAsyncContextManager[object]]
"""From a run's lease, its priority, and an event that is set as it is handed to another worker:
the service that makes its placed agents' calls."""

_FLAGS = {
    "seconds": "--timeout",
    "calls": "--max-calls",
    "tokens": "--max-tokens",
    "cost": "--max-cost",
}

log = logging.getLogger("stretto")


class RunAttempts:
    def __init__(
        self,
        fleet: Fleet,
        teams: Mapping[str, Team],
        runtime: Runtime,
        max_budget: Budget,
        remote_calls: RemoteCalls,
    ) -> None:
        self._fleet, self._teams, self._runtime = fleet, teams, runtime
        self._max_budget, self._remote_calls = max_budget, remote_calls
        self._store, self._submissions = runtime.store, Submissions(runtime.store)
        self._one_suspect = asyncio.Lock()

    async def attempt(self, turn: WorkflowInput, number: int) -> Next:
        """Cancelling it leaves the run as a crash would, for the next attempt."""
        store, run_id = self._store, turn.run_id
        try:
            submitted = await store.call(self._submissions.find, run_id)
            if submitted and self._is_ours(submitted) and submitted.is_due:
                # A turn waits outside the worker, whose slot the one before it may need.
                if not await store.call(store.conversations.begin, run_id):
                    return Next("again", TURN_SECONDS, submitted.sequence)
                # Temporal heeds only its current attempt. If that one is refused, the workflow is
                # younger than the run, and has to raise its sequence.
                with suppress(Superseded):
                    await self._claim(submitted, FleetAttempt(turn.sequence, number))
            return self._next(await store.call(self._submissions.settle, run_id, self._fleet.queue))
        except (StoreError, RunningAlready) as error:
            log.warning("Run %s will be tried again. %s", run_id, error)
        except Exception:
            log.exception("Run %s will be tried again.", run_id)
        return Next("again", PAUSE_SECONDS)

    def _is_ours(self, submitted: SubmittedRun) -> bool:
        """A run may have been submitted again, to another queue."""
        submission, fleet = submitted.submission, self._fleet
        return (submission.namespace, submission.queue) == (fleet.namespace, fleet.queue)

    def _next(self, submitted: SubmittedRun | None) -> Next:
        if not (submitted and self._is_ours(submitted) and submitted.status in UNENDED):
            return Next("end", sequence=submitted.sequence if submitted else 0)
        if submitted.is_due:
            pause = PAUSE_SECONDS if submitted.status is Status.RUNNING else None
            return Next("again", pause, submitted.sequence)
        seconds = submitted.deadline and max(submitted.deadline - time.time(), 0.001)
        return Next("sleep", seconds, submitted.sequence)

    async def _claim(self, submitted: SubmittedRun, attempt: FleetAttempt) -> None:
        store = self._store
        run = replace(await store.stored(submitted.run_id), attempt=attempt)
        # Whatever else ends an attempt is its result, so a retry means that a worker was lost.
        deaths = submitted.deaths + 1 if attempt.number > 1 else 0
        async with self._one_suspect if SUSPECT_DEATHS < deaths < MAX_DEATHS else nullcontext():
            if deaths != submitted.deaths:
                await store.call(self._submissions.count_deaths, run.id, attempt, deaths)
            async with store.own(run) as (journal, lease):
                if not lease or (await store.run(run.id)).status not in UNENDED:
                    return  # It was cancelled a moment ago.
                try:
                    problem = _too_many(deaths)
                    if not problem:
                        await self._drive(run, submitted.submission, journal, lease)
                except StoreError:
                    raise
                except Exception as error:  # noqa: BLE001 - another attempt would meet it again
                    problem = _problem(run, error)
                if problem:
                    journal.append(RunEnded(status=Status.FAILED, problems=(problem,)))
                    await journal.commit()
                    log.warning("Run %s has failed: %s", run.id, problem.reason)

    async def _drive(
        self, stored: NewRun, submission: Submission, journal: Journal, lease: Lease
    ) -> None:
        team, handing_over = await in_thread(self._team, stored, submission), asyncio.Event()
        if lease.is_first and stored.spec.version != team.flow.version:
            # Its submitter has another version, but the run begins here.
            await self._store.respecify(stored.id, replace(stored.spec, version=team.flow.version))
        budget = await self._budget(team, stored)
        async with self._remote_calls(lease, submission.priority, handing_over) as remote_model:
            run = await self._runtime.reopen(
                team,
                stored.id,
                accept_changes=submission.accept_changes,
                budget=budget,
                model=team.model,
                ownership=(_UnlessCutOff(journal), lease),
                services=[remote_model],
            )
            try:
                result = await run.result()
            except asyncio.CancelledError:
                handing_over.set()
                run.suspend()
                await run.result()
                raise
        if result.status is Status.CANCELLED and not _is_requested(result.problems):
            raise RuntimeError("its task was cancelled by its own code")

    def _team(self, run: NewRun, submission: Submission) -> Team:
        if not (team := self._teams.get(submission.team)):
            raise RunRefused(
                f"Run {run.id} is for the team {submission.team!r}, but a worker on the queue "
                f"{submission.queue!r} has only: {', '.join(self._teams)}. Start every worker of "
                "that queue with the team, or choose another queue. Then resume the run."
            )
        # The store is shared, so nothing that a run names is loaded.
        return team.restore(run.spec.origin.settings, trusted=False) if run.spec.origin else team

    async def _budget(self, team: Team, run: NewRun) -> Budget:
        """A program's is whole. A command's is the team's own here, under the command's limits."""
        spec, most = run.spec, self._max_budget
        if not spec.origin:
            return spec.budget.within(most)
        for name, asked in spec.limits.items():
            if None not in (asked, limit := getattr(most, name)) and asked > limit:
                raise RunRefused(
                    f"The run asks for {_FLAGS[name]} {asked:g}, but its worker allows {limit:g}. "
                    "Resume it with less, or use another queue."
                )
        value: Any = await self._runtime.input(team, run.id)
        usual = await in_thread(team.budget_for, value, self._runtime.pool.source(team.model))
        return replace(usual, **spec.limits).within(most)


@dataclass(frozen=True)
class _UnlessCutOff:
    """A journal that records a cancellation only if someone asked for one."""

    journal: Journal

    def append(self, event: Event) -> None:
        is_cancellation = isinstance(event, RunEnded) and event.status is Status.CANCELLED
        if not is_cancellation or _is_requested(getattr(event, "problems", ())):
            self.journal.append(event)

    async def commit(self) -> None:
        await self.journal.commit()


def _is_requested(problems: Any) -> bool:
    return any(problem.reason == CANCELLED_ON_REQUEST for problem in problems)


def _too_many(deaths: int) -> Problem | None:
    reason = (
        f"{deaths} workers in a row died or froze while running it. Look for a step that crashes "
        "its process or exhausts its memory, then resume the run."
    )
    return Problem(THE_RUN, reason) if deaths >= MAX_DEATHS else None


def _problem(run: NewRun, error: Exception) -> Problem:
    if isinstance(error, StrettoError):
        return Problem(WORKERS_CHECK, str(error))
    log.error("Run %s cannot go on.", run.id, exc_info=error)
    return Problem(THE_RUN, f"its team raised {error!r}")
