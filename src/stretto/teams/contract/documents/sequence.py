"""Finds the numbers that start clauses, and how they nest.

No number can be judged alone: (i) is a letter if (j) comes next, and "2." in mid-paragraph starts
a clause if it stands between 1 and 3. So every possible number is a weighted candidate, and a beam
search keeps the best interpretations. Each scores the weights of the candidates that it takes, less
the costs of the transitions between them. A table of contents is set aside first.
"""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from enum import IntEnum
from functools import lru_cache
from typing import NamedTuple

from stretto.teams.contract.documents.lines import (
    NUMBER,
    SIGNATURES,
    Marker,
    Parse,
    Rank,
    ends_in_reference,
    ends_sentence,
    heading_of,
    is_title,
    marker_at,
    marker_of_label,
)
from stretto.teams.contract.documents.model import Block

_INLINE = re.compile(rf"(?<=[\s。：；])(?={NUMBER.pattern})")
_FULL_STOP = re.compile(r"(?:[.!?][\"'”’)\]]{0,2}|[。！？][”）]?|\*\]|---)$")
_REFERRING = re.compile(
    r"(?:(?i:\b(?:sections?|articles?|clauses?|paragraphs?|exhibits?|schedules?|rules?|versions?|see"
    r"|under|to|in|of|with))|\b(?:Nos?|Sec|Art|[Pp]ara|cf|e\.g|i\.e)\.|[§$第见]|[根依]据|按照)$"
)
_OPENING = re.compile(r"[\"“'‘\[(（]{0,2}[A-Z\u3400-\u9fff]|\[|$")
_TICK_BOX = re.compile(r"\s*(?:[□☐☑☒■]\s*)?")
_LONGEST_TITLE = 120

# The costs of transitions from one number to the next.
_FOLLOWS, _UNUSUAL, _RESUMES, _OPENS, _SKIPS, _JUMPS = 0, 1, 3, 5, 6, 12
_BEAM_WIDTH = 8
_BEAM_MARGIN = 14  # Points behind the best.
_DEEPEST = 10

_TITLE = re.compile(r"\s*(?:(?i:table of contents)\b|(?i:contents|index):?$|目\s*录)")
_PAGE = re.compile(r"(?:[\s.…]|[\u3400-\u9fff])\d{1,3}(?: -\w{1,4}-)?$")
_LEADER = re.compile(r"(?:\. ?\. ?\.|…|··|\t) ?\d{1,3}$")
_LONGEST_ENTRY = 160
_LONGEST_GAP = 4  # In blocks: a page's footer or an entry with no number may come between.


class Weight(IntEnum):
    """The evidence for a candidate, in the same points as the costs of transitions."""

    SLIGHT = 0  # Counts only in a list that has better evidence elsewhere.
    WEAK = 4  # Counts only as one of a series.
    FAIR = 7  # May start a list or skip a number.
    STRONG = 16  # Counts even out of sequence.
    CERTAIN = 1000


@dataclass(frozen=True)
class Candidate:
    block: int
    start: int
    end: int
    marker: Marker
    weight: Weight
    depth: tuple[bool, int] | None = None
    """As the file gives it. Headings are outside lists, whatever their levels."""
    after_break: bool = False
    """Whether a heading or signatures came since the last candidate."""


class Number(NamedTuple):
    candidate: Candidate
    inside: int
    """How many of the open numbers stay open around it."""

    @property
    def starts_over(self) -> bool:
        """Whether it is the first of an outermost list."""
        return not self.inside and self.candidate.marker.parses[-1].path[-1:] == (1,)


def find_numbers(blocks: Sequence[Block]) -> tuple[list[Number], set[int]]:
    """The clauses' numbers, and the positions of the blocks that hold a table of contents."""
    candidates, contents = _without_contents(blocks, _candidates_in(blocks))
    beam: dict[_Stack, _Hypothesis] = {(): _Hypothesis(0)}
    for candidate in candidates:
        beam = _extended(beam, candidate)
    numbers = []
    hypothesis = next(iter(beam.values()))
    while hypothesis.number and hypothesis.earlier:
        numbers.append(hypothesis.number)
        hypothesis = hypothesis.earlier
    return numbers[::-1], contents


def _candidates_in(blocks: Sequence[Block]) -> list[Candidate]:
    found: list[Candidate] = []
    before, after_break = "", False
    for index, block in enumerate(blocks):
        if block.kind == "footnote":
            continue
        first = _leading(index, block, before, after_break)
        # A contract that is itself "Exhibit A" is cited by its own numbers.
        if first and (found or index > 2 or first.marker.rank is not Rank.SCHEDULE):
            found.append(first)
        if block.kind != "row":
            found.extend(_inline(index, block.text, first))
        is_break = block.kind == "heading" or bool(SIGNATURES.match(block.text))
        after_break = not first and (after_break or is_break)
        before = block.text.strip() if block.kind == "paragraph" else ""
    return found


