"""Drives a flow from its start, or from its journal, to a result."""

import asyncio
import reprlib
from collections.abc import Awaitable, Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Generic, TypeVar, cast

from pydantic import ValidationError

from stretto.core.budget import NO_PRICE, Budget, Meter
from stretto.core.concurrency import CutShort
from stretto.core.effects import Effects
from stretto.core.errors import NoOutput, StepFailed, StoreError, UsageError
from stretto.core.execution import Changes, warn_of_abandoned_steps
from stretto.core.journal import History, Journal, RunEnded
from stretto.core.outcome import Problem, Question, Status, Usage
from stretto.core.scope import CURRENT, Mode, RunState, Scope, Services
from stretto.core.steps import Step
from stretto.core.values import digest, schema_of, to_json

In = TypeVar("In")
Out = TypeVar("Out", covariant=True)

THE_RUN = "the run"
INTERRUPTED = "it was interrupted"
INTERRUPTION = Problem(THE_RUN, INTERRUPTED, "cancelled")
"""The problem of a run that Ctrl-C or a shutdown has stopped."""
CANCELLED_ON_REQUEST = "it was cancelled on request"
MAX_SHOWN = 1000

_BRIEFLY = reprlib.Repr()
_BRIEFLY.maxstring = _BRIEFLY.maxother = MAX_SHOWN
_BRIEFLY.maxlevel, _BRIEFLY.maxlist, _BRIEFLY.maxdict = 3, 10, 10


@dataclass(frozen=True)
class Result(Generic[Out]):
    """How a run ended."""

    id: str
    status: Status
    problems: list[Problem]
    usage: Usage
    questions: list[Question] = field(default_factory=list)
    """What a waiting run needs answered."""
    _output: Out | None = field(default=None, repr=False)
    _cause: BaseException | None = field(default=None, repr=False, compare=False)
    partial: list[object] | None = field(default=None, repr=False, kw_only=True)
    """If the budget stopped a batch (`each`): its outputs, with a `Failed` for each missing one."""

    def __repr__(self) -> str:
        parts: dict[str, object] = {"output": self._output} if self.has_output else {}
        lists = {"questions": self.questions, "problems": self.problems}
        parts |= {name: items for name, items in lists.items() if items}
        shown = "".join(f", {name}={_briefly(part)}" for name, part in parts.items())
        return f"Result(id={self.id!r}, status={self.status.value!r}{shown}, usage={self.usage})"

    @property
    def has_output(self) -> bool:
        return self.status in (Status.OK, Status.DEGRADED)

    @property
    def output(self) -> Out:
        """The flow's output. Raises `NoOutput` unless the run is ok or degraded."""
        if self.has_output:
            return cast(Out, self._output)
        asked = (f"It asks ({question.id}): {question.text}" for question in self.questions)
        reasons = "".join(f"\n  {reason}" for reason in (*self.problems, *asked))
        message = f"Run {self.id} has no output, because its status is {self.status}.{reasons}"
        if self.partial:
            message += "\nWhat its batch had finished is in `partial`."
        raise NoOutput(message) from self._cause


@dataclass(frozen=True)
class Attempt:
    """What one start or resume of a run is given."""

    run_id: str
    journal: Journal
    history: History
    budget: Budget
    mode: Mode
    cancelled: asyncio.Future[None]
    """Done once someone asks for the run to stop."""
    unattended: asyncio.Event | None
    """Where a person is being prompted, this is set when they leave."""
    confirm: Callable[[str], Awaitable[bool]]
    services: Services = field(default_factory=Services)
    changes: Changes | None = None
    finished: bool = False
    """Whether the run ended ok before, and is only walked for its output."""
    identity: str | None = None
    """By default, the run's own."""
    reused: Sequence[tuple[str, History]] = ()
    """By id, the runs whose effects this one takes over."""
    outer: Scope | None = None
    """The step that started this run, and pays for it."""


async def drive(flow: Step[In, Out], value: In, attempt: Attempt) -> Result[Out]:
    """Run `flow` over the history, writing to the journal."""
    run_id, journal, history = attempt.run_id, attempt.journal, attempt.history
    finished, outer = attempt.finished, attempt.outer
    budget = Budget(calls=None) if finished else attempt.budget
    meter = Meter(budget, history.usage, outer.meter if outer else None)
    histories = [(run_id, history), *attempt.reused]
    run = RunState(
        *(run_id, journal, history, meter, finished, attempt.mode, attempt.unattended),
        identity=attempt.identity or digest(run_id),
        services=attempt.services,
        effects=Effects(run_id, histories, (step.name for step in flow.walk())),
        changes=attempt.changes,
        confirm=attempt.confirm,
        outer=outer,
    )
    root = Scope(run, digest(run_id), task=asyncio.current_task())

    output, cause, token = None, None, CURRENT.set(root)
    try:
        with run.cancel_scope:
            attempt.cancelled.add_done_callback(
                lambda _: run.halt(Status.CANCELLED, CANCELLED_ON_REQUEST)
            )
            if (
                not history.steps
                and meter.limits_cost
                and any(s.lacks_model_price() for s in flow.walk())
            ):
                await run.cancel_scope.unwind(NO_PRICE)
            output = await flow(value)
        warn_of_abandoned_steps(root, history.roots)
        for problem in run.effects.problems():
            root.report(problem)
        degraded = any(problem.kind != "warning" for problem in root.all_problems)
        status = Status.DEGRADED if degraded else Status.OK
    except StepFailed as error:
        status, cause = Status.FAILED, error
    except CutShort as error:
        status = run.halted or Status.FAILED
        if status is not Status.WAITING:
            root.report(Problem(THE_RUN, str(error), "cancelled" if run.halted else "budget"))
    except BaseException:
        root.report(INTERRUPTION)
        with suppress(StoreError):
            await _end(root, Status.CANCELLED, None)
        raise
    finally:
        CURRENT.reset(token)

    for problem in run.changes.problems() if run.changes else ():
        root.report(problem)
    await _end(root, status, output, flow.gives)
    if run.error:
        raise run.error
    questions = list(run.questions.values())
    problems, partial = list(root.all_problems), run.partial
    return Result(run_id, status, problems, meter.spent, questions, output, cause, partial=partial)


async def _end(root: Scope, status: Status, output: object, gives: object = object) -> None:
    run = root.run
    # After a store's error the end would reach only the logs, which would then contradict it.
    if not (run.finished or isinstance(run.error, StoreError)):
        text = _stored(output, gives) if status in (Status.OK, Status.DEGRADED) else None
        ended = RunEnded(
            status=status,
            problems=root.all_problems,
            questions=tuple(run.questions),
            accepted=run.changes.accepted if run.changes else {},
            asking=run.idle_detector.asking_seconds,
            value=text,
        )
        run.journal.append(ended)
        await run.journal.commit()


def _briefly(value: object) -> str:
    text = _BRIEFLY.repr(value)
    return text if len(text) <= MAX_SHOWN else f"{text[:MAX_SHOWN]}..."


def _stored(output: object, gives: object) -> str:
    """A result with no declared type is only displayed: a reader gets it by a replay."""
    if gives is not object:
        with suppress(ValidationError, UsageError):
            return schema_of(gives).dump(output)
    return to_json(output)
