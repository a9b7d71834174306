"""The live state of one running step, and of the run around it."""

import asyncio
import time
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field
from typing import NoReturn

from stretto.core.budget import Meter
from stretto.core.cutoff import Cutoff
from stretto.core.errors import StoreError, StrettoError, UsageError
from stretto.core.events import Journal
from stretto.core.history import History, StepRecord
from stretto.core.outcome import Problem, Usage
from stretto.core.values import digest

MAX_DEPTH = 100

CURRENT: ContextVar["Scope"] = ContextVar("stretto_scope")


@dataclass(eq=False)
class Run:
    """What all the steps of a run share."""

    id: str
    journal: Journal
    history: History
    """The run as it stood before this start or resume."""
    meter: Meter
    cutoff: Cutoff
    error: StrettoError | None = None
    """What stopped the run through no fault of a step."""
    finished: bool = False
    """Whether the run was ok already, and is only being read back."""

    async def abort(self, error: StrettoError) -> NoReturn:
        self.error = self.error or error
        await _cancel_up_to(self.cutoff, str(error))

    async def commit(self) -> None:
        try:
            await self.journal.commit()
        except StoreError as error:
            await self.abort(error)


@dataclass(slots=True, eq=False)
class Scope:
    """One step while it runs. Scopes form the tree that outcomes and cancellation follow."""

    run: Run
    key: str
    identity: str
    """Like the key, but the same for every attempt of a retry."""
    parent: "Scope | None" = None
    title: str = ""
    past: StepRecord | None = None
    task: asyncio.Task[object] | None = None
    problems: dict[str, tuple[Problem, ...]] = field(default_factory=dict)
    """By the key of the step that brought them, so that a retry can drop an attempt's."""
    usage: Usage | None = None
    time_limit: Cutoff | None = None
    budget_limit: Cutoff | None = None
    cancel_reason: str | None = None
    """Why its children are being cancelled."""
    closed: bool = False
    queued_seconds: float = 0.0
    visited: set[str] = field(default_factory=set)
    depth: int = 0
    prefix: str = ""
    """What its children's titles start with. Unnamed patterns add nothing to it."""
    label: str = ""
    _passed_label: str = ""
    _occurrences: Counter[str] | None = None
    _running: set["Scope"] = field(default_factory=set)
    _queued_children: int = 0
    _in_queue: bool = False
    _queued_since: float | None = None

    def child(
        self, name: str, text: str, *, shown: bool, branch: str | int = "", attempt: int = 0
    ) -> "Scope":
        """The scope of the step `name` on the canonical input `text`."""
        if self.depth >= MAX_DEPTH:
            raise UsageError(f"steps are nested more than {MAX_DEPTH} deep")
        call = digest(name, repr(branch), text)
        if self._occurrences is None:
            self._occurrences = Counter()
        counted = f"{call}/{attempt}"
        occurrence = str(self._occurrences[counted])
        self._occurrences[counted] += 1

        key = digest(self.key, counted, occurrence)
        label = self._passed_label + (f"[{branch}]" if branch and isinstance(branch, str) else "")
        title = f"{self.prefix}{name}{label}"
        self.visited.add(key)
        return Scope(
            self.run,
            key,
            digest(self.identity, call, occurrence),
            self,
            title,
            self.run.history.steps.get(key),
            depth=self.depth + 1,
            prefix=f"{title}/" if shown else self.prefix,
            label=label,
            _passed_label="" if shown else label,
        )

    def lineage(self) -> Iterator["Scope"]:
        """This scope, then its ancestors up to the run's."""
        scope: Scope | None = self
        while scope:
            yield scope
            scope = scope.parent

    @property
    def all_problems(self) -> tuple[Problem, ...]:
        return tuple(problem for group in self.problems.values() for problem in group)

    def report(self, problem: Problem) -> None:
        self.problems[self.key] = (*self.problems.get(self.key, ()), problem)

    def spend(self, usage: Usage) -> None:
        self.usage = (self.usage or Usage()) + usage
        self.run.meter.spent += usage

    async def stop_for_budget(self, reason: str) -> NoReturn:
        """End the nearest `within_budget` step, or else the run."""
        await self.run.meter.settle()
        limits = (scope.budget_limit for scope in self.lineage())
        await _cancel_up_to(next(filter(None, limits), self.run.cutoff), reason)

    def why_cancelled(self) -> str | None:
        for scope in self.lineage():
            for limit in (scope.time_limit, scope.budget_limit):
                if limit and limit.reason:
                    return limit.reason
            if scope.cancel_reason and scope is not self:
                return scope.cancel_reason
        return self.run.cutoff.reason

    def open(self) -> None:
        assert self.parent is not None
        self.task = asyncio.current_task()
        self.parent._running.add(self)
        self.parent._update_queued()

    async def close(self) -> None:
        """Cancel the children that are still running, and wait for them."""
        self.closed = True
        try:
            if tasks := {child.task for child in self._running if child.task}:
                self.cancel_reason = self.cancel_reason or f"{self.title} ended without it"
                for task in tasks:
                    task.cancel()
                await asyncio.wait(tasks)
        finally:
            if self.parent:
                self.parent._running.discard(self)
                self.parent._update_queued()

    @contextmanager
    def queued(self) -> Iterator[None]:
        """Mark a wait for a turn at something shared, which time limits do not count."""
        self._in_queue = True
        self._update_queued()
        try:
            yield
        finally:
            self._in_queue = False
            self._update_queued()

    def _update_queued(self) -> None:
        """A step is queued while it is in a queue itself, or all its running children are."""
        queued = self._in_queue or 0 < self._queued_children == len(self._running)
        if queued == (self._queued_since is not None):
            return
        if self._queued_since is None:
            self._queued_since = time.monotonic()
        else:
            self.queued_seconds += time.monotonic() - self._queued_since
            self._queued_since = None
        if self.time_limit:
            self.time_limit.pause() if queued else self.time_limit.resume()
        if self.parent:
            self.parent._queued_children += 1 if queued else -1
            self.parent._update_queued()


def current_scope() -> Scope:
    try:
        return CURRENT.get()
    except LookupError:
        raise UsageError(
            "Steps and context() work only inside a run. Start one with stretto.run(flow, value), "
            "or in async code with: await runtime.run(flow, value)"
        ) from None


async def _cancel_up_to(cutoff: Cutoff, reason: str) -> NoReturn:
    """Stop by cancellation, which `optional`, `retry` and `except Exception` all let through."""
    cutoff.trip(reason)
    await asyncio.sleep(0)
    raise asyncio.CancelledError
