"""The SQL of runs: who owns each one, its input and its journal."""

import json
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import fields, replace
from itertools import islice
from typing import Annotated, Any, get_args
from zlib import crc32

from pydantic import Field, TypeAdapter, ValidationError
from pydantic_core import SchemaSerializer

from stretto.core import Problem, RunRefused, Status, Usage
from stretto.core.journal import Event, RunEnded, RunStarted, StepEnded
from stretto.core.run import CANCELLED_ON_REQUEST, INTERRUPTION, THE_RUN
from stretto.core.values import shown, to_json
from stretto.store.database import Damage, Database, Row
from stretto.store.records import (
    SPEC,
    FleetAttempt,
    Lease,
    NewRun,
    RunRecord,
    RunSpec,
    Superseded,
    Writes,
)
from stretto.store.tally import Increase, Tally, add_to_counters

UNFINISHED = "shadow_of IS NULL AND status IN ('running', 'waiting')"
UNENDED = (Status.RUNNING, Status.WAITING)

_PROBLEMS = TypeAdapter(tuple[Problem, ...])

_CLAIM_COLUMNS = (
    "number, id, flow, status, input_digest, owner, fence, queue, attempt_sequence, attempt_number"
)
_WITHDRAW = "UPDATE questions SET state = 'withdrawn' WHERE run = ? AND state = 'open'"
_INSERT_EVENT = "INSERT INTO events (position, run, body, value) VALUES (?, ?, ?, ?)"
# Naming the status here, even unchanged, would rewrite its indexes in every commit.
_ADVANCE_RUN = "UPDATE runs SET updated = ?, checksum = checksum + ? WHERE number = ? AND fence = ?"

_READER: TypeAdapter[Event] = TypeAdapter(Annotated[Event, Field(discriminator="type")])

PREVIEW_CHARACTERS = 120

SEARCHED_CHARACTERS = 500

_SearchEntry = tuple[int, str]


class RunningAlready(RunRefused):
    """The run has a live owner."""


