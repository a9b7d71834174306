"""Makes a redline: a Word file with edits as tracked changes, and their reasons as comments."""

import io
from collections.abc import Sequence
from copy import deepcopy
from dataclasses import dataclass, replace

import docx
from docx.shared import Pt

from stretto.report.translation import Language
from stretto.teams.contract.documents.model import Clause, Document, Edit
from stretto.teams.contract.documents.word.insertion import insert, new_clauses
from stretto.teams.contract.documents.word.package import (
    Element,
    W,
    WordFile,
    has,
    make,
    name_of,
    open_word,
    parent_of,
    writable,
)
from stretto.teams.contract.documents.word.reading import CONTENT, WordPassage, WordReader, shown
from stretto.teams.contract.documents.word.revisions import (
    AUTHOR,
    Replacement,
    Side,
    can_track,
    cover,
    differences,
    number_revisions,
    outside_revisions,
    paired_lines,
    timestamp,
    track,
    track_mark,
)
from stretto.teams.contract.references import own_number

_PROPOSALS = {
    "en": (
        "Proposed addition: “{new}”",
        "Proposed deletion: “{old}”",
        "Replace “{old}” with “{new}”",
    ),
    "zh": ("建议增加：“{new}”", "建议删除：“{old}”", "建议将“{old}”改为“{new}”"),
}

_FIRST_UNSPACED = "\u2e80"
"""From here on, Unicode holds the scripts that put no space between sentences."""
_CLINGING = tuple(" \t\n,.;:)")

_INDENT = 18
_DEEPEST_INDENT = 5


def redline(
    document: Document, edits: Sequence[Edit], original: bytes | None, author: str = "Reviewer"
) -> bytes:
    """Mark up `original`, the Word file that `document` was read from, or else a plain copy.

    No edit renumbers a clause or joins two paragraphs. One that cannot be shown as a change
    becomes a comment that holds its wording.
    """
    author = writable(author)
    if original is None:
        document, original = _typeset(document)
    file = open_word(original, document.name)
    passages = WordReader(file).passages() or [_blank_passage(file)]
    edits = [replace(edit, old=writable(edit.old), new=writable(edit.new)) for edit in edits]
    rewordings = [edit for edit in edits if not _is_a_new_clause(edit)]
    added = new_clauses(document, passages, list(filter(_is_a_new_clause, edits)))
    placer = _Placer(document, passages)
    placements = [placer.place(edit) for edit in rewordings]

    _track_changes(passages, placements)
    for edit, placement in zip(rewordings, placements, strict=True):
        unplaced = placement.changes is None and edit.clause is not None
        text = _with_wording(edit, document.language) if unplaced else edit.comment
        _comment(file, text, author, _commented(passages, placement.spans))
    insert(added)
    for clause in added:
        covered = clause.paragraphs[0][-1], clause.paragraphs[-1][-1]
        _comment(file, clause.edit.comment, author, covered)
    parts = (file.body, *map(file.part, ("footnotes", "endnotes", "comments", "header", "footer")))
    stories = [part for part in parts if part is not None]
    for story in stories:
        for mark in story.iterfind(f".//*[@{W}author='{AUTHOR}']"):
            if mark.get(W + "id") is None:  # Only a new one has none.
                mark.set(W + "author", author)
    number_revisions(stories)
    return file.save()


def _is_a_new_clause(edit: Edit) -> bool:
    return bool(edit.new.strip()) and (edit.clause is None or edit.heading is not None)


def _blank_passage(file: WordFile) -> WordPassage:
    file.body.insert(0, paragraph := make("p"))
    return WordPassage([], paragraph)


@dataclass(frozen=True)
class _TextRange:
    block: int
    start: int
    end: int


@dataclass(frozen=True)
class _Placement:
    spans: list[_TextRange]
    """What the comment is about."""
    changes: list[tuple[int, Replacement]] | None = None
    """By block. None if the edit cannot be shown as a change."""


def _track_changes(passages: list[WordPassage], placements: list[_Placement]) -> None:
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
    addition, deletion, replacement = _PROPOSALS[language]
    proposal = replacement if edit.old and edit.new else addition if edit.new else deletion
    return f"{edit.comment}\n{proposal.format(old=edit.old, new=edit.new)}".strip()


def _commented(passages: list[WordPassage], spans: list[_TextRange]) -> tuple[Element, Element]:
    """The first and the last of the paragraphs' children that a comment is to cover."""
    spans = spans or [_TextRange(0, 0, len(passages[0].text))]
    nodes: list[Element | None] = []
    for span in spans:
        passage = passages[span.block]
        if passage.anchor is None:
            covered = cover(passage, span.start, span.end)
            nodes += [fragment.node for fragment in passage.fragments[covered]]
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


def _comment(file: WordFile, text: str, author: str, covered: tuple[Element, Element]) -> None:
    if not text:
        return
    comment = file.main.comments.add_comment(writable(text), author=author, initials=author[:1])
    file.parts("comments")[0][-1].set(W + "date", timestamp())
    (first, last), number = covered, str(comment.comment_id)
    first.addprevious(make("commentRangeStart", id=number))
    last.addnext(make("r", make("commentReference", id=number)))
    last.addnext(make("commentRangeEnd", id=number))


