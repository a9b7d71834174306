"""Checks a team: its wiring, then dry runs that reach every step and fail each agent in turn."""

import asyncio
import json
import re
import time
from collections import Counter
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import count
from typing import Any

from pydantic import ValidationError

from stretto.checking.stubs import (
    GUESS,
    ON_PURPOSE,
    TEXT,
    SampleModel,
    Scenario,
    use_stubs,
)
from stretto.checking.wiring import Trace
from stretto.core import Budget, Schema, Status, Step, StrettoError, explain, list_of, sample
from stretto.core.function import Effect, Function
from stretto.core.journal import DECISION, TIMER, History, StepRecord
from stretto.core.wiring import Diagnostic, dict_type, json_schema_of
from stretto.runtime import Runtime
from stretto.runtime.team import Team

Inputs = Callable[[Scenario], Any]

SECONDS_PER_RUN = 20.0
MAX_FRUITLESS_RUNS = 24
_NO_WORK = DECISION, TIMER

_ALWAYS = re.compile(r"(NameError|UnboundLocalError|ImportError|ModuleNotFoundError)\b")
_WRONG_TYPE = re.compile(
    r"""
    (TypeError|AttributeError)\b
    | its\ prompt\ cannot\ be\ filled\ in:\ (?!.*has\ no\ element)
    | its\ (in|out)put\ (is\ invalid|does\ not\ fit\ its\ role):.*
      ( Field\ required | Extra\ inputs | it\ is\ missing,\ as | an\ instance\ of
      | is\ a\ required\ property | is\ not\ of\ type | Additional\ properties
      | be\ a\ valid\ (string|integer|number|boolean|list|array|tuple|dictionary)(?!,) )
    """,
    re.VERBOSE,
)
_MISSING_KEY = re.compile(r"KeyError: '(.*)'$")
_NOT_ABOUT_TEXT = re.compile(r"(Type|Attribute)Error(?!.*\bstr(ing)?\b)|.*it is missing, as")
# A value of no declared type, an effect's placeholder, and a dict whose keys no schema names.
_MADE_UP = (GUESS, " was not run)", "{}")


@dataclass(frozen=True)
class AgentFailure:
    """What the team does when one agent fails."""

    agent: str
    after: tuple[str, ...]
    """The agents that had to fail for this one to run."""
    status: Status
    skipped: list[str]
    recoveries: list[str]


@dataclass(frozen=True)
class CheckReport:
    problems: list[Diagnostic]
    notes: list[Diagnostic]
    """What generated values may be enough to explain."""
    status: Status | None
    """Of the first dry run, if there was one."""
    failures: list[AgentFailure]
    unreached: list[str]
    untried: list[str]
    """The agents that there was no time to fail."""
    functions_run: list[str]
    effects_not_run: list[str]


async def check_team(
    team: Team, inputs: Inputs | None, seconds: float, announce: Callable[[list[str]], None]
) -> CheckReport:
    """`announce` is given the names of the functions that may run, before any does."""
    wiring = Trace(team.flow)
    announce(_unmarked_functions(team, wiring))
    explorer = _Explorer(team, wiring, inputs or _generated_inputs(wiring), seconds)
    notes: list[Diagnostic] = []
    try:
        await explorer.explore()
        await explorer.fail_each_agent()
    except _NoInput as error:
        notes.append(Diagnostic("", "the input", str(error)))

    runs, reached = [*explorer.runs, *explorer.failures.values()], explorer.reached
    known = {problem.step for problem in wiring.problems}
    met = _one_per_step((_with_cause(f, run) for run in runs for f in run.problems), known)
    known |= {problem.step for problem in met}
    notes += _one_per_step((note for run in explorer.runs for note in run.notes), known)
    declared = (step.name for step in team.agents.values() if step.kind == "agent")
    ran = [step for name, step in wiring.leaves.items() if name in reached]
    return CheckReport(
        problems=[*wiring.problems, *met],
        notes=notes,
        status=runs[0].status if runs else None,
        failures=[
            AgentFailure(agent, run.scenario.failing[:-1], run.status, run.skipped, run.recoveries)
            for agent, run in explorer.failures.items()
        ],
        unreached=[n for n in dict.fromkeys([*explorer.agents, *declared]) if n not in reached],
        untried=explorer.untried,
        functions_run=[step.name for step in ran if type(step) is Function],
        effects_not_run=[step.name for step in ran if isinstance(step, Effect)],
    )


