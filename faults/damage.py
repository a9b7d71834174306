"""Ways to damage a store."""

import os
import sqlite3
from collections.abc import Callable
from contextlib import closing
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from random import Random

from stretto.store.sqlite import PAGE_BYTES as PAGE

LOG_HEADER, FRAME_HEADER = 32, 24

IsStillThere = Callable[[], bool]


@dataclass(frozen=True)
class Damage:
    inflict: Callable[[Path, Random], IsStillThere | None]
    """Gives None if the store has nothing of the kind to damage."""
    needs_log: bool = False
    """Whether it is done to a store whose write-ahead log a kill has left behind."""


def _overwrite(file: Path, start: int, data: bytes) -> IsStillThere:
    with file.open("r+b") as opened:
        opened.seek(start)
        opened.write(data)
    return lambda: file.exists() and file.read_bytes()[start : start + len(data)] == data


def _cut(file: Path, size: int) -> IsStillThere:
    os.truncate(file, size)
    left = file.read_bytes()
    return lambda: file.exists() and file.read_bytes() == left


def _log_of(store: Path) -> Path:
    return Path(f"{store}-wal")


def _truncate(store: Path, chance: Random) -> IsStillThere:
    return _cut(store, chance.randrange(1, store.stat().st_size))


def _spoil_pages(store: Path, chance: Random, *, fill: Callable[[Random], bytes]) -> IsStillThere:
    pages = range(PAGE, store.stat().st_size, PAGE)
    # Several, because a resume reads only a few of them.
    checks = [_overwrite(store, start, fill(chance)) for start in chance.sample(pages, 3)]
    return lambda: all(check() for check in checks)


def _spoil_log(store: Path, chance: Random, *, in_header: bool) -> IsStillThere | None:
    log = _log_of(store).read_bytes()
    # A frame says whether it ends a commit, and repeats the header's salt unless it is stale.
    frames = range(LOG_HEADER, len(log), FRAME_HEADER + PAGE)
    commits = [n for n in frames if any(log[n + 4 : n + 8]) and log[n + 8 : n + 16] == log[16:24]]
    # Damage to the last commit is no different from a crash in the midst of it.
    if len(commits) < 3:
        return None
    start = (
        chance.randrange(LOG_HEADER - 8)
        if in_header
        else chance.randrange(frames[0], commits[-3] + 1)
    )
    return _overwrite(_log_of(store), start, chance.randbytes(8))


def _change_row(
    store: Path, chance: Random, *, table: str, column: str = ""
) -> IsStillThere | None:
    """Change one letter or digit of a column, or with no column, delete the row."""

    def read(where: str) -> list[tuple]:
        with closing(sqlite3.connect(store)) as db:
            return db.execute(f"SELECT rowid, {column or 1} FROM {table} WHERE {where}").fetchall()

    if not (rows := read(f"{column or 1} IS NOT NULL")):
        return None
    row, text = chance.choice(rows)
    with closing(sqlite3.connect(store)) as db, db:
        if column:
            place = chance.choice([n for n, letter in enumerate(text) if letter.isalnum()] or [0])
            text = text[:place] + ("7" if text[place] != "7" else "8") + text[place + 1 :]
            db.execute(f"UPDATE {table} SET {column} = ? WHERE rowid = ?", (text, row))
        else:
            db.execute(f"DELETE FROM {table} WHERE rowid = ?", (row,))
    left = read(f"rowid = {row}")
    return lambda: read(f"rowid = {row}") == left


DAMAGE = {
    "truncated": Damage(_truncate),
    "cut to one byte": Damage(lambda store, _: _cut(store, 1)),
    "emptied beside its log": Damage(lambda store, _: _cut(store, 0), needs_log=True),
    "bad header": Damage(lambda store, chance: _overwrite(store, 0, chance.randbytes(100))),
    "zeroed pages": Damage(partial(_spoil_pages, fill=lambda _: bytes(PAGE))),
    "garbled pages": Damage(partial(_spoil_pages, fill=lambda chance: chance.randbytes(PAGE))),
    "garbled event": Damage(partial(_change_row, table="events", column="body")),
    "garbled value": Damage(partial(_change_row, table="events", column="value")),
    "garbled content": Damage(partial(_change_row, table="contents", column="text")),
    "garbled input": Damage(partial(_change_row, table="runs", column="input")),
    "missing event": Damage(partial(_change_row, table="events")),
    "garbled log": Damage(partial(_spoil_log, in_header=False), needs_log=True),
    "bad log header": Damage(partial(_spoil_log, in_header=True), needs_log=True),
}


def fold_in_log(store: Path) -> None:
    """As the next command to open and close the store would."""
    with closing(sqlite3.connect(store)) as db:
        db.execute("PRAGMA wal_checkpoint")
