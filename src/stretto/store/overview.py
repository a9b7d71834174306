"""Read-only queries for lists and statistics. Lists use an index, so old runs cost nothing."""

import time
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from itertools import islice

from stretto.core import Question, Status, Usage
from stretto.core.journal import Event, RunEnded
from stretto.core.run import INTERRUPTION
from stretto.core.values import shown
from stretto.store.database import Database, Row
from stretto.store.questions import QuestionRecord, record_in
from stretto.store.records import RunRecord
from stretto.store.runs import UNFINISHED, Runs, event_in, searchable
from stretto.store.tally import Series, read_counters

_AFTER_ANY_RUN = 2**63 - 1

MAX_WORDS = 10
_TRIGRAM = 3


@dataclass(frozen=True)
class RunQuery:
    text: str = ""
    """Words that must all be in a run's id, its team or the start of its input."""
    team: str | None = None
    status: Status | None = None
    before: int | None = None
    """The `next` of the page before."""
    limit: int = 50


@dataclass(frozen=True)
class RunPage:
    runs: list[RunRecord]
    next: int | None
    """None on the last page."""


@dataclass(frozen=True)
class OpenQuestion:
    run: str
    flow: str
    question: Question
    asked: float
    step: str
    """The key of the step that asks."""


@dataclass(frozen=True)
class NestedRun:
    position: int
    step: str
    """The key of the step that started it."""
    id: str
    at: float


@dataclass(frozen=True, slots=True)
class EndedTask:
    succeeded: bool
    seconds: float
    queued: float


@dataclass(frozen=True, slots=True)
class Task:
    """One call of an agent, and where to find it."""

    run: str
    flow: str
    step: str
    status: Status
    is_queued: bool = False
    ended: float | None = None
    seconds: float = 0
    queued: float = 0


@dataclass(frozen=True)
class Queues:
    """Tasks by agent, over the runs that have a live owner."""

    active: Counter[str]
    queued: Counter[str]
    queued_earlier: Counter[str]


@dataclass(frozen=True, slots=True)
class RunFacts:
    id: str
    flow: str
    status: Status
    created: float
    seconds: float
    cost: float | None
    shadow_costs: list[float | None]
    asked: bool
    accepted: int
    rejected: int
    route_layers: Counter[str]


