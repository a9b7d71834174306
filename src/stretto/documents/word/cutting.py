"""Cutting runs apart so that a mark can stand between them. No text or formatting changes."""

from copy import deepcopy
from typing import Literal

from stretto.documents.word.markup import Element, W, find, make, name_of, parent_of
from stretto.documents.word.passage import Passage, Piece

Side = Literal["before", "after"]

SPACE = "{http://www.w3.org/XML/1998/namespace}space"
REVISION_WRAPPERS = ("ins", "del", "moveTo")


def text_node(text: str) -> Element:
    node = make("t")
    node.text = text
    node.set(SPACE, "preserve")
    return node


def put(new: Element, side: Side, neighbour: Element) -> None:
    (neighbour.addprevious if side == "before" else neighbour.addnext)(new)


def cover(passage: Passage, start: int, end: int) -> slice:
    """The pieces between two offsets, with the empty ones at either end."""
    _cut(passage, start)
    _cut(passage, end)
    first, last, offset = 0, 0, 0
    for piece in passage.pieces:
        first += offset < start
        offset += len(piece.text)
        last += offset <= end
    return slice(first, max(first, last))


def own_run(node: Element) -> Element:
    """The node's run, with all else moved out of it."""
    while name_of(parent_of(node)) != "r":
        node = parent_of(node)
    _split(node, "before")
    _split(node, "after")
    return parent_of(node)


def outside_revisions(node: Element, side: Side) -> Element:
    """What starts or ends with this node, with room on that side in nobody's tracked change."""
    element = own_run(node)
    while name_of(parent_of(element)) in REVISION_WRAPPERS:
        _split(element, side)
        element = parent_of(element)
    return element


def _cut(passage: Passage, offset: int) -> None:
    for position, piece in enumerate(passage.pieces):
        if 0 < offset < len(piece.text):
            halves = [Piece(piece.text[:offset], piece.node), Piece(piece.text[offset:])]
            if piece.node is not None and piece.node.tag in (W + "t", W + "delText"):
                whole = piece.node.text or ""
                rest = text_node(whole[offset:])
                rest.tag = piece.node.tag
                piece.node.text = whole[:offset]
                piece.node.set(SPACE, "preserve")
                piece.node.addnext(rest)
                halves[1] = Piece(halves[1].text, rest)
            passage.pieces[position : position + 1] = halves
            return
        offset -= len(piece.text)


def _split(child: Element, side: Side) -> None:
    """Move its siblings on one side into a copy of their parent."""
    parent = parent_of(child)
    formatting = find(parent, "rPr")
    siblings = [e for e in child.itersiblings(preceding=side == "before") if e is not formatting]
    if siblings:
        twin = parent.makeelement(parent.tag, parent.attrib)
        put(twin, side, parent)
        twin.extend([] if formatting is None else [deepcopy(formatting)])
        twin.extend(reversed(siblings) if side == "before" else siblings)
