"""Assembles paragraphs into numbered clauses, and decides where unnumbered text belongs."""

import re
from bisect import bisect_right
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from stretto.teams.contract.documents.lines import (
    HAN,
    NAME_OF_CONTRACT,
    SIGNATURES,
    Marker,
    Rank,
    ends_sentence,
    has_verb,
    heading_of,
    is_title,
)
from stretto.teams.contract.documents.model import Block, Clause
from stretto.teams.contract.documents.sequence import Number, find_numbers

_TESTIMONIUM = re.compile(r"(?<=\s)IN WITNESS WHEREOF")

_LONGEST_SIGNATURE_LINE = 200

_LONGEST_SCOPE = 40


def clauses_of(blocks: Sequence[Block]) -> tuple[Clause, ...]:
    """All the text, in order. Each line of a clause is an exact part of one block."""
    numbers, contents = find_numbers(blocks)
    segments = list(_segments_of(blocks, numbers))
    coming: list[Number | None] = [None]  # The next number after each segment, from the last one.
    for segment in reversed(segments[1:]):
        number = segment.number or coming[-1]
        coming.append(None if number and number.candidate.marker.rank is Rank.SCHEDULE else number)
    outline = _Outline()
    for place, segment in enumerate(segments):
        following = segments[place + 1] if place + 1 < len(segments) else None
        if segment.number:
            outline.add_numbered(segment, segment.number)
        elif segment.index in contents:
            outline.add_contents(segment, is_first=segment.index - 1 not in contents)
        elif segment.block.kind in ("footnote", "text box"):
            outline.add_aside(segment)
        else:
            outline.add_unnumbered(segment, following, coming[-1 - place])
    return tuple(map(_finished, outline.clauses))


@dataclass(frozen=True)
class _Segment:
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


def _segments_of(blocks: Sequence[Block], numbers: Sequence[Number]) -> Iterator[_Segment]:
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
                yield _Segment(index, block, text.strip(), end - len(text.lstrip()), follows)


@dataclass(eq=False)
class _OpenClause:
    """A clause whose text is still being gathered."""

    id: int
    segments: list[_Segment]
    parent: "_OpenClause | None"
    number: str = ""
    rank: Rank | None = None
    is_title: bool = False
    has_children: bool = False
    scope: str = ""
    """What goes before the numbers inside it, to tell them from the body's: `Exhibit A`."""

    @property
    def level(self) -> int | None:
        """That of its heading, if the file marks one."""
        block = self.segments[0].block
        return (block.level or 0) if block.kind == "heading" else None


def _finished(clause: _OpenClause) -> Clause:
    segments = [segment for segment in clause.segments if segment.text] or clause.segments
    return Clause(
        id=clause.id,
        number=clause.number,
        heading=_heading(clause, segments),
        text="\n".join(segment.text for segment in segments),
        page=clause.segments[0].page_at(0),
        last_page=segments[-1].page_at(len(segments[-1].text) - 1),
        parent=clause.parent.id if clause.parent else None,
        blocks=tuple(dict.fromkeys(segment.index for segment in segments)),
        recognised=any(segment.block.recognised for segment in segments),
    )


def _heading(clause: _OpenClause, segments: Sequence[_Segment]) -> str:
    first = segments[0]
    # Word's heading styles are also used to number whole paragraphs of terms.
    is_term = ends_sentence(first.text) or has_verb(first.text)
    is_over_text = clause.has_children or len(segments) > 1
    is_marked = first.block.kind == "heading" and is_over_text and not is_term
    if clause.is_title and (is_marked or is_title(first.text)):
        return first.text
    heading = heading_of(first.text, is_section=clause.rank not in (None, Rank.ITEM))
    if is_marked and len(first.text) <= 120:
        return first.text
    # With nothing under it, "No Refunds." is a term.
    has_body = is_over_text or len(first.text) > len(heading) + 2
    return heading if has_body else ""


