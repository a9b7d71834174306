"""The person who answers a run's questions. Each answer follows from the question and a seed."""

from dataclasses import dataclass
from random import Random

from faults.marks import mark_of

CONSENT = "A new effect is about to start"


@dataclass(frozen=True)
class Person:
    seed: float = 0
    consents: float = 1
    """How likely a yes is, when a new effect may repeat an old one."""
    decisions: tuple[str, ...] = ("approve", "approve", "edit", "edit", "refuse")

    def answer(self, question: dict) -> object:
        chance = Random(f"{self.seed} {question['text']}")
        if question["text"].startswith(CONSENT):
            return chance.random() < self.consents
        if not question["tool"]:
            return mark_of("person", question["text"])
        decision = chance.choice(self.decisions)
        if decision == "refuse":
            return {"approved": False, "reason": "It is too much."}
        if decision == "edit" and question["parameters"]:
            return {"approved": True, "arguments": question["arguments"] | {"amount": 60}}
        return {"approved": True}
