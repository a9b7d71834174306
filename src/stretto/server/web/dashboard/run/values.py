"""Stored values as a page shows them: the start of each, and where to get the rest."""

import json
from contextlib import suppress
from dataclasses import dataclass

from stretto.server.web.dashboard.wording import pretty

MAX_SHOWN = 4000
MAX_INDENTED = 200_000


@dataclass(frozen=True)
class Excerpt:
    text: str
    left_out: int
    """In characters."""
    source: str
    """What follows `/values/` in the address of the whole."""


def of_text(text: str, source: object, most: int = MAX_SHOWN) -> Excerpt:
    return Excerpt(text[:most], max(len(text) - most, 0), str(source))


def of_value(value: object, source: object, most: int = MAX_SHOWN) -> Excerpt:
    return of_text(pretty(value), source, most)


def of_json(text: str, source: object, most: int = MAX_SHOWN) -> Excerpt:
    """Indenting is slow, and nearly all of a large value is cut anyway."""
    if len(text) <= MAX_INDENTED or text.startswith('"'):
        with suppress(ValueError, RecursionError):
            return of_value(json.loads(text), source, most)
    return of_text(text, source, most)
