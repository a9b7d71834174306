"""How the pages write numbers, times and values. Each function is a filter of the templates."""

import json
from datetime import UTC, datetime
from urllib.parse import quote

from markupsafe import Markup

from stretto.documents.run_json import finite
from stretto.figures import NO_DATA, dollars, duration, percent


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


FILTERS = (duration, moment, number, count, tokens, cost, percent, pretty, clip, segment)
