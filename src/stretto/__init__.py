"""Teams of LLM agents whose results can be trusted."""

from stretto.agents import Agent, McpServer, Registry, Tool, tool
from stretto.coordination import (
    Arbitration,
    Board,
    Conflict,
    Context,
    Delta,
    Dispute,
    Entry,
    Key,
    Mailbox,
    Message,
    Position,
    Post,
    Rule,
    Ruling,
    ask,
    confine,
    context,
    person,
)
from stretto.core import (
    Branch,
    Branches,
    Budget,
    Failed,
    NoOutput,
    Problem,
    Question,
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
    step,
)
from stretto.models.model import Model
from stretto.models.pool import model_profile
from stretto.models.protocol import Profile
from stretto.patterns.blackboard import Expert, blackboard
from stretto.patterns.cases import Case
from stretto.patterns.dag import dag
from stretto.patterns.debate import debate
from stretto.patterns.each import each
from stretto.patterns.loop import loop
from stretto.patterns.map_reduce import map_reduce
from stretto.patterns.merges import Judgement, Tally, arbiter, concatenate, vote
from stretto.patterns.parallel import parallel
from stretto.patterns.plan import Plan, plan
from stretto.patterns.race import race
from stretto.patterns.route import route
from stretto.patterns.supervisor import supervisor
from stretto.patterns.swarm import Discussion, swarm
from stretto.patterns.tasks import Task
from stretto.runtime import Runtime, run

__all__ = [
    "Agent",
    "Arbitration",
    "Board",
    "Branch",
    "Branches",
    "Budget",
    "Case",
    "Conflict",
    "Context",
    "Delta",
    "Discussion",
    "Dispute",
    "Entry",
    "Expert",
    "Failed",
    "Judgement",
    "Key",
    "Mailbox",
    "McpServer",
    "Message",
    "Model",
    "NoOutput",
    "Plan",
    "Position",
    "Post",
    "Problem",
    "Profile",
    "Question",
    "Registry",
    "Rejected",
    "Result",
    "Rule",
    "Ruling",
    "RunRefused",
    "Runtime",
    "Status",
    "Step",
    "StepFailed",
    "StoreError",
    "StrettoError",
    "Tally",
    "Task",
    "Tool",
    "Usage",
    "UsageError",
    "arbiter",
    "ask",
    "blackboard",
    "concatenate",
    "confine",
    "context",
    "dag",
    "debate",
    "each",
    "loop",
    "map_reduce",
    "model_profile",
    "parallel",
    "person",
    "plan",
    "race",
    "route",
    "run",
    "step",
    "supervisor",
    "swarm",
    "tool",
    "vote",
]
