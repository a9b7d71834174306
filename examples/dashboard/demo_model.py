"""What the demo's agents say, and how long they take to say it."""

import asyncio
import os
import random
import re

from stretto.testing import ScriptedModel, call, fail

PACE = float(os.environ.get("DEMO_PACE", "1"))
"""Multiplies every delay."""

FLAWS = {
    "security": {
        "code": "SELECT id",
        "category": "security",
        "severity": "critical",
        "cwe": "CWE-89",
        "message": "The status comes from the query string and is written into the SQL.",
        "suggestion": "Pass it as a parameter, as the customer is.",
    },
    "correctness": {
        "code": "applied=[]",
        "category": "logic",
        "severity": "medium",
        "message": "The default list is shared, so one customer's codes reach the next.",
        "suggestion": "Default to None, and make a list inside.",
    },
}


def after(seconds, *replies):
    """Gives the replies in turn within a conversation, each after about that long."""

    async def respond(request):
        await asyncio.sleep(seconds * PACE * random.uniform(0.85, 1.15))
        return replies[min((len(request.messages) - 1) // 2, len(replies) - 1)]

    return respond


def findings(request):
    flaw = dict(FLAWS.get(request.agent, {}))
    line = flaw and re.search(rf"^(\d+)\|(.*{re.escape(flaw.pop('code'))}.*)", request.text, re.M)
    if not line:
        return {"findings": []}
    place = {"file": "shop/orders.py", "line": int(line[1]), "quote": line[2]}
    return {"findings": [flaw | {"places": [place]}]}


def rulings(request):
    claims = re.findall(r"^(C\d+) \(.*\n  (.*?):(\d+): (.*)", request.text, re.M)
    confirmed = {"verdict": "confirmed", "reason": "Nothing in the file prevents it."}
    return {
        "rulings": [
            confirmed | {"id": id, "evidence": [{"file": file, "line": int(line), "quote": quote}]}
            for id, file, line, quote in claims
        ]
    }


def urgency(*alarms):
    def judge(request):
        urgent = any(word in request.messages[-1].text for word in alarms)
        return {"urgent": urgent, "mood": "annoyed" if "!" in request.text else "calm"}

    return judge


def extract(_):
    if os.environ.get("DEMO_OUTAGE"):  # It is over by the time that the run is resumed.
        return fail("the provider is down for maintenance")
    return {"supplier": "Northwind Paper", "total": 1240.5}


model = ScriptedModel(
    {
        "planner": after(0.5, "Cover demand, rivals, prices and rules."),
        "demand": after(0.7, call("search_notes", words="e-bike sales"), "Sales grow 14% a year."),
        "rivals": after(1.1, "Three brands hold 60% of the market."),
        "pricing": after(0.5, "Most sell for 1,800 to 2,600 euros."),
        "regulation": after(2.9, "Motors are capped at 250 W, and batteries need a passport."),
        "analyst": after(0.8, "There is room below 1,800 euros."),
        "editor": after(0.9, "Enter with one model at 1,700 euros, certified before launch."),
        "translator": after(0.35, "本产品保修两年。"),
        "urgency": after(0.2, urgency("twice", "500")),
        "urgency-short": after(0.1, urgency("twice", "500", "password")),
        "billing": after(0.4, "The refund is on its way."),
        "technical": after(0.6, "We have found the fault, and a fix ships today."),
        "general": after(0.3, "Thank you. Here is how to do that."),
        "extractor": after(0.5, extract),
        "auditor": after(0.3, "The total matches the order."),
        "thorough": after(2.5, "City Library to Open Its Doors on Sundays From Next Month"),
        "quick": after(0.6, "Library Opens on Sundays"),
        "notes": after(0.6, "Version 2.4 starts twice as fast, and exports to CSV."),
        "security": after(0.9, findings),
        "correctness": after(1.2, findings),
        "quality": after(0.7, findings),
        "verifier": after(0.4, rulings),
        "fixer": after(0.3, {"patches": []}),
        "writer": after(0.5, "It looks up a customer's orders, and applies discount codes."),
    },
    cost_per_call=0.0021,  # Made up, so that the pages have a spend to show.
)
