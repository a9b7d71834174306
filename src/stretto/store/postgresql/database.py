"""A pool of connections to PostgreSQL. Any thread may read, and one thread writes."""

import hashlib
import struct
import threading
import time
from collections.abc import Callable, Hashable, Iterator, Sequence
from contextlib import contextmanager, suppress
from typing import Any, TypeVar

import psycopg
from psycopg_pool import PoolTimeout

from stretto.store.database import LAST_POSITION, Database, OutcomeUnknown, unusable
from stretto.store.location import shown
from stretto.store.postgresql import schema
from stretto.store.postgresql.connections import SILENT_SECONDS, Connection, Connector, reason_for
from stretto.store.postgresql.dialect import statement
from stretto.store.postgresql.retries import Retries, Undone, is_disconnection, may_pass
from stretto.store.postgresql.session import ADVISORY_LOCKS, Session

T = TypeVar("T")

_NOW = "date_part('epoch', clock_timestamp())"
_RECEIPT_SECONDS = 30 * 24 * 3600
# The server's own timeout covers a client that froze between statements, but not within one.
_END_FROZEN_CLIENTS = f"""
    SELECT pg_terminate_backend(pid) FROM pg_stat_activity
    WHERE datname = current_database() AND usename = current_user AND application_name = 'stretto'
        AND state = 'active' AND wait_event_type = 'Client'
        AND state_change < now() - interval '{SILENT_SECONDS}s'
""".encode()


class _Thread(threading.local):
    connection: Connection | None = None
    """That of its transaction."""
    locks: frozenset[Hashable] = frozenset()
    silent_seconds = SILENT_SECONDS


