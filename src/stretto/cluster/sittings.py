"""One attempt of a run's activity: start or resume the run, until it ends or parks."""

import asyncio
import logging
import time
from collections.abc import Mapping
from contextlib import nullcontext, suppress
from dataclasses import dataclass, replace
from typing import Any

from pydantic import ValidationError

from stretto.cluster.fleet import Fleet
from stretto.cluster.messages import Next, Turn
from stretto.cluster.remote_courier import calls_of_attempt
from stretto.cluster.team import WorkerTeam
from stretto.core import (
    Budget,
    Problem,
    Result,
    RunRefused,
    Schema,
    Status,
    Step,
    StoreError,
    StrettoError,
    UsageError,
    explain,
)
from stretto.core.concurrency import cancel_and_wait, in_thread
from stretto.core.journal import Event, Journal, RunEnded
from stretto.core.run import THE_RUN, Attempt, drive
from stretto.core.scope import Mode
from stretto.models.protocol import ModelSource
from stretto.runtime.order import Order
from stretto.runtime.results import WORKERS_CHECK
from stretto.runtime.runtime import Runtime
from stretto.store.fleet import Standing, Submission
from stretto.store.records import FleetAttempt, NewRun, Superseded
from stretto.store.runs import UNENDED, RunningAlready

MAX_DEATHS = 5
# Runs that die with one worker meet again on the next. From here on they take turns, so that only
# the one at fault is counted up to the limit.
SUSPECT_DEATHS = 2
PAUSE_SECONDS = 1.0

log = logging.getLogger("stretto")