class _Outline:
    def __init__(self) -> None:
        self.clauses: list[_OpenClause] = []
        self._open: list[_OpenClause] = []  # Numbered, outermost first.
        self._titles: list[_OpenClause] = []  # Unnumbered, outermost first.
        self._owner: _OpenClause | None = None  # What a paragraph with no number would belong to.
        self._signatures: _OpenClause | None = None
        self._citations = _Citations()

    def add_numbered(self, segment: _Segment, number: Number) -> None:
        marker = number.candidate.marker
        del self._open[number.inside :]
        if is_schedule := marker.rank is Rank.SCHEDULE:
            self._titles.clear()
        outer = self._open[-1] if self._open and not is_schedule else None
        self._close_titles(segment)
        title = self._titles[-1] if self._titles else None
        parent = title if title and (outer is None or title.id > outer.id) else outer
        clause = self._owner = self._start(segment, parent, rank=marker.rank)
        clause.number, clause.scope = self._citations.of(marker, outer, title)
        self._open.append(clause)

    def add_contents(self, segment: _Segment, is_first: bool) -> None:
        if is_first or not self.clauses:
            self._start(segment, None)
        else:
            self.clauses[-1].segments.append(segment)

    def add_aside(self, segment: _Segment) -> None:
        mark = segment.block.label.strip() if segment.block.kind == "footnote" else ""
        word = "脚注" if HAN.search(segment.text) else "Footnote "
        self._start(segment, self._owner, mark and word + mark)

    def add_unnumbered(
        self, segment: _Segment, following: _Segment | None, coming: Number | None
    ) -> None:
        owner, last = self._owner, self.clauses[-1] if self.clauses else None
        if owner and owner is last and not owner.segments[-1].text:
            owner.segments.append(segment)
        elif SIGNATURES.match(segment.text) and not (last and last is self._signatures):
            self._owner = None
            self._signatures = self._start(segment, self._schedule())
        elif last and last is self._signatures and _is_signature_line(segment):
            last.segments.append(segment)
        elif segment.block.kind == "heading" or self._looks_like_title(segment, following):
            self._add_title(segment, coming)
        elif owner is None:
            self._start(segment, self._titles[-1] if self._titles else self._schedule())
        elif owner.parent and self._closes_list(owner, segment, coming):
            self._owner = self._start(segment, owner.parent, owner.parent.number)
        elif owner is last:
            owner.segments.append(segment)
        else:
            self._owner = self._start(segment, owner, owner.number)

    def _add_title(self, segment: _Segment, coming: Number | None) -> None:
        level = segment.block.level if segment.block.kind == "heading" else None
        self._close_titles(segment)
        around = [*self._titles, *filter(None, [self._schedule()])]
        if level is not None:
            around += [d for d in self._open if d.level is not None and d.level < level]
        around += self._open[: coming.inside][-1:] if coming else []
        title = self._start(segment, max(around, key=lambda clause: clause.id, default=None))
        title.is_title, self._owner = True, None
        self._titles.append(title)

    def _close_titles(self, segment: _Segment) -> None:
        """Ends the titles that do not reach over `segment`."""
        level = (segment.block.level or 0) if segment.block.kind == "heading" else None
        while self._titles:
            title = self._titles[-1]
            if title.parent and title.parent.rank is not None and title.parent not in self._open:
                is_over = True
            elif title.level is None:
                is_over = segment.number is None or (
                    segment.number.starts_over and title.has_children
                )
            else:
                is_over = level is not None and level <= title.level
            if not is_over:
                return
            self._titles.pop()

    def _looks_like_title(self, segment: _Segment, following: _Segment | None) -> bool:
        if following is None or segment.block.kind != "paragraph" or not is_title(segment.text):
            return False
        if segment.text.endswith(".") or ": " in segment.text:
            return False
        if self._owner is None:
            return bool(following.number) or not is_title(following.text)
        # Inside a clause, a line of an address or of a list looks just the same.
        if re.search(r"[\d.,]", segment.text):
            return False
        last = self._owner.segments[-1].text
        opens_part = following.number and following.number.candidate.marker.rank < Rank.ITEM
        return bool(opens_part or NAME_OF_CONTRACT.search(segment.text)) and last.endswith(
            (".", "。")
        )

    def _closes_list(self, item: _OpenClause, segment: _Segment, coming: Number | None) -> bool:
        """Whether `segment` finishes what the words before a list began."""
        if item.rank is None or item.parent is None or segment.block.kind != "paragraph":
            return False
        if coming and coming.inside >= len(self._open) - 1:
            return False
        lead_in, last = item.parent.segments[-1].text, item.segments[-1].text
        if item.parent.rank is None or last.endswith((":", "：")):
            return False
        is_lead_in = lead_in.endswith((":", "：", "—", "-", ",")) and not is_title(lead_in[:-1])
        return item.segments[0].text[:1].islower() or (
            is_lead_in and not heading_of(item.segments[0].text, is_section=False)
        )

    def _schedule(self) -> _OpenClause | None:
        return next((clause for clause in self._open if clause.rank is Rank.SCHEDULE), None)

    def _start(
        self,
        segment: _Segment,
        parent: _OpenClause | None,
        number: str = "",
        rank: Rank | None = None,
    ) -> _OpenClause:
        if parent:
            parent.has_children = True
        self.clauses.append(_OpenClause(len(self.clauses) + 1, [segment], parent, number, rank))
        return self.clauses[-1]


def _is_signature_line(segment: _Segment) -> bool:
    is_term = segment.text.endswith((".", "。")) and not is_title(segment.text)
    is_short = len(segment.text) <= _LONGEST_SIGNATURE_LINE
    return segment.block.kind != "heading" and is_short and not is_term


class _Citations:
    """Remembers the numbers given so far, so that one which comes again can be told apart."""

    def __init__(self) -> None:
        self._given: set[str] = set()

    def of(
        self, marker: Marker, outer: _OpenClause | None, title: _OpenClause | None
    ) -> tuple[str, str]:
        """The number, inside a clause or under a title, and the scope that it passes on."""
        if marker.rank is Rank.SCHEDULE:
            return marker.cited, marker.cited
        if outer:
            scope, number = outer.scope, _inside(outer, marker)
            # Sections may count from 1 in each article.
            if number in self._given and outer.rank in (Rank.PART, Rank.ARTICLE):
                scope, number = outer.number, f"{outer.number} {marker.cited}"
        else:
            # So may those of an addendum, which has only a title to go by.
            if (
                title
                and marker.cited in self._given
                and len(title.segments[0].text) <= _LONGEST_SCOPE
            ):
                title.scope = title.segments[0].text.rstrip(":：")
            scope = title.scope if title else ""
            number = f"{scope} {marker.cited}".lstrip()
        self._given.add(number)
        return number, scope


def _inside(outer: _OpenClause, marker: Marker) -> str:
    own, parent = marker.cited, outer.number
    is_complete = marker.rank not in (Rank.WHOLE, Rank.ITEM) or "." in own
    is_outermost = outer.rank is Rank.PART and marker.rank is Rank.WHOLE
    if is_complete or is_outermost or outer.rank is Rank.SCHEDULE:
        return f"{outer.scope} {own}".lstrip()
    if not own[:1].isalnum():
        return parent + own
    if HAN.search(parent + own):
        return parent + own if parent.endswith("）") or own[0] == "第" else f"{parent} {own}"
    if own.isdecimal() and outer.rank is Rank.WHOLE:
        return f"{parent}.{own}"
    return f"{parent}({own})"
