"""Replies for the development team's agents, and a project for them to work on."""

import re

from tests.support.chat_server import Response, completion
from tests.support.reviewer import claim
from tests.support.reviewer import script as review_script

PROJECT = {
    "calc.py": "def add(a, b):\n    return a + b\n",
    "tests/test_calc.py": "from calc import add\n\n\ndef test_add():\n    assert add(1, 2) == 3\n",
}
DOUBLE = "def double(n):\n    return 2 * n\n"
SQUARE = "def double(n):\n    return n * n\n"


def task(id="double", file=None, needs=(), defines=None):
    return {
        "id": id,
        "description": f"Write {id}.",
        "needs": list(needs),
        "files": [file or f"{id}.py"],
        "defines": [id] if defines is None else defines,
        "output": "a function",
        "criteria": [f"{id} is right"],
        "complexity": "low",
    }


def analysis(*tasks, doubts=()):
    return {"doubts": list(doubts), "tasks": list(tasks or [task()])}


def create(path, text, **more):
    return edit(path, "", text) | more


def edit(path, old, new):
    return {"edits": [{"path": path, "old": old, "new": new}]}


def both(*patches):
    return {"edits": [each for patch in patches for each in patch["edits"]]}


def checks(*assertions, name="double", module=None):
    tests = (f"\n\ndef test_{n}():\n    assert {each}\n" for n, each in enumerate(assertions))
    content = f"from {module or name} import {name}\n{''.join(tests)}"
    return {"path": f"tests/test_{name}.py", "content": content}


STANDS = {"reasoning": "It follows from the requirement.", "wrong": []}


MESSAGE = "Add double\n\nIt doubles a number."
_FLAG = re.compile(r"^\+\+\+ (.*)|^\+(.*FLAG (\w+) (\w+).*)", re.MULTILINE)
_TO_RULE_ON = re.compile(r"to rule on:((?:\n- .*)+)")


def verdict(request, agree=True):
    """Reports each added line that says `FLAG category severity`, and rules on edits of tests."""
    findings, file = [], None
    for heading, quote, category, severity in _FLAG.findall(request.text):
        file = heading or file
        findings += [claim(file, 1, quote, category, severity)] if quote else []
    files = "".join(_TO_RULE_ON.findall(request.text)).split("\n- ")[1:]
    reason = "It follows." if agree else "Nothing calls for it."
    rulings = [{"file": file, "reason": reason, "agree": agree} for file in files]
    return {"findings": findings, "test_edits": rulings, "commit_message": MESSAGE}


def script(**replies):
    """By default one task, written rightly at once."""
    usual = {
        "analyst": [analysis()],
        "coder": [create("double.py", DOUBLE)],
        "tester": [checks("double(3) == 6")],
        "reviewer": verdict,
    }
    return review_script(**usual | replies)


def by_task(**replies):
    """For agents that work at once: each task's own replies, in order."""
    queues = {name: list(each) for name, each in replies.items()}
    return lambda request: next(
        queue.pop(0) for name, queue in queues.items() if f"Write {name}." in request.text
    )


def developer_in(text):
    """Which of the team's agents is asked, if any. A request with tools holds no schema."""
    named = re.search(r"^You are the (analyst|coder|tester|fixer|reviewer)\. ", text, re.MULTILINE)
    return named[1] if named else "recheck" if "You wrote these tests" in text else None


class ServedDevelopers:
    """The team's agents, behind the chat server."""

    def __init__(self, server):
        self.calls, self.texts, self.on_call = [], {}, lambda agent: None
        self.replies = {
            "analyst": analysis(),
            "coder": create("double.py", DOUBLE),
            "tester": checks("double(3) == 6"),
            "recheck": STANDS,
            "fixer": {},
            "reviewer": verdict,
        }
        server.respond = self.respond

    def respond(self, seen):
        agent = developer_in(seen.text)
        self.calls.append(agent)
        self.texts[agent] = seen.text
        self.on_call(agent)
        reply = self.replies[agent]
        reply = reply(seen) if callable(reply) else reply
        return reply if isinstance(reply, Response) else completion(reply)
