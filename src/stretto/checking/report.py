"""Checks a team: its wiring, and then its dry runs."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace

from stretto.checking.dry_run import DryRun
from stretto.checking.inputs import Inputs, NoInput, generated_inputs
from stretto.checking.rehearsal import Rehearsal
from stretto.checking.wiring import Trace
from stretto.core import Status
from stretto.core.function import Effect, Function
from stretto.core.wiring import Diagnostic
from stretto.teamfile.team import Team


@dataclass(frozen=True)
class Trial:
    """What the team does when one agent fails."""

    agent: str
    after: tuple[str, ...]
    """The agents that had to fail for this one to run."""
    status: Status
    skipped: list[str]
    recoveries: list[str]


@dataclass(frozen=True)
class Report:
    problems: list[Diagnostic]
    notes: list[Diagnostic]
    """What generated values may be enough to explain."""
    status: Status | None
    """Of the first dry run, if there was one."""
    failures: list[Trial]
    unreached: list[str]
    untried: list[str]
    """The agents that there was no time to fail."""
    functions_run: list[str]
    effects_not_run: list[str]


async def check_team(
    team: Team, inputs: Inputs | None, seconds: float, announce: Callable[[list[str]], None]
) -> Report:
    """`announce` is given the names of the functions that may run, before any does."""
    wiring = Trace(team.flow)
    announce(_unmarked_functions(team, wiring))
    rehearsal = Rehearsal(team, wiring, inputs or generated_inputs(wiring), seconds)
    notes: list[Diagnostic] = []
    try:
        await rehearsal.explore()
        await rehearsal.fail_each_agent()
    except NoInput as error:
        notes.append(Diagnostic("", "the input", str(error)))

    runs, reached = [*rehearsal.runs, *rehearsal.trials.values()], rehearsal.reached
    known = {fault.step for fault in wiring.problems}
    met = _one_per_step((_with_cause(f, run) for run in runs for f in run.faults), known)
    known |= {fault.step for fault in met}
    notes += _one_per_step((note for run in rehearsal.runs for note in run.notes), known)
    declared = (step.name for step in team.agents.values() if step.kind == "agent")
    ran = [step for name, step in wiring.leaves.items() if name in reached]
    return Report(
        problems=[*wiring.problems, *met],
        notes=notes,
        status=runs[0].status if runs else None,
        failures=[
            Trial(agent, run.scenario.failing[:-1], run.status, run.skipped, run.recoveries)
            for agent, run in rehearsal.trials.items()
        ],
        unreached=[n for n in dict.fromkeys([*rehearsal.agents, *declared]) if n not in reached],
        untried=rehearsal.untried,
        functions_run=[step.name for step in ran if type(step) is Function],
        effects_not_run=[step.name for step in ran if isinstance(step, Effect)],
    )


def _unmarked_functions(team: Team, wiring: Trace) -> list[str]:
    steps = (*wiring.leaves.values(), *team.flow.walk())
    names = [step.name for step in steps if type(step) is Function]
    names += (
        f"{getattr(c._function, '__name__', 'a function')} ({c.name})" for c in wiring.callbacks
    )
    return list(dict.fromkeys(names))


def _with_cause(fault: Diagnostic, run: DryRun) -> Diagnostic:
    failing = " and ".join(run.scenario.failing)
    return replace(fault, where=f"{fault.where}, after {failing} failed") if failing else fault


def _one_per_step(findings: Iterable[Diagnostic], known: set[str]) -> list[Diagnostic]:
    """Many runs meet the same trouble, and an edge that is known to be wrong fails in them all."""
    first: dict[str, Diagnostic] = {}
    for finding in findings:
        if finding.step not in known:
            first.setdefault(finding.step or finding.where, finding)
    return list(first.values())
