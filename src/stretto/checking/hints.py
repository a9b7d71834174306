"""What a team's wiring tells the dry runs, so that generated values can reach all of it."""

from dataclasses import dataclass, field
from typing import Any


@dataclass(frozen=True)
class Hints:
    input_shapes: list[Any] = field(default_factory=list)
    """What the steps that are given the flow's input want of it."""
    input_fields: dict[int, list[str]] = field(default_factory=dict)
    """The fields that templates read from the flow's input, by how deep in lists they are."""
    keywords: list[str] = field(default_factory=list)
    """A word for each route case that has some."""
    task_inputs: dict[str, dict[str, str]] = field(default_factory=dict)
    """For each of a plan's agents, the `inputs` of a task that it could do."""
    step_tools: set[tuple[str, str]] = field(default_factory=set)
    """The tools that are steps, each by its agent's name and its own."""
