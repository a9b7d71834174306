"""The differences between two wordings, in units as large as those that a lawyer marks."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from difflib import SequenceMatcher
from itertools import accumulate

from stretto.teams.contract.documents.model import CELL_SEPARATOR

_IDEOGRAPHS = "\u3400-\u9fff\uf900-\ufaff\U00020000-\U0003ffff"
_TOKEN = re.compile(rf"\d+(?:[.,]\d+)+|[^\W{_IDEOGRAPHS}]+(?:['’][a-z]+)?|.", re.DOTALL)
_SENTENCE_END = re.compile(r"[.!?;]\s|[。！？；]")
_BRIDGE = 3
"""Two changes become one unless this many words, or Chinese characters, stand between them."""
_EXACT_TOKENS = 600
_MAX_TOKENS = 8_000
"""Comparing takes quadratic time, so a long stretch is compared roughly, and a longer one not."""


@dataclass(frozen=True)
class Replacement:
    start: int
    end: int
    new: str


def differences(old: str, new: str) -> list[Replacement]:
    """In order and apart. Where both wordings have the same cells, no change leaves its cell."""
    old_cells, new_cells = old.split(CELL_SEPARATOR), new.split(CELL_SEPARATOR)
    if len(old_cells) != len(new_cells):
        old_cells, new_cells = [old], [new]
    changes, offset = [], 0
    for before, after in zip(old_cells, new_cells, strict=True):
        changes += [
            Replacement(offset + c.start, offset + c.end, c.new) for c in _changes(before, after)
        ]
        offset += len(before) + len(CELL_SEPARATOR)
    return changes


def paired_lines(old: list[str], new: list[str]) -> list[str]:
    """What each old line becomes. A line that is added joins its neighbour, after a break."""
    head, tail = _common_ends(old, new, spare=1)
    room, middle = len(old) - head - tail, new[head : len(new) - tail]
    middle = [*middle[: room - 1], "\n".join(middle[room - 1 :])]
    return [*new[:head], *middle, *[""] * (room - len(middle)), *new[len(new) - tail :]]


def _common_ends(old: Sequence[str], new: Sequence[str], spare: int = 0) -> tuple[int, int]:
    """How many parts both start with, and then end with. At least `spare` are left between."""
    most = min(len(old), len(new)) - spare
    head = next((at for at in range(most) if old[at] != new[at]), most)
    tail = next((at for at in range(most - head) if old[-1 - at] != new[-1 - at]), most - head)
    return head, tail


def _changes(old: str, new: str) -> list[Replacement]:
    before, after = _TOKEN.findall(old), _TOKEN.findall(new)
    old_at, new_at = ([0, *accumulate(map(len, tokens))] for tokens in (before, after))
    changes, i, j = [], 0, 0
    for next_i, next_j, size in _kept(before, after):
        if (i, j) != (next_i, next_j):
            changes.append(Replacement(old_at[i], old_at[next_i], new[new_at[j] : new_at[next_j]]))
        i, j = next_i + size, next_j + size
    return changes


def _kept(before: list[str], after: list[str]) -> list[tuple[int, int, int]]:
    """The stretches to leave alone: where each starts in both wordings, and its length."""
    head, tail = _common_ends(before, after)
    old, new = before[head : len(before) - tail], after[head : len(after) - tail]
    inner = []
    if max(len(old), len(new)) <= _MAX_TOKENS:
        matches = SequenceMatcher(
            None, old, new, autojunk=len(new) > _EXACT_TOKENS
        ).get_matching_blocks()
        inner = [
            (head + i, head + j, n) for i, j, n in matches if _words(old[i : i + n]) >= _BRIDGE
        ]
    kept = [(0, 0, head), *inner, (len(before) - tail, len(after) - tail, tail)]
    return [kept[0], *_outside_rewrites(kept, before), kept[-1]]


def _outside_rewrites(
    kept: list[tuple[int, int, int]], before: list[str]
) -> list[tuple[int, int, int]]:
    """A phrase that survives by chance, between two longer changes, goes with them."""
    worth_keeping = []
    for (i0, j0, n0), (i, j, n), (i1, j1, _) in zip(kept, kept[1:], kept[2:], strict=False):
        change_before, change_after = max(i - i0, j - j0) - n0, max(i1 - i, j1 - j) - n
        whole_sentence = len(_SENTENCE_END.findall("".join(before[i : i + n]))) > 1
        if whole_sentence or n > min(change_before, change_after):
            worth_keeping.append((i, j, n))
    return worth_keeping


def _words(tokens: list[str]) -> int:
    return sum(token[0].isalnum() for token in tokens)
