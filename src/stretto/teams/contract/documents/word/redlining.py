"""Makes a redline: a Word file with edits as tracked changes, and their reasons as comments."""

import io
import re
from collections.abc import Sequence
from copy import deepcopy
from dataclasses import dataclass, replace

import docx
from docx.shared import Pt

from stretto.report.translation import Language
from stretto.teams.contract.documents.model import Clause, Document, Edit
from stretto.teams.contract.documents.word.package import (
    Element,
    W,
    WordFile,
    find,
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
    inserted_run,
    number_revisions,
    outside_revisions,
    paired_lines,
    revision,
    track,
    track_mark,
)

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

_ATTACHMENT = re.compile(
    r"(?i)\b(schedule|exhibit|annex(ure)?|appendix|attachment|addendum)\b|附[件录表]|补充协议"
)
_SIGNING = re.compile(
    r"(?i)\W{0,9}(in witness|as witness|signed (by|for|on)|executed (as|by)|signature|by:"
    r"|(the )?remainder of (this |the )?page|.{0,12}(无正文|签[署字章]页)"
    r"|[甲乙]方.{0,40}[（(](签[名字章]|[盖公]章))"
)

_INDENT = 18
_DEEPEST_INDENT = 5


def redline(document: Document, edits: Sequence[Edit], original: bytes | None) -> bytes:
    """Mark up `original`, the Word file that `document` was read from, or else a plain copy.

    No edit renumbers a clause or joins two paragraphs. One that cannot be shown as a change
    becomes a comment that holds its wording.
    """
    if original is None:
        document, original = _typeset(document)
    file = open_word(original, document.name)
    passages = WordReader(file).passages() or [_blank_passage(file)]
    edits = [replace(edit, old=writable(edit.old), new=writable(edit.new)) for edit in edits]
    placer = _Placer(document, passages)
    placements = [placer.place(edit) for edit in edits]
    additions = [edit for edit in edits if edit.clause is None and edit.new]
    end = _end_of_terms(document, passages)

    _track_changes(passages, placements)
    for edit, placement in zip(edits, placements, strict=True):
        if edit.clause is not None or not edit.new:
            unplaced = placement.changes is None and edit.clause is not None
            text = _with_wording(edit, document.language) if unplaced else edit.comment
            _comment(file, text, _commented(passages, placement.spans))
    if additions:
        runs = _add_paragraphs(end, [edit.new for edit in additions])
        for edit, run in zip(additions, runs, strict=True):
            _comment(file, edit.comment, (parent_of(run), parent_of(run)))
    parts = (file.body, *map(file.part, ("footnotes", "endnotes", "comments", "header", "footer")))
    number_revisions([part for part in parts if part is not None])
    return file.save()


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


def _comment(file: WordFile, text: str, covered: tuple[Element, Element]) -> None:
    if not text:
        return
    comment = file.main.comments.add_comment(writable(text), author=AUTHOR, initials=AUTHOR[0])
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


def _end_of_terms(document: Document, passages: list[WordPassage]) -> WordPassage:
    """The end of the last numbered clause that comes before any schedule and the signatures."""
    last, numbered, closed = None, False, False
    for clause in document.clauses:
        is_attached = bool(_ATTACHMENT.search(clause.number))
        if numbered and is_attached:
            break
        if clause.number:
            numbered, closed = not is_attached, False
        elif numbered and clause.parent is None:
            closed = True
        for position, passage in enumerate(passages[at] for at in clause.blocks):
            opens = last is None or (clause.number and position == 0)
            closed = closed or bool(not opens and _SIGNING.match(passage.text))
            if not closed and passage.anchor is None:
                last = passage
    return last or passages[-1]


def _add_paragraphs(after: WordPassage, texts: list[str]) -> list[Element]:
    """Add an unnumbered paragraph for each text, and give the runs that hold them."""
    previous = after.paragraph
    for holder in after.paragraph.iterancestors(W + "tbl", W + "p"):
        previous = holder
    longest = max(after.fragments, key=lambda fragment: len(fragment.text), default=None)
    model = longest.node if longest and after.kind != "heading" else None
    runs = [inserted_run(text, model) for text in texts]
    paragraphs = [make("p", _properties(after), revision("ins", run)) for run in runs]
    for paragraph in reversed(paragraphs):
        previous.addnext(paragraph)
    following = next(paragraphs[-1].itersiblings(W + "p", W + "tbl", W + "sdt"), None)
    if name_of(previous) == "p" and (following is None or has(previous, "pPr/sectPr")):
        # The mark that ends a section cannot be rejected, so the old one moves to the end.
        _hand_on_mark(previous, paragraphs[-1])
        paragraphs = [previous, *paragraphs[:-1]]
    for paragraph in paragraphs:
        track_mark(paragraph, "ins")
    return runs


def _properties(after: WordPassage) -> Element:
    def inherited(*names: str) -> list[Element]:
        found = (find(after.paragraph, f"pPr/{name}") for name in names)
        return [deepcopy(e) for e in found if e is not None and after.kind == "paragraph"]

    unnumbered = make("numPr", make("ilvl", val="0"), make("numId", val="0"))
    body_text = make("outlineLvl", val="9")
    return make("pPr", *inherited("pStyle"), unnumbered, *inherited("spacing", "jc"), body_text)


def _hand_on_mark(old: Element, new: Element) -> None:
    properties = list(old.iterfind(f"{W}pPr/*"))
    before = [deepcopy(e) for e in properties if name_of(e) not in ("rPr", "sectPr", "pPrChange")]
    mark = [e for e in properties if name_of(e) in ("rPr", "sectPr")]
    new[0].extend([*mark, revision("pPrChange", make("pPr", *before))])


def _typeset(document: Document) -> tuple[Document, bytes]:
    """The file, and the document as it stands in that file: a block for each line."""
    file = docx.Document()
    file.core_properties.title = writable(document.name)[:255]
    file.core_properties.author = file.core_properties.comments = ""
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
        number = writable(clause.number).strip()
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
