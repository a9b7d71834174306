"""Builds the team's agents from the files in `prompts/`."""

from functools import lru_cache
from typing import Any

from stretto import Agent, Step
from stretto.teams.settings import Adjustment, Prompts

prompt = Prompts("stretto.teams.review")


@lru_cache(maxsize=512)
def agent(
    name: str,
    adjustment: Adjustment,
    instructions: str,
    template: str,
    *,
    input: Any,
    output: Any = str,
    max_tokens: int | None = None,
) -> Step[Any, Any]:
    """One of the team's agents. It is cached, because building one compiles its templates."""
    settings = {"temperature": 0, "max_tokens": max_tokens, **adjustment.options}
    built = Agent(name, instructions, input=input, output=output, prompt=template, **settings)
    return built.within_budget()
