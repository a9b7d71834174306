"""`stretto serve` and `stretto worker`, which offer teams to others."""

import asyncio
import os
import re
import secrets
import signal
import socket
import sys
from collections.abc import Callable, Sequence
from contextlib import AsyncExitStack, suppress
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from types import FrameType
from typing import TYPE_CHECKING, Annotated, Any

from cyclopts import Parameter, validators

from stretto import Budget, ExitCode, Team, UsageError
from stretto.cli.options import (
    BudgetOptions,
    CommandOptions,
    FleetOptions,
    MaxRunsOption,
    ModelOptions,
    PlaybookOption,
    QueueOptions,
    SandboxOptions,
    Seconds,
    StoreOption,
    TeamArgument,
    flag,
    limits_of,
    refuse_a_model,
)
from stretto.cli.running import model_for
from stretto.cli.terminal import STOPS, complain, on_stop, tell, users_prints
from stretto.cluster import Fleet, FleetError, Worker
from stretto.cluster.worker import GRACE_SECONDS
from stretto.extras import require_extra
from stretto.runtime.specs import Limits
from stretto.server.service import MAX_QUEUED, MAX_RUNS, Service, by_name
from stretto.store.location import IN_MEMORY, in_full, locate, shown
from stretto.store.records import RunOrigin
from stretto.teams.registry import DEFAULT, built_in_teams, load_target

if TYPE_CHECKING:
    from stretto.server.webhook import Webhook

PORT = 8642


@Parameter(name="*", group="Dashboard and API")
@dataclass(frozen=True, kw_only=True)
class WebOptions:
    port: Annotated[int, Parameter(validator=validators.Number(gte=0, lt=2**16))] = PORT
    """The port on 127.0.0.1; 0 is any free one."""
    webhook: Annotated[str | None, Parameter(metavar="URL")] = None
    """Post each question to this address. Also STRETTO_WEBHOOK."""
    max_runs: MaxRunsOption = MAX_RUNS
    max_queued: Annotated[int, Parameter(validator=validators.Number(gte=0))] = MAX_QUEUED
    """The most runs to keep waiting for their turn. Any more are refused."""


def serve(
    *teams: TeamArgument,
    mcp: bool = False,
    config: Path | None = None,
    playbook: PlaybookOption = None,
    repo: Path | None = None,
    store: StoreOption = None,
    web: WebOptions | None = None,
    commands: CommandOptions | None = None,
    sandbox: SandboxOptions | None = None,
    fleet: QueueOptions | None = None,
    model: ModelOptions | None = None,
    budget: BudgetOptions | None = None,
) -> ExitCode:
    """Serve the dashboard and the API on this machine. The budget is for each run.

    It shows the runs of every process that uses the store, and starts only the teams named here:
    by default `review` and `contract`.
    Its token is in the link that it prints, unless STRETTO_TOKEN sets one.
    The teams are also MCP tools, at `/mcp`.
    With `--temporal`, a fleet's workers do the runs.

    Parameters
    ----------
    mcp
        Instead, offer each team (by default `review`) as an MCP tool on standard input and output.
    config
        A project's `stretto.yaml`, to adjust the review.
    repo
        Also offer `build`, in this repository and no other.
    """
    # Taken out before any team is loaded, so that no process that a run starts inherits them.
    token, webhook = os.environ.pop("STRETTO_TOKEN", ""), os.environ.pop("STRETTO_WEBHOOK", "")
    if workers := (fleet or QueueOptions()).build():
        _refuse_what_a_fleet_decides(mcp, web or WebOptions(), model)
    if workers and repo:
        raise UsageError("A build runs commands, which a worker never does. Add: --temporal ''")
    building = _build_options(repo, commands or CommandOptions(), sandbox or SandboxOptions())
    more = ("build",) if repo else ()
    load = partial(load_teams, model=model, config=config, playbook=playbook, **building)
    limits = limits_of(budget)
    # In full, because the person who answers a question is in another folder.
    place = in_full(store)
    web = web or WebOptions()
    if not mcp:
        address = web.webhook or webhook
        teams = (*(teams or [team.name for team in built_in_teams() if not team.why_local]), *more)
        _serve_web(partial(load, teams), limits, place, web, token.strip(), address, workers)
    elif web != WebOptions():
        raise UsageError(
            "--mcp serves no dashboard, so the dashboard's options do nothing. For MCP over HTTP, "
            "leave --mcp out, and connect to /mcp."
        )
    else:
        _serve_mcp(partial(load, (*(teams or (DEFAULT,)), *more)), limits, place)
    return ExitCode.YES


def load_teams(targets: Sequence[str], model: ModelOptions | None, **options: Any) -> list[Team]:
    """Each once, with its model and with those of the `options` that it takes."""
    options = {name: value for name, value in options.items() if value}
    distinct = {RunOrigin(target=target).address: target for target in targets}
    teams = [load_target(target) for target in distinct.values()]
    for name in options:
        if not any(name in team.options for team in teams):
            raise UsageError(
                f"None of these teams takes {flag(name)}. Add the one that does, or drop it."
            )
    teams = [
        team.configure({name: options[name] for name in team.options if name in options})
        for team in teams
    ]
    return [replace(team, model=model_for(team, model)) for team in teams]


def _build_options(
    repo: Path | None, commands: CommandOptions, sandbox: SandboxOptions
) -> dict[str, Any]:
    if repo is None:
        if (commands, sandbox) != (CommandOptions(), SandboxOptions()):
            raise UsageError("Commands and a sandbox are for a served build. Add: --repo FOLDER")
        return {}
    box = {"sandbox": sandbox.sandbox(), "limits": sandbox.limits()}
    return {"repo": repo, "commands": commands.commands(), **box}


