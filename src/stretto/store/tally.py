"""Keeps the tables and counters that statistics read, as each run's events are written."""

import json
from collections import defaultdict
from dataclasses import dataclass
from enum import StrEnum, auto
from math import inf
from typing import NamedTuple

from stretto.core import Status, Usage
from stretto.core.journal import (
    DECISION,
    NOTE,
    TIMED_OUT,
    Event,
    RunEnded,
    RunStarted,
    StepEnded,
    StepPaused,
    StepResumed,
    StepStarted,
)
from stretto.core.values import digest
from stretto.store.database import Database

RESPONSE_BOUNDS = (0.1, 0.25, 0.5, 1, 2.5, 5, 10, 20, 40, 80, 160, 320, 640, inf)

WAITS_KEPT_SECONDS = 60.0

_ROUTE, _PROMPTS, _ASSIGNMENT = (NOTE, "route"), (NOTE, "prompts"), (DECISION, "assignment")


class Measure(StrEnum):
    RUNS_ENDED = auto()
    RUN_SECONDS = auto()
    MODEL_CALLS = auto()
    REUSED_CALLS = auto()
    UNPRICED_CALLS = auto()
    INPUT_TOKENS = auto()
    CACHED_TOKENS = auto()
    OUTPUT_TOKENS = auto()
    COST_DOLLARS = auto()
    AGENT_TASKS = auto()
    AGENT_QUEUED_SECONDS = auto()
    AGENT_RESPONSE_SECONDS = auto()
    AGENT_RESPONSES = auto()
    """Split by the least of `RESPONSE_BOUNDS` that each was within."""

    @property
    def is_of_agents(self) -> bool:
        return self.startswith("agent_")


class Series(NamedTuple):
    measure: Measure
    subject: str
    """A team or an agent."""
    detail: str = ""


class Increase:
    """What one batch of events adds."""

    def __init__(self) -> None:
        self.amounts: defaultdict[Series, float] = defaultdict(float)

    def run_ended(self, team: str, status: Status, seconds: float) -> None:
        self.amounts[Series(Measure.RUNS_ENDED, team, status)] += 1
        self.amounts[Series(Measure.RUN_SECONDS, team, status)] += seconds

    def spent(self, team: str, usage: Usage) -> None:
        for measure, amount in (
            (Measure.MODEL_CALLS, usage.calls),
            (Measure.REUSED_CALLS, usage.reused_calls),
            (Measure.UNPRICED_CALLS, usage.calls if usage.cost is None else 0),
            (Measure.INPUT_TOKENS, usage.input_tokens),
            (Measure.CACHED_TOKENS, usage.cached_tokens),
            (Measure.OUTPUT_TOKENS, usage.output_tokens),
            (Measure.COST_DOLLARS, usage.cost or 0),
        ):
            self.amounts[Series(measure, team)] += amount

    def task_ended(self, agent: str, succeeded: bool, seconds: float, queued: float) -> None:
        outcome = Status.OK if succeeded else Status.FAILED
        bound = next(bound for bound in RESPONSE_BOUNDS if seconds <= bound)
        self.amounts[Series(Measure.AGENT_TASKS, agent, outcome)] += 1
        self.amounts[Series(Measure.AGENT_QUEUED_SECONDS, agent)] += queued
        self.amounts[Series(Measure.AGENT_RESPONSE_SECONDS, agent)] += seconds
        self.amounts[Series(Measure.AGENT_RESPONSES, agent, str(bound))] += 1


def add_to_counters(db: Database, increase: Increase) -> None:
    """Call it once, last in a transaction, because other processes wait for these rows."""
    rows = [(*series, n) for series, n in increase.amounts.items() if n > 0]
    if not rows:
        return
    series = "name, short(subject), detail"
    if db.is_server:
        series += ", shard"
        rows.sort()  # Locks that everyone takes in one order cannot deadlock.
    db.execute_many(
        f"INSERT INTO counters VALUES (?, ?, ?, ?) ON CONFLICT ({series}) "
        "DO UPDATE SET amount = counters.amount + excluded.amount",
        rows,
    )


