"""The SQL of runs that are handed to a fleet.

The store is the truth about such a run, and Temporal only decides when a worker looks at it. So
telling Temporal twice does no harm, and `untold` finds whatever it has yet to be told.
"""

import secrets
import time
from dataclasses import dataclass, replace

from pydantic import TypeAdapter

from stretto.core import Budget, Status
from stretto.core.journal import RunEnded, RunStarted
from stretto.store.database import Database, Row
from stretto.store.records import FleetAttempt, Lease, NewRun
from stretto.store.runs import UNENDED, RunningAlready, Runs, event_in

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
    budget: Budget
    reuse: str | None = None
    dry_run: bool = False
    accept_changes: bool = False


@dataclass(frozen=True)
class Standing:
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
    def __init__(self, db: Database, runs: Runs) -> None:
        self._db, self._runs = db, runs

    def identity(self) -> str:
        """Tells this store from the others that share a namespace."""
        insert = "INSERT INTO store_identity VALUES (1, ?) ON CONFLICT DO NOTHING"
        self._db.execute(insert, secrets.token_hex(6))
        return str(self._db.one("SELECT id FROM store_identity")["id"])

    def submit(self, run: NewRun, submission: Submission) -> Standing | None:
        """Create the run, or have it resumed. None if it ended ok, which leaves nothing to do."""
        with self._runs.creating() as find_or_create:
            row = find_or_create(run)
            if row["status"] == Status.OK:
                return None
            if row["queue"] is None and self._runs.is_owned(row):
                raise RunningAlready(
                    f"Run {run.id} is running already, outside the fleet. Wait for it, or stop "
                    f"it: stretto cancel {run.id}"
                )
            if row["status"] not in UNENDED:
                # Only this reopens a run, so an attempt that comes after its end repeats nothing.
                lease = Lease(run.id, row["number"], row["fence"])
                started = RunStarted(dry_run=submission.dry_run)
                self._runs.append({lease: [started]})
                self._db.execute("UPDATE runs SET deaths = 0 WHERE id = ?", run.id)
            self._runs.respecify(run.id, replace(run.spec, budget=submission.budget))
            self._db.execute(
                "UPDATE runs SET queue = ?, submission = ?, launch = coalesce(?, launch), "
                "awaited = ?, revision = revision + 1 WHERE id = ?",
                *(submission.queue, _stored(submission), run.launch, _JUST_SUBMITTED, run.id),
            )
            return self.standing(run.id)

    def standing(self, run_id: str) -> Standing | None:
        """None if no fleet has the run, or there is none."""
        row = self._db.one("SELECT * FROM runs WHERE id = ? AND queue IS NOT NULL", run_id)
        return self._standing(row) if row else None

    def stored(self, run_id: str) -> NewRun:
        return self._runs.stored(run_id)

    def settle(self, run_id: str, queue: str) -> Standing | None:
        """Like `standing`, and notes what the run's workflow is about to sleep on."""
        with self._db.transaction():
            self._db.find_run(run_id, lock=True)
            # A run that has moved to another queue may be unknown to Temporal there.
            if (standing := self.standing(run_id)) and standing.submission.queue == queue:
                self._db.execute(
                    "UPDATE runs SET awaited = ?, revision = revision + 1 WHERE id = ?",
                    *(standing.awaited or None, run_id),
                )
            return standing

    def untold(self, queue: str) -> list[Standing]:
        """The runs that were submitted, answered or cancelled, perhaps unknown to Temporal."""
        changed = f"awaited IS NOT NULL AND awaited != {_STILL_OPEN}"
        return self._where(f"queue = ? AND {changed}", queue)

    def told(self, standing: Standing) -> None:
        self._db.execute(
            "UPDATE runs SET awaited = NULL WHERE id = ? AND revision = ?",
            *(standing.run_id, standing.revision),
        )

    def unended(self, queue: str) -> list[Standing]:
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
                standing = self.standing(row["id"]) if row["status"] == Status.WAITING else None
                if row["status"] == Status.RUNNING or (standing and standing.is_due):
                    busy.add(row["id"])
        return set(run_ids) - busy

    def end(self, run_id: str) -> RunEnded | None:
        """How the run ended or parked. None while it is running."""
        row = self._db.one(_LAST_EVENT, self._db.run(run_id)["number"])
        if not (row and isinstance(event := event_in(row["body"]), RunEnded)):
            return None
        return replace(event, value=row["value"] and self._db.unpack(row["value"]))

    def count_deaths(self, run_id: str, attempt: FleetAttempt, deaths: int) -> None:
        """Before the attempt claims the run. A stale one changes nothing."""
        self._db.execute(
            "UPDATE runs SET deaths = ? WHERE id = ? "
            "AND (attempt_sequence, attempt_number) < (?, ?)",
            *(deaths, run_id, attempt.sequence, attempt.number),
        )

    def _where(self, condition: str, *parameters: object) -> list[Standing]:
        rows = self._db.execute(f"SELECT * FROM runs WHERE {condition}", *parameters).fetchall()
        return [self._standing(row) for row in sorted(rows, key=lambda row: row["number"])]

    def _standing(self, row: Row) -> Standing:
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
        return Standing(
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
