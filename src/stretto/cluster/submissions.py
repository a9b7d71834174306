"""The SQL of runs that are handed to a fleet.

The store is the truth about such a run, and Temporal only decides when a worker looks at it. So
telling Temporal twice does no harm, and `untold` finds whatever it has yet to be told.
"""

import secrets
import time
from dataclasses import dataclass

from pydantic import TypeAdapter

from stretto.core import Status
from stretto.core.journal import RunEnded, RunStarted
from stretto.store.database import Row
from stretto.store.records import FleetAttempt, Lease, NewRun
from stretto.store.runs import UNENDED, RunningAlready, event_in
from stretto.store.store import Store

IDS_PER_QUERY = 500

# No count of open questions equals it, so a run that is marked with it is always untold.
_JUST_SUBMITTED = -1
_LAST_EVENT = "SELECT body, value FROM events WHERE run = ? ORDER BY position DESC LIMIT 1"
_STILL_OPEN = "(SELECT count(*) FROM questions WHERE run = runs.number AND state = 'open')"


@dataclass(frozen=True, kw_only=True)
class Submission:
    """What a worker needs to know of a run, besides its input."""

    team: str
    namespace: str
    queue: str
    priority: int | None = None
    accept_changes: bool = False


@dataclass(frozen=True)
class SubmittedRun:
    """Where a submitted run stands."""

    run_id: str
    submission: Submission
    status: Status
    sequence: int
    """That of the latest attempt to take it."""
    revision: int
    deaths: int
    """How many attempts in a row have ended with the loss of their worker."""
    awaited: int
    """How many questions it parked on."""
    deadline: float | None
    """The first of theirs."""
    is_due: bool
    """Whether a worker has something to do for it."""


_SUBMISSION = TypeAdapter(Submission)


class Submissions:
    def __init__(self, store: Store) -> None:
        self._db, self._runs = store.db, store.run_table

    def identity(self) -> str:
        """Tells this store from the others that share a namespace."""
        insert = "INSERT INTO store_identity VALUES (1, ?) ON CONFLICT DO NOTHING"
        self._db.execute(insert, secrets.token_hex(6))
        return str(self._db.one("SELECT id FROM store_identity")["id"])

    def submit(self, run: NewRun, submission: Submission, retry: bool) -> SubmittedRun | None:
        """Create the run, or have it resumed. None if it has ended, and is left so."""
        with self._runs.creating() as find_or_create:
            row = find_or_create(run)
            if row["status"] == Status.OK or not (retry or row["status"] in UNENDED):
                return None
            if row["queue"] is None and self._runs.is_owned(row):
                raise RunningAlready(
                    f"Run {run.id} is running already, outside the fleet. Wait for it, or stop "
                    f"it: stretto cancel {run.id}"
                )
            if row["status"] not in UNENDED:
                # Only this reopens a run, so an attempt that comes after its end repeats nothing.
                lease = Lease(run.id, row["number"], row["fence"])
                started = RunStarted(dry_run=run.spec.dry_run)
                self._runs.append({lease: [started]})
                self._db.execute("UPDATE runs SET deaths = 0 WHERE id = ?", run.id)
            self._runs.respecify(run.id, run.spec)
            self._db.execute(
                "UPDATE runs SET queue = ?, submission = ?, "
                "awaited = ?, revision = revision + 1 WHERE id = ?",
                *(submission.queue, _stored(submission), _JUST_SUBMITTED, run.id),
            )
            return self.find(run.id)

    def find(self, run_id: str) -> SubmittedRun | None:
        """None if no fleet has the run, or there is none."""
        row = self._db.one("SELECT * FROM runs WHERE id = ? AND queue IS NOT NULL", run_id)
        return self._submitted(row) if row else None

    def settle(self, run_id: str, queue: str) -> SubmittedRun | None:
        """Like `find`, and notes what the run's workflow is about to sleep on."""
        with self._db.transaction():
            self._db.find_run(run_id, lock=True)
            # A run that has moved to another queue may be unknown to Temporal there.
            if (submitted := self.find(run_id)) and submitted.submission.queue == queue:
                self._db.execute(
                    "UPDATE runs SET awaited = ?, revision = revision + 1 WHERE id = ?",
                    *(submitted.awaited or None, run_id),
                )
            return submitted

    def untold(self, queue: str) -> list[SubmittedRun]:
        """The runs that were submitted, answered or cancelled, perhaps unknown to Temporal."""
        changed = f"awaited IS NOT NULL AND awaited != {_STILL_OPEN}"
        return self._where(f"queue = ? AND {changed}", queue)

    def told(self, submitted: SubmittedRun) -> None:
        self._db.execute(
            "UPDATE runs SET awaited = NULL WHERE id = ? AND revision = ?",
            *(submitted.run_id, submitted.revision),
        )

    def unended(self, queue: str) -> list[SubmittedRun]:
        return self._where("queue = ? AND shadow_of IS NULL AND status IN (?, ?)", queue, *UNENDED)

    def at_rest(self, run_ids: list[str]) -> set[str]:
        """Those that have ended, are gone, or need an answer to go on."""
        busy: set[str] = set()
        for start in range(0, len(run_ids), IDS_PER_QUERY):
            ids = run_ids[start : start + IDS_PER_QUERY]
            rows = self._db.execute(
                f"SELECT id, status FROM runs WHERE id IN ({', '.join('?' * len(ids))})", *ids
            )
            for row in rows.fetchall():
                submitted = self.find(row["id"]) if row["status"] == Status.WAITING else None
                if row["status"] == Status.RUNNING or (submitted and submitted.is_due):
                    busy.add(row["id"])
        return set(run_ids) - busy

    def count_deaths(self, run_id: str, attempt: FleetAttempt, deaths: int) -> None:
        """Before the attempt claims the run. A stale one changes nothing."""
        self._db.execute(
            "UPDATE runs SET deaths = ? WHERE id = ? "
            "AND (attempt_sequence, attempt_number) < (?, ?)",
            *(deaths, run_id, attempt.sequence, attempt.number),
        )

    def _where(self, condition: str, *parameters: object) -> list[SubmittedRun]:
        rows = self._db.execute(f"SELECT * FROM runs WHERE {condition}", *parameters).fetchall()
        return [self._submitted(row) for row in sorted(rows, key=lambda row: row["number"])]

    def _submitted(self, row: Row) -> SubmittedRun:
        status, awaited, deadline = Status(row["status"]), 0, None
        is_due = status is Status.RUNNING
        if status is Status.WAITING:
            end = event_in(self._db.one(_LAST_EVENT, row["number"])["body"])
            awaited = len(end.questions) if isinstance(end, RunEnded) else 0
            asked = self._db.one(
                "SELECT count(*) AS still_open, min(deadline) AS deadline FROM questions "
                "WHERE run = ? AND state = 'open'",
                row["number"],
            )
            deadline = asked["deadline"]
            is_late = deadline is not None and deadline <= time.time()
            is_due = is_late or not 0 < awaited == asked["still_open"]
        return SubmittedRun(
            run_id=row["id"],
            submission=_SUBMISSION.validate_json(row["submission"]),
            status=status,
            sequence=row["attempt_sequence"],
            revision=row["revision"],
            deaths=row["deaths"],
            awaited=awaited,
            deadline=deadline,
            is_due=is_due,
        )


def _stored(submission: Submission) -> str:
    return _SUBMISSION.dump_json(submission).decode()
