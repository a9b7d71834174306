"""Stores of format 4, of any size. Opening one migrates it."""

import json
import sqlite3
import time
from contextlib import closing

from stretto import Status, Usage
from stretto.core.events import RunEnded, RunStarted, StepEnded, StepStarted
from stretto.core.values import digest
from stretto.store import migrate
from stretto.store.runs import body_of

TEAMS = ("triage", "support", "research", "翻译")
AGENTS = ("reader", "critic", "judge", "writer", "checker")
STEP_SECONDS = 0.05


def format_4(path):
    """A connection to an empty store."""
    path.parent.mkdir(exist_ok=True)
    db = sqlite3.connect(path)
    db.execute("PRAGMA synchronous = OFF")
    db.executescript("".join(migrate.migrations()[:4]))
    db.executescript(f"PRAGMA user_version = 4; PRAGMA application_id = {migrate.APPLICATION_ID}")
    return db


def write_store(path, sizes):
    """A run of each number of steps, ten minutes apart: run-1, run-2… Every seventh has failed."""
    first = time.time() - 600 * (len(sizes) + 1)
    with closing(format_4(path)) as db, db:
        for number, steps in enumerate(sizes, 1):
            run, team = f"run-{number}", TEAMS[number % len(TEAMS)]
            status = Status.OK if number % 7 else Status.FAILED
            events = list(_events(run, team, steps, status, first + 600 * number))
            given = json.dumps(f"Ticket no{number}x: the invoice is wrong")
            db.execute(
                "INSERT INTO runs (number, id, flow, status, created, updated, input, "
                "input_digest) VALUES (?, ?, ?, ?, ?, ?, ?, ?)",
                (number, run, team, status, events[0].at, events[-1].at, given, digest(given)),
            )
            db.executemany(
                "INSERT INTO events (run, body, value) VALUES (?, ?, ?)",
                ((number, body_of(event), event.value) for event in events),
            )


def _events(run, team, steps, status, at):
    """One root over a line of functions, each of which calls an agent, which calls its model."""
    yield RunStarted(at=at)
    yield StepStarted(at=at, key="root", parent=digest(run), name=team, title=team, kind="function")
    for task in range((steps - 1) // 3):
        agent, parent, title = AGENTS[task % len(AGENTS)], "root", team
        nest = {"function": "handle", "agent": agent, "turn": "turn"}
        for kind, name in nest.items():
            key, title = f"{kind}{task}", f"{title}/{name}"
            yield StepStarted(
                at=at, key=key, parent=parent, name=name, title=title, kind=kind, fingerprint=name
            )
            parent = key
        at += STEP_SECONDS
        for kind in reversed(nest):
            usage = Usage(1, 200, 20, 0.0001) if kind == "turn" else None
            yield StepEnded(at=at, key=f"{kind}{task}", status=Status.OK, usage=usage, value='"ok"')
    yield StepEnded(at=at, key="root", status=status)
    yield RunEnded(at=at, status=status)