class Sittings:
    def __init__(
        self,
        fleet: Fleet,
        teams: Mapping[str, WorkerTeam],
        runtimes: Mapping[str | ModelSource | None, Runtime],
    ) -> None:
        self._fleet, self._teams, self._runtimes = fleet, teams, runtimes
        runtime = next(iter(runtimes.values()))
        self._store, self._submissions = runtime._store, runtime._submissions
        self._one_suspect = asyncio.Lock()

    async def sit(self, turn: Turn, number: int) -> Next:
        """Cancelling it leaves the run as a crash would, for the next attempt."""
        store, run_id = self._store, turn.run_id
        try:
            standing = await store.call(self._submissions.standing, run_id)
            if standing and self._is_ours(standing) and standing.is_due:
                # Temporal heeds only its current attempt. If that one is refused, the workflow is
                # younger than the run, and has to raise its sequence.
                with suppress(Superseded):
                    await self._attempt(standing, FleetAttempt(turn.sequence, number))
            return self._next(await store.call(self._submissions.settle, run_id, self._fleet.queue))
        except (StoreError, RunningAlready) as error:
            log.warning("Run %s will be tried again. %s", run_id, error)
        except Exception:
            log.exception("Run %s will be tried again.", run_id)
        return Next("again", PAUSE_SECONDS)

    def _is_ours(self, standing: Standing) -> bool:
        """A run may have been submitted again, to another queue."""
        submission, fleet = standing.submission, self._fleet
        return (submission.namespace, submission.queue) == (fleet.namespace, fleet.queue)

    def _next(self, standing: Standing | None) -> Next:
        if not (standing and self._is_ours(standing) and standing.status in UNENDED):
            return Next("end", sequence=standing.sequence if standing else 0)
        if standing.is_due:
            pause = PAUSE_SECONDS if standing.status is Status.RUNNING else None
            return Next("again", pause, standing.sequence)
        seconds = standing.deadline and max(standing.deadline - time.time(), 0.001)
        return Next("sleep", seconds, standing.sequence)

    async def _attempt(self, standing: Standing, attempt: FleetAttempt) -> None:
        store, submissions = self._store, self._submissions
        run = replace(await store.call(submissions.stored, standing.run_id), attempt=attempt)
        # Whatever else ends an attempt is its result, so a retry means that a worker was lost.
        deaths = standing.deaths + 1 if attempt.number > 1 else 0
        if deaths >= MAX_DEATHS:
            reason = (
                f"{deaths} workers in a row died or froze while running it. Look for a step that "
                "crashes its process or exhausts its memory, then resume the run."
            )
            return await self._fail(run, Problem(THE_RUN, reason))
        async with self._one_suspect if deaths > SUSPECT_DEATHS else nullcontext():
            if deaths != standing.deaths:
                await store.call(submissions.count_deaths, run.id, attempt, deaths)
            try:
                await self._drive(run, standing.submission)
            except (StoreError, RunningAlready, Superseded):
                raise
            except Exception as error:  # noqa: BLE001 - another attempt would meet it again
                await self._fail(run, _problem(run, error))

    def _team(self, run: NewRun, submission: Submission) -> WorkerTeam:
        if team := self._teams.get(submission.team):
            return team
        raise RunRefused(
            f"Run {run.id} is for the team {submission.team!r}, but a worker on the queue "
            f"{submission.queue!r} has only: {', '.join(self._teams)}. Start every worker of "
            "that queue with the team, or choose another queue. Then resume the run."
        )

    async def _drive(self, run: NewRun, submission: Submission) -> None:
        team = self._team(run, submission)
        runtime, stopping = self._runtimes[team.model], asyncio.Event()
        flow, value, budget = await in_thread(_prepare, team, run, submission.budget)

        async def driver(flow: Step[Any, Any], value: Any, sitting: Attempt) -> Result[Any]:
            end = sitting.history.end
            if end and end.status not in UNENDED:  # It was cancelled a moment ago.
                return Result(run.id, end.status, list(end.problems), sitting.history.usage)
            journal = _Resumable(sitting.journal, sitting.cancelled, stopping)
            async with calls_of_attempt(sitting.services, submission.priority, stopping):
                try:
                    return await drive(flow, value, replace(sitting, journal=journal))
                except (Exception, asyncio.CancelledError) as error:
                    if isinstance(error, StoreError) or stopping.is_set():
                        raise
                    # Here, because an attempt can claim its run only once.
                    await _end_failed(sitting.journal, run, problem := _problem(run, error))
                    return Result(run.id, Status.FAILED, [problem], sitting.history.usage)

        dry_run, reuse = submission.dry_run, await self._unless_pruned(submission.reuse)
        mode = Mode(dry_run, start_shadow=None if dry_run else runtime._shadows.start)
        order = Order(flow, value, run.id, budget, reuse, mode, None, driver, run)
        order = replace(order, accept_changes=submission.accept_changes)
        sitting = asyncio.create_task(runtime._sit(order))
        try:
            with runtime._pool.in_real_use():
                await asyncio.wait([sitting])
        finally:
            stopping.set()
            await cancel_and_wait({sitting})
        sitting.result()

    async def _unless_pruned(self, run_id: str | None) -> str | None:
        with suppress(UsageError):  # Its answers are then paid for again.
            return run_id and (await self._store.run(run_id)).id
        return None

    async def _fail(self, run: NewRun, problem: Problem) -> None:
        async with self._store.own(run) as (journal, _):
            if (await self._store.run(run.id)).status in UNENDED:
                await _end_failed(journal, run, problem)


async def _end_failed(journal: Journal, run: NewRun, problem: Problem) -> None:
    journal.append(RunEnded(status=Status.FAILED, problems=(problem,)))
    await journal.commit()
    log.warning("Run %s has failed: %s", run.id, problem.reason)


def _problem(run: NewRun, error: BaseException) -> Problem:
    if isinstance(error, StrettoError):
        return Problem(WORKERS_CHECK, str(error))
    log.error("Run %s cannot go on.", run.id, exc_info=error)
    return Problem(THE_RUN, f"its team raised {error!r}")


def _prepare(team: WorkerTeam, run: NewRun, budget: Budget) -> tuple[Step[Any, Any], Any, Budget]:
    flow = team.build(run.launch)
    try:
        value = Schema[Any](flow.takes).read(run.input)
    except ValidationError as error:
        unfit = f"The input of run {run.id} does not fit {team.name}"
        raise RunRefused(f"{unfit}: {explain(error)}.") from None
    return flow, value, team.budget(run.launch, value, budget) if team.budget else budget


@dataclass(frozen=True)
class _Resumable:
    """A journal that records a cancellation only if someone asked for one."""

    journal: Journal
    cancelled: asyncio.Future[None]
    stopping: asyncio.Event

    def append(self, event: Event) -> None:
        is_cut_off = isinstance(event, RunEnded) and event.status is Status.CANCELLED
        if self.cancelled.done() or not (is_cut_off or self.stopping.is_set()):
            self.journal.append(event)

    async def commit(self) -> None:
        await self.journal.commit()