class Postgres(Database):
    is_server = True
    for_update = " FOR UPDATE"

    def __init__(self, url: str, *, create: bool) -> None:
        self.place = shown(url)
        self._thread, self._retries = _Thread(), Retries()
        self._transactions, self._last_snapshot = 0, None
        connector = Connector(url)
        with self._as_store_errors():
            self.owners = self._session = Session(connector, self.one)
            try:
                schema.prepare(self._session.connection(), self.place, create=create)
            except BaseException:
                self._session.leave()
                raise
        self._pool = connector.pool()

    def execute(self, sql: str, *parameters: object) -> psycopg.Cursor[Any]:
        if connection := self._thread.connection:
            return connection.execute(statement(sql), parameters)

        def alone() -> psycopg.Cursor[Any]:
            with self._borrowed() as connection:
                return connection.execute(statement(sql), parameters)

        return self._retries.repeat(alone)

    def execute_many(self, sql: str, rows: Sequence[Sequence[object]]) -> int:
        if len(rows) > 1 and (connection := self._thread.connection):
            (cursor := connection.cursor()).executemany(statement(sql), rows)
            return cursor.rowcount
        return sum(self.execute(sql, *row).rowcount for row in rows)

    @contextmanager
    def snapshot(self) -> Iterator[None]:
        with self._borrowed() as connection, self._within(connection):
            self._begin(connection, "BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY")
            yield
            connection.commit()

    @contextmanager
    def transaction(self) -> Iterator[None]:
        """It leaves a receipt, which tells whether it was committed if the answer is lost."""
        self._transactions += 1
        receipt, is_committing = self._receipt(self._transactions, "excluded"), False
        try:
            with self._borrowed() as connection, self._within(connection):
                self._begin(connection, f"BEGIN; {receipt}")
                yield
                is_committing = True
                connection.commit()
        except Undone:
            if not (is_committing and self._was_committed()):
                raise

    def lock(self, *name: object, shared: bool = False) -> None:
        if (name, shared) not in self._thread.locks:
            key = struct.unpack(">ii", hashlib.blake2b(repr(name).encode(), digest_size=8).digest())
            kind = "_shared" if shared else ""
            self.execute(f"SELECT pg_advisory_xact_lock{kind}(?::int, ?::int)", *key)
            self._thread.locks |= {(name, shared)}

    def now(self) -> float:
        return float(self.one(f"SELECT {_NOW}")[0])

    def new_positions(self, count: int) -> list[int]:
        """Until it ends, the transaction holds a lock whose key is below all its positions."""
        rows = self.execute(
            f"WITH held AS MATERIALIZED (SELECT pg_advisory_xact_lock_shared(({LAST_POSITION}))) "
            "SELECT nextval('events_position_seq') FROM held, generate_series(1, ?)",
            count,
        )
        return sorted(position for (position,) in rows)

    def settled_position(self) -> int:
        # In this order: whoever may still commit below `last` had its lock before that was read.
        (last,) = self.one(LAST_POSITION)
        keys = (
            f"SELECT min(classid::int8 << 32 | objid::int8) FROM {ADVISORY_LOCKS} AND objsubid = 1"
        )
        return int(self.one(f"SELECT least(?, ({keys}))", last)[0])

    def data_version(self) -> Hashable:
        """It changes twice for a commit, whose locks outlast by a moment what a snapshot shows."""
        snapshots = self._session.connection().execute("SELECT pg_current_snapshot()::text")
        before, self._last_snapshot = self._last_snapshot, snapshots.fetchall()[0][0]
        return before, self._last_snapshot

    def shrink(self) -> None:
        """Autovacuum sees to it."""

    def perform(self, operation: Callable[[], T]) -> T:
        self._thread.silent_seconds = SILENT_SECONDS
        with self._as_store_errors():
            return self._retries.repeat(operation)

    def close(self) -> None:
        with suppress(Undone, psycopg.Error), self._borrowed() as connection:
            if self._transactions:
                spent = f"DELETE FROM receipts WHERE writer = ? OR at < {_NOW} - ?"
                connection.execute(statement(spent), (self._session.me, _RECEIPT_SECONDS))
        self._session.leave()
        self._pool.close()

    @contextmanager
    def _borrowed(self) -> Iterator[Connection]:
        try:
            with self._pool.connection() as connection:  # It rolls back after an exception.
                try:
                    yield connection
                except psycopg.errors.LockNotAvailable:
                    connection.rollback()
                    connection.execute(_END_FROZEN_CLIENTS)
                    raise
        except psycopg.Error as error:
            if not may_pass(error):
                raise
            if not is_disconnection(error):
                self._retries.server_answered()
            raise Undone from error
        self._retries.server_answered()

    @contextmanager
    def _within(self, connection: Connection) -> Iterator[None]:
        thread, began = self._thread, time.monotonic()
        thread.connection, thread.locks = connection, frozenset()
        try:
            yield
        finally:
            thread.connection = None
            # A process that is only slow would be taken for frozen on every try.
            if connection.closed and time.monotonic() - began > thread.silent_seconds:
                thread.silent_seconds *= 2

    def _begin(self, connection: Connection, begin: str) -> None:
        limit = f"SET LOCAL idle_in_transaction_session_timeout = '{self._thread.silent_seconds}s'"
        connection.execute(f"{begin}; {limit}".encode(), prepare=False)

    def _receipt(self, number: int, kept: str) -> str:
        # Without parameters, so that it can share a round trip with BEGIN.
        return (
            f"INSERT INTO receipts VALUES ('{self._session.me}', {number}, {_NOW}) "
            f"ON CONFLICT (writer) DO UPDATE SET number = {kept}.number, at = excluded.at"
        )

    def _was_committed(self) -> bool:
        """Writing to the receipt waits for the transaction to end, if the server still has it."""
        try:
            (number,) = self.one(f"{self._receipt(0, 'receipts')} RETURNING number")
        except psycopg.Error as error:
            raise OutcomeUnknown(
                f"The store {self.place} went away during a write, which it may or may not have "
                f"kept: {reason_for(error)}."
            ) from error
        return bool(number == self._transactions)

    @contextmanager
    def _as_store_errors(self) -> Iterator[None]:
        try:
            yield
        except PoolTimeout as error:
            raise unusable(self.place, "the server takes no connection") from error
        except psycopg.Error as error:
            raise unusable(self.place, reason_for(error)) from error
