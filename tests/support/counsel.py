"""A scripted lawyer, who goes by a few words in each clause."""

import re

from stretto import Profile
from stretto.testing import ScriptedModel

_BY_FIRST_FIELD = {
    "parties": "summary",
    "found": "risk",
    "matches": "compliance",
    "differences": "comparison",
    "judgements": "changes",
    "issues": "whole",
    "amendments": "amendments",
    "objections": "checker",
}
AGENTS = tuple(_BY_FIRST_FIELD.values())
RISKY = {
    "uncapped_liability": r"unlimited|不设上限",
    "liability": r"without limit",
    "indemnity": r"indemnif",
    "renewal": r"renews|自动续",
}
HARMLESS = {
    "liability_cap": r"shall not exceed|is limited to|不超过",
    "termination_for_cause": r"material breach|重大违约",
    "governing_law": r"governed by|适用.*法律",
    "confidentiality": r"confidential|保密",
}
CAP = "This liability is capped at the fees paid."
COURTESY = "We ask for a limit."


def agent_in(text):
    """Which of the team's agents a request is for, if any."""
    asked = re.search(r'Reply in JSON: \{"(\w+)"', text)
    return _BY_FIRST_FIELD.get(asked[1]) if asked and "=== Contract\n" in text else None


def listed(text):
    """The clauses that a capable model is to review, by their ids."""
    contract = text.partition("=== Contract")[2].partition("\n=== End")[0]
    _, *parts = re.split(r"\n¶(\d+) ", contract)
    return dict(zip(map(int, parts[::2]), parts[1::2], strict=True))


def docket(text):
    """The issues that the drafter is given: the id of each one's clause, or None, by its number."""
    issues = text.partition("Issues (problem→ask):")[2].partition("\n\n")[0]
    found = re.findall(r"^(\d+)\. (?:¶(\d+) )?", issues, re.MULTILINE)
    return {int(number): int(id) if id else None for number, id in found}


def issue(clause, topic="other", **fields):
    return {
        "clause": clause,
        "topic": topic,
        "quote": "",
        "title": f"A bad {topic}",
        "why": "It is one-sided.",
        "severity": "medium",
        "mutual": False,
        "ask": "Limit it",
        "fallback": "Settle for half",
    } | fields


def risks(*issues, found=(), unneeded=()):
    """Each issue's clause is also found to be on its topic."""
    own = [
        {"topic": each["topic"], "clauses": [each["clause"]], "favourable": []}
        for each in issues
        if each["clause"]
    ]
    return {"found": [*found, *own], "issues": list(issues), "unneeded": list(unneeded)}


def draft(number, clause, old="", new=CAP, heading=None, comment=COURTESY):
    change = {"clause": clause, "old": old, "new": new, "heading": heading}
    return {"issues": [number], "changes": [change], "comment": comment}


def reply_to(text):
    """The reply of any of the team's agents, on a capable model."""
    clauses = listed(text)

    def hits(topics):
        asked = [name for name in topics if re.search(rf"^{name}\*?: ", text, re.MULTILINE)]
        return [(id, t) for id in clauses for t in asked if re.search(topics[t], clauses[id])]

    match agent_in(text):
        case "summary":
            return {"parties": "Two firms.", "term": "See ¶1.", "money": "Fees.", "side": "neither"}
        case "risk":
            found = [{"topic": t, "clauses": [id], "favourable": []} for id, t in hits(HARMLESS)]
            return risks(*(issue(*hit) for hit in hits(RISKY)), found=found)
        case "changes":
            numbers = re.findall(r"^(\d+)\. (?:¶|In a header)", text, re.MULTILINE)
            return {"judgements": [issue(None, change=int(n), severity="low") for n in numbers]}
        case "amendments":
            drafts = (
                draft(n, id or max(clauses), heading=None if id else "Added")
                for n, id in docket(text).items()
            )
            return {"amendments": list(drafts)}
    return {"matches": [], "differences": [], "issues": [], "objections": []}


def lawyer(profile=None, **own):
    usual = dict.fromkeys(AGENTS, lambda request: reply_to(request.text))
    return ScriptedModel(usual | own, profile=profile or Profile())
