"""How busy each agent is, and how each step compares with its shadow."""

from typing import Annotated

from fastapi import APIRouter, Query, Request, Response

from stretto import figures
from stretto.core import UsageError
from stretto.figures import AGENT_FIGURES, AgentFigures, Figure
from stretto.runtime.comparison import compare_shadows
from stretto.server.web.dashboard.rendering import page
from stretto.server.web.serving import Serving

MAX_AGENTS = 200
MAX_SHADOWS = 100
MAX_CASES = 10
MAX_FIELDS = 8
MAX_CHARACTERS = 2000

_SORTABLE = {figure.name: figure for figure in AGENT_FIGURES}

router = APIRouter(prefix="/agents")


@router.get("")
async def agents(
    request: Request,
    service: Serving,
    q: Annotated[str, Query(max_length=200)] = "",
    sort: str = "",
) -> Response:
    if sort and sort not in _SORTABLE:
        raise UsageError(f"Agents can be sorted by {', '.join(_SORTABLE)}; not by {sort!r}.")
    everyone = await figures.agents(service.store)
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
        figures=AGENT_FIGURES,
        bottleneck_rule=figures.BOTTLENECK,
    )


@router.get("/shadows")
async def shadows(request: Request, service: Serving) -> Response:
    """A page of its own, because it reads whole journals, and the agents' figures read none."""
    return await page(
        request,
        "shadows.html",
        comparisons=await compare_shadows(service.store, MAX_SHADOWS),
        max_shadows=MAX_SHADOWS,
        max_cases=MAX_CASES,
        max_fields=MAX_FIELDS,
        max_characters=MAX_CHARACTERS,
    )


def _worst_first(figure: Figure, agent: AgentFigures) -> tuple[bool, float]:
    """The longest queue or time, or the lowest rate. No data comes last."""
    value = figure.value(agent)
    return value is None, (value or 0) * (1 if figure.unit == "share" else -1)
