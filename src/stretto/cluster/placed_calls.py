"""The SQL of placed agents' model calls. The queue carries only a call's ticket."""

import secrets
from collections.abc import Sequence
from dataclasses import dataclass

from stretto.core import Status
from stretto.store.database import Database
from stretto.store.records import Lease

TICKETS_IN_A_QUERY = 500

_OWNED = "run IN (SELECT number FROM runs WHERE number = ? AND fence = ?)"


@dataclass(frozen=True)
class CallState:
    attempt: int
    is_working: bool
    """Else it waits for a worker, or for that worker's model."""
    is_done: bool
    is_wanted: bool
    """False once its run has ended."""


class PlacedCalls:
    def __init__(self, db: Database) -> None:
        self._db = db

    def order(self, lease: Lease, step: str, request: str) -> str:
        """The ticket of this step's call, which an earlier owner of the run may have ordered."""
        with self._db.fenced(lease):
            known = "SELECT ticket FROM placed_calls WHERE run = ? AND step = ?"
            if row := self._db.one(known, lease.number, step):
                return str(row["ticket"])
            ticket = secrets.token_hex(16)
            self._db.execute(
                "INSERT INTO placed_calls (ticket, run, step, errand) VALUES (?, ?, ?, ?)",
                *(ticket, lease.number, step, request),
            )
            return ticket

    def withdraw(self, lease: Lease, step: str) -> None:
        delete = f"DELETE FROM placed_calls WHERE step = ? AND {_OWNED}"
        self._change(delete, step, lease.number, lease.fence)

    def clear(self, lease: Lease) -> None:
        self._change(f"DELETE FROM placed_calls WHERE {_OWNED}", lease.number, lease.fence)

    def accept(self, ticket: str, attempt: int) -> str | None:
        """The request. None if it is withdrawn or done, or if a later attempt has it."""
        with self._db.transaction():
            row = self._db.one(
                "UPDATE placed_calls SET attempt = ?, working = 0 "
                "WHERE ticket = ? AND attempt < ? AND outcome IS NULL RETURNING errand",
                *(attempt, ticket, attempt),
            )
        return row["errand"] if row else None

    def mark(self, ticket: str, attempt: int, is_working: bool) -> None:
        mark = "UPDATE placed_calls SET working = ? WHERE ticket = ? AND attempt = ?"
        self._change(mark, int(is_working), ticket, attempt)

    def finish(self, ticket: str, outcome: str) -> None:
        """The first outcome stands, whichever attempt has paid for it."""
        self._change(
            "UPDATE placed_calls SET outcome = ?, errand = '' WHERE ticket = ? AND outcome IS NULL",
            *(outcome, ticket),
        )

    def drop(self, ticket: str, attempt: int) -> None:
        """If its run goes on after all, it orders the call again."""
        drop = "DELETE FROM placed_calls WHERE ticket = ? AND attempt = ? AND outcome IS NULL"
        self._change(drop, ticket, attempt)

    def outcome(self, ticket: str) -> str | None:
        row = self._db.one("SELECT outcome FROM placed_calls WHERE ticket = ?", ticket)
        return row["outcome"] if row else None

    def states(self, tickets: Sequence[str]) -> dict[str, CallState]:
        """Without those that are withdrawn."""
        found = {}
        for start in range(0, len(tickets), TICKETS_IN_A_QUERY):
            some = tickets[start : start + TICKETS_IN_A_QUERY]
            rows = self._db.execute(
                "SELECT ticket, placed_calls.attempt, working, outcome IS NOT NULL, status "
                "FROM placed_calls JOIN runs ON runs.number = placed_calls.run "
                f"WHERE ticket IN ({', '.join('?' * len(some))})",
                *some,
            )
            for ticket, attempt, working, done, status in rows.fetchall():
                is_wanted = status == Status.RUNNING
                found[ticket] = CallState(attempt, bool(working), bool(done), is_wanted)
        return found

    def _change(self, sql: str, *parameters: object) -> None:
        with self._db.transaction():
            self._db.execute(sql, *parameters)