def _leading(index: int, block: Block, before: str, after_break: bool) -> Candidate | None:
    text = block.text
    depth = None if block.level is None else (block.kind != "heading", block.level)
    if block.label.strip():
        label = marker_of_label(block.label, block.level)
        return Candidate(index, 0, 0, label, Weight.CERTAIN, depth, after_break)
    box = _TICK_BOX.match(text)
    start = box.end() if box else 0
    if (marker := marker_at(text, start)) is None:
        return None
    if marker.rank is Rank.SCHEDULE and not _names_schedule(text, marker):
        return None
    if block.kind == "paragraph" and marker.rank >= Rank.WHOLE and ends_in_reference(before):
        return None
    if block.kind == "heading":
        weight = Weight.FAIR if marker.doubtful else Weight.STRONG
    elif marker.doubtful or block.kind != "paragraph" or _REFERRING.search(before[-12:]):
        weight = Weight.WEAK
    elif marker.rank is Rank.ITEM or _OPENING.match(text, marker.end):
        weight = Weight.STRONG
    else:
        weight = Weight.FAIR
    # A ticked box is a term, so it stays in the text, and the number with it.
    start, end = (0, 0) if text[:start].strip() else (start, marker.end)
    return Candidate(index, start, end, marker, weight, depth, after_break)


def _names_schedule(text: str, marker: Marker) -> bool:
    """False for a sentence about one: "Exhibit A lists the fees."."""
    if marker.cited.isascii():
        return not text[marker.end : marker.end + 1].islower()
    return not re.search("[，。；]", text[marker.end : marker.end + 60])


def _inline(index: int, text: str, last: Candidate | None) -> Iterator[Candidate]:
    """The numbers inside a paragraph that has lost its line breaks."""
    for match in _INLINE.finditer(text):
        start, since = match.start(), last.end if last else 0
        if start < since or (marker := marker_at(text, start)) is None:
            continue
        if marker.parses[0].style == "bare":
            continue
        if marker.end == len(text) and marker.rank >= Rank.WHOLE:
            continue
        before = text[max(since, start - _LONGEST_TITLE) : start].strip()
        if not before and last is None:
            continue
        is_whole = last is not None and start - since <= _LONGEST_TITLE
        is_nested = not before and last and last.marker.rank < min(marker.rank, Rank.WHOLE)
        if is_nested or _may_start_clause(marker, text, start, before, is_whole):
            last = Candidate(index, start, marker.end, marker, Weight.WEAK)
            yield last
        elif marker.rank is Rank.ITEM and (item := _in_sentence(marker, before)):
            yield Candidate(index, start, marker.end, item, Weight.SLIGHT)


def _in_sentence(marker: Marker, before: str) -> Marker | None:
    """An item of a list that runs on after a colon or a semicolon."""
    if not ends_sentence(before) or _FULL_STOP.search(before):
        return None
    is_first = before.endswith((":", "："))
    parses = tuple(each for each in marker.parses if (each.path == (1,)) == is_first)
    return replace(marker, parses=parses) if parses else None


def _may_start_clause(marker: Marker, text: str, start: int, before: str, is_whole: bool) -> bool:
    """`is_whole` says that `before` is all the text since the last number."""
    if not before:
        return marker.rank is Rank.ITEM
    if _REFERRING.search(before[-12:]):
        return False
    if marker.rank is Rank.SCHEDULE:
        return text[start : marker.end].isupper() and bool(_FULL_STOP.search(before))
    if not _OPENING.match(text, marker.end):
        return False
    if _FULL_STOP.search(before) or (is_whole and is_title(before)):
        return True
    if marker.rank is Rank.ITEM or not marker.cited.isascii():
        # After a colon, only a list of whole sentences goes on: the next must follow a full stop.
        return before.endswith((":", "：")) and marker.parses[-1].path == (1,)
    # A heading, a table or an address may end with no full stop, but not with a small word.
    last_word = before.split()[-1]
    if ends_sentence(before) or not (last_word.islower() or last_word.endswith(",")):
        return True
    title = heading_of(text[marker.end : marker.end + _LONGEST_TITLE], is_section=False)
    return bool(title) and text.startswith(":", marker.end + len(title))


class _OpenList(NamedTuple):
    """A list that is open, at its latest number."""

    parse: Parse
    rank: Rank
    depth: tuple[bool, int] | None
    carried: Parse | None = None
    """The last number inside the one before it, since articles count on through chapters."""


