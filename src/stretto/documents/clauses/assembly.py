"""Gathers pieces into clauses, and decides where text without a number belongs."""

from collections.abc import Sequence
from dataclasses import dataclass

from stretto.documents.clauses.citations import citation
from stretto.documents.clauses.headings import SIGNATURES, heading_of, is_title
from stretto.documents.clauses.markers import Rank
from stretto.documents.clauses.pieces import Piece
from stretto.documents.clauses.sequence import Number
from stretto.documents.lines import HAN, ends_sentence
from stretto.documents.outline import Clause

_LONGEST_SIGNATURE_LINE = 200


@dataclass(eq=False)
class _Draft:
    id: int
    pieces: list[Piece]
    parent: "_Draft | None"
    number: str = ""
    rank: Rank | None = None
    is_title: bool = False
    has_children: bool = False

    @property
    def level(self) -> int | None:
        """That of its heading, if the file marks one."""
        block = self.pieces[0].block
        return (block.level or 0) if block.kind == "heading" else None


def assembled(pieces: Sequence[Piece], contents: set[int]) -> tuple[Clause, ...]:
    coming: list[Number | None] = [None]
    for piece in reversed(pieces[1:]):
        coming.append(piece.number or coming[-1])
    outline = _Outline()
    for place, piece in enumerate(pieces):
        following = pieces[place + 1] if place + 1 < len(pieces) else None
        if piece.number:
            outline.add_numbered(piece, piece.number)
        elif piece.index in contents:
            outline.add_contents(piece, is_first=piece.index - 1 not in contents)
        elif piece.block.kind in ("footnote", "text box"):
            outline.add_aside(piece)
        else:
            outline.add_unnumbered(piece, following, coming[-1 - place])
    return tuple(map(_clause, outline.drafts))


