"""Teams for the fleet's tests. Run as a module, it is a worker that has them."""

import asyncio
import ctypes
import os
import signal
import sys
from contextlib import contextmanager, suppress
from pathlib import Path

from pydantic import BaseModel

from stretto import Agent, ask, parallel, step
from stretto.cluster import Fleet, Worker
from stretto.testing import ScriptedModel
from tests.support.servers import Tethered


class Verdict(BaseModel):
    go: bool


def note(folder, word):
    with Path(folder, "trail").open("a") as file:
        file.write(f"{word} {os.getpid()}\n")


def trail(folder):
    """Each step that has begun, with the process that it began in."""
    path = Path(folder, "trail")
    lines = path.read_text().splitlines() if path.exists() else []
    return [(word, int(pid)) for word, pid in map(str.split, lines)]


async def until(condition):
    async with asyncio.timeout(30):
        while not condition():
            await asyncio.sleep(0.02)


@step
def first(folder: str) -> str:
    note(folder, "first")
    return folder


@step
async def gate(folder: str) -> int:
    note(folder, "gate")
    await until(Path(folder, "open").exists)
    return os.getpid()


@step
def brittle(folder: str) -> str:
    note(folder, "brittle")
    return Path(folder, "open").read_text()


@step
async def hog(folder: str) -> str:
    note(folder, "hog")
    ctypes.PyDLL(None).sleep(7)  # PyDLL keeps the interpreter's lock.
    return "done"


@step
async def survey(count: int) -> list[int]:
    return [await ask(f"Number {n}?", int) for n in range(count)]


@step
async def hurried(_: object) -> str:
    return await ask("Anyone?", deadline_seconds=0.5, default="nobody")


judge = Agent("judge", "Decide.", output=Verdict)
panel = parallel(judge, brittle.optional()).named("panel")
gated, fragile = (first >> gate).named("gated"), (first >> brittle).named("fragile")


@contextmanager
def worker_process(address, store, queue, grace=0):
    command = [sys.executable, "-m", __name__, address, str(store), queue, str(grace)]
    process = Tethered(command, cwd=Path(__file__).parents[2])
    try:
        yield process
    finally:
        process.end()


async def main(address, store, queue, grace):
    asyncio.get_running_loop().add_signal_handler(signal.SIGTERM, asyncio.current_task().cancel)
    teams = [judge, panel, gated, fragile, hog, survey, hurried]
    model = ScriptedModel({"judge": lambda _: {"go": True}})
    fleet = Fleet(address, queue=queue)
    with suppress(asyncio.CancelledError):
        async with Worker(fleet, teams, store=store, model=model, grace_seconds=float(grace)) as w:
            await w.serve()


if __name__ == "__main__":
    asyncio.run(main(*sys.argv[1:]))
