"""The `review` section of a project's settings. Apart from the rest, it loads no other team."""

from pathlib import Path
from typing import Any

from pydantic import Field

from stretto import Step, UsageError, step
from stretto.core import Schema
from stretto.teamfile.modules import load_module
from stretto.teams.review import Change, Finding, Proving, Report, Settings, SourceFile, review_team

FILE_NAMES = ("stretto.yaml", "stretto.yml")
_FINDINGS: Schema[list[Finding]] = Schema(list[Finding])


class ReviewSection(Settings):
    analysers: list[str] = Field(default_factory=list)
    """Each is `file.py:function`."""
    patches: bool = True
    """Whether a capable model is asked to mend what is confirmed."""

    def team(
        self, *, for_a_person: bool = True, proving: Proving | None = None
    ) -> Step[Change, Report]:
        """Another team reads the findings alone, and needs no summary and no patch."""
        return review_team(
            self,
            list(map(load_analyser, self.analysers)),
            summary=for_a_person,
            patches=for_a_person and self.patches,
            proving=proving,
        )


def load_analyser(reference: str) -> Step[SourceFile, list[Finding]]:
    file, _, name = reference.rpartition(":")
    if not file.lower().endswith(".py"):
        raise UsageError("Name an analyser as file.py:function.")
    if not callable(function := getattr(load_module(Path(file)), name, None)):
        raise UsageError(f"{file} has no function {name!r}.")

    find: Step[SourceFile, Any] = function if isinstance(function, Step) else step(function)

    @step
    async def analyser(source: SourceFile) -> list[Finding]:
        findings = _FINDINGS.check(await find(source))
        lines = source.lines_under_review()
        return [finding for finding in findings if finding.line in lines]

    return analyser.named(name)
