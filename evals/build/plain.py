"""The baseline: one agent with the coder's tools, the same first view, and no team around it."""

import asyncio
from dataclasses import dataclass

from pydantic import BaseModel, Field

from stretto import Agent, context, step
from stretto.sandbox.folders import scratch_folder
from stretto.teams.build import Order
from stretto.teams.build.briefing import MAX_TURNS, Brief, Role
from stretto.teams.build.integrator import Integrator
from stretto.teams.build.report import Plan
from stretto.teams.build.runner import TestRunner
from stretto.teams.build.team import preflight
from stretto.teams.build.toolbox import Toolbox
from stretto.teams.settings import Adjustment
from stretto.workspace.snapshot import Snapshot

INSTRUCTIONS = """\
You are a maintainer of a software project. Meet the requirement in your copy of it, \
completely and in the project's style, with tests. Update any test, doc or type declaration \
that the change makes wrong. Run the tests before you answer. Nobody can be asked.

Each turn is paid for. Make all the calls that you can foresee in one turn: they are made in \
order. Read a definition by its name, or a range of lines, and not a whole file.

{{ project }}
"""


class Claim(BaseModel):
    passed: bool = Field(description="whether the requirement is met and the tests pass")


@dataclass(frozen=True)
class Work:
    """The fields of the team's report that are scored."""

    passed: bool
    diff: str


@step
async def plain(order: Order) -> Work:
    target = await asyncio.to_thread(preflight, order, context().run_id)
    with scratch_folder() as folder:
        base = Snapshot(await asyncio.to_thread(target.clone, folder / "clone"), {})
        with TestRunner(order, base) as runner:
            integrator = Integrator(order, base, runner)
            toolbox = Toolbox(order, target, integrator, await integrator.open_trunk())
            copy, role = toolbox.copy_of(base), Role("plain", Adjustment())
            agent = Agent(
                role.name,
                INSTRUCTIONS,
                prompt="# Requirement\n{{ requirement }}",
                input=Brief,
                output=Claim,
                tools=toolbox.tools(copy),
                max_turns=MAX_TURNS,
            )
            claim = await agent(await asyncio.to_thread(toolbox.brief, base, Plan(()), role))
        return Work(claim.passed, base.clone.patch(copy.snapshot.changes_since(base)))
