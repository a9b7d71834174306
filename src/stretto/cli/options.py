"""The arguments and options that several commands share."""

import json
import os
from collections.abc import Callable, Sequence
from dataclasses import astuple, dataclass, fields, replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

from cyclopts import Parameter, Token
from cyclopts.validators import Number

from stretto import Budget, Model, UsageError
from stretto.documents.text import require_encoding
from stretto.models.model import Effort, choose_model
from stretto.report.translation import Language
from stretto.runtime import require_run_id
from stretto.sandbox import Limits, Sandbox

if TYPE_CHECKING:
    from stretto.cluster import Fleet
    from stretto.teams.build import Commands

PlainFormat = Literal["text", "json"]
ReviewFormat = Literal[PlainFormat, "markdown", "html", "sarif", "github", "gitlab"]
ContractFormat = Literal[PlainFormat, "markdown", "html"]

# The upper bound keeps a count within what the store takes.
Count = Annotated[int, Parameter(validator=Number(gte=1, lte=10**9))]
Seconds = Annotated[float, Parameter(validator=Number(gte=0), metavar="SECONDS")]
TimeLimit = Annotated[float, Parameter(validator=Number(gt=0, lt=10**6), metavar="SECONDS")]


def _unless_empty(read: Callable[[str], str]) -> Callable[[object, Sequence[Token]], str | None]:
    """An empty value, as an unset variable leaves it, is the same as no flag."""
    return lambda _, tokens: read(tokens[0].value) if tokens[0].value else None


def _run_id(text: str) -> str:
    require_run_id(text)
    return text


RunArgument = Annotated[str, Parameter(help="The run's id.")]
TargetArgument = Annotated[
    str, Parameter(help="A team file, `file.py:name`, or an installed team.")
]
TeamArgument = Annotated[
    str, Parameter(help="Team files, `file.py:name`, or installed teams such as `review`.")
]

FORMAT = Parameter(help="How to write the result.")
FormatOption = Annotated[PlainFormat, FORMAT]
AnyFormatOption = Annotated[
    str,
    Parameter(
        help="How to write the result: `text`, `json`, or another of the team's formats.",
        metavar="FORMAT",
    ),
]
StoreOption = Annotated[
    str | None,
    Parameter(
        help="The runs' SQLite file or postgresql:// URL. Default: STRETTO_STORE, else your own.",
        metavar="STORE",
    ),
]
EncodingOption = Annotated[
    str | None,
    Parameter(
        help="The encoding of the text that is read, where it is detected wrongly.",
        metavar="NAME",
        converter=_unless_empty(require_encoding),
    ),
]
IdOption = Annotated[
    str | None,
    Parameter(
        help="The run's id. A run that has it already is resumed.",
        metavar="RUN",
        converter=_unless_empty(_run_id),
    ),
]
ReuseOption = Annotated[
    str | None,
    Parameter(
        help="Take the answer to every unchanged model request from this earlier run.",
        metavar="RUN",
    ),
]
ExitZeroOption = Annotated[
    bool, Parameter(help="Exit 0 whatever a review's verdict. An incomplete one still exits 3.")
]
SarifOption = Annotated[
    Path | None, Parameter(help="Also write a code review's report to this file, as SARIF.")
]
LangOption = Annotated[Language | None, Parameter(help="The report's language. Default: `en`.")]
PlaybookOption = Annotated[
    str | None,
    Parameter(
        help="What to look for in a contract: `commercial` (the default), `software`, `nda`, or a "
        "YAML file.",
        metavar="NAME",
    ),
]
MaxRunsOption = Annotated[Count, Parameter(help="The most runs to work on at once.")]


def _price(text: str) -> tuple[float, float]:
    try:
        per_input, per_output = map(float, text.split(","))
    except ValueError:
        raise UsageError(f"--price takes two amounts, as in 0.2,0.6, not {text!r}.") from None
    return per_input, per_output


def _setting(text: str) -> tuple[str, Any]:
    name, equals, value = text.partition("=")
    if not (name and equals):
        raise UsageError(f"--model-setting takes KEY=VALUE, as in top_p=0.9, not {text!r}.")
    try:
        return name, json.loads(value)
    except ValueError:
        return name, value


