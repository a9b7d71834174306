"""Statistics of a store: trends over its runs, and how busy and reliable each agent is.

Each is defined once, here, for the terminal, the dashboard and the docs.
"""

import math
import time
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime
from statistics import fmean
from typing import Literal

from pydantic import BaseModel, ValidationError

from stretto.core import Status
from stretto.core.values import digest
from stretto.patterns.route import WITHOUT_A_MODEL
from stretto.store.overview import EndedTask, Queues, RunFacts
from stretto.store.store import Store

RECENT_TASKS = 100
BOTTLENECK_TASKS = 3
BOTTLENECK_SECONDS = 30

BOTTLENECK = f"An agent is a bottleneck while at least {BOTTLENECK_TASKS} of its tasks are queued."
WEEK = "A run belongs to the week in which it first started, from Monday to Sunday in UTC."
VERSION = (
    "Runs of a team have the same prompt version unless an agent that both used differs in its "
    "instructions, schema, tools or model. An agent that takes several forms within one run is "
    "not compared, and a team may declare its prompts instead."
)

Grouping = Literal["week", "version"]

BUILD_TEAM = "build"
_UNDER_WAY = (Status.RUNNING, Status.WAITING)

NO_DATA = "no data"

RECENT_VERSIONS = 20
VERSION_ID_LENGTH = 6

_Prompts = Sequence[tuple[str, str]]
"""The name and the fingerprint of each agent that a run used."""


@dataclass(frozen=True)
class Stat:
    name: str
    """The field of `Period` or `AgentStats` that holds it, and its key in JSON."""
    title: str
    unit: Literal["count", "share", "seconds", "dollars"]
    definition: str

    def value(self, row: object) -> float | None:
        value: float | None = getattr(row, self.name)
        return value

    def format(self, value: float | None) -> str:
        match self.unit:
            case "count":
                return NO_DATA if value is None else f"{value:,}"
            case "share":
                return percent(value)
            case "dollars":
                return dollars(value)
            case "seconds":
                return duration(value)


TREND_STATS = (
    Stat(
        "completion_rate",
        "Completion rate",
        "share",
        "Of the runs that have ended, the share that ended ok. A degraded, failed, cancelled or "
        "interrupted run counts against it until a resume completes it.",
    ),
    Stat(
        "mean_seconds",
        "Mean time",
        "seconds",
        "The mean time of the runs that ended ok, summed over their resumes. Time queued counts. "
        "Time spent only waiting for a person, or stopped before a resume, does not.",
    ),
    Stat(
        "intervention_rate",
        "Human intervention",
        "share",
        "Of the runs that have ended or asked, the share that put a question, an approval or a "
        "conflict to a person.",
    ),
    Stat(
        "first_pass_rate",
        "First-pass rate",
        "share",
        "Of the tasks that the build team attempted and reported on, the share whose first draft "
        "passed every test that was kept.",
    ),
    Stat(
        "adoption_rate",
        "Adoption rate",
        "share",
        "Of the findings that a person accepted or rejected, the share accepted.",
    ),
    Stat(
        "routed_without_model",
        "Routed without a model",
        "share",
        "Of the choices that routes made, the share made by a rule, a heuristic or the default "
        "with no classifier asked.",
    ),
    Stat(
        "spend",
        "Spend",
        "dollars",
        "What the runs and their shadows paid for model calls, in US dollars. A run or a shadow "
        "that used a model of unknown price is left out, and the sum is then marked as a lower "
        "bound.",
    ),
)

AGENT_STATS = (
    Stat(
        "queue_length",
        "Queue length",
        "count",
        "Its tasks that are waiting for a concurrency slot, for a model or for a tool server. A "
        "task that any of several agents could take counts for each.",
    ),
    Stat(
        "active",
        "Active tasks",
        "count",
        "Its tasks that are under way, and waiting for no turn, person or peer.",
    ),
    Stat(
        "mean_seconds",
        "Mean response",
        "seconds",
        f"The mean time of its last {RECENT_TASKS} tasks, without time queued or waiting for a "
        "person.",
    ),
    Stat(
        "p95_seconds",
        "p95 response",
        "seconds",
        "The time within which 95% of those tasks ended, by nearest rank.",
    ),
    Stat(
        "mean_queued_seconds",
        "Mean wait",
        "seconds",
        "The mean time that those tasks spent queued or waiting for a person.",
    ),
    Stat(
        "success_rate",
        "Success rate",
        "share",
        "The share of those tasks that gave a valid answer. A timeout is a failure. A task that "
        "was cancelled, as a race's loser is, or that only reused answers, is not counted.",
    ),
)