def _refuse_what_a_fleet_decides(mcp: bool, web: WebOptions, model: ModelOptions | None) -> None:
    if mcp:
        raise UsageError("--mcp runs its tools on this machine. Leave the fleet out: --temporal ''")
    if (web.max_runs, web.max_queued) != (MAX_RUNS, MAX_QUEUED):
        raise UsageError(
            "With a fleet, Temporal queues the runs. Drop --max-queued, and give --max-runs to "
            "stretto worker."
        )
    refuse_a_model(model)


def _serve_web(
    load: Callable[[], list[Team]],
    limits: Limits,
    place: str,
    web: WebOptions,
    token: str,
    address: str,
    fleet: Fleet | None,
) -> None:
    require_extra("stretto serve", "server")
    from stretto.server.app import listen
    from stretto.server.webhook import Webhook

    if place == IN_MEMORY:
        raise UsageError("The dashboard reads a store on disk. Give --store a file's path.")
    if not re.fullmatch(r"[!-~]*", token):
        raise UsageError("STRETTO_TOKEN is sent in a header, so it must be ASCII, without spaces.")
    webhook = Webhook(address) if address else None
    with listen(web.port) as listening:
        with users_prints("json"):
            teams = load()
        service = Service(
            teams,
            place,
            limits=limits,
            max_runs=web.max_runs,
            max_queued=web.max_queued,
            fleet=fleet,
        )
        with suppress(KeyboardInterrupt):
            asyncio.run(_until_stopped(service, listening, token, webhook))


async def _until_stopped(
    service: Service, listening: socket.socket, own_token: str, webhook: "Webhook | None"
) -> None:
    from stretto.server.app import Listener, address_of

    token, address = own_token or secrets.token_urlsafe(24), address_of(listening)
    listener = Listener(service, token)
    async with AsyncExitStack() as closing:
        await closing.enter_async_context(service)
        if webhook:
            await closing.enter_async_context(webhook.announcing(service, address))
        # Left first, so that a second signal ends a server whose runs will not stop.
        closing.enter_context(on_stop(listener.stop))
        offered = ", ".join(service.teams) or "none; to start runs here, name some"
        tell(f"Store: {service.store.place}\nTeams: {offered}\nStop with Ctrl-C.")
        # A token that the user set may be a lasting one, so it is kept out of captured output.
        print(f"{address}/?token={'$STRETTO_TOKEN' if own_token else token}", flush=True)
        await listener.serve([listening])


def _serve_mcp(load: Callable[[], list[Team]], limits: Limits, place: str) -> None:
    require_extra("--mcp", "mcp")
    if sys.stdin is None or sys.stdout is None:
        raise UsageError("MCP needs standard input and output, and one of them is closed.")
    from stretto.server.mcp import private_stdio, serve_tools, tools_of

    with private_stdio() as stdio, users_prints("json"):
        tools = tools_of(load())
        tell(f"Serving over MCP, until standard input closes: {', '.join(tools)}")
        with suppress(KeyboardInterrupt):
            asyncio.run(serve_tools(tools, place, limits, stdio))


def worker(
    *teams: TeamArgument,
    max_runs: MaxRunsOption = MAX_RUNS,
    grace: Seconds = GRACE_SECONDS,
    config: Path | None = None,
    store: StoreOption = None,
    fleet: FleetOptions | None = None,
    model: ModelOptions | None = None,
    budget: BudgetOptions | None = None,
) -> ExitCode:
    """Do the runs that are submitted to a queue, with only the teams and the model named here.

    The budget is the most that one run may use. SIGTERM or Ctrl-C drains the worker, and a second
    one stops it at once. Either way, other workers go on with its unfinished runs.

    Parameters
    ----------
    grace
        How many seconds a drain gives the runs under way to finish here.
    config
        A `stretto.yaml` with the analysers and the models that a review may ask for.
    """
    if not teams:
        raise UsageError("Name the teams to work on, as in: stretto worker review team.yaml")
    if not (joined := (fleet or FleetOptions()).build()):
        raise UsageError("A worker needs Temporal's address. Add: --temporal HOST:PORT")
    most, place = Budget(**{"calls": None, **limits_of(budget)}), locate(store)
    offered = by_name(load_teams(teams, model, config=config))
    working = Worker(
        joined,
        offered.values(),
        store=place,
        max_runs=max_runs,
        grace_seconds=grace,
        max_budget=most,
    )
    names = ", ".join(offered)
    ready = f"Store: {shown(place)}\nTeams: {names}\nWorking on the queue {joined.queue}."
    return asyncio.run(_work_until_stopped(working, ready, grace))


async def _work_until_stopped(working: Worker, ready: str, grace: float) -> ExitCode:
    loop, stopping = asyncio.get_running_loop(), asyncio.Event()

    # Not the loop's handlers: a step that blocks the loop must not hold up the second signal.
    def drain(_number: int, _frame: FrameType | None) -> None:
        _handle(lambda *_: os._exit(ExitCode.INCOMPLETE))
        loop.call_soon_threadsafe(stopping.set)

    async with working:
        _handle(drain)
        tell(ready)
        serving = asyncio.create_task(working.serve())
        stopped = asyncio.create_task(stopping.wait())
        await asyncio.wait([serving, stopped], return_when=asyncio.FIRST_COMPLETED)
        serving.cancel()
        stopped.cancel()
        try:
            with suppress(asyncio.CancelledError):
                await serving
        except FleetError as error:
            complain(str(error))
            return ExitCode.INCOMPLETE
        tell(f"Draining, for up to {grace:g} s. Signal again to stop at once.")
    tell("The worker has drained.")
    return ExitCode.YES


def _handle(handler: "signal._HANDLER") -> None:
    for stop in STOPS:
        signal.signal(stop, handler)
