"""Writes this version's frozen store: python -m tests.store.frozen.write

Run it once for each release, and keep the earlier dumps. It needs git and bubblewrap.
"""

import json
import os
import sqlite3
import subprocess
import sys
import tempfile
import threading
import time
from contextlib import closing
from importlib.metadata import version
from pathlib import Path

from PIL import Image

from tests.store.frozen.setting import FOLDER, HERE, SERVER, ServedDepot, furnish, replace_in
from tests.support.chat_server import DRIP, ChatServer
from tests.support.developers import ServedDevelopers
from tests.support.reviewer import ServedReviewer
from tests.support.served_counsel import ServedCounsel

SETTLING_SECONDS = 2
PATIENCE_SECONDS = 120


class Terminal:
    """Runs the real command, in a process of its own."""

    def __init__(self, folder, store, server):
        self._folder, self._server = folder, server
        self._environment = {
            "PATH": os.environ["PATH"],
            "GIT_CONFIG_GLOBAL": os.devnull,
            "STRETTO_STORE": str(store),
            "STRETTO_BASE_URL": server.url,
            "STRETTO_MODEL": "stand-in",
        }

    def run(self, *words, exits):
        if (code := self._start(words).wait(PATIENCE_SECONDS)) != exits:
            sys.exit(f"stretto {' '.join(words)} exited {code}, not {exits}.")

    def kill(self, *words, agents, at):
        """Kill the process while the agent `at` waits for its reply."""
        reached, turn = threading.Event(), threading.Lock()

        def respond(seen):
            with turn:
                reply = agents.respond(seen)
                if agents.calls[-1] != at:
                    return reply
            reached.set()
            return DRIP

        self._server.respond = respond
        with self._start(words) as process:
            was_reached = reached.wait(PATIENCE_SECONDS)
            time.sleep(SETTLING_SECONDS)  # For the other branches and the shadow to finish.
            process.kill()
        self._server.respond = agents.respond
        if not was_reached:
            sys.exit(f"stretto {' '.join(words)} never called {at}.")

    def _start(self, words):
        command = [sys.executable, "-m", "stretto", *words]
        quiet = {"stdin": subprocess.DEVNULL, "stdout": subprocess.DEVNULL}
        return subprocess.Popen(command, cwd=self._folder, env=self._environment, **quiet)


def own_flows(terminal, depot):
    def tour(run, *, failing=(), asks=False, exits):
        depot.failing = set(failing)
        parcel = json.dumps({"label": "books", "needs_approval": asks})
        terminal.run("run", "flows.py:tour", parcel, "--id", run, exits=exits)

    tour("finished", exits=0)
    tour("failed", failing=["closer"], exits=3)
    tour("degraded", failing=["auditor"], exits=3)
    tour("waiting", asks=True, exits=4)
    tour("killed", asks=True, exits=4)
    terminal.kill("answer", "killed", "q1", "yes", agents=depot, at="closer")


def conversation(terminal, folder):
    Image.new("RGB", (4, 4), "red").save(folder / "lamp.png")
    turn = "--conversation", "chat", "--deps", '{"name": "ann"}'
    terminal.run("run", "desk.py:desk", "@lamp.png", *turn, "--id", "picture", exits=0)
    terminal.run("run", "desk.py:desk", "Refund it.", *turn, "--id", "refund", exits=4)


def built_in_teams(terminal, server, folder):
    reviewer = ServedReviewer(server)
    # In a repository, a review's input has the folder's full path.
    hidden = (folder / ".git").rename(folder.with_name("git"))
    terminal.run("review", "app.py", "--id", "reviewed", exits=1)
    terminal.run("feedback", "reviewed", "1", "accepted", "--note", "Mended.", exits=0)
    terminal.kill("review", "app.py", "--id", "review", agents=reviewer, at="verifier")
    hidden.rename(folder / ".git")
    contract = "contract", "contract.txt", "--playbook", "playbook.yaml", "--id", "contract"
    terminal.kill(*contract, agents=ServedCounsel(server), at="amendments")
    # `stretto build` would put the repository's full path into the input, and so into every key.
    order = json.dumps({"requirement": "Add double.", "repository": "."})
    build = "run", "flows.py:build", order, "--id", "build"
    terminal.kill(*build, agents=ServedDevelopers(server), at="reviewer")


def dump_of(store):
    """As `iterdump`, which cannot restore a search index on every version of Python."""
    with closing(sqlite3.connect(store)) as db:
        shadows = [n for _, n, kind, *_ in db.execute("PRAGMA table_list") if kind == "shadow"]
        entries = db.execute("SELECT type, name, sql FROM sqlite_master WHERE sql IS NOT NULL")
        yield "BEGIN;"
        # The tables come first, so that no trigger fires on the rows.
        for kind, name, sql in sorted(entries, key=lambda entry: entry[0] != "table"):
            if name in shadows or name.startswith("sqlite_"):  # SQLite makes these itself.
                yield f'DELETE FROM "{name}";'
            else:
                yield f"{sql};"
            if kind == "table" and not sql.startswith("CREATE VIRTUAL"):
                yield from _rows_of(db, name)
        yield "COMMIT;"
        for pragma in ("user_version", "application_id"):
            yield f"PRAGMA {pragma} = {db.execute(f'PRAGMA {pragma}').fetchone()[0]};"


def _rows_of(db, table):
    columns = [f'quote("{column[1]}")' for column in db.execute(f'PRAGMA table_info("{table}")')]
    for row in db.execute(f'SELECT {", ".join(columns)} FROM "{table}"'):
        yield f'INSERT INTO "{table}" VALUES({",".join(row)});'


def main():
    with tempfile.TemporaryDirectory() as name, ChatServer() as server:
        top = Path(name).resolve()
        folder, store = top / "work", top / "runs.db"
        folder.mkdir()
        furnish(folder)
        terminal = Terminal(folder, store, server)
        own_flows(terminal, ServedDepot(server))
        conversation(terminal, folder)
        built_in_teams(terminal, server, folder)
        with closing(sqlite3.connect(store)) as db, db:
            replace_in(db, str(folder), FOLDER)
            replace_in(db, server.url, SERVER)
        text = "\n".join(dump_of(store))
    places = (top, Path.home(), HERE.parents[2], sys.prefix)
    if leaked := [place for place in places if f"{place}/" in text]:
        sys.exit(f"The store holds a path of this machine: {leaked[0]}")
    dump = HERE / f"{version('stretto')}.sql"
    dump.write_text(f"-- Written by write.py. Never edit it.\n{text}\n", "utf-8")
    print(f"Wrote {dump}")


if __name__ == "__main__":
    main()
