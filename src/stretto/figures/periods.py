"""The trends: figures over the runs of each week, or of each prompt version."""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from datetime import UTC, datetime
from statistics import fmean
from typing import Literal

from pydantic import BaseModel, ValidationError

from stretto.core import Status
from stretto.figures.definitions import Figure
from stretto.figures.versions import Version, versions_of
from stretto.patterns.route import WITHOUT_A_MODEL
from stretto.store.overview import RunFacts
from stretto.store.store import Store

Grouping = Literal["week", "version"]

BUILD_TEAM = "build"
_UNDER_WAY = (Status.RUNNING, Status.WAITING)


@dataclass(frozen=True, kw_only=True)
class Period:
    """`TREND_FIGURES` defines the figures. None is no data."""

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
    """How many runs `spend` leaves out."""
    samples: Mapping[str, int]
    """By figure, how many runs, tasks, findings or routes it rests on."""

    def text(self, figure: Figure) -> str:
        text = figure.format(figure.value(self))
        if figure.unit == "dollars" and self.unpriced_runs:
            return "price unknown" if self.spend is None else f"at least {text}"
        return text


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


async def trends(store: Store, by: Grouping = "week", team: str | None = None) -> list[Period]:
    """The oldest first. A week without runs is left out, as are shadows and dry runs."""
    # On the store's thread, so that a large store does not hold up the event loop.
    return await store.call(_trends, store, by, team)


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
    groups: dict[Version, _Group] = {}
    for team, members in teams.items():
        versions = versions_of([prompts.get(run.id, []) for run in members])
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
    costs = [run.cost for run in runs if run.cost is not None]
    unpriced = len(runs) - len(costs)
    return Period(
        label=group.label,
        start=min(run.created for run in runs),
        changed=group.changed,
        runs=len(runs),
        **{name: fmean(values) if values else None for name, values in samples.items()},
        spend=None if unpriced and not any(costs) else sum(costs),
        unpriced_runs=unpriced,
        samples={name: len(values) for name, values in samples.items()} | {"spend": len(costs)},
    )
