"""Pretends to roll a version out, and asks a person before the last region. It needs no model.

Each region reports the process that served it. Kill that worker half way, and the other goes on
from there. Try: make fleet
"""

import asyncio
import os

from stretto import ask, step


@step
async def deploy(what: str) -> str:
    await asyncio.sleep(3)
    return f"{what}, by process {os.getpid()}"


@step
async def rollout(version: str) -> str:
    done = [await deploy(f"{version} to {region}") for region in ("staging", "Asia", "Europe")]
    if await ask(f"Deploy {version} to America too?", bool):
        done.append(await deploy(f"{version} to America"))
    return "\n".join(done)
