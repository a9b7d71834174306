"""The findings of a code review or of a contract review, and whether each was taken up."""

from datetime import datetime
from typing import Annotated

from fastapi import APIRouter, Path
from pydantic import BaseModel, Field

from stretto.documents.run_json import local_time
from stretto.server import feedback
from stretto.server.refusals import Conflict, NotFound
from stretto.server.reports import stored_report
from stretto.server.service import Service
from stretto.server.web.api.shapes import RunId, Strict, refusals
from stretto.server.web.serving import Serving
from stretto.store.feedback import Answer, FeedbackRecord

FindingId = Annotated[str, Path(description="The finding's id, as the list gives it.")]

router = APIRouter(tags=["findings"], responses=refusals(404, 409))


class NewFeedback(Strict):
    answer: Answer
    note: Annotated[str, Field(max_length=feedback.MAX_NOTE_LENGTH)] | None = None


class Feedback(BaseModel, frozen=True):
    answer: Answer
    note: str | None
    given: datetime


class Finding(BaseModel, frozen=True):
    id: Annotated[str, Field(description="It stays the same when the run is resumed.")]
    place: Annotated[str, Field(description="A file and a line, or a contract and a clause.")]
    severity: str
    category: str
    rule: str | None
    message: str
    feedback: Feedback | None


class Findings(BaseModel, frozen=True):
    findings: list[Finding]


@router.get("/runs/{run}/findings")
async def list_findings(service: Serving, run: RunId) -> Findings:
    """In the report's order. The run's `output` has each in full."""
    found = await _findings(service, run)
    given = await service.store.call(service.store.feedback.of_run, run)
    return Findings(findings=[_shown(each, given.get(each.id)) for each in found])


@router.put("/runs/{run}/findings/{finding}")
async def give_feedback(
    service: Serving, run: RunId, finding: FindingId, new: NewFeedback
) -> Finding:
    """Accept or reject a finding. This replaces any earlier answer, and its note."""
    store = service.store
    chosen = next((each for each in await _findings(service, run) if each.id == finding), None)
    if chosen is None:
        raise NotFound(f"Run {run} has no finding {finding!r:.80}. Its findings give their ids.")
    await feedback.record(store, run, chosen.answered(new.answer, new.note))
    given = await store.call(store.feedback.of_run, run)
    return _shown(chosen, given.get(chosen.id))


async def _findings(service: Service, run_id: str) -> list[feedback.Finding]:
    run = await service.run(run_id)
    if (found := feedback.findings_in(await stored_report(service.store, run_id))) is not None:
        return found
    if feedback.lacks_its_report(run):
        raise Conflict(f"Run {run_id} has no report: it is {run.status}. It has one once it ends.")
    raise Conflict(f"Run {run_id} is not a review, of code or of a contract.")


def _shown(finding: feedback.Finding, given: FeedbackRecord | None) -> Finding:
    answered = given and Feedback(answer=given.answer, note=given.note, given=local_time(given.at))
    return Finding.model_validate(vars(finding) | {"feedback": answered})
