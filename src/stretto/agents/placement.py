"""An agent's model calls, made by the workers of another queue.

Only the call travels. The conversation, with its tools, stays in the run, so the journal is the
same wherever an agent is placed.
"""

from abc import ABC, abstractmethod
from dataclasses import dataclass

from stretto.models.billing import Estimator
from stretto.models.protocol import Reply, Request


@dataclass(frozen=True)
class Placement:
    queue: str
    agent: str
    fingerprint: str
    model: str


class RemoteModel(ABC):
    """Lent only on a fleet. Anywhere else, a placed agent calls its model as any other does."""

    @abstractmethod
    async def complete(self, placement: Placement, request: Request, estimator: Estimator) -> Reply:
        """One model call of the current step, which is charged for it."""
