"""The pages of one run. Each reads only the values that it shows, and computes in a thread."""

from asyncio import to_thread
from typing import Annotated

from fastapi import APIRouter, Depends, Path, Response

from stretto.core import Status
from stretto.core.journal import QUESTION
from stretto.core.values import shown
from stretto.server.dashboard import coordination, diagnosis, transcript
from stretto.server.dashboard.activity import activity
from stretto.server.dashboard.graph import draw
from stretto.server.dashboard.rendering import Excerpt, of_json, page_of
from stretto.server.dashboard.timeline import StepFilter, question_text, timeline
from stretto.server.dashboard.timing import intervals, queued_seconds, totals
from stretto.server.dashboard.view import Viewing
from stretto.server.errors import NotFound
from stretto.server.routing import MAX_POSITION, RunId, Serving

IN_A_LIST, PROBLEMS_IN_A_PAGE, TURNS_IN_A_PAGE, MAX_TRIES_SHOWN = 50, 10, 20, 20

router = APIRouter(prefix="/runs/{run}")


Filtering = Annotated[StepFilter, Depends()]


@router.get("/steps/{key}")
async def step_page(view: Viewing, key: str, choice: Filtering, turns: int = 1) -> Response:
    step = view.step(key)
    calls = transcript.turns_and_calls(step)
    listed = page_of(calls, turns, TURNS_IN_A_PAGE)
    # One more, as it is the next turn that says whether an answer was rejected.
    read = calls[listed.skipped : listed.skipped + TURNS_IN_A_PAGE + 1]
    values = await view.values(transcript.positions([step, *read]))
    exchanges = await to_thread(transcript.exchanges, step, read, values)
    return await view.render(
        "step",
        step=step,
        seconds=totals(await to_thread(intervals, step, view.now)),
        tries=list(enumerate(step.tries, 1))[-MAX_TRIES_SHOWN:],
        question=step.kind == QUESTION and question_text(values[step.started]),
        input=await _excerpt(values.get(step.started), step.started),
        output=await _excerpt(values.get(step.ended), step.ended),
        turns=listed,
        exchanges=exchanges[:TURNS_IN_A_PAGE],
        choice=choice,
        timeline=step.parts and await timeline(view, step, choice),
    )


@router.get("/activity")
async def activity_part(view: Viewing, service: Serving) -> Response:
    """Apart from the overview, as it is fetched far more often, and costs far less."""
    return await view.render("activity", lines=await activity(view, service))


@router.get("/graph")
async def graph_page(view: Viewing, step: str = "") -> Response:
    top = view.step(step) if step else view.top and view.top.visible
    graph = await to_thread(draw, top, view.trace, view.now) if top else None
    return await view.render("graph", step=top, graph=graph)


@router.get("/messages")
async def messages_page(view: Viewing, page: int = 1) -> Response:
    listed = page_of(coordination.send_steps(view.trace), page, IN_A_LIST)
    values = await view.values(step.ended for step in listed.items)
    messages = await to_thread(coordination.messages, listed.items, values)
    return await view.render("messages", listed=listed, messages=messages)


@router.get("/board")
async def board_page(view: Viewing, key: str = "", page: int = 1) -> Response:
    listed = page_of(coordination.write_steps(view.trace, key), page, IN_A_LIST)
    values = await view.values(transcript.positions(listed.items))
    writes = await to_thread(coordination.writes, listed.items, values)
    return await view.render("board", listed=listed, writes=writes, key=key)


@router.get("/decisions")
async def decisions_page(view: Viewing, page: int = 1) -> Response:
    listed = page_of(coordination.decision_steps(view.trace), page, IN_A_LIST)
    values = await view.values(
        at for step in listed.items for at in coordination.decision_positions(step)
    )
    decisions = await to_thread(lambda: [coordination.decision(s, values) for s in listed.items])
    return await view.render("decisions", listed=listed, decisions=decisions)


@router.get("/values/input")
async def whole_input(service: Serving, run: RunId) -> Response:
    await service.run(run)
    return _download("input", shown(await service.store.input(run)))


@router.get("/values/{position}")
async def whole_value(
    service: Serving, run: RunId, position: Annotated[int, Path(ge=0, le=MAX_POSITION)]
) -> Response:
    await service.run(run)
    values = await service.store.call(service.store.overview.step_values, run, [position])
    if position not in values:
        raise NotFound(f"Run {run} has no such value.")
    return _download(f"value-{position}", values[position])


@router.get("")
async def overview_page(
    view: Viewing, service: Serving, choice: Filtering, problems: int = 1
) -> Response:
    store, trace, record = service.store, view.trace, view.frame.run
    listed = page_of(record.problems, problems, PROBLEMS_IN_A_PAGE)
    ended = await view.values([trace.ended] if trace.history.end else [])
    has_ended = record.status is not Status.RUNNING
    return await view.render(
        "overview",
        cause=has_ended and await to_thread(diagnosis.first_cause, trace),
        lines=await activity(view, service),
        waits=await to_thread(diagnosis.waits, trace),
        queued=await to_thread(queued_seconds, trace, view.now),
        shadows=await store.call(store.overview.shadow_usage, record.id),
        questions=await store.call(store.questions.open, record.id),
        choice=choice,
        timeline=view.top and await timeline(view, view.top.visible, choice),
        problems=listed,
        reporters=await to_thread(diagnosis.reporters, trace, listed.items),
        input=await _excerpt(shown(await store.input(record.id)), "input"),
        output=await _excerpt(ended.get(trace.ended), trace.ended),
    )


async def _excerpt(text: str | None, source: object) -> Excerpt | None:
    return await to_thread(of_json, text, source) if text else None


def _download(name: str, text: str) -> Response:
    headers = {"Content-Disposition": f'attachment; filename="{name}.json"'}
    return Response(text.encode(errors="backslashreplace"), 200, headers, "application/json")
