"""How the pages write numbers, times and values. Each function is a filter of the templates."""

import json
from datetime import UTC, datetime
from urllib.parse import quote

from markupsafe import Markup

from stretto.documents.run_json import finite
from stretto.figures import NO_DATA


def duration(seconds: float | None) -> str:
    if seconds is None:
        return NO_DATA
    if seconds < 0.9995:
        return f"{max(seconds, 0) * 1000:.0f} ms"
    if seconds < 59.95:
        return f"{seconds:.1f} s"
    minutes, rest = divmod(round(seconds), 60)
    hours, minutes = divmod(minutes, 60)
    days, hours = divmod(hours, 24)
    if days:
        return f"{days:,} d {hours} h"
    return f"{hours} h {minutes} min" if hours else f"{minutes} min {rest} s"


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


def cost(dollars: float | None) -> str:
    if dollars is None:
        return "unknown"
    if 0 < dollars < 0.0001:
        return "<$0.0001"
    return f"${dollars:,.4f}" if 0 < dollars < 1 else f"${dollars:,.2f}"


def percent(share: float | None) -> str:
    """Only none is 0%, and only all is 100%."""
    if share is None:
        return NO_DATA
    return f"{min(max(share, 0.01), 0.99) if 0 < share < 1 else share:.0%}"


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
