"""Drafts release notes, and asks a person before it publishes them.

Try: stretto run examples/release.py:release '{"version": "1.2", "changes": ["Faster start"]}'
"""

from pydantic import BaseModel

from stretto import ask, step


class Release(BaseModel):
    version: str
    changes: list[str]


@step
def draft(plan: Release) -> str:
    return "\n".join([f"Version {plan.version}", *(f"- {change}" for change in plan.changes)])


@step
def publish(notes: str) -> str:
    return f"Published:\n{notes}"


@step
async def release(plan: Release) -> str:
    notes = await draft(plan)
    if await ask(f"Publish these notes?\n\n{notes}", bool):
        return await publish(notes)
    return "Held back."