class _Outline:
    def __init__(self) -> None:
        self.drafts: list[_Draft] = []
        self._open: list[_Draft] = []  # Numbered, outermost first.
        self._titles: list[_Draft] = []  # Unnumbered, outermost first.
        self._owner: _Draft | None = None  # What a paragraph with no number would belong to.
        self._signatures: _Draft | None = None
        self._cited: set[str] = set()

    def add_numbered(self, piece: Piece, number: Number) -> None:
        marker = number.candidate.marker
        del self._open[number.inside :]
        if is_schedule := marker.rank is Rank.SCHEDULE:
            self._titles.clear()
        outer = self._open[-1] if self._open and not is_schedule else None
        cited = marker.cited
        if outer:
            schedule = self._schedule()
            cited = citation(marker, outer.number, outer.rank, schedule.number if schedule else "")
            # Sections may count from 1 in each article.
            if cited in self._cited and outer.rank in (Rank.PART, Rank.ARTICLE):
                cited = citation(marker, outer.number, Rank.SCHEDULE, "")
        self._cited.add(cited)
        self._close_titles(piece, number.inside)
        title = self._titles[-1] if self._titles else None
        parent = title if title and (outer is None or title.id > outer.id) else outer
        self._owner = self._start(piece, parent, cited, marker.rank)
        self._open.append(self._owner)

    def add_contents(self, piece: Piece, is_first: bool) -> None:
        if is_first or not self.drafts:
            self._start(piece, None)
        else:
            self.drafts[-1].pieces.append(piece)

    def add_aside(self, piece: Piece) -> None:
        mark = piece.block.label.strip() if piece.block.kind == "footnote" else ""
        word = "脚注" if HAN.search(piece.text) else "Footnote "
        self._start(piece, self._owner, mark and word + mark)

    def add_unnumbered(self, piece: Piece, following: Piece | None, coming: Number | None) -> None:
        owner, last = self._owner, self.drafts[-1] if self.drafts else None
        if owner and owner is last and not owner.pieces[-1].text:
            owner.pieces.append(piece)
        elif SIGNATURES.match(piece.text) and not (last and last is self._signatures):
            self._owner = None
            self._signatures = self._start(piece, self._schedule())
        elif last and last is self._signatures and _is_signature_line(piece):
            last.pieces.append(piece)
        elif piece.block.kind == "heading" or self._looks_like_title(piece, following):
            self._add_title(piece, coming)
        elif owner is None:
            self._start(piece, self._titles[-1] if self._titles else self._schedule())
        elif owner.parent and self._closes_list(owner, piece, coming):
            self._owner = self._start(piece, owner.parent, owner.parent.number)
        elif owner is last:
            owner.pieces.append(piece)
        else:
            self._owner = self._start(piece, owner, owner.number)

    def _add_title(self, piece: Piece, coming: Number | None) -> None:
        level = piece.block.level if piece.block.kind == "heading" else None
        self._close_titles(piece, len(self._open))
        around = [*self._titles, *filter(None, [self._schedule()])]
        if level is not None:
            around += [d for d in self._open if d.level is not None and d.level < level]
        around += self._open[: coming.inside][-1:] if coming and self._is_in_body(coming) else []
        title = self._start(piece, max(around, key=lambda draft: draft.id, default=None))
        title.is_title, self._owner = True, None
        self._titles.append(title)

    def _is_in_body(self, coming: Number) -> bool:
        return coming.candidate.marker.rank is not Rank.SCHEDULE

    def _close_titles(self, piece: Piece, inside: int) -> None:
        """Ends the titles that do not reach over `piece`."""
        level = (piece.block.level or 0) if piece.block.kind == "heading" else None
        while self._titles:
            title = self._titles[-1]
            if title.parent and title.parent.rank is not None and title.parent not in self._open:
                is_over = True
            elif title.level is None:
                is_over = piece.number is None or (not inside and title is not self.drafts[-1])
            else:
                is_over = level is not None and level <= title.level
            if not is_over:
                return
            self._titles.pop()

    def _looks_like_title(self, piece: Piece, following: Piece | None) -> bool:
        if following is None or piece.block.kind != "paragraph" or not is_title(piece.text):
            return False
        if piece.text.endswith(".") or ": " in piece.text:
            return False
        if self._owner is None:
            return bool(following.number) or ends_sentence(following.text)
        # Inside a clause, a line of an address or of a list looks just the same.
        last = self._owner.pieces[-1].text
        opens_part = following.number and following.number.candidate.marker.rank < Rank.ITEM
        return bool(opens_part) and last.endswith((".", "。"))

    def _closes_list(self, item: _Draft, piece: Piece, coming: Number | None) -> bool:
        """Whether `piece` finishes what the words before a list began."""
        if item.rank is None or item.parent is None or piece.block.kind != "paragraph":
            return False
        if coming and coming.inside >= len(self._open) - 1 and self._is_in_body(coming):
            return False
        lead_in, last = item.parent.pieces[-1].text, item.pieces[-1].text
        if item.parent.rank is None or last.endswith((":", "：")):
            return False
        is_lead_in = lead_in.endswith((":", "：", "—", "-", ",")) and not is_title(lead_in[:-1])
        return item.pieces[0].text[:1].islower() or (
            is_lead_in and not heading_of(item.pieces[0].text, is_section=False)
        )

    def _schedule(self) -> _Draft | None:
        return next((draft for draft in self._open if draft.rank is Rank.SCHEDULE), None)

    def _start(
        self, piece: Piece, parent: _Draft | None, number: str = "", rank: Rank | None = None
    ) -> _Draft:
        if parent:
            parent.has_children = True
        self.drafts.append(_Draft(len(self.drafts) + 1, [piece], parent, number, rank))
        return self.drafts[-1]


def _is_signature_line(piece: Piece) -> bool:
    is_term = piece.text.endswith((".", "。")) and not is_title(piece.text)
    is_short = len(piece.text) <= _LONGEST_SIGNATURE_LINE
    return piece.block.kind != "heading" and is_short and not is_term


def _clause(draft: _Draft) -> Clause:
    pieces = [piece for piece in draft.pieces if piece.text] or draft.pieces
    return Clause(
        id=draft.id,
        number=draft.number,
        heading=_heading(draft, pieces),
        text="\n".join(piece.text for piece in pieces),
        page=draft.pieces[0].page_at(0),
        last_page=pieces[-1].page_at(len(pieces[-1].text) - 1),
        parent=draft.parent.id if draft.parent else None,
        blocks=tuple(dict.fromkeys(piece.index for piece in pieces)),
    )


def _heading(draft: _Draft, pieces: Sequence[Piece]) -> str:
    first = pieces[0]
    # Word's heading styles are also used to number whole paragraphs of terms.
    is_marked = first.block.kind == "heading" and not ends_sentence(first.text)
    if draft.is_title and (is_marked or is_title(first.text)):
        return first.text
    heading = heading_of(first.text, is_section=draft.rank not in (None, Rank.ITEM))
    if is_marked and len(first.text) <= 120:
        return first.text
    # With nothing under it, "No Refunds." is a term.
    has_body = draft.has_children or len(pieces) > 1 or len(first.text) > len(heading) + 2
    return heading if has_body else ""
