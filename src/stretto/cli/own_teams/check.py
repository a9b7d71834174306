"""`stretto check`."""

import asyncio
from collections.abc import Iterator, Sequence
from dataclasses import asdict
from typing import Annotated

from cyclopts import Parameter
from rich.text import Text

from stretto.checking.dry_runs import AgentFailure, CheckReport, check_team
from stretto.cli.exit_codes import Exit
from stretto.cli.flags import (
    EncodingOption,
    FormatOption,
    TargetArgument,
    TimeLimit,
)
from stretto.cli.prints import users_prints
from stretto.cli.running.inputs import read_input
from stretto.cli.running.targets import load_target
from stretto.cli.terminal import STATUS_STYLES, console, count, one_line, print_json, tell

MAX_NAMES_SHOWN = 12


def check(
    target: TargetArgument,
    /,
    *,
    input: Annotated[str | None, Parameter(allow_leading_hyphen=True)] = None,
    encoding: EncodingOption = None,
    timeout: TimeLimit = 60,
    format: FormatOption = "text",
) -> Exit:
    """Validate a team without spending anything: its edges, its templates, and dry runs.

    No model is called and nothing is stored. Functions that are not marked `effects=True` really
    run, several times, and are named first. Exits 0 if the team is sound, 1 if it has problems,
    and 2 on bad usage.

    Parameters
    ----------
    input
        Text, JSON, `@FILE`, or `-` for standard input. The default is a generated value.
    timeout
        How many seconds to give all the dry runs together.
    """
    # Also in text: what functions print in many runs would bury the report.
    with users_prints("json"):
        team, inputs = load_target(target, starts_servers=False), None
        if input is not None:
            value = read_input(input, team.flow.takes, encoding)
            inputs = lambda _: value  # noqa: E731
        report = asyncio.run(check_team(team, inputs, timeout, _announce))
    if format == "json":
        print_json({"team": team.name, "sound": not report.problems} | asdict(report))
    else:
        out = console()
        for line in _lines(team.name, report):
            out.print(line, soft_wrap=True)
    return Exit.NO if report.problems else Exit.YES


def _announce(functions: list[str]) -> None:
    if functions:
        tell(
            "About to run on made-up values, as they are not marked effects=True: "
            + ", ".join(functions)
        )


def _lines(name: str, report: CheckReport) -> Iterator[Text]:
    if report.status:
        yield one_line("Dry run: ") + one_line(report.status, STATUS_STYLES[report.status])
    lists = {
        "Functions that really ran, as they are not marked effects=True": report.functions_run,
        "Effects that were not run": report.effects_not_run,
        "Agents never reached": report.unreached,
        "Agents not failed before --timeout": report.untried,
    }
    yield from (one_line(f"{what}: {_listed(names)}") for what, names in lists.items() if names)
    sections = {
        "If an agent fails": [_trial(trial) for trial in report.failures],
        "Notes, which generated values may explain": [one_line(n) for n in report.notes],
        "Problems": [one_line(problem, "red") for problem in report.problems],
    }
    for heading, lines in sections.items():
        if lines:
            yield Text(f"\n{heading}:", "bold")
            yield from (Text("  ") + line for line in lines)
    yield Text()
    if report.problems:
        yield one_line(f"{name} has {count(len(report.problems), 'problem')}.", "red")
    else:
        unseen = report.notes or report.unreached or report.untried
        caveat = ", but the dry runs did not show everything" if unseen else ""
        yield one_line(f"No problems found in {name}{caveat}.", "green")


def _trial(trial: AgentFailure) -> Text:
    after = f" (after {_listed(trial.after)})" if trial.after else ""
    skipped = [f"skipped {_listed(trial.skipped)}"] if trial.skipped else []
    return (
        one_line(f"{trial.agent}{after}: ")
        + one_line(trial.status, STATUS_STYLES[trial.status])
        + one_line("".join(f"; {event}" for event in (*trial.recoveries, *skipped)))
    )


def _listed(names: Sequence[str]) -> str:
    more = len(names) - MAX_NAMES_SHOWN
    return ", ".join(names[:MAX_NAMES_SHOWN]) + (f" and {more:,} more" if more > 0 else "")
