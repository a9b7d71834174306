"""The REST API. A run has the same fields as in the command line's JSON."""

import json
from asyncio import to_thread
from datetime import datetime
from typing import Annotated, Any, Literal, get_args
from urllib.parse import unquote

from fastapi import APIRouter, Header, Path, Query, Request, Response
from pydantic import AfterValidator, BaseModel, ConfigDict, Field

from stretto import report
from stretto.core import Problem, Question, Status
from stretto.documents.run_json import local_time, run_fields
from stretto.runtime import Preview
from stretto.server import conversations, downloads, streams, uploads
from stretto.server.errors import Conflict, NotFound
from stretto.server.routing import API_PREFIX, MAX_POSITION, RunId, Serving, refusals
from stretto.server.service import Service, request_schema
from stretto.store.feedback import Answer as FeedbackAnswer
from stretto.store.feedback import FeedbackChanged, FeedbackRecord, Part
from stretto.store.overview import RunQuery
from stretto.store.records import RunRecord
from stretto.teams import stored

MAX_PAGE = 200
_ANSWER = (
    "It must fit the question's schema. A question about a `tool` also takes "
    '{"approved": true, "arguments": {...}} and {"approved": false, "reason": "..."}.'
)
MAX_LIMIT = 10**12

RunStatus = Literal["running", "waiting", "ok", "degraded", "failed", "cancelled", "interrupted"]


FindingId = Annotated[str, Path(description="The finding's id, as the list gives it.")]
TeamName = Annotated[str, Path(description="A served team."), AfterValidator(lambda n: unquote(n))]
IdempotencyKey = Annotated[
    str | None,
    Header(min_length=1, max_length=255, description="Makes the request safe to repeat."),
]

_teams = APIRouter(tags=["teams"])
_runs = APIRouter(prefix="/runs", tags=["runs"])
_questions = APIRouter(tags=["questions"])
_findings = APIRouter(tags=["findings"], responses=refusals(404, 409))


class Strict(BaseModel):
    """A request's body. An unknown field is refused, so that a mistyped one is not just lost."""

    model_config = ConfigDict(extra="forbid", strict=True)


class Spend(BaseModel):
    calls: int
    input_tokens: int
    output_tokens: int
    cost: Annotated[float | None, Field(description="In US dollars; null if a price is unknown.")]
    reused_calls: int
    cached_tokens: Annotated[int, Field(description="The input tokens read from a cache.")]
    tokens: int


class ListedRun(BaseModel):
    run: str
    status: Status
    problems: list[Problem]
    usage: Spend
    flow: str
    started: datetime
    queued: Annotated[bool, Field(description="Whether it waits for a slot here, or for a worker.")]


class Run(ListedRun):
    output: Annotated[Any, Field(description="Null unless the status is ok or degraded.")]
    questions: Annotated[list[Question], Field(description="Those that are open.")]
    deps: Annotated[Any, Field(description="Whom it is for. Null if it was given none.")]
    conversation: str | None


class Team(BaseModel):
    name: str
    flow: Annotated[str, Field(description="What its runs are listed under.")]
    description: str
    input: Annotated[dict[str, Any], Field(description="The JSON schema of its input.")]


class TeamList(BaseModel):
    teams: list[Team]


class Start(Strict):
    team: Annotated[str, Field(description="One of the teams that were named at start-up.")]
    input: Annotated[Any, Field(description="It must fit that team's input schema.")]
    deps: Annotated[Any, Field(description="Whom the run is for. They are stored with it.")] = None
    conversation: Annotated[
        str | None, Field(description="The input is the next message of this conversation.")
    ] = None


class Limits(Strict):
    """A limit that is left out stays as it is, and null is no limit."""

    seconds: Annotated[float, Field(gt=0, le=MAX_LIMIT)] | None = None
    calls: Annotated[int, Field(ge=0, le=MAX_LIMIT)] | None = None
    tokens: Annotated[int, Field(ge=0, le=MAX_LIMIT)] | None = None
    cost: Annotated[float, Field(ge=0, le=MAX_LIMIT, description="In US dollars.")] | None = None


class Resume(Strict):
    budget: Annotated[Limits, Field(description="It counts what is already spent.")] = Limits()
    accept_changes: Annotated[
        bool, Field(description="Go on though an agent has changed. Its finished turns stand.")
    ] = False


class Previews(BaseModel):
    previews: Annotated[dict[str, Preview], Field(description="By the name of each file's part.")]


class Rerun(Strict):
    reuse: Annotated[bool, Field(description="Keep the answer to each unchanged request.")] = True


class RunList(BaseModel):
    runs: list[ListedRun]
    next: Annotated[int | None, Field(description="Give it as `before` for the next page.")]


class Answer(Strict):
    value: Annotated[Any, Field(description=_ANSWER)]


class AskedQuestion(BaseModel):
    run: str
    flow: str
    asked: datetime
    question: Question


class QuestionList(BaseModel):
    questions: list[AskedQuestion]
    total: Annotated[int, Field(description="How many are open, listed or not.")]


