"""A team's tool: its name, its schema, its runs' ids, and how a call's arguments are read."""

import itertools
import json
import re
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from mcp import types

from stretto.core import UsageError
from stretto.core.schemas import dereference, wrap
from stretto.core.values import digest
from stretto.runtime import new_run_id
from stretto.server.offer import Offer

INPUT, RUN_ID = "input", "run_id"
MAX_ARGUMENT_BYTES = 20_000_000
# MCP allows more, but a client passes the name on to a model's API, which does not.
MAX_NAME_LENGTH = 64
_NOT_IN_A_NAME = re.compile(r"[^A-Za-z0-9_-]+")
_RUN_ID_SCHEMA = {
    "type": "string",
    "description": "Leave this out, except to continue a run that an earlier call reported.",
}


@dataclass(frozen=True)
class TeamTool:
    name: str
    offer: Offer

    def listed(self) -> types.Tool:
        schema = self._own_fields or self._wrapped
        properties = schema["properties"] | {RUN_ID: _RUN_ID_SCHEMA}
        return types.Tool(
            name=self.name,
            title=self.offer.name,
            description=self.offer.description or f"Run the team {self.offer.name}.",
            input_schema=schema | {"properties": properties},
        )

    def read(self, arguments: Mapping[str, Any]) -> Any:
        """The flow's input, from a call's arguments other than the run's id."""
        if len(json.dumps(arguments, ensure_ascii=False).encode()) > MAX_ARGUMENT_BYTES:
            raise UsageError(f"The input is over the limit of {MAX_ARGUMENT_BYTES // 10**6} MB.")
        if self._own_fields:
            return self.offer.read(arguments)
        if list(arguments) != [INPUT]:
            raise UsageError(f'{self.name} takes one argument, as in {{"{INPUT}": ...}}.')
        return self.offer.read(arguments[INPUT])

    def new_run_id(self) -> str:
        return self._mark + new_run_id()

    def require_own(self, run_id: str) -> None:
        """The store also holds the user's other runs, which a caller must not read or continue."""
        if not run_id.startswith(self._mark):
            raise UsageError(f"{run_id!r:.80} is not the id of a run that this tool started.")

    @property
    def _mark(self) -> str:
        return f"mcp-{digest(self.offer.note.origin)[:8]}-"

    @property
    def _own_fields(self) -> dict[str, Any] | None:
        """The input's schema, if its fields can be the tool's arguments."""
        schema = dereference(self.offer.takes.json_schema, self.offer.takes.json_schema)
        fields = schema.get("properties")
        usable = schema.get("type") == "object" and fields is not None and RUN_ID not in fields
        return schema if usable else None

    @property
    def _wrapped(self) -> dict[str, Any]:
        schema = self.offer.takes.json_schema or {"description": "Text, or any other JSON value."}
        return wrap(schema, INPUT) | {"additionalProperties": False}


def tools_of(offers: Sequence[Offer]) -> dict[str, TeamTool]:
    """By name. Teams of one name are told apart by their files, and failing that by a number."""
    uses = Counter(_valid(offer.name) for offer in offers)
    tools: dict[str, TeamTool] = {}
    for offer in offers:
        wanted, file = _valid(offer.name), _valid(Path(offer.note.origin).stem)
        if uses[wanted] > 1 and file != wanted:
            wanted = _valid(f"{file}_{wanted}")
        endings = itertools.chain([""], (f"_{number}" for number in itertools.count(2)))
        names = (wanted[: MAX_NAME_LENGTH - len(ending)] + ending for ending in endings)
        name = next(name for name in names if name not in tools)
        tools[name] = TeamTool(name, offer)
    return tools


def _valid(name: str) -> str:
    return _NOT_IN_A_NAME.sub("_", name).strip("_-")[:MAX_NAME_LENGTH] or "team"
