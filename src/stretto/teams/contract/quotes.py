"""Quotes are always cut from the contract. A model's quote only says where."""

import re
from collections.abc import Iterable

from stretto.teams.contract.documents.model import Clause
from stretto.teams.contract.search import found, sentences

_PLAIN_MARKS = str.maketrans("“”‘’–—", "\"\"''--")


def located(quote: str, text: str) -> str | None:
    """The part of `text` that differs from `quote` at most in case, spacing and kinds of mark."""
    wanted = _bare(quote)
    if not wanted or (start := _bare(text).find(wanted)) < 0:
        return None
    places = [place for place, character in enumerate(text) if not character.isspace()]
    return text[places[start] : places[start + len(wanted) - 1] + 1]


def telling(terms: Iterable[str], text: str, clause: Clause) -> list[str]:
    """The sentences of `text` that the search points to, or else all. Never just the heading."""

    def beyond_the_heading(candidates: list[str]) -> list[str]:
        return [c for c in candidates if c.strip(" .:。：") != clause.heading.strip(" .:。：")]

    return beyond_the_heading(found(terms, text)) or beyond_the_heading(sentences(text)) or [text]


def _bare(text: str) -> str:
    # By character, because a few grow longer when lowered, which would shift the places.
    return "".join(c.lower()[0] for c in re.sub(r"\s", "", text)).translate(_PLAIN_MARKS)