class _NoInput(StrettoError):
    """No generated value passes the validators of the team's input."""


@dataclass(frozen=True)
class _DryRun:
    """One run of a team on generated values, and what it showed."""

    scenario: Scenario
    status: Status
    problems: list[Diagnostic]
    notes: list[Diagnostic]
    reached: set[str]
    """The names of the steps that started."""
    skipped: list[str]
    recoveries: list[str]
    asked: Collection[str]
    """The kinds of request that the model got."""


class _Explorer:
    """Dry runs that reach as much of a team as they can, and then fail each agent in turn."""

    def __init__(self, team: Team, wiring: Trace, inputs: Inputs, seconds: float) -> None:
        self.runs: list[_DryRun] = []
        """Those in which nothing was made to fail."""
        self.failures: dict[str, _DryRun] = {}
        """By the agent that was made to fail."""
        self.reached: dict[str, _DryRun] = {}
        """For each step, the least troubled run that reached it."""
        self.agents = [name for name, step in wiring.leaves.items() if step.kind == "agent"]
        self._goals = {n for n, step in wiring.leaves.items() if step.kind in ("agent", "function")}
        self._texts = list(dict.fromkeys([TEXT, *wiring.hints.keywords]))
        self._resources = team.resources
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
            self.failures[agent] = await self._run(replace(scenario, failing=failing))

    @property
    def untried(self) -> list[str]:
        return [name for name in self.agents if name in self.reached and name not in self.failures]

    def _input_varies(self, number: int) -> bool:
        return bool(self._inputs(Scenario(number + 1)) != self._inputs(Scenario(0)))

    async def _run(self, scenario: Scenario) -> _DryRun:
        seconds = min(self.seconds_left, SECONDS_PER_RUN)
        run = await dry_run(
            self._flow,
            self._wiring,
            self._inputs(scenario),
            scenario,
            self._budget,
            seconds,
            self._resources,
        )
        for name in run.reached:
            self.reached[name] = min(self.reached.get(name, run), run, key=_trouble)
        return run


async def dry_run(
    flow: Step[Any, Any],
    wiring: Trace,
    value: Any,
    scenario: Scenario,
    budget: Budget,
    seconds: float,
    resources: Sequence[object] = (),
) -> _DryRun:
    model, notes = SampleModel(scenario, wiring), []
    use_stubs(model, resources)
    async with Runtime(store=":memory:", model=model) as runtime:
        run = await runtime.start(flow, value, budget=budget, dry_run=True, stream=False)
        try:
            # Not by the budget, whose clock stops while a question is open.
            await asyncio.wait_for(run.result(), seconds)
        except TimeoutError:
            notes.append(Diagnostic("", "the run", "it was stopped at the check's time limit"))
            await run.cancel()
        result, history = await run.result(), await runtime.store.history(run.id)

    problems: list[Diagnostic] = []
    for record, reason in _failures_in(history):
        diagnostic = Diagnostic(record.start.name, record.start.title, reason)
        (problems if _is_bug(record, reason) else notes).append(diagnostic)
    shortfalls = (p for p in result.problems if p.kind in ("degraded", "budget"))
    notes += [Diagnostic(problem.step, problem.step, problem.reason) for problem in shortfalls]
    notes += [Diagnostic("", "a question", f"no answer passed: {q.text}") for q in result.questions]
    records = history.steps.values()
    return _DryRun(
        scenario,
        result.status,
        problems,
        notes,
        reached={r.start.name for r in records if r.status is not Status.SKIPPED and _is_work(r)},
        skipped=[r.start.title for r in records if r.status is Status.SKIPPED],
        recoveries=list(dict.fromkeys(_recoveries(history))),
        asked=model.asked.keys(),
    )


