"""Finds the flow that `file.py:name` names."""

from pathlib import Path
from typing import Any

from stretto import Step, UsageError
from stretto.teamfile.modules import load_module
from stretto.teamfile.team import Team


def load_target(target: str) -> Team:
    flow = load_flow(target)
    agents = {step.name: step for step in flow.walk() if step.kind == "agent"}
    return Team(target.rpartition(":")[2], flow, flow.description, agents=agents)


def load_flow(target: str) -> Step[Any, Any]:
    file, colon, name = target.rpartition(":")
    if not colon or name.lower().endswith(".py"):
        file, name = target, ""
    if not file.lower().endswith(".py"):
        raise UsageError(f"{target} is no target. Name a Python file and a step: team.py:flow")
    module = load_module(Path(file))
    if isinstance(flow := getattr(module, name, None), Step):
        return flow
    if name and hasattr(module, name):
        raise UsageError(f"{target} is not a step. Put @step on a function, or name an Agent.")
    steps = ", ".join(name for name, value in vars(module).items() if isinstance(value, Step))
    fault = f"{file} has no {name!r}." if name else f"Name a step, as {file}:NAME."
    raise UsageError(f"{fault} Its steps: {steps or 'none'}.")
