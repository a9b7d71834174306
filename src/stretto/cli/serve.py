"""`stretto serve`."""

import asyncio
import os
import sys
from contextlib import suppress
from importlib.util import find_spec
from pathlib import Path

from stretto import UsageError
from stretto.cli.exit_codes import Exit
from stretto.cli.options import BudgetOptions, ModelOptions, StoreOption
from stretto.cli.prints import users_prints
from stretto.cli.project import Project, project_for
from stretto.cli.targets import budget_for, load_target, model_for
from stretto.cli.terminal import tell
from stretto.core import Schema
from stretto.server.offer import Offer
from stretto.server.review import REVIEW, review_offer
from stretto.store.database import IN_MEMORY
from stretto.store.store import locate


def serve(
    *teams: str,
    mcp: bool = False,
    config: Path | None = None,
    store: StoreOption = None,
    model: ModelOptions | None = None,
    budget: BudgetOptions | None = None,
) -> Exit:
    """Offer teams to other programs. The budget is for each run.

    Parameters
    ----------
    teams
        Team files, steps as `file.py:name`, or `review`, which is the default.
    mcp
        Offer each team as an MCP tool, over standard input and output.
    config
        A project's `stretto.yaml`, to adjust the review.
    """
    _require_mcp(mcp)
    from stretto.server.mcp.listing import tools_of
    from stretto.server.mcp.server import serve_tools
    from stretto.server.mcp.wire import private_wire

    if config and teams and REVIEW not in teams:
        raise UsageError("--config adjusts only the review. Add review to the teams, or drop it.")
    model, budget = model or ModelOptions(), budget or BudgetOptions()
    budget.build(None)  # A bad limit is refused now, and not at each call.
    # In full, because the person who answers a question is in another folder.
    place = locate(store)
    place = place if place == IN_MEMORY else str(Path(place).absolute())
    with private_wire() as wire, users_prints("json"):
        targets = {_origin(target): target for target in teams or [REVIEW]}
        tools = tools_of([_offer(target, config, model, budget) for target in targets.values()])
        tell(f"Serving over MCP, until standard input closes: {', '.join(tools)}")
        with suppress(KeyboardInterrupt):
            asyncio.run(serve_tools(tools, place, wire))
    return Exit.YES


def _require_mcp(asked: bool) -> None:
    if not asked:
        raise UsageError("Only --mcp is offered. Run: stretto serve --mcp TEAM")
    if find_spec("mcp") is None or find_spec("mcp_types") is None:  # Version 1 has no mcp_types.
        raise UsageError("Serving needs version 2 of the MCP SDK. Run: pip install 'stretto[mcp]'")
    if sys.stdin is None or sys.stdout is None:
        raise UsageError("MCP needs standard input and output, and one of them is closed.")


def _origin(target: str) -> str:
    return target if target == REVIEW else os.path.realpath(target)


def _offer(target: str, config: Path | None, model: ModelOptions, budget: BudgetOptions) -> Offer:
    if target == REVIEW:
        # No file is looked for, because it is the client that chooses the working folder.
        project = project_for(config) if config else Project()
        return review_offer(project.review.team(), model.build(), budget.build)
    team = load_target(target)
    return Offer(
        name=team.name,
        origin=_origin(target),
        description=team.description,
        flow=team.flow,
        takes=Schema(team.flow.takes),
        model=model_for(team, model),
        budget=lambda _: budget_for(team, budget),
    )
