"""Replies for the development team's agents, and a project for them to work on."""

from tests.support.chat_server import completion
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


def script(**replies):
    """By default one task, written rightly at once."""
    usual = {
        "analyst": [analysis()],
        "coder": [create("double.py", DOUBLE)],
        "tester": [checks("double(3) == 6")],
    }
    return review_script(**usual | replies)


def by_task(**replies):
    """For agents that work at once: each task's own replies, in order."""
    queues = {name: list(each) for name, each in replies.items()}
    return lambda request: next(
        queue.pop(0) for name, queue in queues.items() if f"Write {name}." in request.text
    )


_BY_FIRST_FIELD = {"doubts": "analyst", "edits": "coder", "path": "tester", "reasoning": "recheck"}


class ServedDevelopers:
    """The team's agents, behind the chat server."""

    def __init__(self, server):
        self.calls, self.texts, self.on_call = [], {}, lambda agent: None
        self.replies = {
            "analyst": analysis(),
            "coder": create("double.py", DOUBLE),
            "tester": checks("double(3) == 6"),
            "recheck": STANDS,
            "reviewer": {"findings": []},
        }
        server.respond = self.respond

    def respond(self, seen):
        agent = _BY_FIRST_FIELD.get(next(iter(seen.fields), None), "reviewer")
        self.calls.append(agent)
        self.texts[agent] = seen.text
        self.on_call(agent)
        return completion(self.replies[agent])
