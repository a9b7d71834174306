"""Reads back what `tally` keeps. `stretto.figures` makes the figures of it."""

from collections import Counter, defaultdict
from dataclasses import dataclass

from stretto.core import Status
from stretto.store.counters import Series, read_counters
from stretto.store.database import Database, Row
from stretto.store.runs import UNFINISHED, Runs


@dataclass(frozen=True, slots=True)
class EndedTask:
    succeeded: bool
    seconds: float
    queued: float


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
    asked: bool
    accepted: int
    rejected: int
    route_layers: Counter[str]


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
            answered = "SELECT count(*) FROM feedback WHERE run = number AND answer ="
            rows = self._db.execute(
                "SELECT number, id, owner, fence, queue, flow, status, created, seconds, cost, "
                "EXISTS (SELECT 1 FROM questions WHERE run = number) AS asked, "
                f"({answered} 'accepted') AS accepted, ({answered} 'rejected') AS rejected "
                "FROM runs WHERE is_work = 1 AND flow = coalesce(?, flow) ORDER BY number",
                team,
            ).fetchall()
        return [_run_facts(row, self._runs.status(row), layers[row["number"]]) for row in rows]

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


def _run_facts(row: Row, status: Status, layers: Counter[str]) -> RunFacts:
    return RunFacts(
        id=row["id"],
        flow=row["flow"],
        status=status,
        created=row["created"],
        seconds=row["seconds"],
        cost=row["cost"],
        asked=bool(row["asked"]),
        accepted=row["accepted"],
        rejected=row["rejected"],
        route_layers=layers,
    )
