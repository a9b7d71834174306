import sqlite3
from collections.abc import Iterable

BATCH_SIZE = 500
INSERT = "INSERT INTO readings (meter_id, taken_at, watt_hours) VALUES (?, ?, ?)"


def import_readings(conn: sqlite3.Connection, records: Iterable[dict]) -> int:
    """Store the records in one transaction and return how many were stored."""
    stored = 0
    batch = []
    with conn:
        for record in records:
            batch.append((record["meter_id"], record["taken_at"], record["watt_hours"]))
            if len(batch) >= BATCH_SIZE:
                conn.executemany(INSERT, batch)
                stored += len(batch)
                batch = []
    return stored
