"""How busy each agent is, and how well it has done of late, over every process of a store."""

import math
import time
from dataclasses import dataclass
from statistics import fmean

from stretto.figures.definitions import BOTTLENECK_SECONDS, BOTTLENECK_TASKS, RECENT_TASKS
from stretto.store.overview import EndedTask, Queues
from stretto.store.store import Store


@dataclass(frozen=True)
class AgentFigures:
    """`AGENT_FIGURES` defines the figures. None is no data."""

    name: str
    queue_length: int
    active: int
    is_bottleneck: bool
    queue_before: int
    """The queue's length `BOTTLENECK_SECONDS` ago."""
    tasks: int
    """How many tasks the figures below rest on."""
    mean_seconds: float | None
    p95_seconds: float | None
    mean_queued_seconds: float | None
    success_rate: float | None


async def agents(store: Store) -> list[AgentFigures]:
    """Bottlenecks first, then by the length of the queue, then by name."""
    queues = await store.call(store.facts.queues, time.time() - BOTTLENECK_SECONDS)
    ended = await store.call(store.facts.latest_tasks, RECENT_TASKS)
    names = {*ended, *queues.active, *queues.queued}
    figures = [_figures(name, queues, ended.get(name, [])) for name in names]
    return sorted(figures, key=lambda a: (not a.is_bottleneck, -a.queue_length, a.name))


def _figures(name: str, queues: Queues, tasks: list[EndedTask]) -> AgentFigures:
    queued, before = queues.queued[name], queues.queued_earlier[name]
    seconds = sorted(task.seconds for task in tasks)
    return AgentFigures(
        name=name,
        queue_length=queued,
        active=queues.active[name],
        is_bottleneck=queued >= BOTTLENECK_TASKS and queued > before,
        queue_before=before,
        tasks=len(tasks),
        mean_seconds=fmean(seconds) if tasks else None,
        p95_seconds=seconds[math.ceil(len(tasks) * 95 / 100) - 1] if tasks else None,
        mean_queued_seconds=fmean(task.queued for task in tasks) if tasks else None,
        success_rate=fmean(task.succeeded for task in tasks) if tasks else None,
    )
