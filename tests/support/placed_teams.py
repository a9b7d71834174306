"""Teams with placed agents. Run as a module, it is a worker whose API key is its queue's name."""

import asyncio
import os
import sys

from pydantic import BaseModel

from stretto import Agent, Model, each, race, step, tool
from stretto.cluster import Fleet, Worker


class Verdict(BaseModel):
    go: bool


@tool(approval=True)
def look_up(word: str) -> str:
    """Look a word up."""
    return f"{word}: 找到了"


judge = Agent("judge", "Decide.", output=Verdict, tools=[look_up], queue="gpu")
writer = Agent("writer", "Write.", queue="gpu", max_concurrent_tasks=3)
chat = Agent("chat", "Chat.", history=True, queue="gpu")
homely = Agent("homely", "Stay.", queue="default")
local = Agent("local", "Write.")
drifting = Agent("drifting", f"Version {os.getpid()}.", queue="gpu")
many, hurried = each(writer, limit=12).named("many"), writer.timeout(0.3).named("hurried")


@step
async def rival(path: str) -> str:
    while not os.path.exists(path):  # noqa: PTH110
        await asyncio.sleep(0.01)
    return "rival"


@step
async def improvised(text: str) -> str:
    return await Agent("stranger", "Improvise.", queue="gpu")(text)


raced = race(writer, rival).named("raced")


def model_at(url, key=None):
    return Model("stand-in", base_url=url, api_key=key)


async def main(address, store, queue, url):
    teams = [judge, writer, chat, homely, local, drifting, many, hurried, raced, improvised]
    fleet, model = Fleet(address, queue=queue), model_at(url, queue)
    async with Worker(fleet, teams, store=store, model=model, max_runs=1) as worker:
        await worker.serve()


if __name__ == "__main__":
    asyncio.run(main(*sys.argv[1:]))
