"""Cutting runs apart so that a mark can stand between them. No text or formatting changes."""

from copy import deepcopy

from stretto.documents.word.markup import Element, W, find, make, name_of, parent_of
from stretto.documents.word.passage import Passage, Piece

SPACE = "{http://www.w3.org/XML/1998/namespace}space"
REVISION_WRAPPERS = ("ins", "del", "moveTo")


def text_node(text: str) -> Element:
    node = make("t")
    node.text = text
    node.set(SPACE, "preserve")
    return node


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
    _isolate(node)
    return parent_of(node)


def outside_revisions(node: Element) -> Element:
    """What holds only this node, and has room beside it that is in nobody's tracked change."""
    element = own_run(node)
    while name_of(parent_of(element)) in REVISION_WRAPPERS:
        _isolate(element)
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


def _isolate(child: Element) -> None:
    """Move its siblings into copies of their parent, before and after."""
    parent = parent_of(child)
    formatting = find(parent, "rPr")
    earlier = [e for e in child.itersiblings(preceding=True) if e is not formatting][::-1]
    later = [e for e in child.itersiblings() if e is not formatting]
    for siblings, place in ((earlier, parent.addprevious), (later, parent.addnext)):
        if siblings:
            twin = parent.makeelement(parent.tag, parent.attrib)
            place(twin)
            twin.extend(siblings if formatting is None else [deepcopy(formatting), *siblings])
