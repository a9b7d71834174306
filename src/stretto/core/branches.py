"""The concurrent children of a pattern: `Branches`, and `Batch` for one step over many items."""

import asyncio
import heapq
import json
from collections import deque
from collections.abc import Sequence
from contextlib import nullcontext
from functools import cached_property
from typing import Any, Generic, Self, TypeVar

from stretto.core.concurrency import CancelScope, CapacityLimiter, CutShort, Permit
from stretto.core.errors import StepFailed, UsageError
from stretto.core.execution import record, record_skip, run_in, scope_for
from stretto.core.journal import DECISION
from stretto.core.modifiers import Optional, WithinBudget
from stretto.core.outcome import Failed, Problem
from stretto.core.scope import Activity, current_scope
from stretto.core.steps import Step
from stretto.core.values import digest

In = TypeVar("In")
Out = TypeVar("Out")

# So many begin between two commits. A wide fan-out then cannot outrun the store or hold up other
# runs, and its quick branches free their memory before the last have begun.
WAVE = 250


class Branch(Generic[Out]):
    """One child, from when it is added."""

    _output: Out

    def __init__(self, owner: "Branches", step: Step[In, Out], value: In, label: str | int) -> None:
        self.label = label
        self._owner, self._step, self._value = owner, step, value
        self._scope = scope_for(step, value, label)
        """Until its owner has taken it as finished."""
        self._key, self._scope.is_branch = self._scope.key, True
        self._call_key = self._scope.wraps or self._key
        """The same under any modifiers."""
        self._task: asyncio.Task[Out] | None = None
        """From its beginning. One that succeeds is dropped, as it weighs more than all the rest."""
        self._has_begun = False
        self._permit: Permit | None = None
        self._reacquiring: asyncio.Lock | None = None

    @property
    def error(self) -> StepFailed | None:
        """Its failure, once it has finished."""
        error = self._task and self._task.exception()
        return error if isinstance(error, StepFailed) else None

    @property
    def has_output(self) -> bool:
        if not self._task:
            return self._has_begun
        return self._task.done() and not self._task.cancelled() and not self._task.exception()

    def result(self) -> Out:
        """Its output, once it has finished. Raises `StepFailed` if it failed."""
        return self._task.result() if self._task else self._output

    def on_activity(self, activity: Activity) -> None:
        if activity.is_idle:
            self._release()
        elif not self._permit:
            self._permit = self._owner._limiter.force_acquire()

    async def reacquire(self) -> None:
        # Steps inside it that wake together need only one permit between them.
        self._reacquiring = self._reacquiring or asyncio.Lock()
        async with self._reacquiring:
            if not self._permit:
                permit = await self._owner._limiter.acquire()
                self._release()  # It may have been forced to take one meanwhile.
                self._permit = permit

    def _finish(self, task: asyncio.Task[Out]) -> None:
        # Asking for the failure also keeps asyncio from logging that of an abandoned branch.
        if not task.cancelled() and not task.exception():
            self._task, self._output = None, task.result()
        self._scope.holders = ()
        self._owner._finished.append(self)
        self._release()
        self._owner._changed.set()

    def _release(self) -> None:
        if permit := self._permit:
            self._permit = None
            permit.release()


