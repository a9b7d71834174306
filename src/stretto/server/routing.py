"""What the routes of the API and the dashboard share: the service, and a run's id in a URL."""

from typing import Annotated, Any
from urllib.parse import quote, unquote

from fastapi import Depends, Path, Request
from pydantic import AfterValidator, BaseModel

from stretto.server.service import Service

API_PREFIX = "/api/v1"
MAX_POSITION = 2**63 - 1
"""Of an event or a run in the store."""

# Clients drop `.` and `..` from a path, even when encoded. No id starts with a hyphen.
_DOTS = {"-.": ".", "-..": ".."}

_MEANINGS = {
    400: "The body is not usable JSON, or not a usable form.",
    401: "The token is missing or wrong.",
    403: "The Host or the Origin is not this server's own.",
    404: "There is no such run, conversation, question or team.",
    409: "The request conflicts with the current state.",
    413: "The body is too large.",
    415: "The body is not sent as the route's media type.",
    422: "A parameter, an input or an answer does not fit.",
    429: "There is no room. Try again after the seconds in Retry-After.",
    503: "The store cannot be used.",
}


class Refusal(BaseModel):
    detail: str


def run_url(run_id: str) -> str:
    """The run's page. Its address in the API is this, after the API's prefix."""
    return f"/runs/{'-' * (run_id in _DOTS.values())}{quote(run_id, safe='')}"


def refusals(*statuses: int) -> dict[int | str, dict[str, Any]]:
    """A route's error responses, for the OpenAPI document."""
    content = {"application/json": {"schema": Refusal.model_json_schema()}}
    return {status: {"description": _MEANINGS[status], "content": content} for status in statuses}


def _run_id_in(segment: str) -> str:
    return _DOTS.get(segment) or unquote(segment)


async def _service(request: Request) -> Service:
    service: Service = request.app.state.service
    return service


Serving = Annotated[Service, Depends(_service)]


ConversationId = Annotated[
    str,
    Path(description="The conversation's id, percent-encoded as a run's is."),
    AfterValidator(_run_id_in),
]
RunId = Annotated[
    str,
    Path(description="The run's id, percent-encoded. Write `.` as `-.`, and `..` as `-..`."),
    AfterValidator(_run_id_in),
]
