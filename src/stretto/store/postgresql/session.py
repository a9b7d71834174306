"""The connection that lasts as long as the store is open, and so shows that its process lives."""

import secrets
import struct
from collections.abc import Callable
from contextlib import suppress
from typing import Any

import psycopg

from stretto.store.postgresql.connections import Connection, Connector
from stretto.store.postgresql.retries import Undone

ADVISORY_LOCKS = (
    "pg_locks WHERE locktype = 'advisory' "
    "AND database = (SELECT oid FROM pg_database WHERE datname = current_database())"
)


class Session:
    """An owner holds an advisory lock on its own name, which PostgreSQL drops when it has gone."""

    def __init__(self, connector: Connector, one: Callable[..., Any]) -> None:
        """`one` is the database's, which any thread may call."""
        self.me = secrets.token_hex(8)
        self._connector, self._one = connector, one
        self._connection = connector.connect()
        self._is_owner = self._holds_lock = False

    def connection(self) -> Connection:
        """One that was lost is made again, and so is its lock."""
        if self._connection.closed:
            self._connection, self._holds_lock = self._connector.connect(), False
        if self._is_owner and not self._holds_lock:
            # Shared, because the server may not have noticed the end of the lost connection.
            take = "SELECT pg_advisory_lock_shared($1::int, $2::int)"
            self._connection.execute(take, struct.unpack(">ii", bytes.fromhex(self.me)))
            self._holds_lock = True
        return self._connection

    def enrol(self) -> None:
        self._is_owner = True
        try:
            self.connection().execute("SELECT 1")
        except psycopg.OperationalError as error:
            raise Undone from error

    def is_alive(self, owner: str) -> bool:
        held = f"SELECT 1 FROM {ADVISORY_LOCKS} AND objsubid = 2 AND classid = ? AND objid = ?"
        return self._one(held, *struct.unpack(">II", bytes.fromhex(owner))) is not None

    def leave(self) -> None:
        # Closing would drop the lock too, but only a moment after it has returned.
        with suppress(psycopg.Error):
            self._connection.execute("SELECT pg_advisory_unlock_all()")
        self._connection.close()
