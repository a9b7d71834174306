"""`race`: the first good result, or the best one in time."""

import math
from collections import deque
from collections.abc import Awaitable, Callable, Sequence
from contextlib import suppress
from typing import Any, TypeVar

from stretto.core import (
    Branch,
    Branches,
    Failed,
    Step,
    StepFailed,
    StrettoError,
    UsageError,
    Wire,
    Wiring,
    as_step,
    shared_input,
    timer,
)
from stretto.patterns.arguments import require_members, require_number
from stretto.patterns.parallel import outcome

In = TypeVar("In")
Out = TypeVar("Out")


def race(
    *runners: Step[In, Out],
    accept: Callable[[Out], object] | None = None,
    score: Callable[[Out], float | Awaitable[float]] | None = None,
    deadline_seconds: float | None = None,
    delay: float = 0,
) -> Step[In, Out]:
    """Give the first output that passes `accept`, and cancel the other runners.

    With `score`, wait for them all or for `deadline_seconds`, and give the best. With `delay`, each
    runner starts that many seconds after the one before, or as soon as one fails.
    """
    require_members(runners)
    if deadline_seconds is not None and require_number("deadline_seconds", deadline_seconds) <= 0:
        raise UsageError(f"deadline_seconds must be above 0, not {deadline_seconds}.")
    if require_number("delay", delay) < 0:
        raise UsageError(f"delay must be 0 or more, not {delay}.")
    checked = [runner.check(accept) for runner in runners] if accept else runners
    scorer: Step[Out, float] | None = as_step(score, "score", float) if score else None
    return Race(checked, scorer, deadline_seconds, delay)


class Race(Step[In, Out]):
    kind = "race"

    def __init__(
        self,
        runners: Sequence[Step[In, Out]],
        score: Step[Out, float] | None,
        deadline: float | None,
        delay: float,
    ) -> None:
        super().__init__("race", runners)
        self._score, self._deadline, self._delay = score, deadline, delay

    @property
    def takes(self) -> Any:
        return shared_input(self.parts)

    async def perform(self, value: In, /) -> Out:
        async with Branches(ordered=True) as branches:
            finished, late = await self._run(branches, value)
            good = [branch for branch in finished if _is_good(branch)]
            if not good:
                within = f" within {self._deadline:g} s" if late else ""
                await branches.abandon(f"the race had no winner{within}")
                raise StrettoError(f"no runner gave an acceptable result{within}")
            first = self.parts[int(good[0].label)].name
            await branches.abandon(
                "the deadline passed" if late else f"it lost the race to {first}"
            )
            winner = await self._best(good)
            for branch in finished:
                if branch is not winner:
                    branches.dismiss(branch)
        return winner.result()

    def wire(self, wiring: Wiring, value: Wire, /) -> Wire:
        with wiring.box(self):
            outputs = Wire.any_of(wiring.send(value, runner) for runner in self.parts)
            winner = wiring.node("best" if self._score else "first", outputs.without(Failed))
            wiring.callback(winner, self._score, "score")
        return winner

    async def _run(self, branches: Branches, value: In) -> tuple[list[Branch[Out]], bool]:
        """The runners that finished, and whether the deadline ended the race."""
        waiting = deque(enumerate(self.parts))
        started: set[Branch[Out]] = set()
        finished: list[Branch[Out]] = []

        def start_next() -> Branch[None] | None:
            """Gives the timer after which the next runner is due."""
            while waiting:
                position, runner = waiting.popleft()
                started.add(branches.start(runner, value, position))
                if self._delay and waiting:
                    return branches.start(timer(self._delay), None, position)
            return None

        deadline = self._deadline and branches.start(timer(self._deadline), None, -1)
        due = start_next()
        async for branch in branches:
            if branch is deadline:
                return finished, True
            if branch in started:
                finished.append(branch)
                if len(finished) == len(self.parts) or (_is_good(branch) and not self._score):
                    break
            if branch is due or (branch in started and not _is_good(branch)):
                due = start_next()
        return finished, False

    async def _best(self, good: list[Branch[Out]]) -> Branch[Out]:
        if self._score is None:
            return good[0]
        scores = {}
        for branch in good:
            with suppress(StepFailed):  # It is listed as a problem, and another result may do.
                score = await self._score(branch.result(), branch=branch.label)
                scores[branch] = -math.inf if math.isnan(score) else score
        if not scores:
            raise StrettoError("no result could be scored")
        return max(scores, key=lambda branch: (scores[branch], -int(branch.label)))


def _is_good(branch: Branch[Any]) -> bool:
    return not isinstance(outcome(branch), Failed)
