"""Lines to paragraphs, across columns and pages."""

import re
from collections import deque
from collections.abc import Iterator, Sequence, Set
from dataclasses import replace
from itertools import accumulate, pairwise
from statistics import median

from stretto.documents.lines import joined, separator
from stretto.documents.outline import Block
from stretto.documents.pdf.breaks import Breaks
from stretto.documents.pdf.layout import BULLET, Line, Page
from stretto.documents.pdf.order import in_reading_order

_SOFT_HYPHEN = "\xad"
_WORD = re.compile(r"[a-z]+")
_PAIR = re.compile(r"(?<![a-z])(?=([a-z]+-[a-z]+))")
_BROKEN = re.compile(r"(?<![A-Za-z])([A-Za-z]+)-\n([A-Za-z]+)")
_STARTS_COMPOUNDS = frozenset(
    "non self third cross well twenty thirty forty fifty sixty seventy eighty ninety".split()
)
_ENDS_COMPOUNDS = frozenset("free based related party term year month day up in out of".split())
_FOOTNOTE = re.compile(r"(\d{1,2}|[*†]{1,3}) ?(?=[A-Z\u3400-\u9fff])")


def blocks_of(pages: Sequence[Page]) -> Iterator[Block]:
    lines: list[Line] = []
    notes: deque[Block] = deque()
    for page in pages:
        body, footnotes = _footnotes_apart(in_reading_order(page))
        lines += body
        notes += footnotes
        notes += (Block(aside, "text box", page=page.number) for aside in page.asides)
    vocabulary = _vocabulary(lines)
    for paragraph in Breaks(pages, lines).paragraphs():
        # A page's notes wait for the end of the paragraph that runs over to the next page.
        while notes and (notes[0].page or 0) < paragraph[0].page:
            yield notes.popleft()
        if (block := _block(paragraph, vocabulary)).text:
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


def _vocabulary(lines: Sequence[Line]) -> Set[str]:
    """The document's whole words, and its pairs that have a hyphen within a line."""
    text = _BROKEN.sub(" ", "\n".join(line.text for line in lines).lower())
    return {*_WORD.findall(text), *_PAIR.findall(text)}


def _block(lines: Sequence[Line], vocabulary: Set[str]) -> Block:
    texts = [line.text for line in lines]
    if bullet := BULLET.match(texts[0]):
        texts[0] = texts[0][bullet.end() :]
    parts = [*(_ended(a, b, vocabulary) for a, b in pairwise(texts)), texts[-1]]
    parts = [part.replace(_SOFT_HYPHEN, "") for part in parts]
    offsets = accumulate(map(len, parts))
    turns = (at for at, (a, b) in zip(offsets, pairwise(lines), strict=False) if a.page != b.page)
    return Block("".join(parts), page=lines[0].page, turns=tuple(turns))


def _ended(line: str, following: str, vocabulary: Set[str]) -> str:
    """The line, as it stands before the next one in running text."""
    if line.endswith(_SOFT_HYPHEN):
        return line
    broken = _BROKEN.search(f"{line[-40:]}\n{following[:40]}")
    if broken and not separator(line, following):
        return line if _is_compound(broken[1], broken[2], vocabulary) else line[:-1]
    return line + separator(line, following)


def _is_compound(head: str, tail: str, vocabulary: Set[str]) -> bool:
    """Whether a hyphen at a line's end is part of the spelling, by the document's own usage."""
    if head[-1].islower() and tail[0].isupper():
        return True
    head, tail = head.lower(), tail.lower()
    if f"{head}-{tail}" in vocabulary:
        return True
    if head + tail in vocabulary:
        return False
    is_word = head in vocabulary and len(head) > 3
    return head in _STARTS_COMPOUNDS or tail in _ENDS_COMPOUNDS or (is_word and tail in vocabulary)
