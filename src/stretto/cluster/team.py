"""A team as a worker offers it."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from stretto.core import Budget, Step
from stretto.models.protocol import ModelSource


@dataclass(frozen=True)
class WorkerTeam:
    """For a team that has a model of its own, or is built for each run. Otherwise give the step."""

    name: str
    build: Callable[[str | None], Step[Any, Any]]
    """From the run's launch note, if it has one. That is data: load nothing that it names."""
    model: str | ModelSource | None = None
    """By default, the worker's."""
    budget: Callable[[str | None, Any, Budget], Budget] | None = None
    """From the launch note, the input and the submitted budget, which is the default."""
