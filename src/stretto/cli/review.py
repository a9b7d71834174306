"""`stretto review`."""

import sys
from pathlib import Path
from typing import Annotated

from cyclopts import Parameter

from stretto import Status, UsageError
from stretto.cli.exit_codes import Exit
from stretto.cli.launch import Format, Invocation, Launch
from stretto.cli.options import BudgetOptions, ModelOptions, StoreOption
from stretto.cli.prints import users_prints
from stretto.cli.project import ReviewSection, project_for
from stretto.cli.reports.markdown import markdown_report
from stretto.cli.reports.text import print_report
from stretto.cli.terminal import print_json
from stretto.core.values import plain
from stretto.documents.run_json import run_fields
from stretto.documents.text import require_encoding
from stretto.models.model import choose_model
from stretto.runtime import new_run_id
from stretto.teams import review as team

TARGET = "review"

ExitZero = Annotated[
    bool, Parameter(help="Exit 0 whatever the verdict. An incomplete review still exits 3.")
]


def review(
    *paths: Annotated[str, Parameter(allow_leading_hyphen=True)],
    staged: bool = False,
    base: str | None = None,
    format: Format = "text",
    exit_zero: ExitZero = False,
    encoding: str | None = None,
    config: Path | None = None,
    id: str | None = None,
    reuse: str | None = None,
    store: StoreOption = None,
    model: ModelOptions | None = None,
    budget: BudgetOptions | None = None,
) -> Exit:
    """Review code with a team of agents. With no argument, review the uncommitted changes.

    Exits 0 on APPROVE, 1 on any other verdict, 2 on bad usage, and 3 if the review is incomplete.

    Parameters
    ----------
    paths
        Files, folders or diff files; `-` is standard input.
    staged
        Review the staged changes.
    base
        Review everything since this branch left the given branch, tag or commit.
    format
        How to write the report.
    encoding
        The files' encoding, where it is detected wrongly.
    config
        The project's settings, in a file that you trust. Default: the project's `stretto.yaml`.
    id
        The run's id. A run that has it already is resumed.
    reuse
        Take the answer to every unchanged model request from this earlier run.
    """
    pinned = (model or ModelOptions()).pinned()
    change = _gather(paths, staged, base, encoding and require_encoding(encoding))
    # Of files that are named outright, none has "changed": they are reviewed as they stand.
    changed = [f.path for f in change.files if not paths or any(p.marks for p in f.passages)]
    with users_prints(format):
        settings = project_for(
            config, changed + [e.file for e in change.unread if not paths]
        ).review
    launch = Launch(
        target=TARGET,
        model=pinned,
        budget=budget or BudgetOptions(),
        reuse=reuse,
        settings=settings.model_dump(exclude_defaults=True),
    )
    return conduct(Invocation(id or new_run_id(), store, launch, format), change, exit_zero)


def conduct(invocation: Invocation, change: team.Change, exit_zero: bool) -> Exit:
    """Start or resume a review, and write its report."""
    launch = invocation.launch
    settings = ReviewSection.model_validate(launch.settings)
    with users_prints(invocation.format):
        flow = settings.team()
    model = launch.build_model()
    profile = settings.weakest(lambda name: (choose_model(name) if name else model).profile)
    budget = launch.budget.build(team.calls_needed(change, profile))
    with invocation.execute(flow, change, budget, calls_model=bool(change.files)) as result:
        if result.status in (Status.OK, Status.DEGRADED):
            report = result.output
        else:
            report = team.Report.unfinished(change, str(result.problems[-1]))

    match invocation.format:
        case "json":
            fields = run_fields(result.id, result.status, result.problems, result.usage)
            print_json(fields | plain(report))
        case "markdown":
            print(markdown_report(report, result))
        case "text":
            print_report(report, result)
    invocation.advise(result)
    if result.status is not Status.OK:
        return Exit.INCOMPLETE
    return Exit.YES if exit_zero or report.verdict == "APPROVE" else Exit.NO


def _gather(
    paths: tuple[str, ...], staged: bool, base: str | None, encoding: str | None
) -> team.Change:
    # To take `-` as a path, the parser has to take mistyped options as paths too.
    if unknown := [path for path in paths if path.startswith("-") and path != "-"]:
        raise UsageError(f"Unknown option: {unknown[0]}. See: stretto review --help")
    if bool(paths) + staged + (base is not None) > 1 or ("-" in paths and len(paths) > 1):
        raise UsageError("Give only one of these: paths, - for standard input, --staged, --base.")
    if paths == ("-",):
        return team.from_stream(sys.stdin.buffer, encoding)
    if paths:
        return team.from_paths(paths, encoding)
    return team.from_git(staged=staged, base=base, encoding=encoding)
