"""`/metrics`, for Prometheus."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import accumulate, chain, product

from fastapi import APIRouter, Request, Response
from prometheus_client import Metric
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, HistogramMetricFamily
from prometheus_client.exposition import choose_encoder
from prometheus_client.registry import Collector
from prometheus_client.utils import floatToGoString

from stretto import stats
from stretto.core import Status
from stretto.server.routing import Serving
from stretto.server.service import UNFINISHED
from stretto.store.tally import RESPONSE_BOUNDS, Measure, Series

MAX_NAMES = 100
OTHERS = "(other)"

_ENDS = (Status.OK, Status.DEGRADED, Status.FAILED, Status.CANCELLED, Status.WAITING)

router = APIRouter()


@dataclass(frozen=True)
class _Definition:
    name: str
    meaning: str
    statuses: tuple[Status, ...] = ()


_TEAM_COUNTERS = (
    _Definition(Measure.RUNS_ENDED, "Ends of runs. A resumed run ends again.", _ENDS),
    _Definition(Measure.RUN_SECONDS, "The time that those runs had taken.", _ENDS),
    _Definition(Measure.MODEL_CALLS, "Model calls that were paid for."),
    _Definition(Measure.REUSED_CALLS, "Answers taken from an earlier run."),
    _Definition(Measure.UNPRICED_CALLS, "Calls to a model of unknown price."),
    _Definition(Measure.INPUT_TOKENS, "Tokens sent to models."),
    _Definition(Measure.CACHED_TOKENS, "Input tokens that providers read from their caches."),
    _Definition(Measure.OUTPUT_TOKENS, "Tokens written by models."),
    _Definition(Measure.COST_DOLLARS, "US dollars, without unpriced calls."),
)
_AGENT_COUNTERS = (
    _Definition(Measure.AGENT_TASKS, "Tasks that have ended.", (Status.OK, Status.FAILED)),
    _Definition(Measure.AGENT_QUEUED_SECONDS, "Their time queued or waiting for a person."),
)
_RESPONSES = _Definition(
    Measure.AGENT_RESPONSE_SECONDS, "The time of a task, without its time queued."
)
_RUNS = _Definition("unfinished_runs", "Runs that have not ended.", UNFINISHED)
_QUEUE = _Definition("agent_queue_length", "Tasks that wait for their turn.")
_ACTIVE = _Definition("agent_active", "Tasks that are under way.")
_BOTTLENECK = _Definition("agent_bottleneck", stats.BOTTLENECK)

_Sample = tuple[str, str, str, float]
"""A metric's name, a team or an agent, a status or a bound or nothing, and an amount."""


@router.get("/metrics", include_in_schema=False)
async def metrics(request: Request, service: Serving) -> Response:
    store = service.store
    counters = await store.call(store.facts.counters)
    unfinished = await store.call(store.facts.unfinished_runs)
    questions = await store.call(store.overview.open_questions)
    offered = [team.flow.name for team in service.teams.values()]
    families = [
        *_of_teams(offered, counters, unfinished),
        *_of_agents(counters, await stats.agents(store)),
        GaugeMetricFamily("stretto_open_questions", "Questions for a person.", questions),
        GaugeMetricFamily(
            "stretto_server_queued_runs", "Runs that wait for a slot here.", service.queue_length
        ),
    ]
    encode, media_type = choose_encoder(request.headers.get("accept", ""))
    return Response(encode(_Scrape(families)), media_type=media_type)


def _of_teams(
    offered: Sequence[str],
    counters: Mapping[Series, float],
    unfinished: Mapping[tuple[str, Status], int],
) -> Iterator[Metric]:
    samples = chain(
        ((_RUNS.name, team, "", 0) for team in offered),
        ((*series, n) for series, n in counters.items() if not series.measure.is_of_agents),
        ((_RUNS.name, team, status, n) for (team, status), n in unfinished.items()),
    )
    teams = _Sums("team", samples)
    yield from (teams.family(CounterMetricFamily, kind) for kind in _TEAM_COUNTERS)
    yield teams.family(GaugeMetricFamily, _RUNS)


def _of_agents(
    counters: Mapping[Series, float], workloads: Sequence[stats.AgentStats]
) -> Iterator[Metric]:
    samples = chain(
        ((*series, n) for series, n in counters.items() if series.measure.is_of_agents),
        ((_QUEUE.name, agent.name, "", agent.queue_length) for agent in workloads),
        ((_ACTIVE.name, agent.name, "", agent.active) for agent in workloads),
        ((_BOTTLENECK.name, agent.name, "", agent.is_bottleneck) for agent in workloads),
    )
    agents = _Sums("agent", samples)
    yield from (agents.family(CounterMetricFamily, kind) for kind in _AGENT_COUNTERS)
    yield from (agents.family(GaugeMetricFamily, kind) for kind in (_QUEUE, _ACTIVE, _BOTTLENECK))
    yield agents.histogram(_RESPONSES, Measure.AGENT_RESPONSES)


class _Sums:
    """Samples by team or by agent. The names that come first keep a label of their own."""

    def __init__(self, label: str, samples: Iterable[_Sample]) -> None:
        self._label = label
        self._subjects: dict[str, None] = {}
        self._sums: defaultdict[tuple[str, str, str], float] = defaultdict(float)
        for name, subject, detail, amount in samples:
            has_room = subject in self._subjects or len(self._subjects) < MAX_NAMES
            self._subjects[shown := subject if has_room else OTHERS] = None
            self._sums[name, shown, detail] += amount

    def family(
        self, of: type[CounterMetricFamily | GaugeMetricFamily], kind: _Definition
    ) -> Metric:
        """Every status of every name, so that a rate has a zero to rise from."""
        labels = [self._label, "status"] if kind.statuses else [self._label]
        family = of(f"stretto_{kind.name}", kind.meaning, labels=labels)
        for subject, status in product(self._subjects, kind.statuses or [""]):
            values = [subject, str(status)] if status else [subject]
            family.add_metric(values, self._sums[kind.name, subject, status])
        return family

    def histogram(self, kind: _Definition, counts: Measure) -> Metric:
        family = HistogramMetricFamily(f"stretto_{kind.name}", kind.meaning, labels=[self._label])
        for subject in self._subjects:
            within = accumulate(self._sums[counts, subject, str(b)] for b in RESPONSE_BOUNDS)
            buckets = list(zip(map(floatToGoString, RESPONSE_BOUNDS), within, strict=True))
            family.add_metric([subject], buckets, self._sums[kind.name, subject, ""])
        return family


@dataclass
class _Scrape(Collector):
    families: list[Metric]

    def collect(self) -> list[Metric]:
        return self.families