class NewFeedback(Strict):
    answer: FeedbackAnswer
    note: Annotated[str, Field(max_length=stored.MAX_NOTE_LENGTH)] | None = None


class FeedbackChange(Strict):
    """A field that is left out stays as it is, and null clears it."""

    answer: FeedbackAnswer | None = None
    note: Annotated[str, Field(max_length=stored.MAX_NOTE_LENGTH)] | None = None
    seen: Annotated[
        dict[Part, str | None],
        Field(description="The answer or note that you last read. If it has changed, you get 409."),
    ] = {}


class Feedback(BaseModel, frozen=True):
    answer: FeedbackAnswer
    note: str | None
    given: datetime


class Finding(BaseModel, frozen=True):
    id: Annotated[str, Field(description="It stays the same when the run is resumed.")]
    place: Annotated[str, Field(description="A file and a line, or a contract and a clause.")]
    severity: str
    category: str
    rule: str | None
    message: str
    feedback: Annotated[Feedback | None, Field(description="Null until it is answered.")]
    note: Annotated[str | None, Field(description="A finding needs no answer to have one.")]


class Findings(BaseModel, frozen=True):
    findings: list[Finding]


@_teams.get("/teams")
async def list_teams(service: Serving) -> TeamList:
    """The teams that were named at start-up."""
    teams = [
        Team(name=o.name, flow=o.flow.name, description=o.description, input=request_schema(o))
        for o in service.teams.values()
    ]
    return TeamList(teams=teams)


@_teams.post(
    "/teams/{team}/runs",
    status_code=202,
    response_description="The run is stored, and will be carried out.",
    responses=refusals(404, 409, 429)
    | {200: {"model": Run, "description": "The run that this key started earlier."}},
)
async def upload_run(
    service: Serving,
    team: TeamName,
    request: Request,
    response: Response,
    idempotency_key: IdempotencyKey = None,
) -> Run:
    """Start a run from the team's form: a part for each file, and the rest as JSON in `input`."""
    form = uploads.Form.of(service.team(team))
    async with uploads.received(request) as parts:
        filled = await to_thread(form.filled, parts)
        deps = await to_thread(uploads.json_in, parts, uploads.DEPS)
        record, is_new = await service.start(
            team, filled, idempotency_key, uploads.read_form, deps=deps
        )
    response.status_code = 202 if is_new else 200
    response.headers["Location"] = _address(request, record)
    return await _full_run(service, record)


@_teams.post("/teams/{team}/preview", responses=refusals(404))
async def preview_upload(service: Serving, team: TeamName, request: Request) -> Previews:
    """Read files as the team would, and say what they hold. It stores nothing, and is free."""
    chosen = service.team(team)

    def read() -> dict[str, Preview]:
        given = uploads.Form.of(chosen).files_in(parts)
        return {name: chosen.preview(name, files) for name, files in given.items()}

    async with uploads.received(request) as parts:
        return Previews(previews=await to_thread(read))


@_runs.get("")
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
    return RunList(
        runs=[ListedRun(**_listed_fields(service, r)) for r in page.runs], next=page.next
    )


@_runs.post(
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
    idempotency_key: IdempotencyKey = None,
) -> Run:
    """Start a run of an offered team."""
    record, is_new = await service.start(
        start.team, start.input, idempotency_key, deps=start.deps, conversation=start.conversation
    )
    response.status_code = 202 if is_new else 200
    response.headers["Location"] = _address(request, record)
    return await _full_run(service, record)


@_runs.post(
    "/{run}/cancel",
    response_description="It has ended.",
    responses=refusals(404) | {202: {"model": Run, "description": "It has yet to stop."}},
)
async def cancel_run(service: Serving, run: RunId, response: Response) -> Run:
    """Stop a run, whichever process it is in. One that has ended stays as it is."""
    record = await service.cancel(run)
    response.status_code = 202 if record.status is Status.RUNNING else 200
    return await _full_run(service, record)


@_runs.post("/{run}/resume", status_code=202, responses=refusals(404, 409, 429))
async def resume_run(service: Serving, run: RunId, how: Resume | None = None) -> Run:
    """Continue a run that was stopped, or retry what failed in it. Nothing finished is repeated."""
    how = how or Resume()
    limits = how.budget.model_dump(exclude_unset=True)
    record = await service.resume(run, limits, accept_changes=how.accept_changes)
    return await _full_run(service, record)


@_runs.post("/{run}/rerun", status_code=202, responses=refusals(404, 409, 429))
async def rerun(
    service: Serving, run: RunId, request: Request, response: Response, how: Rerun | None = None
) -> Run:
    """Start another run on the same input, and give that one."""
    record = await service.rerun(run, reuse=(how or Rerun()).reuse)
    response.headers["Location"] = _address(request, record)
    return await _full_run(service, record)


@_runs.get("/{run}", responses=refusals(404))
async def read_run(service: Serving, run: RunId) -> Run:
    """A run, with its output or its open questions."""
    return await _full_run(service, await service.run(run))


