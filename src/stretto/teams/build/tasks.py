"""The analyst's plan."""

from dataclasses import dataclass
from typing import Literal

from stretto.teams.review.filetypes import kind_of

Complexity = Literal["low", "medium", "high"]


@dataclass(frozen=True, kw_only=True)
class Task:
    id: str
    description: str
    needs: tuple[str, ...] = ()
    files: tuple[str, ...]
    """The files that it is expected to write."""
    defines: tuple[str, ...] = ()
    """The functions and classes that it adds or changes."""
    output: str
    criteria: tuple[str, ...]
    complexity: Complexity

    @property
    def writes_code(self) -> bool:
        """As against only prose or settings, which get no tests."""
        return any(kind_of(path) == "code" for path in self.files)


@dataclass(frozen=True)
class Decision:
    """How an ambiguity in the requirement was settled."""

    question: str
    answer: str
    by: Literal["person", "assumption"]


@dataclass(frozen=True)
class Plan:
    tasks: tuple[Task, ...]
    """Each comes after those that it needs."""
    decisions: tuple[Decision, ...] = ()

    def names_ready_with(self, task: Task) -> set[str]:
        """What is sure to be defined once `task` is done."""
        reached = {task.id}
        for other in reversed(self.tasks):
            if other.id in reached:
                reached.update(other.needs)
        return {name for other in self.tasks if other.id in reached for name in other.defines}

    @property
    def names(self) -> set[str]:
        return {name for task in self.tasks for name in task.defines}
