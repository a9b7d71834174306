"""A run as one request sees it."""

import time
from collections.abc import AsyncIterator, Iterable
from contextlib import asynccontextmanager
from dataclasses import dataclass

from fastapi import Request

from stretto.core import Status
from stretto.server.refusals import NotFound
from stretto.server.service import Service
from stretto.server.web.dashboard.run.frame import Frame, frame
from stretto.server.web.dashboard.run.node import Node
from stretto.server.web.dashboard.run.trace import Trace
from stretto.server.web.dashboard.run.traces import Traces
from stretto.store.store import Store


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
