"""`stretto serve`."""

import asyncio
import os
import re
import secrets
import socket
import sys
from contextlib import AsyncExitStack, suppress
from dataclasses import dataclass
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from cyclopts import Parameter, validators

from stretto import UsageError
from stretto.cli.exit_codes import Exit
from stretto.cli.flags import (
    MaxRunsOption,
    PlaybookOption,
    StoreOption,
    TeamArgument,
)
from stretto.cli.fleet_options import QueueOptions, refuse_a_model
from stretto.cli.options import BudgetOptions, ModelOptions
from stretto.cli.prints import users_prints
from stretto.cli.serving.offers import NO_BUILD, Terms
from stretto.cli.signals import on_stop
from stretto.cli.terminal import tell
from stretto.server.review import REVIEW
from stretto.server.run_queue import MAX_QUEUED, MAX_RUNS
from stretto.server.service import Service
from stretto.store.location import IN_MEMORY, in_full
from stretto.teams.build import Order

if TYPE_CHECKING:
    from stretto.cluster import Fleet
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
    store: StoreOption = None,
    web: WebOptions | None = None,
    fleet: QueueOptions | None = None,
    model: ModelOptions | None = None,
    budget: BudgetOptions | None = None,
) -> Exit:
    """Serve the dashboard and the API on this machine. The budget is for each run.

    It shows the runs of every process that uses the store, and starts only the teams named here.
    Its token is in the link that it prints, unless STRETTO_TOKEN sets one.
    With `--temporal`, a fleet's workers do the runs.

    Parameters
    ----------
    mcp
        Instead, offer each team (by default `review`) as an MCP tool on standard input and output.
    config
        A project's `stretto.yaml`, to adjust the review.
    """
    # Taken out before any team is loaded, so that no process that a run starts inherits them.
    token, webhook = os.environ.pop("STRETTO_TOKEN", ""), os.environ.pop("STRETTO_WEBHOOK", "")
    if workers := (fleet or QueueOptions()).build():
        _refuse_what_a_fleet_decides(mcp, web or WebOptions(), model)
    terms = Terms(
        model or ModelOptions(), budget or BudgetOptions(), config, playbook, bool(workers)
    )
    # In full, because the person who answers a question is in another folder.
    place = in_full(store)
    web = web or WebOptions()
    if not mcp:
        _serve_web(teams, terms, place, web, token.strip(), web.webhook or webhook, workers)
    elif web != WebOptions():
        raise UsageError("--mcp serves no dashboard, so the dashboard's options do nothing.")
    else:
        _serve_mcp(teams or (REVIEW,), terms, place)
    return Exit.YES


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
    teams: tuple[str, ...],
    terms: Terms,
    place: str,
    web: WebOptions,
    token: str,
    address: str,
    fleet: "Fleet | None",
) -> None:
    from stretto.server.app import listen
    from stretto.server.webhook import Webhook

    if place == IN_MEMORY:
        raise UsageError("The dashboard reads a store on disk. Give --store a file's path.")
    if not re.fullmatch(r"[!-~]*", token):
        raise UsageError("STRETTO_TOKEN is sent in a header, so it must be ASCII, without spaces.")
    webhook = Webhook(address) if address else None
    with listen(web.port) as listening:
        with users_prints("json"):
            offers = terms.offers(teams)
        if any(offer.flow.takes is Order for offer in offers):
            raise UsageError(NO_BUILD)
        service = Service(
            offers, place, max_runs=web.max_runs, max_queued=web.max_queued, fleet=fleet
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
        offered = ", ".join(service.offers) or "none; to start runs here, name some"
        tell(f"Store: {service.store.place}\nTeams: {offered}\nStop with Ctrl-C.")
        # A token that the user set may be a lasting one, so it is kept out of captured output.
        print(f"{address}/?token={'$STRETTO_TOKEN' if own_token else token}", flush=True)
        await listener.serve([listening])


def _serve_mcp(teams: tuple[str, ...], terms: Terms, place: str) -> None:
    if find_spec("mcp") is None or find_spec("mcp_types") is None:  # Version 1 has no mcp_types.
        raise UsageError(
            "--mcp needs the mcp extra, with version 2 of the SDK. In your clone of Stretto, run: "
            "pip install '.[mcp]'"
        )
    if sys.stdin is None or sys.stdout is None:
        raise UsageError("MCP needs standard input and output, and one of them is closed.")
    from stretto.server.mcp import private_stdio, serve_tools, tools_of

    with private_stdio() as stdio, users_prints("json"):
        tools = tools_of(terms.offers(teams))
        tell(f"Serving over MCP, until standard input closes: {', '.join(tools)}")
        with suppress(KeyboardInterrupt):
            asyncio.run(serve_tools(tools, place, stdio))
