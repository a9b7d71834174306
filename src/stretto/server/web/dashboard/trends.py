"""The figures of each week or prompt version, as charts and as a table."""

from typing import Annotated

from fastapi import APIRouter, Query, Request, Response

from stretto import figures
from stretto.figures import TREND_FIGURES, Figure, Grouping
from stretto.server.web.dashboard import charts
from stretto.server.web.dashboard.rendering import page
from stretto.server.web.serving import Serving

MAX_ROWS = 200
RUNS = Figure("runs", "Runs", "count", "How many runs started, without shadows and dry runs.")
SHOWN = (RUNS, *TREND_FIGURES)

router = APIRouter()


@router.get("/trends")
async def trends(
    request: Request,
    service: Serving,
    by: Grouping = "week",
    team: Annotated[str, Query(max_length=1000)] = "",
) -> Response:
    store = service.store
    teams = await store.call(store.overview.teams)
    periods = await figures.trends(store, by, team or None)
    slots = []
    if periods and by == "week":
        slots = charts.weeks(periods)
    elif team or len(teams) == 1:  # The versions of different teams make no trend.
        slots = charts.versions(periods)
    return await page(
        request,
        "trends.html",
        by=by,
        team=team,
        teams=teams,
        figures=SHOWN,
        charts=[charts.chart(figure, slots) for figure in SHOWN] if slots else [],
        periods=periods[::-1][:MAX_ROWS],
        days_of=charts.days_of,
        total=len(periods),
        grouping_rule=figures.WEEK if by == "week" else figures.VERSION,
    )
