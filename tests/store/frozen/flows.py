"""A user's file of flows, as it was when the frozen stores were written.

Add to it freely. To change what is here would hide that a stored run no longer resumes.
"""

import asyncio
from pathlib import Path
from typing import Literal

from pydantic import BaseModel

import stretto
from stretto import Agent, Case, Dispute, Expert, Position, Post, ask, context, step, tool
from stretto.teams.build import build as build


class Parcel(BaseModel):
    label: str
    needs_approval: bool = False
    sizes: frozenset[str] = frozenset({"small", "large"})


class Verdict(BaseModel):
    go: bool


def agent(name, **options):
    return Agent(name, f"You are the {name}.", description=f"The {name}.", **options)


def log(effect):
    with Path("effects.log").open("a") as file:
        print(effect, file=file)


@step
def stamp(text: object) -> str:
    log("stamp")
    return f"stamped {text}"


@step
async def dawdle(_: object) -> str:
    log("dawdle")
    return await asyncio.Future()


@tool(effects=True)
def weigh(label: str) -> int:
    """Weighs a parcel."""
    log("weigh")
    return 12


clerk, porter = agent("clerk"), agent("porter")
inspector = agent("inspector", output=Verdict)
sorter = agent("sorter", output=Literal["keep", "send"])
closer, auditor = agent("closer", tools=[weigh]), agent("auditor")

PATTERNS = {
    "pipeline": clerk >> stamp >> porter,
    "parallel": stretto.parallel(clerk, stamp),
    "each": step(lambda label: [label, label, "合同 " * 200], name="split") >> stretto.each(stamp),
    "race": stretto.race(dawdle, clerk),
    "scored": stretto.race(clerk, stamp, score=len),
    "route": stretto.route({"clerk": Case(clerk), "porter": Case(porter)}, default=stamp),
    "loop": stretto.loop(stamp, until=lambda text: text.count("stamped") == 2, max_rounds=3),
    "dag": stretto.dag({"a": clerk, "b": stamp, "c": porter}, {"c": ["input", "a", "b"]}),
    "plan": stretto.plan([clerk, porter], planner=agent("planner")),
    "supervisor": stretto.supervisor(agent("lead"), [clerk, porter], max_turns=2),
    "debate": stretto.debate(clerk, [porter], judge=inspector, max_rounds=1),
    "swarm": stretto.swarm([clerk, porter], start="clerk", max_moves=4),
    "blackboard": stretto.blackboard(Expert(clerk, reads="input", writes="note"), max_wakes=2),
    "map_reduce": stretto.map_reduce(clerk, porter),
    "vote": stretto.vote(sorter, sorter, sorter),
    "modifiers": clerk.check(bool).retry(1).timeout(600).fallback(stamp),
    "shadow": clerk.shadow(agent("apprentice")),
}
post = Post(["sender", "carrier"])


@step
async def sender(parcel: Parcel) -> object:
    await context().board.set("postage", 10)
    return (await post.mailbox("sender").request("carrier", parcel.label)).payload


@step
async def carrier(parcel: Parcel) -> int:
    """Every unfinished run stops in here, with a message taken and not yet answered."""
    mailbox, board = post.mailbox("carrier"), context().board
    request = await mailbox.receive()
    await board.update("postage", lambda postage: postage + 2)
    await board.shared("depot").set(context().run_id, parcel.label)
    if parcel.needs_approval and not await ask("Send it?", bool):
        raise ValueError("it was held")
    await mailbox.reply(request, await closer(request.payload))
    return await board.get("postage")


@step
async def tour(parcel: Parcel) -> dict[str, object]:
    outputs = {name: await pattern(parcel.label) for name, pattern in PATTERNS.items()}
    positions = [Position("author", "seal it"), Position("reviewer", "open it")]
    ruling = await stretto.Arbitration()(Dispute("security", parcel.label, positions))
    delivery = await stretto.parallel(sender, carrier)(parcel)
    audit = await auditor.optional()(parcel.label)
    return outputs | {"ruling": ruling.winner.value, "delivery": delivery, "audit": audit}
