"""Adds events to the journals of runs, and keeps each run's row in step with them."""

from collections.abc import Callable

from stretto.core import Status, Usage
from stretto.core.events import Event, RunEnded, RunStarted, StepEnded
from stretto.core.values import to_json
from stretto.store.counters import Increase, add_to_counters
from stretto.store.database import Database
from stretto.store.event_rows import body_of, checksum_of
from stretto.store.questions import withdraw_all_but, withdraw_asked_by
from stretto.store.records import Lease, Writes
from stretto.store.tally import Tally

_INSERT = "INSERT INTO events (position, run, body, value) VALUES (?, ?, ?, ?)"
# Naming the status here, even unchanged, would rewrite its indexes in every commit.
_ADVANCE = "UPDATE runs SET updated = ?, checksum = checksum + ? WHERE number = ? AND fence = ?"


def append(db: Database, writes: Writes, tally_of: Callable[[Lease], Tally]) -> None:
    """Call it in a transaction. It raises `StoreError` if any of the leases has been lost."""
    rows: list[tuple[int, str, str | None]] = []
    advances, increase = [], Increase()
    for lease, events in writes.items():
        if db.is_server:  # The run is locked before any row that belongs to it.
            db.require_owner(lease)
        tally_of(lease).count(events, increase)
        checksum = 0
        for event in events:
            body, packed = body_of(event), event.value and db.pack(event.value)
            rows.append((lease.number, body, packed))
            checksum += checksum_of(body, packed)
        advances.append((events[-1].at, checksum, lease.number, lease.fence))
        _apply(db, lease, events)
    if db.execute_many(_ADVANCE, advances) < len(writes):
        for lease in writes:
            db.require_owner(lease)
    positions = db.new_positions(len(rows))
    db.execute_many(_INSERT, [(at, *row) for at, row in zip(positions, rows, strict=True)])
    add_to_counters(db, increase)


def _apply(db: Database, lease: Lease, events: list[Event]) -> None:
    spent = []
    for event in events:
        if isinstance(event, StepEnded):
            if event.usage:
                spent.append(event.usage)
            if event.status is Status.CANCELLED:
                withdraw_asked_by(db, lease, event.key)
        elif isinstance(event, RunStarted):
            db.execute(
                "UPDATE runs SET status = ?1, problems = '[]' WHERE number = ?2 AND status != ?1",
                *(Status.RUNNING, lease.number),
            )
        elif isinstance(event, RunEnded):
            db.execute(
                "UPDATE runs SET status = ?, problems = ?, owner = NULL WHERE number = ?",
                *(event.status, to_json(event.problems), lease.number),
            )
            withdraw_all_but(db, lease, event.questions)
    if spent:
        _charge(db, lease, sum(spent, Usage()))


def _charge(db: Database, lease: Lease, spent: Usage) -> None:
    db.execute(
        "UPDATE runs SET calls = calls + ?, input_tokens = input_tokens + ?, "
        "output_tokens = output_tokens + ?, cost = cost + ?, reused_calls = reused_calls + ? "
        "WHERE number = ?",
        *(spent.calls, spent.input_tokens, spent.output_tokens, spent.cost, spent.reused_calls),
        lease.number,
    )