class Runs:
    def __init__(self, db: Database) -> None:
        self._db = db
        self._held: dict[Lease, Tally] = {}
        self._unreleased: set[Lease] = set()
        self._owners = db.owners

    def claim(self, runs: Sequence[NewRun]) -> list[Lease | None]:
        """Create each run or take it over, all or nothing. One that ended ok needs no lease."""
        self._owners.enrol()
        leases: list[Lease | None] = []
        try:
            with self.creating() as find_or_create:
                for run in runs:
                    row = find_or_create(run)
                    leases.append(None if row["status"] == Status.OK else self._take(run, row))
        except BaseException:
            for lease in filter(None, leases):
                del self._held[lease]
            raise
        return leases

    @contextmanager
    def creating(self) -> Iterator[Callable[[NewRun], Row]]:
        """A transaction, and a function that finds or creates a run in it, and locks the run."""
        entries: list[_SearchEntry] = []
        with self._db.transaction():
            yield lambda run: self._find_or_create(run, entries)
            # All at once: SQLite rewrites its index whenever a run is added between two entries.
            self._db.execute_many("INSERT INTO run_search (rowid, text) VALUES (?, ?)", entries)

    def _find_or_create(self, run: NewRun, entries: list[_SearchEntry]) -> Row:
        self._db.lock("run", run.id)
        find = f"SELECT {_CLAIM_COLUMNS} FROM runs WHERE id = ?{self._db.for_update}"
        row: Row = self._db.one(find, run.id) or self._create(run, entries)
        # Format 7 has only the digest of the input's JSON, without its variant.
        if row["input_digest"] not in (run.input_digest, run.input_digest.partition(":")[0]):
            raise RunRefused(
                f"Run {run.id} exists with another input. Choose a new id, or give the same "
                "input to resume it."
            )
        if run.spec.deps or run.spec.conversation:
            self.spec(run.id).require_same_job(run.id, run.spec)
        return row

    def holds(self, lease: Lease) -> bool:
        """It does not block. The end of a run gives up its lease, with no need of `release`."""
        return lease in self._held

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
            self.append(writes)
        for lease, events in writes.items():
            if isinstance(events[-1], RunEnded):
                self._held.pop(lease, None)

    def append(self, writes: Writes) -> None:
        """Call it in a transaction. It raises `StoreError` if any of the leases has been lost."""
        db = self._db
        rows: list[tuple[int, str, str | None]] = []
        advances, increase = [], Increase()
        for lease, events in writes.items():
            if db.is_server:  # The run is locked before any row that belongs to it.
                db.require_owner(lease)
            self._tally(lease).count(events, increase)
            checksum = 0
            for event in events:
                body, packed = body_of(event), event.value and db.pack(event.value)
                rows.append((lease.number, body, packed))
                checksum += checksum_of(body, packed)
            advances.append((events[-1].at, checksum, lease.number, lease.fence))
            _update_run(db, lease, events)
        if db.execute_many(_ADVANCE_RUN, advances) < len(writes):
            for lease in writes:
                db.require_owner(lease)
        positions = db.new_positions(len(rows))
        db.execute_many(
            _INSERT_EVENT, [(at, *row) for at, row in zip(positions, rows, strict=True)]
        )
        add_to_counters(db, increase)

    def cancel(self, run_id: str) -> bool:
        """End a run that is waiting or interrupted. False if its owner has been asked to."""
        with self._db.transaction():
            row = self._db.run(run_id, lock=True)
            if self.is_owned(row):
                self._db.execute("UPDATE runs SET cancel_requested = 1 WHERE id = ?", run_id)
                return False
            earlier = _PROBLEMS.validate_json(row["problems"])
            # Also one that a shutdown has stopped, or `recover` would take it up again.
            if row["status"] in UNENDED or INTERRUPTION in earlier:
                reason = Problem(THE_RUN, CANCELLED_ON_REQUEST, "cancelled")
                problems = (*(each for each in earlier if each != INTERRUPTION), reason)
                ended = RunEnded(status=Status.CANCELLED, problems=problems)
                # An owner that has only lost its connection must not write after the end.
                lease = Lease(run_id, row["number"], row["fence"] + 1)
                self._db.execute("UPDATE runs SET fence = ? WHERE id = ?", lease.fence, run_id)
                self.append({lease: [ended]})
            return True

    def nest(self, outer_id: str, step: str, run_id: str) -> None:
        """Note that a step starts this run. Nothing, if the step's own run is stored elsewhere."""
        with self._db.transaction():
            if outer := self._db.find_run(outer_id, lock=True):
                insert = "INSERT INTO nested_runs (run, step, id, at) VALUES (?, ?, ?, ?)"
                self._db.execute(insert, outer["number"], step, run_id, time.time())

    def asked_to_cancel(self) -> list[str]:
        """The ids of those that this process owns."""
        self._finish_releases()
        asked = "SELECT id FROM runs WHERE cancel_requested = 1 AND owner = ?"
        return [row["id"] for row in self._db.execute(asked, self._owners.me)]

    def events(self, run_id: str, after: int, values: bool) -> list[tuple[int, Event]]:
        """A journal that is read from its start is checked."""
        with self._db.snapshot():
            run = self._db.run(run_id)
            rows = self._db.execute(
                "SELECT position, body, value FROM events WHERE run = ? AND position > ? "
                "ORDER BY position",
                *(run["number"], after),
            ).fetchall()
        # A run that was migrated into format 7 has no checksums.
        is_checked = not after and run["checksum"] is not None
        if is_checked and run["checksum"] != sum(checksum_of(*row[1:]) for row in map(tuple, rows)):
            raise Damage(f"an event of run {run_id} is missing or has changed")
        return [(at, self._event(body, packed if values else None)) for at, body, packed in rows]

    def run(self, run_id: str) -> RunRecord:
        return self.record(self._db.run(run_id))

    def spec(self, run_id: str) -> RunSpec:
        return self._spec(self._db.run(run_id))

    def respecify(self, run_id: str, spec: RunSpec) -> None:
        stored = SPEC.dump_json(spec).decode()
        self._db.execute("UPDATE runs SET spec = ? WHERE id = ?", stored, run_id)

    def stored(self, run_id: str) -> NewRun:
        """The run as it would be given again."""
        row = self._db.run(run_id)
        given = run_id, row["flow"], self.input(run_id), row["input_digest"]
        return NewRun(*given, shadow_of=row["shadow_of"], spec=self._spec(row))

    def repeats(self, input_digest: str, identity: str) -> list[str]:
        """The runs that took `identity` over from a run that they reuse. The oldest first."""
        rows = self._db.execute(
            "SELECT id FROM runs WHERE input_digest = ? AND spec LIKE ? ORDER BY number",
            *(input_digest, f'%"identity":"{identity}"%'),
        )
        return [row["id"] for row in rows.fetchall()]

    def input(self, run_id: str) -> str:
        run = self._db.run(run_id)
        if run["input_checksum"] not in (None, checksum_of(run_id, run["input"])):
            raise Damage(f"the input of run {run_id} has changed")
        return self._db.unpack(run["input"])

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
            spec=self._spec(row),
            shadow_of=row["shadow_of"],
            preview=row["preview"],
            is_queued=is_with_a_fleet and not self.is_owned(row),
        )

    def _spec(self, row: Row) -> RunSpec:
        try:
            if row["spec"]:
                return SPEC.validate_json(row["spec"])
            columns = (json.loads(row[column] or "{}") for column in ("launch", "submission"))
            spec = RunSpec.of_format_7(*columns)
        except (ValueError, AttributeError) as error:
            raise Damage(f"the record of how run {row['id']} began cannot be read") from error
        first = "SELECT body FROM events WHERE run = ? ORDER BY position LIMIT 1"
        started = (body := self._db.one(first, row["number"])) and event_in(body[0])
        return replace(spec, dry_run=started.dry_run) if isinstance(started, RunStarted) else spec

    def _take(self, run: NewRun, row: Row) -> Lease:
        latest = FleetAttempt(row["attempt_sequence"], row["attempt_number"])
        if run.attempt and run.attempt <= latest:
            raise Superseded(f"A later attempt has taken over run {run.id}.")
        if not run.attempt and row["queue"] is not None:
            self._take_back_from_fleet(row)
        if not run.attempt and self.is_owned(row):
            raise RunningAlready(
                f"Run {run.id} is running already. Wait for it, or stop it: stretto cancel {run.id}"
            )
        lease, attempt = Lease(run.id, row["number"], row["fence"] + 1), run.attempt or latest
        self._db.execute(
            "UPDATE runs SET owner = ?, fence = ?, "
            "attempt_sequence = ?, attempt_number = ?, cancel_requested = 0 WHERE number = ?",
            *(self._owners.me, lease.fence),
            *(attempt.sequence, attempt.number, lease.number),
        )
        # Before the commit, or a reader on another thread could find the run ownerless.
        self._held[lease] = Tally(self._db, lease.number, row["flow"], is_new=lease.is_first)
        return lease

    def _take_back_from_fleet(self, row: Row) -> None:
        if row["status"] in UNENDED:
            raise RunningAlready(
                f"Run {row['id']} is with a fleet, whose workers on the queue {row['queue']!r} "
                f"go on with it. To run it here, first stop it: stretto cancel {row['id']}"
            )
        self._db.execute(
            "UPDATE runs SET queue = NULL, submission = NULL, awaited = NULL WHERE number = ?",
            row["number"],
        )

    def _create(self, run: NewRun, entries: list[_SearchEntry]) -> Row:
        if run.spec.conversation:  # So that its turns are numbered in the order of their commits.
            self._db.lock("conversation", run.spec.conversation)
        now, packed = time.time(), self._db.pack(run.input)
        given = None if run.shadow_of else json.loads(shown(run.input))
        row: Row = self._db.one(
            "INSERT INTO runs (id, flow, status, created, updated, input, input_digest, shadow_of, "
            "preview, input_checksum, spec, checksum) "
            f"VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, 0) RETURNING {_CLAIM_COLUMNS}",
            *(run.id, run.flow, Status.RUNNING, now, now, packed, run.input_digest, run.shadow_of),
            *(preview_of(given), checksum_of(run.id, packed), SPEC.dump_json(run.spec).decode()),
        )
        if not run.shadow_of:
            entries.append(_search_entry(row["number"], run.id, run.flow, given))
        if run.spec.conversation:
            self._join_conversation(row["number"], run.spec)
        return row

    def _join_conversation(self, number: int, spec: RunSpec) -> None:
        db, members = self._db, "SELECT * FROM conversation_runs JOIN runs ON number = run"
        view: tuple[int | None, int | None] = None, None
        if spec.part_of:
            if not (outer := db.one(f"{members} WHERE id = ?", spec.part_of)):
                raise RunRefused(f"The conversation of run {spec.part_of} has been deleted.")
            # One for another user sees nothing, and is still deleted with the conversation.
            may_read = spec.may_read_history_of(self._spec(outer))
            view = (outer["seen"], outer["horizon"]) if may_read else (0, None)
        else:
            newest = f"{members} WHERE conversation = ? AND is_turn = 1 ORDER BY run DESC LIMIT 1"
            last = db.one(newest, spec.conversation)
            if last and not spec.may_read_history_of(self._spec(last)):
                raise RunRefused(
                    f"The conversation {spec.conversation!r} belongs to other deps. Give the same "
                    "deps as before, or another id. If a field may change between turns, declare "
                    "it in the deps' dataclass with field(compare=False)."
                )
        db.execute(
            "INSERT INTO conversation_runs (run, conversation, is_turn, seen, horizon) "
            "VALUES (?, ?, ?, ?, ?)",
            *(number, spec.conversation, int(spec.is_turn), *view),
        )

    def _tally(self, lease: Lease) -> Tally:
        team = "SELECT flow FROM runs WHERE number = ?"
        return self._held.get(lease) or Tally(
            self._db, lease.number, self._db.one(team, lease.number)["flow"]
        )

    def _event(self, body: str, packed: str | None) -> Event:
        event = event_in(body)
        event.value = packed and self._db.unpack(packed)
        return event


