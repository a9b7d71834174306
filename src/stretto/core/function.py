"""`@step`: a plain function as a step."""

import dis
import inspect
import sys
import typing
from collections.abc import Awaitable, Callable, Iterator, Sequence
from contextlib import suppress
from functools import cached_property, lru_cache, partial
from types import CodeType, FunctionType
from typing import Any, Protocol, TypeVar, cast, overload

from stretto.core.concurrency import in_thread
from stretto.core.effects import wait_for_consent
from stretto.core.errors import StrettoError, UsageError
from stretto.core.execution import context
from stretto.core.schemas import sample
from stretto.core.scope import current_scope
from stretto.core.steps import Step
from stretto.core.values import digest, schema_of

In = TypeVar("In")
Out = TypeVar("Out")

NOT_RUN = "it has effects, so this dry run recorded it and did not run it"


class Function(Step[In, Out]):
    kind = "function"

    def __init__(self, function: Callable[[In], Any], name: str, takes: Any, gives: Any) -> None:
        super().__init__(
            name,
            description=inspect.cleandoc(function.__doc__ or "").partition("\n\n")[0],
            input_schema=schema_of(takes),
            output_schema=schema_of(gives),
            in_paths=True,
            effects=isinstance(self, Effect),
        )
        self.__doc__ = function.__doc__
        self.function = function
        self._is_async = inspect.iscoroutinefunction(function) or isinstance(function, Step)

    @property
    def parts(self) -> Sequence[Step[Any, Any]]:
        return [value for value in _variables_of(self.function) if isinstance(value, Step)]

    def fingerprint(self) -> str | None:
        return self._fingerprint

    @cached_property
    def _fingerprint(self) -> str | None:
        return fingerprint_of(self.function)

    async def perform(self, value: In, /) -> Out:
        return cast(Out, await invoke(self.function, value, is_async=self._is_async))


class Effect(Function[In, Out]):
    """A function that changes something outside the run, which a dry run only records."""

    async def perform(self, value: In, /) -> Out:
        if not context().dry_run:
            await wait_for_consent()
            await (scope := current_scope()).run.effects.begin(scope)
            return await super().perform(value)
        context().warn(NOT_RUN)
        assert self._output is not None
        return cast(Out, sample(self._output.json_schema, f"({self.name} was not run)"))


class _Predicate(Function[In, bool]):
    async def perform(self, value: In, /) -> bool:
        return bool(await super().perform(value))


def as_step(function: Callable[[In], Any], name: str, gives: type[Out] | Any) -> Step[In, Out]:
    """A pattern's callback as a step, so that a resume replays its result."""
    return Function(require_function(function, name), name, object, gives)


def predicate(test: Callable[[In], object], name: str) -> Step[In, bool]:
    """A test as a step, so that a resume replays its verdict. It may be sync, async or a step."""
    return _Predicate(require_function(test, name), name, object, bool)


def require_function(function: Callable[[In], Any], name: str) -> Callable[[In], Any]:
    if not callable(function):
        raise UsageError(f"The {name} must be a function, not {function!r}.")
    return function


class _Decorator(Protocol):
    @overload
    def __call__(self, function: Callable[[In], Awaitable[Out]], /) -> Step[In, Out]: ...
    @overload
    def __call__(self, function: Callable[[In], Out], /) -> Step[In, Out]: ...


@overload
def step(
    function: Callable[[In], Awaitable[Out]], /, *, name: str = "", effects: bool = False
) -> Step[In, Out]: ...


@overload
def step(
    function: Callable[[In], Out], /, *, name: str = "", effects: bool = False
) -> Step[In, Out]: ...


@overload
def step(*, name: str = "", effects: bool = False) -> _Decorator: ...


def step(
    function: Callable[[Any], Any] | None = None, /, *, name: str = "", effects: bool = False
) -> Any:
    """Make a step of a sync or async function of one argument. Its annotations are its schema.

    With `effects`, a dry run does not run it, and gives a placeholder of its output's type.
    """
    if function is None:
        return lambda function: step(function, name=name, effects=effects)
    if not callable(function):
        raise UsageError(f"step() takes a function. To name one, write @step(name={function!r}).")
    name = name or getattr(function, "__name__", type(function).__name__)
    effects = effects or getattr(function, "is_guarded", False) is True  # A tool keeps its mark.
    return (Effect if effects else Function)(function, name, *_annotations_of(function, name))


async def invoke(function: Callable[..., Any], *arguments: object, is_async: bool) -> object:
    """Call a user's function. A sync one runs in a thread, so that it cannot block other steps."""
    try:
        if is_async:
            return await function(*arguments)
        result = await in_thread(function, *arguments)
        return await result if inspect.isawaitable(result) else result
    except SystemExit as error:  # It would take the event loop down, and every run on it.
        raise StrettoError(f"it called sys.exit({error.code!r})") from error


def _annotations_of(function: Callable[[Any], Any], name: str) -> tuple[Any, Any]:
    try:
        signature = inspect.signature(function, eval_str=True)
        (argument,) = signature.bind(None).arguments
    except NameError as error:
        raise UsageError(
            f"An annotation of {name} cannot be resolved: {error}. Define the type at the top "
            "level of the module, before the function."
        ) from None
    except TypeError:
        raise UsageError(
            f"A step takes exactly one argument, and {name} does not. "
            f"Give it a tuple or a model: def {name}(value: ...)"
        ) from None
    except ValueError:  # A built-in that has no signature.
        return object, object
    annotations = signature.parameters[argument].annotation, signature.return_annotation
    takes, gives = (object if a in (signature.empty, typing.NoReturn) else a for a in annotations)
    return takes, gives


def fingerprint_of(function: object) -> str | None:
    """A digest of its own code. Comments, layout and the functions that it calls do not count."""
    while isinstance(function, partial):
        function = function.func
    code = getattr(inspect.unwrap(function), "__code__", None) if callable(function) else None
    if not isinstance(code, CodeType):
        return None
    return f"{sys.implementation.cache_tag}:{_digest_of(code)}"


@lru_cache(maxsize=1024)
def _digest_of(code: CodeType) -> str:
    # By instruction, so that a docstring, which is a constant that none loads, does not count.
    return digest(*(f"{i.opname} {_spell(i.argval)}" for i in dis.get_instructions(code)))


def _spell(constant: object) -> str:
    if isinstance(constant, CodeType):
        return _digest_of(constant)
    return repr(sorted(map(repr, constant)) if isinstance(constant, frozenset) else constant)


def _variables_of(function: object) -> Iterator[object]:
    """The globals and closure variables that a function's code mentions."""
    if not isinstance(function, FunctionType):
        return
    for cell in function.__closure__ or ():
        with suppress(ValueError):  # Not assigned yet.
            yield cell.cell_contents
    blocks = [function.__code__]
    for block in blocks:
        blocks += [constant for constant in block.co_consts if isinstance(constant, CodeType)]
        yield from (function.__globals__.get(name) for name in block.co_names)
