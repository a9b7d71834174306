"""`/metrics`, for Prometheus. All are gauges: they describe the store, which a prune makes less."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import reduce

from fastapi import APIRouter, Request, Response
from prometheus_client import CollectorRegistry
from prometheus_client.core import GaugeMetricFamily
from prometheus_client.exposition import choose_encoder
from prometheus_client.registry import Collector

from stretto import figures
from stretto.core import Status
from stretto.server.web.serving import Serving
from stretto.store.totals import Group, Total

MAX_TEAMS = 100
MAX_AGENTS = 200
OTHER_TEAMS = "(other)"
_STATUSES = [status for status in Status if status is not Status.SKIPPED]

Teams = Mapping[str, Mapping[Status, Total]]

router = APIRouter()


@router.get("/metrics", include_in_schema=False)
async def metrics(request: Request, service: Serving) -> Response:
    store = service.store
    offered = (offer.flow.name for offer in service.offers.values())
    scrape = _Scrape(
        _by_team(await store.call(store.totals.read), offered),
        await figures.agents(store),
        await store.call(store.overview.open_questions),
        service.queue_length,
    )
    registry = CollectorRegistry()
    registry.register(scrape)
    encode, media_type = choose_encoder(request.headers.get("accept", ""))
    return Response(encode(registry), media_type=media_type)


@dataclass(eq=False)
class _Scrape(Collector):
    teams: Teams
    agents: Sequence[figures.AgentFigures]
    open_questions: int
    queued_runs: int

    def collect(self) -> Iterator[GaugeMetricFamily]:
        yield from _of_runs(self.teams)
        yield from _of_spend(self.teams)
        yield from _of_agents(self.agents[:MAX_AGENTS])
        left_out = len(self.agents[MAX_AGENTS:])
        for name, meaning, value in (
            ("agents_left_out", f"Agents beyond the {MAX_AGENTS} that are listed.", left_out),
            ("open_questions", "Questions that wait for a person.", self.open_questions),
            ("server_queued_runs", "Runs that wait for a slot on this server.", self.queued_runs),
        ):
            yield GaugeMetricFamily(f"stretto_{name}", meaning, value)


def _by_team(totals: Mapping[Group, Total], offered: Iterable[str]) -> Teams:
    """Every status of every team, so that an alert has a zero to rise from."""
    teams: defaultdict[str, dict[Status, Total]] = defaultdict(
        lambda: dict.fromkeys(_STATUSES, Total())
    )
    nothing_yet = [((name, Status.OK), Total()) for name in offered]
    for (name, status), total in [*nothing_yet, *totals.items()]:
        team = teams[name if name in teams or len(teams) < MAX_TEAMS else OTHER_TEAMS]
        team[status] = team[status].plus(total)
    return teams


def _of_runs(teams: Teams) -> Iterator[GaugeMetricFamily]:
    runs = _gauge("runs", "Runs in the store.", "team", "status")
    seconds = _gauge("run_seconds", "The time that those runs have taken.", "team", "status")
    for team, statuses in teams.items():
        for status, total in statuses.items():
            runs.add_metric([team, status.value], total.runs)
            seconds.add_metric([team, status.value], total.microseconds / 1e6)
    yield from (runs, seconds)


def _of_spend(teams: Teams) -> Iterator[GaugeMetricFamily]:
    sums = {team: reduce(Total.plus, statuses.values()) for team, statuses in teams.items()}

    def gauge(name: str, meaning: str, value: Callable[[Total], float]) -> GaugeMetricFamily:
        family = _gauge(name, meaning, "team")
        for team, total in sums.items():
            family.add_metric([team], value(total))
        return family

    yield gauge("model_calls", "Model calls that were paid for.", lambda t: t.calls)
    yield gauge("reused_calls", "Answers taken from an earlier run.", lambda t: t.reused_calls)
    yield gauge("input_tokens", "Tokens sent to models.", lambda t: t.input_tokens)
    yield gauge("output_tokens", "Tokens written by models.", lambda t: t.output_tokens)
    yield gauge("cost_dollars", "US dollars, without unpriced runs.", lambda t: t.nanodollars / 1e9)
    yield gauge("unpriced_runs", "Runs with a model of unknown price.", lambda t: t.unpriced_runs)


def _of_agents(agents: Sequence[figures.AgentFigures]) -> Iterator[GaugeMetricFamily]:
    for figure in figures.AGENT_FIGURES:
        family = _gauge(f"agent_{figure.name}", figure.definition, "agent")
        for agent in agents:
            if (value := figure.value(agent)) is not None:  # No data is not zero.
                family.add_metric([agent.name], value)
        yield family
    tasks = _gauge("agent_recent_tasks", "How many tasks its times and rate rest on.", "agent")
    bottleneck = _gauge("agent_bottleneck", figures.BOTTLENECK, "agent")
    for agent in agents:
        tasks.add_metric([agent.name], agent.tasks)
        bottleneck.add_metric([agent.name], agent.is_bottleneck)
    yield from (tasks, bottleneck)


def _gauge(name: str, meaning: str, *labels: str) -> GaugeMetricFamily:
    return GaugeMetricFamily(f"stretto_{name}", meaning, labels=labels)
