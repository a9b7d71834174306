"""A short contract with one risk, and a lawyer behind the chat server who finds it."""

from tests.support import counsel
from tests.support.chat_server import completion, error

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
        agent = counsel.agent_in(seen.text)
        self.calls.append(agent)
        if agent != "amendments":
            return completion(counsel.reply_to(seen.text))
        clauses = counsel.listed(seen.text)
        drafts = [
            counsel.draft(number, id, "without limit", "up to the fees")
            if UNLIMITED in clauses[id]
            else counsel.draft(number, id)
            for number, id in counsel.docket(seen.text).items()
        ]
        return completion({"amendments": drafts}) if self.can_draft else error(400, "out of order")
