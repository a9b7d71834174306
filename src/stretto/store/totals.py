"""Sums over every run, by team and status.

Only the first reading, and the first after a prune, goes through all the runs. Any other reads
those that are running or have changed.
"""

import sqlite3
from collections import defaultdict
from operator import add, sub
from typing import NamedTuple

from stretto.core import Status
from stretto.store.database import Database
from stretto.store.runs import Runs

Group = tuple[str, Status]


class Total(NamedTuple):
    """In whole numbers, so that taking a run out leaves no rounding error behind."""

    runs: int = 0
    microseconds: int = 0
    calls: int = 0
    reused_calls: int = 0
    input_tokens: int = 0
    output_tokens: int = 0
    nanodollars: int = 0
    unpriced_runs: int = 0

    def plus(self, other: "Total") -> "Total":
        return Total(*map(add, self, other))

    def minus(self, other: "Total") -> "Total":
        return Total(*map(sub, self, other))


_COLUMNS = (
    "number, id, owner, fence, shadow_of, flow, status, seconds, calls, reused_calls, "
    "input_tokens, output_tokens, cost"
)


class Totals:
    def __init__(self, db: Database, runs: Runs) -> None:
        self._db, self._runs = db, runs
        self._forget()

    def read(self) -> dict[Group, Total]:
        """Without shadows. The team that was seen first comes first."""
        db = self._db
        with db.snapshot():
            if self._counted:
                self._catch_up()
            if len(self._counted) != db.one("SELECT count(*) FROM runs")[0]:
                self._forget()
                self._count("SELECT {} FROM runs ORDER BY number")
            self._position = db.one("SELECT coalesce(max(position), 0) FROM events")[0]
        return dict(self._sums)

    def _forget(self) -> None:
        self._counted: dict[int, tuple[Group, Total] | None] = {}
        """What each run adds, by its number."""
        self._sums: defaultdict[Group, Total] = defaultdict(Total)
        self._position = self._newest = 0

    def _catch_up(self) -> None:
        self._count("SELECT {} FROM runs WHERE number > ? ORDER BY number", self._newest)
        changed = "SELECT {} FROM runs WHERE number IN (SELECT run FROM events WHERE position > ?)"
        self._count(changed, self._position)
        # A process that dies writes no event.
        self._count("SELECT {} FROM runs WHERE shadow_of IS NULL AND status = ?", Status.RUNNING)

    def _count(self, sql: str, *parameters: object) -> None:
        for row in self._db.execute(sql.format(_COLUMNS), *parameters):
            if before := self._counted.get(row["number"]):
                group, total = before
                self._sums[group] = self._sums[group].minus(total)
            if now := self._share(row):
                group, total = now
                self._sums[group] = self._sums[group].plus(total)
            self._counted[row["number"]] = now
            self._newest = max(self._newest, row["number"])

    def _share(self, row: sqlite3.Row) -> tuple[Group, Total] | None:
        if row["shadow_of"]:
            return None
        status = Status(row["status"])
        if status is Status.RUNNING and not self._runs.is_owned(row):
            status = Status.INTERRUPTED
        return (row["flow"], status), Total(
            runs=1,
            microseconds=round(row["seconds"] * 1e6),
            calls=row["calls"],
            reused_calls=row["reused_calls"],
            input_tokens=row["input_tokens"],
            output_tokens=row["output_tokens"],
            nanodollars=round((row["cost"] or 0) * 1e9),
            unpriced_runs=row["cost"] is None,
        )
