"""The routes. Each reads only the values that its page shows, and reckons in a thread."""

from asyncio import to_thread
from typing import Annotated

from fastapi import APIRouter, Depends, Path, Query, Request, Response

from stretto.core import Status
from stretto.core.values import shown
from stretto.server.dashboard import coordination, diagnosis, rendering, transcript
from stretto.server.dashboard.graph import draw
from stretto.server.dashboard.rendering import Excerpt, of_json, page_of
from stretto.server.dashboard.timeline import Choice, Show, timeline
from stretto.server.dashboard.timing import stretches, totals
from stretto.server.dashboard.view import View, viewing
from stretto.server.errors import NotFound
from stretto.server.routing import MAX_POSITION, RunId, Serving

IN_A_LIST, PROBLEMS_IN_A_PAGE, TURNS_IN_A_PAGE, MAX_TRIES_SHOWN = 50, 10, 20, 20

router = APIRouter(prefix="/runs/{run}")


async def _choice(
    q: Annotated[str, Query(max_length=200)] = "", show: Show = "", page: int = 1
) -> Choice:
    return Choice(q, show, page)


Chosen = Annotated[Choice, Depends(_choice)]


@router.get("/steps/{key}")
async def step_page(
    request: Request, service: Serving, run: RunId, key: str, choice: Chosen, turns: int = 1
) -> Response:
    async with viewing(request, service, run, "") as view:
        step = view.step(key)
        spoken = transcript.spoken(step)
        listed = page_of(spoken, turns, TURNS_IN_A_PAGE)
        # One more, as it is the next turn that says whether an answer was rejected.
        read = spoken[listed.skipped : listed.skipped + TURNS_IN_A_PAGE + 1]
        values = await view.values(transcript.positions([step, *read]))
        exchanges = await to_thread(transcript.exchanges, read, values)
        return await _page(
            request,
            view,
            "step.html",
            step=step,
            seconds=totals(await to_thread(stretches, step, view.now)),
            tries=list(enumerate(step.tries, 1))[-MAX_TRIES_SHOWN:],
            input=await _excerpt(values.get(step.started), step.started),
            output=await _excerpt(values.get(step.ended), step.ended),
            turns=listed,
            exchanges=exchanges[:TURNS_IN_A_PAGE],
            choice=choice,
            timeline=step.parts and await to_thread(timeline, view, step, choice),
        )


@router.get("/graph")
async def graph_page(request: Request, service: Serving, run: RunId, step: str = "") -> Response:
    async with viewing(request, service, run, "graph") as view:
        top = view.step(step) if step else view.top and view.top.face
        graph = await to_thread(draw, top, view.trace, view.now) if top else None
        return await _page(request, view, "graph.html", step=top, graph=graph)


@router.get("/messages")
async def messages_page(request: Request, service: Serving, run: RunId, page: int = 1) -> Response:
    async with viewing(request, service, run, "messages") as view:
        listed = page_of(coordination.sends(view.trace), page, IN_A_LIST)
        values = await view.values(step.ended for step in listed.items)
        messages = await to_thread(coordination.messages, listed.items, values)
        return await _page(request, view, "messages.html", listed=listed, messages=messages)


@router.get("/board")
async def board_page(
    request: Request, service: Serving, run: RunId, key: str = "", page: int = 1
) -> Response:
    async with viewing(request, service, run, "board") as view:
        listed = page_of(coordination.writers(view.trace, key), page, IN_A_LIST)
        values = await view.values(transcript.positions(listed.items))
        writes = await to_thread(coordination.writes, listed.items, values)
        return await _page(request, view, "board.html", listed=listed, writes=writes, key=key)


@router.get("/decisions")
async def decisions_page(request: Request, service: Serving, run: RunId, page: int = 1) -> Response:
    async with viewing(request, service, run, "decisions") as view:
        listed = page_of(coordination.deciders(view.trace), page, IN_A_LIST)
        values = await view.values(
            at for step in listed.items for at in coordination.evidence(step)
        )
        decisions = await to_thread(
            lambda: [coordination.decision(s, values) for s in listed.items]
        )
        return await _page(request, view, "decisions.html", listed=listed, decisions=decisions)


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
    request: Request, service: Serving, run: RunId, choice: Chosen, problems: int = 1
) -> Response:
    async with viewing(request, service, run, "") as view:
        store, trace, record = service.store, view.trace, view.frame.run
        listed = page_of(record.problems, problems, PROBLEMS_IN_A_PAGE)
        ended = await view.values([trace.ended] if trace.history.end else [])
        has_ended = record.status is not Status.RUNNING
        return await _page(
            request,
            view,
            "overview.html",
            cause=has_ended and await to_thread(diagnosis.first_cause, trace),
            waits=await to_thread(diagnosis.waits, trace),
            is_queued=service.is_queued(record),
            questions=await store.call(store.questions.open, run),
            choice=choice,
            timeline=view.top and await to_thread(timeline, view, view.top.face, choice),
            problems=listed,
            reporters=await to_thread(diagnosis.reporters, trace, listed.items),
            input=await _excerpt(shown(await store.input(run)), "input"),
            output=await _excerpt(ended.get(trace.ended), trace.ended),
        )


async def _page(request: Request, view: View, template: str, /, **context: object) -> Response:
    return await rendering.page(request, f"run/{template}", view=view, frame=view.frame, **context)


async def _excerpt(text: str | None, source: object) -> Excerpt | None:
    return await to_thread(of_json, text, source) if text else None


def _download(name: str, text: str) -> Response:
    headers = {"Content-Disposition": f'attachment; filename="{name}.json"'}
    return Response(text.encode(errors="backslashreplace"), 200, headers, "application/json")
