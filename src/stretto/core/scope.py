"""The live state of a run: a tree of scopes, one for each running step, over one `RunState`.

Each scope has an `Activity`, which follows from its own wait or else from its children's. A change
of activity travels up the tree. On the way it pauses time limits and frees the permits of idle
steps. At the root, the `IdleDetector` acts if no step can make progress.
"""

from __future__ import annotations

import asyncio
import time
from collections.abc import Awaitable, Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from contextvars import ContextVar
from dataclasses import InitVar, dataclass, field
from enum import IntEnum
from itertools import chain, takewhile
from typing import TYPE_CHECKING, Any, NoReturn, Protocol, TypeVar

from stretto.core.budget import Budget, Meter
from stretto.core.concurrency import CancelScope
from stretto.core.errors import StoreError, StrettoError, UsageError
from stretto.core.journal import (
    TIMED_OUT,
    History,
    Journal,
    PauseReason,
    StepPaused,
    StepRecord,
    StepResumed,
)
from stretto.core.outcome import Problem, Question, Status, Usage
from stretto.core.values import digest

if TYPE_CHECKING:
    from stretto.core.effects import Effects
    from stretto.core.execution import Changes
    from stretto.core.steps import Step

T = TypeVar("T")

MAX_DEPTH = 100
# When the budget runs out, how long steps that have their answers get to finish.
GRACE_SECONDS, _GRACE_TICK = 2.0, 0.02

CURRENT: ContextVar[Scope] = ContextVar("stretto_scope")
"""The step that is running. All else that a step needs is reached through it."""

# A shorter wait is not journaled.
MIN_PAUSE_SECONDS = 0.02

# A wake-up passes through several turns of the event loop, however slow those are.
SETTLING_TURNS = 25
SETTLING_SECONDS = 0.05
MAX_WAITS_SHOWN = 10


class Activity(IntEnum):
    """A step that is not itself waiting has the lowest activity among its running children."""

    WORKING = 0
    QUEUED = 1
    """For its turn at something shared, such as a model."""
    ASKING = 2
    """For a person's answer."""
    BLOCKED = 3
    """For another step of the same run, through the board or a mailbox."""

    @property
    def is_idle(self) -> bool:
        return self >= Activity.ASKING

    @property
    def stops_clocks(self) -> bool:
        return self in (Activity.QUEUED, Activity.ASKING)


_PAUSE_REASONS: dict[Activity, PauseReason] = {
    Activity.QUEUED: "queue",
    Activity.ASKING: "person",
    Activity.BLOCKED: "peer",
}
# Beside the steps that it runs in tasks of its own, a function may be doing work that we cannot
# see. Parking early only repeats that work, but a false deadlock would fail the run.
UNSEEN_WORK_SECONDS = {Activity.ASKING: 1.0, Activity.BLOCKED: 60.0}


class PermitHolder(Protocol):
    """Holds a permit for a step. It releases the permit while the step is idle, to free others."""

    def on_activity(self, activity: Activity) -> None: ...

    async def reacquire(self) -> None: ...


