"""A clause while its text is still being gathered."""

from collections.abc import Sequence
from dataclasses import dataclass

from stretto.documents.clauses.headings import has_verb, heading_of, is_title
from stretto.documents.clauses.markers import Rank
from stretto.documents.clauses.pieces import Piece
from stretto.documents.lines import ends_sentence
from stretto.documents.outline import Clause


@dataclass(eq=False)
class Draft:
    id: int
    pieces: list[Piece]
    parent: "Draft | None"
    number: str = ""
    rank: Rank | None = None
    is_title: bool = False
    has_children: bool = False
    scope: str = ""
    """What goes before the numbers inside it, to tell them from the body's: `Exhibit A`."""

    @property
    def level(self) -> int | None:
        """That of its heading, if the file marks one."""
        block = self.pieces[0].block
        return (block.level or 0) if block.kind == "heading" else None


def finished(draft: Draft) -> Clause:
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


def _heading(draft: Draft, pieces: Sequence[Piece]) -> str:
    first = pieces[0]
    # Word's heading styles are also used to number whole paragraphs of terms.
    is_term = ends_sentence(first.text) or has_verb(first.text)
    is_over_text = draft.has_children or len(pieces) > 1
    is_marked = first.block.kind == "heading" and is_over_text and not is_term
    if draft.is_title and (is_marked or is_title(first.text)):
        return first.text
    heading = heading_of(first.text, is_section=draft.rank not in (None, Rank.ITEM))
    if is_marked and len(first.text) <= 120:
        return first.text
    # With nothing under it, "No Refunds." is a term.
    has_body = is_over_text or len(first.text) > len(heading) + 2
    return heading if has_body else ""
