"""List the open questions, and answer one."""

from datetime import datetime
from typing import Annotated, Any

from fastapi import APIRouter, Path, Query
from pydantic import BaseModel, Field

from stretto.core import Question
from stretto.documents.run_json import local_time
from stretto.server.web.api.runs import MAX_PAGE, whole
from stretto.server.web.api.shapes import Run, RunId, Strict, refusals
from stretto.server.web.serving import Serving

router = APIRouter(tags=["questions"])


class Answer(Strict):
    value: Annotated[Any, Field(description="It must fit the question's schema.")]


class AskedQuestion(BaseModel):
    run: str
    flow: str
    asked: datetime
    question: Question


class QuestionList(BaseModel):
    questions: list[AskedQuestion]
    total: Annotated[int, Field(description="How many are open, listed or not.")]


@router.get("/questions")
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


@router.post("/runs/{run}/questions/{question}/answer", responses=refusals(404, 409))
async def answer_question(
    service: Serving,
    run: RunId,
    question: Annotated[str, Path(description="The question's id, such as q1.")],
    answer: Answer,
) -> Run:
    """Record an answer; the first one stands. The run goes on here if this server can run it."""
    return await whole(service, await service.answer(run, question, answer.value))
