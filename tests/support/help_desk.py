"""A support desk. As a program it takes one turn, and may kill itself at a given point."""

import json
import os
import signal
import sys
from dataclasses import dataclass
from pathlib import Path

import stretto
from stretto import Agent, context, tool
from stretto.testing import ScriptedModel, call


@dataclass(frozen=True)
class User:
    name: str


class Ledger:
    """A live handle."""

    def __init__(self, path):
        self.path, self.dies = Path(path), False

    def write(self, line):
        with self.path.open("a") as file:
            file.write(f"{line}\n")
        if self.dies:
            die()

    @property
    def lines(self):
        return self.path.read_text().splitlines() if self.path.exists() else []


def die(*_):
    os.kill(os.getpid(), signal.SIGKILL)


def refund(order: int) -> str:
    context().resource(Ledger).write(f"{context().deps(User).name} {order}")
    return f"refunded order {order}"


def desk(*, approval=False, billing="You do billing."):
    specialist = Agent("billing", billing, tools=[tool(refund, effects=True, approval=approval)])
    return Agent("triage", "You sort requests.", handoffs=[specialist])


def said(request):
    """Without the system message."""
    return [(message.role, str(message)) for message in request.messages[1:]]


def model(answer=lambda request: "Done."):
    """Triage hands over. Billing refunds when it is asked to, and otherwise gives `answer`."""

    def billing(request):
        last = request.messages[-1]
        is_asked = last.role == "user" and last.text.startswith("Refund")
        return call("refund", order=7) if is_asked else answer

    return ScriptedModel({"triage": lambda _: call("transfer_to_billing"), "billing": billing})


def main(ledger, run_id, text, when):
    def answer(request):
        print(json.dumps(said(request)), flush=True)
        if when == "answering":
            die()
        if when == "told":
            sys.stdin.readline()
        return f"Answer to {run_id}."

    (handle := Ledger(ledger)).dies = when == "refunding"
    options = {"deps": User("ann"), "conversation": "c", "resources": [handle]}
    stretto.run(desk(), text, id=run_id, model=model(answer), **options)


if __name__ == "__main__":
    main(*sys.argv[1:])
