"""Sums for Prometheus, over every process that has used the store. They never go down."""

from collections import defaultdict
from enum import StrEnum, auto
from math import inf
from typing import NamedTuple

from stretto.core import Status, Usage
from stretto.store.database import Database

RESPONSE_BOUNDS = (0.1, 0.25, 0.5, 1, 2.5, 5, 10, 20, 40, 80, 160, 320, 640, inf)


class Measure(StrEnum):
    RUNS_ENDED = auto()
    RUN_SECONDS = auto()
    MODEL_CALLS = auto()
    REUSED_CALLS = auto()
    UNPRICED_CALLS = auto()
    INPUT_TOKENS = auto()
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
