"""A user's support desk, as it was when the stores of format 8 were written. See flows.py."""

from dataclasses import dataclass
from decimal import Decimal
from pathlib import Path

from stretto import Agent, Team, context, tool


@dataclass(frozen=True)
class User:
    name: str


@tool(effects=True, approval=True)
def refund(dollars: Decimal) -> str:
    """Pays the user back."""
    with Path("effects.log").open("a") as file:
        print(f"{context().deps(User).name}:{dollars}", file=file)
    return "Refunded."


billing = Agent("billing", "You are the billing.", tools=[refund])
desk = Team("desk", Agent("triage", "You are the triage.", handoffs=[billing]), deps_type=User)
