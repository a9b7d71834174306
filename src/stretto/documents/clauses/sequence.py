"""Chooses the candidates that are real numbers, and what each is a part of.

No number can be judged alone: (i) is a letter if (j) comes next, and "2." in mid-paragraph starts
a clause if it stands between 1 and 3. So a few interpretations are carried along, each scored by
the weights of the candidates that it takes, less the costs of the steps between them.
"""

from collections.abc import Iterator, Sequence
from functools import lru_cache
from typing import NamedTuple

from stretto.documents.clauses.candidates import Candidate, Weight
from stretto.documents.clauses.markers import Rank, Reading

FOLLOWS, UNUSUAL, RESUMES, OPENS, SKIPS, JUMPS = 0, 1, 3, 5, 6, 12
_KEPT = 8
_HOPELESS = 14  # Points behind the best.
_DEEPEST = 10


class Level(NamedTuple):
    """A list that is open, at its latest number."""

    reading: Reading
    rank: Rank
    depth: tuple[bool, int] | None
    carried: Reading | None = None
    """The last number inside the one before it, since articles count on through chapters."""


Levels = tuple[Level, ...]
Step = tuple[int, Levels]


class Number(NamedTuple):
    candidate: Candidate
    inside: int
    """How many of the open numbers stay open around it."""

    @property
    def starts_over(self) -> bool:
        """Whether it is the first of an outermost list."""
        return not self.inside and self.candidate.marker.readings[-1].path[-1:] == (1,)


class _Trail(NamedTuple):
    score: int
    length: int = 0
    """Of two trails with one score, the longer is better."""
    number: Number | None = None
    earlier: "_Trail | None" = None


def numbered(candidates: Sequence[Candidate]) -> list[Number]:
    trails: dict[Levels, _Trail] = {(): _Trail(0)}
    for candidate in candidates:
        trails = _extended(trails, candidate)
    numbers = []
    trail = next(iter(trails.values()))
    while trail.number and trail.earlier:
        numbers.append(trail.number)
        trail = trail.earlier
    return numbers[::-1]


def _extended(trails: dict[Levels, _Trail], candidate: Candidate) -> dict[Levels, _Trail]:
    """The best trails, best first, with and without the candidate."""
    best = {} if candidate.weight is Weight.CERTAIN else dict(trails)
    marker = candidate.marker
    meanings = tuple(Level(reading, marker.rank, candidate.depth) for reading in marker.readings)
    for levels, trail in trails.items():
        for cost, after in _remembered_steps(levels, meanings, candidate.after_break):
            score = trail.score + candidate.weight - cost
            if after not in best or (score, trail.length + 1) > best[after][:2]:
                best[after] = _Trail(
                    score, trail.length + 1, Number(candidate, len(after) - 1), trail
                )
    ranked = sorted(best.items(), key=lambda item: item[1][:2], reverse=True)[:_KEPT]
    return {levels: t for levels, t in ranked if t.score >= ranked[0][1].score - _HOPELESS}


@lru_cache(maxsize=1024)
def _remembered_steps(levels: Levels, meanings: Levels, after_break: bool) -> tuple[Step, ...]:
    """Numbers that settle nothing, such as (i) after (i), keep the same few trails open."""
    return tuple(_steps(levels, meanings, after_break))


def _steps(levels: Levels, meanings: Levels, after_break: bool) -> Iterator[Step]:
    # A schedule lies on top of the body's numbers, which go on if it was only being listed.
    floor = next((at + 1 for at, each in enumerate(levels) if each.rank is Rank.SCHEDULE), 0)
    for new in meanings:
        if new.rank is Rank.SCHEDULE:
            yield _into_schedule(levels, floor, new)
            continue
        if new.rank is Rank.DOTTED:
            steps = _dotted(levels[floor:], new)
        else:
            steps = _listed(levels[floor:], new, after_break)
        yield from ((cost, levels[:floor] + inner) for cost, inner in steps)
        for at, level in enumerate(levels[:floor]):
            if _gap(level.reading, new.reading) == 1 and level.rank is not Rank.ITEM:
                yield RESUMES, (*levels[:at], new)


def _into_schedule(levels: Levels, floor: int, new: Level) -> Step:
    if not floor:
        return RESUMES if new.reading.path == (1,) else SKIPS, (*levels, new)
    gap = _gap(levels[floor - 1].reading, new.reading)
    # The same name again is a page's header.
    cost = FOLLOWS if gap == 1 else 2 * JUMPS if gap == 0 else SKIPS
    return cost, (*levels[: floor - 1], new)