def read_counters(db: Database) -> dict[Series, float]:
    """In the order in which they began."""
    rows = db.execute(
        "SELECT name, subject, detail, sum(amount) FROM counters "
        "GROUP BY name, subject, detail ORDER BY min(rowid)"
    )
    return {Series(Measure(name), *labels): amount for name, *labels, amount in rows}


@dataclass(slots=True)
class _Task:
    """One call of an agent, or the wait for whichever of several is free first."""

    key: str
    agents: tuple[str, ...]
    started: float | None
    """None for such a wait."""
    calls: bool = False
    reuses: bool = False


class Tally:
    """One run's. A step that is neither an agent nor one of two notes costs no SQL.

    A batch is given again if its transaction fails, so what is remembered here only ever grows.
    """

    def __init__(self, db: Database, run: int, team: str, *, is_new: bool = False) -> None:
        self._db, self._run, self._team, self._is_new = db, run, team, is_new
        self._is_dry = False
        self._first_step: str | None = None
        self._tasks: dict[str, _Task] = {}
        """By the key of each step within them."""
        self._notes: dict[str, StepStarted] = {}
        self._declared: tuple[str, ...] = ()
        self._first_tasks: dict[str, str] = {}
        """By agent."""

    def count(self, events: list[Event], increase: Increase) -> None:
        """Call it in the events' transaction, before the run's `updated` moves."""
        previous_at = None
        for event in events:
            if isinstance(event, StepStarted):
                self._start(event)
            elif isinstance(event, StepEnded):
                self._end(event, increase)
            elif isinstance(event, RunStarted | RunEnded):
                self._turn_over(event, previous_at, increase)
            elif isinstance(event, StepPaused) and (task := self._tasks.get(event.key)):
                self._pause(task, event)
            elif isinstance(event, StepResumed) and event.key in self._tasks:
                self._go_on(event)
            previous_at = event.at

    def _turn_over(
        self, event: RunStarted | RunEnded, previous_at: float | None, increase: Increase
    ) -> None:
        """Close the time since the last start or resume, and whatever a crash left open in it."""
        db = self._db
        # A resume or a cancellation may come long after the process died.
        is_prompt = isinstance(event, RunEnded) and event.status is not Status.CANCELLED
        until = event.at if is_prompt else previous_at
        worked = "coalesce(?1, updated) - began - ?2"
        update = (
            f"UPDATE runs SET seconds = seconds + CASE WHEN {worked} > 0 THEN {worked} ELSE 0 END, "
            "began = ?3 WHERE number = ?4"
        )
        if isinstance(event, RunStarted):
            db.execute(update, until, 0, event.at, self._run)
            self._is_dry = event.dry_run
        else:
            update += " RETURNING is_work, seconds"
            is_work, seconds = db.one(update, until, event.asking, None, self._run)
            if is_work:
                increase.run_ended(self._team, event.status, seconds)
        if self._tasks or not self._is_new:
            db.execute("DELETE FROM open_tasks WHERE run = ?", self._run)
            db.execute("DELETE FROM waits WHERE until IS NULL AND run = ?", self._run)
            declared = "SELECT covers FROM prompts WHERE run = ? AND covers IS NOT NULL"
            self._declared = tuple(covers for (covers,) in db.execute(declared, self._run))

    def _start(self, event: StepStarted) -> None:
        if self._is_dry:
            return
        if self._first_step in (None, event.key):
            self._first_step = event.key
            self._db.execute("UPDATE runs SET is_work = 1 WHERE number = ?", self._run)
        if event.kind == "agent":
            self._tasks[event.key] = _Task(event.key, (event.name,), event.at)
            self._insert("open_tasks", event.key, event.name)
            if event.fingerprint and not event.title.startswith(self._declared):
                # An agent that failed may have been changed before this resume.
                if self._first_tasks.setdefault(event.name, event.key) == event.key:
                    self._forget_prompt(event.name)
                self._insert("prompts", event.name, event.fingerprint, None)
        elif (event.kind, event.name) == _ASSIGNMENT:
            match _parsed(event.value):
                case [_, list(agents)]:
                    self._tasks[event.key] = _Task(event.key, tuple(map(str, agents)), None)
        elif (event.kind, event.name) in (_ROUTE, _PROMPTS):
            self._notes[event.key] = event
        elif task := self._tasks.get(event.parent):
            self._tasks[event.key] = task

    def _end(self, event: StepEnded, increase: Increase) -> None:
        if event.usage:  # A dry run's calls are paid for too.
            increase.spent(self._team, event.usage)
        if note := self._notes.get(event.key):
            self._note(note, event.value or "null")
        elif task := self._tasks.get(event.key):
            if event.usage:
                task.calls |= event.usage.calls > 0
                task.reuses |= event.usage.reused_calls > 0
            if task.key == event.key and task.started is not None:
                self._end_task(task, event, event.at - task.started, increase)

    def _end_task(self, task: _Task, event: StepEnded, elapsed: float, increase: Increase) -> None:
        self._db.execute("DELETE FROM open_tasks WHERE run = ? AND step = ?", self._run, task.key)
        succeeded = event.status in (Status.OK, Status.DEGRADED)
        # A time limit around an agent cancels it, as a lost race does, but is the agent's failure.
        failed = event.status is Status.FAILED or (event.reason or "").startswith(TIMED_OUT)
        if (succeeded or failed) and (task.calls or not task.reuses):
            agent, seconds = task.agents[0], max(elapsed - event.queued, 0)
            increase.task_ended(agent, succeeded, seconds, event.queued)
            self._db.execute(
                "INSERT INTO ended_tasks VALUES (?, ?, ?, ?, ?, ?, ?) ON CONFLICT DO NOTHING",
                *(agent, event.at, self._run, task.key, succeeded, seconds, event.queued),
            )

    def _pause(self, task: _Task, event: StepPaused) -> None:
        # Rows that another process is deleting are left to it.
        unlocked = " FOR UPDATE SKIP LOCKED" if self._db.is_server else ""
        self._db.execute(
            f"DELETE FROM waits WHERE rowid IN (SELECT rowid FROM waits WHERE until < ?{unlocked})",
            event.at - WAITS_KEPT_SECONDS,
        )
        for agent in task.agents:
            self._insert("waits", event.key, task.key, agent, event.reason, event.at, None)

    def _go_on(self, event: StepResumed) -> None:
        self._db.execute(
            "UPDATE waits SET until = ? WHERE until IS NULL AND run = ? AND step = ?",
            *(event.at, self._run, event.key),
        )

    def _note(self, note: StepStarted, value: str) -> None:
        if (note.kind, note.name) == _PROMPTS:
            covers = note.title.removesuffix(note.label).removesuffix(note.name)
            self._declared += (covers,)
            self._forget_prompt(name := covers + note.name)
            self._insert("prompts", name, digest(value), covers)
            return
        match _parsed(value):  # A user's own note may have this name too.
            case {"layer": str(layer), "routes": list()}:
                self._db.execute(
                    "INSERT INTO routes VALUES (?, ?, ?) "
                    "ON CONFLICT (run, step) DO UPDATE SET layer = excluded.layer",
                    *(self._run, note.key, layer),
                )

    def _forget_prompt(self, name: str) -> None:
        self._db.execute("DELETE FROM prompts WHERE run = ? AND name = ?", self._run, name)

    def _insert(self, table: str, *values: object) -> None:
        marks = ", ?" * len(values)
        self._db.execute(
            f"INSERT INTO {table} VALUES (?{marks}) ON CONFLICT DO NOTHING", self._run, *values
        )


def _parsed(value: str | None) -> object:
    try:
        return json.loads(value or "null")
    except ValueError:  # A number with more digits than Python reads must not fail the write.
        return None
