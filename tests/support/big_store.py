"""Stores of any size, written without running anything."""

import json
import time
from contextlib import closing

from stretto import Status, Usage
from stretto.core.journal import RunEnded, RunStarted, StepEnded, StepStarted
from stretto.core.values import digest
from stretto.store.records import NewRun
from stretto.store.runs import Runs
from stretto.store.sqlite import Sqlite

TEAMS = ("triage", "support", "research", "翻译")
AGENTS = ("reader", "critic", "judge", "writer", "checker")
STEP_SECONDS = 0.05


def write_store(path, sizes):
    """A run of each number of steps, ten minutes apart: run-1, run-2… Every seventh has failed."""
    first = time.time() - 600 * (len(sizes) + 1)
    with closing(Sqlite(str(path))) as db:
        db.execute("PRAGMA synchronous = OFF")
        runs = Runs(db)
        for number, steps in enumerate(sizes, 1):
            run, team = f"run-{number}", TEAMS[number % len(TEAMS)]
            status, began = Status.OK if number % 7 else Status.FAILED, first + 600 * number
            given = json.dumps(f"Ticket no{number}x: the invoice is wrong")
            [lease] = runs.claim([NewRun(run, team, given, digest(given))])
            db.execute("UPDATE runs SET created = ?1, updated = ?1 WHERE id = ?2", began, run)
            runs.write({lease: list(_events(run, team, steps, status, began))})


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
