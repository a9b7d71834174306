"""Writing tracked changes, as Word does when someone types with tracking on."""

import re
from copy import deepcopy
from datetime import UTC, datetime
from itertools import count

from stretto.documents.word.cutting import Side, cover, outside_revisions, own_run, put, text_node
from stretto.documents.word.differences import Change
from stretto.documents.word.markup import Element, W, find, has, make, name_of, parent_of
from stretto.documents.word.passage import Passage, Piece
from stretto.documents.word.runs import CHARACTERS

AUTHOR = "Stretto"
ONCE_DELETED = {W + "t": W + "delText", W + "instrText": W + "delInstrText"}
STRIKES = ("strike", "dstrike")
LINKS = ("hyperlink", "fldSimple", "smartTag")


def revision(name: str, *children: Element) -> Element:
    """It has no id until `number_revisions` gives it one."""
    now = datetime.now(UTC).strftime("%Y-%m-%dT%H:%M:00Z")
    return make(name, *children, author=AUTHOR, date=now)


def number_revisions(stories: list[Element]) -> None:
    """Give an id to each new revision, and to the second half of one that was cut in two."""
    marks = [e for story in stories for e in story.iter(W + "*") if e.get(W + "id") is not None]
    taken = {mark.get(W + "id") for mark in marks}
    unused = (str(number) for number in count(1) if str(number) not in taken)
    seen: set[str | None] = {None}
    for story in stories:
        for mark in story.iterfind(f".//*[@{W}author]"):
            if name_of(mark) == "comment" or name_of(mark).endswith("RangeStart"):
                continue
            if mark.get(W + "id") in seen:
                mark.set(W + "id", next(unused))
            seen.add(mark.get(W + "id"))


def can_track(passage: Passage, change: Change) -> bool:
    """Not across cells, nor in a control whose text Word fills in itself."""
    offset, touched = 0, []
    for piece in passage.pieces:
        start, offset = offset, offset + len(piece.text)
        if piece.text.strip() and start < change.end and offset > change.start:
            touched.append(piece)
    return any(map(_is_text, passage.pieces)) and all(map(_is_text, touched))


def track(passage: Passage, change: Change) -> None:
    span = cover(passage, change.start, change.end)
    covered = passage.pieces[span]
    model = _formatting_model(passage, span)
    for node in _deletable(covered):
        _delete(node)
    if change.new:
        _insert(passage, change, inserted_run(change.new, model))


def inserted_run(text: str, model: Element | None) -> Element:
    """A run that looks like the one that holds `model`, but is never struck out."""
    run = make("r")
    if (formatting := _formatting(model)) is not None:
        kept = (e for e in formatting if not e.get(W + "author") and name_of(e) not in STRIKES)
        run.append(make("rPr", *map(deepcopy, kept)))
    for part in filter(None, re.split(r"([\n\t])", text)):
        run.append(make("br") if part == "\n" else make("tab") if part == "\t" else text_node(part))
    return run


def track_mark(paragraph: Element, name: str) -> None:
    """Record that the paragraph's mark was inserted (`ins`) or deleted (`del`)."""
    if (properties := find(paragraph, "pPr")) is None:
        paragraph.insert(0, properties := make("pPr"))
    if (mark := find(properties, "rPr")) is None:
        closing = sum(name_of(child) in ("sectPr", "pPrChange") for child in properties)
        properties.insert(len(properties) - closing, mark := make("rPr"))
    mark.insert(int(has(mark, "ins")), revision(name))


def _is_text(piece: Piece) -> bool:
    if piece.node is None:
        return False
    controls = piece.node.iterancestors(W + "sdt")
    settings = {name_of(e) for control in controls for e in control.iterfind(f"{W}sdtPr/*")}
    is_typed = name_of(piece.node) in ("t", "delText", "sym", *CHARACTERS)
    return is_typed and not settings & {"dataBinding", "checkbox"}


def _field_step(piece: Piece) -> str | None:
    return None if piece.node is None else piece.node.get(W + "fldCharType")


def _deletable(covered: list[Piece]) -> list[Element]:
    """The text, and each field that lies wholly in it: left behind, it would fill itself again."""
    doomed = {at for at, piece in enumerate(covered) if piece.text}
    begun = []
    for at, piece in enumerate(covered):
        if _field_step(piece) == "begin":
            begun.append(at)
        elif _field_step(piece) == "end" and begun:
            field = range(begun.pop(), at + 1)
            doomed.update(field if doomed.intersection(field) else ())
    return [node for at in sorted(doomed) if (node := covered[at].node) is not None]


def _delete(node: Element) -> None:
    run = own_run(node)
    node.tag = ONCE_DELETED.get(str(node.tag), node.tag)
    deletion = run.getprevious()
    if deletion is None or deletion.tag != W + "del" or deletion.get(W + "id") is not None:
        run.addprevious(deletion := revision("del"))
    deletion.append(run)


def _insert(passage: Passage, change: Change, run: Element) -> None:
    pieces = passage.pieces
    empty = cover(passage, change.end, change.end)
    # After a field that ends here, and before one that begins.
    opening = (at for at in range(empty.start, empty.stop) if _field_step(pieces[at]) == "begin")
    position = next(opening, empty.stop)
    earlier = [piece.node for piece in pieces[:position] if piece.node is not None]
    later = [piece.node for piece in pieces[position:] if piece.node is not None]
    starts_cell = position == 0 or pieces[position - 1].node is None
    side: Side = "before" if later and starts_cell else "after"
    neighbour = later[0] if side == "before" else earlier[-1]
    adds_only = change.start == change.end
    put(revision("ins", run), side, _beside(neighbour, side, leave_controls=adds_only))
    pieces.insert(position, Piece("", run[-1]))


def _beside(node: Element, side: Side, *, leave_controls: bool) -> Element:
    """What to put new text next to, so that it does not lengthen a link that it only touches."""
    element = outside_revisions(node, side)
    while (wrapper := parent_of(element))[0 if side == "before" else -1] is element:
        if name_of(wrapper) in LINKS:
            element = wrapper
        elif leave_controls and name_of(wrapper) == "sdtContent":
            element = parent_of(wrapper)
        else:
            break
    return element


def _formatting(node: Element | None) -> Element | None:
    return None if node is None else find(node.getparent(), "rPr")


def _formatting_model(passage: Passage, span: slice) -> Element | None:
    """Most of what is replaced, or else the plainer neighbour: the other is a title or a term."""

    def texts(pieces: list[Piece]) -> list[Piece]:
        return [piece for piece in pieces if piece.text and piece.node is not None]

    def ornaments(piece: Piece) -> int:
        return 0 if (formatting := _formatting(piece.node)) is None else len(formatting)

    if replaced := texts(passage.pieces[span]):
        return max(replaced, key=lambda piece: len(piece.text)).node
    neighbours = texts(passage.pieces[: span.start])[-1:] + texts(passage.pieces[span.stop :])[:1]
    return min(neighbours, key=ornaments).node
