"""Renders the pages: the templates, their filters, and the parts of long lists and values."""

import asyncio
import json
import math
import re
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Generic, TypeVar
from urllib.parse import quote, urlencode

from fastapi import Request
from fastapi.responses import HTMLResponse
from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup

from stretto.core import files
from stretto.documents.printing import printable
from stretto.documents.run_json import finite
from stretto.report.document import badge
from stretto.report.html import LANGUAGE_TAGS, line_of
from stretto.server.dashboard.forms import presented
from stretto.server.downloads import selection
from stretto.server.routing import run_url
from stretto.stats import NO_DATA, dollars, duration, percent

MAX_SHOWN = 4000
MAX_INDENTED = 200_000

# A PNG, JPEG, GIF, WebP or PDF in base64, as a program or a tool may put one into plain text.
_ENCODED_FILE = re.compile(r"(?:iVBORw0KGgo|/9j/|R0lGOD|UklGR|JVBERi0)[A-Za-z0-9+/]{200,}={0,2}")

T = TypeVar("T")


@dataclass(frozen=True)
class Page(Generic[T]):
    items: Sequence[T]
    number: int
    last: int
    skipped: int
    total: int


@dataclass(frozen=True)
class Excerpt:
    text: str
    left_out: int
    """In characters."""
    source: str
    """What follows `/values/` in the address of the whole."""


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


def page_of(items: Sequence[T], number: int, size: int) -> Page[T]:
    """A number out of range gives the nearest page, as a live list may shrink."""
    last = max(1, math.ceil(len(items) / size))
    number = min(max(number, 1), last)
    skipped = (number - 1) * size
    return Page(items[skipped : skipped + size], number, last, skipped, len(items))


def of_text(text: str, source: object, most: int = MAX_SHOWN) -> Excerpt:
    text = _ENCODED_FILE.sub(lambda file: f"[a file of {len(file[0]) * 3 // 4:,} bytes]", text)
    return Excerpt(text[:most], max(len(text) - most, 0), str(source))


def of_value(value: object, source: object, most: int = MAX_SHOWN) -> Excerpt:
    return of_text(pretty(value), source, most)


def of_json(text: str, source: object, most: int = MAX_SHOWN) -> Excerpt:
    """Indenting is slow, and nearly all of a large value is cut anyway."""
    if len(text) <= MAX_INDENTED or text.startswith('"'):
        with suppress(ValueError, RecursionError):
            return of_value(json.loads(text, object_hook=_file_in_words), source, most)
    return of_text(text, source, most)


def _file_in_words(fields: dict[str, object]) -> object:
    match fields:
        case {"type": files.MARK, "media_type": str(kind), "size": int(size)}:
            return f"[File {fields.get('name') or 'without a name'}, {kind}, {size:,} bytes]"
    return fields


def moment(at: float) -> Markup:
    """A Unix time, which the browser rewrites as "5 min ago" or as a date in its own zone."""
    try:
        when = datetime.fromtimestamp(at, UTC)
    except (OverflowError, ValueError, OSError):  # A question's deadline can be any number.
        return Markup("in the far future")
    element = Markup('<time datetime="{}">{}</time>')
    return element.format(when.isoformat(timespec="seconds"), f"{when:%Y-%m-%d %H:%M} UTC")


def number(amount: float | None) -> str:
    return NO_DATA if amount is None else f"{amount:,.0f}"


def count(amount: int, noun: str) -> str:
    return f"{amount:,} {noun}{'' if amount == 1 else 's'}"


def tokens(amount: int) -> str:
    return count(amount, "token")


def cost(amount: float | None) -> str:
    return "unknown" if amount is None else dollars(amount)


def pretty(value: object) -> str:
    """Text as it is, and any other value as indented JSON."""
    if isinstance(value, str):
        return value
    return json.dumps(finite(value), ensure_ascii=False, indent=2)


def clip(text: str, limit: int) -> str:
    return text if len(text) <= limit else f"{text[:limit]}…"


def segment(text: str) -> str:
    """One segment of a URL's path. Jinja's `urlencode` would leave a slash as it is."""
    return quote(text, safe="")


def link(path: str, **query: object) -> str:
    """An address, without the parameters that are empty."""
    given = {name: value for name, value in query.items() if value not in (None, "")}
    return f"{path}?{urlencode(given)}" if given else path


def _visible(value: object) -> object:
    """Control characters and direction marks are spelled out, so text cannot disguise itself."""
    if isinstance(value, str) and not isinstance(value, Markup):
        return printable(value.replace("\r\n", "\n"))
    return value


templates = Environment(
    loader=PackageLoader(__package__),
    autoescape=True,
    undefined=StrictUndefined,
    finalize=_visible,
    trim_blocks=True,
    lstrip_blocks=True,
    auto_reload=False,
)
for _filter in (duration, moment, number, count, tokens, cost, percent, pretty, clip, segment):
    templates.filters[_filter.__name__] = _filter
templates.globals |= {"link": link, "run_url": run_url, "presented": presented}
templates.globals |= {"badge_of": badge, "line_of": line_of, "language_tags": LANGUAGE_TAGS}
templates.globals |= {"selection": selection}