@dataclass(frozen=True, kw_only=True)
class Period:
    """`TREND_STATS` defines the fields. None is no data."""

    label: str
    """A week, as in 2026-W07, or a team and a version, as in review@3fa9c1."""
    start: float
    """When its first run started, in Unix time."""
    changed: tuple[str, ...]
    """For a version, the agents that differ from the version before it."""
    runs: int
    completion_rate: float | None
    mean_seconds: float | None
    intervention_rate: float | None
    first_pass_rate: float | None
    adoption_rate: float | None
    routed_without_model: float | None
    spend: float | None
    unpriced_runs: int
    """How many runs and shadows `spend` leaves out."""
    samples: Mapping[str, int]
    """By field, how many runs, tasks, findings or routes it rests on."""

    def text(self, stat: Stat) -> str:
        text = stat.format(stat.value(self))
        if stat.unit == "dollars" and self.unpriced_runs:
            return "price unknown" if self.spend is None else f"at least {text}"
        return text


@dataclass(frozen=True)
class AgentStats:
    """`AGENT_STATS` defines the fields. None is no data."""

    name: str
    queue_length: int
    active: int
    is_bottleneck: bool
    queue_before: int
    """The queue's length `BOTTLENECK_SECONDS` ago."""
    tasks: int
    """How many tasks the fields below rest on."""
    mean_seconds: float | None
    p95_seconds: float | None
    mean_queued_seconds: float | None
    success_rate: float | None


async def trends(store: Store, by: Grouping = "week", team: str | None = None) -> list[Period]:
    """The oldest first. A week without runs is left out, as are shadows and dry runs."""
    # On the store's thread, so that a large store does not hold up the event loop.
    return await store.call(_trends, store, by, team)


async def agents(store: Store) -> list[AgentStats]:
    """Bottlenecks first, then by the length of the queue, then by name."""
    queues = await store.call(store.facts.queues, time.time() - BOTTLENECK_SECONDS)
    ended = await store.call(store.facts.latest_tasks, RECENT_TASKS)
    names = {*ended, *queues.active, *queues.queued}
    stats = [_agent_stats(name, queues, ended.get(name, [])) for name in names]
    return sorted(stats, key=lambda a: (not a.is_bottleneck, -a.queue_length, a.name))


def duration(seconds: float | None) -> str:
    if seconds is None:
        return NO_DATA
    if round(seconds, 3) < 1:
        return f"{max(seconds, 0) * 1000:.0f} ms"
    if round(seconds, 1) < 60:
        return f"{seconds:.1f} s"
    minutes, rest = divmod(round(seconds), 60)
    hours, minutes = divmod(minutes, 60)
    days, hours = divmod(hours, 24)
    if days:
        return f"{days:,} d {hours} h"
    return f"{hours} h {minutes} min" if hours else f"{minutes} min {rest} s"


def percent(share: float | None) -> str:
    """Only none is 0%, and only all is 100%."""
    if share is None:
        return NO_DATA
    return f"{min(max(share, 0.01), 0.99) if 0 < share < 1 else share:.0%}"


def dollars(amount: float | None) -> str:
    if amount is None:
        return NO_DATA
    if 0 < amount < 0.0001:
        return "<$0.0001"
    return f"${amount:.4f}" if 0 < amount < 1 else f"${amount:,.2f}"


@dataclass(frozen=True)
class _Group:
    label: str
    changed: tuple[str, ...]
    runs: list[RunFacts]


class _BuiltTask(BaseModel):
    state: str
    first_pass: bool


class _Built(BaseModel):
    """As much of the build team's report as is counted. Importing the team would take a second."""

    tasks: list[_BuiltTask]


def _trends(store: Store, by: Grouping, team: str | None) -> list[Period]:
    runs = store.facts.runs(team)
    groups = _by_week(runs) if by == "week" else _by_version(runs, store.facts.prompts(team))
    drafts = {
        r.id: _first_passes(store.overview.output(r.id)) for r in runs if r.flow == BUILD_TEAM
    }
    return sorted((_period(group, drafts) for group in groups), key=lambda period: period.start)


def _by_week(runs: list[RunFacts]) -> list[_Group]:
    weeks = defaultdict(list)
    for run in runs:
        year, week, _ = datetime.fromtimestamp(run.created, UTC).isocalendar()
        weeks[f"{year}-W{week:02}"].append(run)
    return [_Group(label, (), members) for label, members in weeks.items()]