@dataclass(slots=True, eq=False)
class Scope:
    """One step while it runs. Scopes form the tree that outcomes and cancellation follow."""

    run: RunState
    key: str
    parent: Scope | None = None
    title: str = ""
    input: str = ""
    """As canonical JSON."""
    past: StepRecord | None = None
    task: asyncio.Task[object] | None = None
    holders: tuple[PermitHolder, ...] = ()
    """They are told of each change in its activity."""
    is_branch: bool = False
    problems: dict[str, tuple[Problem, ...]] = field(default_factory=dict)
    """By the key of the step that brought them, so that a retry can drop an attempt's."""
    usage: Usage | None = None
    time_limit: CancelScope | None = None
    budget_limit: CancelScope | None = None
    part_meter: Meter | None = None
    """If the step has a budget of its own."""
    cancel_reason: str | None = None
    closed: bool = False
    queued_seconds: float = 0.0
    retries: tuple[str, ...] = ()
    stale: tuple[str, ...] = ()
    """The keys of finished steps that its work has made out of date."""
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
    _caller: Scope | None = None
    """Its parent, past any modifiers around it."""
    _call: tuple[str, ...] = ()
    _passed_label: str = ""
    _any_children: _Children | None = None
    _activity: Activity = Activity.WORKING
    _own_wait: Activity | None = None
    _pauses: _PauseRecorder | None = None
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
    ) -> Scope:
        """The scope of the step `name` on the canonical input `text`."""
        call = digest(name, repr(branch), text)
        counted = f"{call}/{attempt}"
        occurrence, key = self._occurrence(counted, variant)
        label = self._passed_label + (f"[{branch}]" if branch and isinstance(branch, str) else "")
        if (task := asyncio.current_task()) is not self.task:
            # A key differs in each try of a retry, and an identity must not.
            lane = key if self.run.history.is_format_7 else digest(call, occurrence)
            self._children.lanes.setdefault(task, lane)
        identity: tuple[str, ...] = call, occurrence, variant
        if self.run.history.is_format_7:  # There a modifier is a level of the key, like any step.
            modifier, identity = "", identity[:2]
        scope = self._nest(key, name, shown, label, modifier)
        scope.input, scope.variant, scope._caller, scope._call = text, variant, self, identity
        return scope

    def wrapped(self, name: str, *, shown: bool, attempt: int, modifier: str) -> Scope:
        """The scope of the step inside this modifier, with the key that it would have alone."""
        assert self.wraps is not None
        key = digest(self.wraps, self._modifier, str(attempt)) if attempt else self.wraps
        scope = self._nest(key, name, shown, self._passed_label, modifier)
        scope.input, scope.variant = self.input, self.variant
        scope._caller, scope._call = self._caller, self._call
        return scope

    def _nest(self, key: str, name: str, shown: bool, label: str, modifier: str) -> Scope:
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
    def _children(self) -> _Children:
        """Made on first use, because most steps call none."""
        self._any_children = self._any_children or _Children()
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

    def lineage(self) -> Iterator[Scope]:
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

    def identify(self, *what: str) -> str:
        """An identity for something that this step does and that is no step."""
        return digest(self.identity, *what, self._children.count(digest(*what)))

    @property
    def effect_key(self) -> str:
        """The same after a crash, and new once a resume has invalidated the step's outcome."""
        return digest(self.key, str(self.past.times_invalidated if self.past else 0))

    @property
    def all_problems(self) -> tuple[Problem, ...]:
        return tuple(chain.from_iterable(self.problems.values())) if self.problems else ()

    def pass_up(self, problems: tuple[Problem, ...]) -> None:
        if problems and self.parent:
            self.parent.problems[self.key] = problems

    def report(self, problem: Problem) -> None:
        self.problems[self.key] = (*self.problems.get(self.key, ()), problem)

    @property
    def meter(self) -> Meter:
        """That of the nearest budget around it."""
        return next((s.part_meter for s in self.lineage() if s.part_meter), self.run.meter)

    def payers(self) -> Iterator[Scope]:
        """The step that is charged in this run, and in each run that this one is nested in."""
        payer: Scope | None = self
        while payer:
            # A run may outlive the step that started it, whose end is written already.
            yield (payer := next((scope for scope in payer.lineage() if not scope.closed), payer))
            payer = payer.run.outer

    def spend(self, usage: Usage) -> None:
        self.meter.add(usage)
        for payer in self.payers():
            payer.usage = (payer.usage or Usage()) + usage

    async def stop_for_budget(self, reason: str) -> NoReturn:
        """End the nearest step that is `within_budget` or has spent its own, or else the run."""
        owner = next(scope for scope in self.lineage() if scope._ends_for(reason))
        with self.queued():
            await owner.meter.settle()
            # Steps beside this one that have their answers get a moment to finish with them.
            below = takewhile(lambda scope: scope is not owner, self.lineage())
            if any(scope.is_branch or scope.is_detached for scope in below):
                for _ in range(round(GRACE_SECONDS / _GRACE_TICK)):
                    await asyncio.sleep(_GRACE_TICK)
                    if owner._activity is not Activity.WORKING:
                        break
        await (owner.budget_limit or self.run.cancel_scope).unwind(reason)

    def _ends_for(self, reason: str) -> bool:
        if self.part_meter:
            return self.part_meter.is_cause_of(reason)
        return bool(self.budget_limit or not self.parent)

    def why_cancelled(self) -> str | None:
        for scope in self.lineage():
            for limit in (scope.time_limit, scope.budget_limit):
                if limit and limit.reason:
                    return limit.reason
            if scope.cancel_reason:
                return scope.cancel_reason
        return self.run.cancel_scope.reason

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
        tasks = {child.task for child in running if child.task}
        await self.run.effects.cancel(self, tasks, spare=not (self.task and self.task.cancelling()))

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
    def is_idle(self) -> bool:
        return self._activity.is_idle

    @property
    def is_detached(self) -> bool:
        """Whether it runs in a task that its parent's own code made."""
        return self.parent is not None and self.task is not self.parent.task and not self.is_branch

    def queued(self) -> AbstractContextManager[None]:
        """Mark a wait for a turn at something shared, which time limits do not count."""
        return self._waiting(Activity.QUEUED)

    async def idle(self, activity: Activity, what: str, wait: Callable[[], Awaitable[T]]) -> T:
        """Wait for a person or for another step. `what` names the wait if it is a deadlock."""
        waits = self.run.idle_detector.waits
        self.run.may_lack_permits = True
        with CancelScope(None, "") as on_deadlock, self._waiting(activity):
            waits[self] = what, on_deadlock
            try:
                outcome = await wait()
                await self.reacquire_permits()
            finally:
                del waits[self]
        return outcome

    async def reacquire_permits(self) -> None:
        """Wait until the steps above have back the permits that they released."""
        for scope in self.lineage():
            for holder in scope.holders:
                await holder.reacquire()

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
        self._pauses = self._pauses or _PauseRecorder(self.run.journal, self.key)
        self._pauses.on_wait(wait)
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
        for holder in self.holders:
            holder.on_activity(activity)
        if not self.parent:
            self.run.idle_detector.on_activity(activity)
        elif self in (siblings := self.parent._children).running:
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


