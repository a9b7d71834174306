"""`load_team`: a YAML file, compiled to the steps that Python would build."""

import copy
import os
from pathlib import Path
from typing import ClassVar

from pydantic import Field

from stretto.agents import Agent
from stretto.coordination import Arbitration
from stretto.core.deps import require_resources
from stretto.documents.yaml_file import Limits, YamlFile
from stretto.runtime.team import Team
from stretto.teamfile.agents import (
    AgentSection,
    ModelSection,
    RoleSection,
    declare_agents,
    model_of,
)
from stretto.teamfile.nodes import (
    PATTERNS,
    AnyStep,
    ArbitrationSection,
    BudgetSection,
    Node,
    build,
)
from stretto.teamfile.schemas import WrittenSchema, type_of
from stretto.teamfile.sections import Declarations, Location, Section, Text

LIMITS = Limits(bytes=1_000_000, depth=60, values=20_000, characters=2_000_000)


class TeamFile(Section):
    """A Stretto team."""

    advice: ClassVar = {"flow": "Add it, with an agent's name, a list of them or a pattern."}

    name: Text | None = None
    """By default, the file's."""
    description: str = ""
    model: Text | ModelSection | None = None
    """Used unless --model or STRETTO_MODEL names another."""
    models: dict[str, Text | ModelSection] = Field(default={})
    """Models that `model` and the agents can name."""
    budget: BudgetSection | None = None
    deps: WrittenSchema | None = None
    """What a run's deps must be: JSON Schema, or file.py:Model."""
    resources: list[Text] = Field(default=[])
    """Objects, each as file.py:name, that tools find with context().resource(Class)."""
    agents: dict[str, AgentSection] = Field(default={})
    roles: dict[str, RoleSection] = Field(default={})
    """What the agents of a role must take and give."""
    arbitration: ArbitrationSection | None = None
    """The rules of every arbitration node in the flow."""
    flow: Node
    """An agent's name, file.py:name, a list of nodes to run in turn, or a pattern."""


def load_team(path: str | os.PathLike[str]) -> Team:
    """Read a team file, and import the Python files that it names.

    Raises `UsageError`, with the line and the key, if anything in it is wrong.
    """
    return compile_team(Path(path), starts_servers=True)


def compile_team(path: Path, *, starts_servers: bool) -> Team:
    file, declared = YamlFile(path, limits=LIMITS), Declarations(starts_servers=starts_servers)
    top = Location(file, declared)
    if not isinstance(file.value, dict):
        raise top.error("a team file has the keys agents and flow. For one, run: stretto init")
    team = top.read(TeamFile, file.value)
    declared.models |= {n: model_of(m, top.at("models", n)) for n, m in team.models.items()}
    model = model_of(team.model, top.at("model")) if team.model else None
    if team.arbitration:
        declared.rules = team.arbitration.build(top.at("arbitration"))
        declared.default_rules = team.arbitration.defaults
    declare_agents(team.agents, team.roles, top)
    flow = build(team.flow, top.at("flow"))
    if team.arbitration and not any(isinstance(step, Arbitration) for step in flow.walk()):
        fault = "nothing in the flow applies these rules. Add the node {arbitration: {}}."
        raise top.at("arbitration").error(fault)
    resources = [top.at("resources", n).imported(each) for n, each in enumerate(team.resources)]
    with top.at("resources").locating_errors("Make it in the Python file, and name that variable."):
        require_resources(resources)
    name = team.name or file.path.stem
    return Team(
        name,
        _listed_as(name, flow),
        team.description or flow.description,
        model,
        team.budget.build() if team.budget else None,
        {agent: declared.agents[agent] for agent in team.agents},
        deps_type=object if team.deps is None else type_of(team.deps, top.at("deps")),
        resources=resources,
    )


def _listed_as(name: str, flow: AnyStep) -> AnyStep:
    """A run counts under its outermost step's name, and "pipeline" tells no teams apart."""
    if flow.name in PATTERNS and not isinstance(flow, Agent):
        flow = copy.copy(flow)
        flow.name = name  # `named` would also put it in front of every path.
    return flow
