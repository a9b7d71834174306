"""The SQL of runs: who owns one, and its events."""

import json
import time
from dataclasses import astuple, fields, replace

from pydantic import TypeAdapter

from stretto.core import Problem, RunRefused, Status, Usage
from stretto.core.events import Event, RunEnded, RunStarted, StepEnded
from stretto.core.run import CANCELLED_ON_REQUEST, THE_RUN
from stretto.core.values import to_json
from stretto.store.counters import Increase, add_to_counters
from stretto.store.database import Database, Row, taken_over
from stretto.store.event_rows import body_of, event_in
from stretto.store.questions import withdraw_unwanted
from stretto.store.records import Attempt, Lease, NewRun, RunRecord, Superseded, Writes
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
        self._unreleased: set[Lease] = set()
        self._owners = db.owners

    def claim(self, run: NewRun) -> Lease | None:
        """Create the run or take it over. None if it ended ok, which leaves nothing to write."""
        self._owners.enrol()
        lease = None
        try:
            with self._db.transaction():
                row = self.find_or_create(run)
                if row["status"] == Status.OK:
                    return None
                lease = self._take(run, row)
                # Before the commit, or a reader on another thread could find the run ownerless.
                self._held[lease] = Tally(self._db, lease.number)
        except BaseException:
            if lease:
                self._held.pop(lease, None)
            raise
        return lease

    def find_or_create(self, run: NewRun) -> Row:
        """Call it in a transaction, which then has the run locked."""
        self._db.lock("run", run.id)
        row: Row = self._db.find_run(run.id, lock=True) or self._create(run)
        if row["input_digest"] != run.input_digest:
            raise RunRefused(
                f"Run {run.id} exists with another input. Choose a new id, or give the same "
                "input to resume it."
            )
        return row

    def release(self, lease: Lease) -> None:
        self._held.pop(lease, None)
        self._unreleased.add(lease)
        self._finish_releases()

    def _finish_releases(self) -> None:
        """Others take a run for ours until the store is told, which an outage may have put off."""
        for lease in list(self._unreleased):
            self._db.execute(
                "UPDATE runs SET owner = NULL WHERE number = ? AND fence = ? AND owner IS NOT NULL",
                *(lease.number, lease.fence),
            )
            self._unreleased.remove(lease)

    def write(self, writes: Writes) -> None:
        """Commit the events of several runs, all or nothing."""
        with self._db.transaction():
            increases = [self._append(lease, events) for lease, events in writes.items()]
            add_to_counters(self._db, increases)

    def cancel(self, run_id: str) -> bool:
        """End a run that is waiting or interrupted. False if its owner has been asked to."""
        with self._db.transaction():
            row = self._db.run(run_id, lock=True)
            if self.is_owned(row):
                self._db.execute("UPDATE runs SET cancel_requested = 1 WHERE id = ?", run_id)
                return False
            if row["status"] in (Status.RUNNING, Status.WAITING):
                reason = Problem(THE_RUN, CANCELLED_ON_REQUEST, "cancelled")
                problems = (*_PROBLEMS.validate_json(row["problems"]), reason)
                ended = RunEnded(status=Status.CANCELLED, problems=problems)
                # An owner that has only lost its connection must not write after the end.
                lease = Lease(run_id, row["number"], row["fence"] + 1)
                self._db.execute("UPDATE runs SET fence = ? WHERE id = ?", lease.fence, run_id)
                add_to_counters(self._db, [self._append(lease, [ended])])
            return True

    def asked_to_cancel(self) -> list[str]:
        """The ids of those that this process owns."""
        self._finish_releases()
        asked = "SELECT id FROM runs WHERE cancel_requested = 1 AND owner = ?"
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

    def is_owned(self, row: Row) -> bool:
        if row["owner"] == self._owners.me:
            return Lease(row["id"], row["number"], row["fence"]) in self._held
        return row["owner"] is not None and self._owners.is_alive(row["owner"])

    def status(self, row: Row) -> Status:
        status = Status(row["status"])
        # A fleet's run that has no owner is waiting for a worker.
        if status is Status.RUNNING and row["queue"] is None and not self.is_owned(row):
            return Status.INTERRUPTED
        return status

    def record(self, row: Row) -> RunRecord:
        is_with_a_fleet = row["status"] == Status.RUNNING and row["queue"] is not None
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
            is_queued=is_with_a_fleet and not self.is_owned(row),
        )

    def _take(self, run: NewRun, row: Row) -> Lease:
        latest = Attempt(row["attempt_sequence"], row["attempt_number"])
        if run.attempt and run.attempt <= latest:
            raise Superseded(f"A later attempt has taken over run {run.id}.")
        if not run.attempt and self.is_owned(row):
            raise RunningAlready(
                f"Run {run.id} is running already. Wait for it, or stop it: stretto cancel {run.id}"
            )
        lease = Lease(run.id, row["number"], row["fence"] + 1)
        self._db.execute(
            "UPDATE runs SET owner = ?, fence = ?, launch = coalesce(?, launch), "
            "attempt_sequence = ?, attempt_number = ?, cancel_requested = 0 WHERE number = ?",
            *(self._owners.me, lease.fence, run.launch),
            *(*astuple(run.attempt or latest), lease.number),
        )
        return lease

    def _create(self, run: NewRun) -> Row:
        now, packed = time.time(), self._db.pack(run.input)
        row: Row = self._db.one(
            "INSERT INTO runs (id, flow, status, created, updated, input, input_digest, shadow_of) "
            "VALUES (?, ?, ?, ?, ?, ?, ?, ?) RETURNING *",
            *(run.id, run.flow, Status.RUNNING, now, now, packed, run.input_digest, run.shadow_of),
        )
        if not run.shadow_of:
            index_run(self._db, row["number"], run.id, run.flow, json.loads(run.input))
        return row

    def _append(self, lease: Lease, events: list[Event]) -> Increase:
        if self._db.is_server:  # The run is locked before any row that belongs to it.
            self._db.require_owner(lease)
        increase = (self._held.get(lease) or Tally(self._db, lease.number)).count(events)
        self._update_run(lease, events)
        values = [event.value and self._db.pack(event.value) for event in events]
        positions = self._db.new_positions(len(events))
        rows = [
            (position, lease.number, body_of(event), value)
            for position, event, value in zip(positions, events, values, strict=True)
        ]
        insert = "INSERT INTO events (position, run, body, value) VALUES (?, ?, ?, ?)"
        self._db.execute_many(insert, rows)
        withdraw_unwanted(self._db, lease, events)
        return increase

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
            "owner = CASE WHEN ? = 0 THEN owner END WHERE number = ? AND fence = ?",
            *(events[-1].at, *astuple(spent)),
            *(isinstance(events[-1], RunEnded), lease.number, lease.fence),
        )
        if not updated.rowcount:
            raise taken_over(lease)
        # Apart, because merely naming the status would rewrite its indexes in every commit.
        if status:
            change = "UPDATE runs SET status = ?, problems = ? WHERE number = ?"
            self._db.execute(change, status, problems, lease.number)

    def _event(self, row: Row, with_value: bool) -> Event:
        event = event_in(row["body"])
        if with_value and row["value"] is not None:
            return replace(event, value=self._db.unpack(row["value"]))
        return event
