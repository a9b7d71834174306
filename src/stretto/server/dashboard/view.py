"""A run as one request sees it, from a cache of the traces of the runs being looked at."""

import asyncio
import json
import time
from collections.abc import AsyncIterator, Iterable, Mapping
from contextlib import asynccontextmanager
from dataclasses import dataclass, replace
from typing import Annotated

from fastapi import Depends, Request, Response

from stretto.core import Budget, Status
from stretto.core.journal import DECISION, StepEnded
from stretto.patterns.dag import NEEDS
from stretto.runtime import Download
from stretto.server.dashboard.rendering import page
from stretto.server.dashboard.trace import Node, Trace
from stretto.server.downloads import formats_of
from stretto.server.errors import NotFound
from stretto.server.routing import API_PREFIX, RunId, Serving, run_url
from stretto.server.service import UNFINISHED, Service
from stretto.store.records import RunRecord
from stretto.store.store import Store
from stretto.teams.stored import team_of

MAX_CACHED_RUNS, MAX_CACHED_STEPS = 8, 50_000
# Few enough to apply in about a millisecond, so that the server's own runs get their turn.
EVENTS_AT_ONCE = 250


@dataclass(frozen=True)
class Limit:
    name: str
    title: str
    amount: float | None
    spent: float | None
    """None if a price is unknown."""
    ceiling: float | None

    @property
    def is_reached(self) -> bool:
        return self.amount is not None and (self.spent is None or self.spent >= self.amount)

    @property
    def proposed(self) -> float | None:
        """One with which a resume can go on."""
        if not self.is_reached:
            return self.amount
        doubled = 2 * float(f"{self.spent or 0:.2g}") or None
        return min((each for each in (doubled, self.ceiling) if each is not None), default=None)


@dataclass(frozen=True)
class Frame:
    """What every page of a run shows above its tabs."""

    run: RunRecord
    tab: str
    has_report: bool
    obstacle: str | None
    """Why this server cannot resume the run or run it again."""
    is_queued: bool
    budget: Budget
    """What a resume would give it."""
    ceilings: Mapping[str, float]
    formats: Mapping[str, Download]
    """Empty until it has a result."""

    @property
    def url(self) -> str:
        return run_url(self.run.id)

    @property
    def api(self) -> str:
        return API_PREFIX + self.url

    @property
    def tabs(self) -> list[tuple[str, str]]:
        names = ["Report"] * self.has_report + ["Graph", "Messages", "Board", "Decisions"]
        return [(self.url, "Overview"), *((f"{self.url}/{name.lower()}", name) for name in names)]

    @property
    def limits(self) -> list["Limit"]:
        usage, budget = self.run.usage, self.budget
        stops = [problem.reason for problem in self.run.problems if problem.kind == "budget"]
        timed_out = budget.seconds if budget.out_of_time in stops else 0
        rows = [
            ("calls", "Model calls", budget.calls, usage.calls),
            ("tokens", "Tokens", budget.tokens, usage.tokens),
            ("cost", "Cost in US dollars", budget.cost, usage.cost),
            ("seconds", "Seconds for each resume", budget.seconds, timed_out),
        ]
        return [Limit(*row, self.ceilings.get(row[0])) for row in rows]

    @property
    def can_cancel(self) -> bool:
        return self.run.status in UNFINISHED

    @property
    def can_resume(self) -> bool:
        return not self.obstacle and self.run.status not in (Status.RUNNING, Status.OK)

    @property
    def can_rerun(self) -> bool:
        is_repeatable = not (self.obstacle or self.run.spec.conversation)
        return is_repeatable and self.run.status is not Status.RUNNING


async def frame(service: Service, run_id: str, tab: str) -> Frame:
    run = await service.run(run_id)
    formats = formats_of(team_of(run, service.teams.values())) if run.has_output else {}
    rest = service.is_queued(run), service.budget_of(run), service.ceilings(run), formats
    return Frame(run, tab, service.has_report(run), service.obstacle(run), *rest)


@dataclass(frozen=True)
class View:
    request: Request
    frame: Frame
    trace: Trace
    store: Store
    now: float
    """Where the bars of unfinished steps end."""

    @property
    def top(self) -> Node | None:
        """The flow itself. A run that was resumed over changed code may have had an earlier one."""
        return max(self.trace.roots, key=lambda root: root.started, default=None)

    def status(self, node: Node) -> Status:
        return self.trace.status(node, self.frame.run.status)

    def seconds(self, node: Node) -> float:
        """Without the time between its run's stop and the resume."""
        return node.seconds(self.now)

    def url(self, node: Node) -> str:
        return f"{self.frame.url}/steps/{node.key}"

    def step(self, key: str) -> Node:
        if key not in self.trace.nodes:
            raise NotFound(f"Run {self.frame.run.id} has no such step.")
        return self.trace.nodes[key]

    async def values(self, positions: Iterable[int]) -> dict[int, str]:
        """The JSON of those events that have a value."""
        read = self.store.overview.step_values
        return await self.store.call(read, self.frame.run.id, list(positions))

    async def render(self, name: str, /, **context: object) -> Response:
        """`name` is the template's, and also the tab's unless that is the overview."""
        around = self.frame if name in ("overview", "step") else replace(self.frame, tab=name)
        return await page(self.request, f"run/{name}.html", view=self, frame=around, **context)


class TraceCache:
    def __init__(self) -> None:
        self._entries: dict[tuple[str, float], tuple[Trace, asyncio.Lock]] = {}

    @asynccontextmanager
    async def current(self, store: Store, run: RunRecord) -> AsyncIterator[Trace]:
        """The trace does not change within the block, so another thread may read it."""
        entries, key = self._entries, (run.id, run.created)  # A pruned run's id may be used again.
        trace, lock = entries[key] = entries.pop(key, (Trace(), asyncio.Lock()))
        async with lock:
            await _catch_up(store, run.id, trace)
            while len(entries) > 1 and self._is_too_large():
                del entries[next(iter(entries))]
            yield trace

    def _is_too_large(self) -> bool:
        steps = sum(len(trace.nodes) for trace, _ in self._entries.values())
        return len(self._entries) > MAX_CACHED_RUNS or steps > MAX_CACHED_STEPS


async def _catch_up(store: Store, run_id: str, trace: Trace) -> None:
    while True:
        events = await store.call(store.overview.events, run_id, trace.position, EVENTS_AT_ONCE)
        graphs = {}
        for position, _, event in events:
            trace.apply(position, event)
            if isinstance(event, StepEnded):
                node = trace.nodes[event.key]
                if (node.kind, node.record.start.name) == (DECISION, NEEDS):
                    graphs[position] = node.key
        if graphs:
            values = await store.call(store.overview.step_values, run_id, list(graphs))
            trace.needs |= {graphs[position]: json.loads(text) for position, text in values.items()}
        if len(events) < EVENTS_AT_ONCE:
            return


async def _view(request: Request, service: Serving, run: RunId) -> AsyncIterator[View]:
    around = await frame(service, run, "")
    async with request.app.state.traces.current(service.store, around.run) as trace:
        is_live = around.run.status in (Status.RUNNING, Status.WAITING)
        yield View(request, around, trace, service.store, time.time() if is_live else trace.last_at)


# The trace is released before the page is sent, so a slow client holds up no other.
Viewing = Annotated[View, Depends(_view, scope="function")]
