"""Keeps what the figures need of a run in tables of their own, as its events are written."""

import json
from dataclasses import dataclass

from stretto.core import Status
from stretto.core.events import (
    TIMED_OUT,
    Event,
    RunEnded,
    RunStarted,
    StepEnded,
    StepPaused,
    StepResumed,
    StepStarted,
)
from stretto.core.history import DECISION
from stretto.core.step_context import NOTE
from stretto.core.values import digest
from stretto.store.counters import Increase
from stretto.store.database import Database

WAITS_KEPT_SECONDS = 60.0

_ROUTE, _PROMPTS, _ASSIGNMENT = (NOTE, "route"), (NOTE, "prompts"), (DECISION, "assignment")


@dataclass(slots=True)
class _Task:
    """One call of an agent, or the wait for whichever of several is free first."""

    key: str
    agents: tuple[str, ...]
    started: float | None
    """None for such a wait."""
    calls: bool = False
    reuses: bool = False


def needs_value(event: Event, previous: Event | None) -> bool:
    """Whether a tally reads this event's value. A note's end directly follows its start."""
    if isinstance(event, StepStarted):
        return (event.kind, event.name) == _ASSIGNMENT
    return isinstance(previous, StepStarted) and (previous.kind, previous.name) in (
        _ROUTE,
        _PROMPTS,
    )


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
        db, is_start = self._db, isinstance(event, RunStarted)
        # A resume or a cancellation may come long after the process died.
        is_prompt = isinstance(event, RunEnded) and event.status is not Status.CANCELLED
        until = event.at if is_prompt else previous_at
        asking = event.asking if isinstance(event, RunEnded) else 0
        worked = "coalesce(?1, updated) - began - ?2"
        is_work, seconds = db.one(
            f"UPDATE runs SET seconds = seconds + CASE WHEN {worked} > 0 THEN {worked} ELSE 0 END, "
            "began = ?3 WHERE number = ?4 RETURNING is_work, seconds",
            *(until, asking, event.at if is_start else None, self._run),
        )
        if self._tasks or not self._is_new:
            db.execute("DELETE FROM open_tasks WHERE run = ?", self._run)
            db.execute("DELETE FROM waits WHERE until IS NULL AND run = ?", self._run)
            declared = "SELECT covers FROM prompts WHERE run = ? AND covers IS NOT NULL"
            self._declared = tuple(covers for (covers,) in db.execute(declared, self._run))
        if isinstance(event, RunStarted):
            self._is_dry = event.dry_run
        elif is_work:
            increase.run_ended(self._team, event.status, seconds)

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