class Services:
    """What a run is lent by the layers above, such as its models. Each is found by its type."""

    def __init__(self, *services: object) -> None:
        self._by_type: dict[object, Any] = {}
        for service in services:
            self.add(service)

    def add(self, service: object) -> None:
        """It takes the place of any other of its type, or of a base type. None adds nothing."""
        if service is not None:
            self._by_type.update(dict.fromkeys(type(service).__mro__, service))

    # Not `type[T]`, for which mypy accepts no abstract class.
    def get(self, kind: Callable[..., T]) -> T | None:
        return self._by_type.get(kind)

    def __getitem__(self, kind: Callable[..., T]) -> T:
        service: T = self._by_type[kind]
        return service


@dataclass(frozen=True)
class ShadowJob:
    """A candidate to try on a step's input, in a run of its own."""

    parent_id: str
    step_key: str
    candidate: Step[Any, Any]
    value: object
    budget: Budget
    services: Services
    """The real run's."""

    @property
    def run_id(self) -> str:
        return f"{self.parent_id}~{self.step_key}"


@dataclass(frozen=True)
class Mode:
    """How far a run may touch the world."""

    dry_run: bool = False
    shadow_of: str | None = None
    """The id of the real run, if this one is a shadow. A shadow is also a dry run."""
    start_shadow: Callable[[ShadowJob], None] | None = None


@dataclass(eq=False)
class RunState:
    """What all the steps of a run share during one attempt."""

    id: str
    journal: Journal
    history: History
    """The run as it stood before this start or resume."""
    meter: Meter
    finished: bool
    """Whether the run was ok already, and is only being read back."""
    mode: Mode
    unattended: InitVar[asyncio.Event | None]
    identity: str
    """What its steps' identities start from."""
    services: Services
    effects: Effects
    changes: Changes | None
    """None where the flow is only walked over another process's results."""
    confirm: Callable[[str], Awaitable[bool]]
    """Puts a question to a person. The runtime gives it, because people are a layer above."""
    outer: Scope | None = None
    """The step that started this run, and pays for it."""
    questions: dict[str, Question] = field(default_factory=dict)
    """Those that are open now, or that were when the run parked."""
    may_lack_permits: bool = False
    """Set once any step may have released a permit in order to wait."""
    partial: list[object] | None = None
    """What the outermost batch had finished when the budget stopped the run."""
    halted: Status | None = None
    error: StrettoError | None = None
    """What stopped the run through no fault of a step."""

    def __post_init__(self, unattended: asyncio.Event | None) -> None:
        self.cancel_scope = CancelScope(self.meter.seconds_left, self.meter.out_of_time)
        self.idle_detector = IdleDetector(self, unattended)

    def halt(self, status: Status, reason: str) -> None:
        """End the run with `status`, unless it is ending already."""
        if self.cancel_scope.reason is None:
            self.halted = status
            self.cancel_scope.cancel(reason)

    async def abort(self, error: StrettoError) -> NoReturn:
        self.error, self.halted = self.error or error, Status.CANCELLED
        await self.cancel_scope.unwind(str(error))

    async def commit(self) -> None:
        try:
            await self.journal.commit()
        except StoreError as error:
            await self.abort(error)


