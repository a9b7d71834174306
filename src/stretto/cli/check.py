"""`stretto init`, `check` and `graph`: writing a team without running it."""

import asyncio
import re
import sys
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import asdict
from importlib.resources import files
from pathlib import Path
from typing import Annotated

from cyclopts import Parameter
from rich.text import Text

from stretto import ExitCode, UsageError
from stretto.checking.dry_runs import AgentFailure, CheckReport, check_team
from stretto.checking.mermaid import as_entity, flowchart
from stretto.checking.wiring import Trace
from stretto.cli.inputs import input_for
from stretto.cli.options import EncodingOption, FormatOption, TargetArgument, TimeLimit
from stretto.cli.terminal import (
    STATUS_STYLES,
    command_line,
    console,
    count,
    one_line,
    print_json,
    tell,
    users_prints,
)
from stretto.documents.printing import printable
from stretto.teamfile.editors import SCHEMA_FILE
from stretto.teams.registry import load_target

USUAL_NAME = "team.yaml"


def init(path: Path = Path(), /) -> ExitCode:
    """Write a starter team file, and beside it the schema for your editor. Nothing is overwritten.

    Parameters
    ----------
    path
        A file that ends in .yaml or .yml, or a folder for team.yaml.
    """
    is_file = path.suffix.lower() in (".yaml", ".yml")
    team = path if is_file else path / USUAL_NAME
    try:
        if path.suffix and not (is_file or path.is_dir()):
            raise UsageError(f"{path} is no folder, and a team file's name ends in .yaml or .yml.")
        team.parent.mkdir(parents=True, exist_ok=True)
        _copy("starter.yaml", team)
        with suppress(FileExistsError):
            _copy(SCHEMA_FILE, team.with_name(SCHEMA_FILE))
    except FileExistsError as error:
        raise UsageError(f"{error.filename} exists already. Choose another name.") from None
    except OSError as error:
        raise UsageError(f"{error.filename} cannot be written: {error.strerror}.") from None
    target = f"./{team}" if str(team).startswith("-") else str(team)
    check = command_line("check", target, store=None)
    run = command_line("run", target, "A four-day week", store=None)
    print(printable(f"Wrote {team}. Edit it, then:\n  {check}\n  {run}"))
    return ExitCode.YES


def _copy(resource: str, path: Path) -> None:
    with path.open("xb") as file:
        file.write(files("stretto.teamfile").joinpath(resource).read_bytes())


MAX_NAMES_SHOWN = 12


def check(
    target: TargetArgument,
    /,
    *,
    input: Annotated[str | None, Parameter(allow_leading_hyphen=True)] = None,
    encoding: EncodingOption = None,
    timeout: TimeLimit = 60,
    format: FormatOption = "text",
) -> ExitCode:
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
            value = input_for(team, input, encoding)
            inputs = lambda _: value  # noqa: E731
        report = asyncio.run(check_team(team, inputs, timeout, _announce))
    if format == "json":
        print_json({"team": team.name, "sound": not report.problems} | asdict(report))
    else:
        out = console()
        for line in _lines(team.name, report):
            out.print(line, soft_wrap=True)
    return ExitCode.NO if report.problems else ExitCode.YES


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


# Mermaid 11's defaults for maxEdges and maxTextSize.
MAX_EDGES, MAX_CHARACTERS = 500, 50_000


def graph(target: TargetArgument, /) -> None:
    """Print a team as a Mermaid flowchart. No step is run."""
    with users_prints("json"):
        diagram = Trace(load_target(target, starts_servers=False).flow).diagram
    text = flowchart(diagram)
    if not sys.stdout.encoding.lower().startswith("utf"):
        text = re.sub(r"[^\x00-\x7f]", as_entity, text)
    print(text)
    if len(diagram.edges) > MAX_EDGES or len(text) > MAX_CHARACTERS:
        tell("To draw a chart this large, Mermaid may need a higher maxEdges and maxTextSize.")
