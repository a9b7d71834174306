"""Divides a limit's free room among the processes that want it."""

from collections.abc import Sequence
from dataclasses import dataclass


@dataclass
class Bid:
    priority: float
    has: int
    """The permits that it holds, or under a rate, that it had in the last minute."""
    since: float
    """When it was last served, or else began to wait."""
    sizes: Sequence[int]
    """The tokens of each permit that it wants."""
    won: int = 0


def share_out(bids: Sequence[Bid], permits: float, tokens: float, *, is_unused: bool) -> None:
    """Set what each has `won`: by priority, then to whoever has least, then to the longest wait.

    Each process works this out alike and takes only its own share, so the one that asks most often
    gains nothing.
    """
    while permits > 0 and (unmet := [bid for bid in bids if bid.won < len(bid.sizes)]):
        best = min(unmet, key=lambda bid: (-bid.priority, bid.has + bid.won, bid.since))
        size = best.sizes[best.won]
        # Nobody passes a large request, and one above the whole allowance goes alone.
        if size > tokens and not is_unused:
            return
        best.won += 1
        permits, tokens, is_unused = permits - 1, tokens - size, False
