"""Shows a person who opened a bad address a page, where a program would get JSON."""

import json
from collections.abc import Awaitable, Callable
from http import HTTPStatus
from typing import cast

from fastapi import FastAPI, Request, Response

from stretto.server.web.dashboard.rendering import page

Handler = Callable[[Request, Exception], Awaitable[Response]]


def show_errors_as_pages(app: FastAPI) -> None:
    """Call it once `app` has its handlers. Each must be async, and give JSON with a `detail`."""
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
