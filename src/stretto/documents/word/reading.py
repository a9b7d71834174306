"""A Word file as blocks, in reading order.

Hidden text, comments, headers and footers are no part of a clause, and are given as caveats.
A generated table of contents is left out, since it repeats what the body says.
"""

import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import replace
from itertools import pairwise

from stretto.documents.outline import Source, Unread, caveats_of
from stretto.documents.word.caveats import caveats_in
from stretto.documents.word.drawings import unread_in
from stretto.documents.word.markup import Element, W, find, has, integer, name_of, value
from stretto.documents.word.numbering import Numbering
from stretto.documents.word.numerals import numeral
from stretto.documents.word.package import WordFile, open_word
from stretto.documents.word.passage import CELL_SEPARATOR, Passage, Piece
from stretto.documents.word.runs import DRAWINGS, NOTE_REFERENCES, REMOVED, Runs, shown
from stretto.documents.word.styles import Styles

SHORT_CELL = 200
SHORT_HEADING = 120
NOTE_FORMATS = {"footnote": "decimal", "endnote": "lowerRoman"}
REVISIONS = tuple(W + name for name in ("ins", "moveTo", "cellIns", "cellDel", *REMOVED))
TYPED_NUMBER = re.compile(r"\s*(\d+\.\d*\s+\D|\d+\.\d+\.\d|第.{1,8}条|[(（]\w{1,4}[)）])")


def read_word(data: bytes, name: str) -> Source:
    """Read a .docx, .docm or .dotx, with its tracked changes accepted."""
    file = open_word(data, name)
    reader = Reader(file)
    blocks = tuple(passage.block for passage in reader.passages())
    stories = [file.body, *file.parts("footnotes"), *file.parts("endnotes")]
    return Source(
        blocks,
        unread=tuple(reader.unread),
        tracked_changes=sum(map(_count_changes, stories)),
        caveats=caveats_of(caveats_in(file, stories)),
    )


