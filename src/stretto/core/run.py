"""Drives a flow from its start, or from its journal, to a result."""

from contextlib import suppress
from dataclasses import dataclass, field
from typing import Generic, TypeVar, cast

from stretto.core.budget import Budget, Meter
from stretto.core.cutoff import Cutoff, CutShort
from stretto.core.errors import NoOutput, StepFailed, StoreError
from stretto.core.events import Journal, RunEnded, RunStarted
from stretto.core.history import History
from stretto.core.outcome import Problem, Status, Usage
from stretto.core.replay import refuse_changed_agents, warn_of_abandoned_steps
from stretto.core.scope import CURRENT, Run, Scope
from stretto.core.steps import Step
from stretto.core.values import digest, to_json

In = TypeVar("In")
Out = TypeVar("Out", covariant=True)

THE_RUN = "the run"


@dataclass(frozen=True)
class Result(Generic[Out]):
    """How a run ended."""

    id: str
    status: Status
    problems: list[Problem]
    usage: Usage
    _output: Out | None = field(default=None, repr=False)
    _cause: BaseException | None = field(default=None, repr=False, compare=False)

    @property
    def output(self) -> Out:
        """The flow's output. Raises `NoOutput` unless the run is ok or degraded."""
        if self.status in (Status.OK, Status.DEGRADED):
            return cast(Out, self._output)
        reasons = "".join(f"\n  {problem}" for problem in self.problems)
        message = f"Run {self.id} has no output, because its status is {self.status}.{reasons}"
        raise NoOutput(message) from self._cause


async def drive(
    flow: Step[In, Out], value: In, run_id: str, journal: Journal, history: History, budget: Budget
) -> Result[Out]:
    """Run `flow` over `history`, writing to `journal`."""
    finished = history.end is not None and history.end.status is Status.OK
    history.apply(started := RunStarted())
    refuse_changed_agents(run_id, flow, history)
    meter = Meter(Budget(calls=None) if finished else budget, history.usage)
    run = Run(run_id, journal, history, meter, Cutoff(meter.seconds_left, meter.out_of_time))
    run.finished = finished
    root = Scope(run, key=digest(run_id), identity=digest(run_id))
    if not finished:
        journal.append(started)
        await journal.commit()

    async def end(status: Status, output_text: str | None = None) -> None:
        if not finished:
            journal.append(RunEnded(status=status, problems=root.all_problems, value=output_text))
            await journal.commit()

    output, cause, token = None, None, CURRENT.set(root)
    try:
        with run.cutoff:
            output = await flow(value)
        warn_of_abandoned_steps(root, history.roots)
        degraded = any(problem.kind != "warning" for problem in root.all_problems)
        status = Status.DEGRADED if degraded else Status.OK
    except StepFailed as error:
        status, cause = Status.FAILED, error
    except CutShort as error:
        status = Status.CANCELLED if run.error else Status.FAILED
        root.report(Problem(THE_RUN, str(error), "cancelled" if run.error else "budget"))
    except BaseException:
        root.report(Problem(THE_RUN, "it was interrupted", "cancelled"))
        with suppress(StoreError):
            await end(Status.CANCELLED)
        raise
    finally:
        CURRENT.reset(token)

    await end(status, to_json(output) if status in (Status.OK, Status.DEGRADED) else None)
    if run.error:
        raise run.error
    return Result(run_id, status, list(root.all_problems), meter.spent, output, cause)
