"""`stretto review`."""

import asyncio
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Annotated

from cyclopts import Parameter

from stretto import ExitCode, UsageError
from stretto.cli.inputs import text_or_file
from stretto.cli.options import (
    FORMAT,
    BudgetOptions,
    EncodingOption,
    ExitZeroOption,
    IdOption,
    LangOption,
    ModelOptions,
    ReuseOption,
    ReviewFormat,
    SandboxOptions,
    SarifOption,
    StoreOption,
    SubmitOptions,
    limits_of,
)
from stretto.cli.review_history import History, as_begun, conditions_for
from stretto.cli.running import Invocation
from stretto.cli.terminal import standard_input, tell, users_prints
from stretto.core import plain
from stretto.documents.text import require_writable
from stretto.runtime import new_run_id
from stretto.teams.ratings import Severity
from stretto.teams.review import policy
from stretto.teams.review.history import RepositoryId
from stretto.teams.review.hosts import host_of
from stretto.teams.review.hosts.protocol import PullRequest
from stretto.teams.review.hosts.reading import read_pull
from stretto.teams.review.product import Delivery, ReviewTeam
from stretto.teams.review.sources.gather import paths_origin, stream_origin
from stretto.teams.review.sources.git import checkout_origin
from stretto.teams.review.sources.project import Origin
from stretto.teams.review.versions import packed

MAX_CONTEXT_BYTES = 1_000_000


@Parameter(name="*", group="Briefing")
@dataclass(frozen=True, kw_only=True)
class BriefingOptions:
    context: str | None = None
    """What the change is for: text, or a file."""
    ignore: tuple[str, ...] = ()
    """Skip the files that match this pattern, as in a `.gitignore`."""
    analysis: tuple[Path, ...] = ()
    """Take in another analyser's findings, from its SARIF log."""
    baseline: Path | None = None
    """An earlier report, in JSON or SARIF. Its findings are known, and decide nothing."""


def review(
    *paths: Annotated[str, Parameter(allow_leading_hyphen=True)],
    staged: bool = False,
    base: str | None = None,
    pr: str | None = None,
    post: bool = False,
    full: bool = False,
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
) -> ExitCode:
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
        Review the GitHub pull request or GitLab merge request at this address.
    post
        Post the review on that pull request. Needs GITHUB_TOKEN or GITLAB_TOKEN.
    full
        With `--pr` or `--reuse`, review the whole change, and not only what is new.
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
    chosen = None if workers else (model or ModelOptions()).build()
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
    host = None if pr is None else host_of(PullRequest.at(pr), tell)
    if host and post:
        host.api.require_token()
    if sarif:
        require_writable(sarif)
    if host:
        pull, origin = read_pull(host, encoding)
        repository = RepositoryId.at(pull.repository_url)
        delivery = Delivery(fail_on, pull if post else None, repository, pull.number)
    else:
        origin = origin_of(paths, staged, base, encoding)
        delivery = Delivery(fail_on, repository=RepositoryId.of(origin))
    run_id = id or new_run_id()
    history = asyncio.run(History.read(store, run_id, reuse, delivery))
    origin = replace(origin, change=replace(origin.change, rejections=history.rejections))
    box, told = sandbox or SandboxOptions(), briefing or BriefingOptions()
    proving = (
        policy.proving_of(origin, python, box.sandbox(), box.limits(), tell) if prove else None
    )
    with users_prints(format):
        settings = policy.settings_for(origin, config, tell)
        team = ReviewTeam.of(settings.model_copy(update={"lang": lang or settings.lang}), proving)
    context = told.context and text_or_file(told.context, "The context", None, MAX_CONTEXT_BYTES)
    is_own_work = not paths and base is None and pr is None
    baseline = told.baseline and policy.baseline_of(origin, told.baseline, is_own_work, tell)
    change = policy.briefed(
        origin,
        settings,
        context=context or "",
        ignore=told.ignore,
        baseline=baseline or (),
        analysis=told.analysis,
        notify=tell,
    )
    conditions = conditions_for(chosen, team, change)
    if history.begun:
        change = as_begun(change, history.begun)
    elif conditions and not full:
        earlier = history.earlier(conditions, None if reuse else host, posts=post, tell=tell)
        change = replace(change, earlier=earlier)
    if workers:
        change = packed(change, tell)
    invocation = Invocation(
        run_id=run_id,
        store=store,
        format=format,
        files={"sarif": sarif} if sarif else {},
        exit_zero=exit_zero,
        delivery=plain(replace(delivery, conditions=conditions)),
        model=chosen,
        limits=limits_of(budget),
        fleet=workers,
        detach=fleet.detach,
    )
    return invocation.start(team, change, reuse=reuse)


def origin_of(
    paths: tuple[str, ...], staged: bool, base: str | None, encoding: str | None
) -> Origin:
    # To take `-` as a path, the parser has to take mistyped options as paths too.
    if unknown := [path for path in paths if path.startswith("-") and path != "-"]:
        raise UsageError(f"Unknown option: {unknown[0]}. See: stretto review --help")
    if bool(paths) + staged + (base is not None) > 1 or ("-" in paths and len(paths) > 1):
        raise UsageError("Give only one of these: paths, - for standard input, --staged, --base.")
    if paths == ("-",):
        return stream_origin(standard_input(), encoding)
    if paths:
        return paths_origin(paths, encoding)
    return checkout_origin(staged=staged, base=base, encoding=encoding)