class Reader:
    def __init__(self, file: WordFile) -> None:
        self.unread: list[Unread] = []
        self._file = file
        self._styles = Styles(file.part("styles"))
        self._numbering = Numbering(file.part("numbering"), self._styles)
        self._notes_read: Counter[str] = Counter()
        self._notes = {
            (kind, note.get(W + "id")): note
            for kind in NOTE_FORMATS
            if (part := file.part(f"{kind}s")) is not None
            for note in part.iterchildren(W + kind)
        }

    def passages(self) -> list[Passage]:
        return self._story(self._file.body)

    def _story(self, story: Element) -> list[Passage]:
        passages: list[Passage] = []
        runs = Runs(self._styles)
        for joined in self._joined(story):
            last = joined[-1]
            if name_of(last) == "p":
                passages += self._paragraph(joined, runs)
            elif name_of(last) == "tbl":
                for row in shown(last, "tr"):
                    passages += [] if has(row, "trPr/del") else self._row(row)
            else:
                self.unread.append(Unread("embedded"))
        return passages

    def _joined(self, story: Element) -> Iterator[list[Element]]:
        """Its contents, where a paragraph whose mark is gone runs on into the next one."""
        joined: list[Element] = []
        for element in shown(story, "p", "tbl", "altChunk"):
            if joined and name_of(element) != "p":
                yield joined
                joined = []
            joined.append(element)
            if name_of(element) != "p" or not self._mark_is_gone(element):
                yield joined
                joined = []
        if joined:
            yield joined

    def _mark_is_gone(self, paragraph: Element) -> bool:
        hidden = self._styles.is_hidden(find(paragraph, "pPr"), paragraph)
        return hidden or _mark_is_deleted(paragraph)

    def _paragraph(self, joined: list[Element], runs: Runs) -> list[Passage]:
        was_in_field = runs.in_field
        parts = {paragraph: list(runs.pieces(paragraph)) for paragraph in joined}
        pieces = [piece for part in parts.values() for piece in part]
        self.unread += [Unread("embedded") for p in joined for _ in shown(p, "oMath")]
        if not pieces and self._mark_is_gone(joined[-1]):
            return []
        # A deleted mark takes its number with it. A hidden one, after a run-in heading, does not.
        lead = next((p for p in joined if parts[p] and not _mark_is_deleted(p)), joined[-1])
        if (was_in_field or runs.in_field) and self._styles.is_contents_entry(lead):
            return []
        label, level = self._numbering.take(lead)
        whole = Passage(pieces, joined[-1], label=label, level=level)
        outline = self._styles.outline_level(lead)
        if outline is not None and _reads_as_title(whole.text.strip()):
            whole = replace(whole, kind="heading", level=outline if level is None else level)
        nodes = (piece.node for piece in pieces if not piece.text and piece.node is not None)
        return _lines(whole) + [aside for node in nodes for aside in self._asides(node)]

    def _row(self, row: Element) -> list[Passage]:
        cells = [self._story(cell) for cell in shown(row, "tc") if not has(cell, "tcPr/cellDel")]
        passages = [passage for cell in cells for passage in cell]
        cells = [own for cell in cells if (own := [p for p in cell if p.anchor is None])]
        if len(cells) < 2 or not all(map(_is_short, cells)):
            return passages
        pieces: list[Piece] = []
        for cell in cells:
            for position, passage in enumerate(cell):
                pieces.append(Piece(" " if position else CELL_SEPARATOR))
                pieces += [Piece(passage.label)] if passage.label else passage.pieces
        asides = [passage for passage in passages if passage.anchor is not None]
        return [Passage(pieces[1:], cells[-1][-1].paragraph, "row"), *asides]

    def _asides(self, node: Element) -> list[Passage]:
        """The note or the text boxes that a node refers to."""
        if name_of(node) in NOTE_REFERENCES:
            return self._note(node)
        if name_of(node) not in DRAWINGS:
            return []
        self.unread += unread_in(node)
        boxed = [passage for box in shown(node, "txbxContent") for passage in self._story(box)]
        return [replace(passage, kind="text box", anchor=node) for passage in boxed]

    def _note(self, reference: Element) -> list[Passage]:
        kind = name_of(reference).removesuffix("Reference")
        # Taken out, so that a note that refers to itself is read once.
        note = self._notes.pop((kind, reference.get(W + "id")), None)
        if note is None:
            return []
        passages = [replace(p, kind="footnote", anchor=reference) for p in self._story(note)]
        if reference.get(W + "customMarkFollows") not in ("1", "true", "on"):
            settings = find(self._file.body, f"sectPr/{kind}Pr")
            number = (integer(value(settings, "numStart")) or 1) + self._notes_read[kind]
            self._notes_read[kind] += 1
            for first in passages[:1]:
                first.label = numeral(number, value(settings, "numFmt") or NOTE_FORMATS[kind])
        return passages


def _mark_is_deleted(paragraph: Element) -> bool:
    return any(has(paragraph, f"pPr/rPr/{name}") for name in REMOVED)


def _reads_as_title(text: str) -> bool:
    """Many contracts set whole clauses in a heading's style, to have them numbered."""
    is_sentence = text.endswith(("。", "；", ";")) or (text.endswith(".") and text.count(" ") > 5)
    return len(text) <= SHORT_HEADING and not is_sentence


def _is_short(cell: list[Passage]) -> bool:
    if sum(len(passage.text) for passage in cell) > SHORT_CELL:
        return False
    return not any(
        passage.kind == "row"
        or TYPED_NUMBER.match(passage.text)
        or (passage.label and passage.text)
        for passage in cell
    )


def _lines(whole: Passage) -> list[Passage]:
    """A line break starts a new block, unless it wraps a heading or a sentence."""
    lines: list[list[Piece]] = [[]]
    for piece, following in pairwise([*whole.pieces, Piece("")]):
        if piece.text != "\n":
            lines[-1].append(piece)
        elif whole.kind == "heading" or following.text.lstrip()[:1].islower():
            lines[-1].append(replace(piece, text=" "))
        else:
            lines.append([])
    filled = [line for line in lines if any(piece.text.strip() for piece in line)]
    if not filled:
        return [replace(whole, pieces=[])] if whole.label else []
    rest = (Passage(line, whole.paragraph) for line in filled[1:])
    return [replace(whole, pieces=filled[0]), *rest]


def _count_changes(story: Element) -> int:
    """Insertions, deletions and moves. A change of formatting alone is not one."""
    fallback = "{*}Fallback"
    return sum(next(mark.iterancestors(fallback), None) is None for mark in story.iter(*REVISIONS))