class IdleDetector:
    """Watches the root scope. When every step waits, it parks the run or reports a deadlock."""

    def __init__(self, run: RunState, unattended: asyncio.Event | None) -> None:
        """The run parks only once `unattended` is set: until then, someone is being prompted."""
        self.waits: dict[Scope, tuple[str, CancelScope]] = {}
        self.asking_seconds = 0.0
        self._asking_since: float | None = None
        self._run, self._unattended = run, unattended
        self._settling: asyncio.Task[None] | None = None

    def on_activity(self, activity: Activity) -> None:
        if self._asking_since is not None:
            self.asking_seconds += time.monotonic() - self._asking_since
        self._asking_since = time.monotonic() if activity is Activity.ASKING else None
        for clock in (self._run.meter, self._run.cancel_scope):
            clock.pause() if activity is Activity.ASKING else clock.resume()
        if self._settling:
            self._settling.cancel()
        self._settling = asyncio.create_task(self._settle(activity)) if activity.is_idle else None

    async def _settle(self, activity: Activity) -> None:
        for _ in range(SETTLING_TURNS):
            await asyncio.sleep(SETTLING_SECONDS / SETTLING_TURNS)
        if any(scope.is_detached for waiter in self.waits for scope in waiter.lineage()):
            await asyncio.sleep(UNSEEN_WORK_SECONDS[activity])
        if self._run.effects.on_idle():
            return
        if activity is Activity.BLOCKED:
            self._break_deadlock()
            return
        if self._unattended:
            await self._unattended.wait()
        self._run.halt(Status.WAITING, "the run is waiting for a person")

    def _break_deadlock(self) -> None:
        waits = sorted(what for what, _ in self.waits.values())
        more = f"; and {len(waits) - MAX_WAITS_SHOWN} more" if len(waits) > MAX_WAITS_SHOWN else ""
        for _, wait in self.waits.values():
            wait.cancel(f"deadlock: {'; '.join(waits[:MAX_WAITS_SHOWN])}{more}")


@dataclass(slots=True, eq=False)
class _Children:
    """What a running step knows of the steps that it has called."""

    running: set[Scope] = field(default_factory=set)
    by_activity: list[int] = field(default_factory=lambda: [0] * len(Activity))
    """How many of the running ones have each."""
    lanes: dict[object, str] = field(default_factory=dict)
    """By the task that the step itself made."""
    taken: set[str] = field(default_factory=set)
    """The keys that it has given out."""
    _occurrences: dict[str, int] = field(default_factory=dict)

    def count(self, what: str) -> str:
        """How many times it was counted before."""
        earlier = self._occurrences.get(what, 0)
        self._occurrences[what] = earlier + 1
        return str(earlier)

    def activity(self, *, has_time_limit: bool) -> Activity:
        working, queued, asking, _ = self.by_activity
        if working or not self.running:
            return Activity.WORKING
        if queued or asking:
            return Activity.QUEUED if queued else Activity.ASKING
        # Under a time limit, a blocked step will get somewhere by itself.
        return Activity.WORKING if has_time_limit else Activity.BLOCKED


class _PauseRecorder:
    """Journals a step's waits, but only those that last: most calls get their turn at once."""

    def __init__(self, journal: Journal, key: str) -> None:
        self._journal, self._key = journal, key
        self._pending: asyncio.TimerHandle | None = None
        self._is_journaled = False

    def on_wait(self, wait: Activity | None) -> None:
        """The step's own wait is `wait` from here on. None if it goes on working."""
        if self._pending:
            self._pending.cancel()
        if self._is_journaled:
            self._journal.append(StepResumed(key=self._key))
        self._pending, self._is_journaled = None, False
        if wait:
            paused = StepPaused(key=self._key, reason=_PAUSE_REASONS[wait])
            self._pending = asyncio.get_running_loop().call_later(
                MIN_PAUSE_SECONDS, self._record, paused
            )

    def _record(self, paused: StepPaused) -> None:
        self._journal.append(paused)
        self._is_journaled = True
