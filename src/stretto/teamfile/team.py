"""A flow, and what its file says about running it."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from stretto.core import Budget, Step
from stretto.models.protocol import ModelSource


@dataclass(frozen=True)
class Team:
    """A compiled team file. Run its `flow`, with its `model` and its `budget`."""

    name: str
    flow: Step[Any, Any]
    description: str = ""
    model: ModelSource | None = None
    budget: Budget | None = None
    agents: Mapping[str, Step[Any, Any]] = field(default_factory=dict)
    """Every agent that the file declares, by name."""
