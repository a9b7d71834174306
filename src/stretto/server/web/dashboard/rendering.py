"""Turns a template and its context into a page."""

import asyncio
from urllib.parse import urlencode

from fastapi import Request
from fastapi.responses import HTMLResponse
from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup

from stretto.documents.printing import printable
from stretto.server.addresses import run_url
from stretto.server.web.dashboard.questions import presented
from stretto.server.web.dashboard.wording import FILTERS


def _visible(value: object) -> object:
    """Control characters and direction marks are spelled out, so text cannot disguise itself."""
    if isinstance(value, str) and not isinstance(value, Markup):
        return printable(value.replace("\r\n", "\n"))
    return value


def link(path: str, **query: object) -> str:
    """An address, without the parameters that are empty."""
    given = {name: value for name, value in query.items() if value not in (None, "")}
    return f"{path}?{urlencode(given)}" if given else path


templates = Environment(
    loader=PackageLoader(__package__),
    autoescape=True,
    undefined=StrictUndefined,
    finalize=_visible,
    trim_blocks=True,
    lstrip_blocks=True,
    auto_reload=False,
)
templates.filters |= {function.__name__: function for function in FILTERS}
templates.globals |= {"link": link, "run_url": run_url, "presented": presented}


async def page(request: Request, template: str, /, **context: object) -> HTMLResponse:
    """Templates also get `path` as sent, and the store's `pulse` from before any reading."""
    context |= {
        "path": request.scope["raw_path"].decode(),
        "pulse": getattr(request.state, "pulse", None),
    }
    # In a thread, because the server's own runs share this event loop.
    text = await asyncio.to_thread(lambda: templates.get_template(template).render(context))
    body = text.encode(errors="backslashreplace")  # JSON can hold half of a surrogate pair.
    return HTMLResponse(body, headers={"Cache-Control": "no-store"})
