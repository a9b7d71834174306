"""Steps, their outcomes and the journal protocol, on the standard library and pydantic alone.

What this module exports is the public core, which is all that a pattern may use.
"""

from stretto.core.budget import Budget
from stretto.core.errors import (
    NoOutput,
    Rejected,
    RunRefused,
    StepFailed,
    StoreError,
    StrettoError,
    UsageError,
)
from stretto.core.function import step
from stretto.core.outcome import Failed, Problem, Status, Usage
from stretto.core.run import Result
from stretto.core.step_context import Context, context
from stretto.core.steps import Step

__all__ = [
    "Budget",
    "Context",
    "Failed",
    "NoOutput",
    "Problem",
    "Rejected",
    "Result",
    "RunRefused",
    "Status",
    "Step",
    "StepFailed",
    "StoreError",
    "StrettoError",
    "Usage",
    "UsageError",
    "context",
    "step",
]
