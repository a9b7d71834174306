"""Finds the team that a target names, and the model and budget to run it on."""

import os
from dataclasses import replace
from pathlib import Path
from typing import Any

from stretto import Budget, Model, Step, UsageError
from stretto.cli.options import BudgetOptions, ModelOptions, given
from stretto.models.model import EMBEDDED
from stretto.teamfile import Team
from stretto.teamfile.load import compile_team
from stretto.teamfile.modules import load_module

TEAM_FILE_SUFFIXES = (".yaml", ".yml")


def load_target(target: str, *, starts_servers: bool = True) -> Team:
    if target.lower().endswith(TEAM_FILE_SUFFIXES):
        return compile_team(Path(target), starts_servers=starts_servers)
    flow = _load_step(target)
    agents = {step.name: step for step in flow.walk() if step.kind == "agent"}
    return Team(target.rpartition(":")[2], flow, flow.description, agents=agents)


def model_for(team: Team, options: ModelOptions) -> Model:
    """By the flags, then the environment, then the file."""
    own, named = team.model, options.model or os.environ.get("STRETTO_MODEL")
    # The file's address and limits are those of the file's model, and suit no other.
    if not isinstance(own, Model) or named not in (None, "", own.name):
        return options.build()
    # A file that asks for `local` must not have its input sent away by a forgotten variable.
    ambient = None if own.provider is EMBEDDED else os.environ.get("STRETTO_BASE_URL")
    base_url = options.base_url or ambient or own.base_url
    return replace(own, **given(replace(options, model=None, base_url=base_url)))


def budget_for(team: Team, options: BudgetOptions) -> Budget:
    return options.over(team.budget or Budget())


def _load_step(target: str) -> Step[Any, Any]:
    file, colon, name = target.rpartition(":")
    if not colon or name.lower().endswith(".py"):
        file, name = target, ""
    if not file.lower().endswith(".py"):
        raise UsageError(
            f"{target} is no target. Name a Python file and a step, as team.py:flow, or a team "
            "file, as team.yaml. To write one, run: stretto init"
        )
    module = load_module(Path(file))
    if isinstance(flow := getattr(module, name, None), Step):
        return flow
    if name and hasattr(module, name):
        raise UsageError(f"{target} is not a step. Put @step on a function, or name an Agent.")
    steps = ", ".join(name for name, value in vars(module).items() if isinstance(value, Step))
    fault = f"{file} has no {name!r}." if name else f"Name a step, as {file}:NAME."
    raise UsageError(f"{fault} Its steps: {steps or 'none'}.")
