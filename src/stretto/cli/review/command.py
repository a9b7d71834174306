"""`stretto review`."""

from functools import partial
from pathlib import Path
from typing import Annotated

from cyclopts import Parameter

from stretto import Result, Status, UsageError
from stretto.cli.exit_codes import Exit
from stretto.cli.files import require_writable
from stretto.cli.flags import (
    FORMAT,
    EncodingOption,
    ExitZeroOption,
    IdOption,
    LangOption,
    ReuseOption,
    ReviewFormat,
    SarifOption,
    StoreOption,
)
from stretto.cli.fleet_options import SubmitOptions
from stretto.cli.options import BudgetOptions, ModelOptions, SandboxOptions
from stretto.cli.prints import users_prints
from stretto.cli.review.briefing import BriefingOptions, as_told_before, briefed, proving_of
from stretto.cli.review.delivery import Delivery, deliver
from stretto.cli.review.reading import origin_of, settings_for
from stretto.cli.review.section import ReviewSection
from stretto.cli.running.handover import Handover, Outlet
from stretto.cli.running.launch import Invocation, Launch
from stretto.core import Schema, plain
from stretto.models.model import choose_model
from stretto.report.runs import problem_line
from stretto.runtime import new_run_id
from stretto.teams import review as team
from stretto.teams.ratings import Severity
from stretto.teams.review.github.api import require_token
from stretto.teams.review.language import in_language
from stretto.teams.review.proof.functions import changed_functions

TARGET = "review"
PROVING = "proving"
# A prover's and a fixer's, each with room to be asked again.
_CALLS_TO_PROVE_A_FUNCTION = 6


def review(
    *paths: Annotated[str, Parameter(allow_leading_hyphen=True)],
    staged: bool = False,
    base: str | None = None,
    pr: str | None = None,
    post: bool = False,
    prove: bool = False,
    python: str | None = None,
    format: Annotated[ReviewFormat, FORMAT] = "text",
    sarif: SarifOption = None,
    lang: LangOption = None,
    fail_on: Severity | None = None,
    exit_zero: ExitZeroOption = False,
    encoding: EncodingOption = None,
    config: Path | None = None,
    id: IdOption = None,
    reuse: ReuseOption = None,
    store: StoreOption = None,
    briefing: BriefingOptions | None = None,
    sandbox: SandboxOptions | None = None,
    fleet: SubmitOptions | None = None,
    model: ModelOptions | None = None,
    budget: BudgetOptions | None = None,
) -> Exit:
    """Review code with a team of agents. With no argument, review the uncommitted changes.

    Exits 0 on APPROVE or CHECKS_PASSED, 1 on any other verdict, 2 on bad usage, and 3 if the
    review is incomplete.

    Parameters
    ----------
    paths
        Files, folders or diff files; `-` is standard input.
    staged
        Review the staged changes.
    base
        Review everything since this branch left the given branch, tag or commit.
    pr
        Review the GitHub pull request at this address.
    post
        Post the review on that pull request. Needs GITHUB_TOKEN.
    prove
        Run the changed Python in the sandbox, before and after the change, to reproduce bugs.
    python
        With `--prove`, the Python that has the project's dependencies. Default: the active one.
    fail_on
        Exit 1 only for a confirmed finding that is at least this severe, whatever the verdict.
    config
        The project's settings, in a file that you trust. Default: the base's `stretto.yaml`.
    """
    fleet = fleet or SubmitOptions()
    workers = fleet.fleet_for(model, format, sarif=sarif, post=post)
    pinned = ModelOptions() if workers else (model or ModelOptions()).pinned()
    if workers and prove:
        raise UsageError(
            "--prove runs the change's code, which a worker never does. Drop it, or review on "
            "this machine with --temporal ''."
        )
    if pr is not None and (paths or staged or base is not None):
        raise UsageError("--pr names the change by itself. Drop the paths, --staged and --base.")
    if post and pr is None:
        raise UsageError("--post needs a pull request to post on. Add: --pr URL")
    if not prove and (python or sandbox not in (None, SandboxOptions())):
        raise UsageError("Without --prove no code is run, so these options do nothing. Add it.")
    if post:
        require_token()
    if sarif:
        require_writable(sarif)
    if pr is None:
        pull, origin = None, origin_of(paths, staged, base, encoding)
    else:
        from stretto.teams.review.github.reading import read_pull

        pull, origin = read_pull(pr, encoding)
    proving = proving_of(origin, python, sandbox or SandboxOptions()) if prove else None
    with users_prints(format):
        settings = settings_for(origin, config)
    settings = settings.model_copy(update={"lang": lang or settings.lang})
    is_own_work = not paths and base is None and pr is None
    change = briefed(origin, settings, briefing or BriefingOptions(), is_own_work=is_own_work)
    if reuse:
        change = as_told_before(change, reuse, store)
    launch = Launch(
        target=TARGET,
        model=pinned,
        budget=budget or BudgetOptions(),
        reuse=reuse,
        settings=settings.model_dump(exclude_defaults=True)
        | ({PROVING: plain(proving)} if proving else {}),
        delivery=plain(Delivery(fail_on, pull if post else None)),
    )
    invocation = Invocation(id or new_run_id(), store, launch, format)
    if not workers:
        return conduct(invocation, change, exit_zero, sarif)
    outlet = Outlet(team.Report, partial(conclude, invocation, change, exit_zero, sarif))
    handover = Handover(invocation, workers, TARGET, fleet.detach)
    return handover.conduct(team.review_team(settings), change, outlet)


def conduct(
    invocation: Invocation, change: team.Change, exit_zero: bool, sarif: Path | None = None
) -> Exit:
    """Start or resume a review, and write its report."""
    launch, settings = invocation.launch, _settings_of(invocation.launch)
    proving = Schema[team.Proving | None](team.Proving | None).check(launch.settings.get(PROVING))
    with users_prints(invocation.format):
        flow = settings.team(proving=proving)
    model = launch.build_model()
    profile = settings.weakest(lambda name: (choose_model(name) if name else model).profile)
    calls = team.calls_needed(change, profile)
    if proving:
        proving.require()
        calls += _CALLS_TO_PROVE_A_FUNCTION * sum(len(changed_functions(f)) for f in change.files)
    budget = launch.budget.build(calls)
    with invocation.execute(flow, change, budget, calls_model=bool(change.files)) as result:
        return conclude(invocation, change, exit_zero, sarif, result)


def conclude(
    invocation: Invocation,
    change: team.Change,
    exit_zero: bool,
    sarif: Path | None,
    result: Result[team.Report],
) -> Exit:
    launch, settings = invocation.launch, _settings_of(invocation.launch)
    if result.status in (Status.OK, Status.DEGRADED):
        report = result.output
    else:
        unfinished = team.Report.unfinished(
            change, problem_line(result.problems[-1], settings.lang)
        )
        report = in_language(unfinished, settings.lang)
    delivery = Schema[Delivery](Delivery).check(launch.delivery)
    was_delivered = deliver(report, result, change, invocation.format, sarif, delivery.pull)
    invocation.advise(result)
    if result.status is not Status.OK or not was_delivered:
        return Exit.INCOMPLETE
    return Exit.YES if exit_zero or delivery.passes(report, settings.rules) else Exit.NO


def _settings_of(launch: Launch) -> ReviewSection:
    return ReviewSection.model_validate({k: v for k, v in launch.settings.items() if k != PROVING})
