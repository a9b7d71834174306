"""Deletes runs, and whatever only they needed."""

import shlex
import time
from collections import Counter
from collections.abc import Iterator, Sequence

from stretto.core import Status, UsageError
from stretto.store.boards import SHARED
from stretto.store.database import CONTENTS, LAST_POSITION, Database, Row, references
from stretto.store.records import RunRecord
from stretto.store.runs import Runs

_PAGE = 5000
_KEYS_AT_ONCE = 50
# A key goes whole or not at all: without its deletion, an older version would come back.
_DEAD_SHARED_KEYS = f"""
    SELECT board, key, max(version) FROM board_writes LEFT JOIN runs ON runs.id = run
    WHERE board_writes.owner = {SHARED} GROUP BY board, key
    HAVING max(version) = max(CASE WHEN value IS NULL OR expires <= ? THEN version END)
        AND count(runs.id) = 0
"""
_MEMBERS = "SELECT run FROM conversation_runs WHERE conversation = ?"
_SHARED_KEY = f"owner = {SHARED} AND short(board) = short(?) AND short(key) = short(?)"
# By table: the column that numbers its rows in the order of writing, and the one that is packed.
_PACKED = {
    "runs": ("number", "input"),
    "events": ("position", "value"),
    "board_writes": ("position", "value"),
    "messages": ("position", "value"),
}


def prune(
    db: Database, runs: Runs, named: Sequence[str], before: float, dry_run: bool
) -> list[RunRecord]:
    """Delete the `named` runs, or else those last active `before` then, with their shadows.

    A conversation goes whole, once all of it is that old, or not at all.
    """
    with db.transaction():
        db.lock("prune")
        old = "SELECT * FROM runs WHERE updated < ? AND shadow_of IS NULL ORDER BY number"
        rows = [db.run(i, lock=True) for i in dict.fromkeys(named)]
        rows = rows or db.execute(old + db.for_update, before).fetchall()
        shadows_of = f"SELECT * FROM runs WHERE shadow_of = ?{db.for_update}"
        families = {row["id"]: [row, *db.execute(shadows_of, row["id"])] for row in rows}
        kept = {
            run_id
            for run_id, family in families.items()
            if any(runs.is_owned(row) or _is_waiting(row) for row in family)
        }
        if named and kept:
            raise UsageError(
                f"Run {min(kept)} has not ended. Cancel it first: stretto cancel {min(kept)}"
            )
        doomed = [runs.record(row) for row in rows if row["id"] not in kept]
        if named and (turn := next((run for run in doomed if run.spec.is_turn), None)):
            raise UsageError(
                f"Run {turn.id} is a turn of a conversation, which is deleted only whole: "
                f"stretto conversation --delete -- {shlex.quote(turn.spec.conversation or '')}"
            )
        cut = _cut_conversations(db, doomed)
        doomed = [run for run in doomed if not (run.spec.is_turn and run.spec.conversation in cut)]
        if dry_run:
            return doomed
        _delete(db, [row for run in doomed for row in families[run.id]])
    _clean_up(db, runs, has_deleted=bool(doomed))
    return doomed


def delete_conversation(db: Database, runs: Runs, conversation: str) -> list[str] | None:
    """Delete it with every run that saw it, and give their ids. None if one is under way."""
    with db.transaction():
        db.lock("prune")
        db.lock("conversation", conversation)
        members = f"SELECT * FROM runs WHERE number IN ({_MEMBERS}) ORDER BY number"
        rows = db.execute(members + db.for_update, conversation).fetchall()
        if any(runs.is_owned(row) or _is_waiting(row) for row in rows):
            return None
        if not rows:
            return []
        _delete(db, rows)
    _clean_up(db, runs, has_deleted=True)
    return [row["id"] for row in rows]


def _cut_conversations(db: Database, doomed: Sequence[RunRecord]) -> set[str]:
    """Those that would lose only some of their runs."""
    counts = Counter(run.spec.conversation for run in doomed if run.spec.conversation)
    whole = f"SELECT count(*) FROM runs WHERE number IN ({_MEMBERS}) AND shadow_of IS NULL"
    for conversation in sorted(counts):
        db.lock("conversation", conversation)
    return {name for name, count in counts.items() if db.one(whole, name)[0] > count}


