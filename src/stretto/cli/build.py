"""`stretto build`."""

import re
from pathlib import Path
from typing import Annotated

from cyclopts import Parameter, validators

from stretto import ExitCode, UsageError
from stretto.cli.inputs import text_or_file
from stretto.cli.options import (
    BudgetOptions,
    CommandOptions,
    EncodingOption,
    FormatOption,
    IdOption,
    ModelOptions,
    ReuseOption,
    SandboxOptions,
    StoreOption,
    limits_of,
)
from stretto.cli.running import Invocation
from stretto.cli.terminal import standard_input, tell, users_prints
from stretto.documents.text import text_in
from stretto.runtime import new_run_id
from stretto.teams.build import Order
from stretto.teams.build.order import MAX_REQUIREMENT_BYTES
from stretto.teams.build.product import BuildTeam
from stretto.teams.build.target import root_of
from stretto.teams.build.team import preflight
from stretto.teams.project import project_for


def build(
    requirement: Annotated[str, Parameter(allow_leading_hyphen=True)],
    /,
    *,
    repo: Path = Path(),
    branch: str | None = None,
    follows: Annotated[str | None, Parameter(name="--continue")] = None,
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
) -> ExitCode:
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
    follows
        An earlier build to follow up: its run's id, or its branch, which gets the new commit.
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
        follows=follows,
        commands=run.commands(),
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
        team = BuildTeam.of(project_for(config, root, tell))
    invocation = Invocation(
        run_id=run_id,
        store=store,
        format=format,
        model=(model or ModelOptions()).build(),
        limits=limits_of(budget),
    )
    return invocation.start(team, order, reuse=reuse, dry_run=dry_run)


def _read(argument: str, encoding: str | None) -> str:
    # To take `-` as the requirement, the parser has to take a mistyped option too.
    if re.fullmatch(r"--?[a-z][\w-]*(=.*)?", argument):
        raise UsageError(f"Unknown option: {argument}. See: stretto build --help")
    if argument == "-":
        return text_in(standard_input(), "Standard input", encoding, MAX_REQUIREMENT_BYTES).strip()
    if not (text := text_or_file(argument, "The requirement", encoding, MAX_REQUIREMENT_BYTES)):
        raise UsageError("The requirement is empty. Say what to build.")
    return text
