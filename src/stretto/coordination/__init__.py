"""What steps share besides their inputs and outputs: a board, messages, people and rulings."""

from stretto.coordination.arbitration import Arbitration, Dispute, Position, Rule, Ruling
from stretto.coordination.board import Board
from stretto.coordination.confine import Delta, confine
from stretto.coordination.entries import Conflict, Entry, Key
from stretto.coordination.mailbox import Mailbox, Post
from stretto.coordination.messages import Message, stamp
from stretto.coordination.people import ask, person
from stretto.coordination.step_context import Context, context

__all__ = [
    "Arbitration",
    "Board",
    "Conflict",
    "Context",
    "Delta",
    "Dispute",
    "Entry",
    "Key",
    "Mailbox",
    "Message",
    "Position",
    "Post",
    "Rule",
    "Ruling",
    "ask",
    "confine",
    "context",
    "person",
    "stamp",
]