def _by_version(runs: list[RunFacts], prompts: Mapping[str, list[tuple[str, str]]]) -> list[_Group]:
    teams = defaultdict(list)
    for run in runs:
        teams[run.flow].append(run)
    groups: dict[_Version, _Group] = {}
    for team, members in teams.items():
        versions = _versions_of([prompts.get(run.id, []) for run in members])
        for run, version in zip(members, versions, strict=True):
            label = f"{team}@{version.id}" if version.id else team
            groups.setdefault(version, _Group(label, version.changed, [])).runs.append(run)
    return list(groups.values())


def _first_passes(output: str | None) -> list[bool]:
    try:
        tasks = _Built.model_validate_json(output).tasks if output else []
    except ValidationError:  # A user's own team of the same name.
        return []
    return [task.first_pass for task in tasks if task.state != "skipped"]


def _period(group: _Group, drafts: Mapping[str, list[bool]]) -> Period:
    runs = group.runs
    ended = [run for run in runs if run.status not in _UNDER_WAY]
    observed: dict[str, Iterable[float]] = {
        "completion_rate": (run.status is Status.OK for run in ended),
        "mean_seconds": (run.seconds for run in runs if run.status is Status.OK),
        "intervention_rate": (r.asked for r in runs if r.asked or r.status not in _UNDER_WAY),
        "first_pass_rate": (passed for run in runs for passed in drafts.get(run.id, ())),
        "adoption_rate": (took for r in runs for took in [1] * r.accepted + [0] * r.rejected),
        "routed_without_model": (
            layer in WITHOUT_A_MODEL for run in runs for layer in run.route_layers.elements()
        ),
    }
    samples = {name: list(values) for name, values in observed.items()}
    paid = [cost for run in runs for cost in (run.cost, *run.shadow_costs)]
    costs = [cost for cost in paid if cost is not None]
    unpriced = len(paid) - len(costs)
    priced = sum(run.cost is not None for run in runs)
    return Period(
        label=group.label,
        start=min(run.created for run in runs),
        changed=group.changed,
        runs=len(runs),
        **{name: fmean(values) if values else None for name, values in samples.items()},
        spend=None if unpriced and not any(costs) else sum(costs),
        unpriced_runs=unpriced,
        samples={name: len(values) for name, values in samples.items()} | {"spend": priced},
    )


def _agent_stats(name: str, queues: Queues, tasks: list[EndedTask]) -> AgentStats:
    queued, before = queues.queued[name], queues.queued_earlier[name]
    seconds = sorted(task.seconds for task in tasks)
    return AgentStats(
        name=name,
        queue_length=queued,
        active=queues.active[name],
        is_bottleneck=queued >= BOTTLENECK_TASKS,
        queue_before=before,
        tasks=len(tasks),
        mean_seconds=fmean(seconds) if tasks else None,
        p95_seconds=seconds[math.ceil(len(tasks) * 95 / 100) - 1] if tasks else None,
        mean_queued_seconds=fmean(task.queued for task in tasks) if tasks else None,
        success_rate=fmean(task.succeeded for task in tasks) if tasks else None,
    )


@dataclass(eq=False)
class _Version:
    fingerprints: dict[str, str]
    changed: tuple[str, ...] = ()
    """The agents that differ from the version that was in use before it."""
    id: str = ""
    """Empty until one of its runs has used an agent."""

    def differences(self, used: dict[str, str]) -> tuple[str, ...]:
        return tuple(
            name
            for name, fingerprint in used.items()
            if self.fingerprints.get(name, fingerprint) != fingerprint
        )


def _versions_of(runs: Sequence[_Prompts]) -> list[_Version]:
    """The prompt version of each of one team's runs, which are given in order.

    A run uses only some of its team's agents, so no digest of its prompts could be the version.
    Runs are compared instead, on the agents that they have in common.
    """
    dynamic = {
        name for run in runs for name, uses in Counter(n for n, _ in run).items() if uses > 1
    }
    recent, versions = [_Version({})], []
    for run in runs:
        used = dict(sorted(pair for pair in run if pair[0] not in dynamic))
        # An earlier version may fit, because a change can be undone, or two tried side by side.
        if version := next((v for v in recent if not v.differences(used)), None):
            recent.remove(version)
        else:
            version = _Version({}, recent[0].differences(used))
        version.fingerprints |= used
        if used and not version.id:
            version.id = digest(*used, *used.values())[:VERSION_ID_LENGTH]
        recent = [version, *recent[: RECENT_VERSIONS - 1]]
        versions.append(version)
    return versions
