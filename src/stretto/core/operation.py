"""Small journaled acts, such as a board read or a pause. Each is a step, so a resume replays it."""

import asyncio
from collections.abc import Awaitable, Callable, Coroutine
from functools import partial
from typing import Any, TypeVar

from stretto.core.errors import StoreError
from stretto.core.execution import run_in, scope_for
from stretto.core.history import TIMER
from stretto.core.scope import Scope, current_scope
from stretto.core.steps import Step
from stretto.core.values import Schema

Out = TypeVar("Out")


class Operation(Step[object, Out]):
    def __init__(
        self, kind: str, name: str, gives: Schema[Out], act: Callable[[Scope], Awaitable[Out]]
    ) -> None:
        super().__init__(name)
        self.kind, self._output, self._act = kind, gives, act

    async def perform(self, _details: object, /) -> Out:
        scope = current_scope()
        try:
            return await self._act(scope)
        except StoreError as error:
            await scope.run.abort(error)

    def prepare(self, details: object) -> tuple[str, Callable[[], Coroutine[Any, Any, Out]]]:
        """Its key and its work. The caller's task is noted now, as `gather` would use another."""
        value = [current_scope().lane(), details]
        scope = scope_for(self, value, "")
        return scope.key, partial(run_in, scope, self, value)


_NOTHING: Schema[None] = Schema(None)


def timer(seconds: float) -> Step[object, None]:
    """A step that ends after `seconds`. The run does not park while it is counting."""
    return Operation(TIMER, f"timer of {seconds:g} s", _NOTHING, lambda _: asyncio.sleep(seconds))