def _clean_up(db: Database, runs: Runs, *, has_deleted: bool) -> None:
    # Each starts again by itself, because the whole would no longer find the runs that it deleted.
    db.perform(lambda: _drop_dead_keys(db))
    db.perform(lambda: _drop_unused_contents(db))
    # Shrinking a file locks it for as long as that takes, which a live run could not wait out.
    owned = db.execute("SELECT * FROM runs WHERE owner IS NOT NULL").fetchall()
    if has_deleted and any(map(runs.is_owned, owned)):
        db.empty_log()
    elif has_deleted:
        db.shrink()


def _is_waiting(row: Row) -> bool:
    """For a person, or for one of a fleet's workers."""
    status = Status(row["status"])
    return status is Status.WAITING or (status is Status.RUNNING and row["queue"] is not None)


def _delete(db: Database, doomed: list[Row]) -> None:
    db.execute(f"UPDATE pruned SET position = ({LAST_POSITION})")
    numbers = [(row["number"],) for row in doomed]
    for rows in (
        "events WHERE run",
        "questions WHERE run",
        "feedback WHERE run",
        "messages WHERE run",
        "conversation_runs WHERE run",
        "placed_calls WHERE run",
        "drafts WHERE run",
        "nested_runs WHERE run",
        "board_writes WHERE owner",
        "run_search WHERE rowid",
        "runs WHERE number",
    ):
        db.execute_many(f"DELETE FROM {rows} = ?", numbers)
    for table in ("open_tasks", "ended_tasks", "waits", "prompts", "routes"):
        db.execute(f"DELETE FROM {table} WHERE NOT EXISTS (SELECT 1 FROM runs WHERE number = run)")
    if not db.is_server:  # SQLite's index keeps the trigrams of deleted text until it is merged.
        db.execute("INSERT INTO run_search (run_search) VALUES ('optimize')")


def _drop_dead_keys(db: Database) -> None:
    dead = db.execute(_DEAD_SHARED_KEYS, time.time()).fetchall()
    for start in range(0, len(dead), _KEYS_AT_ONCE):
        with db.transaction():
            for board, key, version in dead[start : start + _KEYS_AT_ONCE]:
                db.lock("board", board, key)
                latest = f"SELECT max(version) FROM board_writes WHERE {_SHARED_KEY}"
                if db.one(latest, board, key)[0] == version:
                    db.execute(f"DELETE FROM board_writes WHERE {_SHARED_KEY}", board, key)


def _drop_unused_contents(db: Database) -> None:
    """Writers go on during the long search, and wait only while it catches up with them."""
    with db.transaction():
        db.lock(CONTENTS)
        ends = {
            table: db.one(f"SELECT coalesce(max({number}), 0) FROM {table}")[0]
            for table, (number, _) in _PACKED.items()
        }
    if not db.is_server:  # SQLite gives out again the positions that another prune frees.
        ends["board_writes"] = 0
    unused = {digest for (digest,) in db.execute("SELECT digest FROM contents")}
    unused -= _used(db, dict.fromkeys(_PACKED, 0))
    with db.transaction():
        db.lock(CONTENTS)
        unused_still = unused - _used(db, ends)
        db.execute_many("DELETE FROM contents WHERE digest = ?", [(d,) for d in unused_still])


def _used(db: Database, after: dict[str, int]) -> set[str]:
    """The contents that the rows past these numbers need."""
    used: set[str] = set()
    for table, start in after.items():
        for value in _packed_values(db, table, start):
            used.update(references(value))
    unread = list(used)
    while unread:
        for (text,) in db.execute("SELECT text FROM contents WHERE digest = ?", unread.pop()):
            unread += (found := set(references(text)) - used)
            used |= found
    return used


def _packed_values(db: Database, table: str, after: int) -> Iterator[str]:
    number, value = _PACKED[table]
    page = (
        f"SELECT {number}, {value} FROM {table} WHERE {number} > ? AND {value} IS NOT NULL "
        f"ORDER BY {number} LIMIT {_PAGE}"
    )
    while rows := db.execute(page, after).fetchall():
        yield from (row[1] for row in rows)
        after = rows[-1][0]
