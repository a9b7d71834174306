"""`stretto run`."""

import re
import sys
from functools import partial
from typing import Annotated, Any

from cyclopts import Parameter

from stretto import Agent, Result, Status, Step, UsageError, step
from stretto.cli.exit_codes import Exit
from stretto.cli.flags import (
    EncodingOption,
    Format,
    FormatOption,
    IdOption,
    ReuseOption,
    Seconds,
    StoreOption,
)
from stretto.cli.fleet_options import SubmitOptions
from stretto.cli.options import BudgetOptions, ModelOptions
from stretto.cli.prints import users_prints
from stretto.cli.running.handover import Handover, Outlet
from stretto.cli.running.inputs import read_input
from stretto.cli.running.launch import Invocation, Launch, options_of
from stretto.cli.running.targets import budget_for, load_target, model_for
from stretto.cli.terminal import (
    STATUS_STYLES,
    as_json,
    console,
    one_line,
    print_json,
    safe,
    spend,
)
from stretto.core import plain
from stretto.documents.printing import printable
from stretto.documents.run_json import result_fields
from stretto.patterns.route import ROUTER
from stretto.runtime import new_run_id
from stretto.runtime.shadows import DRAIN_SECONDS
from stretto.teamfile import Team

_NAMES_A_FILE = re.compile(r"\.(ya?ml$|py(:|$))|[/\\]", re.IGNORECASE)


def run(
    target: str,
    input: Annotated[str, Parameter(allow_leading_hyphen=True)],
    /,
    *,
    format: FormatOption = "text",
    encoding: EncodingOption = None,
    id: IdOption = None,
    reuse: ReuseOption = None,
    dry_run: bool = False,
    drain: Seconds = DRAIN_SECONDS,
    store: StoreOption = None,
    fleet: SubmitOptions | None = None,
    model: ModelOptions | None = None,
    budget: BudgetOptions | None = None,
) -> Exit:
    """Run a team of your own, and print its output.

    Exits 0 if the run is ok, 2 on bad usage, 3 if it is incomplete, and 4 if it waits for a person.

    Parameters
    ----------
    target
        A team file, or a step in a Python file as `file.py:name`. On a fleet, also a team's name.
    input
        Text, JSON, `@FILE`, or `-` for standard input.
    dry_run
        Record the tools and steps that have effects, and do not run them.
    drain
        How many seconds to give unfinished shadows, after the result is written.
    """
    fleet = fleet or SubmitOptions()
    if workers := fleet.fleet_for(model, format):
        if drain != DRAIN_SECONDS:
            raise UsageError("A fleet's workers run the shadows, so --drain would do nothing.")
        launch = Launch(
            target=target,
            model=ModelOptions(),
            budget=budget or BudgetOptions(),
            reuse=reuse,
            dry_run=dry_run,
        )
        invocation = Invocation(id or new_run_id(), store, launch, format)
        name, flow = _as_workers_know(target, format)
        outlet = Outlet(object, partial(conclude, invocation))
        handover = Handover(invocation, workers, name, fleet.detach)
        return handover.conduct(flow, read_input(input, flow.takes, encoding), outlet)
    with users_prints(format):
        team = load_target(target)
    chosen = model_for(team, model or ModelOptions())
    launch = Launch(
        target=target,
        model=options_of(chosen),
        deadline_seconds=chosen.deadline_seconds,
        price=chosen.price,
        budget=budget or BudgetOptions(),
        reuse=reuse,
        dry_run=dry_run,
        drain_seconds=drain,
    )
    value = read_input(input, team.flow.takes, encoding)
    return conduct(Invocation(id or new_run_id(), store, launch, format), team, value)


def conduct(invocation: Invocation, team: Team, value: Any) -> Exit:
    """Start or resume a user's flow, and write its result."""
    flow, budget = team.flow, budget_for(team, invocation.launch.budget)
    with invocation.execute(flow, value, budget, calls_model=_calls_the_runs_model(flow)) as result:
        return conclude(invocation, result)


def conclude(invocation: Invocation, result: Result[Any]) -> Exit:
    _write(result, invocation.format)
    invocation.advise(result)
    return {Status.OK: Exit.YES, Status.WAITING: Exit.WAITING}.get(result.status, Exit.INCOMPLETE)


def _as_workers_know(target: str, format: Format) -> tuple[str, Step[Any, Any]]:
    """The team's name, and its flow."""
    if target in ("review", "contract", "build"):
        raise UsageError(f"{target} has a command of its own. See: stretto {target} --help")
    if not _NAMES_A_FILE.search(target):
        # A stand-in that takes any input, which the worker then checks.
        return target, step(lambda value: value, name=target)
    with users_prints(format):
        team = load_target(target, starts_servers=False)
    return team.name, team.flow


def _write(result: Result[Any], format: Format) -> None:
    if format == "json":
        print_json(result_fields(result))
    else:
        if result.partial or result.status in (Status.OK, Status.DEGRADED):
            output = plain(result.partial or result.output)
            escaped = not sys.stdout.encoding.lower().startswith("utf")
            text = output if isinstance(output, str) else as_json(output, ensure_ascii=escaped)
            print(printable(text.replace("\r\n", "\n")), flush=True)
        _sum_up(result)


def _calls_the_runs_model(flow: Step[Any, Any]) -> bool:
    # A route's rules may settle the input, and then its model is not worth a download.
    agents = (step for step in flow.walk() if isinstance(step, Agent) and step.name != ROUTER.name)
    return any(agent.model_choice is None for agent in agents)


def _sum_up(result: Result[Any]) -> None:
    out = console(stderr=True)
    status = one_line(result.status, STATUS_STYLES[result.status])
    out.print(one_line(f"Run {result.id}: ") + status + safe(f", {spend(result.usage)}"))
    if result.partial:
        out.print(one_line("  The output is only what its batch had finished.", "yellow"))
    for problem in result.problems:
        out.print(one_line(f"  {problem}", "yellow"), soft_wrap=True)
