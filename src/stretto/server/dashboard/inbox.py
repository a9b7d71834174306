"""The open questions of every run, and what became of one."""

import json
from dataclasses import dataclass

from fastapi import APIRouter, Request
from fastapi.responses import HTMLResponse

from stretto.core import Question, UsageError
from stretto.core.values import shown
from stretto.server.dashboard import rendering
from stretto.server.dashboard.forms import is_overdue
from stretto.server.dashboard.rendering import Page, page_of
from stretto.server.errors import NotFound
from stretto.server.routing import Serving
from stretto.server.service import Service
from stretto.store.overview import OpenQuestion
from stretto.store.records import RunRecord
from stretto.teams.stored import reporting_team

PAGE_SIZE = 25
MAX_LISTED = 1000

router = APIRouter()


@dataclass(frozen=True, kw_only=True)
class InboxItem:
    """A question, and the state of its run."""

    run: RunRecord
    question: Question
    asked: float
    state: str = "open"
    answer: object = None
    obstacle: str | None
    """Why this server cannot continue the run."""
    others_open: int = 0
    is_queued: bool = False
    can_take_back: bool = False

    @property
    def is_served(self) -> bool:
        origin = self.run.spec.origin
        return bool(origin and origin.served) and not self.obstacle

    @property
    def has_report(self) -> bool:
        return reporting_team(self.run) is not None


@router.get("/inbox")
async def inbox(
    request: Request,
    service: Serving,
    page: int = 1,
    run: str | None = None,
    question: str = "",
) -> HTMLResponse:
    """With `run` and `question`, it shows that one alone, whether it is open or not."""
    if run is not None:
        entry = await _one(service, run, question)
        return await rendering.page(request, "inbox.html", entries=[entry], paging=None)
    entries, paging = await _open(service, page)
    return await rendering.page(request, "inbox.html", entries=entries, paging=paging)


async def _open(service: Service, page: int) -> tuple[list[InboxItem], Page[OpenQuestion]]:
    store = service.store
    listed = await store.call(store.overview.inbox, MAX_LISTED)
    listed.sort(key=lambda each: is_overdue(each.question))
    paging = page_of(listed, page, PAGE_SIZE)
    entries = []
    for each in paging.items:
        try:
            run = await service.run(each.run)
        except NotFound:  # Pruned meanwhile.
            continue
        obstacle = service.obstacle(run)
        entries.append(
            InboxItem(run=run, question=each.question, asked=each.asked, obstacle=obstacle)
        )
    return entries, paging


async def _one(service: Service, run_id: str, question_id: str) -> InboxItem:
    store = service.store
    try:
        records = await store.call(store.overview.questions_of, run_id)
        (record,) = (each for each in records if each.question.id == question_id)
    except (UsageError, ValueError):
        raise NotFound(f"There is no question {question_id!r:.40} of {run_id!r:.220}.") from None
    run = await service.run(run_id)
    return InboxItem(
        run=run,
        question=record.question,
        asked=record.asked,
        state=record.state,
        answer=record.answer and json.loads(shown(record.answer)),
        obstacle=service.obstacle(run),
        others_open=sum(each.is_open for each in records if each is not record),
        is_queued=service.is_queued(run),
        can_take_back=await store.call(store.questions.is_unread, run_id, question_id),
    )
