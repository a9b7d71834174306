"""Reads plain text, whether a line is a paragraph or its lines are wrapped."""

import re
import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise

from stretto.documents.clauses.headings import SIGNATURES, is_title
from stretto.documents.clauses.markers import starts_with_number
from stretto.documents.lines import HAN, ends_sentence, separator
from stretto.documents.outline import Block, Source
from stretto.documents.text_pages import Line, lines_of

_MARGINS = range(30, 161)
_FIRST_WORD = re.compile(r"[^\s\u3000-\u9fff\uff00-\uffef-]+-?|..?")
_GOES_ON = re.compile(r"(?:\b[a-z]+|\b(?:Section|Article|Clause|Exhibit|Schedule)s?)$")


@dataclass(frozen=True)
class _Layout:
    margin: int | None
    """The width at which lines are wrapped, if they are."""
    is_spaced: bool
    """Whether blank lines set its paragraphs apart."""


def read_plain(text: str) -> Source:
    """`text` has plain line ends. It has pages only if it has form feeds."""
    lines = lines_of(text)
    layout = _layout(lines)
    paragraphs = [[line] for line in lines[:1]]
    for last, line in pairwise(lines):
        if _continues(last, line, layout):
            paragraphs[-1].append(line)
        else:
            paragraphs.append([line])
    pages = text.rstrip().count("\f") + 1 if "\f" in text else None
    return Source(tuple(_block(each, has_pages=bool(pages)) for each in paragraphs), pages)


def _layout(lines: Sequence[Line]) -> _Layout:
    pairs = list(pairwise(lines))
    cut = [a for a, b in pairs if not b.gap and not ends_sentence(a.text) and not is_title(a.text)]
    widths = sorted(filter(_MARGINS.start.__le__, map(_width, cut)))
    margin = widths[len(widths) * 9 // 10] if widths else 0
    # Where lines are wrapped, next to none is longer than those that were cut.
    longer = sum(_width(line) > margin + 10 for line in lines)
    near = sum(width >= margin - 15 for width in widths)
    is_wrapped = margin in _MARGINS and near > max(4 * longer, 1)
    starts = [b for a, b in pairs if ends_sentence(a.text) and _width(a) < margin - 15]
    return _Layout(margin if is_wrapped else None, 2 * sum(b.gap > 0 for b in starts) > len(starts))


def _continues(last: Line, line: Line, layout: _Layout) -> bool:
    is_full = _is_full(last, line, layout)
    is_numbered = starts_with_number(line.text)
    if SIGNATURES.match(line.text):
        return False
    if ends_sentence(last.text):
        if not is_full or line.gap or line.after_break:
            return False
        return layout.is_spaced or not (is_numbered or _is_heading(line, layout))
    is_cut = bool(_GOES_ON.search(last.text[-20:])) and not is_title(last.text)
    if line.after_break:
        is_long = is_full or (layout.margin is None and _width(last) > 60)
        if is_numbered:
            return is_long and is_cut and not last.text.endswith((" and", " or"))
        return line.text[0].islower() or is_cut or (is_long and not _is_heading(line, layout))
    if is_full and not line.gap:
        return layout.is_spaced or is_cut or not is_numbered or bool(HAN.match(last.text[-1]))
    return _width(last) > 40 and line.text[0].islower() and not is_numbered


def _is_full(last: Line, line: Line, layout: _Layout) -> bool:
    """Whether the next word would not have fitted on `last`."""
    word = _FIRST_WORD.match(line.text)
    needed = _columns(word[0]) + 1 if word else 0
    # Mid-sentence, a ragged margin is likelier than a paragraph's end.
    slack = 0 if ends_sentence(last.text) or is_title(last.text) else 8
    return layout.margin is not None and _width(last) + needed + slack > layout.margin


def _is_heading(line: Line, layout: _Layout) -> bool:
    is_short = _width(line) < (layout.margin or 80) * 0.7
    return is_short and is_title(line.text) and not ends_sentence(line.text)


def _width(line: Line) -> int:
    return line.padding + _columns(line.text)


def _columns(text: str) -> int:
    if text.isascii():
        return len(text)
    return len(text) + sum(unicodedata.east_asian_width(each) in "WF" for each in text)


def _block(lines: Sequence[Line], has_pages: bool) -> Block:
    parts, length = [lines[0].text], len(lines[0].text)
    turns: list[int] = []
    for last, line in pairwise(lines):
        space = separator(last.text, line.text)
        turns += [length + len(space)] * (line.page - last.page)
        parts += [space, line.text]
        length += len(space) + len(line.text)
    return Block("".join(parts), page=lines[0].page if has_pages else None, turns=tuple(turns))
