"""A run as one request sees it."""

import time
from collections.abc import AsyncIterator, Iterable
from contextlib import asynccontextmanager
from dataclasses import dataclass

from fastapi import Request

from stretto.core import Status
from stretto.server.dashboard.trace import Node, Trace, Traces
from stretto.server.errors import NotFound
from stretto.server.reports import has_report
from stretto.server.routing import run_url
from stretto.server.service import UNFINISHED, Service
from stretto.store.records import RunRecord
from stretto.store.store import Store


@dataclass(frozen=True)
class Frame:
    run: RunRecord
    tab: str
    has_report: bool
    obstacle: str | None
    """Why this server cannot resume the run or run it again."""

    @property
    def url(self) -> str:
        return run_url(self.run.id)

    @property
    def api(self) -> str:
        return f"/api/v1{self.url}"

    @property
    def tabs(self) -> list[tuple[str, str]]:
        names = ["Report"] * self.has_report + ["Graph", "Messages", "Board", "Decisions"]
        return [(self.url, "Overview"), *((f"{self.url}/{name.lower()}", name) for name in names)]

    @property
    def can_cancel(self) -> bool:
        return self.run.status in UNFINISHED

    @property
    def can_resume(self) -> bool:
        return not self.obstacle and self.run.status not in (Status.RUNNING, Status.OK)

    @property
    def can_rerun(self) -> bool:
        return not self.obstacle and self.run.status is not Status.RUNNING


async def frame(service: Service, run_id: str, tab: str) -> Frame:
    run = await service.run(run_id)
    return Frame(run, tab, has_report(run), service.obstacle(run))


@dataclass(frozen=True)
class View:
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
        return node.until(self.now) - node.began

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


@asynccontextmanager
async def viewing(request: Request, service: Service, run_id: str, tab: str) -> AsyncIterator[View]:
    if not hasattr(request.app.state, "traces"):
        request.app.state.traces = Traces()
    around = await frame(service, run_id, tab)
    async with request.app.state.traces.current(service.store, around.run) as trace:
        goes_on = around.run.status in (Status.RUNNING, Status.WAITING)
        yield View(around, trace, service.store, time.time() if goes_on else trace.last_at)
