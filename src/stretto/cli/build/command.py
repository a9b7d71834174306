"""`stretto build`."""

import re
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated

from cyclopts import Parameter, validators

from stretto import Status, UsageError
from stretto.cli.exit_codes import Exit
from stretto.cli.files import standard_input
from stretto.cli.flags import (
    EncodingOption,
    FormatOption,
    IdOption,
    ReuseOption,
    StoreOption,
)
from stretto.cli.options import BudgetOptions, ModelOptions, SandboxOptions
from stretto.cli.prints import users_prints
from stretto.cli.project import Project, project_for
from stretto.cli.running.inputs import text_or_file
from stretto.cli.running.launch import Invocation, Launch
from stretto.cli.terminal import console, tell
from stretto.documents.text import text_in
from stretto.report import to_terminal
from stretto.runtime import new_run_id
from stretto.teams.build import Commands, Order, Report, formats
from stretto.teams.build.delivery import root_of
from stretto.teams.build.order import MAX_REQUIREMENT_BYTES
from stretto.teams.build.team import build_team, preflight

TARGET = "build"
DEFAULT_CALLS = 2000


@Parameter(name="*", group="Commands")
@dataclass(frozen=True, kw_only=True)
class CommandOptions:
    test_cmd: str | None = None
    """Runs all the tests. Default: pytest."""
    setup_cmd: str | None = None
    """Installs dependencies, and alone gets the network. Default: pip, on what Python declares."""
    lint_cmd: str | None = None
    """Formats and lints. What it mends in the changed files is kept."""
    build_cmd: str | None = None
    """Builds the project, before its tests."""


def build(
    requirement: Annotated[str, Parameter(allow_leading_hyphen=True)],
    /,
    *,
    repo: Path = Path(),
    branch: str | None = None,
    yes: bool = False,
    allow: tuple[str, ...] = (),
    rounds: Annotated[int, Parameter(validator=validators.Number(gte=0, lte=100))] = Order.rounds,
    dry_run: bool = False,
    format: FormatOption = "text",
    encoding: EncodingOption = None,
    config: Path | None = None,
    id: IdOption = None,
    reuse: ReuseOption = None,
    store: StoreOption = None,
    commands: CommandOptions | None = None,
    sandbox: SandboxOptions | None = None,
    model: ModelOptions | None = None,
    budget: BudgetOptions | None = None,
) -> Exit:
    """Turn a requirement into a tested commit on a new branch. Your files are never touched.

    Exits 0 if the tests ran and passed, 1 if not, 2 on bad usage, 3 if the work is incomplete, and
    4 if it waits for an answer.

    Parameters
    ----------
    requirement
        What to build: text, a file, or `-` for standard input.
    repo
        A git repository, or an empty folder.
    branch
        The new branch. Default: `stretto/` and the run's id.
    yes
        Ask nothing: record assumptions, and fail where a person would have to decide.
    allow
        A package that may be added without asking or, with `--setup-cmd`, a manifest.
    rounds
        How often a task's code may be repaired.
    dry_run
        Print the diff, and make no branch.
    config
        The project's settings, in a file that you trust. Default: the project's `stretto.yaml`.
    """
    run, box, root = commands or CommandOptions(), sandbox or SandboxOptions(), root_of(str(repo))
    order = Order(
        requirement=_read(requirement, encoding),
        repository=str(root),
        branch=branch,
        commands=Commands(
            setup=run.setup_cmd, lint=run.lint_cmd, build=run.build_cmd, test=run.test_cmd
        ),
        sandbox=box.sandbox(),
        limits=box.limits(),
        yes=yes,
        allow=allow,
        rounds=rounds,
    )
    run_id = id or new_run_id()
    if preflight(order, run_id).has_uncommitted_changes:
        tell("There are uncommitted changes. The build starts from HEAD, and leaves them alone.")
    with users_prints(format):
        project = project_for(config, root)
    launch = Launch(
        target=TARGET,
        model=(model or ModelOptions()).pinned(),
        budget=budget or BudgetOptions(),
        reuse=reuse,
        dry_run=dry_run,
        settings=project.model_dump(exclude_defaults=True),
    )
    return conduct(Invocation(run_id, store, launch, format), order)


def conduct(invocation: Invocation, order: Order) -> Exit:
    """Start or resume a build, and write its report."""
    project = Project.model_validate(invocation.launch.settings)
    with users_prints(invocation.format):
        flow = build_team(project.build, project.review.team(for_a_person=False))
    budget = invocation.launch.budget.build(DEFAULT_CALLS)
    with invocation.execute(flow, order, budget, calls_model=True) as result:
        if result.status in (Status.OK, Status.DEGRADED):
            report = result.output
        elif result.status is Status.WAITING:
            report = Report(summary="The build is waiting for an answer.")
        else:
            report = Report(summary="The build stopped before it was finished.")

    if invocation.format == "json":
        print(formats.json_report(report, result))
    else:
        to_terminal(formats.document(report, result), console())
    invocation.advise(result)
    if result.status is Status.OK:
        return Exit.YES if report.passed else Exit.NO
    return Exit.WAITING if result.status is Status.WAITING else Exit.INCOMPLETE


def _read(argument: str, encoding: str | None) -> str:
    # To take `-` as the requirement, the parser has to take a mistyped option too.
    if re.fullmatch(r"--?[a-z][\w-]*(=.*)?", argument):
        raise UsageError(f"Unknown option: {argument}. See: stretto build --help")
    if argument == "-":
        return text_in(standard_input(), "Standard input", encoding, MAX_REQUIREMENT_BYTES).strip()
    if not (text := text_or_file(argument, "The requirement", encoding, MAX_REQUIREMENT_BYTES)):
        raise UsageError("The requirement is empty. Say what to build.")
    return text