class Overview:
    def __init__(self, db: Database, runs: Runs) -> None:
        self._db, self._runs = db, runs

    def runs(self, query: RunQuery) -> RunPage:
        """The newest first, without shadows."""
        rows = self._rows_for(query)
        records = ((row["number"], self._runs.record(row)) for row in rows)
        wanted = (pair for pair in records if query.status in (None, pair[1].status))
        page = list(islice(wanted, query.limit))
        has_more = bool(page) and next(wanted, None) is not None
        return RunPage([record for _, record in page], page[-1][0] if has_more else None)

    def shadow_usage(self, run_id: str) -> Usage:
        rows = self._db.execute("SELECT * FROM runs WHERE shadow_of = ?", run_id).fetchall()
        return sum((self._runs.record(row).usage for row in rows), Usage())

    def teams(self) -> list[str]:
        return self._db.distinct("flow", "runs", "shadow_of IS NULL")

    def unfinished(self, mark: str) -> list[RunRecord]:
        """The runs served under this mark that have no owner and could go on. The oldest first.

        Their process died, or a question that they wait on is answered or late. A fleet's runs are
        left to its workers.
        """
        rows = self._db.execute(
            f"SELECT * FROM runs WHERE {UNFINISHED} AND coalesce(spec, launch) LIKE ? "
            "AND queue IS NULL ORDER BY number",
            f'%"served":"{mark}"%',
        ).fetchall()
        free = (row for row in rows if row["status"] != Status.WAITING or self._is_due(row))
        return [self._runs.record(row) for row in free if not self._runs.is_owned(row)]

    def inbox(self, limit: int) -> list[OpenQuestion]:
        """The oldest first. One that is past its deadline stays until its run is resumed."""
        rows = self._db.execute(
            "SELECT questions.*, runs.id AS run_id, flow FROM questions "
            "JOIN runs ON number = run WHERE state = 'open' ORDER BY asked LIMIT ?",
            limit,
        )
        return [
            OpenQuestion(
                row["run_id"], row["flow"], record_in(row).question, row["asked"], row["step"]
            )
            for row in rows.fetchall()
        ]

    def open_questions(self) -> int:
        return int(self._db.one("SELECT count(*) FROM questions WHERE state = 'open'")[0])

    def questions_of(self, run_id: str) -> list[QuestionRecord]:
        asked = "SELECT * FROM questions WHERE run = ? ORDER BY asked"
        return [record_in(row) for row in self._db.execute(asked, self._number(run_id))]

    def events(self, run_id: str | None, after: int, limit: int) -> list[tuple[int, str, Event]]:
        """Those past a position, without their values. None stands for every run, shadows too."""
        if run_id is None:  # One run's events are committed in order, but those of two may not be.
            among, bound = "position <= ?", self._db.settled_position()
        else:
            among, bound = "run = ?", self._number(run_id)
        rows = self._db.execute(
            "SELECT position, id, body FROM events CROSS JOIN runs WHERE number = run "
            f"AND {among} AND position > ? ORDER BY position LIMIT ?",
            *(bound, after, limit),
        )
        return [(position, run, event_in(body)) for position, run, body in rows.fetchall()]

    def last_position(self, run_id: str | None = None) -> int:
        """0 if there has been no event."""
        if run_id is None:
            return self._db.settled_position()
        last = "SELECT coalesce(max(position), 0) FROM events WHERE run = ?"
        return int(self._db.one(last, self._number(run_id))[0])

    def step_values(self, run_id: str, positions: Iterable[int]) -> dict[int, str]:
        """As JSON, the values of those of these events that have one."""
        return {at: shown(value) for at, value in self.stored_values(run_id, positions).items()}

    def stored_values(self, run_id: str, positions: Iterable[int]) -> dict[int, str]:
        number, find = (
            self._number(run_id),
            "SELECT value FROM events WHERE position = ? AND run = ?",
        )
        rows = {position: self._db.one(find, position, number) for position in positions}
        return {at: self._db.unpack(row[0]) for at, row in rows.items() if row and row[0]}

    def stopped(self, flow: str) -> list[str]:
        """The runs that a program started, and that nobody wanted stopped. The oldest first."""
        rows = self._db.execute(
            "SELECT * FROM runs WHERE shadow_of IS NULL AND flow = ? AND queue IS NULL "
            "AND status IN ('running', 'waiting', 'cancelled') AND cancel_requested = 0 "
            "AND id NOT IN (SELECT id FROM nested_runs) ORDER BY number",
            flow,
        )
        records = map(self._runs.record, rows.fetchall())
        return [run.id for run in records if not run.spec.origin and self._can_go_on(run)]

    def _can_go_on(self, run: RunRecord) -> bool:
        if run.status is Status.CANCELLED:
            return INTERRUPTION in run.problems
        if run.status is Status.WAITING and (end := self.end(run.id)):
            unanswered = (
                "SELECT count(*) FROM questions WHERE run = ? AND state = 'open' "
                "AND (deadline IS NULL OR deadline > ?)"
            )
            (count,) = self._db.one(unanswered, self._number(run.id), self._db.now())
            return bool(count < len(end.questions))
        return run.status is Status.INTERRUPTED

    def nested_runs(self, run_id: str, after: int) -> list[NestedRun]:
        rows = self._db.execute(
            "SELECT position, step, id, at FROM nested_runs "
            "WHERE run = (SELECT number FROM runs WHERE id = ?) AND position > ? ORDER BY position",
            *(run_id, after),
        )
        return [NestedRun(*row) for row in rows.fetchall()]

    def drafts(self, run_id: str) -> dict[str, str]:
        """By the key of their turn."""
        find = "SELECT step, text FROM drafts WHERE run = (SELECT number FROM runs WHERE id = ?)"
        return {row["step"]: row["text"] for row in self._db.execute(find, run_id).fetchall()}

    def end(self, run_id: str) -> RunEnded | None:
        """How the run ended or parked. None while it is running."""
        row = self._last_event(self._number(run_id))
        if not (row and isinstance(event := event_in(row["body"]), RunEnded)):
            return None
        return replace(event, value=row["value"] and self._db.unpack(row["value"]))

    def output(self, run_id: str) -> str | None:
        """As JSON. None unless the run has ended ok or degraded."""
        last = self._last_event(self._number(run_id))
        has_output = last and last["value"] and isinstance(event_in(last["body"]), RunEnded)
        return shown(self._db.unpack(last["value"])) if last and has_output else None

    def _rows_for(self, query: RunQuery) -> Iterator[Row]:
        """A page at a time, for as long as they are asked for."""
        conditions: list[tuple[str, object]] = [*_search_conditions(self._db, query.text)]
        source, number = "runs WHERE", "number"
        if conditions:  # A cross join makes the search lead, and its rowid needs no sorting.
            source = "run_search CROSS JOIN runs WHERE number = run_search.rowid AND"
            number = "run_search.rowid"
        # Only its owner's lease tells an interrupted run from a running one.
        stored = Status.RUNNING if query.status == Status.INTERRUPTED else query.status
        filters = {"short(flow) = short(?)": query.team, "status = ?": stored}
        conditions += [(sql, value) for sql, value in filters.items() if value is not None]
        where = "".join(f" AND {sql}" for sql, _ in conditions)
        before = _AFTER_ANY_RUN if query.before is None else query.before
        while rows := self._db.execute(
            f"SELECT runs.* FROM {source} shadow_of IS NULL{where} AND {number} < ? "
            f"ORDER BY {number} DESC LIMIT ?",
            *(*(value for _, value in conditions), before, query.limit + 1),
        ).fetchall():
            yield from rows
            if len(rows) <= query.limit:
                return
            before = rows[-1]["number"]

    def _is_due(self, waiting: Row) -> bool:
        settled = self._db.execute(
            "SELECT id FROM questions WHERE run = ? "
            "AND (state = 'answered' OR (state = 'open' AND deadline <= ?))",
            *(waiting["number"], time.time()),
        ).fetchall()
        last = self._last_event(waiting["number"]) if settled else None
        end = last and event_in(last["body"])
        return isinstance(end, RunEnded) and any(row["id"] in end.questions for row in settled)

    def _last_event(self, run: int) -> Row | None:
        last = "SELECT body, value FROM events WHERE run = ? ORDER BY position DESC LIMIT 1"
        row: Row | None = self._db.one(last, run)
        return row

    def _number(self, run_id: str) -> int:
        return int(self._db.run(run_id)["number"])


