"""Gathers pieces into clauses, and decides where text without a number belongs."""

import re
from collections.abc import Sequence

from stretto.documents.clauses.citations import Citations
from stretto.documents.clauses.drafts import Draft, finished
from stretto.documents.clauses.headings import NAME_OF_CONTRACT, SIGNATURES, heading_of, is_title
from stretto.documents.clauses.markers import Rank
from stretto.documents.clauses.pieces import Piece
from stretto.documents.clauses.sequence import Number
from stretto.documents.lines import HAN
from stretto.documents.outline import Clause

_LONGEST_SIGNATURE_LINE = 200


def assembled(pieces: Sequence[Piece], contents: set[int]) -> tuple[Clause, ...]:
    coming: list[Number | None] = [None]  # The next number after each piece, from the last one.
    for piece in reversed(pieces[1:]):
        number = piece.number or coming[-1]
        coming.append(None if number and number.candidate.marker.rank is Rank.SCHEDULE else number)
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
    return tuple(map(finished, outline.drafts))


class _Outline:
    def __init__(self) -> None:
        self.drafts: list[Draft] = []
        self._open: list[Draft] = []  # Numbered, outermost first.
        self._titles: list[Draft] = []  # Unnumbered, outermost first.
        self._owner: Draft | None = None  # What a paragraph with no number would belong to.
        self._signatures: Draft | None = None
        self._citations = Citations()

    def add_numbered(self, piece: Piece, number: Number) -> None:
        marker = number.candidate.marker
        del self._open[number.inside :]
        if is_schedule := marker.rank is Rank.SCHEDULE:
            self._titles.clear()
        outer = self._open[-1] if self._open and not is_schedule else None
        self._close_titles(piece)
        title = self._titles[-1] if self._titles else None
        parent = title if title and (outer is None or title.id > outer.id) else outer
        draft = self._owner = self._start(piece, parent, rank=marker.rank)
        draft.number, draft.scope = self._citations.of(marker, outer, title)
        self._open.append(draft)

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
        self._close_titles(piece)
        around = [*self._titles, *filter(None, [self._schedule()])]
        if level is not None:
            around += [d for d in self._open if d.level is not None and d.level < level]
        around += self._open[: coming.inside][-1:] if coming else []
        title = self._start(piece, max(around, key=lambda draft: draft.id, default=None))
        title.is_title, self._owner = True, None
        self._titles.append(title)

    def _close_titles(self, piece: Piece) -> None:
        """Ends the titles that do not reach over `piece`."""
        level = (piece.block.level or 0) if piece.block.kind == "heading" else None
        while self._titles:
            title = self._titles[-1]
            if title.parent and title.parent.rank is not None and title.parent not in self._open:
                is_over = True
            elif title.level is None:
                is_over = piece.number is None or (piece.number.starts_over and title.has_children)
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
            return bool(following.number) or not is_title(following.text)
        # Inside a clause, a line of an address or of a list looks just the same.
        if re.search(r"[\d.,]", piece.text):
            return False
        last = self._owner.pieces[-1].text
        opens_part = following.number and following.number.candidate.marker.rank < Rank.ITEM
        return bool(opens_part or NAME_OF_CONTRACT.search(piece.text)) and last.endswith(
            (".", "。")
        )

    def _closes_list(self, item: Draft, piece: Piece, coming: Number | None) -> bool:
        """Whether `piece` finishes what the words before a list began."""
        if item.rank is None or item.parent is None or piece.block.kind != "paragraph":
            return False
        if coming and coming.inside >= len(self._open) - 1:
            return False
        lead_in, last = item.parent.pieces[-1].text, item.pieces[-1].text
        if item.parent.rank is None or last.endswith((":", "：")):
            return False
        is_lead_in = lead_in.endswith((":", "：", "—", "-", ",")) and not is_title(lead_in[:-1])
        return item.pieces[0].text[:1].islower() or (
            is_lead_in and not heading_of(item.pieces[0].text, is_section=False)
        )

    def _schedule(self) -> Draft | None:
        return next((draft for draft in self._open if draft.rank is Rank.SCHEDULE), None)

    def _start(
        self, piece: Piece, parent: Draft | None, number: str = "", rank: Rank | None = None
    ) -> Draft:
        if parent:
            parent.has_children = True
        self.drafts.append(Draft(len(self.drafts) + 1, [piece], parent, number, rank))
        return self.drafts[-1]


def _is_signature_line(piece: Piece) -> bool:
    is_term = piece.text.endswith((".", "。")) and not is_title(piece.text)
    is_short = len(piece.text) <= _LONGEST_SIGNATURE_LINE
    return piece.block.kind != "heading" and is_short and not is_term
