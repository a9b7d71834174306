"""Reads plain text: joins wrapped lines, and drops the page numbers and footers of a printout."""

import re
import unicodedata
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import accumulate, pairwise

from stretto.teams.contract.documents.lines import (
    HAN,
    LEGEND,
    SIGNATURES,
    ends_sentence,
    is_title,
    separator,
    starts_with_number,
)
from stretto.teams.contract.documents.model import Block, Source

_MARGINS = range(30, 161)
_FIRST_WORD = re.compile(r"[^\s\u3000-\u9fff\uff00-\uffef-]+-?|..?")
_GOES_ON = re.compile(r"(?:\b[a-z]+|\b(?:Section|Article|Clause|Exhibit|Schedule)s?)$")

_PAGE_NUMBER = re.compile(
    r"(?i:page) -?\s?\d{1,4}\s?-?(?: (?:of|/) \d{1,4})?|[-–—] ?(?:\d{1,4}|[ivx]{1,5}) ?[-–—]"
    r"|第 ?\d{1,4} ?页(?:[ ,，/]{0,3}共 ?\d{1,4} ?页)?|<PAGE>(?: \d{1,4})?"
)
_PAGE_COUNT = re.compile(r"(?<=\S) Page (\d{1,4}) of (\d{1,4})\b")
_BARE_NUMBER = re.compile(r"\d{1,3}")
_RULE = re.compile(r"[-=*]{4,}")
_INVISIBLE = dict.fromkeys(map(ord, "\u200b\ufeff\u00ad"))
_PAGE_GAP = 4  # Blank lines.
_SHORTEST_PAGE = 300  # Characters.


def read_plain(text: str) -> Source:
    """`text` has plain line ends. It has pages only if it has form feeds."""
    lines = _body_lines(text)
    layout = _layout(lines)
    paragraphs = [[line] for line in lines[:1]]
    for last, line in pairwise(lines):
        if _continues(last, line, layout):
            paragraphs[-1].append(line)
        else:
            paragraphs.append([line])
    pages = text.rstrip().count("\f") + 1 if "\f" in text else None
    return Source(tuple(_joined_block(each, has_pages=bool(pages)) for each in paragraphs), pages)


@dataclass(frozen=True)
class _Layout:
    margin: int | None
    """The width at which lines are wrapped, if they are."""
    is_spaced: bool
    """Whether blank lines set its paragraphs apart."""


@dataclass(frozen=True)
class _TextLine:
    text: str
    padding: int
    """The width of the indent and the repeated spaces that `text` no longer has."""
    page: int
    gap: int
    """The blank lines before it."""
    after_break: bool
    """Whether a page ended before it."""


def _layout(lines: Sequence[_TextLine]) -> _Layout:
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


def _continues(last: _TextLine, line: _TextLine, layout: _Layout) -> bool:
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


def _is_full(last: _TextLine, line: _TextLine, layout: _Layout) -> bool:
    """Whether the next word would not have fitted on `last`."""
    word = _FIRST_WORD.match(line.text)
    needed = _columns(word[0]) + 1 if word else 0
    # Mid-sentence, a ragged margin is likelier than a paragraph's end.
    slack = 0 if ends_sentence(last.text) or is_title(last.text) else 8
    return layout.margin is not None and _width(last) + needed + slack > layout.margin


def _is_heading(line: _TextLine, layout: _Layout) -> bool:
    is_short = _width(line) < (layout.margin or 80) * 0.7
    return is_short and is_title(line.text) and not ends_sentence(line.text)


def _width(line: _TextLine) -> int:
    return line.padding + _columns(line.text)


def _columns(text: str) -> int:
    if text.isascii():
        return len(text)
    return len(text) + sum(unicodedata.east_asian_width(each) in "WF" for each in text)


