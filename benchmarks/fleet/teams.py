"""The teams that the benchmark's workers run."""

import hashlib

from stretto import Agent, ask, each, step

LIMIT = 3

draft, check, polish = (Agent(name, f"You {name}.") for name in ("draft", "check", "polish"))
scarce = Agent("scarce", "You are in demand.", max_concurrent_tasks=LIMIT)


@step
async def chain(text: str) -> str:
    return await polish(await check(await draft(text)))


@step
async def limited(text: str) -> str:
    return await scarce(text)


@step
async def approval(text: str) -> str:
    return "approved" if await ask(f"Approve {text}?", bool) else "refused"


@step
def mirror(text: str) -> tuple[str, str]:
    return hashlib.sha256(text.encode()).hexdigest(), text[::-1]


@step
async def fan_out(texts: list[str]) -> list[str]:
    return await each(draft, limit=len(texts))(texts)