def _generated_inputs(wiring: Trace) -> Inputs:
    """Of the type that the first steps declare, or else with the fields that templates read."""
    read = [(dict_type(dict.fromkeys(n, object)), d) for d, n in wiring.input_fields.items() if n]
    wanted = [_in_lists(*pair) for pair in (*wiring.hints.input_types, *read)]
    # The longest schema says the most: a list of tickets, rather than just a list.
    shape = max([*wanted, object], key=lambda s: len(str(json_schema_of(s))))
    schema = json_schema_of(shape)

    def generate(scenario: Scenario) -> Any:
        guess = GUESS if scenario.text == TEXT else f"{scenario.text} {GUESS}"
        for variant, lean in (scenario.number, False), (0, False), (0, True):
            value = sample(schema, scenario.text, variant=variant, lean=lean, undeclared=guess)
            try:
                return Schema(shape).read(json.dumps(value))
            except ValidationError as error:
                reason = explain(error)
        raise _NoInput(f"no generated input is valid ({reason}). Give one with --input")

    return generate


def _unmarked_functions(team: Team, wiring: Trace) -> list[str]:
    steps = (*wiring.leaves.values(), *team.flow.walk())
    names = [step.name for step in steps if type(step) is Function]
    return list(dict.fromkeys([*names, *wiring.callbacks]))


def _with_cause(problem: Diagnostic, run: _DryRun) -> Diagnostic:
    failing = " and ".join(run.scenario.failing)
    return (
        replace(problem, where=f"{problem.where}, after {failing} failed") if failing else problem
    )


def _one_per_step(diagnostics: Iterable[Diagnostic], known: set[str]) -> list[Diagnostic]:
    """Many runs hit the same problem, and an edge that is known to be wrong fails in them all."""
    first: dict[str, Diagnostic] = {}
    for diagnostic in diagnostics:
        if diagnostic.step not in known:
            first.setdefault(diagnostic.step or diagnostic.where, diagnostic)
    return list(first.values())


def _trouble(run: _DryRun) -> tuple[int, bool, bool]:
    return len(run.scenario.failing), run.status is Status.FAILED, run.status is not Status.OK


def _is_work(record: StepRecord) -> bool:
    """An agent counts once it calls its model, as only then can it be made to fail."""
    if record.start.kind == "agent":
        return bool(record.usage.calls)
    return record.start.kind in ("function", "person")


def _recoveries(history: History) -> Iterator[str]:
    for record in history.steps.values():
        lost = [child.start.name for child in record.children if child.status is Status.FAILED]
        others = [c for c in record.children if c.succeeded and c.start.kind not in _NO_WORK]
        if not (lost and record.succeeded):
            continue
        match record.start.kind:
            case "fallback" | "dispatch" | "race" if others:
                yield f"{lost[0]} fell back to {others[-1].start.name}"
            case "default":
                yield f"{lost[0]} gave its default"
            case "retry":
                yield f"{lost[0]} succeeded on a retry"
            case "route":
                yield "the route took its default"
            case _:
                yield f"went on without {lost[0]}"


def _in_lists(annotation: Any, depth: int) -> Any:
    return _in_lists(list_of(annotation), depth - 1) if depth else annotation


def _failures_in(history: History) -> Iterator[tuple[StepRecord, str]]:
    """The steps in which a failure began, and why, except those that were made to fail."""
    for record in history.steps.values():
        failed = record.end and record.end.failed
        passed_on = any(child.end and child.end.failed == failed for child in record.children)
        if failed and not passed_on and failed.reason != ON_PURPOSE:
            yield record, failed.reason


def _is_bug(record: StepRecord, reason: str) -> bool:
    """Whether real values of the same types would fail too, and not only generated ones."""
    given = record.start.value or ""
    if key := _MISSING_KEY.match(reason):
        # A key that is in the input came from a generated value, and not from the code.
        is_from_code = key[1].casefold() not in given.casefold()
        return is_from_code and given.startswith("{") and "{}" not in given
    if not _WRONG_TYPE.match(reason):
        return bool(_ALWAYS.match(reason))
    return bool(_NOT_ABOUT_TEXT.match(reason)) or not any(mark in given for mark in _MADE_UP)
