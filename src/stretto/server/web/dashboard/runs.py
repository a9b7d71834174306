"""The list of runs. Its search, filters and place are all in the address."""

import time
from typing import Annotated

from fastapi import APIRouter, Query, Request, Response
from pydantic import BaseModel, BeforeValidator, Field

from stretto.core import Problem, Status
from stretto.server.web.dashboard.rendering import page
from stretto.server.web.serving import Serving
from stretto.store.overview import RunQuery
from stretto.store.records import RunRecord

PAGE_SIZE = 50
STATUSES = [status for status in Status if status is not Status.SKIPPED]  # Only steps are skipped.

router = APIRouter()


class Filters(BaseModel, frozen=True):
    """A form sends a choice that is left open as empty text."""

    q: Annotated[str, Field(max_length=200)] = ""
    team: Annotated[str, Field(max_length=1000)] = ""
    status: Annotated[Status | None, BeforeValidator(lambda text: text or None)] = None
    before: Annotated[int | None, Field(ge=1, lt=2**63)] = None


@router.get("/")
async def runs(
    request: Request, service: Serving, filters: Annotated[Filters, Query()]
) -> Response:
    store = service.store
    query = RunQuery(
        text=filters.q.strip(),
        team=filters.team or None,
        status=filters.status,
        before=filters.before,
        limit=PAGE_SIZE,
    )
    return await page(
        request,
        "runs.html",
        found=await store.call(store.overview.runs, query),
        teams=await store.call(store.overview.teams),
        filters=filters,
        statuses=STATUSES,
        elapsed=_elapsed,
        first_problem=_first_problem,
    )


def _elapsed(run: RunRecord) -> float:
    return (time.time() if run.status is Status.RUNNING else run.updated) - run.created


def _first_problem(run: RunRecord) -> Problem | None:
    return next((problem for problem in run.problems if problem.kind != "warning"), None)
