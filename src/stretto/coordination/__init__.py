"""What steps share besides their inputs and outputs: a board, messages, people and rulings."""

from stretto.coordination.arbitration import Arbitration, Dispute, Position, Rule, Ruling
from stretto.coordination.board import Board, Conflict, Context, Delta, Entry, Key, confine, context
from stretto.coordination.messages import Mailbox, Message, Post, stamp
from stretto.coordination.people import ask, person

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
