"""The development team as a product: its settings, budget, report and exit code."""

import json
from collections.abc import Callable, Mapping
from typing import Any

from stretto import Budget, Download, ExitCode, ModelSource, Result, Status, Team, UsageError
from stretto.report import Document
from stretto.teams.build import Report, formats
from stretto.teams.build.runner import CANNOT_RUN
from stretto.teams.build.team import build_team
from stretto.teams.project import Project, load_analyser

CALLS = 2000


class BuildTeam(Team):
    reports_on_run = True

    @classmethod
    def of(cls, project: Project) -> "BuildTeam":
        analysers = list(map(load_analyser, project.review.analysers))
        return cls(
            "build",
            build_team(project.build, project.review, analysers),
            "Turn a requirement into a tested commit on a new branch.",
            settings=project.model_dump(exclude_defaults=True),
            target="build",
        )

    def restore(self, settings: Mapping[str, Any], *, trusted: bool) -> Team:
        """Only a trusted run gets here, as its input names commands."""
        return self.of(Project.model_validate(settings))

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
