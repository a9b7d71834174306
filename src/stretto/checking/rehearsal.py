"""Dry runs that reach as much of a team as they can, and then fail each agent in turn."""

import time
from collections import Counter
from dataclasses import replace
from itertools import count

from stretto.checking.dry_run import DryRun, dry_run
from stretto.checking.inputs import Inputs
from stretto.checking.stand_ins import TEXT, Scenario
from stretto.checking.wiring import Trace
from stretto.core import Budget, Status
from stretto.teamfile.team import Team

SECONDS_PER_RUN = 20.0
MAX_FRUITLESS_RUNS = 24


class Rehearsal:
    def __init__(self, team: Team, wiring: Trace, inputs: Inputs, seconds: float) -> None:
        self.runs: list[DryRun] = []
        """Those in which nothing was made to fail."""
        self.trials: dict[str, DryRun] = {}
        """By the agent that was made to fail."""
        self.reached: dict[str, DryRun] = {}
        """For each step, the soundest run that got to it."""
        self.agents = [name for name, step in wiring.leaves.items() if step.kind == "agent"]
        self._goals = {n for n, step in wiring.leaves.items() if step.kind in ("agent", "function")}
        self._texts = list(dict.fromkeys([TEXT, *wiring.hints.keywords]))
        self._flow, self._inputs, self._wiring = team.flow, inputs, wiring
        # Generated values take no time and cost nothing, so only the count of calls is real.
        self._budget = Budget(calls=(team.budget or Budget()).calls)
        self._deadline = time.monotonic() + seconds

    @property
    def seconds_left(self) -> float:
        return self._deadline - time.monotonic()

    async def explore(self) -> None:
        """Vary the values until every step has run, or new values have stopped helping."""
        variants: Counter[str] = Counter()
        patience, fruitless = min(2 * len(self._goals), MAX_FRUITLESS_RUNS), 0
        for number in count():
            # Each keyword gets one run, so that rules do not keep the input from a classifier.
            text = self._texts[number] if number < len(self._texts) else TEXT
            scenario = Scenario(number, text, dict(variants))
            known = len(self.reached)
            self.runs.append(run := await self._run(scenario))
            # A choice moves on only once it was made, so that nested routes go every way.
            variants.update(iter(run.asked))
            fruitless = 0 if len(self.reached) > known or text != TEXT else fruitless + 1
            is_done = self._goals <= self.reached.keys() or fruitless >= patience
            can_vary = number + 1 < len(self._texts) or variants or self._input_varies(number)
            if is_done or not can_vary or self.seconds_left <= 0:
                return

    async def fail_each_agent(self) -> None:
        """An agent that runs only after another has failed, as a fallback does, fails with it."""
        while self.seconds_left > 0 and (agent := next(iter(self.untried), None)) is not None:
            scenario = self.reached[agent].scenario
            failing = (*scenario.failing, agent)
            self.trials[agent] = await self._run(replace(scenario, failing=failing))

    @property
    def untried(self) -> list[str]:
        return [name for name in self.agents if name in self.reached and name not in self.trials]

    def _input_varies(self, number: int) -> bool:
        return bool(self._inputs(Scenario(number + 1)) != self._inputs(Scenario(0)))

    async def _run(self, scenario: Scenario) -> DryRun:
        seconds = min(self.seconds_left, SECONDS_PER_RUN)
        run = await dry_run(
            self._flow, self._wiring, self._inputs(scenario), scenario, self._budget, seconds
        )
        for name in run.reached:
            self.reached[name] = min(self.reached.get(name, run), run, key=_trouble)
        return run


def _trouble(run: DryRun) -> tuple[int, bool, bool]:
    return len(run.scenario.failing), run.status is Status.FAILED, run.status is not Status.OK
