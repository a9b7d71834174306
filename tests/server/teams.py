"""The teams that the tests serve."""

import asyncio
import os
import subprocess
import sys
from pathlib import Path
from typing import Literal

from pydantic import BaseModel

from stretto import ask, parallel, step

print("noise on import", sys.stdin.read())
everyone_is_here = asyncio.Barrier(3)


def log(word):
    with Path("log").open("a") as file:
        print(word, file=file)


class Part(BaseModel):
    name: str
    parts: list["Part"] = []


class Job(BaseModel):
    run_id: int


@step
def count(part: Part) -> dict[str, float]:
    """Count a part's parts."""
    return {"parts": len(part.parts), "weight": float("nan")}


@step
def names(parts: list[Part]) -> str:
    return " ".join(part.name for part in parts)


@step
def job(job: Job) -> int:
    return job.run_id


@step
def noisy(text: str) -> str:
    print("noise from print", end="", flush=True)
    sys.__stdout__.write("noise from the first stdout")
    os.write(1, b"noise from native code")
    subprocess.run([sys.executable, "-c", "print('noise from a child', open(0).read())"])
    return text


@step
def build(version: str) -> str:
    log(f"built-{version}")
    return version


@step
def flaky(text: str) -> str:
    if not Path(text).exists():
        raise ConnectionError("the mirror is down")
    return "fetched"


@step
async def release(version: str) -> str:
    return "deployed" if await ask(f"Deploy {await build(version)}?", bool) else "held"


@step
async def survey(_: str) -> list[object]:
    return [
        await ask("Where?", Literal["here", "there"]),
        await ask("How many?", int),
        await ask("Which?", Part),
    ]


@step
async def nag(times: int) -> int:
    return sum([await ask(f"Number {n}?", bool) for n in range(times)])


@step
async def meet(name: str) -> str:
    await everyone_is_here.wait()
    return name


@step
async def stall(name: str) -> str:
    log(f"started-{name}")
    try:
        await asyncio.Event().wait()
    finally:
        await asyncio.sleep(0.05)
        log(f"cleaned-{name}")


partial = parallel(build, flaky.optional())
翻译 = 总结 = build
