"""How connections to PostgreSQL are made."""

import logging
from typing import Any

import psycopg
from psycopg.conninfo import conninfo_to_dict
from psycopg_pool import ConnectionPool

from stretto.core import UsageError
from stretto.store.postgresql.dialect import ADAPTERS, named_rows

Connection = psycopg.Connection[Any]

POOL_SIZE = 4
SILENT_SECONDS = 3
"""How long a client may keep a transaction waiting, before it is taken for frozen."""

# So that either side notices, in about ten seconds, that the other's machine has gone.
_DEFAULTS = {
    "connect_timeout": 5,
    "keepalives_idle": 4,
    "keepalives_interval": 2,
    "keepalives_count": 3,
    "tcp_user_timeout": 10_000,
}
_SETTINGS = f"""
    SET tcp_keepalives_idle = 4; SET tcp_keepalives_interval = 2; SET tcp_keepalives_count = 3;
    SET tcp_user_timeout = '10s'; SET idle_session_timeout = 0;
    SET idle_in_transaction_session_timeout = '{SILENT_SECONDS}s';
    SET default_transaction_isolation = 'read committed'; SET extra_float_digits = 3; SET jit = off
""".encode()

# The pool warns of each connection that it replaces. A failure that lasts is a `StoreError`.
logging.getLogger("psycopg").addHandler(logging.NullHandler())


class Connector:
    def __init__(self, url: str) -> None:
        try:
            given = conninfo_to_dict(url)
        except (psycopg.Error, ValueError):  # Its message may quote the password.
            raise UsageError(
                "The store's URL cannot be read. Check the names of its options, and write %25 "
                "for % and %20 for a space."
            ) from None
        if not given.keys() & {"host", "hostaddr", "service"}:
            raise UsageError(
                "The store's URL names no host. Write postgresql://USER@HOST:PORT/DATABASE"
            )
        self._options: dict[str, Any] = {
            **_DEFAULTS,
            **given,
            "application_name": "stretto",
            "client_encoding": "UTF8",
            "autocommit": True,
            "context": ADAPTERS,
            "row_factory": named_rows,
            "cursor_factory": psycopg.RawCursor,
        }

    def connect(self) -> Connection:
        connection: Connection = psycopg.connect(**self._options)
        try:
            connection.execute(_SETTINGS)
        except BaseException:
            connection.close()
            raise
        return connection

    def pool(self) -> ConnectionPool[Connection]:
        # Its own reconnection backs off for minutes. Whoever next needs a connection tries again.
        return ConnectionPool(
            kwargs=self._options,
            configure=_configure,
            min_size=1,
            max_size=POOL_SIZE,
            timeout=1,
            reconnect_timeout=0,
            num_workers=1,
            open=True,
        )


def _configure(connection: Connection) -> None:
    connection.execute(_SETTINGS + b"; SET lock_timeout = '2s'")


def reason_for(error: BaseException) -> str:
    """Only the first line, because the details may quote stored values."""
    return " ".join(str(error).partition("\n")[0].split()).rstrip(".")
