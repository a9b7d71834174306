"""Steps, their outcomes and the journal protocol. It knows no model, store or provider.

What this module exports is the public core, which is all that a pattern may use.
"""

from stretto.core.branches import Batch, Branch, Branches, require_limit
from stretto.core.budget import Budget
from stretto.core.concurrency import CapacityLimiter, Permit, cancel_and_wait, in_thread
from stretto.core.errors import (
    NoOutput,
    Rejected,
    RunRefused,
    StepFailed,
    StoreError,
    StrettoError,
    UsageError,
)
from stretto.core.execution import Context, annotate, context
from stretto.core.files import File
from stretto.core.function import as_step, predicate, step
from stretto.core.outcome import Failed, Problem, Question, Status, Usage
from stretto.core.run import Result
from stretto.core.schemas import incompatibility, list_of, one_of, sample
from stretto.core.steps import Step, require_step, shared_input, timer, unwrap
from stretto.core.values import (
    Schema,
    canonical,
    comparable,
    digest,
    explain,
    plain,
    schema_of,
    to_json,
)
from stretto.core.wiring import Wire, Wiring

__all__ = [
    "Batch",
    "Branch",
    "Branches",
    "Budget",
    "CapacityLimiter",
    "Context",
    "Failed",
    "File",
    "NoOutput",
    "Permit",
    "Problem",
    "Question",
    "Rejected",
    "Result",
    "RunRefused",
    "Schema",
    "Status",
    "Step",
    "StepFailed",
    "StoreError",
    "StrettoError",
    "Usage",
    "UsageError",
    "Wire",
    "Wiring",
    "annotate",
    "as_step",
    "cancel_and_wait",
    "canonical",
    "comparable",
    "context",
    "digest",
    "explain",
    "in_thread",
    "incompatibility",
    "list_of",
    "one_of",
    "plain",
    "predicate",
    "require_limit",
    "require_step",
    "sample",
    "schema_of",
    "shared_input",
    "step",
    "timer",
    "to_json",
    "unwrap",
]
