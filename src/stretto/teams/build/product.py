"""The development team as a product: its settings, budget, report and exit code."""

import json
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from typing import Annotated, Any

from pydantic import BaseModel

from stretto import Budget, Download, ExitCode, ModelSource, Result, Status, Team, UsageError, plain
from stretto.report import Document
from stretto.teams.build import Order, Report, formats
from stretto.teams.build.order import MAX_REQUIREMENT_BYTES
from stretto.teams.build.runner import CANNOT_RUN
from stretto.teams.build.target import root_of
from stretto.teams.build.team import build_team, preflight
from stretto.teams.forms import form_field
from stretto.teams.project import Project, load_analyser, project_for

CALLS = 2000
SERVED = "served"
# Nothing that git would take for an option.
_NAME = r"^[^-\s\x00][^\s\x00]{0,199}$"


class Request(BaseModel, frozen=True, extra="forbid", str_strip_whitespace=True):
    requirement: Annotated[
        str,
        form_field(
            "Requirement",
            "What to build, and how to tell that it works.",
            "long",
            min_length=1,
            max_length=MAX_REQUIREMENT_BYTES,
        ),
    ]
    branch: Annotated[
        str | None,
        form_field("Branch", "By default, stretto/ and the run's id.", "more", pattern=_NAME),
    ] = None
    follows: Annotated[
        str | None,
        form_field("Continue", "An earlier build's run id or branch.", "more", pattern=_NAME),
    ] = None
    yes: Annotated[
        bool, form_field("Ask nothing", "Record assumptions, and put no questions.", "more")
    ] = False


@dataclass(frozen=True, kw_only=True)
class BuildTeam(Team):
    served: Order | None = None
    """The repository and the commands that a server was started with."""

    options = ("config", "repo", "commands", "sandbox", "limits")
    reports_on_run = True

    @classmethod
    def of(cls, project: Project, served: Order | None = None) -> "BuildTeam":
        analysers = list(map(load_analyser, project.review.analysers))
        settings = project.model_dump(exclude_defaults=True)
        where = f" in {served.repository}" if served else ""
        return cls(
            "build",
            build_team(project.build, project.review, analysers, served),
            f"Turn a requirement into a tested commit on a new branch{where}.",
            # So that a server takes no run of another repository for its own.
            settings=settings | ({SERVED: plain(served.place)} if served else {}),
            target="build",
            served=served,
        )

    def configure(self, options: Mapping[str, Any]) -> Team:
        if "repo" not in options:
            return self
        root = root_of(str(options["repo"]))
        place = {
            name: options[name] for name in ("commands", "sandbox", "limits") if name in options
        }
        served = Order(requirement="", repository=str(root), **place)
        served.sandbox.require()
        return self.of(project_for(options.get("config"), root), served)

    @property
    def why_local(self) -> str | None:
        return None if self.served else Order.why_local

    @property
    def request_type(self) -> Any:
        return Request if self.served else Order

    def read_request(self, request: Any) -> Any:
        if not self.served:
            return request
        order = replace(self.served, **request.model_dump())
        preflight(order, "new")
        return order

    def restore(self, settings: Mapping[str, Any], *, trusted: bool) -> Team:
        """Only a trusted run gets here, as its input names commands."""
        return self.of(Project.model_validate({k: v for k, v in settings.items() if k != SERVED}))

    def budget_for(self, value: Any, model: ModelSource) -> Budget:
        return Budget(calls=CALLS)

    def needs_model(self, value: Any) -> bool:
        return True

    def read_output(self, stored: str) -> Any:
        report = super().read_output(stored)
        # Nearly every field has a default, so anything with a summary would pass for a report.
        return (
            report
            if {"passed", "tasks", "changes"} <= json.loads(stored).keys()
            else NotImplemented
        )

    def present(self, value: Any, result: Result[Any]) -> tuple[Report, Result[Any]]:
        if result.has_output:
            return result.output, result
        if result.status is Status.WAITING:
            return Report(summary="The build is waiting for an answer."), result
        return Report(summary="The build stopped before it was finished."), result

    def report(self, output: Report, result: Result[Any]) -> Document:
        return formats.document(output, result)

    @property
    def downloads(self) -> Mapping[str, Download]:
        return {"json": Download("application/json", formats.json_report)}

    def deliver(
        self,
        value: Any,
        output: Report,
        result: Result[Any],
        delivery: Mapping[str, Any],
        notify: Callable[[str], None],
    ) -> bool:
        if any(problem.reason.startswith(CANNOT_RUN) for problem in result.problems):
            raise UsageError(f"{CANNOT_RUN}, so no model was called.")
        return True

    def exit_code(self, output: Report, result: Result[Any], delivery: Any) -> ExitCode:
        return ExitCode.YES if output.passed else ExitCode.NO


team = BuildTeam.of(Project())
