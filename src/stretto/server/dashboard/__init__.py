"""The dashboard's pages. They only read: whatever a page does, it does through the API."""

import json
from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from http import HTTPStatus
from pathlib import Path
from typing import Annotated, cast

from fastapi import APIRouter, Depends, FastAPI, HTTPException, Request, Response
from fastapi.staticfiles import StaticFiles

from stretto.server.dashboard import inbox, new_run, pages, reports, run_pages
from stretto.server.dashboard.rendering import page
from stretto.server.routing import Serving

# Not left to the system's table: a browser refuses a module that Windows calls text/plain.
TYPES = {".css": "text/css", ".js": "text/javascript", ".svg": "image/svg+xml"}
FOLDER = Path(__file__).with_name("static")

_files = StaticFiles(directory=FOLDER)

Handler = Callable[[Request, Exception], Awaitable[Response]]

router = APIRouter(include_in_schema=False)


@dataclass(frozen=True)
class Pulse:
    """The cheapest sign that the store has changed. An open page polls it."""

    stamp: str
    inbox: int


async def _take_pulse(request: Request, service: Serving) -> Pulse:
    """Runs before each page reads the store, so that a change meanwhile is never missed."""
    overview = service.store.overview

    def read() -> Pulse:
        inbox = overview.open_questions()
        return Pulse(f"{overview.last_position()}-{inbox}", inbox)

    request.state.pulse = taken = await service.store.call(read)
    return taken


@router.get("/pulse")
async def pulse(taken: Annotated[Pulse, Depends(_take_pulse)]) -> Pulse:
    return taken


@router.get("/static/{name}")
async def asset(request: Request, name: str) -> Response:
    """Styles and scripts ship in the package, so the dashboard works offline."""
    if (kind := TYPES.get(Path(name).suffix)) is None:
        raise HTTPException(404)
    response = await _files.get_response(name, request.scope)
    # Kept, but checked on each use, so that an upgrade shows at once.
    response.headers.update({"Content-Type": f"{kind}; charset=utf-8", "Cache-Control": "no-cache"})
    return response


def show_errors_as_pages(app: FastAPI) -> None:
    """Show a person a page where a program gets JSON.

    Call it once `app` has its handlers. Each must be async, and give JSON with a `detail`.
    """
    for kind, handler in app.exception_handlers.items():
        app.exception_handlers[kind] = _showing(cast(Handler, handler))


def _showing(handler: Handler) -> Handler:
    async def show(request: Request, error: Exception) -> Response:
        refusal = await handler(request, error)
        is_for_a_person = "text/html" in request.headers.get("accept", "")
        if not is_for_a_person or request.url.path.startswith("/api/"):
            return refusal
        status, detail = HTTPStatus(refusal.status_code), json.loads(bytes(refusal.body))["detail"]
        if detail == HTTPStatus.NOT_FOUND.phrase:
            detail = "The dashboard has no page at this address."
        response = await page(request, "error.html", status=status, detail=detail)
        response.status_code = status
        return response

    return show


for _module in (pages, new_run, run_pages, reports, inbox):
    router.include_router(_module.router, dependencies=[Depends(_take_pulse)])