@_questions.get("/questions")
async def list_questions(
    service: Serving, limit: Annotated[int, Query(ge=1, le=MAX_PAGE)] = 50
) -> QuestionList:
    """The open questions of every run, the oldest first."""
    store = service.store
    questions = [
        AskedQuestion(run=q.run, flow=q.flow, asked=local_time(q.asked), question=q.question)
        for q in await store.call(store.overview.inbox, limit)
    ]
    return QuestionList(questions=questions, total=await store.call(store.overview.open_questions))


@_questions.post("/runs/{run}/questions/{question}/answer", responses=refusals(404, 409))
async def answer_question(
    service: Serving,
    run: RunId,
    question: Annotated[str, Path(description="The question's id, such as q1.")],
    answer: Answer,
) -> Run:
    """Record an answer; the first one stands. The run goes on here if this server can run it."""
    return await _full_run(service, await service.answer(run, question, answer.value))


@_questions.post("/runs/{run}/questions/{question}/take-back", responses=refusals(404, 409))
async def take_back_answer(
    service: Serving,
    run: RunId,
    question: Annotated[str, Path(description="The question's id, such as q1.")],
) -> Run:
    """Open an answered question again. That is refused once its run has gone on."""
    return await _full_run(service, await service.take_back(run, question))


@_findings.get("/runs/{run}/findings")
async def list_findings(service: Serving, run: RunId) -> Findings:
    """In the report's order. The run's `output` has each in full."""
    found = await _findings_of(service, run)
    given = await service.store.call(service.store.feedback.of_run, run)
    return Findings(findings=[_shown(each, given.get(each.id)) for each in found])


@_findings.put("/runs/{run}/findings/{finding}")
async def give_feedback(
    service: Serving, run: RunId, finding: FindingId, new: NewFeedback
) -> Finding:
    """Accept or reject a finding. This replaces any earlier answer, and its note."""
    return await _record_feedback(service, run, finding, new, keep=[])


@_findings.patch("/runs/{run}/findings/{finding}")
async def change_feedback(
    service: Serving, run: RunId, finding: FindingId, change: FeedbackChange
) -> Finding:
    """Change a finding's answer or its note, or take either back."""
    keep: list[Part] = [part for part in get_args(Part) if part not in change.model_fields_set]
    return await _record_feedback(service, run, finding, change, keep, change.seen)


async def _record_feedback(
    service: Service,
    run: str,
    finding: str,
    new: NewFeedback | FeedbackChange,
    keep: list[Part],
    seen: dict[Part, str | None] | None = None,
) -> Finding:
    store = service.store
    chosen = next((each for each in await _findings_of(service, run) if each.id == finding), None)
    if chosen is None:
        raise NotFound(f"Run {run} has no finding {finding!r:.80}. Its findings give their ids.")
    feedback = stored.feedback_on(chosen, new.answer, new.note)
    try:
        await store.call(store.feedback.record, run, feedback, keep, seen)
    except FeedbackChanged as error:
        raise Conflict(str(error)) from None
    given = await store.call(store.feedback.of_run, run)
    return _shown(chosen, given.get(chosen.id))


async def _full_run(service: Service, record: RunRecord) -> Run:
    store, output = service.store, None
    if record.status in (Status.OK, Status.DEGRADED):
        stored = await store.call(store.overview.output, record.id)
        output = json.loads(stored or "null", parse_constant=str)  # JSON has no NaN.
    questions = await store.call(store.questions.open, record.id)
    spec = record.spec
    fields: dict[str, Any] = {
        "deps": spec.deps and spec.deps.plain,
        "conversation": spec.conversation,
    }
    return Run(**_listed_fields(service, record) | fields, output=output, questions=questions)


def _listed_fields(service: Service, record: RunRecord) -> dict[str, Any]:
    return run_fields(record.id, record.status, record.problems, record.usage) | {
        "flow": record.flow,
        "started": local_time(record.created),
        "queued": service.is_queued(record),
    }


def _address(request: Request, record: RunRecord) -> str:
    return request.url_for("read_run", run=record.id).path


async def _findings_of(service: Service, run_id: str) -> list[report.Finding]:
    run = await service.run(run_id)
    if (found := await stored.findings_of(service.store, run, service.teams.values())) is not None:
        return found
    if stored.takes_feedback(run, service.teams.values()) and not run.has_output:
        raise Conflict(f"Run {run_id} has no report: it is {run.status}. It has one once it ends.")
    raise Conflict(f"Run {run_id} is not a review, so it has no findings.")


def _shown(finding: report.Finding, given: FeedbackRecord | None) -> Finding:
    answered, note = None, given and given.note
    if given and given.answer:
        answered = Feedback(answer=given.answer, note=given.note, given=local_time(given.at))
    return Finding.model_validate(
        vars(finding) | {"place": finding.full_place, "feedback": answered, "note": note}
    )


router = APIRouter(prefix=API_PREFIX, responses=refusals(400, 401, 403, 413, 415, 422, 503))
for _routes in (_teams, _runs, _questions, _findings):
    router.include_router(_routes)
for _module in (downloads, conversations, streams):
    router.include_router(_module.router)
