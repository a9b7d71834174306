"""`tool`: a function or a step, as something that a model may call."""

import inspect
import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any, overload

from stretto.agents.tools.arguments import Bind, of_function, of_step
from stretto.agents.unwrap import unwrap
from stretto.core import Step, StrettoError, UsageError, as_step
from stretto.core.function import Effect, Function
from stretto.core.scope import CURRENT
from stretto.core.values import digest
from stretto.models.protocol import ToolSpec

TIMEOUT_SECONDS = 60.0
MAX_NAME_LENGTH = 64


@dataclass(frozen=True, kw_only=True, eq=False)
class Tool:
    """Made by `tool`. Calling it calls the function itself, with no approval and no timeout."""

    name: str
    description: str
    parameters: dict[str, Any] = field(repr=False)
    bind: Bind = field(repr=False)
    source: Callable[..., Any] = field(repr=False)
    effects: bool = False
    approval: bool = False
    timeout_seconds: float = TIMEOUT_SECONDS

    def __post_init__(self) -> None:
        require_timeout(f"the tool {self.name}", self.timeout_seconds)

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        scope = CURRENT.get(None)
        if (
            self.is_guarded
            and scope
            and scope.run.mode.dry_run
            and not isinstance(self.source, Effect)
        ):
            raise StrettoError(
                f"it calls {self.name}, which has effects, in a dry run. Mark the calling step "
                "effects=True too, or test context().dry_run first."
            )
        return self.source(*args, **kwargs)

    @property
    def spec(self) -> ToolSpec:
        """What the model is shown. Providers take only short names of ASCII letters and digits."""
        name = re.sub(r"[^A-Za-z0-9_-]+", "_", self.name)[:MAX_NAME_LENGTH]
        if name == self.name:
            return ToolSpec(name, self.description, self.parameters)
        name = f"{name.strip('_')[: MAX_NAME_LENGTH - 5] or 'tool'}_{digest(self.name)[:4]}"
        return ToolSpec(name, f"{self.name}: {self.description}", self.parameters)

    @property
    def steps(self) -> Sequence[Step[Any, Any]]:
        """The steps that it is known to use."""
        if isinstance(self.source, Step):
            return [self.source]
        return as_step(self.source, self.name, object).parts

    @property
    def is_guarded(self) -> bool:
        """Whether a dry run leaves it out. What needs approval is taken to matter."""
        return self.effects or self.approval


@overload
def tool(
    function: Callable[..., Any],
    /,
    *,
    name: str = "",
    description: str = "",
    effects: bool = False,
    approval: bool = False,
    timeout_seconds: float = TIMEOUT_SECONDS,
) -> Tool: ...
@overload
def tool(
    *,
    name: str = "",
    description: str = "",
    effects: bool = False,
    approval: bool = False,
    timeout_seconds: float = TIMEOUT_SECONDS,
) -> Callable[[Callable[..., Any]], Tool]: ...
def tool(
    function: Callable[..., Any] | None = None,
    /,
    *,
    name: str = "",
    description: str = "",
    effects: bool = False,
    approval: bool = False,
    timeout_seconds: float = TIMEOUT_SECONDS,
) -> Any:
    """Make a tool of a typed function, sync or async, or of a step.

    With `effects`, a dry run records its calls and does not make them. With `approval`, a person
    is asked before each call.
    """
    if function is None:
        return partial(
            tool,
            name=name,
            description=description,
            effects=effects,
            approval=approval,
            timeout_seconds=timeout_seconds,
        )
    plain = _as_tool(function, name)
    is_default = timeout_seconds == TIMEOUT_SECONDS
    return replace(
        plain,
        name=name or plain.name,
        description=description or plain.description,
        effects=effects or plain.effects,
        approval=approval or plain.approval,
        timeout_seconds=plain.timeout_seconds if is_default else timeout_seconds,
    )


def require_timeout(owner: str, seconds: object) -> None:
    if not (isinstance(seconds, int | float) and seconds > 0):
        raise UsageError(f"The timeout_seconds of {owner} must be above 0, not {seconds!r}.")


def _as_tool(source: object, name: str) -> Tool:
    if isinstance(source, Tool):
        return source
    if isinstance(source, Step):
        return _of_step(source)
    if not callable(source):
        raise UsageError(
            f"{source!r:.80} is not a tool. Give a function, a step or an McpServer. To name a "
            "tool, write @tool(name=...)."
        )
    original = source.func if isinstance(source, partial) else source
    name = name or getattr(original, "__name__", type(original).__name__)
    if name == "<lambda>":
        raise UsageError('A model needs a name to call a lambda by: tool(lambda ..., name="...")')
    parameters, bind = of_function(source, name)
    description = inspect.cleandoc(original.__doc__ or "")
    return Tool(name=name, description=description, parameters=parameters, bind=bind, source=source)


def _of_step(step: Step[Any, Any]) -> Tool:
    inside = unwrap(step)
    parameters, bind = of_step(step, _parameter_of(inside[0]))
    return Tool(
        name=step.name,
        description=step.description,
        parameters=parameters,
        bind=bind,
        source=step,
        effects=any(isinstance(inner, Effect) for inner in inside),
    )


def _parameter_of(step: Step[Any, Any]) -> str:
    if isinstance(step, Function) and inspect.isfunction(step._function):
        return next(iter(inspect.signature(step._function).parameters))
    return "input"
