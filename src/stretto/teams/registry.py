"""Finds teams: the built-in ones, those that other packages register, and those in users' files."""

from dataclasses import replace
from functools import cache
from importlib.metadata import EntryPoint, entry_points
from pathlib import Path
from typing import Any

from stretto import Step, Team, UsageError
from stretto.extras import has_extra, require_extra
from stretto.store.records import names_a_file

GROUP = "stretto.teams"
BUILT_IN = ("review", "contract", "build")
"""Each has a command of its own."""
DEFAULT = BUILT_IN[0]


def load_target(target: str, *, starts_servers: bool = True) -> Team:
    """A registered team by its name, a team file, or a step or a team as `file.py:name`."""
    if not names_a_file(target):
        if team := registered(target):
            return team
        raise UsageError(
            f"{target} is no target. Name a Python file and a step, as team.py:flow, a team file, "
            f"as team.yaml, or an installed team: {', '.join(_entry_points())}. To write one, "
            "run: stretto init"
        )
    if target.lower().endswith((".yaml", ".yml")):
        from stretto.teamfile.load import compile_team

        return replace(compile_team(Path(target), starts_servers=starts_servers), target=target)
    if isinstance(found := _in_python_file(target), Team):
        return replace(found, target=target)
    agents = {step.name: step for step in found.walk() if step.kind == "agent"}
    return Team(target.rpartition(":")[2], found, found.description, agents=agents, target=target)


@cache
def registered(name: str) -> Team | None:
    """An installed package's code is trusted, so a stored run may name one."""
    if not (point := _built_in(name) if name in BUILT_IN else _entry_points().get(name)):
        return None
    if name in BUILT_IN:
        require_extra(f"The {name} team", name)
    try:
        team = point.load()
    except Exception as error:
        raise UsageError(f"The team {name} ({point.value}) cannot be loaded: {error!r}") from error
    if not isinstance(team, Team):
        raise UsageError(f"The entry point {name} ({point.value}) is not a stretto.Team.")
    return replace(team, name=name, target=name)


def built_in_teams() -> list[Team]:
    """Those whose extra is installed."""
    return [team for name in BUILT_IN if has_extra(name) and (team := registered(name))]


def _built_in(name: str) -> EntryPoint:
    return EntryPoint(name, f"{__package__}.{name}.product:team", GROUP)


@cache
def _entry_points() -> dict[str, EntryPoint]:
    installed = {point.name: point for point in entry_points(group=GROUP)}
    return installed | {name: _built_in(name) for name in BUILT_IN}


def _in_python_file(target: str) -> Step[Any, Any] | Team:
    from stretto.teamfile.modules import load_module

    file, colon, name = target.rpartition(":")
    if not colon or name.lower().endswith(".py"):
        file, name = target, ""
    module = load_module(Path(file))
    if isinstance(found := getattr(module, name, None), Step | Team):
        return found
    if name and hasattr(module, name):
        raise UsageError(f"{target} is not a step. Put @step on a function, or name an Agent.")
    steps = ", ".join(
        name for name, value in vars(module).items() if isinstance(value, Step | Team)
    )
    fault = f"{file} has no {name!r}." if name else f"Name a step, as {file}:NAME."
    raise UsageError(f"{fault} Its steps: {steps or 'none'}.")
