"""Keeps the traces of the runs that are being looked at, and brings them up to date."""

import asyncio
import json
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from dataclasses import dataclass, field

from stretto.core.events import StepEnded
from stretto.core.history import DECISION
from stretto.patterns.graph import NEEDS
from stretto.server.web.dashboard.run.trace import Trace
from stretto.store.records import RunRecord
from stretto.store.store import Store

MAX_RUNS, MAX_STEPS = 8, 50_000
# Few enough to apply in about a millisecond, so that the server's own runs get their turn.
EVENTS_AT_ONCE = 250


@dataclass
class _Kept:
    trace: Trace = field(default_factory=Trace)
    lock: asyncio.Lock = field(default_factory=asyncio.Lock)


class Traces:
    def __init__(self) -> None:
        self._kept: dict[tuple[str, float], _Kept] = {}

    @asynccontextmanager
    async def current(self, store: Store, run: RunRecord) -> AsyncIterator[Trace]:
        """The trace does not change within the block, so another thread may read it."""
        identity = run.id, run.created  # A pruned run's id may be used again.
        kept = self._kept[identity] = self._kept.pop(identity, _Kept())
        async with kept.lock:
            await _catch_up(store, run.id, kept.trace)
            self._forget_the_oldest()
            yield kept.trace

    def _forget_the_oldest(self) -> None:
        while len(self._kept) > 1:
            steps = sum(len(kept.trace.nodes) for kept in self._kept.values())
            if len(self._kept) <= MAX_RUNS and steps <= MAX_STEPS:
                return
            del self._kept[next(iter(self._kept))]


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