class Facts:
    def __init__(self, db: Database, runs: Runs) -> None:
        self._db, self._runs = db, runs

    def latest_tasks(self, limit: int) -> dict[str, list[EndedTask]]:
        """Up to `limit` for each agent."""
        latest = (
            "SELECT succeeded, seconds, queued FROM ended_tasks WHERE short(agent) = short(?) "
            "ORDER BY ended DESC LIMIT ?"
        )
        return {
            agent: [EndedTask(*row) for row in self._db.execute(latest, agent, limit)]
            for agent in self._db.distinct("agent", "ended_tasks")
        }

    def tasks_of(self, agent: str, limit: int) -> list[Task]:
        """Up to `limit` that are under way, then as many that have ended, the latest first."""
        under_way = (
            "SELECT id, flow, step, EXISTS (SELECT 1 FROM waits WHERE waits.run = number "
            "AND task = open_tasks.step AND reason = 'queue' AND until IS NULL) AS is_queued "
            "FROM open_tasks JOIN runs ON number = run WHERE run = ? AND agent = ? "
            "ORDER BY is_queued LIMIT ?"
        )
        live = (
            row
            for run in self._live_runs()
            for row in self._db.execute(under_way, run, agent, limit)
        )
        tasks = [
            Task(id, flow, step, Status.RUNNING, bool(is_queued))
            for id, flow, step, is_queued in islice(live, limit)
        ]
        for id, flow, step, succeeded, *times in self._db.execute(
            "SELECT id, flow, step, succeeded, ended, ended_tasks.seconds, queued FROM ended_tasks "
            "JOIN runs ON number = run WHERE short(agent) = short(?) ORDER BY ended DESC LIMIT ?",
            *(agent, limit),
        ):
            status = Status.OK if succeeded else Status.FAILED
            tasks.append(Task(id, flow, step, status, False, *times))
        return tasks

    def queues(self, earlier: float) -> Queues:
        """`earlier` is a time within the last `WAITS_KEPT_SECONDS`."""
        db, active = self._db, Counter[str]()
        queued: set[tuple[str, str]] = set()
        with db.snapshot():
            were_queued = {
                (task, agent)
                for task, agent in db.execute(
                    "SELECT task, agent FROM waits WHERE until > ?1 AND since <= ?1 "
                    "AND reason = 'queue'",
                    earlier,
                )
            }
            for run in self._live_runs():
                held_up = set()
                for task, agent, reason, since in db.execute(
                    "SELECT task, agent, reason, since FROM waits WHERE until IS NULL AND run = ?",
                    run,
                ):
                    held_up.add(task)
                    if reason == "queue":
                        queued.add((task, agent))
                        if since <= earlier:
                            were_queued.add((task, agent))
                tasks = db.execute("SELECT step, agent FROM open_tasks WHERE run = ?", run)
                active.update(agent for task, agent in tasks if task not in held_up)
        return Queues(
            active,
            Counter(agent for _, agent in queued),
            Counter(agent for _, agent in were_queued),
        )

    def runs(self, team: str | None) -> list[RunFacts]:
        """The runs that were real work, the oldest first."""
        layers: defaultdict[int, Counter[str]] = defaultdict(Counter)
        with self._db.snapshot():
            by_layer = "SELECT run, layer, count(*) FROM routes GROUP BY run, layer"
            for run, layer, count in self._db.execute(by_layer):
                layers[run][layer] = count
            shadows: defaultdict[str, list[float | None]] = defaultdict(list)
            paid = "SELECT shadow_of, cost FROM runs WHERE shadow_of IS NOT NULL"
            for parent, cost in self._db.execute(paid):
                shadows[parent].append(cost)
            answered = "SELECT count(*) FROM feedback WHERE run = number AND answer ="
            rows = self._db.execute(
                "SELECT number, id, owner, fence, queue, flow, status, created, seconds, cost, "
                "EXISTS (SELECT 1 FROM questions WHERE run = number) AS asked, "
                f"({answered} 'accepted') AS accepted, ({answered} 'rejected') AS rejected "
                "FROM runs WHERE is_work = 1 AND flow = coalesce(?, flow) ORDER BY number",
                team,
            ).fetchall()
        return [
            _run_facts(row, self._runs.status(row), layers[row["number"]], shadows[row["id"]])
            for row in rows
        ]

    def prompts(self, team: str | None) -> dict[str, list[tuple[str, str]]]:
        """By run id, the name and the fingerprint of each prompt that the run used."""
        used = defaultdict(list)
        for run_id, name, fingerprint in self._db.execute(
            "SELECT id, name, fingerprint FROM runs JOIN prompts ON run = number "
            "WHERE flow = coalesce(?, flow)",
            team,
        ):
            used[run_id].append((name, fingerprint))
        return dict(used)

    def counters(self) -> dict[Series, float]:
        return read_counters(self._db)

    def unfinished_runs(self) -> Counter[tuple[str, Status]]:
        """By team, and by whether they are running, waiting or interrupted."""
        rows = self._db.execute(f"SELECT * FROM runs WHERE {UNFINISHED}").fetchall()
        return Counter((row["flow"], self._runs.status(row)) for row in rows)

    def _live_runs(self) -> list[int]:
        rows = self._db.execute(
            "SELECT number, id, fence, owner FROM runs WHERE shadow_of IS NULL AND status = ?",
            Status.RUNNING,
        )
        return [row["number"] for row in rows.fetchall() if self._runs.is_owned(row)]


def _search_conditions(db: Database, text: str) -> list[tuple[str, str]]:
    """What a row of `run_search` must meet to hold every word: SQL, each with its parameter."""
    words = searchable(text).split()[:MAX_WORDS]
    if db.is_server:
        return [("strpos(run_search.text, ?) > 0", word) for word in words]
    conditions = [("instr(run_search.text, ?) > 0", w) for w in words if len(w) < _TRIGRAM]
    # Quoted, so that no word is read as an operator.
    if phrases := ['"{}"'.format(w.replace('"', '""')) for w in words if len(w) >= _TRIGRAM]:
        conditions.append(("run_search MATCH ?", " ".join(phrases)))
    return conditions


def _run_facts(
    row: Row, status: Status, layers: Counter[str], shadow_costs: list[float | None]
) -> RunFacts:
    return RunFacts(
        id=row["id"],
        flow=row["flow"],
        status=status,
        created=row["created"],
        seconds=row["seconds"],
        cost=row["cost"],
        shadow_costs=shadow_costs,
        asked=bool(row["asked"]),
        accepted=row["accepted"],
        rejected=row["rejected"],
        route_layers=layers,
    )
