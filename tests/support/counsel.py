"""A scripted lawyer, who goes by a few words in each clause."""

import re

from stretto import Profile
from stretto.testing import ScriptedModel

AGENTS = ("risk", "compliance", "comparison", "amendments")
TOPICS = {
    "liability_cap": r"shall not exceed|is limited to|不超过",
    "uncapped_liability": r"unlimited|不设上限",
    "indemnity": r"indemnif",
    "renewal": r"renews|自动续",
    "termination_for_cause": r"material breach|重大违约",
    "governing_law": r"governed by|适用.*法律",
    "confidentiality": r"confidential|保密",
}
CAP = " This liability is capped at the fees paid."


def listed(request):
    """The clauses that a capable model is shown, by their place."""
    sheet = request.text.partition('Clauses:\n"""\n')[2].partition('\n"""')[0]
    _, *parts = re.split(r"(?:^|\n\n)\[(\d+)\] ", sheet)
    return dict(zip(map(int, parts[::2]), parts[1::2], strict=True))


def remark(clause, topic, **fields):
    usual = {"quote": "", "why": "It is one-sided.", "burdens": "client", "severity": "high"}
    return {"clause": clause, "topic": topic, **usual, **fields}


def draft(old="", new=CAP, effect="changes the substance", reason="It needs a limit."):
    return {"changes": [{"old": old, "new": new}], "effect": effect, "reason": reason}


def counsel(request):
    """The reply of any of the team's agents, on a capable model."""
    if request.agent == "amendments":
        return draft()
    if request.agent != "risk":
        return {"remarks": []}
    remarks = [
        remark(place, topic, burdens="both" if "party" in text.lower() else "client")
        for place, text in listed(request).items()
        for topic, words in TOPICS.items()
        if re.search(words, text, re.IGNORECASE) and f"- {topic}:" in request.text
    ]
    return {"remarks": remarks}


def lawyer(profile=None, **own):
    return ScriptedModel(dict.fromkeys(AGENTS, counsel) | own, profile=profile or Profile())