def _joined_block(lines: Sequence[_TextLine], has_pages: bool) -> Block:
    parts, length = [lines[0].text], len(lines[0].text)
    turns: list[int] = []
    for last, line in pairwise(lines):
        space = separator(last.text, line.text)
        turns += [length + len(space)] * (line.page - last.page)
        parts += [space, line.text]
        length += len(space) + len(line.text)
    return Block("".join(parts), page=lines[0].page if has_pages else None, turns=tuple(turns))


def _body_lines(text: str) -> list[_TextLine]:
    lines = _lines(_without_page_counts(text))
    lines = _without(lines, _page_numbers(lines))
    return _without(lines, _running(lines))


def _without_page_counts(text: str) -> str:
    """Text that was copied from a PDF has "Page 2 of 13" inside its paragraphs."""
    counts = Counter(total for _, total in set(_PAGE_COUNT.findall(text)))
    return _PAGE_COUNT.sub(lambda found: "" if counts[found[2]] >= 3 else found[0], text)


def _lines(text: str) -> list[_TextLine]:
    lines: list[_TextLine] = []
    for page, content in enumerate(text.translate(_INVISIBLE).split("\f"), 1):
        gap, is_top = 0, page > 1
        for raw in content.splitlines():
            words = " ".join(raw.split())
            if not words or _RULE.fullmatch(words):
                gap += 1
                continue
            padding = len(raw.rstrip().expandtabs()) - len(words)
            lines.append(_TextLine(words, padding, page, gap, is_top))
            gap, is_top = 0, False
    return lines


def _without(lines: Sequence[_TextLine], dropped: set[int]) -> list[_TextLine]:
    return [
        replace(line, after_break=True) if at - 1 in dropped else line
        for at, line in enumerate(lines)
        if at not in dropped
    ]


def _page_numbers(lines: Sequence[_TextLine]) -> set[int]:
    """A number alone may be a table's cell, so it must be at a page's edge or one of a series."""
    found = {at for at, line in enumerate(lines) if _PAGE_NUMBER.fullmatch(line.text)}
    bare = [at for at, line in enumerate(lines) if _BARE_NUMBER.fullmatch(line.text)]
    offsets = list(accumulate(len(line.text) for line in lines))
    for first, second in pairwise(bare):
        step = int(lines[second].text) - int(lines[first].text)
        if step in (1, 2) and offsets[second] - offsets[first] >= _SHORTEST_PAGE:
            found |= {first, second}
    return found | {at for at in bare if _is_at_edge(lines, at) or _interrupts(lines, at)}


def _running(lines: Sequence[_TextLine]) -> set[int]:
    """Lines that recur, and only at the edges of pages. The first is kept: it may be the title."""
    keys = [re.sub(r"(?<=[Pp]age )\d+", "", line.text) for line in lines]
    everywhere = Counter(keys)
    at_edges = Counter(key for at, key in enumerate(keys) if _is_at_edge(lines, at))
    found, seen = set(), set()
    for at, key in enumerate(keys):
        recurs = at_edges[key] >= max(3, everywhere[key] * 0.8)
        is_stamp = recurs or (everywhere[key] >= 3 and any(map(str.isdigit, key)))
        is_legend = is_stamp and LEGEND.search(key) and not ends_sentence(key)
        if (recurs or is_legend) and len(key) > 10 and not starts_with_number(key):
            if key in seen or is_legend or _interrupts(lines, at):
                found.add(at)
            seen.add(key)
    return found


def _is_at_edge(lines: Sequence[_TextLine], at: int) -> bool:
    return any(line.after_break or line.gap >= _PAGE_GAP for line in lines[at : at + 2])


def _interrupts(lines: Sequence[_TextLine], at: int) -> bool:
    """Whether the line stands apart in the middle of a sentence."""
    if not (0 < at < len(lines) - 1 and lines[at].gap):
        return False
    before = lines[at - 1].text
    return len(before) > 40 and not ends_sentence(before) and lines[at + 1].text[0].islower()