def body_of(event: Event) -> str:
    """Without its value, which few readers need, and its defaults, which are half of it."""
    return _WRITERS[type(event)].to_json(event, exclude_defaults=True).decode()


def event_in(body: str) -> Event:
    try:
        return _READER.validate_json(body)
    except ValidationError as error:
        raise Damage("an event cannot be read") from error


def checksum_of(body: str, packed: str | None) -> int:
    """A run keeps the sum of these, as SQLite notices neither a changed byte nor a lost row."""
    return crc32(f"{body}{packed}".encode())


def searchable(text: str) -> str:
    return text.casefold().replace("\0", " ").encode(errors="replace").decode()


def _update_run(db: Database, lease: Lease, events: list[Event]) -> None:
    """Keep the run's row and its questions in step with its journal."""
    spent = []
    for event in events:
        if isinstance(event, StepEnded):
            if event.usage:
                spent.append(event.usage)
            if event.status is Status.CANCELLED:
                db.execute(f"{_WITHDRAW} AND step = ?", lease.number, event.key)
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
            still_open = "SELECT id FROM questions WHERE run = ? AND state = 'open'"
            for (id,) in db.execute(still_open, lease.number).fetchall():
                if id not in event.questions:
                    db.execute(f"{_WITHDRAW} AND id = ?", lease.number, id)
    if spent:
        _charge(db, lease, sum(spent, Usage()))


