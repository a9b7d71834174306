"""Lines to paragraphs, across columns and pages."""

import re
from collections import deque
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import accumulate, pairwise
from statistics import median

from stretto.documents.lines import joined
from stretto.documents.outline import Block
from stretto.documents.pdf.breaks import Breaks
from stretto.documents.pdf.hyphens import SOFT_HYPHEN, Hyphens
from stretto.documents.pdf.layout import BULLET, Line, Page
from stretto.documents.pdf.order import in_reading_order

_FOOTNOTE = re.compile(r"(\d{1,2}|[*†]{1,3}) ?(?=[A-Z\u3400-\u9fff])")


def blocks_of(pages: Sequence[Page]) -> Iterator[Block]:
    lines: list[Line] = []
    notes: deque[Block] = deque()
    for page in pages:
        body, footnotes = _footnotes_apart(in_reading_order(page))
        lines += body
        notes += footnotes
        notes += (Block(aside, "text box", page=page.number) for aside in page.asides)
    hyphens = Hyphens(line.text for line in lines)
    for paragraph in Breaks(pages, lines).paragraphs():
        # A page's notes wait for the end of the paragraph that runs over to the next page.
        while notes and (notes[0].page or 0) < paragraph[0].page:
            yield notes.popleft()
        if (block := _block(paragraph, hyphens)).text:
            yield block
    yield from notes


def _footnotes_apart(lines: list[Line]) -> tuple[list[Line], list[Block]]:
    """Footnotes are the small lines that end a page, from the first that has a mark."""
    start = len(lines)
    small = 0.9 * median(line.size for line in lines) if lines else 0
    while start and lines[start - 1].size < small:
        start -= 1
    while start < len(lines) and not _FOOTNOTE.match(lines[start].text):
        start += 1
    notes: list[Block] = []
    for line in lines[start:]:
        if mark := _FOOTNOTE.match(line.text):
            notes.append(Block(line.text[mark.end() :], "footnote", mark[1], page=line.page))
        else:
            notes[-1] = replace(notes[-1], text=joined(notes[-1].text, line.text))
    return lines[:start], notes


def _block(lines: Sequence[Line], hyphens: Hyphens) -> Block:
    texts = [line.text for line in lines]
    if bullet := BULLET.match(texts[0]):
        texts[0] = texts[0][bullet.end() :]
    parts = [*(hyphens.ended(a, b) for a, b in pairwise(texts)), texts[-1]]
    parts = [part.replace(SOFT_HYPHEN, "") for part in parts]
    offsets = accumulate(map(len, parts))
    turns = (at for at, (a, b) in zip(offsets, pairwise(lines), strict=False) if a.page != b.page)
    return Block("".join(parts), page=lines[0].page, turns=tuple(turns))
