"""Builds the team's agents from the files in `prompts/`."""

from functools import lru_cache
from typing import Any

from stretto import Agent, Step
from stretto.teams.settings import Adjustment, Prompts, temperature_for

prompt = Prompts("stretto.teams.review")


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
    """One of the team's agents."""
    settings = {"temperature": temperature_for(adjustment.model), "max_tokens": max_tokens}
    settings |= adjustment.options
    return _built(name, instructions, input=input, output=output, prompt=template, **settings)


@lru_cache(maxsize=512)  # Building an agent compiles its templates.
def _built(name: str, instructions: str, **settings: Any) -> Step[Any, Any]:
    return Agent(name, instructions, **settings).within_budget()
