"""A team's prompts are files beside its code."""

from collections.abc import Callable
from functools import cache
from importlib.resources import files


def prompts_in(package: str) -> Callable[[str], str]:
    return cache(lambda name: (files(package) / f"{name}.md").read_text("utf-8"))
