"""A team's prompts are files beside its code."""

import hashlib
from collections.abc import Callable
from functools import cache
from importlib.resources import files

from stretto import context


def prompts_in(package: str) -> Callable[[str], str]:
    return cache(lambda name: (files(package) / f"{name}.md").read_text("utf-8"))


async def declare_prompts(package: str, adjustments: str = "") -> None:
    """A team makes its agents for each input, so their fingerprints cannot be its version."""
    version = hashlib.sha256((_all_prompts(package) + adjustments).encode()).hexdigest()[:12]
    await context().note("prompts", version, version)


@cache
def _all_prompts(package: str) -> str:
    prompts = sorted((f.name, f) for f in files(package).iterdir() if f.name.endswith(".md"))
    return "".join(name + file.read_text("utf-8") for name, file in prompts)
