"""The shadow runs that a runtime has under way, and how they compare with the real steps."""

import asyncio
import contextvars
import json
import logging
import statistics
from collections import defaultdict
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass
from functools import reduce
from operator import add
from typing import Any

from stretto.core import Status, StrettoError, Usage, canonical
from stretto.core.concurrency import cancel_and_wait
from stretto.core.journal import NOTE, History, StepRecord
from stretto.core.modifiers import SHADOW
from stretto.core.scope import ShadowJob
from stretto.core.values import shown
from stretto.store.records import RunRecord
from stretto.store.store import Store

DRAIN_SECONDS = 10.0
MAX_AT_ONCE = 8
MAX_PENDING = 1000

log = logging.getLogger("stretto")


class Shadows:
    def __init__(self, run: Callable[[ShadowJob], Awaitable[object]], drain_seconds: float) -> None:
        self.drain_seconds = drain_seconds
        self.pending: set[asyncio.Task[None]] = set()
        self._run = run
        self._turn = asyncio.Semaphore(MAX_AT_ONCE)

    def start(self, job: ShadowJob) -> None:
        if len(self.pending) >= MAX_PENDING:
            log.warning("The shadow %s is left out: %d are waiting.", job.run_id, MAX_PENDING)
            return
        # An empty context, so that nothing ties it to the step that it shadows.
        task = asyncio.create_task(self._follow(job), context=contextvars.Context())
        self.pending.add(task)
        task.add_done_callback(self.pending.discard)

    async def drain(self) -> None:
        try:
            if self.pending:
                await asyncio.wait(self.pending, timeout=self.drain_seconds)
        finally:
            await cancel_and_wait(set(self.pending))

    async def _follow(self, job: ShadowJob) -> None:
        try:
            async with self._turn:
                await self._run(job)
        except StrettoError as error:
            log.info("The shadow %s did not run: %s", job.run_id, error)


@dataclass(frozen=True)
class Attempt:
    """How one side did on one input."""

    output: Any
    failure: str | None
    seconds: float
    """Without time queued, since a shadow waits for the real calls."""
    usage: Usage


@dataclass(frozen=True)
class Trial:
    run: str
    input: Any
    primary: Attempt
    candidate: Attempt

    @property
    def both_answered(self) -> bool:
        return self.primary.failure is None and self.candidate.failure is None

    @property
    def agrees(self) -> bool:
        return self.both_answered and _alike(self.primary.output, self.candidate.output)


@dataclass(frozen=True)
class Side:
    name: str
    failures: int
    median_seconds: float | None
    usage: Usage

    @classmethod
    def of(cls, name: str, attempts: Sequence[Attempt]) -> "Side":
        seconds = [attempt.seconds for attempt in attempts if attempt.failure is None]
        usage = reduce(add, (attempt.usage for attempt in attempts), Usage())
        median = statistics.median(seconds) if seconds else None
        return cls(name, len(attempts) - len(seconds), median, usage)


@dataclass(frozen=True)
class Comparison:
    primary: Side
    candidate: Side
    trials: int
    unfinished: int
    """Trials where either side was stopped or is still running. No other figure counts them."""
    agreement: float | None
    """The share of equal outputs, where both sides gave one."""
    agreement_by_field: dict[str, float]
    differing: list[Trial]


async def compare_shadows(store: Store, limit: int) -> list[Comparison]:
    """One comparison for each step and candidate, over the newest `limit` shadow runs."""
    by_parent: defaultdict[str, list[RunRecord]] = defaultdict(list)
    for shadow in await store.shadows(limit):
        by_parent[shadow.shadow_of or ""].append(shadow)
    trials: defaultdict[tuple[str, str], list[Trial | None]] = defaultdict(list)
    for parent, shadows in by_parent.items():
        steps = (await store.history(parent)).steps
        for shadow in shadows:
            if step := steps.get(shadow.id.rpartition("~")[2]):
                primary, candidate = _primary(step), _candidate(await store.history(shadow.id))
                given = json.loads(shown(await store.input(shadow.id)))
                trial = Trial(parent, given, primary, candidate) if primary and candidate else None
                trials[step.start.name, shadow.flow].append(trial)
    return [_compare(*names, found) for names, found in trials.items()]


def _compare(primary: str, candidate: str, found: list[Trial | None]) -> Comparison:
    trials = [trial for trial in found if trial]
    answered = [trial for trial in trials if trial.both_answered]
    fields: defaultdict[str, list[bool]] = defaultdict(list)
    for trial in answered:
        ours, theirs = trial.primary.output, trial.candidate.output
        for name in ours | theirs if isinstance(ours, dict) and isinstance(theirs, dict) else ():
            fields[name].append(_alike(ours.get(name), theirs.get(name)))
    return Comparison(
        Side.of(primary, [trial.primary for trial in trials]),
        Side.of(candidate, [trial.candidate for trial in trials]),
        len(trials),
        len(found) - len(trials),
        statistics.fmean(trial.agrees for trial in answered) if answered else None,
        {name: statistics.fmean(alike) for name, alike in fields.items()},
        [trial for trial in trials if not trial.agrees],
    )


def _primary(step: StepRecord) -> Attempt | None:
    notes = (c.output for c in step.children if (c.start.kind, c.start.name) == (NOTE, SHADOW))
    return _attempt(step, next(notes, None), step.end.reason if step.end else None)


def _candidate(history: History) -> Attempt | None:
    if not (history.end and history.roots) or history.end.status is Status.CANCELLED:
        return None
    # The run's last problem, which may be its budget and not a step's failure.
    reason = history.problems[-1].reason if history.problems else None
    return _attempt(history.roots[0], history.end.value, reason, history.end.status)


def _attempt(
    step: StepRecord, output: str | None, reason: str | None, status: Status | None = None
) -> Attempt | None:
    if step.end is None:
        return None
    seconds = max(step.end.at - step.start.at - step.end.queued, 0)
    if (status or step.status) is Status.FAILED:
        return Attempt(None, reason or "it failed", seconds, step.usage)
    return None if output is None else Attempt(json.loads(shown(output)), None, seconds, step.usage)


def _alike(one: object, other: object) -> bool:
    if isinstance(one, str) and isinstance(other, str):
        return one.casefold().split() == other.casefold().split()
    return canonical(one) == canonical(other)
