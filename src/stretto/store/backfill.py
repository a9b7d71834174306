"""Fills what a migration has added, from the runs that the store held before it."""

import json
import sqlite3
from dataclasses import replace

from stretto.core.events import Event
from stretto.store.database import Database
from stretto.store.runs import _search_entry, event_in, preview_of
from stretto.store.tally import Increase, Tally, add_to_counters, needs_value

_OVERVIEW_FORMAT = 5


def backfill(db: Database, old_format: int) -> None:
    """It reads each event once, and holds one run in memory at a time."""
    if old_format >= _OVERVIEW_FORMAT:
        return
    real = "SELECT number, id, flow, input FROM runs WHERE shadow_of IS NULL"
    for number, run_id, flow, packed in db.execute(real).fetchall():
        try:
            given, events = json.loads(db.unpack(packed)), _events(db, number)
        except (ValueError, sqlite3.DatabaseError):  # A damaged run must not lock the others away.
            given, events = None, []
        db.execute("UPDATE runs SET preview = ? WHERE number = ?", preview_of(given), number)
        db.execute(
            "INSERT INTO run_search (rowid, text) VALUES (?, ?)",
            *_search_entry(number, run_id, flow, given),
        )
        Tally(db, number, flow).count(events, increase := Increase())
        add_to_counters(db, increase)


def _events(db: Database, run: int) -> list[Event]:
    events: list[Event] = []
    rows = db.execute("SELECT body, value FROM events WHERE run = ? ORDER BY position", run)
    for body, value in rows.fetchall():
        event = event_in(body)
        if value and needs_value(event, events[-1] if events else None):
            event = replace(event, value=db.unpack(value))
        events.append(event)
    return events