def _charge(db: Database, lease: Lease, spent: Usage) -> None:
    db.execute(
        "UPDATE runs SET calls = calls + ?, input_tokens = input_tokens + ?, "
        "output_tokens = output_tokens + ?, cost = cost + ?, reused_calls = reused_calls + ?, "
        "cached_tokens = cached_tokens + ? WHERE number = ?",
        *(spent.calls, spent.input_tokens, spent.output_tokens, spent.cost, spent.reused_calls),
        spent.cached_tokens,
        lease.number,
    )


def _writer_of(kind: type[Event]) -> SchemaSerializer:
    """It never writes the value, and always the time and the type, though both have defaults."""
    schema: Any = TypeAdapter(kind).core_schema
    fields = {field["name"]: field for field in schema["schema"]["fields"]}
    fields["value"]["serialization_exclude"] = True
    for always in (fields["at"], fields["type"]):
        always["schema"] = always["schema"]["schema"]
    return SchemaSerializer(schema)


def preview_of(given: object) -> str:
    """One short line of an input. Its numbers are shown only if it has no text."""
    for kinds in ((str,), (int, float)):
        if parts := list(islice(_leading(given, kinds), PREVIEW_CHARACTERS)):
            line = ", ".join(parts)
            return line if len(line) <= PREVIEW_CHARACTERS else f"{line[: PREVIEW_CHARACTERS - 1]}…"
    return ""


def _leading(value: object, kinds: tuple[type, ...]) -> Iterator[str]:
    """Each item of a list, but of an object only the first field that has any, such as its name."""
    if isinstance(value, list):
        for item in value:
            yield from _leading(item, kinds)
    elif isinstance(value, dict):
        for field in value.values():
            if first := next(parts := _leading(field, kinds), None):
                yield first
                yield from parts
                return
    elif type(value) in kinds and (line := _one_line(str(value))):
        yield line


def _one_line(text: str) -> str:
    words = " ".join(text.split(maxsplit=PREVIEW_CHARACTERS))[: PREVIEW_CHARACTERS + 1]
    return "".join(filter(str.isprintable, words))


def _search_entry(number: int, run_id: str, flow: str, given: object) -> _SearchEntry:
    """A run is found by its id, its team or the start of its input, which is plain JSON data."""
    start = ""
    for text in _texts(given):
        start += f" {text[:SEARCHED_CHARACTERS]}"
        if len(start) > SEARCHED_CHARACTERS:
            break
    return number, searchable(f"{run_id} {flow}{start[: SEARCHED_CHARACTERS + 1]}")


def _texts(value: object) -> Iterator[str]:
    match value:
        case str():
            yield value
        case int() | float() if not isinstance(value, bool):
            yield str(value)
        case list() | dict():
            for item in value.values() if isinstance(value, dict) else value:
                yield from _texts(item)


_WRITERS = {kind: _writer_of(kind) for kind in get_args(Event)}
