"""The team's prompts, a file each."""

from functools import cache
from importlib.resources import files


@cache
def prompt(name: str) -> str:
    return (files(__package__) / f"{name}.md").read_text("utf-8")
