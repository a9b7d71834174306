"""Deletes runs, and whatever only they needed."""

import sqlite3
import time
from collections.abc import Sequence
from contextlib import suppress

from stretto.core import Status, UsageError
from stretto.store.boards import SHARED
from stretto.store.contents import references
from stretto.store.database import Database
from stretto.store.event_rows import last_position
from stretto.store.records import RunRecord
from stretto.store.runs import Runs

# A key goes whole or not at all: without its deletion, an older version would come back.
_DEAD_SHARED_KEYS = f"""
    DELETE FROM board_writes WHERE owner = {SHARED} AND (board, key) IN (
        SELECT board, key FROM board_writes WHERE owner = {SHARED} GROUP BY board, key
        HAVING max(version) = max(iif(value IS NULL OR expires <= ?, version, 0))
            AND NOT max(run IN (SELECT id FROM runs))
    )
"""
_PACKED_VALUES = """
    SELECT input FROM runs UNION ALL SELECT value FROM events WHERE value IS NOT NULL
    UNION ALL SELECT value FROM board_writes WHERE value IS NOT NULL
"""


def prune(
    db: Database, runs: Runs, named: Sequence[str], before: float, dry_run: bool
) -> list[RunRecord]:
    """Delete the `named` runs, or else those last active `before` then, with their shadows."""
    with db.transaction():
        old = "SELECT * FROM runs WHERE updated < ? AND shadow_of IS NULL ORDER BY number"
        rows = [db.run(i) for i in dict.fromkeys(named)] or db.execute(old, before).fetchall()
        shadows_of = "SELECT * FROM runs WHERE shadow_of = ?"
        families = {row["id"]: [row, *db.execute(shadows_of, row["id"])] for row in rows}
        kept = {
            run_id
            for run_id, family in families.items()
            if any(runs.is_owned(row) or row["status"] == Status.WAITING for row in family)
        }
        if named and kept:
            raise UsageError(
                f"Run {min(kept)} has not ended. Cancel it first: stretto cancel {min(kept)}"
            )
        doomed = [runs.record(row) for row in rows if row["id"] not in kept]
        if dry_run:
            return doomed
        db.execute("UPDATE pruned SET position = ?", last_position(db))
        for number in [row["number"] for run in doomed for row in families[run.id]]:
            db.execute("DELETE FROM events WHERE run = ?", number)
            db.execute("DELETE FROM questions WHERE run = ?", number)
            db.execute("DELETE FROM feedback WHERE run = ?", number)
            db.execute("DELETE FROM board_writes WHERE owner = ?", number)
            db.execute("DELETE FROM run_search WHERE rowid = ?", number)
            db.execute("DELETE FROM runs WHERE number = ?", number)
        for table in ("open_tasks", "ended_tasks", "waits", "prompts", "routes"):
            db.execute(f"DELETE FROM {table} WHERE run NOT IN (SELECT number FROM runs)")
        # The index keeps the trigrams of deleted text until its parts are merged.
        db.execute("INSERT INTO run_search (run_search) VALUES ('optimize')")
        db.execute(_DEAD_SHARED_KEYS, time.time())
        _drop_unused_contents(db)
    # Shrinking the file locks it for as long as that takes, which a live run could not wait out.
    owned = db.execute("SELECT * FROM runs WHERE owner IS NOT NULL").fetchall()
    if doomed and not any(map(runs.is_owned, owned)):
        with suppress(sqlite3.OperationalError):  # On a full disk. The space is reused anyway.
            db.execute("VACUUM")
            db.one("PRAGMA wal_checkpoint(TRUNCATE)")
    return doomed


def _drop_unused_contents(db: Database) -> None:
    used = {digest for (value,) in db.execute(_PACKED_VALUES) for digest in references(value)}
    for digest in list(used):
        for (text,) in db.execute("SELECT text FROM contents WHERE digest = ?", digest):
            used.update(references(text))
    stored = {digest for (digest,) in db.execute("SELECT digest FROM contents")}
    for digest in stored - used:
        db.execute("DELETE FROM contents WHERE digest = ?", digest)
