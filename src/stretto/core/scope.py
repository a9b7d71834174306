"""The live state of one running step."""

import asyncio
import time
from collections.abc import Awaitable, Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field
from itertools import chain, takewhile
from typing import NoReturn, TypeVar

from stretto.core.activity import Activity, Seat
from stretto.core.children import Children
from stretto.core.cutoff import CancelScope
from stretto.core.errors import UsageError
from stretto.core.events import TIMED_OUT
from stretto.core.history import StepRecord
from stretto.core.outcome import Problem, Usage
from stretto.core.pauses import Pauses
from stretto.core.shared import RunState
from stretto.core.values import digest

T = TypeVar("T")

MAX_DEPTH = 100
GRACE_SECONDS, _GRACE_TICK = 2.0, 0.02

CURRENT: ContextVar["Scope"] = ContextVar("stretto_scope")


@dataclass(slots=True, eq=False)
class Scope:
    """One step while it runs. Scopes form the tree that outcomes and cancellation follow."""

    run: RunState
    key: str
    parent: "Scope | None" = None
    title: str = ""
    input: str = ""
    """As canonical JSON."""
    past: StepRecord | None = None
    task: asyncio.Task[object] | None = None
    seats: tuple[Seat, ...] = ()
    is_branch: bool = False
    problems: dict[str, tuple[Problem, ...]] = field(default_factory=dict)
    """By the key of the step that brought them, so that a retry can drop an attempt's."""
    usage: Usage | None = None
    time_limit: CancelScope | None = None
    budget_limit: CancelScope | None = None
    cancel_reason: str | None = None
    closed: bool = False
    queued_seconds: float = 0.0
    retries: tuple[str, ...] = ()
    depth: int = 0
    prefix: str = ""
    """What its children's titles start with. Unnamed patterns add nothing to it."""
    label: str = ""
    variant: str = ""
    name: str = ""
    kind: str = ""
    is_effect: bool = False
    has_returned: bool = False
    wraps: str | None = None
    """For a modifier, the key of the step inside it."""
    _provided: tuple[object, ...] = ()
    _modifier: str = ""
    _caller: "Scope | None" = None
    """Its parent, past any modifiers around it."""
    _call: tuple[str, ...] = ()
    _passed_label: str = ""
    _any_children: Children | None = None
    _activity: Activity = Activity.WORKING
    _own_wait: Activity | None = None
    _pauses: Pauses | None = None
    _activity_since: float = 0.0

    def child(
        self,
        name: str,
        text: str,
        *,
        shown: bool,
        branch: str | int = "",
        attempt: int = 0,
        variant: str = "",
        modifier: str = "",
    ) -> "Scope":
        """The scope of the step `name` on the canonical input `text`."""
        call = digest(name, repr(branch), text)
        counted = f"{call}/{attempt}"
        occurrence, key = self._occurrence(counted, variant)
        label = self._passed_label + (f"[{branch}]" if branch and isinstance(branch, str) else "")
        if (task := asyncio.current_task()) is not self.task:
            self._children.lanes.setdefault(task, key)
        identity: tuple[str, ...] = call, occurrence, variant
        if self.run.history.format == 7:  # There a modifier is a level of the key, like any step.
            modifier, identity = "", identity[:2]
        scope = self._nest(key, name, shown, label, modifier)
        scope.input, scope.variant, scope._caller, scope._call = text, variant, self, identity
        return scope

    def wrapped(self, name: str, *, shown: bool, attempt: int, modifier: str) -> "Scope":
        """The scope of the step inside this modifier, with the key that it would have alone."""
        assert self.wraps is not None
        key = digest(self.wraps, self._modifier, str(attempt)) if attempt else self.wraps
        scope = self._nest(key, name, shown, self._passed_label, modifier)
        scope.input, scope.variant = self.input, self.variant
        scope._caller, scope._call = self._caller, self._call
        return scope

    def _nest(self, key: str, name: str, shown: bool, label: str, modifier: str) -> "Scope":
        if self.depth >= MAX_DEPTH:
            raise UsageError(f"steps are nested more than {MAX_DEPTH} deep")
        key, wraps = (digest(key, modifier), key) if modifier else (key, None)
        title = f"{self.prefix}{name}{label}"
        if past := self.run.history.steps.get(key):
            past.asked_for = True
        return Scope(
            self.run,
            key,
            self,
            title,
            past=past,
            depth=self.depth + 1,
            prefix=f"{title}/" if shown else self.prefix,
            label=label,
            name=name,
            wraps=wraps,
            _modifier=modifier,
            _passed_label="" if shown else label,
        )

    def _occurrence(self, call: str, variant: str) -> tuple[str, str]:
        """The first number of this call, and its key, that no input of another variant has."""
        children = self._children
        while True:
            occurrence = children.count(f"{call}/{variant}")
            key = digest(self.key, call, occurrence)
            past = self.run.history.steps.get(key)
            if key not in children.taken and (not past or past.start.variant in (None, variant)):
                children.taken.add(key)
                return occurrence, key

    @property
    def _children(self) -> Children:
        """Made on first use, because most steps call none."""
        self._any_children = self._any_children or Children()
        return self._any_children

    def lane(self) -> str:
        """Tells this step's tasks apart by their first step, which a resume does not reorder."""
        try:
            task = asyncio.current_task()
        except RuntimeError:
            raise UsageError("only an async step can do this: write it with async def") from None
        lanes = self._children.lanes
        if task is not self.task and task not in lanes:
            lanes[task] = self._children.count("lane")
        return lanes.get(task, "")

    def lineage(self) -> Iterator["Scope"]:
        """This scope, then its ancestors up to the run's."""
        scope: Scope | None = self
        while scope:
            yield scope
            scope = scope.parent

    @contextmanager
    def providing(self, state: T) -> Iterator[T]:
        """Within the block, this step and those inside it find `state` with `enclosing`."""
        self._provided += (state,)
        try:
            yield state
        finally:
            self._provided = tuple(other for other in self._provided if other is not state)

    def enclosing(self, kind: type[T], *, across_runs: bool = False) -> Iterator[T]:
        """What this step and those around it provide, innermost first."""
        scope: Scope | None = self
        while scope:
            yield from (state for state in reversed(scope._provided) if isinstance(state, kind))
            scope = scope.parent or (scope.run.outer if across_runs else None)

    @property
    def identity(self) -> str:
        """Like the key, but the same in every try of a retry, and in a run that reuses this one."""
        if not self._caller:
            return self.run.identity
        identity = digest(self._caller.identity, *self._call)
        return digest(identity, self._modifier) if self._modifier else identity

    @property
    def effect_key(self) -> str:
        """The same after a crash, and new once a resume has voided the step's outcome."""
        return digest(self.key, str(self.past.times_voided if self.past else 0))

    @property
    def all_problems(self) -> tuple[Problem, ...]:
        return tuple(chain.from_iterable(self.problems.values())) if self.problems else ()

    def pass_up(self, problems: tuple[Problem, ...]) -> None:
        if problems and self.parent:
            self.parent.problems[self.key] = problems

    def report(self, problem: Problem) -> None:
        self.problems[self.key] = (*self.problems.get(self.key, ()), problem)

    def spend(self, usage: Usage) -> None:
        self.run.meter.add(usage)
        payer: Scope | None = self
        while payer:  # A nested run's spend is journaled in the outer one too, for its resumes.
            payer.usage, payer = (payer.usage or Usage()) + usage, payer.run.outer

    async def stop_for_budget(self, reason: str) -> NoReturn:
        """End the nearest `within_budget` step, or else the run."""
        owner = next(scope for scope in self.lineage() if scope.budget_limit or not scope.parent)
        with self.queued():
            await self.run.meter.settle()
            # Steps beside this one that have their answers get a moment to finish with them.
            below = takewhile(lambda scope: scope is not owner, self.lineage())
            if any(scope.is_branch or scope.is_adrift for scope in below):
                for _ in range(round(GRACE_SECONDS / _GRACE_TICK)):
                    await asyncio.sleep(_GRACE_TICK)
                    if owner._activity is not Activity.WORKING:
                        break
        await (owner.budget_limit or self.run.cutoff).unwind(reason)

    def why_cancelled(self) -> str | None:
        for scope in self.lineage():
            for limit in (scope.time_limit, scope.budget_limit):
                if limit and limit.reason:
                    return limit.reason
            if scope.cancel_reason:
                return scope.cancel_reason
        return self.run.cutoff.reason

    def __enter__(self) -> None:
        """Count as running, until its outcome is on disk."""
        assert self.parent is not None
        self.task = asyncio.current_task()
        siblings = self.parent._children
        siblings.running.add(self)
        siblings.by_activity[self._activity] += 1
        self.parent._update_activity()

    def __exit__(self, *_: object) -> None:
        assert self.parent is not None
        self.task, siblings = None, self.parent._children
        siblings.running.discard(self)
        siblings.by_activity[self._activity] -= 1
        self.parent._update_activity()

    async def close(self) -> None:
        """Cancel the children that are still running, and wait for them."""
        self.closed = True
        if not (self._any_children and (running := self._any_children.running)):
            return
        reason = self.why_cancelled() or f"{self.title} ended without it"
        for child in running:
            child.cancel_reason = child.cancel_reason or reason
        await cancel_and_wait({child.task for child in running if child.task})

    @contextmanager
    def limited_to(self, seconds: float | None) -> Iterator[None]:
        """Fail the step if the block takes longer, not counting time queued or asking."""
        if seconds is None:
            yield
            return
        self.time_limit = CancelScope(seconds, f"{TIMED_OUT} after {seconds:g} s")
        with self.time_limit:
            yield

    @property
    def is_adrift(self) -> bool:
        """Whether it runs in a task that its parent's own code made."""
        return self.parent is not None and self.task is not self.parent.task and not self.is_branch

    @contextmanager
    def queued(self) -> Iterator[None]:
        """Mark a wait for a turn at something shared, which time limits do not count."""
        with self._waiting(Activity.QUEUED):
            yield

    async def idle(self, activity: Activity, what: str, wait: Callable[[], Awaitable[T]]) -> T:
        """Wait for a person or for another step. `what` names the wait if it is a deadlock."""
        waits = self.run.standstill.waits
        self.run.may_lack_seats = True
        with CancelScope(None, "") as breaker, self._waiting(activity):
            waits[self] = what, breaker
            try:
                outcome = await wait()
                await self.regain_seats()
            finally:
                del waits[self]
        return outcome

    async def regain_seats(self) -> None:
        """Wait until the steps above have back the places that they gave up."""
        for scope in self.lineage():
            for seat in scope.seats:
                await seat.regain()

    @contextmanager
    def _waiting(self, activity: Activity) -> Iterator[None]:
        before = self._own_wait
        self._set_own_wait(activity)
        try:
            yield
        finally:
            self._set_own_wait(before)

    def _set_own_wait(self, wait: Activity | None) -> None:
        self._own_wait = wait
        self._pauses = self._pauses or Pauses(self.run.journal, self.key)
        self._pauses.notice(wait)
        self._update_activity()

    def _update_activity(self) -> None:
        activity = self._own_wait or self._children.activity(has_time_limit=bool(self.time_limit))
        if activity is self._activity:
            return
        before, self._activity = self._activity, activity
        since, self._activity_since = self._activity_since, time.monotonic()
        if before.stops_clocks:
            self.queued_seconds += self._activity_since - since
        if self.time_limit:
            self.time_limit.pause() if activity.stops_clocks else self.time_limit.resume()
        if self.budget_limit:
            self.budget_limit.pause() if activity is Activity.ASKING else self.budget_limit.resume()
        for seat in self.seats:
            seat.notice(activity)
        if self.parent and self in (siblings := self.parent._children).running:
            siblings.by_activity[before] -= 1
            siblings.by_activity[activity] += 1
            self.parent._update_activity()


def current_scope() -> Scope:
    try:
        return CURRENT.get()
    except LookupError:
        raise UsageError(
            "Steps and context() work only inside a run. Start one with stretto.run(flow, value), "
            "or in async code with: await runtime.run(flow, value)"
        ) from None


async def cancel_and_wait(tasks: set[asyncio.Task[T]]) -> None:
    """Returns only when all have ended, even if the caller is cancelled meanwhile."""
    for task in tasks:
        task.cancel()
    interruption = None
    while tasks:
        try:
            _, tasks = await asyncio.wait(tasks)
        except asyncio.CancelledError as error:
            interruption = error
            for task in tasks:  # One that ignored the first request should not ignore Ctrl-C.
                task.cancel()
    if interruption:
        raise interruption
