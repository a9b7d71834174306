"""A small flow for each pattern. Each takes text, and ends in a step that depends on the rest."""

import asyncio

from pydantic import BaseModel

from faults.ledger import enter
from faults.marks import mark_of
from stretto import (
    Agent,
    Case,
    Expert,
    Key,
    ask,
    blackboard,
    context,
    dag,
    debate,
    each,
    loop,
    map_reduce,
    parallel,
    plan,
    race,
    route,
    step,
    supervisor,
    swarm,
    tool,
)

TOTAL = Key("total", int)


class Verdict(BaseModel):
    why: str


def agent(name: str, **options) -> Agent:
    """`faults.script` knows an agent by these instructions."""
    return Agent(name, f"You are the {name}.", **options)


drafter, editor, essayist, closer = map(agent, ["drafter", "editor", "essayist", "closer"])
judge, doomed = agent("judge", output=Verdict), agent("doomed")


@step(effects=True)
def act(value: object) -> str:
    return enter("act", value)


@step(effects=True)
def settle(value: object) -> str:
    """Acts on what timing chose, and gives the same whatever that was.

    If a resume chose otherwise, the ledger shows this effect under two keys.
    """
    return enter("settle", value, mark=mark_of("settle"))


@step
def split(text: str) -> list[str]:
    return [f"{text}, part {number}" for number in range(4)]


@step
def lengthen(text: str) -> str:
    return "\n\n".join(f"Paragraph {number} of a long text on {text}." for number in range(12))


@step
async def by_hand(text: str) -> list[str]:
    async def side(name: str) -> str:
        return await editor(await drafter(f"{name} {text}"))

    return await asyncio.gather(side("left"), side("right"))


@step
async def revise(drafts: list[str]) -> list[str]:
    return [*drafts, await editor(drafts)]


@step
async def dawdle(text: str) -> str:
    return await asyncio.sleep(60, text)


@step
async def consult(text: str) -> list[str]:
    first = await ask(f"Is this right? {await drafter(text)}")
    return [first, await ask(f"And this? {await act(first)}")]


@step
async def post(part: str) -> None:
    board = context().board
    await board.set(f"notes/{part}", await drafter(part))
    await board.update(TOTAL, lambda total: total + 1, default=0)


@step
async def gather_notes(_: object) -> dict[str, object]:
    board = context().board
    notes = [(entry.value, entry.version) for entry in await board.entries("notes/")]
    return {"notes": notes, "total": await board.get(TOTAL)}


def look_up(subject: str) -> str:
    """Find what is known of a subject."""
    return enter("look_up", subject, kind="read")


@tool(effects=True)
def file_away(subject: str) -> str:
    """Put a subject on record."""
    return enter("file_away", subject)


_PATTERNS = {
    "pipeline": drafter >> act >> essayist >> judge,
    "parallel": parallel(drafter >> editor, by_hand, act, essayist),
    "each": split >> each(drafter >> act >> editor, limit=3),
    "race": race(drafter >> editor, essayist >> judge, doomed) >> settle,
    "route": split
    >> each(
        route(
            {"ruled": Case(drafter >> act, keywords=["part 0"]), "chosen": essayist >> editor},
            default=judge,
            classifier=agent("sorter"),
        )
    ),
    "loop": split >> loop(revise, until=lambda drafts: len(drafts) == 8, max_rounds=6),
    "dag": dag(
        {"a": drafter, "b": essayist, "c": editor, "d": act, "e": judge},
        needs={"c": ["a"], "d": ["a", "b"], "e": ["c", "d"]},
    ),
    "plan": plan([drafter, editor], planner=agent("planner")),
    "supervisor": supervisor(agent("lead"), [drafter, editor]),
    "debate": debate(drafter, [agent("sceptic"), agent("ally")], judge=judge, max_rounds=3),
    "swarm": swarm([agent(f"peer-{number}") for number in range(3)], start="peer-0") >> settle,
    "map_reduce": lengthen >> map_reduce(drafter, editor, part_tokens=40),
    "blackboard": blackboard(
        Expert(drafter, reads="input", writes="draft"),
        Expert(essayist, reads="input", writes="essay"),
        Expert(act, reads="draft", writes="receipt"),
        Expert(editor, reads=["essay", "receipt"], writes="text"),
    )
    >> step(lambda keys: keys["text"], name="pick"),
    "tools": agent("clerk", tools=[look_up, file_away]),
    "modifiers": split
    >> each(
        parallel(
            doomed.retry(1, delay=0).fallback(drafter).named("persist"),
            dawdle.timeout(0.01).default("too late"),
            essayist.check(lambda text: "said" in text).timeout(60).optional(),
            editor.shadow(judge),
        )
    ),
    "ask": parallel(consult, essayist >> editor),
    "board": split >> each(post) >> gather_notes,
}
FLOWS = {name: flow >> closer for name, flow in _PATTERNS.items()}
