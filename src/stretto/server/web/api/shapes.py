"""What the API takes and gives. A run has the fields that the command line's JSON has."""

from datetime import datetime
from typing import Annotated, Any

from fastapi import Path
from pydantic import AfterValidator, BaseModel, ConfigDict, Field

from stretto.core import Problem, Question, Status
from stretto.documents.run_json import local_time, run_fields
from stretto.server.addresses import run_id_in
from stretto.server.service import Service
from stretto.store.records import RunRecord

MAX_POSITION = 2**63 - 1

RunId = Annotated[
    str,
    Path(description="The run's id, percent-encoded. Write `.` as `-.`, and `..` as `-..`."),
    AfterValidator(run_id_in),
]

_MEANINGS = {
    400: "The body is not usable JSON.",
    401: "The token is missing or wrong.",
    403: "The Host or the Origin is not this server's own.",
    404: "There is no such run, question or team.",
    409: "Things do not stand as the request assumes.",
    413: "The body is too large.",
    415: "The body is not sent as application/json.",
    422: "A parameter, an input or an answer does not fit.",
    429: "There is no room. Try again after the seconds in Retry-After.",
    503: "The store cannot be used.",
}


class Refusal(BaseModel):
    detail: str


class Strict(BaseModel):
    """A request's body. An unknown field is refused, so that a mistyped one is not just lost."""

    model_config = ConfigDict(extra="forbid", strict=True)


class Spend(BaseModel):
    calls: int
    input_tokens: int
    output_tokens: int
    cost: Annotated[float | None, Field(description="In US dollars; null if a price is unknown.")]
    reused_calls: int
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


def listed_fields(service: Service, record: RunRecord) -> dict[str, Any]:
    return run_fields(record.id, record.status, record.problems, record.usage) | {
        "flow": record.flow,
        "started": local_time(record.created),
        "queued": service.is_queued(record),
    }


def refusals(*statuses: int) -> dict[int | str, dict[str, Any]]:
    content = {"application/json": {"schema": Refusal.model_json_schema()}}
    return {status: {"description": _MEANINGS[status], "content": content} for status in statuses}
