"""How much input a step can take."""

from typing import Any

from stretto.agents.agent import Agent
from stretto.agents.prompt import as_text
from stretto.core import Step
from stretto.models.protocol import estimate_tokens

# Token counts are estimates, and a re-ask adds to the conversation.
USABLE_SHARE = 0.9
_ANY_AGENT: Agent[object, str] = Agent("any", "")


def room_for(step: Step[Any, Any]) -> int:
    """The tokens of input that fit every agent in `step`, or else the run's model."""
    agents = [part for part in step.walk() if isinstance(part, Agent)] or [_ANY_AGENT]
    return int(USABLE_SHARE * min(agent._room() for agent in agents))


def tokens_in(value: object) -> int:
    """About how many tokens a value is, as an agent would show it to its model."""
    return estimate_tokens(as_text(value))
