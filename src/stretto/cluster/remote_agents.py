"""The placed agents that a worker knows: those of the teams that it was started with."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Any

from stretto.agents import Agent
from stretto.agents.agent import Placement
from stretto.core import Step, StrettoError
from stretto.core.scope import Services
from stretto.models.endpoint import Models, Pool
from stretto.runtime import Team


@dataclass(frozen=True)
class Hosted:
    agent: Agent[Any, Any]
    models: Models
    """That of its team, which gives it a model if it names none."""


def placed_in(flow: Step[Any, Any]) -> Iterator[Agent[Any, Any]]:
    return (step for step in flow.walk() if isinstance(step, Agent) and step.card.queue)


def hosted_on(queue: str, teams: Iterable[Team], pool: Pool) -> list[Hosted]:
    return [
        Hosted(agent, Models(pool, team.model))
        for team in {team.name: team for team in teams}.values()
        for agent in placed_in(team.flow)
        if agent.card.queue == queue
    ]


def resolve(placement: Placement, hosted: list[Hosted]) -> Hosted:
    """Raises if this worker has no such agent."""
    worker, name = f"a worker on the queue {placement.queue!r}", placement.agent
    models = []
    for candidate in hosted:
        if candidate.agent.card.id == name:
            if (
                candidate.agent.fingerprint_with(Services(candidate.models))
                == placement.fingerprint
            ):
                return candidate
            models.append(candidate.models.endpoint(candidate.agent.model_choice).name)
    if not models:
        known = ", ".join(dict.fromkeys(each.agent.card.id for each in hosted)) or "none"
        raise StrettoError(
            f"{worker} has no agent {name!r} placed there (it has: {known}). Start that queue's "
            "workers with the team, and build the agent when the team loads, not inside a step. "
            "Then resume the run."
        )
    if placement.model not in models:
        raise StrettoError(
            f"the run gives {name} the model {placement.model}, but {worker} gives it {models[0]}. "
            "Name the model in the agent, or start both with the same one. Then resume the run."
        )
    raise StrettoError(
        f"{worker} has another version of {name}: its instructions, schema or tools differ. "
        "Start the workers of both queues with the same team. Then resume the run."
    )
