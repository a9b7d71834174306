"""The store's SQL. Every call blocks, and all of them come from one thread."""

import sqlite3
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import astuple, fields, replace
from pathlib import Path
from typing import Annotated, Any

from filelock import FileLock
from pydantic import Field, TypeAdapter

from stretto.core import Problem, RunRefused, Status, StoreError, Usage, UsageError
from stretto.core.events import Event, RunEnded, RunStarted, StepEnded
from stretto.core.values import to_json
from stretto.store.contents import pack, unpack
from stretto.store.migrate import migrate, needs_migrating
from stretto.store.owners import Owners
from stretto.store.records import Lease, NewRun, RunRecord, Writes

IN_MEMORY = ":memory:"
BUSY_SECONDS = 30

_EVENT: TypeAdapter[Event] = TypeAdapter(Annotated[Event, Field(discriminator="type")])
_PROBLEMS = TypeAdapter(tuple[Problem, ...])


class SQLite:
    def __init__(self, place: str) -> None:
        self._place = place
        self._held: set[Lease] = set()
        if place == IN_MEMORY:
            self._owners = Owners(None)
        else:
            path = Path(place).resolve()
            path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
            if not path.exists():
                path.touch(mode=0o600)  # SQLite gives its side files the same mode.
            self._owners = Owners(path.with_name(f"{path.name}-owners"))
        self._db = sqlite3.connect(place, timeout=BUSY_SECONDS, isolation_level=None)
        self._db.row_factory = sqlite3.Row
        try:
            self._prepare()
        except BaseException:
            self._db.close()
            raise

    def _prepare(self) -> None:
        outdated = needs_migrating(self._db, self._place)
        self._db.execute("PRAGMA synchronous = FULL")
        if not outdated:
            return
        if self._place != IN_MEMORY:
            # Switching to WAL fails at once, not after the busy timeout, if two processes try it.
            with FileLock(f"{self._place}-setup", timeout=BUSY_SECONDS):
                self._db.execute("PRAGMA journal_mode = WAL")
        with self._transaction():
            migrate(self._db)

    def close(self) -> None:
        self._owners.leave()
        self._db.close()

    def claim(self, run: NewRun) -> Lease | None:
        """Create the run or take it over. None if it ended ok, which leaves nothing to write."""
        self._owners.enrol()
        with self._transaction():
            row = self._find(run.id) or self._create(run)
            if row["input_digest"] != run.input_digest:
                raise RunRefused(
                    f"Run {run.id} exists with another input. Choose a new id, or give the same "
                    "input to resume it."
                )
            if row["status"] == Status.OK:
                return None
            if self._is_owned(row):
                raise RunRefused(
                    f"Run {run.id} is running already. Wait for it, or stop its process first."
                )
            lease = Lease(run.id, row["number"], row["fence"] + 1)
            self._db.execute(
                "UPDATE runs SET owner = ?, fence = ?, launch = coalesce(?, launch) "
                "WHERE number = ?",
                (self._owners.me, lease.fence, run.launch, lease.number),
            )
        self._held.add(lease)
        return lease

    def release(self, lease: Lease) -> None:
        self._held.discard(lease)
        self._db.execute(
            "UPDATE runs SET owner = NULL WHERE number = ? AND fence = ? AND owner IS NOT NULL",
            (lease.number, lease.fence),
        )

    def write(self, writes: Writes) -> None:
        """Commit the events of several runs, all or nothing."""
        with self._transaction():
            for lease, events in writes.items():
                self._update_run(lease, events)
                contents: dict[str, str] = {}
                rows = [
                    (
                        lease.number,
                        _EVENT.dump_json(event, exclude={"value"}).decode(),
                        event.value and pack(event.value, contents),
                    )
                    for event in events
                ]
                self._db.executemany("INSERT INTO events (run, body, value) VALUES (?, ?, ?)", rows)
                self._keep(contents)

    def events(self, run_id: str, after: int, values: bool) -> list[tuple[int, Event]]:
        rows = self._db.execute(
            "SELECT position, body, value FROM events WHERE run = ? AND position > ? "
            "ORDER BY position",
            (self._require(run_id)["number"], after),
        ).fetchall()
        return [(row["position"], self._event(row, values)) for row in rows]

    def run(self, run_id: str) -> RunRecord:
        return self._record(self._require(run_id))

    def input(self, run_id: str) -> str:
        return unpack(self._require(run_id)["input"], self._content)

    def runs(self, limit: int) -> list[RunRecord]:
        rows = self._db.execute("SELECT * FROM runs ORDER BY number DESC LIMIT ?", (limit,))
        return [self._record(row) for row in rows.fetchall()]

    @contextmanager
    def _transaction(self) -> Iterator[None]:
        self._db.execute("BEGIN IMMEDIATE")
        with self._db:
            yield

    def _find(self, run_id: str) -> Any:
        return self._db.execute("SELECT * FROM runs WHERE id = ?", (run_id,)).fetchone()

    def _require(self, run_id: str) -> Any:
        if row := self._find(run_id):
            return row
        raise UsageError(f"There is no run {run_id!r} in {self._place}. List them: stretto runs")

    def _create(self, run: NewRun) -> Any:
        contents: dict[str, str] = {}
        now, packed = time.time(), pack(run.input, contents)
        self._db.execute(
            "INSERT INTO runs (id, flow, status, created, updated, input, input_digest) "
            "VALUES (?, ?, ?, ?, ?, ?, ?)",
            (run.id, run.flow, Status.RUNNING, now, now, packed, run.input_digest),
        )
        self._keep(contents)
        return self._find(run.id)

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
            "UPDATE runs SET status = coalesce(?, status), problems = coalesce(?, problems), "
            "updated = ?, calls = calls + ?, input_tokens = input_tokens + ?, "
            "output_tokens = output_tokens + ?, cost = cost + ?, reused_calls = reused_calls + ?, "
            "owner = iif(?, NULL, owner) WHERE number = ? AND fence = ?",
            (
                status,
                problems,
                events[-1].at,
                *astuple(spent),
                isinstance(events[-1], RunEnded),
                lease.number,
                lease.fence,
            ),
        )
        if not updated.rowcount:
            raise StoreError(f"Another process has taken over run {lease.run_id}.")

    def _is_owned(self, row: sqlite3.Row) -> bool:
        if row["owner"] == self._owners.me:
            return Lease(row["id"], row["number"], row["fence"]) in self._held
        return row["owner"] is not None and self._owners.is_alive(row["owner"])

    def _record(self, row: sqlite3.Row) -> RunRecord:
        status = Status(row["status"])
        if status is Status.RUNNING and not self._is_owned(row):
            status = Status.INTERRUPTED
        return RunRecord(
            id=row["id"],
            flow=row["flow"],
            status=status,
            created=row["created"],
            updated=row["updated"],
            usage=Usage(*(row[field.name] for field in fields(Usage))),
            problems=_PROBLEMS.validate_json(row["problems"]),
            launch=row["launch"],
        )

    def _event(self, row: sqlite3.Row, with_value: bool) -> Event:
        event = _EVENT.validate_json(row["body"])
        if with_value and row["value"] is not None:
            return replace(event, value=unpack(row["value"], self._content))
        return event

    def _keep(self, contents: dict[str, str]) -> None:
        if contents:
            self._db.executemany("INSERT OR IGNORE INTO contents VALUES (?, ?)", contents.items())

    def _content(self, digest: str) -> str:
        row = self._db.execute("SELECT text FROM contents WHERE digest = ?", (digest,)).fetchone()
        if row is None:
            raise sqlite3.DatabaseError("a stored value is missing")
        return str(row["text"])
