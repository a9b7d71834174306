"""The options that several commands share."""

from dataclasses import asdict, dataclass, fields, replace
from pathlib import Path
from typing import Annotated, Any, Self

from cyclopts import Parameter

from stretto import Budget, Model
from stretto.cli.flags import Count, TimeLimit
from stretto.models.model import choose_model
from stretto.sandbox import Limits, Sandbox


@Parameter(name="*", group="Model")
@dataclass(frozen=True, kw_only=True)
class ModelOptions:
    model: Annotated[str | None, Parameter(metavar="NAME")] = None
    """`local` (the default), `local:PATH_OR_REPO` or `provider:name`. Also STRETTO_MODEL."""
    base_url: Annotated[str | None, Parameter(metavar="URL")] = None
    """Any OpenAI-compatible server; `--model` is then its model's name. Also STRETTO_BASE_URL."""
    context_tokens: int | None = None
    """The size of the model's context, where it is not the provider's usual one."""
    concurrency: int | None = None
    """The most requests to have under way at once."""
    requests_per_minute: int | None = None
    """The most requests to send in a minute."""
    tokens_per_minute: int | None = None
    """The most tokens to use in a minute."""
    native_tools: Annotated[bool | None, Parameter(negative="--no-native-tools")] = None
    """Whether the server has tool calls of its own. Without them, tools go through a schema."""

    def build(self) -> Model:
        limits = asdict(self)
        chosen = choose_model(limits.pop("model"), limits.pop("base_url"))
        assert isinstance(chosen, Model)
        return replace(chosen, **limits)

    def pinned(self) -> Self:
        """With the environment's choices written in, so that a resume makes the same ones."""
        model = self.build()
        return replace(self, model=model.name, base_url=model.base_url)


@Parameter(name="*", group="Budget")
@dataclass(frozen=True, kw_only=True)
class BudgetOptions:
    timeout: Annotated[float | None, Parameter(metavar="SECONDS")] = None
    """Stop after this many seconds."""
    max_calls: int | None = None
    """Stop at this many model calls."""
    max_tokens: int | None = None
    """Stop at this many tokens."""
    max_cost: Annotated[float | None, Parameter(metavar="DOLLARS")] = None
    """Stop at this many US dollars."""

    def build(self, default_calls: int | None) -> Budget:
        calls = default_calls if self.max_calls is None else self.max_calls
        return Budget(seconds=self.timeout, calls=calls, tokens=self.max_tokens, cost=self.max_cost)

    def over(self, budget: Budget) -> Budget:
        """`budget`, with each limit that a flag gives in its place."""
        limits = asdict(self.build(None)).items()
        return replace(budget, **{name: limit for name, limit in limits if limit is not None})

    def resumed_with(self, flags: Self) -> Self:
        """A timeout is for one sitting, and the other limits are kept."""
        return replace(self, **{"timeout": None} | given(flags))


@Parameter(name="*", group="Sandbox")
@dataclass(frozen=True, kw_only=True)
class SandboxOptions:
    test_timeout: TimeLimit = Limits.seconds
    """Stop a command in the sandbox after this many seconds."""
    memory: Annotated[Count, Parameter(metavar="MB")] = Limits.memory_mb
    """Stop a command at this many MB."""
    expose: tuple[Path, ...] = ()
    """Another folder that commands may read, such as a toolchain's."""
    container: str | None = None
    """A command that starts a container, in place of bubblewrap."""
    no_sandbox: bool = False
    """Run the code with all your rights."""

    def sandbox(self) -> Sandbox:
        exposed = tuple(str(folder.expanduser().absolute()) for folder in self.expose)
        return Sandbox(container=self.container, off=self.no_sandbox, expose=exposed)

    def limits(self) -> Limits:
        return Limits(seconds=self.test_timeout, memory_mb=self.memory)


def given(options: ModelOptions | BudgetOptions) -> dict[str, Any]:
    values = {field.name: getattr(options, field.name) for field in fields(options)}
    return {name: value for name, value in values.items() if value is not None}