@Parameter(name="*", group="Model")
@dataclass(frozen=True, kw_only=True)
class ModelOptions:
    model: Annotated[str | None, Parameter(metavar="NAME")] = None
    """`local` (the default), `local:PATH_OR_REPO` or `provider:name`. Also STRETTO_MODEL."""
    base_url: Annotated[str | None, Parameter(metavar="URL")] = None
    """Your server: OpenAI-compatible, unless `--model` has a provider. Also STRETTO_BASE_URL."""
    context_tokens: int | None = None
    """The size of the model's context, where Stretto cannot find it out."""
    concurrency: int | None = None
    """The most requests to have under way at once."""
    requests_per_minute: int | None = None
    """The most requests to send in a minute."""
    tokens_per_minute: int | None = None
    """The most tokens to use in a minute."""
    native_tools: Annotated[bool | None, Parameter(negative="--no-native-tools")] = None
    """Whether the server has tool calls of its own. Without them, tools go through a schema."""
    small: Annotated[bool | None, Parameter(negative="--no-small")] = None
    """Whether teams ask it only narrow questions. Default: if it is under 6B parameters."""
    thinking: Literal["on", "off", Effort] | None = None
    """Whether the model thinks before it answers, or how hard."""
    model_setting: Annotated[tuple[str, ...] | None, Parameter(metavar="KEY=VALUE")] = None
    """A setting to send with every request, such as `top_p=0.9`. Can be repeated."""
    price: Annotated[str | None, Parameter(metavar="IN,OUT")] = None
    """US dollars for a million input tokens, and for a million output tokens."""
    model_timeout: TimeLimit | None = None
    """The longest that one request may take."""

    def build(self) -> Model:
        chosen = choose_model(self.model, self.base_url)
        assert isinstance(chosen, Model)
        return replace(self, base_url=None).applied_to(chosen)

    def applied_to(self, model: Model) -> Model:
        """The model with what the flags change, apart from its name."""
        changes = given(replace(self, model=None))
        if self.thinking in ("on", "off"):
            changes["thinking"] = self.thinking == "on"
        if self.price is not None:
            changes["price"] = _price(self.price)
        if settings := changes.pop("model_setting", None):
            changes["settings"] = {**(model.settings or {}), **dict(map(_setting, settings))}
        if seconds := changes.pop("model_timeout", None):
            changes["deadline_seconds"] = seconds
        if self.base_url not in (None, model.base_url):  # They were meant for the other server.
            changes["headers"] = None
        return replace(model, **changes)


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


def limits_of(options: BudgetOptions | None) -> dict[str, Any]:
    """The fields of a budget that the flags set."""
    names = ("seconds", "calls", "tokens", "cost")
    values = zip(names, astuple(options or BudgetOptions()), strict=True)
    limits = {name: limit for name, limit in values if limit is not None}
    Budget(**limits)  # A bad limit is refused at once.
    return limits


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


@Parameter(name="*", group="Commands")
@dataclass(frozen=True, kw_only=True)
class CommandOptions:
    test_cmd: str | None = None
    """Runs all the tests. Default: the project's pytest, Jest, Vitest, node or go test."""
    setup_cmd: str | None = None
    """Installs dependencies, and alone gets the network. Default: the project's own installer."""
    lint_cmd: str | None = None
    """Formats and lints. What it fixes in the changed files is kept."""
    build_cmd: str | None = None
    """Builds the project, before its tests."""

    def commands(self) -> "Commands":
        from stretto.teams.build import Commands

        return Commands(
            setup=self.setup_cmd, lint=self.lint_cmd, build=self.build_cmd, test=self.test_cmd
        )


def given(options: ModelOptions | BudgetOptions) -> dict[str, Any]:
    values = {field.name: getattr(options, field.name) for field in fields(options)}
    return {name: value for name, value in values.items() if value is not None}


ADDRESS, NAMESPACE = "STRETTO_TEMPORAL", "STRETTO_TEMPORAL_NAMESPACE"
QUEUE, API_KEY = "STRETTO_QUEUE", "STRETTO_TEMPORAL_API_KEY"


