"""Runs and teams: what joins a flow to a store and to models."""

from stretto.runtime.conversations import Conversation, ConversationMessage
from stretto.runtime.events import Event
from stretto.runtime.runs import OpenQuestion, Run, StoredRun
from stretto.runtime.runtime import STAND_IN, Runtime, new_run_id, require_run_id
from stretto.runtime.team import Deliverable, Download, ExitCode, Preview, Team

__all__ = [
    "STAND_IN",
    "Conversation",
    "ConversationMessage",
    "Deliverable",
    "Download",
    "Event",
    "ExitCode",
    "OpenQuestion",
    "Preview",
    "Run",
    "Runtime",
    "StoredRun",
    "Team",
    "new_run_id",
    "require_run_id",
]
