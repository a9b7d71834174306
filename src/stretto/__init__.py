"""Teams of LLM agents whose results can be trusted."""

from stretto.agents.agent import Agent
from stretto.core import (
    Budget,
    Context,
    Failed,
    NoOutput,
    Problem,
    Rejected,
    Result,
    RunRefused,
    Status,
    Step,
    StepFailed,
    StoreError,
    StrettoError,
    Usage,
    UsageError,
    context,
    step,
)
from stretto.models.model import Model
from stretto.models.pool import model_profile
from stretto.models.protocol import Profile
from stretto.patterns.each import each
from stretto.patterns.parallel import parallel
from stretto.runtime import Runtime, run

__all__ = [
    "Agent",
    "Budget",
    "Context",
    "Failed",
    "Model",
    "NoOutput",
    "Problem",
    "Profile",
    "Rejected",
    "Result",
    "RunRefused",
    "Runtime",
    "Status",
    "Step",
    "StepFailed",
    "StoreError",
    "StrettoError",
    "Usage",
    "UsageError",
    "context",
    "each",
    "model_profile",
    "parallel",
    "run",
    "step",
]
