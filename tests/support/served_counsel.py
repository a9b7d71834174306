"""A short contract with one risk, and a lawyer behind the chat server who finds it."""

import json

from tests.support.chat_server import completion, error
from tests.support.samples import sample

UNLIMITED = "The Supplier shall be liable without limit."
PARAGRAPHS = ["1. The Customer shall pay within 30 days.", f"2. {UNLIMITED}"]
CONTRACT = "\n\n".join(PARAGRAPHS)
PLAYBOOK = """
name: ours
topics:
  liability: {title: No cap, question: "Is it unlimited?", severity: high, why: It is ruinous.}
"""


class ServedCounsel:
    """Finds the one risk and amends it, behind the chat server."""

    def __init__(self, server):
        self.can_draft, self.calls = True, []
        server.respond = self.respond

    def respond(self, seen):
        schema = seen.body["response_format"]["json_schema"]["schema"]
        self.calls.append("amendments" if "changes" in seen.fields else "reader")
        if "changes" in seen.fields:
            changes = [{"old": "without limit", "new": "up to the fees"}]
            draft = {"changes": changes, "effect": "changes the substance", "reason": "A cap."}
            return completion(draft) if self.can_draft else error(400, "out of order")
        if "burdens" in json.dumps(schema) and UNLIMITED in seen.text:
            risk = {"clause": 1, "topic": "liability", "quote": UNLIMITED, "why": "It is ruinous."}
            return completion({"remarks": [risk | {"burdens": "client", "severity": "high"}]})
        return completion(sample(schema))
