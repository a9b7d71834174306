"""`Step`: an agent, a function and every composition of them is one."""

from __future__ import annotations

import asyncio
import copy
from abc import ABC, abstractmethod
from collections.abc import Awaitable, Callable, Coroutine, Iterable, Iterator, Sequence
from functools import partial
from typing import TYPE_CHECKING, Any, Generic, Self, TypeVar, overload

from stretto.core.budget import Budget
from stretto.core.errors import StoreError, UsageError
from stretto.core.execution import execute, run_in, scope_for
from stretto.core.journal import AGENT, TIMER, ModelName
from stretto.core.outcome import Failed
from stretto.core.scope import Scope, Services, current_scope
from stretto.core.values import Schema

if TYPE_CHECKING:
    from stretto.core.wiring import Wire, Wiring

In = TypeVar("In", contravariant=True)
Out = TypeVar("Out", covariant=True)
Next = TypeVar("Next")
Narrower = TypeVar("Narrower")
T = TypeVar("T")

_NOTHING: Schema[None] = Schema(None)


class Step(ABC, Generic[In, Out]):
    """Work from `In` to `Out` that ends with an outcome, and that a resume never repeats.

    To write a pattern, subclass this and await other steps in `perform`. A pattern stores no
    output: a resume runs it again over its finished children.
    """

    kind = "pattern"
    version: str | None = None
    """For an outermost step: a run that another version began is read, and never continued."""
    handoffs: Sequence[Step[Any, Any]] = ()
    """For an agent, those of its parts that may answer in its place."""
    _feeds_another = False
    is_replayed = True
    """Whether a resume takes its stored output. If not, it runs again, as a pattern does."""
    _modifier = ""
    """For a modifier, what tells it from the others around the same step."""

    def __init__(
        self,
        name: str,
        parts: Sequence[Step[Any, Any]] = (),
        *,
        description: str = "",
        input_schema: Schema[Any] | None = None,
        output_schema: Schema[Any] | None = None,
        in_paths: bool = False,
        effects: bool = False,
    ) -> None:
        """A step with an `output_schema` has its output stored, so a resume does not run it again.

        With `in_paths`, its name shows in the paths of the steps inside it. With `effects`, the
        journal keeps it from being repeated.
        """
        for part in parts:
            require_step(part)
        self.name, self._parts, self._description = name, parts, description
        self._input, self._output = input_schema, output_schema
        self._shown, self._has_effects = in_paths, effects

    @abstractmethod
    async def perform(self, value: In, /) -> Out:
        """Do the work. Await the step itself, not this, to have it journaled."""

    def wire(self, wiring: Wiring, value: Wire, /) -> Wire:
        """Say how `value` goes to its parts, for `stretto check` and `graph`, and give its output.

        By default it is one node, which takes and gives what it declares and uses its `parts`.
        """
        return wiring.leaf(value, self)

    def __call__(
        self, value: In, /, *, branch: str | int = "", attempt: int = 0
    ) -> Coroutine[Any, Any, Out]:
        """Run as a child of the current step. Raises `StepFailed` if it fails.

        `branch` tells concurrent calls on equal values apart; given as text, it shows in paths.
        `attempt` asks for a fresh try that keeps the idempotency key.
        """
        return execute(self, value, branch, attempt)

    # The combinators subclass Step, so the methods that build them import them late.

    def __rshift__(self, following: Step[Out, Next]) -> Step[In, Next]:
        from stretto.core.modifiers import Pipeline

        return Pipeline(self, following)

    def __repr__(self) -> str:
        return f"<{self.kind} {self.name}>"

    @property
    def parts(self) -> Sequence[Step[Any, Any]]:
        """The steps that it is known to use."""
        return self._parts

    @property
    def description(self) -> str:
        """What it is for. A model that chooses among steps reads this."""
        return self._description

    @property
    def takes(self) -> Any:
        """The type of its input, or `object` if it declares none."""
        return self._input.annotation if self._input else object

    @property
    def gives(self) -> Any:
        """The type of its output, or `object` if it declares none."""
        return self._output.annotation if self._output else object

    def model_for_journal(self) -> ModelName | None:
        """The model that it asks, if it asks one itself."""
        return None

    def lacks_model_price(self) -> bool:
        """Whether it asks a model whose price is unknown."""
        return False

    def walk(self) -> Iterator[Step[Any, Any]]:
        """This step and every step that it is known to use, at any depth, once each."""
        pending: list[Step[Any, Any]] = [self]
        seen = set()
        while pending:
            if (step := pending.pop()) not in seen:
                seen.add(step)
                pending += reversed(step.parts)
                yield step

    def copy_with(
        self,
        *,
        parts: Sequence[Step[Any, Any]] | None = None,
        output_schema: Schema[Any] | None = None,
    ) -> Self:
        """A shallow copy, with whatever is given in place of its own."""
        changed = copy.copy(self)
        changed._parts = self._parts if parts is None else parts
        changed._output = output_schema or self._output
        return changed

    def rewrap(self, change: Callable[[Step[Any, Any]], Step[Any, Any]]) -> Step[Any, Any]:
        """Apply `change` to the step inside its modifiers, and keep the modifiers around it."""
        return change(self)

    def fingerprint(self) -> str | None:
        """What its stored answers depend on, besides their input."""
        return None

    def fingerprint_with(self, services: Services) -> str | None:
        """Its fingerprint in a run that is lent `services`. The run need not have started."""
        return self.fingerprint()

    def named(self, name: str, description: str = "") -> Self:
        """The same step under another name, which shows in paths and problems."""
        renamed = copy.copy(self)
        renamed.name, renamed._shown = name, True
        renamed._description = description or self._description
        return renamed

    def optional(self) -> Step[In, Out | Failed]:
        """Give a `Failed` instead of failing. The run is then degraded."""
        from stretto.core.modifiers import Optional

        return Optional(self)

    @overload
    def fallback(
        self: Step[object, Out], other: Step[Narrower, Next]
    ) -> Step[Narrower, Out | Next]: ...
    @overload
    def fallback(self, other: Step[In, Next]) -> Step[In, Out | Next]: ...
    def fallback(self, other: Step[Any, Any]) -> Step[Any, Any]:
        """Give the input to `other` if this fails. The run is then degraded."""
        from stretto.core.modifiers import Fallback

        return Fallback(self, other)

    def default(self, value: Next) -> Step[In, Out | Next]:
        """Give `value` if this fails. The run is then degraded."""
        from stretto.core.modifiers import Default

        return Default(self, value)

    def timeout(self, seconds: float) -> Step[In, Out]:
        """Fail after `seconds`, not counting time queued for a model or waiting for a person."""
        from stretto.core.modifiers import Timeout

        return Timeout(self, seconds)

    def retry(self, times: int, *, delay: float = 0.0) -> Step[In, Out]:
        """Run again after a failure, up to `times` more times. `delay` doubles with each."""
        from stretto.core.modifiers import Retry

        return Retry(self, times, delay)

    def check(
        self, accept: Callable[[Out], object | Awaitable[object]], *, reask: bool = False
    ) -> Step[In, Out]:
        """Fail unless `accept(output)` is true. It may be async, and may raise to give a reason.

        With `reask`, an agent's model is first told the reason and asked again, up to the agent's
        `reasks` times.
        """
        from stretto.core.modifiers import Check

        if not reask:
            return Check(self, accept)
        if not any(inner.kind == AGENT for inner in unwrap(self)):
            raise UsageError(
                f"{self.name} is not an agent, so it has no model to ask again. Put the check on "
                "the agent that writes the output, or leave out reask and add a retry."
            )
        return self.rewrap(lambda inner: inner.reasking(accept))

    def reasking(self, accept: Callable[[Out], Any]) -> Step[In, Out]:
        """Itself under a check that asks again. A step with no model to ask is only checked."""
        return self.check(accept)

    def budget(self, budget: Budget) -> Step[In, Out]:
        """Fail once this step has spent `budget`, over all resumes. The run's budget holds too."""
        from stretto.core.modifiers import Budgeted

        return Budgeted(self, budget)

    def shadow(self, candidate: Step[In, object], *, budget: Budget | None = None) -> Step[In, Out]:
        """Also give the input to `candidate`, in a dry run of its own, to compare the two later."""
        from stretto.core.modifiers import Shadow

        return Shadow(self, candidate, budget)

    def within_budget(self) -> Step[In, Out]:
        """Fail when the run's budget runs out, instead of stopping the whole run.

        With `optional`, this lets a flow report on the part that it could afford.
        """
        from stretto.core.modifiers import WithinBudget

        return WithinBudget(self)


