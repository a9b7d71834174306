"""Start, read, list, cancel, resume and re-run."""

import json
from typing import Annotated, Any, Literal

from fastapi import APIRouter, Header, Query, Request, Response
from pydantic import BaseModel, Field

from stretto.core import Status
from stretto.server.service import Service
from stretto.server.web.api.shapes import (
    MAX_POSITION,
    ListedRun,
    Run,
    RunId,
    Strict,
    listed_fields,
    refusals,
)
from stretto.server.web.serving import Serving
from stretto.store.overview import RunQuery
from stretto.store.records import RunRecord

MAX_PAGE = 200

RunStatus = Literal["running", "waiting", "ok", "degraded", "failed", "cancelled", "interrupted"]

router = APIRouter(prefix="/runs", tags=["runs"])


class Start(Strict):
    team: Annotated[str, Field(description="One of the teams that were named at start-up.")]
    input: Annotated[Any, Field(description="It must fit that team's input schema.")]


class Rerun(Strict):
    reuse: Annotated[bool, Field(description="Keep the answer to each unchanged request.")] = True


class RunList(BaseModel):
    runs: list[ListedRun]
    next: Annotated[int | None, Field(description="Give it as `before` for the next page.")]


@router.get("")
async def list_runs(
    service: Serving,
    q: Annotated[str, Query(max_length=200, description="Text to search for.")] = "",
    team: Annotated[str | None, Query(max_length=200, description="A run's `flow`.")] = None,
    status: RunStatus | None = None,
    before: Annotated[int | None, Query(ge=0, le=MAX_POSITION)] = None,
    limit: Annotated[int, Query(ge=1, le=MAX_PAGE)] = 50,
) -> RunList:
    """The runs of every process that uses the store, the newest first."""
    query = RunQuery(
        text=q, team=team, status=Status(status) if status else None, before=before, limit=limit
    )
    page = await service.store.call(service.store.overview.runs, query)
    return RunList(runs=[ListedRun(**listed_fields(service, r)) for r in page.runs], next=page.next)


@router.post(
    "",
    status_code=202,
    response_description="The run is stored, and will be carried out.",
    responses=refusals(404, 409, 429)
    | {200: {"model": Run, "description": "The run that this key started earlier."}},
)
async def start_run(
    service: Serving,
    start: Start,
    request: Request,
    response: Response,
    idempotency_key: Annotated[
        str | None,
        Header(min_length=1, max_length=255, description="Makes the request safe to repeat."),
    ] = None,
) -> Run:
    """Start a run of an offered team."""
    record, is_new = await service.start(start.team, start.input, idempotency_key)
    response.status_code = 202 if is_new else 200
    response.headers["Location"] = _address(request, record)
    return await whole(service, record)


@router.post(
    "/{run}/cancel",
    response_description="It has ended.",
    responses=refusals(404) | {202: {"model": Run, "description": "It has yet to stop."}},
)
async def cancel_run(service: Serving, run: RunId, response: Response) -> Run:
    """Stop a run, whichever process it is in. One that has ended stays as it is."""
    record = await service.cancel(run)
    response.status_code = 202 if record.status is Status.RUNNING else 200
    return await whole(service, record)


@router.post("/{run}/resume", status_code=202, responses=refusals(404, 409, 429))
async def resume_run(service: Serving, run: RunId) -> Run:
    """Continue a run that was stopped, or retry what failed in it. Nothing finished is repeated."""
    return await whole(service, await service.resume(run))


@router.post("/{run}/rerun", status_code=202, responses=refusals(404, 409, 429))
async def rerun(
    service: Serving, run: RunId, request: Request, response: Response, how: Rerun | None = None
) -> Run:
    """Start another run on the same input, and give that one."""
    record = await service.rerun(run, reuse=(how or Rerun()).reuse)
    response.headers["Location"] = _address(request, record)
    return await whole(service, record)


@router.get("/{run}", responses=refusals(404))
async def read_run(service: Serving, run: RunId) -> Run:
    """A run, with its output or its open questions."""
    return await whole(service, await service.run(run))


async def whole(service: Service, record: RunRecord) -> Run:
    store, output = service.store, None
    if record.status in (Status.OK, Status.DEGRADED):
        stored = await store.call(store.overview.output, record.id)
        output = json.loads(stored or "null", parse_constant=str)  # JSON has no NaN.
    questions = await store.call(store.questions.open, record.id)
    return Run(**listed_fields(service, record), output=output, questions=questions)


def _address(request: Request, record: RunRecord) -> str:
    return request.url_for("read_run", run=record.id).path
