"""A project's `stretto.yaml`, which adjusts the built-in teams.

It is found by itself, in a checkout that may be anyone's. So it may name code or a model only when
the user names the file.
"""

from collections.abc import Callable
from pathlib import Path
from typing import Any

from pydantic import BaseModel, ConfigDict, Field, ValidationError

from stretto import Schema, Step, UsageError, choose_model, step
from stretto.documents.text import LOOKS_LIKE_A_FILE
from stretto.documents.yaml_file import YamlFile, likely
from stretto.teams.review import Change, Finding, Proving, Report, Settings, SourceFile, review_team
from stretto.teams.review.sources.files import project_root
from stretto.teams.settings import BuildSettings

FILE_NAMES = ("stretto.yaml", "stretto.yml")
_FINDINGS: Schema[list[Finding]] = Schema(list[Finding])


class ReviewSection(Settings):
    analysers: list[str] = Field(default_factory=list)
    """Each is `file.py:function`."""
    patches: bool = True
    """Whether a capable model is asked to fix what is confirmed."""

    def flow(self, *, proving: Proving | None = None) -> Step[Change, Report]:
        analysers = list(map(load_analyser, self.analysers))
        return review_team(self, analysers, patches=self.patches, proving=proving)


def load_analyser(reference: str) -> Step[SourceFile, list[Finding]]:
    from stretto.teamfile.modules import load_module  # Slow to import.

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


class Project(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", strict=True)

    review: ReviewSection = ReviewSection()
    build: BuildSettings = BuildSettings()


def project_for(
    named: Path | None, start: Path | None = None, notify: Callable[[str], None] = lambda _: None
) -> Project:
    """The settings in the `named` file, or else in the project's own."""
    if named:
        return _checked(YamlFile(named), named, trusted=True)
    if not (found := _find(start or Path.cwd())):
        return Project()
    if found.is_symlink():  # It could point at a file of a change.
        notify(f"{found} is a link, so it is not applied. To apply it, add: --config {found}")
        return Project()
    notify(f"Using the settings in {found}")
    return _checked(YamlFile(found), found, trusted=False)


def project_in(data: bytes, path: Path, *, is_changed: bool) -> Project:
    """The settings that the project's own file at `path` had before a change."""
    name = f"{path} (before the change)" if is_changed else str(path)
    return _checked(YamlFile(Path(name), data=data), path, trusted=False)


def _find(start: Path) -> Path | None:
    """In this folder, or the nearest one above it within the same repository."""
    root = project_root(start)
    folders = (folder for folder in [start, *start.parents] if folder.is_relative_to(root))
    candidates = (folder / name for folder in folders for name in FILE_NAMES)
    return next((path for path in candidates if path.is_file()), None)


def _checked(file: YamlFile, path: Path, *, trusted: bool) -> Project:
    try:
        project = Project.model_validate(_without_blanks(file.value or {}))
    except ValidationError as error:
        raise _explained(file, error) from None
    section = project.review
    teams = {"review": section.agents, "build": project.build.agents}
    agents = {(team, "agents", name): agent for team in teams for name, agent in teams[team]}
    powers = [(*where, "model") for where, agent in agents.items() if agent.model]
    if not trusted and (
        place := ("review", "analysers") if section.analysers else next(iter(powers), None)
    ):
        raise file.error(
            place,
            "a file that is found by itself may not name code or a model. If you trust this one, "
            f"add: --config {path}",
        )
    for where, agent in agents.items():
        for key in ("instructions", "add"):
            if LOOKS_LIKE_A_FILE.fullmatch(getattr(agent, key) or ""):
                fault = "the model would read only this name. Write the text itself here."
                raise file.error((*where, key), fault)
        try:
            if agent.model:
                choose_model(agent.model)
        except UsageError as error:
            raise file.error((*where, "model"), str(error)) from None
    analysers = [str(path.parent.absolute() / reference) for reference in section.analysers]
    for position, reference in enumerate(analysers):
        try:
            load_analyser(reference)
        except UsageError as error:
            raise file.error(("review", "analysers", position), str(error)) from None
    return Project(review=section.model_copy(update={"analysers": analysers}), build=project.build)


def _without_blanks(value: Any) -> Any:
    """A key with nothing under it, as when its lines are commented out, is an empty section."""
    if not isinstance(value, dict):
        return value
    return {key: {} if item is None else _without_blanks(item) for key, item in value.items()}


def _explained(file: YamlFile, error: ValidationError) -> UsageError:
    detail = error.errors()[0]
    place = [part for part in detail["loc"] if part != "[key]"]
    if detail["type"] == "extra_forbidden":
        section: Any = Project()
        for key in place[:-1]:
            section = getattr(section, str(key))
        return file.error(
            place, f"unknown key. {likely(str(place[-1]), list(type(section).model_fields))}"
        )
    if detail["type"] == "model_type":
        return file.error(place, "this must be a mapping of keys to values.")
    return file.error(place, f"{detail['msg'].removeprefix('Value error, ').rstrip('.')}.")