class Operation(Step[object, T]):
    """A small journaled act, such as a board read. It is a step, so a resume replays it."""

    def __init__(
        self, kind: str, name: str, gives: Schema[T], act: Callable[[Scope], Awaitable[T]]
    ) -> None:
        super().__init__(name, output_schema=gives)
        self.kind, self._act = kind, act

    async def perform(self, _details: object, /) -> T:
        scope = current_scope()
        try:
            return await self._act(scope)
        except StoreError as error:
            await scope.run.abort(error)

    def prepare(self, details: object) -> tuple[str, Callable[[], Coroutine[Any, Any, T]]]:
        """Its key and its work. The caller's task is noted now, as `gather` would use another."""
        value = [current_scope().lane(), details]
        scope = scope_for(self, value, "")
        return scope.key, partial(run_in, scope, self, value)


def timer(seconds: float) -> Step[object, None]:
    """A step that ends after `seconds`. The run does not park while it is counting."""
    return Operation(TIMER, f"timer of {seconds:g} s", _NOTHING, lambda _: asyncio.sleep(seconds))


def shared_input(steps: Iterable[Step[Any, Any]]) -> Any:
    """What a pattern takes, if it gives its own input to each of `steps`."""
    return next((step.takes for step in steps if step.takes is not object), object)


def require_step(candidate: object) -> None:
    """Raise a `UsageError` that says how to make a step of it, unless it is one."""
    if not isinstance(candidate, Step):
        name = getattr(candidate, "__name__", None)
        fix = f"Wrap it: step({name})" if name else "Use an Agent, or a function with @step."
        raise UsageError(f"{name or repr(candidate)} is not a step. {fix}")


def unwrap(step: Step[Any, Any]) -> list[Step[Any, Any]]:
    """The steps inside its modifiers, the first choice first."""
    inside: list[Step[Any, Any]] = []

    def note(inner: Step[Any, Any]) -> Step[Any, Any]:
        inside.append(inner)
        return inner

    step.rewrap(note)
    return inside