_Stack = tuple[_OpenList, ...]
_Transition = tuple[int, _Stack]


class _Hypothesis(NamedTuple):
    score: int
    length: int = 0
    """Of two hypotheses with one score, the longer is better."""
    number: Number | None = None
    earlier: "_Hypothesis | None" = None


def _extended(beam: dict[_Stack, _Hypothesis], candidate: Candidate) -> dict[_Stack, _Hypothesis]:
    """The best hypotheses, best first, with and without the candidate."""
    best = {} if candidate.weight is Weight.CERTAIN else dict(beam)
    marker = candidate.marker
    meanings = tuple(_OpenList(parse, marker.rank, candidate.depth) for parse in marker.parses)
    for levels, hypothesis in beam.items():
        for cost, after in _cached_transitions(levels, meanings, candidate.after_break):
            score = hypothesis.score + candidate.weight - cost
            if after not in best or (score, hypothesis.length + 1) > best[after][:2]:
                best[after] = _Hypothesis(
                    score, hypothesis.length + 1, Number(candidate, len(after) - 1), hypothesis
                )
    ranked = sorted(best.items(), key=lambda item: item[1][:2], reverse=True)[:_BEAM_WIDTH]
    return {levels: t for levels, t in ranked if t.score >= ranked[0][1].score - _BEAM_MARGIN}


@lru_cache(maxsize=1024)
def _cached_transitions(
    levels: _Stack, meanings: _Stack, after_break: bool
) -> tuple[_Transition, ...]:
    """Numbers that settle nothing, such as (i) after (i), keep the same few hypotheses open."""
    return tuple(_transitions(levels, meanings, after_break))


def _transitions(levels: _Stack, meanings: _Stack, after_break: bool) -> Iterator[_Transition]:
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
            if _gap(level.parse, new.parse) == 1 and level.rank is not Rank.ITEM:
                yield _RESUMES, (*levels[:at], new)


def _into_schedule(levels: _Stack, floor: int, new: _OpenList) -> _Transition:
    if not floor:
        return _RESUMES if new.parse.path == (1,) else _SKIPS, (*levels, new)
    gap = _gap(levels[floor - 1].parse, new.parse)
    # The same name again is a page's header.
    cost = _FOLLOWS if gap == 1 else 2 * _JUMPS if gap == 0 else _SKIPS
    return cost, (*levels[: floor - 1], new)


def _dotted(levels: _Stack, new: _OpenList) -> Iterator[_Transition]:
    """7.2 says itself where it belongs: in 7, if there is a 7."""
    path = new.parse.path
    first = next((at for at, each in enumerate(levels) if each.rank is Rank.DOTTED), len(levels))
    heads = [at for at in range(first) if levels[at].parse.path == path[:1]]
    if heads:
        head = min(
            heads, key=lambda at: (levels[at].rank is Rank.ITEM, levels[at].rank is Rank.PART)
        )
        around, last = levels[: head + 1], path[:1]
    else:
        wholes = [each.parse.path for each in levels[:first] if each.rank < Rank.ITEM]
        around = tuple(each for each in levels[:1] if each.rank is Rank.PART)
        last = wholes[-1] if wholes else ()
    for level in levels[first:]:
        if level.rank is Rank.DOTTED:
            above = level.parse.path
            last = above if not heads or above[0] == path[0] else last
            around += (level,) * (above == path[: len(above)] != path)
    yield _cost_between(last, path), (*around, new)
    if first and not heads:
        # An amendment quotes sections of another contract inside its own.
        yield _cost_between(last, path) + _UNUSUAL, (*levels[:first], new)


def _cost_between(last: tuple[int, ...], path: tuple[int, ...]) -> int:
    padded = last + (0,) * len(path)
    at = next((at for at, value in enumerate(path) if value != padded[at]), None)
    if at is None or path[at] < padded[at]:
        return _JUMPS
    missed = path[at] - padded[at] - 1 + sum(abs(value - 1) for value in path[at + 1 :])
    if missed:
        return _SKIPS if missed <= 2 else _JUMPS
    return _FOLLOWS if at == len(path) - 1 else _RESUMES


