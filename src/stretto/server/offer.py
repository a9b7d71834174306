"""A team as a server offers it."""

import json
import re
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Any

from pydantic import ValidationError

from stretto.core import Budget, Schema, Step, UsageError, explain
from stretto.models.protocol import ModelSource
from stretto.server.note import Note

_PATH = re.compile(r'"format": "(file-|directory-)?path"')


@dataclass(frozen=True, kw_only=True)
class Offer:
    name: str
    note: Note
    """How the command line would run it."""
    description: str
    flow: Step[Any, Any]
    takes: Schema[Any]
    """What a caller gives."""
    prepare: Callable[[Any], Any] = lambda given: given
    """From what a caller gives to the flow's input."""
    model: ModelSource
    budget: Callable[[Any], Budget]
    """For a run on the given input."""

    def read(self, given: object) -> Any:
        """The flow's input, from a caller's JSON."""
        try:
            return self.prepare(self.takes.parse_input(json.dumps(given)))
        except ValidationError as error:
            raise UsageError(f"The input does not fit {self.name}: {explain(error)}.") from None

    def require_no_paths(self) -> None:
        """A caller must not be able to point a team at the server's files."""
        if _PATH.search(json.dumps(self.takes.json_schema)):
            raise UsageError(
                f"{self.name} is not served, because its input holds a path, with which a request "
                "could name any file of this machine. Have it take the text itself."
            )


def by_name(offers: Iterable[Offer]) -> dict[str, Offer]:
    named: dict[str, Offer] = {}
    for offer in offers:
        if (first := named.setdefault(offer.name, offer)) is not offer:
            raise UsageError(
                f"{first.note.target} and {offer.note.target} are both called {offer.name}. "
                "Rename one, or serve them apart."
            )
    return named
