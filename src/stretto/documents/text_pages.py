"""The lines of a text file, without the page numbers and running footers of its printed form."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import accumulate, pairwise

from stretto.documents.clauses.markers import starts_with_number
from stretto.documents.lines import ends_sentence

_PAGE_NUMBER = re.compile(
    r"(?i:page) -?\s?\d{1,4}\s?-?(?: (?:of|/) \d{1,4})?|[-–—] ?(?:\d{1,4}|[ivx]{1,5}) ?[-–—]"
    r"|第 ?\d{1,4} ?页(?:[ ,，/]{0,3}共 ?\d{1,4} ?页)?|<PAGE>(?: \d{1,4})?"
)
_BARE_NUMBER = re.compile(r"\d{1,3}")
_RULE = re.compile(r"[-=*]{4,}")
_INVISIBLE = dict.fromkeys(map(ord, "\u200b\ufeff\u00ad"))
_PAGE_GAP = 4  # Blank lines.
_SHORTEST_PAGE = 300  # Characters.


@dataclass(frozen=True)
class Line:
    text: str
    padding: int
    """The width of the indent and the repeated spaces that `text` no longer has."""
    page: int
    gap: int
    """The blank lines before it."""
    after_break: bool
    """Whether a page ended before it."""


def lines_of(text: str) -> list[Line]:
    lines = _lines(text)
    lines = _without(lines, _page_numbers(lines))
    return _without(lines, _running(lines))


def _lines(text: str) -> list[Line]:
    lines: list[Line] = []
    for page, content in enumerate(text.translate(_INVISIBLE).split("\f"), 1):
        gap, is_top = 0, page > 1
        for raw in content.splitlines():
            words = " ".join(raw.split())
            if not words or _RULE.fullmatch(words):
                gap += 1
                continue
            padding = len(raw.rstrip().expandtabs()) - len(words)
            lines.append(Line(words, padding, page, gap, is_top))
            gap, is_top = 0, False
    return lines


def _without(lines: Sequence[Line], dropped: set[int]) -> list[Line]:
    return [
        replace(line, after_break=True) if at - 1 in dropped else line
        for at, line in enumerate(lines)
        if at not in dropped
    ]


def _page_numbers(lines: Sequence[Line]) -> set[int]:
    """A number alone may be a table's cell, so it must be at a page's edge or one of a series."""
    found = {at for at, line in enumerate(lines) if _PAGE_NUMBER.fullmatch(line.text)}
    bare = [at for at, line in enumerate(lines) if _BARE_NUMBER.fullmatch(line.text)]
    offsets = list(accumulate(len(line.text) for line in lines))
    for first, second in pairwise(bare):
        step = int(lines[second].text) - int(lines[first].text)
        if step in (1, 2) and offsets[second] - offsets[first] >= _SHORTEST_PAGE:
            found |= {first, second}
    return found | {at for at in bare if _is_at_edge(lines, at) or _interrupts(lines, at)}


def _running(lines: Sequence[Line]) -> set[int]:
    """Lines that recur, and only at the edges of pages. The first is kept: it may be the title."""
    keys = [re.sub(r"(?<=[Pp]age )\d+", "", line.text) for line in lines]
    everywhere = Counter(keys)
    at_edges = Counter(key for at, key in enumerate(keys) if _is_at_edge(lines, at))
    found, seen = set(), set()
    for at, key in enumerate(keys):
        recurs = at_edges[key] >= max(3, everywhere[key] * 0.8)
        if recurs and len(key) > 10 and not starts_with_number(key):
            if key in seen or _interrupts(lines, at):
                found.add(at)
            seen.add(key)
    return found


def _is_at_edge(lines: Sequence[Line], at: int) -> bool:
    return any(line.after_break or line.gap >= _PAGE_GAP for line in lines[at : at + 2])


def _interrupts(lines: Sequence[Line], at: int) -> bool:
    """Whether the line stands apart in the middle of a sentence."""
    if not (0 < at < len(lines) - 1 and lines[at].gap):
        return False
    before = lines[at - 1].text
    return len(before) > 40 and not ends_sentence(before) and lines[at + 1].text[0].islower()
