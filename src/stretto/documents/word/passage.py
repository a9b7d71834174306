"""A block's text, tied to the XML that it was read from."""

from dataclasses import dataclass

from stretto.documents.outline import Block, Kind
from stretto.documents.word.markup import Element

CELL_SEPARATOR = " | "


@dataclass(frozen=True)
class Piece:
    text: str
    """Empty for what takes a place and shows no text, such as the start of a field."""
    node: Element | None = None
    """A child of a run. None for text that the file does not hold, as between two cells."""


@dataclass
class Passage:
    pieces: list[Piece]
    paragraph: Element
    """The one in which it ends."""
    kind: Kind = "paragraph"
    label: str = ""
    level: int | None = None
    anchor: Element | None = None
    """For a note or a text box, the node in the body that refers to it."""

    @property
    def text(self) -> str:
        return "".join(piece.text for piece in self.pieces)

    @property
    def block(self) -> Block:
        return Block(self.text.strip(), self.kind, self.label, self.level)