def _dotted(levels: Levels, new: Level) -> Iterator[Step]:
    """7.2 says itself where it belongs: in 7, if there is a 7."""
    path = new.reading.path
    first = next((at for at, each in enumerate(levels) if each.rank is Rank.DOTTED), len(levels))
    heads = [at for at in range(first) if levels[at].reading.path == path[:1]]
    if heads:
        head = min(
            heads, key=lambda at: (levels[at].rank is Rank.ITEM, levels[at].rank is Rank.PART)
        )
        around, last = levels[: head + 1], path[:1]
    else:
        wholes = [each.reading.path for each in levels[:first] if each.rank < Rank.ITEM]
        around = tuple(each for each in levels[:1] if each.rank is Rank.PART)
        last = wholes[-1] if wholes else ()
    for level in levels[first:]:
        if level.rank is Rank.DOTTED:
            above = level.reading.path
            last = above if not heads or above[0] == path[0] else last
            around += (level,) * (above == path[: len(above)] != path)
    yield _cost_between(last, path), (*around, new)
    if first and not heads:
        # An amendment quotes sections of another contract inside its own.
        yield _cost_between(last, path) + UNUSUAL, (*levels[:first], new)


def _cost_between(last: tuple[int, ...], path: tuple[int, ...]) -> int:
    padded = last + (0,) * len(path)
    at = next((at for at, value in enumerate(path) if value != padded[at]), None)
    if at is None or path[at] < padded[at]:
        return JUMPS
    missed = path[at] - padded[at] - 1 + sum(abs(value - 1) for value in path[at + 1 :])
    if missed:
        return SKIPS if missed <= 2 else JUMPS
    return FOLLOWS if at == len(path) - 1 else RESUMES


def _listed(levels: Levels, new: Level, after_break: bool) -> Iterator[Step]:
    is_first = new.reading.path == (1,)
    alike = [at for at, each in enumerate(levels) if _gap(each.reading, new.reading) is not None]
    for at in reversed(alike):
        gap = _gap(levels[at].reading, new.reading)
        cost = FOLLOWS if gap == 1 else SKIPS if gap in (2, 3) else JUMPS
        if is_first:
            cost = OPENS if after_break else OPENS + 2 * UNUSUAL
        if new.depth and levels[at].depth and new.depth != levels[at].depth:
            cost += SKIPS
        inner = levels[at + 1].reading if levels[at + 1 :] and new.rank <= Rank.WHOLE else None
        yield cost, (*levels[:at], new._replace(carried=inner))
    usual = _usual_place(levels, new)
    for at in dict.fromkeys([usual, len(levels)] if is_first else [usual]):
        # Only the file's own levels can show a list inside two others of its kind.
        if at < _DEEPEST and (new.depth or len(alike) < 2):
            cost = _cost_of_opening(levels[:at], new) + UNUSUAL * (at != usual)
            # Directly inside its own kind, a list is less likely than one that starts again.
            cost += UNUSUAL * (any(each < at for each in alike) + 2 * (at - 1 in alike))
            yield cost, (*levels[:at], new)
    if is_first and after_break and new.rank is not Rank.ITEM:
        yield OPENS + UNUSUAL, (new,)
    if not alike and len(levels) >= _DEEPEST:
        yield JUMPS, (*levels[:-1], new)


def _cost_of_opening(around: Levels, new: Level) -> int:
    if around and (carried := around[-1].carried) and _gap(carried, new.reading) == 1:
        return FOLLOWS if around[-1].rank < new.rank <= Rank.WHOLE else OPENS
    return OPENS if new.reading.path <= (1,) else JUMPS + UNUSUAL


def _usual_place(levels: Levels, new: Level) -> int:
    """How many levels stay open around a new list."""
    if new.rank < Rank.WHOLE:
        return next((at for at, each in enumerate(levels) if each.rank > new.rank), len(levels))
    # Lettered recitals and numbered parties come before clause 1, and do not contain it.
    if new.rank is Rank.WHOLE and all(_is_preamble(each) for each in levels):
        return 0
    return len(levels)


def _is_preamble(level: Level) -> bool:
    return level.rank is Rank.ITEM and level.reading.style not in ("I.", "(一)")


def _gap(last: Reading, new: Reading) -> int | None:
    """How far `new` is after `last`. None if they cannot be of one list."""
    if last.style != new.style and {last.style, new.style} != {"1.", "bare"}:
        return None
    if not new.path:
        return 1
    return new.path[-1] - last.path[-1] if last.path[:-1] == new.path[:-1] else None
