"""Teams that go wrong, or go slowly, in each way that docs/troubleshooting.md describes."""

import asyncio

from pydantic import BaseModel

from stretto import (
    Agent,
    Arbitration,
    Conflict,
    Dispute,
    Position,
    Post,
    ask,
    context,
    dag,
    each,
    parallel,
    race,
    step,
)
from stretto.models.protocol import ModelUnavailable, Profile
from stretto.testing import ScriptedModel, call, slow

MARKUP = "<img src=x onerror=alert(1)> 合同"


class Verdict(BaseModel):
    go: bool


@step
async def fetch(text: str) -> str:
    return text


@step
async def parse(given: object) -> str:
    raise ValueError(f"no heading in {MARKUP}")


@step
async def hang(given: object) -> str:
    await asyncio.Event().wait()


@step
async def approve(given: object) -> bool:
    return await ask("Publish it?", bool)


def look_up(word: str) -> str:
    """Looks a word up."""
    return f"{word} means {MARKUP}"


async def wait_for_ever() -> str:
    """Never returns."""
    await asyncio.Event().wait()


writer = Agent("writer", "Write.")
judge = Agent("judge", "Decide.", output=Verdict, tools=[look_up])
post = Post(["buyer", "seller"])


@step
async def buyer(offer: str) -> object:
    await context().board.set("price", 10)
    return (await post.mailbox("buyer").request("seller", offer)).payload


@step
async def seller(_: str) -> None:
    mailbox = post.mailbox("seller")
    asked = await mailbox.receive()
    try:
        await context().board.set("price", 99)
    except Conflict:
        await context().board.update("price", lambda price: price + 2)
    await context().board.shared("stock").set("sold", True)
    await context().board.delete("price")
    await mailbox.reply(asked, "sold")


@step
async def settle(_: object) -> str:
    positions = [Position("author", "keep it"), Position("reviewer", "escape it")]
    return (await Arbitration()(Dispute("security", "line 4", positions))).winner.value


@step
async def listen(_: object) -> object:
    return (await post.mailbox("buyer").receive()).payload


broken = dag(
    {"fetch": fetch, "parse": parse, "draft": writer, "report": writer},
    needs={"parse": ["fetch"], "draft": ["fetch"], "report": ["input", "parse", "draft", "fetch"]},
).named("broken")
market = (parallel(buyer, seller) >> race(hang, writer) >> settle >> judge).named("market")
crowded = each(Agent("reader", "Read.")).named("crowded")
gated = (writer >> approve >> writer).named("gated")
stuck = parallel(hang, listen, Agent("mute", "Think."), Agent("next", "Think."), approve).named(
    "stuck"
)
backlog = parallel(
    each(Agent("clerk", "File.", tools=[wait_for_ever], max_concurrent_tasks=1)),
    parse.retry(1, delay=300),
).named("backlog")
late = (fetch >> hang).timeout(0.05).named("late")


def model():
    def overloaded(_):
        raise ModelUnavailable("The server is overloaded.")

    return ScriptedModel(
        {
            "writer": slow(0.03, "A draft."),
            "reader": slow(0.06, "Read."),
            "judge": [overloaded, call("look_up", word="escape"), {"go": "perhaps"}, {"go": True}],
            "clerk": [call("wait_for_ever")],
            "mute": lambda _: asyncio.Event().wait(),
        },
        profile=Profile(concurrency=1),
        cost_per_call=0.002,
    )


TEAMS = (broken, market, crowded, gated, stuck, late, listen, fetch, backlog)
