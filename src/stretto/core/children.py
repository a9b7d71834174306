"""What a running step knows of the steps that it has called."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import TYPE_CHECKING

from stretto.core.activity import Activity

if TYPE_CHECKING:
    from stretto.core.scope import Scope


@dataclass(slots=True, eq=False)
class Children:
    running: set[Scope] = field(default_factory=set)
    by_activity: list[int] = field(default_factory=lambda: [0] * len(Activity))
    """How many of the running ones have each."""
    lanes: dict[object, str] = field(default_factory=dict)
    """By the task that the step itself made."""
    taken: set[str] = field(default_factory=set)
    """The keys that it has given out."""
    _occurrences: dict[str, int] = field(default_factory=dict)

    def count(self, what: str) -> str:
        """How many times it was counted before."""
        earlier = self._occurrences.get(what, 0)
        self._occurrences[what] = earlier + 1
        return str(earlier)

    def activity(self, *, has_time_limit: bool) -> Activity:
        working, queued, asking, _ = self.by_activity
        if working or not self.running:
            return Activity.WORKING
        if queued or asking:
            return Activity.QUEUED if queued else Activity.ASKING
        # Under a time limit, a blocked step will get somewhere by itself.
        return Activity.WORKING if has_time_limit else Activity.BLOCKED
