"""The changes between two wordings, at the grain at which a lawyer marks them."""

import re
from dataclasses import dataclass
from difflib import SequenceMatcher
from itertools import accumulate

from stretto.documents.comparing import common_ends
from stretto.documents.word.passage import CELL_SEPARATOR

IDEOGRAPHS = "\u3400-\u9fff\uf900-\ufaff\U00020000-\U0003ffff"
TOKEN = re.compile(rf"\d+(?:[.,]\d+)+|[^\W{IDEOGRAPHS}]+(?:['’][a-z]+)?|.", re.DOTALL)
SENTENCE_END = re.compile(r"[.!?;]\s|[。！？；]")
BRIDGE = 3
"""Two changes become one unless this many words, or Chinese characters, stand between them."""
EXACT_TOKENS = 600
MAX_TOKENS = 8_000
"""Comparing takes quadratic time, so a long stretch is compared roughly, and a longer one not."""


@dataclass(frozen=True)
class Change:
    start: int
    end: int
    new: str


def differences(old: str, new: str) -> list[Change]:
    """In order and apart. Where both wordings have the same cells, no change leaves its cell."""
    old_cells, new_cells = old.split(CELL_SEPARATOR), new.split(CELL_SEPARATOR)
    if len(old_cells) != len(new_cells):
        old_cells, new_cells = [old], [new]
    changes, offset = [], 0
    for before, after in zip(old_cells, new_cells, strict=True):
        changes += [
            Change(offset + c.start, offset + c.end, c.new) for c in _changes(before, after)
        ]
        offset += len(before) + len(CELL_SEPARATOR)
    return changes


def paired_lines(old: list[str], new: list[str]) -> list[str]:
    """What each old line becomes. A line that is added joins its neighbour, after a break."""
    head, tail = common_ends(old, new, spare=1)
    room, middle = len(old) - head - tail, new[head : len(new) - tail]
    middle = [*middle[: room - 1], "\n".join(middle[room - 1 :])]
    return [*new[:head], *middle, *[""] * (room - len(middle)), *new[len(new) - tail :]]


def _changes(old: str, new: str) -> list[Change]:
    before, after = TOKEN.findall(old), TOKEN.findall(new)
    old_at, new_at = ([0, *accumulate(map(len, tokens))] for tokens in (before, after))
    changes, i, j = [], 0, 0
    for next_i, next_j, size in _kept(before, after):
        if (i, j) != (next_i, next_j):
            changes.append(Change(old_at[i], old_at[next_i], new[new_at[j] : new_at[next_j]]))
        i, j = next_i + size, next_j + size
    return changes


def _kept(before: list[str], after: list[str]) -> list[tuple[int, int, int]]:
    """The stretches to leave alone: where each starts in both wordings, and its length."""
    head, tail = common_ends(before, after)
    old, new = before[head : len(before) - tail], after[head : len(after) - tail]
    inner = []
    if max(len(old), len(new)) <= MAX_TOKENS:
        matches = SequenceMatcher(
            None, old, new, autojunk=len(new) > EXACT_TOKENS
        ).get_matching_blocks()
        inner = [(head + i, head + j, n) for i, j, n in matches if _words(old[i : i + n]) >= BRIDGE]
    kept = [(0, 0, head), *inner, (len(before) - tail, len(after) - tail, tail)]
    return [kept[0], *_outside_rewrites(kept, before), kept[-1]]


def _outside_rewrites(
    kept: list[tuple[int, int, int]], before: list[str]
) -> list[tuple[int, int, int]]:
    """A phrase that survives by chance, between two longer changes, goes with them."""
    worth_keeping = []
    for (i0, j0, n0), (i, j, n), (i1, j1, _) in zip(kept, kept[1:], kept[2:], strict=False):
        change_before, change_after = max(i - i0, j - j0) - n0, max(i1 - i, j1 - j) - n
        whole_sentence = len(SENTENCE_END.findall("".join(before[i : i + n]))) > 1
        if whole_sentence or n > min(change_before, change_after):
            worth_keeping.append((i, j, n))
    return worth_keeping


def _words(tokens: list[str]) -> int:
    return sum(token[0].isalnum() for token in tokens)
