"""A finished run's result as files, in the formats that the command line writes."""

import io
import json
import mimetypes
import re
from asyncio import to_thread
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from typing import Annotated, Any
from urllib.parse import quote

from fastapi import APIRouter, Path, Query, Response
from pydantic import BaseModel, Field

from stretto.core import Result, UsageError, digest, schema_of
from stretto.core.values import shown
from stretto.documents.run_json import as_json
from stretto.report import to_terminal
from stretto.runtime import Deliverable, Download, Team
from stretto.runtime.team import JSON
from stretto.server.errors import Conflict, NotFound
from stretto.server.routing import RunId, Serving, refusals
from stretto.server.service import Service
from stretto.store.feedback import FeedbackRecord
from stretto.store.records import RunRecord
from stretto.teams.stored import stored_report, team_of

TEXT_WIDTH = 100
_UNFIT_FOR_A_NAME = re.compile(r'[\x00-\x1f\x7f"*/:<>?\\|\ud800-\udfff]')

router = APIRouter(prefix="/runs/{run}/downloads", tags=["downloads"], responses=refusals(404, 409))


class Offered(BaseModel):
    format: str
    title: str
    filename: str
    media_type: str
    findings: Annotated[
        list[str] | None, Field(description="If feedback decides its content, those that go in.")
    ]
    cautions: Annotated[list[str], Field(description="What to know before sending it on.")]


class Downloads(BaseModel):
    downloads: list[Offered]


@dataclass(frozen=True)
class Finished:
    """A run that has an output, as its team reads it."""

    run: RunRecord
    team: Team | None
    """None if its code is neither served nor installed here."""
    value: Any
    """Its input, or None if the team cannot read that."""
    output: Any
    result: Result[Any]

    def deliverables(self, given: Mapping[str, FeedbackRecord]) -> Mapping[str, Deliverable]:
        if self.team is None or self.value is None:
            return {}
        answers = {id: each.answer for id, each in given.items() if each.answer}
        return self.team.deliverables(self.value, self.output, answers)

    def files(self, given: Mapping[str, FeedbackRecord]) -> dict[str, Deliverable]:
        stem = f"{self.run.flow:.80}-{self.run.id}"
        usual = {
            name: Deliverable(
                download.title or name,
                stem + (download.suffix or f"-{name}{_suffix_of(download.media_type)}"),
                download.media_type,
                partial(_encoded, download.render, self.output, self.result),
            )
            for name, download in formats_of(self.team).items()
        }
        return {**self.deliverables(given), **usual}


def formats_of(team: Team | None) -> dict[str, Download]:
    text = Download("text/plain", partial(_as_text, team), title="Text", suffix=".txt")
    return {"text": text, **(team.formats if team else {"json": JSON})}


def selection(file: Deliverable) -> str | None:
    """Which findings go in. A page sends it back, so that it gets the file that it described."""
    if file.includes is None:
        return None
    return digest(*(id for id, goes_in in file.includes.items() if goes_in))[:16]


async def finished(service: Service, run: RunRecord) -> Finished:
    store, served = service.store, service.teams.values()
    if not run.has_output:
        raise Conflict(f"Run {run.id} has no result: it is {run.status}. It has one once it ends.")
    team: Team | None
    if found := await stored_report(store, run, served):
        team, output = found.team, found.output
    else:
        stored = await store.call(store.overview.output, run.id) or "null"
        team, output = await to_thread(_read_output, team_of(run, served), stored)
    result = Result(run.id, run.status, list(run.problems), run.usage, [], output)
    value = None
    # A flow of the user's may give a team's report, from an input of its own.
    if team and team.flow.name == run.flow:
        with suppress(ValueError):
            given = await store.input(run.id)
            value = await to_thread(schema_of(team.flow.takes).read, given)
    if team and value is not None:
        output, result = await to_thread(team.present, value, result)
    return Finished(run, team, value, output, result)


@router.get("")
async def list_downloads(service: Serving, run: RunId) -> Downloads:
    """The formats in which a finished run's result can be had."""
    offered = [
        Offered(
            format=name,
            title=file.title,
            filename=_safe_name(file.filename),
            media_type=file.media_type,
            findings=None if file.includes is None else [i for i, f in file.includes.items() if f],
            cautions=list(file.cautions),
        )
        for name, file in (await _files(service, run)).items()
    ]
    return Downloads(downloads=offered)


@router.get(
    "/{format}",
    response_class=Response,
    responses={200: {"description": "The file.", "content": {"*/*": {"schema": {}}}}},
)
async def download(
    service: Serving,
    run: RunId,
    format: Annotated[str, Path(description="One that the list gives, such as `json`.")],
    seen: Annotated[str | None, Query(include_in_schema=False)] = None,
) -> Response:
    """A finished run's result, as a file."""
    files = await _files(service, run)
    if not (file := next((f for name, f in files.items() if quote(name, "") == format), None)):
        raise NotFound(f"Run {run} has no format {format!r:.80}. It has: {', '.join(files)}")
    if seen not in (None, selection(file)):
        raise Conflict("Someone has changed an answer meanwhile. Check them, and download again.")
    try:
        content = await to_thread(file.render)
    except UsageError as error:
        raise Conflict(str(error)) from None
    name = _safe_name(file.filename)
    plain = re.sub(r"[^ -~]|%", "_", name)
    disposition = f"attachment; filename=\"{plain}\"; filename*=UTF-8''{quote(name, '')}"
    return Response(content, 200, {"Content-Disposition": disposition}, file.media_type)


async def _files(service: Service, run_id: str) -> dict[str, Deliverable]:
    run = await finished(service, await service.run(run_id))
    given = await service.store.call(service.store.feedback.of_run, run_id)
    return await to_thread(run.files, given)


def _read_output(team: Team | None, stored: str) -> tuple[Team | None, Any]:
    try:
        output = team.read_output(stored) if team else NotImplemented
    except ValueError:  # Another flow has the team's name.
        output = NotImplemented
    return (None, json.loads(shown(stored))) if output is NotImplemented else (team, output)


def _as_text(team: Team | None, output: Any, result: Result[Any]) -> str:
    if not (report := team and team.report(output, result)):
        return output if isinstance(output, str) else as_json(output, ensure_ascii=False)
    from rich.console import Console

    text = io.StringIO()
    to_terminal(report, Console(file=text, width=TEXT_WIDTH, force_terminal=False))
    return text.getvalue().removesuffix("\n")


def _encoded(render: Callable[[Any, Result[Any]], str | bytes], *given: Any) -> bytes:
    content = render(*given)
    return content if isinstance(content, bytes) else f"{content}\n".encode(errors="replace")


def _suffix_of(media_type: str) -> str:
    return mimetypes.guess_extension(media_type) or ""


def _safe_name(name: str) -> str:
    return _UNFIT_FOR_A_NAME.sub("_", name)
