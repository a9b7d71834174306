"""A diff as numbered lines: computed from two texts, composed with another, cut into hunks."""

from bisect import bisect_left
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from difflib import SequenceMatcher
from heapq import merge
from itertools import groupby
from typing import NamedTuple

from stretto.teams.review.change import ADDED, KEPT, REMOVED, Passage

CONTEXT_LINES = 5
MAX_WHY_CHARACTERS = 1500
GROWTH = {ADDED: 1, KEPT: 0, REMOVED: -1}
# Difflib's time grows with the product of the two lengths.
_MAX_PAIRS = 1_000_000


class DiffLine(NamedTuple):
    number: int
    """On the new side. A removed line has the number of the line that follows it."""
    mark: str
    text: str
    why: str = ""


def split_lines(text: str) -> list[str]:
    """Unlike `str.splitlines`, at line feeds only, as git counts them."""
    return text.removesuffix("\n").split("\n") if text else []


def passages_between(before: str, after: str) -> tuple[Passage, ...]:
    return passages_of(near_changes(diff_lines(split_lines(before), split_lines(after))))


def diff_lines(old: Sequence[str], new: Sequence[str], number: int = 1) -> list[DiffLine]:
    """Every line of both sides, where `number` is that of the first new one."""
    lines, old_at, at = [], 0, 0
    for old_match, match in [*_common(old, new), (len(old), len(new))]:
        lines += [DiffLine(number + at, REMOVED, text) for text in old[old_at:old_match]]
        lines += [DiffLine(number + n, ADDED, new[n]) for n in range(at, match)]
        lines += [DiffLine(number + match, KEPT, text) for text in new[match : match + 1]]
        old_at, at = old_match + 1, match + 1
    return lines


def with_old_numbers(lines: Iterable[DiffLine]) -> Iterator[tuple[int, DiffLine]]:
    growth = 0
    for line in lines:
        yield line.number - growth, line
        growth += GROWTH[line.mark]


def compose(first: Sequence[DiffLine], second: Sequence[DiffLine]) -> list[DiffLine] | None:
    """One change after the other. None if they disagree about the text between them."""
    # Both are laid along that text. At each of its lines come, in this order: what the first
    # removed before it, what the second adds before it, and the line as each of them has it.
    early = ((line.number, 0 if line.mark == REMOVED else 2, line) for line in first)
    late = ((n, 1 if line.mark == ADDED else 3, line) for n, line in with_old_numbers(second))
    lines: list[DiffLine] = []
    growth, previous = 0, (0, 0)
    for number, order, line in merge(early, late):
        if order != 3 or previous != (number, 2):
            lines.append(line._replace(number=number + growth))
        elif lines[-1].text.rstrip() != line.text.rstrip():
            return None
        elif line.mark == REMOVED and lines.pop().mark == KEPT:
            lines.append(line)
        growth += GROWTH[line.mark] if order in (1, 3) else 0
        previous = number, order
    return lines


def without_no_ops(lines: Sequence[DiffLine]) -> list[DiffLine]:
    """A line that is removed and put back, as when only its line end changes, is kept."""
    result: list[DiffLine] = []
    for block in _blocks(lines):
        for _, group in groupby(block, lambda line: line.mark == KEPT):
            run = list(group)
            old = [line.text for line in run if line.mark == REMOVED]
            new = [line.text for line in run if line.mark == ADDED]
            if not set(old).isdisjoint(new):
                whys = {(line.mark, line.text): line.why for line in run}
                again = diff_lines(old, new, run[0].number)
                run = [line._replace(why=whys.get((line.mark, line.text), "")) for line in again]
            result += run
    return result


def near_changes(lines: Sequence[DiffLine]) -> list[DiffLine]:
    near = bytearray(len(lines) + CONTEXT_LINES)
    for position, line in enumerate(lines):
        if line.mark != KEPT:
            start, end = max(position - CONTEXT_LINES, 0), position + CONTEXT_LINES + 1
            near[start:end] = b"\1" * (end - start)
    return [line for line, is_near in zip(lines, near, strict=False) if is_near]


def passages_of(lines: Sequence[DiffLine]) -> tuple[Passage, ...]:
    return tuple(
        Passage(
            block[0].number,
            "\n".join(line.text for line in block),
            "".join(line.mark for line in block),
            joined_messages(line.why for line in block),
        )
        for block in _blocks(lines)
        if any(line.mark != KEPT for line in block)
    )


def joined_messages(messages: Iterable[str]) -> str:
    """Each message once, with an equal share of the room."""
    distinct = [message for message in dict.fromkeys(messages) if message]
    share = max(MAX_WHY_CHARACTERS // max(len(distinct), 1), 80)
    clipped = (text if len(text) <= share else f"{text[: share - 1]}…" for text in distinct)
    return "\n\n".join(clipped)[:MAX_WHY_CHARACTERS].rstrip()


def _blocks(lines: Sequence[DiffLine]) -> list[list[DiffLine]]:
    """The stretches with no gap in them."""
    blocks: list[list[DiffLine]] = []
    expected = None
    for line in lines:
        if line.number != expected:
            blocks.append([])
        blocks[-1].append(line)
        expected = line.number + (line.mark != REMOVED)
    return blocks


def _common(old: Sequence[str], new: Sequence[str]) -> Iterator[tuple[int, int]]:
    """The positions of the lines that both sides keep."""
    anchors = _anchors(old, new) if len(old) * len(new) > _MAX_PAIRS else []
    old_at = at = 0
    for old_end, end in [*anchors, (len(old), len(new))]:
        while old_at < old_end and at < end and old[old_at] == new[at]:
            yield old_at, at
            old_at, at = old_at + 1, at + 1
        tail, most = 0, min(old_end - old_at, end - at)
        while tail < most and old[old_end - tail - 1] == new[end - tail - 1]:
            tail += 1
        if 0 < (old_end - tail - old_at) * (end - tail - at) <= _MAX_PAIRS:
            matcher = SequenceMatcher(None, old[old_at : old_end - tail], new[at : end - tail])
            for old_start, start, size in matcher.get_matching_blocks():
                yield from ((old_at + old_start + n, at + start + n) for n in range(size))
        yield from ((old_end - n, end - n) for n in range(tail, 0, -1))
        old_at, at = old_end, end


def _anchors(old: Sequence[str], new: Sequence[str]) -> list[tuple[int, int]]:
    """Of the lines that each side has once, the most that are in the same order on both."""
    in_old, in_new = Counter(old), Counter(new)
    places = {text: n for n, text in enumerate(old) if in_old[text] == in_new[text] == 1}
    ends: list[tuple[int, int]] = []
    earlier: dict[tuple[int, int], tuple[int, int] | None] = {}
    for pair in ((places[text], n) for n, text in enumerate(new) if text in places):
        length = bisect_left(ends, pair)
        earlier[pair] = ends[length - 1] if length else None
        ends[length : length + 1] = [pair]
    chain, link = [], ends[-1] if ends else None
    while link:
        chain.append(link)
        link = earlier[link]
    return chain[::-1]
