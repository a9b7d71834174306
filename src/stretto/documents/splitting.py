"""Splits long text where a reader would pause."""

import re
from collections.abc import Callable, Iterator

# From the most natural to the least. Each matches the end of a piece.
_BOUNDARIES = [
    re.compile(pattern, re.MULTILINE)
    for pattern in (
        r"\f|\n(?=#{1,6} )",
        r"\n[ \t\r]*\n",
        r"[.!?][\"')”’]?\s|[。！？][”’」』）]?",
        r"\n",
        r"[;:,]\s|[；：，、]",
        r"\s",
    )
]


def split_text(text: str, limit: int, size: Callable[[str], int], level: int = 0) -> Iterator[str]:
    """Parts of at most `limit` by `size`, which joined together are exactly `text`."""
    if level == len(_BOUNDARIES):
        width = max(limit // 2, 1)  # No character counts for more than two.
        yield from (text[start : start + width] for start in range(0, len(text), width))
        return
    part: list[str] = []
    used = 0
    for piece in _pieces(text, _BOUNDARIES[level]):
        # Sizes do not quite add up: they are rounded, and one space is free where two are not.
        needed = size(piece) + (not piece.isascii()) + piece.startswith(" ")
        if needed > limit and used <= limit // 4:
            # A heading, or any such scrap, is of more use with what follows than as a part.
            piece, part, used = "".join([*part, piece]), [], 0
        if part and used + needed > limit:
            yield "".join(part)
            part, used = [], 0
        if needed > limit:
            yield from split_text(piece, limit, size, level + 1)
        else:
            part.append(piece)
            used += needed
    if part:
        yield "".join(part)


def _pieces(text: str, boundary: re.Pattern[str]) -> Iterator[str]:
    start = 0
    for match in boundary.finditer(text):
        yield text[start : match.end()]
        start = match.end()
    if start < len(text):
        yield text[start:]
