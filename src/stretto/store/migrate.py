"""Brings a database to this version's format, by the numbered files in `migrations`."""

import sqlite3
from collections.abc import Iterator
from importlib.resources import files

from stretto.core import StoreError

APPLICATION_ID = int.from_bytes(b"STRT")


def migrations() -> list[str]:
    """The scripts in order. A store's format version is how many of them it has had."""
    folder = files("stretto.store") / "migrations"
    return [file.read_text("utf-8") for file in sorted(folder.iterdir(), key=lambda f: f.name)]


def needs_migrating(db: sqlite3.Connection, place: str) -> bool:
    """Only reads, so that a file that is not ours to change is refused untouched."""
    application, version, tables = db.execute(
        "SELECT application_id, user_version, (SELECT count(*) FROM sqlite_master) "
        "FROM pragma_application_id, pragma_user_version"
    ).fetchone()
    if application != APPLICATION_ID and (application or tables):
        raise StoreError(f"{place} is another program's database. Name another file as the store.")
    latest = len(migrations())
    if version > latest:
        raise StoreError(
            f"The store {place} has format {version}, and this Stretto reads up to format "
            f"{latest}. Upgrade Stretto, or name another store."
        )
    return bool(version < latest)


def migrate(db: sqlite3.Connection) -> int:
    """Gives the format that it had.

    Call inside a write transaction: another process may have migrated while we waited.
    """
    (version,) = db.execute("PRAGMA user_version").fetchone()
    for number, script in enumerate(migrations()[version:], version + 1):
        for statement in _statements(script):
            db.execute(statement)
        db.execute(f"PRAGMA user_version = {number}")
    db.execute(f"PRAGMA application_id = {APPLICATION_ID}")
    return int(version)


def _statements(script: str) -> Iterator[str]:
    # executescript would commit the transaction that makes a migration all or nothing.
    statement = ""
    for line in script.splitlines(keepends=True):
        statement += line
        if sqlite3.complete_statement(statement):
            yield statement
            statement = ""
