"""A Word file with edits as tracked changes, and their reasons as comments."""

from collections.abc import Sequence
from copy import deepcopy
from dataclasses import replace

from stretto.documents.outline import Document, Edit, Language
from stretto.documents.word.additions import add_paragraphs, end_of_terms
from stretto.documents.word.cutting import Side, cover, outside_revisions
from stretto.documents.word.markup import Element, W, has, make, name_of, parent_of, writable
from stretto.documents.word.package import WordFile, open_word
from stretto.documents.word.passage import Passage
from stretto.documents.word.placing import Placement, Placer, Span
from stretto.documents.word.reading import Reader
from stretto.documents.word.revisions import AUTHOR, number_revisions, track, track_mark
from stretto.documents.word.runs import CONTENT, shown
from stretto.documents.word.typesetting import typeset

PROPOSALS = {
    "en": (
        "Proposed addition: “{new}”",
        "Proposed deletion: “{old}”",
        "Replace “{old}” with “{new}”",
    ),
    "zh": ("建议增加：“{new}”", "建议删除：“{old}”", "建议将“{old}”改为“{new}”"),
}


def redline(document: Document, edits: Sequence[Edit], original: bytes | None) -> bytes:
    """Mark up `original`, the Word file that `document` was read from, or else a plain copy.

    No edit renumbers a clause or joins two paragraphs. One that cannot be shown as a change
    becomes a comment that holds its wording.
    """
    if original is None:
        document, original = typeset(document)
    file = open_word(original, document.name)
    passages = Reader(file).passages() or [_blank_passage(file)]
    edits = [replace(edit, old=writable(edit.old), new=writable(edit.new)) for edit in edits]
    placer = Placer(document, passages)
    placements = [placer.place(edit) for edit in edits]
    additions = [edit for edit in edits if edit.clause is None and edit.new]
    end = end_of_terms(document, passages)

    _track_changes(passages, placements)
    for edit, placement in zip(edits, placements, strict=True):
        if edit.clause is not None or not edit.new:
            unplaced = placement.changes is None and edit.clause is not None
            text = _with_wording(edit, document.language) if unplaced else edit.comment
            _comment(file, text, _commented(passages, placement.spans))
    if additions:
        runs = add_paragraphs(end, [edit.new for edit in additions])
        for edit, run in zip(additions, runs, strict=True):
            _comment(file, edit.comment, (parent_of(run), parent_of(run)))
    parts = (file.body, *map(file.part, ("footnotes", "endnotes", "comments", "header", "footer")))
    number_revisions([part for part in parts if part is not None])
    return file.save()


def _blank_passage(file: WordFile) -> Passage:
    file.body.insert(0, paragraph := make("p"))
    return Passage([], paragraph)


def _track_changes(passages: list[Passage], placements: list[Placement]) -> None:
    changes = [change for placement in placements for change in placement.changes or ()]
    for block, change in sorted(changes, key=lambda each: (each[1].start, each[1].end)):
        track(passages[block], change)
    changed = [passages[block] for block in sorted({block for block, _ in changes})]
    numbered = {passage.paragraph for passage in passages if passage.label}
    for paragraph in {passage.paragraph for passage in changed} - numbered:
        _remove_if_emptied(paragraph)
    for drawing in {passage.anchor for passage in changed if passage.anchor is not None}:
        _update_fallback(drawing)


def _remove_if_emptied(paragraph: Element) -> None:
    following = next(paragraph.itersiblings(W + "p", W + "tbl"), None)
    if following is None or name_of(following) != "p" or has(paragraph, "pPr/sectPr"):
        return
    remains = shown(paragraph, *CONTENT, "footnoteRef", "endnoteRef")
    if all(name_of(node) == "t" and not (node.text or "").strip() for node in remains):
        track_mark(paragraph, "del")


def _update_fallback(drawing: Element) -> None:
    """A text box is stored twice, and some programs show the second copy."""
    for fallback in parent_of(drawing).itersiblings("{*}Fallback"):
        copies = list(shown(fallback, "txbxContent"))
        for box, copy in zip(shown(drawing, "txbxContent"), copies, strict=False):
            copy[:] = [deepcopy(child) for child in box]


def _with_wording(edit: Edit, language: Language) -> str:
    if edit.old == edit.new:
        return edit.comment
    addition, deletion, replacement = PROPOSALS[language]
    proposal = replacement if edit.old and edit.new else addition if edit.new else deletion
    return f"{edit.comment}\n{proposal.format(old=edit.old, new=edit.new)}".strip()


def _commented(passages: list[Passage], spans: list[Span]) -> tuple[Element, Element]:
    """The first and the last of the paragraphs' children that a comment is to cover."""
    spans = spans or [Span(0, 0, len(passages[0].text))]
    nodes: list[Element | None] = []
    for span in spans:
        passage = passages[span.block]
        if passage.anchor is None:
            covered = cover(passage, span.start, span.end)
            nodes += [piece.node for piece in passage.pieces[covered]]
    # Word allows no comment in a text box, and LibreOffice shows none in a note.
    first = passages[spans[0].block]
    found = [node for node in nodes or [first.anchor] if node is not None]
    if not found:
        first.paragraph.append(run := make("r"))
        return run, run
    return _child_of_paragraph(found[0], "before"), _child_of_paragraph(found[-1], "after")


def _child_of_paragraph(node: Element, side: Side) -> Element:
    element = outside_revisions(node, side)
    while name_of(parent_of(element)) != "p":
        element = parent_of(element)
    return element


def _comment(file: WordFile, text: str, covered: tuple[Element, Element]) -> None:
    if not text:
        return
    comment = file.main.comments.add_comment(writable(text), author=AUTHOR, initials=AUTHOR[0])
    (first, last), number = covered, str(comment.comment_id)
    first.addprevious(make("commentRangeStart", id=number))
    last.addnext(make("r", make("commentReference", id=number)))
    last.addnext(make("commentRangeEnd", id=number))
