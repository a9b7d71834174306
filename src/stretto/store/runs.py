"""The SQL of runs: who owns one, and its events."""

import json
import sqlite3
import time
from dataclasses import astuple, fields, replace

from pydantic import TypeAdapter

from stretto.core import Problem, RunRefused, Status, StoreError, Usage
from stretto.core.events import Event, RunEnded, RunStarted, StepEnded
from stretto.core.run import CANCELLED_ON_REQUEST, THE_RUN
from stretto.core.values import to_json
from stretto.store.database import Database
from stretto.store.event_rows import body_of, event_in, last_position
from stretto.store.owners import Owners
from stretto.store.questions import withdraw_unwanted
from stretto.store.records import Lease, NewRun, RunRecord, Writes
from stretto.store.search import index_run
from stretto.store.tally import Tally

UNFINISHED = "shadow_of IS NULL AND status IN ('running', 'waiting')"

_PROBLEMS = TypeAdapter(tuple[Problem, ...])


class RunningAlready(RunRefused):
    """The run has a live owner."""


class Runs:
    def __init__(self, db: Database) -> None:
        self._db = db
        self._held: dict[Lease, Tally] = {}
        self._owners = Owners(db.path and db.path.with_name(f"{db.path.name}-owners"))

    def close(self) -> None:
        self._owners.leave()

    def claim(self, run: NewRun) -> Lease | None:
        """Create the run or take it over. None if it ended ok, which leaves nothing to write."""
        self._owners.enrol()
        with self._db.transaction():
            row = self._db.one("SELECT * FROM runs WHERE id = ?", run.id) or self._create(run)
            if row["input_digest"] != run.input_digest:
                raise RunRefused(
                    f"Run {run.id} exists with another input. Choose a new id, or give the same "
                    "input to resume it."
                )
            if row["status"] == Status.OK:
                return None
            if self.is_owned(row):
                raise RunningAlready(
                    f"Run {run.id} is running already. Wait for it, or stop it: "
                    f"stretto cancel {run.id}"
                )
            lease = Lease(run.id, row["number"], row["fence"] + 1)
            self._db.execute(
                "UPDATE runs SET owner = ?, fence = ?, launch = coalesce(?, launch), "
                "cancel_requested = 0 WHERE number = ?",
                *(self._owners.me, lease.fence, run.launch, lease.number),
            )
        self._held[lease] = Tally(self._db, lease.number)
        return lease

    def release(self, lease: Lease) -> None:
        self._held.pop(lease, None)
        self._db.execute(
            "UPDATE runs SET owner = NULL WHERE number = ? AND fence = ? AND owner IS NOT NULL",
            *(lease.number, lease.fence),
        )

    def write(self, writes: Writes) -> None:
        """Commit the events of several runs, all or nothing."""
        with self._db.transaction():
            for lease, events in writes.items():
                self._append(lease, events)

    def cancel(self, run_id: str) -> bool:
        """End a run that is waiting or interrupted. False if its owner has been asked to."""
        with self._db.transaction():
            row = self._db.run(run_id)
            if self.is_owned(row):
                self._db.execute("UPDATE runs SET cancel_requested = 1 WHERE id = ?", run_id)
                return False
            if row["status"] in (Status.RUNNING, Status.WAITING):
                reason = Problem(THE_RUN, CANCELLED_ON_REQUEST, "cancelled")
                problems = (*_PROBLEMS.validate_json(row["problems"]), reason)
                ended = RunEnded(status=Status.CANCELLED, problems=problems)
                self._append(Lease(run_id, row["number"], row["fence"]), [ended])
            return True

    def asked_to_cancel(self) -> list[str]:
        """The ids of those that this process owns."""
        asked = "SELECT id FROM runs WHERE cancel_requested AND owner = ?"
        return [row["id"] for row in self._db.execute(asked, self._owners.me)]

    def events(self, run_id: str, after: int, values: bool) -> list[tuple[int, Event]]:
        rows = self._db.execute(
            "SELECT position, body, value FROM events WHERE run = ? AND position > ? "
            "ORDER BY position",
            *(self._db.run(run_id)["number"], after),
        ).fetchall()
        return [(row["position"], self._event(row, values)) for row in rows]

    def run(self, run_id: str) -> RunRecord:
        return self.record(self._db.run(run_id))

    def input(self, run_id: str) -> str:
        return self._db.unpack(self._db.run(run_id)["input"])

    def newest(self, limit: int, shadows: bool) -> list[RunRecord]:
        kind = "shadow_of IS NOT NULL" if shadows else "shadow_of IS NULL"
        rows = self._db.execute(
            f"SELECT * FROM runs WHERE {kind} ORDER BY number DESC LIMIT ?", limit
        )
        return [self.record(row) for row in rows.fetchall()]

    def is_owned(self, row: sqlite3.Row) -> bool:
        if row["owner"] == self._owners.me:
            return Lease(row["id"], row["number"], row["fence"]) in self._held
        return row["owner"] is not None and self._owners.is_alive(row["owner"])

    def status(self, row: sqlite3.Row) -> Status:
        status = Status(row["status"])
        return Status.INTERRUPTED if status is Status.RUNNING and not self.is_owned(row) else status

    def record(self, row: sqlite3.Row) -> RunRecord:
        return RunRecord(
            id=row["id"],
            flow=row["flow"],
            status=self.status(row),
            created=row["created"],
            updated=row["updated"],
            usage=Usage(*(row[field.name] for field in fields(Usage))),
            problems=_PROBLEMS.validate_json(row["problems"]),
            launch=row["launch"],
            shadow_of=row["shadow_of"],
            preview=row["preview"],
        )

    def _create(self, run: NewRun) -> sqlite3.Row:
        now, packed = time.time(), self._db.pack(run.input)
        row: sqlite3.Row = self._db.one(
            "INSERT INTO runs (id, flow, status, created, updated, input, input_digest, shadow_of) "
            "VALUES (?, ?, ?, ?, ?, ?, ?, ?) RETURNING *",
            *(run.id, run.flow, Status.RUNNING, now, now, packed, run.input_digest, run.shadow_of),
        )
        if not run.shadow_of:
            index_run(self._db, row["number"], run.id, run.flow, json.loads(run.input))
        return row

    def _append(self, lease: Lease, events: list[Event]) -> None:
        (self._held.get(lease) or Tally(self._db, lease.number)).count(events)
        self._update_run(lease, events)
        rows = [
            (position, lease.number, body_of(event), event.value and self._db.pack(event.value))
            for position, event in enumerate(events, last_position(self._db) + 1)
        ]
        insert = "INSERT INTO events (position, run, body, value) VALUES (?, ?, ?, ?)"
        self._db.connection.executemany(insert, rows)
        withdraw_unwanted(self._db, lease, events)

    def _update_run(self, lease: Lease, events: list[Event]) -> None:
        status, problems, spent = None, None, Usage()
        for event in events:
            match event:
                case StepEnded(usage=Usage() as usage):
                    spent += usage
                case RunStarted():
                    status, problems = Status.RUNNING, "[]"
                case RunEnded():
                    status, problems = event.status, to_json(event.problems)
        updated = self._db.execute(
            "UPDATE runs SET updated = ?, calls = calls + ?, input_tokens = input_tokens + ?, "
            "output_tokens = output_tokens + ?, cost = cost + ?, reused_calls = reused_calls + ?, "
            "owner = iif(?, NULL, owner) WHERE number = ? AND fence = ?",
            *(events[-1].at, *astuple(spent)),
            *(isinstance(events[-1], RunEnded), lease.number, lease.fence),
        )
        if not updated.rowcount:
            raise StoreError(f"Another process has taken over run {lease.run_id}.")
        # Apart, because merely naming the status would rewrite its indexes in every commit.
        if status:
            change = "UPDATE runs SET status = ?, problems = ? WHERE number = ?"
            self._db.execute(change, status, problems, lease.number)

    def _event(self, row: sqlite3.Row, with_value: bool) -> Event:
        event = event_in(row["body"])
        if with_value and row["value"] is not None:
            return replace(event, value=self._db.unpack(row["value"]))
        return event
