"""Texts as words that survive saving, and which words two texts share, in near-linear time."""

import re
import unicodedata
from bisect import bisect_left
from collections import Counter
from collections.abc import Iterator, Sequence
from difflib import SequenceMatcher
from functools import lru_cache
from itertools import pairwise
from typing import NamedTuple

from stretto.teams.contract.documents.lines import HAN

_LETTER = rf"(?:(?!{HAN.pattern})[^\W\d_]|[\u0300-\u036f\xad\u200b-\u200d])"
WORD = re.compile(rf"\d+(?:[-.,‐‑–]\d+)*|[(（]\w{{1,4}}[)）]|{_LETTER}+|\S")
"""A figure, a list's mark, a word, or else one character: Chinese is compared by the character."""

_PLAIN = str.maketrans(
    dict.fromkeys("“”„‟«»‘’‚‛'「」", '"')
    | dict.fromkeys("‐‑‒–—―−", "-")
    | dict.fromkeys("|•◦▪●·_\xad\u200b\u200c\u200d\u2060\ufeff\uf0b7", "")
)
_HYPHEN = re.compile(r"(?<!\d)-|-(?!\d)")
_PHRASE = 4
_EXACT = 400
"""The most words that difflib is given, since its time is quadratic or worse."""
_DEEPEST = 4


class Word(NamedTuple):
    key: str
    start: int
    end: int
    """Its place in the whole text, deleted words included."""
    is_number: bool
    """Whether it is of a clause's number, which may change with no change to the terms."""
    opens_line: bool

    @property
    def likeness(self) -> str:
        """One clause's number is as good as another's."""
        return "" if self.is_number else self.key


class Hunk(NamedTuple):
    """`old[i:i_end]` became `new[j:j_end]`."""

    i: int
    i_end: int
    j: int
    j_end: int


@lru_cache(maxsize=1 << 16)
def key_of(word: str, *, loosely: bool) -> str:
    """`loosely`, for two formats: a style can print capitals, and a line's end a hyphen."""
    key = unicodedata.normalize("NFKC", word).translate(_PLAIN)
    return "".join((_HYPHEN.sub("", key.casefold()) if loosely else key).split())


def hunks(old: Sequence[Word], new: Sequence[Word]) -> list[Hunk]:
    """All that differs, in order."""
    a, b = [word.likeness for word in old], [word.likeness for word in new]
    pairs = [(-1, -1), *_shared(a, b, 0, 0, _DEEPEST), (len(a), len(b))]
    found = [
        Hunk(i + 1, k, j + 1, m) for (i, j), (k, m) in pairwise(pairs) if (k - i, m - j) != (1, 1)
    ]
    for at, hunk in enumerate(found):
        before = hunk.i - (found[at - 1].i_end if at else 0)
        after = (found[at + 1].i if at + 1 < len(found) else len(a)) - hunk.i_end
        if hunk.i == hunk.i_end:
            shift = _slide(new, hunk.j, hunk.j_end, before, after)
        else:
            shift = _slide(old, hunk.i, hunk.i_end, before, after) if hunk.j == hunk.j_end else 0
        found[at] = Hunk(*(edge + shift for edge in hunk))
    return found


def _slide(words: Sequence[Word], start: int, end: int, before: int, after: int) -> int:
    """A paragraph that starts or ends as its neighbour does can be cut out in several places."""
    left = next(
        (n for n in range(before) if words[start - 1 - n].likeness != words[end - 1 - n].likeness),
        before,
    )
    right = next(
        (n for n in range(after) if words[start + n].likeness != words[end + n].likeness), after
    )

    def is_whole(shift: int) -> tuple[int, int]:
        edges = (at >= len(words) or words[at].opens_line for at in (start + shift, end + shift))
        return sum(edges), -abs(shift)

    return max(range(-left, right + 1), key=is_whole)


def _shared(a: list[str], b: list[str], i: int, j: int, depth: int) -> Iterator[tuple[int, int]]:
    """Patience diff: phrases that each text has once are matched first, and then the gaps."""
    most = min(len(a), len(b))
    head = next((n for n in range(most) if a[n] != b[n]), most)
    tail = next((n for n in range(most - head) if a[-1 - n] != b[-1 - n]), most - head)
    yield from ((i + n, j + n) for n in range(head))
    a, b, i, j = a[head : len(a) - tail], b[head : len(b) - tail], i + head, j + head
    if not (a and b):
        pass
    elif max(len(a), len(b)) <= _EXACT:
        for x, y, size in SequenceMatcher(None, a, b, autojunk=False).get_matching_blocks():
            yield from ((i + x + n, j + y + n) for n in range(size))
    elif depth and (anchors := _anchors(a, b)):
        for (x, y), (u, v) in pairwise([(-1, -1), *anchors, (len(a), len(b))]):
            if u - x > 1 and v - y > 1:
                yield from _shared(a[x + 1 : u], b[y + 1 : v], i + x + 1, j + y + 1, depth - 1)
            if u < len(a):
                yield i + u, j + v
    elif min(len(a), len(b)) * 2 > max(len(a), len(b)):
        # Nothing stands out in text that only repeats itself, so it is compared half by half.
        x, y = len(a) // 2, len(b) // 2
        yield from _shared(a[:x], b[:y], i, j, 0)
        yield from _shared(a[x:], b[y:], i + x, j + y, 0)
    yield from ((i + len(a) + n, j + len(b) + n) for n in range(tail))


def _anchors(a: list[str], b: list[str]) -> list[tuple[int, int]]:
    """The longest series of phrases that come in the same order, and as often, in both."""
    ours, theirs = _phrases(a), _phrases(b)
    ends: list[int] = []
    chains: list[tuple[int, int, int]] = []  # Two places, and the link before them.
    links: list[int] = []
    for phrase, x in ours.items():
        if (y := theirs.get(phrase)) is not None:
            length = bisect_left(ends, y)
            chains.append((x, y, links[length - 1] if length else -1))
            ends[length : length + 1], links[length : length + 1] = [y], [len(chains) - 1]
    series, link = [], links[-1] if links else -1
    while link >= 0:
        x, y, link = chains[link]
        series.append((x, y))
    return series[::-1]


def _phrases(keys: list[str]) -> dict[tuple[tuple[str, ...], int, int], int]:
    """Where each starts, by its words, how often the text has it, and which of those it is."""
    phrases = list(zip(*(keys[n:] for n in range(_PHRASE)), strict=False))
    total, seen, places = Counter(phrases), Counter[tuple[str, ...]](), {}
    for at, phrase in enumerate(phrases):
        seen[phrase] += 1
        places[phrase, total[phrase], seen[phrase]] = at
    return places
