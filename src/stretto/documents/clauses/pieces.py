"""Cuts blocks where clauses start."""

import re
from bisect import bisect_right
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from stretto.documents.clauses.sequence import Number
from stretto.documents.outline import Block

_TESTIMONIUM = re.compile(r"(?<=\s)IN WITNESS WHEREOF")


@dataclass(frozen=True)
class Piece:
    """A part of one block, without the number that it may follow."""

    index: int
    block: Block
    text: str
    start: int
    number: Number | None

    def page_at(self, offset: int) -> int | None:
        if self.block.page is None:
            return None
        return self.block.page + bisect_right(self.block.turns, self.start + max(offset, 0))


def pieces_of(blocks: Sequence[Block], numbers: Sequence[Number]) -> Iterator[Piece]:
    cuts: dict[int, list[tuple[int, int, Number | None]]] = defaultdict(list)
    for number in numbers:
        cuts[number.candidate.block].append((number.candidate.start, number.candidate.end, number))
    for index, block in enumerate(blocks):
        signing = [(m.start(), m.start(), None) for m in _TESTIMONIUM.finditer(block.text)]
        here = sorted([(0, 0, None), *cuts[index], *signing], key=lambda cut: cut[0])
        ends = [start for start, _, _ in here[1:]] + [len(block.text)]
        for (_, start, follows), end in zip(here, ends, strict=True):
            text = block.text[start:end]
            if follows or text.strip():
                yield Piece(index, block, text.strip(), end - len(text.lstrip()), follows)