class _Placer:
    def __init__(self, document: Document, passages: list[WordPassage]) -> None:
        self._document = document
        self._passages = passages
        self._changed: dict[int, list[Replacement]] = {}
        self._lines: dict[int, list[_TextRange | None]] = {}
        # From the end, since what precedes a clause in its block is a number or another clause.
        unclaimed = [passage.text for passage in passages]
        for clause in reversed(document.clauses):
            self._lines[clause.id] = _find_lines(clause, unclaimed)

    def place(self, edit: Edit) -> _Placement:
        if edit.clause is None or edit.clause not in self._lines:
            return _Placement([])
        clause = self._document.clause(edit.clause)
        whole = [span for span in self._lines[clause.id] if span]
        whole = whole or [_TextRange(block, 0, 0) for block in clause.blocks[:1]]
        if edit.old == edit.new:
            return _Placement(
                self._spans(clause, edit.old, clause.text.find(edit.old)) or whole, []
            )
        if not edit.old:
            return self._append(edit.new, whole)
        start = clause.text.find(edit.old)
        first = self._spans(clause, edit.old, start)
        while spans := self._spans(clause, edit.old, start):
            if (changes := self._claim(self._changes(edit, spans))) is not None:
                return _Placement(spans, changes)
            start = clause.text.find(edit.old, start + len(edit.old))
        return _Placement(first or whole)

    def _append(self, new: str, whole: list[_TextRange]) -> _Placement:
        in_body = [span for span in whole if self._passages[span.block].anchor is None] or whole
        if not in_body:
            return _Placement([])
        block, end = in_body[-1].block, in_body[-1].end
        last = self._passages[block].text[end - 1 : end]
        spaced = last.strip() and last < _FIRST_UNSPACED and not new.startswith(_CLINGING)
        changes = self._claim([(block, Replacement(end, end, f" {new}" if spaced else new))])
        return _Placement([_TextRange(block, end, end)], changes) if changes else _Placement(whole)

    def _spans(self, clause: Clause, old: str, start: int) -> list[_TextRange]:
        """A span for each line of `old`, or none unless all were found."""
        if start < 0 or not old:
            return []
        row = clause.text.count("\n", 0, start)
        column = start - clause.text.rfind("\n", 0, start) - 1
        spans = []
        for text, line in zip(old.split("\n"), self._lines[clause.id][row:], strict=False):
            if line is None:
                return []
            spans.append(
                _TextRange(line.block, line.start + column, line.start + column + len(text))
            )
            column = 0
        return spans

    def _changes(self, edit: Edit, spans: list[_TextRange]) -> list[tuple[int, Replacement]]:
        old = edit.old.split("\n")
        new = paired_lines(old, edit.new.split("\n"))
        return [
            (
                span.block,
                Replacement(span.start + change.start, span.start + change.end, change.new),
            )
            for span, before, after in zip(spans, old, new, strict=True)
            for change in differences(before, after)
        ]

    def _claim(
        self, changes: list[tuple[int, Replacement]]
    ) -> list[tuple[int, Replacement]] | None:
        """All of them or none, since half an amendment would say what nobody meant."""
        for block, change in changes:
            earlier = self._changed.get(block, [])
            overlaps = any(change.start < e.end and e.start < change.end for e in earlier)
            if overlaps or not can_track(self._passages[block], change):
                return None
        for block, change in changes:
            self._changed.setdefault(block, []).append(change)
        return changes


def _find_lines(clause: Clause, unclaimed: list[str]) -> list[_TextRange | None]:
    blocks = [block for block in clause.blocks if block < len(unclaimed)]
    spans: list[_TextRange | None] = []
    for line in reversed(clause.text.split("\n")):
        holders = (at for at in reversed(range(len(blocks))) if line in unclaimed[blocks[at]])
        if not line or (at := next(holders, None)) is None:
            spans.append(None)
            continue
        block = blocks[at]
        start = unclaimed[block].rfind(line)
        spans.append(_TextRange(block, start, start + len(line)))
        unclaimed[block] = unclaimed[block][:start]
        del blocks[at + 1 :]
    return spans[::-1]


def _typeset(document: Document) -> tuple[Document, bytes]:
    """The file, and the document as it stands in that file: a block for each line."""
    file = docx.Document()
    # The library's blank file names its maker, and has a picture of a blank page.
    relationships = file.part.package.rels
    for id in [id for id, each in relationships.items() if each.target_part is not file.part]:
        del relationships[id]
    if document.language == "zh":
        for language in file.styles.element.iter(W + "lang"):
            language.set(W + "eastAsia", "zh-CN")
        fonts = file.styles["Normal"].element.get_or_add_rPr().get_or_add_rFonts()
        fonts.set(W + "eastAsia", "SimSun")
    # Adding at the end would search the whole body each time.
    end = file.add_paragraph()
    clauses, blocks = [], 0
    depths: dict[int | None, int] = {}
    for clause in document.clauses:
        depths[clause.id] = depths.get(clause.parent, -1) + 1
        text, heading = writable(clause.text), writable(clause.heading)
        lines = [line for line in text.split("\n") if line.strip()]
        number = writable(own_number(document, clause)).strip()
        number += "." * number.isdigit()
        lines = lines or ([""] if number else [])
        for position, line in enumerate(lines):
            paragraph = end.insert_paragraph_before()
            indent = _INDENT * min(depths[clause.id], _DEEPEST_INDENT)
            paragraph.paragraph_format.left_indent = Pt(indent)
            if position == 0:
                title = heading if line.startswith(heading) else ""
                paragraph.add_run(f"{number} {title}" if number else title).bold = True
                line = line.removeprefix(title)
            paragraph.add_run(line)
        clauses.append(replace(clause, text=text, blocks=tuple(range(blocks, blocks + len(lines)))))
        blocks += len(lines)
    saved = io.BytesIO()
    file.save(saved)
    return replace(document, clauses=tuple(clauses)), saved.getvalue()