class Branches:
    """Add steps with `start`, and take each as it finishes with `async for`.

    At most `limit` work at once; one that waits for a person or a peer does not count. Leaving the
    block cancels those that are running and skips those that have not begun.

    If what the pattern does depends on which finishes first, set `ordered`. The order is then
    journaled, and a resume follows it without starting the branches that it has no need of.
    """

    def __init__(self, limit: int | None = None, *, ordered: bool = False) -> None:
        self._scope = current_scope()
        self._ordered, self._changed = ordered, asyncio.Event()
        self._limiter = CapacityLimiter(require_limit(limit), on_release=self._changed.set)
        self._unfinished: dict[str, Branch[Any]] = {}
        self._queue: list[tuple[float, int, Branch[Any]]] = []
        self._finished: deque[Branch[Any]] = deque()
        self._added = 0
        self._trail = ""  # A digest of every start and finish so far: the key of the next decision.

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, _: object, error: BaseException | None, __: object) -> None:
        if isinstance(error, StepFailed):
            await self._stop(f"{error.failed.step} failed", has_failed=True)
        elif isinstance(error, Exception | None):
            await self._stop(f"{self._scope.title} ended without it", has_failed=bool(error))
        else:
            await self._stop(None)

    def __aiter__(self) -> Self:
        return self

    async def __anext__(self) -> Branch[Any]:
        if not self._unfinished:
            raise StopAsyncIteration
        branch = await (self._next_in_order() if self._ordered else self._next())
        del self._unfinished[branch._call_key], branch._scope
        return branch

    def start(
        self, step: Step[In, Out], value: In, label: str | int, *, priority: float = 0
    ) -> Branch[Out]:
        """Add a branch. Under the limit, a higher `priority` begins first."""
        branch = Branch(self, step, value, label)
        self._unfinished[branch._call_key] = branch
        self._added += 1
        heapq.heappush(self._queue, (-priority, self._added, branch))
        if self._ordered:
            self._trail = digest(self._trail, branch._call_key)
        return branch

    def dismiss(self, branch: Branch[Any]) -> None:
        """Keep its problems out of the run's, because nothing rests on it. It stays in the tree."""
        self._scope.problems.pop(branch._key, None)

    async def abandon(self, reason: str) -> None:
        """Cancel or skip the unfinished branches, and dismiss them."""
        unfinished = list(self._unfinished.values())
        await self._stop(reason)
        for branch in unfinished:
            self.dismiss(branch)

    async def _next(self) -> Branch[Any]:
        # A finished branch comes first: what it leads to may outrank the queue, or end it.
        while not self._finished:
            begun = 0
            while self._queue and not self._limiter.is_full and begun < WAVE:
                self._begin(heapq.heappop(self._queue)[2])
                begun += 1
            if begun < WAVE:
                await self._wait_for_change()
            else:
                # As a working child, or a wave that waits for the next would pass for a deadlock.
                with self._scope.child("wave", "", shown=False):
                    await self._scope.run.commit()
        branch = self._finished.popleft()
        if not branch.error:
            branch.result()  # Anything but a step's failure, such as a cancellation, ends us too.
        return branch

    async def _next_in_order(self) -> Branch[Any]:
        decision = self._scope.child("first to finish", self._trail, shown=False)
        past = decision.past.output if decision.past else None
        if past and (branch := self._unfinished.get(json.loads(past))):
            self._begin(branch)
            while branch not in self._finished:
                await self._wait_for_change()
            self._finished.remove(branch)
        else:
            branch = await self._next()
            await record(decision, DECISION, "first to finish", branch._call_key)
        self._trail = digest(self._trail, "finished", branch._call_key)
        return branch

    def _begin(self, branch: Branch[Any]) -> None:
        if not branch._has_begun:
            branch._has_begun, branch._scope.holders = True, (branch,)
            branch._task = asyncio.create_task(run_in(branch._scope, branch._step, branch._value))
            branch._task.add_done_callback(branch._finish)
            branch._permit = self._limiter.force_acquire()

    async def _stop(self, reason: str | None, *, has_failed: bool = False) -> None:
        unfinished, self._unfinished, self._queue = self._unfinished.values(), {}, []
        for branch in unfinished:
            branch._scope.cancel_reason = reason
        tasks = {branch._task for branch in unfinished if branch._task}
        await self._scope.run.effects.cancel(self._scope, tasks, spare=has_failed)
        self._finished.clear()
        for branch in unfinished:
            past = branch._scope.past
            if reason and past and not past.succeeded:  # It was left unfinished before, too.
                self._scope.run.effects.reach_within(branch._scope)
            elif reason and not past and not branch._scope.closed:
                record_skip(branch._scope, branch._step, reason)

    async def _wait_for_change(self) -> None:
        self._changed.clear()
        await self._changed.wait()


def require_limit(limit: int | None) -> int | None:
    if limit is not None and limit < 1:
        raise UsageError(f"A limit must be 1 or more, not {limit}.")
    return limit


class Batch(Generic[In, Out]):
    """Runs `worker` on each item, `limit` at a time, as children of the current step.

    If the budget runs out, the items that had finished are kept.
    """

    def __init__(self, worker: Step[In, Out], limit: int) -> None:
        self._worker, self._limit = worker, limit

    async def run(self, items: Sequence[In]) -> list[Out]:
        scope, run, branches = current_scope(), current_scope().run, Branches(self._limit)
        # A new batch that can afford nothing stops the run, or a loop of batches would never end.
        if self._accepts_gaps and (scope.past or not scope.meter.shortfall()):
            scope.budget_limit = CancelScope(None, "")
        started = [branches.start(self._worker, item, str(n)) for n, item in enumerate(items)]
        is_outermost = not (scope.parent and any(scope.parent.enclosing(Batch)))
        try:
            with scope.providing(self), scope.budget_limit or nullcontext():
                async with branches:
                    async for branch in branches:
                        branch.result()
        except CutShort as stop:
            missing = sum(not branch.has_output for branch in started)
            reason = f"{missing:,} of {len(started):,} items were not done, because {stop}"
            scope.report(Problem(scope.title, reason, "budget"))
            return self._finished(started, str(stop))
        except asyncio.CancelledError:
            is_worth_keeping = is_outermost and any(branch.has_output for branch in started)
            if is_worth_keeping and run.cancel_scope.reason and not run.halted:
                run.partial = self._finished(started, run.cancel_scope.reason)
            raise
        return [branch.result() for branch in started]

    @cached_property
    def _accepts_gaps(self) -> bool:
        """Whether a `Failed` may stand for an item, and no step inside minds the budget itself."""
        inside = self._worker.walk()
        return isinstance(self._worker, Optional) and not any(
            isinstance(step, WithinBudget) for step in inside
        )

    def _finished(self, branches: Sequence[Branch[Out]], reason: str) -> list[Any]:
        name = self._worker.name
        return [
            b.result() if b.has_output else Failed(f"{name}[{b.label}]", reason) for b in branches
        ]
