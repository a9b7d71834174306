"""Teams of LLM agents whose results can be trusted."""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from stretto.agents import Agent as Agent
    from stretto.agents import McpServer as McpServer
    from stretto.agents import Registry as Registry
    from stretto.agents import Role as Role
    from stretto.agents import Tool as Tool
    from stretto.agents import as_text as as_text
    from stretto.agents import field_names as field_names
    from stretto.agents import room_for as room_for
    from stretto.agents import tokens_in as tokens_in
    from stretto.agents import tool as tool
    from stretto.coordination import Arbitration as Arbitration
    from stretto.coordination import Board as Board
    from stretto.coordination import Conflict as Conflict
    from stretto.coordination import Context as Context
    from stretto.coordination import Delta as Delta
    from stretto.coordination import Dispute as Dispute
    from stretto.coordination import Entry as Entry
    from stretto.coordination import Key as Key
    from stretto.coordination import Mailbox as Mailbox
    from stretto.coordination import Message as Message
    from stretto.coordination import Position as Position
    from stretto.coordination import Post as Post
    from stretto.coordination import Rule as Rule
    from stretto.coordination import Ruling as Ruling
    from stretto.coordination import ask as ask
    from stretto.coordination import confine as confine
    from stretto.coordination import context as context
    from stretto.coordination import person as person
    from stretto.coordination import stamp as stamp
    from stretto.core import Batch as Batch
    from stretto.core import Branch as Branch
    from stretto.core import Branches as Branches
    from stretto.core import Budget as Budget
    from stretto.core import Failed as Failed
    from stretto.core import File as File
    from stretto.core import NoOutput as NoOutput
    from stretto.core import Problem as Problem
    from stretto.core import Question as Question
    from stretto.core import Rejected as Rejected
    from stretto.core import Result as Result
    from stretto.core import RunRefused as RunRefused
    from stretto.core import Schema as Schema
    from stretto.core import Status as Status
    from stretto.core import Step as Step
    from stretto.core import StepFailed as StepFailed
    from stretto.core import StoreError as StoreError
    from stretto.core import StrettoError as StrettoError
    from stretto.core import Usage as Usage
    from stretto.core import UsageError as UsageError
    from stretto.core import Wire as Wire
    from stretto.core import Wiring as Wiring
    from stretto.core import annotate as annotate
    from stretto.core import as_step as as_step
    from stretto.core import comparable as comparable
    from stretto.core import explain as explain
    from stretto.core import list_of as list_of
    from stretto.core import one_of as one_of
    from stretto.core import plain as plain
    from stretto.core import predicate as predicate
    from stretto.core import require_step as require_step
    from stretto.core import shared_input as shared_input
    from stretto.core import step as step
    from stretto.core import timer as timer
    from stretto.documents.splitting import split_text as split_text
    from stretto.models.endpoint import model_profile as model_profile
    from stretto.models.model import Model as Model
    from stretto.models.model import choose_model as choose_model
    from stretto.models.protocol import Client as Client
    from stretto.models.protocol import ModelError as ModelError
    from stretto.models.protocol import ModelSource as ModelSource
    from stretto.models.protocol import ModelUnavailable as ModelUnavailable
    from stretto.models.protocol import ModelUnusable as ModelUnusable
    from stretto.models.protocol import Profile as Profile
    from stretto.models.protocol import RateLimited as RateLimited
    from stretto.models.protocol import Reply as Reply
    from stretto.models.protocol import Request as Request
    from stretto.models.protocol import ToolCall as ToolCall
    from stretto.patterns.blackboard import Expert as Expert
    from stretto.patterns.blackboard import blackboard as blackboard
    from stretto.patterns.dag import dag as dag
    from stretto.patterns.debate import debate as debate
    from stretto.patterns.each import each as each
    from stretto.patterns.loop import loop as loop
    from stretto.patterns.map_reduce import map_reduce as map_reduce
    from stretto.patterns.parallel import Judgement as Judgement
    from stretto.patterns.parallel import Tally as Tally
    from stretto.patterns.parallel import arbiter as arbiter
    from stretto.patterns.parallel import concatenate as concatenate
    from stretto.patterns.parallel import parallel as parallel
    from stretto.patterns.parallel import vote as vote
    from stretto.patterns.plan import Plan as Plan
    from stretto.patterns.plan import Task as Task
    from stretto.patterns.plan import plan as plan
    from stretto.patterns.race import race as race
    from stretto.patterns.route import Case as Case
    from stretto.patterns.route import route as route
    from stretto.patterns.supervisor import supervisor as supervisor
    from stretto.patterns.swarm import Discussion as Discussion
    from stretto.patterns.swarm import swarm as swarm
    from stretto.runtime import Conversation as Conversation
    from stretto.runtime import ConversationMessage as ConversationMessage
    from stretto.runtime import Deliverable as Deliverable
    from stretto.runtime import Download as Download
    from stretto.runtime import Event as Event
    from stretto.runtime import ExitCode as ExitCode
    from stretto.runtime import Preview as Preview
    from stretto.runtime import Run as Run
    from stretto.runtime import Runtime as Runtime
    from stretto.runtime import Team as Team
    from stretto.runtime.runtime import run as run
else:
    # The same names, each loaded on first use, so that a program pays only for what it uses.
    _EXPORTS = {
        "agents": (
            "Agent McpServer Registry Role Tool as_text field_names room_for tokens_in tool"
        ),
        "coordination": (
            "Arbitration Board Conflict Context Delta Dispute Entry Key Mailbox Message Position "
            "Post Rule Ruling ask confine context person stamp"
        ),
        "core": (
            "Batch Branch Branches Budget Failed File NoOutput Problem Question Rejected Result "
            "RunRefused Schema Status Step StepFailed StoreError StrettoError Usage UsageError "
            "Wire Wiring annotate as_step comparable explain list_of one_of plain predicate "
            "require_step shared_input step timer"
        ),
        "documents.splitting": "split_text",
        "models.model": "Model choose_model",
        "models.endpoint": "model_profile",
        "models.protocol": (
            "Client ModelError ModelSource ModelUnavailable ModelUnusable Profile RateLimited "
            "Reply Request ToolCall"
        ),
        "patterns.blackboard": "Expert blackboard",
        "patterns.dag": "dag",
        "patterns.debate": "debate",
        "patterns.each": "each",
        "patterns.loop": "loop",
        "patterns.map_reduce": "map_reduce",
        "patterns.parallel": "Judgement Tally arbiter concatenate parallel vote",
        "patterns.plan": "Plan Task plan",
        "patterns.race": "race",
        "patterns.route": "Case route",
        "patterns.supervisor": "supervisor",
        "patterns.swarm": "Discussion swarm",
        "runtime": "Conversation ConversationMessage Deliverable Download Event ExitCode Preview "
        "Run Runtime Team",
        "runtime.runtime": "run",
    }
    _HOMES = {name: module for module, names in _EXPORTS.items() for name in names.split()}
    __all__ = sorted(_HOMES)

    def __getattr__(name):
        if name not in _HOMES:
            raise AttributeError(f"module 'stretto' has no attribute {name!r}")
        globals()[name] = value = getattr(import_module(f"stretto.{_HOMES[name]}"), name)
        return value

    def __dir__():
        return [*__all__, *(name for name in globals() if name.startswith("__"))]
