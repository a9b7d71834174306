"""`confine`: a step that may write only its own keys, and that reports what it changed."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Generic, TypeVar, cast

from stretto.coordination.access import Access, Address, Confinement, confinements
from stretto.coordination.arguments import require_name
from stretto.coordination.entries import Key, entry_of, untyped
from stretto.core import Schema, Step, UsageError, Wire, Wiring
from stretto.core.journal import DECISION
from stretto.core.scope import Scope, current_scope

In = TypeVar("In")
Out = TypeVar("Out")

_CHANGES: Schema[dict[str, Any]] = Schema(dict[str, Any])


@dataclass(frozen=True)
class Delta(Generic[Out]):
    """What a confined step gave, and what it changed on the board."""

    output: Out
    changes: dict[str, Any]
    """The last value that it wrote to each key of the run's board; None where it deleted one."""


class Confined(Step[In, Delta[Out]]):
    kind = "confine"

    def __init__(self, inner: Step[In, Out], keys: tuple[str | Callable[[In], str], ...]) -> None:
        super().__init__("confine", [inner])
        self.name, self._inner, self._keys = inner.name, inner, keys

    @property
    def takes(self) -> Any:
        return self._inner.takes

    async def perform(self, value: In, /) -> Delta[Out]:
        patterns = tuple(require_name(key(value)) if callable(key) else key for key in self._keys)
        scope = current_scope()
        with scope.providing(Confinement(scope.identity, patterns)):
            within = "".join(each.identity for each in confinements(scope))
            output = await self._inner(value)
        access = Access(Address())

        # From the store, because a resume replays a finished step without its writes.
        async def act(_: Scope) -> dict[str, Any]:
            made = await access.store.call(access.store.boards.made_within, access.place, within)
            return {version.key: untyped(entry_of(version)).value for version in made}

        _, changes = access.prepare(DECISION, "changes", _CHANGES, act, output)
        return Delta(output, await changes())

    def wire(self, wiring: Wiring, value: Wire, /) -> Wire:
        output = wiring.send(value, self._inner, "confined")
        return output.as_type(cast(Any, Delta)[output.type])


def confine(
    step: Step[In, Out], *keys: Key[Any] | str | Callable[[In], str]
) -> Step[In, Delta[Out]]:
    """Let `step`, and every step in it, write only these board keys. It may read any.

    A key may hold `*`, and may be a function of the input.
    """
    if not all(isinstance(key, Key | str) or callable(key) for key in keys):
        raise UsageError('Give each key as an argument: confine(step, "plan", "notes/*")')
    return Confined(step, tuple(key.name if isinstance(key, Key) else key for key in keys))
