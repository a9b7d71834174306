"""How a run was started, as it is stored with the run.

A server writes the command line's own kind of note, with its mark in front. So `stretto resume` can
continue a server's run, and a server can tell whether it would run the command line's in the same
way. It only compares a stored note: nothing that one names is ever loaded.
"""

import os
from pathlib import Path
from typing import Any, Self

from pydantic import BaseModel, ValidationError

from stretto.core.values import canonical, digest

BUILT_IN = ("review", "contract")
_SENT_ELSEWHERE = ("pull", "html", "redline")
_COUNTED_OVER_RESUMES = ("max_calls", "max_tokens", "max_cost")


class Note(BaseModel, frozen=True, extra="allow"):
    served: str | None = None
    """The mark of the servers that are to finish the run. It comes first, to be searched for."""
    request: str | None = None
    """The digest of the request that started the run."""
    target: str
    folder: Path
    model: dict[str, Any] = {}
    budget: dict[str, Any] = {}
    reuse: str | None = None
    dry_run: bool = False
    settings: dict[str, Any] = {}
    delivery: dict[str, Any] = {}

    @classmethod
    def read(cls, stored: str | None) -> Self | None:
        try:
            return cls.model_validate_json(stored or "")
        except ValidationError:
            return None

    @property
    def origin(self) -> str:
        if self.target in BUILT_IN or "\0" in f"{self.folder}{self.target}":
            return self.target
        return os.path.realpath(self.folder / self.target)

    @property
    def mark(self) -> str:
        """The same in every server that offers this team, on this model, with these settings."""
        return digest(self.origin, canonical([self._model, self.settings]))

    @property
    def prefix(self) -> str:
        """What the stored note of each run that is served with this mark starts with."""
        return f'{{"served":"{self.mark}"'

    def marked(self, **changes: str | None) -> Self:
        """For a run that a server takes on."""
        return self.model_copy(update={"served": self.mark, **changes})

    def difference(self, offered: "Note") -> str | None:
        """Why a run with this note would not go on as it began, under the offered team."""
        by_hand, is_built_in = self.served is None, self.target in BUILT_IN
        faults = {
            "it has another model than this server": self._model != offered._model,
            "it has other settings than this server": self.settings != offered.settings,
            "it is a dry run": self.dry_run,
            "it posts or writes its report": any(map(self.delivery.get, _SENT_ELSEWHERE)),
            "it has a budget of its own": by_hand and self._limits not in ({}, offered._limits),
            "it works in another folder than this server": (
                by_hand and not is_built_in and self.folder != offered.folder
            ),
        }
        return next((fault for fault, holds in faults.items() if holds), None)

    @property
    def _model(self) -> list[object]:
        return [self.model.get("model"), self.model.get("base_url")]

    @property
    def _limits(self) -> dict[str, object]:
        limits = {name: self.budget.get(name) for name in _COUNTED_OVER_RESUMES}
        return {name: limit for name, limit in limits.items() if limit is not None}
