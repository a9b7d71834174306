"""A stand-in reviewer, and the command line to drive it with."""

import json
import re
from dataclasses import dataclass

from stretto.cli.main import run
from stretto.teams.review.findings import SPECIALTIES
from tests.support.chat_server import completion, error

FLAG = re.compile(r"^=== (.*)|^(\d+)\|[+ ]?(.*FLAG (\w+) (\w+).*)", re.MULTILINE)
CLAIM = re.compile(r"^(C\d+) \(.*\n  (.*?):(\d+): (.*)", re.MULTILINE)


def claim(file, line, quote, category="logic", severity="high", **more):
    return {
        "places": [{"file": file, "line": int(line), "quote": quote}],
        "category": category,
        "severity": severity,
        "message": f"a {severity} flaw",
        "suggestion": "mend it",
        "cwe": "cwe 89" if category == "security" else None,
    } | more


def findings_in(text, specialist):
    """Reports each line that says `FLAG category severity`, if the category is its own."""
    findings, file = [], None
    for heading, line, quote, category, severity in FLAG.findall(text):
        file = heading or file
        if category in SPECIALTIES[specialist]:
            findings.append(claim(file, line, quote[:200], category, severity))
    return {"findings": findings}


def script(**overrides):
    """For `ScriptedModel`."""
    readers = {name: lambda r: findings_in(r.text, r.agent) for name in SPECIALTIES}
    return (
        readers | {"verifier": lambda r: verify(r.text), "writer": lambda _: "In sum."} | overrides
    )


def verify(text, **changes):
    """Is unsure of a line that says DOUBTFUL, and refutes one that says WRONG.

    `changes` has further fields for the rulings, by the claim's id.
    """
    rulings = []
    for name, file, line, quote in CLAIM.findall(text):
        verdict = (
            "unsure" if "DOUBTFUL" in quote else "refuted" if "WRONG" in quote else "confirmed"
        )
        evidence = [{"file": file, "line": int(line), "quote": quote}]
        ruling = {"id": name, "verdict": verdict, "reason": "I looked.", "evidence": evidence}
        rulings.append(ruling | changes.get(name, {}))
    return {"rulings": rulings}


def patches(*by_finding):
    """The fixer's reply. Each argument has one finding's edits, as (path, old, new)."""
    return {
        "patches": [
            {"finding": number, "edits": [{"path": p, "old": o, "new": n} for p, o, n in edits]}
            for number, edits in enumerate(by_finding, 1)
        ]
    }


def investigator_in(text):
    """Which of the agents with tools is asked, if any. Their requests hold no schema."""
    signs = {name: f"You review {name}." for name in SPECIALTIES} | {
        "verifier": "Give a ruling on each claim",
        "fixer": "A patch is a list of edits",
    }
    return next((name for name, sign in signs.items() if sign in text), None)


class ServedReviewer:
    """The same, behind the chat server."""

    def __init__(self, server):
        self.failing, self.calls, self.summary = set(), [], "In sum."
        self.repair = {"first_line": 0, "last_line": 0, "code": ""}
        self.patches = patches()
        server.respond = self.respond

    def respond(self, seen):
        by_field = {"first_line": "fixer"}
        investigator = investigator_in(seen.text)
        agent = investigator or by_field.get(next(iter(seen.fields), None), "writer")
        self.calls.append(agent)
        if agent in self.failing:
            return error(400, "out of order")
        if investigator == "fixer":
            return completion(self.patches)
        if agent in SPECIALTIES:
            return completion(findings_in(seen.text, agent))
        replies = {"fixer": self.repair, "writer": self.summary}
        return completion(verify(seen.text) if agent == "verifier" else replies[agent])


@dataclass
class Printed:
    code: int
    out: str
    err: str

    @property
    def json(self):
        return json.loads(self.out)


def command(capsys):
    def stretto(*arguments):
        return Printed(run([str(argument) for argument in arguments]), *capsys.readouterr())

    return stretto
