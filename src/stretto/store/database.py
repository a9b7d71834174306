"""One connection to a SQLite file. Every call blocks, and all of them come from one thread."""

import sqlite3
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from filelock import FileLock

from stretto.core import StoreError, UsageError
from stretto.store.contents import pack, unpack
from stretto.store.migrate import migrate, needs_migrating
from stretto.store.records import Lease

IN_MEMORY = ":memory:"
BUSY_SECONDS = 30


class Database:
    def __init__(
        self, place: str, backfill: Callable[["Database", int], None] | None = None
    ) -> None:
        """`backfill` runs in a migration's transaction, and is told the format before it."""
        self.place = place
        self.path = None if place == IN_MEMORY else Path(place).resolve()
        if self.path:
            self.path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
            if not self.path.exists():
                self.path.touch(mode=0o600)  # SQLite gives its side files the same mode.
        self.connection = sqlite3.connect(place, timeout=BUSY_SECONDS, isolation_level=None)
        self.connection.row_factory = sqlite3.Row
        try:
            self._prepare(backfill)
        except BaseException:
            self.connection.close()
            raise

    def _prepare(self, backfill: Callable[["Database", int], None] | None) -> None:
        outdated = needs_migrating(self.connection, self.place)
        self.execute("PRAGMA synchronous = FULL")
        if not outdated:
            return
        if self.path:
            # Switching to WAL fails at once, not after the busy timeout, if two processes try it.
            with FileLock(f"{self.place}-setup", timeout=BUSY_SECONDS):
                self.execute("PRAGMA journal_mode = WAL")
        with self.transaction():
            old_format = migrate(self.connection)
            if backfill:
                backfill(self, old_format)

    def execute(self, sql: str, *parameters: object) -> sqlite3.Cursor:
        return self.connection.execute(sql, parameters)

    def one(self, sql: str, *parameters: object) -> Any:
        """The first row, or None."""
        return next(iter(self.execute(sql, *parameters).fetchall()), None)

    def distinct(self, column: str, table: str, where: str = "true") -> list[str]:
        """In order. It hops along an index, where SELECT DISTINCT would read every row."""
        least = f"SELECT min({column}) FROM {table} WHERE {where}"
        rows = self.execute(
            f"WITH RECURSIVE hops (found) AS ({least} UNION ALL "
            f"SELECT ({least} AND {column} > found) FROM hops WHERE found IS NOT NULL) "
            "SELECT found FROM hops WHERE found IS NOT NULL"
        )
        return [found for (found,) in rows]

    @contextmanager
    def snapshot(self) -> Iterator[None]:
        """Several reads of one state of the store. It holds up no writer."""
        self.execute("BEGIN")
        with self.connection:
            yield

    @contextmanager
    def transaction(self) -> Iterator[None]:
        self.execute("BEGIN IMMEDIATE")
        with self.connection:
            yield

    @contextmanager
    def fenced(self, lease: Lease) -> Iterator[None]:
        """A transaction that only the run's present owner may make."""
        with self.transaction():
            current = "SELECT 1 FROM runs WHERE number = ? AND fence = ?"
            if not self.one(current, lease.number, lease.fence):
                raise StoreError(f"Another process has taken over run {lease.run_id}.")
            yield

    def data_version(self) -> int:
        """Changes whenever another connection commits."""
        return int(self.one("PRAGMA data_version")[0])

    def run(self, run_id: str) -> Any:
        if row := self.one("SELECT * FROM runs WHERE id = ?", run_id):
            return row
        raise UsageError(f"There is no run {run_id!r} in {self.place}. List them: stretto runs")

    def pack(self, value: str) -> str:
        """Store the long parts of a JSON value, and give what remains of it."""
        contents: dict[str, str] = {}
        packed = pack(value, contents)
        for digest, text in contents.items():
            self.execute("INSERT OR IGNORE INTO contents VALUES (?, ?)", digest, text)
        return packed

    def unpack(self, packed: str) -> str:
        return unpack(packed, self._content)

    def _content(self, digest: str) -> str:
        if row := self.one("SELECT text FROM contents WHERE digest = ?", digest):
            return str(row["text"])
        raise sqlite3.DatabaseError("a stored value is missing")