def _listed(levels: _Stack, new: _OpenList, after_break: bool) -> Iterator[_Transition]:
    is_first = new.parse.path == (1,)
    alike = [at for at, each in enumerate(levels) if _gap(each.parse, new.parse) is not None]
    for at in reversed(alike):
        gap = _gap(levels[at].parse, new.parse)
        cost = _FOLLOWS if gap == 1 else _SKIPS if gap in (2, 3) else _JUMPS
        if is_first:
            cost = _OPENS if after_break else _OPENS + 2 * _UNUSUAL
        if new.depth and levels[at].depth and new.depth != levels[at].depth:
            cost += _SKIPS
        inner = levels[at + 1].parse if levels[at + 1 :] and new.rank <= Rank.WHOLE else None
        yield cost, (*levels[:at], new._replace(carried=inner))
    usual = _usual_place(levels, new)
    for at in dict.fromkeys([usual, len(levels)] if is_first else [usual]):
        # Only the file's own levels can show a list inside two others of its kind.
        if at < _DEEPEST and (new.depth or len(alike) < 2):
            cost = _cost_of_opening(levels[:at], new) + _UNUSUAL * (at != usual)
            # Directly inside its own kind, a list is less likely than one that starts again.
            cost += _UNUSUAL * (any(each < at for each in alike) + 2 * (at - 1 in alike))
            yield cost, (*levels[:at], new)
    if is_first and after_break and new.rank is not Rank.ITEM:
        yield _OPENS + _UNUSUAL, (new,)
    if not alike and len(levels) >= _DEEPEST:
        yield _JUMPS, (*levels[:-1], new)


def _cost_of_opening(around: _Stack, new: _OpenList) -> int:
    if around and (carried := around[-1].carried) and _gap(carried, new.parse) == 1:
        return _FOLLOWS if around[-1].rank < new.rank <= Rank.WHOLE else _OPENS
    return _OPENS if new.parse.path <= (1,) else _JUMPS + _UNUSUAL


def _usual_place(levels: _Stack, new: _OpenList) -> int:
    """How many levels stay open around a new list."""
    if new.rank < Rank.WHOLE:
        return next((at for at, each in enumerate(levels) if each.rank > new.rank), len(levels))
    # Lettered recitals and numbered parties come before clause 1, and do not contain it.
    if new.rank is Rank.WHOLE and all(_is_preamble(each) for each in levels):
        return 0
    return len(levels)


def _is_preamble(level: _OpenList) -> bool:
    return level.rank is Rank.ITEM and level.parse.style not in ("I.", "(一)")


def _gap(last: Parse, new: Parse) -> int | None:
    """How far `new` is after `last`. None if they cannot be of one list."""
    if last.style != new.style and {last.style, new.style} != {"1.", "bare"}:
        return None
    if not new.path:
        return 1
    return new.path[-1] - last.path[-1] if last.path[:-1] == new.path[:-1] else None


def _without_contents(
    blocks: Sequence[Block], candidates: Sequence[Candidate]
) -> tuple[list[Candidate], set[int]]:
    """The other candidates, and the positions of the blocks that hold the table."""
    texts = [_text_after(blocks, candidates, place) for place in range(len(candidates))]
    keys = [_key(candidate, text) for candidate, text in zip(candidates, texts, strict=True)]
    last_place = {key: place for place, key in enumerate(keys)}
    titles = {index for index, block in enumerate(blocks) if _TITLE.match(block.text)}
    kept: list[Candidate] = []
    table: set[int] = set()
    listed = set()
    for place, (candidate, text, key) in enumerate(zip(candidates, texts, keys, strict=True)):
        near = range(candidate.block, candidate.block - _LONGEST_GAP - 1, -1)
        since = next((index for index in near if index in titles or index in table), None)
        recurs, has_page = last_place[key] > place, bool(_PAGE.search(text[-12:]))
        goes_on = since is not None and key not in listed and (recurs or has_page)
        if len(text) <= _LONGEST_ENTRY and (
            goes_on or (recurs and has_page and key not in listed and _has_title(candidate, text))
        ):
            table.update(range(candidate.block if since is None else since, candidate.block + 1))
            listed.add(key)
        else:
            kept.append(candidate)
    return kept, table


def _has_title(candidate: Candidate, text: str) -> bool:
    """Items such as "(a) Copies: 2" recur too, in one order form after another."""
    return bool(_LEADER.search(text[-12:])) or (
        candidate.marker.rank is not Rank.ITEM and not re.search("[:：]", text)
    )


def _text_after(blocks: Sequence[Block], candidates: Sequence[Candidate], place: int) -> str:
    candidate = candidates[place]
    ends = [c.start for c in candidates[place + 1 : place + 2] if c.block == candidate.block]
    text = blocks[candidate.block].text[candidate.end : min(ends, default=None)].strip()
    # "ARTICLE I" may have its title on the next line.
    return text or "".join(b.text for b in blocks[candidate.block + 1 : candidate.block + 2])


def _key(candidate: Candidate, text: str) -> tuple[tuple[int, ...], str]:
    first_word = re.search(r"[^\W\d_]{1,4}", text)
    return candidate.marker.parses[0].path, first_word[0].casefold() if first_word else ""
