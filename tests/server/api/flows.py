"""The teams that the API's tests serve. They log to the working folder, and wait on its files."""

import asyncio
from pathlib import Path

from stretto import Agent, ask, each, step

namer = Agent("namer", "Suggest a name.")


@step
def log(word: str) -> str:
    with Path("log").open("a", encoding="utf-8") as file:
        print(word, file=file)
    return word


@step
def echo(value: object) -> object:
    return value


@step
async def held(name: str) -> str:
    await log(name)
    while not Path("go").exists():
        await asyncio.sleep(0.01)
    return name


@step
def fetch(name: str) -> str:
    return Path(name).read_text()


@step
async def release(version: str) -> str:
    return "deployed" if await ask(f"Deploy {await log(version)}?", bool) else "held"


@step
async def hurried(_: str) -> str:
    return await ask("Anyone?", deadline_seconds=0.3, default="nobody")


@step
async def many(count: int) -> int:
    return len(await each(echo, limit=64)(list(range(count))))


@step
def opener(path: Path) -> str:
    return path.read_text()
