"""The pages about all runs: their list, the agents' statistics, shadows and trends."""

import math
import time
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from typing import Annotated, Literal

from fastapi import APIRouter, Query, Request, Response
from pydantic import BaseModel, BeforeValidator, Field

from stretto import stats
from stretto.core import Status, UsageError
from stretto.runtime.shadows import compare_shadows
from stretto.server.dashboard.rendering import page
from stretto.server.routing import Serving
from stretto.stats import AGENT_STATS, TREND_STATS, AgentStats, Grouping, Period, Stat
from stretto.store.overview import RunQuery
from stretto.store.records import RunRecord

PAGE_SIZE = 50
MAX_AGENTS = 200
MAX_SHADOWS = 100
MAX_ROWS = 200
COLUMNS = 12

STATUSES = [status for status in Status if status is not Status.SKIPPED]  # Only steps are skipped.
RUNS = Stat("runs", "Runs", "count", "How many runs started, without shadows and dry runs.")
SHOWN = (RUNS, *TREND_STATS)

_SORTABLE = {figure.name: figure for figure in AGENT_STATS}

Slot = tuple[str, Period | None]
"""A column's label, and its period unless nothing ran then."""

router = APIRouter()


class RunFilter(BaseModel, frozen=True):
    """A form sends a choice that is left open as empty text."""

    q: Annotated[str, Field(max_length=200)] = ""
    team: Annotated[str, Field(max_length=1000)] = ""
    status: Annotated[Status | None, BeforeValidator(lambda text: text or None)] = None
    before: Annotated[int | None, Field(ge=1, lt=2**63)] = None


@dataclass(frozen=True)
class Column:
    label: str
    text: str
    height: float | None
    """From 0 to 1. None is no data, which must not look like 0."""


@dataclass(frozen=True)
class Chart:
    figure: Stat
    columns: list[Column]
    top: str
    """The value at the top of the scale."""

    @property
    def latest(self) -> Column | None:
        """An unknown price has no height, but something to say."""
        return next((c for c in reversed(self.columns) if c.text != stats.NO_DATA), None)


@router.get("/")
async def runs(
    request: Request, service: Serving, filters: Annotated[RunFilter, Query()]
) -> Response:
    store = service.store
    query = RunQuery(
        text=filters.q.strip(),
        team=filters.team or None,
        status=filters.status,
        before=filters.before,
        limit=PAGE_SIZE,
    )
    return await page(
        request,
        "runs.html",
        found=await store.call(store.overview.runs, query),
        teams=await store.call(store.overview.teams),
        filters=filters,
        statuses=STATUSES,
        elapsed=_elapsed,
        is_queued=service.is_queued,
    )


@router.get("/agents")
async def agents(
    request: Request,
    service: Serving,
    q: Annotated[str, Query(max_length=200)] = "",
    sort: str = "",
) -> Response:
    if sort and sort not in _SORTABLE:
        raise UsageError(f"Agents can be sorted by {', '.join(_SORTABLE)}; not by {sort!r}.")
    everyone = await stats.agents(service.store)
    found = [agent for agent in everyone if q.strip().casefold() in agent.name.casefold()]
    if sort:
        found.sort(key=lambda agent: _worst_first(_SORTABLE[sort], agent))
    return await page(
        request,
        "agents.html",
        agents=found[:MAX_AGENTS],
        found=len(found),
        bottlenecks=[agent for agent in everyone if agent.is_bottleneck],
        slowest=max((agent.p95_seconds or 0 for agent in found), default=0),
        q=q,
        sort=sort,
        figures=AGENT_STATS,
        bottleneck_seconds=stats.BOTTLENECK_SECONDS,
        bottleneck_rule=stats.BOTTLENECK,
    )


@router.get("/agents/tasks")
async def tasks(
    request: Request,
    service: Serving,
    agent: Annotated[str, Query(max_length=1000)],
    show: Literal["", "failed"] = "",
) -> Response:
    """The tasks behind an agent's figures."""
    store = service.store
    found = await store.call(store.facts.tasks_of, agent, stats.RECENT_TASKS)
    shown = [task for task in found if not show or task.status is Status.FAILED]
    return await page(
        request, "tasks.html", agent=agent, tasks=shown, show=show, most=stats.RECENT_TASKS
    )


@router.get("/agents/shadows")
async def shadows(request: Request, service: Serving) -> Response:
    """A page of its own, because it reads whole journals, and the agents' figures read none."""
    comparisons = await compare_shadows(service.store, MAX_SHADOWS)
    return await page(request, "shadows.html", comparisons=comparisons, max_shadows=MAX_SHADOWS)


@router.get("/trends")
async def trends(
    request: Request,
    service: Serving,
    by: Grouping = "week",
    team: Annotated[str, Query(max_length=1000)] = "",
) -> Response:
    store = service.store
    teams = await store.call(store.overview.teams)
    periods = await stats.trends(store, by, team or None)
    slots = []
    if periods and by == "week":
        slots = _weeks(periods)
    elif team or len(teams) == 1:  # The versions of different teams make no trend.
        slots = _versions(periods)
    return await page(
        request,
        "trends.html",
        by=by,
        team=team,
        teams=teams,
        figures=SHOWN,
        charts=[_chart(figure, slots) for figure in SHOWN] if slots else [],
        periods=periods[::-1][:MAX_ROWS],
        days_of=_days_of,
        total=len(periods),
        grouping_rule=stats.WEEK if by == "week" else stats.VERSION,
    )


def _elapsed(run: RunRecord) -> float:
    return (time.time() if run.status is Status.RUNNING else run.updated) - run.created


def _worst_first(figure: Stat, agent: AgentStats) -> tuple[bool, float]:
    """The longest queue or time, or the lowest rate. No data comes last."""
    value = figure.value(agent)
    return value is None, (value or 0) * (1 if figure.unit == "share" else -1)


def _weeks(periods: Sequence[Period]) -> list[Slot]:
    """The weeks up to the last that had runs. An idle week keeps its place on the axis."""
    by_label = {period.label: period for period in periods}
    last = datetime.fromtimestamp(periods[-1].start, UTC)
    labels = (f"{last - timedelta(weeks=back):%G-W%V}" for back in reversed(range(COLUMNS)))
    return [(label, by_label.get(label)) for label in labels]


def _days_of(week: Period) -> str:
    """As in "Dec 21 to Dec 27"."""
    day = datetime.fromtimestamp(week.start, UTC)
    monday = day - timedelta(days=day.weekday())
    return " to ".join(f"{end:%b} {end.day}" for end in (monday, monday + timedelta(days=6)))


def _versions(periods: Sequence[Period]) -> list[Slot]:
    return [(period.label.rpartition("@")[2], period) for period in periods[-COLUMNS:]]


def _chart(figure: Stat, slots: Sequence[Slot]) -> Chart:
    idle = 0 if figure.unit == "count" else None  # No runs is a count of runs, but gives no rate.
    values = [figure.value(period) if period else idle for _, period in slots]
    top = 1 if figure.unit == "share" else _round_up(max(value or 0 for value in values))
    columns = [
        Column(label, period.text(figure) if period else figure.format(idle), value and value / top)
        for (label, period), value in zip(slots, values, strict=True)
    ]
    return Chart(figure, columns, figure.format(top))


def _round_up(value: float) -> float:
    if value <= 0:
        return 1
    power: float = 10 ** math.floor(math.log10(value))
    return next((n * power for n in (1, 2, 3, 4, 5, 6, 8) if n * power >= value), 10 * power)
