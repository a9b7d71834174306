"""`Team`: a flow as a product."""

import json
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, field, replace
from enum import IntEnum
from fnmatch import fnmatch
from typing import TYPE_CHECKING, Annotated, Any, ClassVar

from pydantic import Field, ValidationError

from stretto.core import (
    Budget,
    File,
    Result,
    Status,
    Step,
    UsageError,
    explain,
    require_step,
    schema_of,
)
from stretto.core.deps import require_resources
from stretto.documents.run_json import as_json, result_fields
from stretto.models.protocol import ModelSource

if TYPE_CHECKING:
    from stretto.report import Document, Listing


class ExitCode(IntEnum):
    """What a command's exit code means."""

    YES = 0
    NO = 1
    BAD_USAGE = 2
    INCOMPLETE = 3
    WAITING = 4


@dataclass(frozen=True)
class Download:
    """One format of a team's result."""

    media_type: str
    render: Callable[[Any, Result[Any]], str | bytes]
    """From the team's output and the run's result."""
    _: KW_ONLY
    title: str = ""
    """Its name in the dashboard's menu."""
    suffix: str = ""
    """How its file's name ends, such as `.csv`."""


JSON = Download(
    "application/json",
    lambda _, result: as_json(result_fields(result)),
    title="JSON",
    suffix=".json",
)


@dataclass(frozen=True)
class Deliverable:
    """A file to send on, made from a run's input and what people made of its findings."""

    title: str
    filename: str
    media_type: str
    render: Callable[[], bytes]
    """It may raise `UsageError`, to say why there is no file yet."""
    _: KW_ONLY
    includes: Mapping[str, bool] | None = None
    """For each finding that could go in, by its id, whether it does."""
    cautions: Sequence[str] = ()
    """What to know before sending it."""


@dataclass(frozen=True)
class Preview:
    """What a team has read in the files of one field of its form, before any run."""

    summary: str = ""
    cautions: Sequence[str] = ()
    """Such as a page that could not be read."""
    choices: Mapping[str, Sequence[str]] = field(default_factory=dict)
    """For text fields of the form, by name, the values to offer."""


