"""Finds every place where a clause may start, and weighs the evidence of the words around it."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from enum import IntEnum

from stretto.documents.clauses.headings import SIGNATURES, heading_of, is_title
from stretto.documents.clauses.markers import NUMBER, Marker, Rank, marker_at, marker_of_label
from stretto.documents.lines import ends_sentence
from stretto.documents.outline import Block


class Weight(IntEnum):
    """To be set against the costs in `sequence`."""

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


_INLINE = re.compile(rf"(?<=[\s。：；])(?={NUMBER.pattern})")
_FULL_STOP = re.compile(r"(?:[.!?][\"'”’)\]]{0,2}|[。！？][”）]?|\*\]|---)$")
_REFERRING = re.compile(
    r"(?:(?i:\b(?:sections?|articles?|clauses?|paragraphs?|exhibits?|schedules?|rules?|versions?|see"
    r"|under|to|in|of|with))|\b(?:Nos?|Sec|Art|[Pp]ara|cf|e\.g|i\.e)\.|[§$第见]|[根依]据|按照)$"
)
_OPENING = re.compile(r"[\"“'‘\[(（]{0,2}[A-Z\u3400-\u9fff]|\[|$")
_TICK_BOX = re.compile(r"\s*(?:[□☐☑☒■]\s*)?")
_LONGEST_TITLE = 120


def candidates_in(blocks: Sequence[Block]) -> list[Candidate]:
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
    """As against a sentence about one: "Exhibit A lists the fees."."""
    if marker.cited.isascii():
        return not text[marker.end : marker.end + 1].islower()
    return not re.search("[，。；]", text[marker.end : marker.end + 60])


def _inline(index: int, text: str, last: Candidate | None) -> Iterator[Candidate]:
    """The numbers inside a paragraph that has lost its line breaks."""
    for match in _INLINE.finditer(text):
        start, since = match.start(), last.end if last else 0
        if start < since or (marker := marker_at(text, start)) is None:
            continue
        if marker.readings[0].style == "bare":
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
    readings = tuple(each for each in marker.readings if (each.path == (1,)) == is_first)
    return replace(marker, readings=readings) if readings else None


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
        return before.endswith((":", "：")) and marker.readings[-1].path == (1,)
    # A heading, a table or an address may end with no full stop, but not with a small word.
    last_word = before.split()[-1]
    if ends_sentence(before) or not (last_word.islower() or last_word.endswith(",")):
        return True
    title = heading_of(text[marker.end : marker.end + _LONGEST_TITLE], is_section=False)
    return bool(title) and text.startswith(":", marker.end + len(title))