@Parameter(name="*", group="Fleet")
@dataclass(frozen=True, kw_only=True)
class FleetOptions:
    temporal: Annotated[str | None, Parameter(metavar="HOST:PORT")] = None
    """Temporal's address. Also STRETTO_TEMPORAL; an API key is STRETTO_TEMPORAL_API_KEY."""
    queue: str | None = None
    """The workers' queue. Default: STRETTO_QUEUE, else `default`."""
    namespace: str | None = None
    """Temporal's namespace. Default: STRETTO_TEMPORAL_NAMESPACE, else `default`."""
    tls: Annotated[bool | None, Parameter(negative="--no-tls")] = None
    """Whether to use TLS. An API key or any `--tls-` option turns it on."""
    tls_ca: Path | None = None
    """A PEM file of the authorities to trust, in place of the system's."""
    tls_cert: Path | None = None
    """For mutual TLS, the PEM file of this machine's certificate."""
    tls_key: Path | None = None
    """The PEM file of its private key."""
    tls_server_name: str | None = None
    """The name on Temporal's certificate, if it is not the address's."""

    def build(self) -> "Fleet | None":
        """None if the work is to stay here. Call it once, before any team is loaded."""
        # Taken out, so that no process that a run starts inherits it.
        api_key = os.environ.pop(API_KEY, "").strip() or None
        address = os.environ.get(ADDRESS) if self.temporal is None else self.temporal
        if not address:
            names = (f.name for f in fields(self) if getattr(self, f.name) != f.default)
            if name := next((name for name in names if name != "temporal"), None):
                raise UsageError(f"{flag(name)} is for a fleet. Add: --temporal HOST:PORT")
            return None
        from stretto.cluster import Fleet

        server_name = self.tls_server_name or os.environ.get("STRETTO_TEMPORAL_TLS_SERVER_NAME")
        return Fleet(
            address,
            namespace=_chosen(self.namespace, NAMESPACE),
            queue=_chosen(self.queue, QUEUE),
            priority=self._priority,
            tls=self.tls,
            tls_ca=self.tls_ca or os.environ.get("STRETTO_TEMPORAL_TLS_CA"),
            tls_cert=self.tls_cert or os.environ.get("STRETTO_TEMPORAL_TLS_CERT"),
            tls_key=self.tls_key or os.environ.get("STRETTO_TEMPORAL_TLS_KEY"),
            tls_server_name=server_name or None,
            api_key=api_key,
        )

    @property
    def _priority(self) -> int | None:
        return None


@Parameter(name="*", group="Fleet")
@dataclass(frozen=True, kw_only=True)
class QueueOptions(FleetOptions):
    priority: int | None = None
    """From 1, which goes first, to 5. Default: 3."""

    @property
    def _priority(self) -> int | None:
        return self.priority


@Parameter(name="*", group="Fleet")
@dataclass(frozen=True, kw_only=True)
class SubmitOptions(QueueOptions):
    detach: bool = False
    """Print the run's id and exit. `stretto wait RUN` gives the result."""

    def fleet_for(
        self, model: ModelOptions | None, format: str, **deliveries: object
    ) -> "Fleet | None":
        """`deliveries` are the options that act on the result, which a detached run leaves."""
        if not (fleet := self.build()):
            return None
        refuse_a_model(model)
        unmet = [flag(name) for name, value in deliveries.items() if value]
        unmet += [] if format in ("text", "json") else [f"--format {format}"]
        if self.detach and unmet:
            raise UsageError(
                f"--detach ends before there is a result for {unmet[0]}. Drop either. To deliver a "
                "detached run later, repeat its command with --id RUN in place of --detach."
            )
        return fleet


def refuse_a_model(model: ModelOptions | None) -> None:
    if name := next(iter(given(model or ModelOptions())), None):
        raise UsageError(
            f"A fleet's run uses its workers' model, so {flag(name)} would do nothing. Give it to "
            "stretto worker, or choose another --queue."
        )


def flag(name: str) -> str:
    return f"--{name.replace('_', '-')}"


def _chosen(option: str | None, variable: str) -> str:
    return (os.environ.get(variable) or "default") if option is None else option