@dataclass(frozen=True)
class Team:
    """A flow, with all that the command line, the server and a worker need to offer it.

    Give it to `stretto.run` or a `Runtime` in place of a flow. To read files, write a report or
    choose the exit code, subclass it and override those methods. A package registers one under
    the entry point `stretto.teams`.
    """

    name: str
    flow: Step[Any, Any]
    description: str = ""
    model: ModelSource | None = None
    budget: Budget | None = None
    agents: Mapping[str, Step[Any, Any]] = field(default_factory=dict)
    """Those that `stretto eval --agent` can name."""
    _: KW_ONLY
    settings: Mapping[str, Any] = field(default_factory=dict)
    """What its flow was built from, as JSON. Each run stores them, and `restore` gets them back."""
    target: str = ""
    """What loads it again: a registered name or a file. Whoever loads it sets this."""
    deps_type: Any = object
    """What the deps of its runs must be. The command line and the API read JSON as this."""
    resources: Sequence[object] = field(default=(), repr=False)
    """For its runs, after those of the runtime."""

    options: ClassVar[tuple[str, ...]] = ()
    """The options of `stretto serve` and `stretto worker` that `configure` takes."""
    file_types: ClassVar[tuple[str, ...]] = ()
    """The patterns of the files that `read_files` takes, such as `*.csv`."""
    takes_feedback: ClassVar[bool] = False
    """Whether its report has findings that people accept or reject."""
    reports_on_run: ClassVar[bool] = False
    """Whether its report lists the run's problems and spend. If not, the command line adds them."""

    def __post_init__(self) -> None:
        require_step(self.flow)
        require_resources(self.resources)

    # Settings

    def configure(self, options: Mapping[str, Any]) -> "Team":
        """The team under these of its `options`, which the user gave."""
        return self

    def restore(self, settings: Mapping[str, Any], *, trusted: bool) -> "Team":
        """The team for a stored run's settings.

        Unless they are `trusted`, it must load no code and call no model that this team does not,
        and raise `RunRefused` if they ask for that.
        """
        return self

    # Input

    @property
    def request_type(self) -> Any:
        """What a caller of the API, of MCP or of `stretto run` gives."""
        return self.flow.takes

    @property
    def why_local(self) -> str | None:
        """Why it may be neither served nor given to workers, as when its input names commands."""
        return getattr(self.flow.takes, "why_local", None)

    def read_request(self, request: Any) -> Any:
        """The flow's input, from a validated request. It must open no file that this names."""
        return request

    def read_deps(self, given: object) -> Any:
        """A run's deps, from a caller's JSON data."""
        try:
            return schema_of(self.deps_type).parse(json.dumps(given))
        except ValidationError as error:
            raise UsageError(f"The deps do not fit {self.name}: {explain(error)}.") from None

    def read_files(self, files: Mapping[str, bytes]) -> Any:
        """The flow's input, from the contents of files, by name."""
        raise UsageError(f"{self.name} reads no files of its own.")

    @property
    def form_type(self) -> Any:
        """What the dashboard's New run page asks for, and an upload to the API gives.

        Its `File` fields are uploads. By default it is the files that `file_types` names, if any,
        and otherwise `request_type`.
        """
        if not self.file_types:
            return self.request_type
        kinds = ", ".join(kind for kind in self.file_types if kind != "*")
        return Annotated[list[File], Field(description=kinds)]

    def read_form(self, form: Any) -> Any:
        """The flow's input, from a validated form. A file's name must not be used as a path."""
        if not self.file_types:
            return self.read_request(form)
        contents: dict[str, bytes] = {}
        for file in form:
            if contents.setdefault(name := file.name or "upload", file.data) != file.data:
                raise UsageError(f"Two different files are called {name}. Rename one of them.")
            if not any(fnmatch(name.lower(), kind) for kind in self.file_types):
                raise UsageError(f"{self.name} reads {', '.join(self.file_types)}, and not {name}.")
        return self.read_files(contents)

    def preview(self, field: str, files: Sequence[File]) -> Preview:
        """For files that were just chosen. Raise `UsageError` for one that cannot be used."""
        return Preview()

    def budget_for(self, value: Any, model: ModelSource) -> Budget:
        """The budget of a run on this input, before any limits that the user gives."""
        return self.budget or Budget()

    def needs_model(self, value: Any) -> bool:
        """Whether the run's model is worth loading before the run starts."""
        from stretto.agents import Agent
        from stretto.patterns.route import ROUTER

        # A route's rules may settle the input without its model.
        agents = (s for s in self.flow.walk() if isinstance(s, Agent) and s.name != ROUTER.name)
        return any(agent.model_choice is None for agent in agents)

    # Output

    def read_output(self, stored: str) -> Any:
        """The flow's output, from its stored JSON. Raises `ValidationError` if it does not fit.

        `NotImplemented` if the flow declares no type. A runtime then replays the run for it.
        """
        gives = self.flow.gives
        return NotImplemented if gives is object else schema_of(gives).read(stored)

    def present(self, value: Any, result: Result[Any]) -> tuple[Any, Result[Any]]:
        """The output and the result to report on. It may stand in for a missing output."""
        return result.output if result.has_output else None, result

    @property
    def has_report(self) -> bool:
        return type(self).report is not Team.report

    def report(self, output: Any, result: Result[Any]) -> "Document | None":
        """The output for people, which the terminal and the dashboard show. None shows it raw."""
        return None

    def listings(self, value: Any, output: Any) -> Sequence["Listing"]:
        """The text that the report is about. The dashboard shows the findings beside it."""
        return ()

    def deliverables(
        self, value: Any, output: Any, answers: Mapping[str, str]
    ) -> Mapping[str, Deliverable]:
        """The files that the report's page and the API offer besides `formats`, the main one first.

        `answers` has `accepted` or `rejected` for each finding that a person has answered.
        """
        return {}

    @property
    def downloads(self) -> Mapping[str, Download]:
        """Its own formats, by the name that `--format` takes. They may replace the usual ones."""
        return {}

    @property
    def formats(self) -> Mapping[str, Download]:
        """The usual ones, and its `downloads`."""
        usual = {"json": JSON}
        if self.has_report:
            from stretto.report import to_html, to_markdown

            def written(write: Callable[["Document"], str]) -> Callable[[Any, Result[Any]], str]:
                return lambda *given: write(report) if (report := self.report(*given)) else ""

            usual["markdown"] = Download(
                "text/markdown", written(to_markdown), title="Markdown", suffix=".md"
            )
            usual["html"] = Download(
                "text/html", written(to_html), title="Web page", suffix=".html"
            )
        for name, own in self.downloads.items():
            like = usual.get(name, own)
            is_alike = like.media_type == own.media_type and not (own.title or own.suffix)
            usual[name] = replace(like, render=own.render) if is_alike else own
        return usual

    def exit_code(self, output: Any, result: Result[Any], delivery: Mapping[str, Any]) -> ExitCode:
        """For a run that ended ok: whether the answer is yes or no."""
        return ExitCode.YES

    # Delivery: what the team's own command was told to do with the result. It is stored as JSON.

    def sends(self, delivery: Mapping[str, Any]) -> bool:
        """Whether `deliver` would write or post anything."""
        return False

    def check_delivery(self, delivery: Mapping[str, Any]) -> None:
        """Raise `UsageError`, before anything is spent, if `deliver` is sure to fail."""

    def after_feedback(self, rejected: Collection[str]) -> "Team":
        """The team that delivers a run, once people have rejected the findings with these ids."""
        return self

    def deliver(
        self,
        value: Any,
        output: Any,
        result: Result[Any],
        delivery: Mapping[str, Any],
        notify: Callable[[str], None],
    ) -> bool:
        """Write or post the result, and `notify` the user. False if it failed."""
        return True

    def is_worth_resuming(self, result: Result[Any]) -> bool:
        return result.status is not Status.OK
