"""Brings a PostgreSQL database to this version's format."""

from stretto.core import StoreError
from stretto.store import migrate
from stretto.store.database import Missing
from stretto.store.postgresql import dialect
from stretto.store.postgresql.connections import Connection

_TABLES = """
    SELECT relname::text FROM pg_class JOIN pg_namespace ON pg_namespace.oid = relnamespace
    WHERE nspname = current_schema() AND relkind IN ('r', 'p')
"""


def prepare(connection: Connection, place: str, *, create: bool) -> None:
    found = _format(connection, place)
    if not found and not create:
        raise Missing(place)
    if not migrate.is_outdated(found, place):
        return
    with connection.transaction():
        connection.execute("SELECT pg_advisory_xact_lock($1::int, 0)", [migrate.APPLICATION_ID])
        old_format = _format(connection, place)  # Another process may have migrated meanwhile.
        if not migrate.is_outdated(old_format, place):
            return
        scripts, namesakes = migrate.scripts(), migrate.scripts("postgresql")
        for name in list(scripts)[old_format:]:
            connection.execute(dialect.migration(scripts[name] + namesakes.get(name, "")).encode())
        connection.execute("UPDATE stretto_format SET version = $1", [len(scripts)])


def _format(connection: Connection, place: str) -> int:
    """Only reads, so that a database that is not ours to change is refused untouched."""
    encoding = connection.info.parameter_status("server_encoding")
    if encoding != "UTF8":
        raise StoreError(
            f"The database {place} has the encoding {encoding}, and a store needs UTF8. "
            "Make one: createdb --encoding UTF8 --template template0 NAME"
        )
    tables = {name for (name,) in connection.execute(_TABLES)}
    if "stretto_format" in tables:
        return int(connection.execute("SELECT version FROM stretto_format").fetchall()[0][0])
    if tables:
        raise StoreError(f"{place} is another program's database. Name an empty one as the store.")
    return 0
