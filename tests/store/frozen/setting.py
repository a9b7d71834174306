"""What surrounds a frozen store, when it is written and when it is resumed."""

import os
import re
import shutil
import sqlite3
from contextlib import closing
from pathlib import Path
from unittest.mock import patch
from zlib import crc32

from tests.support.chat_server import completion, error, tool_calls
from tests.support.developers import PROJECT
from tests.support.repository import Repository
from tests.support.samples import sample
from tests.support.served_counsel import CONTRACT, PLAYBOOK

HERE = Path(__file__).parent
DUMPS = sorted(HERE.glob("*.sql"))
# A dump has these in place of the folder and the address that its runs had.
FOLDER, SERVER = "/the/working/folder", "http://the-model-server.invalid/v1"

_FILES = PROJECT | {
    ".gitignore": "effects.log\nflows.py\n",
    "app.py": "def run(text):\n    return eval(text)  # FLAG logic high\n",
    "contract.txt": CONTRACT,
    "playbook.yaml": PLAYBOOK,
}
_PLAN = [
    {"id": "pack", "agent": "clerk", "task": "Pack it.", "needs": []},
    {"id": "carry", "agent": "porter", "task": "Carry it.", "needs": ["pack"]},
]


def furnish(folder):
    """A stored build names its base commit, so the repository must come out the same each time."""
    date = "2026-01-01T00:00:00Z"
    with patch.dict(os.environ, GIT_AUTHOR_DATE=date, GIT_COMMITTER_DATE=date):
        Repository(folder).commit(_FILES)
    shutil.copy(HERE / "flows.py", folder)
    shutil.copy(HERE / "desk.py", folder)
    (folder / ".git/info").mkdir(exist_ok=True)
    (folder / ".git/info/exclude").write_text("desk.py\nlamp.png\n")


def thaw(dump, store, folder, server):
    store.parent.mkdir(exist_ok=True)
    with closing(sqlite3.connect(store)) as db, db:
        db.executescript(dump.read_text("utf-8"))
        replace_in(db, FOLDER, str(folder))
        replace_in(db, SERVER, server.url)
    store.chmod(0o600)


def replace_in(db, old, new):
    """A checksum moves by the difference alone, so the rest is still held to what was written."""
    column = "launch" if db.execute("PRAGMA user_version").fetchone() == (7,) else "spec"
    db.execute(f"UPDATE runs SET {column} = replace({column}, ?, ?)", (old, new))
    named = "SELECT position, run, body, value FROM events WHERE instr(value, ?)"
    for position, run, body, before in db.execute(named, (old,)).fetchall():
        after = before.replace(old, new)
        change = crc32((body + after).encode()) - crc32((body + before).encode())
        db.execute("UPDATE events SET value = ? WHERE position = ?", (after, position))
        db.execute("UPDATE runs SET checksum = checksum + ? WHERE number = ?", (change, run))


class ServedDepot:
    """The agents of `flows.py` and `desk.py`, behind the chat server."""

    def __init__(self, server):
        self.calls, self.failing = [], set()
        server.respond = self.respond

    def respond(self, seen):
        named = re.search(r"You are the (\w+)\.", seen.text)
        agent = named[1] if named else "a pattern's own"
        if agent == "closer" and seen.body["messages"][-1]["role"] != "tool":
            self.calls.append("closer, for its tool")
            return tool_calls(("weigh", '{"label": "books"}'))
        self.calls.append(agent)
        if agent == "triage":
            return tool_calls(("transfer_to_billing", "{}"))
        if seen.body["messages"][-1]["content"] == "Refund it.":
            return tool_calls(("refund", '{"dollars": "12.50"}'))
        if agent in self.failing:
            return error(400, "out of order")
        if agent == "planner":
            return completion({"tasks": _PLAN})
        if "action" in seen.fields:  # A move in the swarm.
            return completion({"action": "propose" if agent == "clerk" else "agree", "text": "Go."})
        schema = seen.body.get("response_format", {}).get("json_schema", {}).get("schema")
        return completion(sample(schema) if schema else f"From the {agent}.")
