"""Reads a Word file as blocks, in reading order, with its tracked changes accepted.

Hidden text, comments, headers and footers are no part of a clause, and are given as caveats.
A generated table of contents is left out, since it repeats what the body says.
"""

import re
from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from itertools import groupby, pairwise

from stretto.teams.contract.documents.model import (
    Block,
    Caveat,
    Kind,
    Source,
    Unread,
    caveats_of,
)
from stretto.teams.contract.documents.word.numbering import Numbering, numeral
from stretto.teams.contract.documents.word.package import (
    Element,
    Styles,
    W,
    WordFile,
    find,
    has,
    integer,
    name_of,
    open_word,
    switch,
    value,
)

CELL_SEPARATOR = " | "
_SHORT_CELL = 200
_SHORT_HEADING = 120
_NOTE_FORMATS = {"footnote": "decimal", "endnote": "lowerRoman"}

_REMOVED = ("del", "moveFrom")
_REVISIONS = tuple(W + name for name in ("ins", "moveTo", "cellIns", "cellDel", *_REMOVED))
_TYPED_NUMBER = re.compile(r"\s*(\d+\.\d*\s+\D|\d+\.\d+\.\d|第.{1,8}条|[(（]\w{1,4}[)）])")
_NOT_TEXT = (*_REMOVED, "rt", "oMath")
"""`rt` is a pronunciation. An equation means something else when its signs are put in a row."""
CHARACTERS = {"tab": "\t", "ptab": "\t", "br": "\n", "cr": "\n", "noBreakHyphen": "-"}
_NOTE_REFERENCES = ("footnoteReference", "endnoteReference")
_DRAWINGS = ("drawing", "pict", "object")
CONTENT = ("t", "sym", "fldChar", "instrText", *CHARACTERS, *_NOTE_REFERENCES, *_DRAWINGS)
_SYMBOLS = {
    "wingdings": {
        **{0x6F: "☐", 0x71: "☐", 0xA8: "☐", 0x78: "☒"},
        **{0xFD: "☒", 0xFE: "☑", 0xFB: "✗", 0xFC: "✓"},
    },
    "wingdings 2": {0x2A: "☐", 0xA3: "☐", 0x4F: "✗", 0x50: "✓", 0x52: "☑", 0x53: "☒", 0x54: "☒"},
    "symbol": {
        **{code: chr(code) for code in b" !#%&()+,./0123456789:;<=>?[]_"},
        **{0x2D: "-", 0xA3: "≤", 0xB3: "≥", 0xB1: "±", 0xB4: "×", 0xB8: "÷", 0xB9: "≠", 0xB0: "°"},
        **{0xB7: "•", 0xD2: "®", 0xD3: "©", 0xD4: "™", 0xE2: "®", 0xE3: "©", 0xE4: "™"},
    },
}

_PAGE_NUMBER = re.compile(r"(?i)page|of|[\W\d第共页面]")

_UNITS_IN_AN_INCH = {"emu": 914_400, "pt": 72, "px": 96, "cm": 2.54, "mm": 25.4, "in": 1}
_PAGE_SIZED = 24
"""In square inches: more than a logo, a seal or a signature, and less than half a page of text."""
_LENGTH = re.compile(r"(?<![\w-])(width|height):\s*(\d{1,6}(?:\.\d{1,9})?)(pt|px|cm|mm|in)")


@dataclass(frozen=True)
class Fragment:
    text: str
    """Empty for what takes a place and shows no text, such as the start of a field."""
    node: Element | None = None
    """A child of a run. None for text that the file does not hold, as between two cells."""


@dataclass
class WordPassage:
    """A block's text, tied to the XML that it was read from."""

    fragments: list[Fragment]
    paragraph: Element
    """The one in which it ends."""
    kind: Kind = "paragraph"
    label: str = ""
    level: int | None = None
    anchor: Element | None = None
    """For a note or a text box, the node in the body that refers to it."""

    @property
    def text(self) -> str:
        return "".join(fragment.text for fragment in self.fragments)

    @property
    def block(self) -> Block:
        return Block(self.text.strip(), self.kind, self.label, self.level)


def read_word(data: bytes, name: str) -> Source:
    """Read a .docx, .docm or .dotx, with its tracked changes accepted."""
    file = open_word(data, name)
    reader = WordReader(file)
    blocks = tuple(passage.block for passage in reader.passages())
    stories = [file.body, *file.parts("footnotes"), *file.parts("endnotes")]
    return Source(
        blocks,
        unread=tuple(reader.unread),
        tracked_changes=sum(map(_count_changes, stories)),
        caveats=caveats_of(_caveats_in(file, reader.styles, stories)),
    )


class _Runs:
    """Reads the paragraphs of one story in order, since a field may span several."""

    def __init__(self, styles: Styles) -> None:
        self._styles = styles
        self._fields: list[bool] = []
        """For each open field, whether what is being read is code: its own or an outer one's."""

    @property
    def in_field(self) -> bool:
        return bool(self._fields)

    def fragments(self, paragraph: Element) -> Iterator[Fragment]:
        styles = self._styles
        for run in shown(paragraph, "r"):
            is_out = styles.is_hidden(run, paragraph) or styles.is_struck(run, paragraph)
            for node in shown(run, *CONTENT):
                name = name_of(node)
                if name == "fldChar":
                    yield Fragment(self._follow_field(node), node)
                elif self._fields and self._fields[-1]:
                    yield Fragment("", node)
                elif not is_out:
                    yield Fragment(_node_text(node, name), node)
        # A field that is never closed must not swallow the rest of the document.
        self._fields = [False] * len(self._fields)

    def _follow_field(self, node: Element) -> str:
        step = node.get(W + "fldCharType")
        if step == "begin":
            self._fields.append(True)
            return _form_value(find(node, "ffData"))
        if self._fields and step == "separate":
            self._fields[-1] = any(self._fields[-2:-1])
        elif self._fields:
            self._fields.pop()
        return ""


class WordReader:
    def __init__(self, file: WordFile) -> None:
        self.unread: list[Unread] = []
        self._file = file
        self.styles = Styles(file.part("styles"))
        self._numbering = Numbering(file.part("numbering"), self.styles)
        self._notes_read: Counter[str] = Counter()
        self._notes = {
            (kind, note.get(W + "id")): note
            for kind in _NOTE_FORMATS
            if (part := file.part(f"{kind}s")) is not None
            for note in part.iterchildren(W + kind)
        }

    def passages(self) -> list[WordPassage]:
        return self._story(self._file.body)

    def _story(self, story: Element) -> list[WordPassage]:
        passages: list[WordPassage] = []
        runs = _Runs(self.styles)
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
        hidden = self.styles.is_hidden(find(paragraph, "pPr"), paragraph)
        return hidden or _mark_is_deleted(paragraph)

    def _paragraph(self, joined: list[Element], runs: _Runs) -> list[WordPassage]:
        was_in_field = runs.in_field
        parts = {paragraph: list(runs.fragments(paragraph)) for paragraph in joined}
        fragments = [fragment for part in parts.values() for fragment in part]
        self.unread += [Unread("embedded") for p in joined for _ in shown(p, "oMath")]
        if not fragments and self._mark_is_gone(joined[-1]):
            return []
        # A deleted mark takes its number with it. A hidden one, after a run-in heading, does not.
        lead = next((p for p in joined if parts[p] and not _mark_is_deleted(p)), joined[-1])
        if (was_in_field or runs.in_field) and self.styles.is_contents_entry(lead):
            return []
        label, level = self._numbering.take(lead)
        whole = WordPassage(fragments, joined[-1], label=label, level=level)
        outline = self.styles.outline_level(lead)
        if outline is not None and _reads_as_title(whole.text.strip()):
            whole = replace(whole, kind="heading", level=outline if level is None else level)
        nodes = (
            fragment.node
            for fragment in fragments
            if not fragment.text and fragment.node is not None
        )
        return _lines(whole) + [aside for node in nodes for aside in self._asides(node)]

    def _row(self, row: Element) -> list[WordPassage]:
        cells = [self._story(cell) for cell in shown(row, "tc") if not has(cell, "tcPr/cellDel")]
        passages = [passage for cell in cells for passage in cell]
        cells = [own for cell in cells if (own := [p for p in cell if p.anchor is None])]
        if len(cells) < 2 or not all(map(_is_short, cells)):
            return passages
        fragments: list[Fragment] = []
        for cell in cells:
            for position, passage in enumerate(cell):
                fragments.append(Fragment(" " if position else CELL_SEPARATOR))
                fragments += [Fragment(passage.label)] if passage.label else passage.fragments
        asides = [passage for passage in passages if passage.anchor is not None]
        return [WordPassage(fragments[1:], cells[-1][-1].paragraph, "row"), *asides]

    def _asides(self, node: Element) -> list[WordPassage]:
        """The note or the text boxes that a node refers to."""
        if name_of(node) in _NOTE_REFERENCES:
            return self._note(node)
        if name_of(node) not in _DRAWINGS:
            return []
        self.unread += _unread_in(node)
        boxed = [passage for box in shown(node, "txbxContent") for passage in self._story(box)]
        return [replace(passage, kind="text box", anchor=node) for passage in boxed]

    def _note(self, reference: Element) -> list[WordPassage]:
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
                first.label = numeral(number, value(settings, "numFmt") or _NOTE_FORMATS[kind])
        return passages


def shown(parent: Element, *names: str) -> Iterator[Element]:
    """The elements with these names, through content controls, links and other wrappers."""
    for child in parent:
        name = name_of(child)
        if name in names:
            yield child
        elif name == "AlternateContent":
            # Each branch holds the same content, for another version of Word.
            for branch in child.findall("*")[:1]:
                yield from shown(branch, *names)
        elif name not in _NOT_TEXT and not name.endswith("Pr"):
            yield from shown(child, *names)


def _mark_is_deleted(paragraph: Element) -> bool:
    return any(has(paragraph, f"pPr/rPr/{name}") for name in _REMOVED)


def _reads_as_title(text: str) -> bool:
    """Many contracts set whole clauses in a heading's style, to have them numbered."""
    is_sentence = text.endswith(("。", "；", ";")) or (text.endswith(".") and text.count(" ") > 5)
    return len(text) <= _SHORT_HEADING and not is_sentence


def _is_short(cell: list[WordPassage]) -> bool:
    if sum(len(passage.text) for passage in cell) > _SHORT_CELL:
        return False
    return not any(
        passage.kind == "row"
        or _TYPED_NUMBER.match(passage.text)
        or (passage.label and passage.text)
        for passage in cell
    )


def _lines(whole: WordPassage) -> list[WordPassage]:
    """A line break starts a new block, unless it wraps a heading or a sentence."""
    lines: list[list[Fragment]] = [[]]
    for fragment, following in pairwise([*whole.fragments, Fragment("")]):
        if fragment.text != "\n":
            lines[-1].append(fragment)
        elif whole.kind == "heading" or following.text.lstrip()[:1].islower():
            lines[-1].append(replace(fragment, text=" "))
        else:
            lines.append([])
    filled = [line for line in lines if any(fragment.text.strip() for fragment in line)]
    if not filled:
        return [replace(whole, fragments=[])] if whole.label else []
    rest = (WordPassage(line, whole.paragraph) for line in filled[1:])
    return [replace(whole, fragments=filled[0]), *rest]


def _count_changes(story: Element) -> int:
    """Insertions, deletions and moves. A change of formatting alone is not one."""
    fallback = "{*}Fallback"
    return sum(next(mark.iterancestors(fallback), None) is None for mark in story.iter(*_REVISIONS))


def _node_text(node: Element, name: str) -> str:
    if name == "t":
        return re.sub(r"[\r\n]", " ", node.text or "")
    if name == "sym":
        code = node.get(W + "char", "")
        if not re.fullmatch(r"[0-9A-Fa-f]{1,4}", code):
            return ""
        return _symbol(int(code, 16), node.get(W + "font", "").lower())
    return CHARACTERS.get(name, "")


def _symbol(code: int, font: str) -> str:
    if font in _SYMBOLS or code >> 8 == 0xF0:
        return _SYMBOLS.get(font, {}).get(code & 0xFF, "\N{REPLACEMENT CHARACTER}")
    return chr(code) if chr(code).isprintable() else ""


def _form_value(form: Element | None) -> str:
    """A check box or a drop-down list of the older kind keeps its value in its settings."""
    if (box := find(form, "checkBox")) is not None:
        checked = switch(box, "checked")
        return "☒" if (switch(box, "default") if checked is None else checked) else "☐"
    if (choices := find(form, "ddList")) is not None:
        entries = [entry.get(W + "val", "") for entry in choices.iterchildren(W + "listEntry")]
        chosen = integer(value(choices, "result")) or 0
        return "".join(entries[chosen : chosen + 1])
    return ""


def _caveats_in(file: WordFile, styles: Styles, stories: list[Element]) -> Iterator[Caveat]:
    for paragraph in _paragraphs(stories):
        if not styles.is_contents_entry(paragraph):
            yield from (Caveat("hidden", t) for t in _stretches(paragraph, styles.is_hidden))
            yield from (Caveat("struck", t) for t in _stretches(paragraph, styles.is_struck))
    for paragraph in _paragraphs(file.parts("header") + file.parts("footer")):
        if _PAGE_NUMBER.sub("", text := _plain_text(paragraph)):
            yield Caveat("margin", text)
    yield from (Caveat("comment", _plain_text(p)) for p in _paragraphs(file.parts("comments")))


def _paragraphs(stories: list[Element]) -> Iterator[Element]:
    return (paragraph for story in stories for paragraph in story.iter(W + "p"))


def _stretches(paragraph: Element, has_effect: Callable[[Element, Element], bool]) -> list[str]:
    """Word cuts a phrase into runs at will, so neighbours are joined."""
    groups = groupby(shown(paragraph, "r"), lambda run: has_effect(run, paragraph))
    return ["".join(map(_plain_text, runs)) for is_on, runs in groups if is_on]


def _plain_text(element: Element) -> str:
    """Without its text boxes, whose paragraphs come in their own turn."""
    nodes = shown(element, "t", "tab", "br", "txbxContent")
    return "".join(node.text or "" if node.tag == W + "t" else " " for node in nodes)


def _unread_in(drawing: Element) -> list[Unread]:
    names = {name_of(element) for element in drawing.iter()}
    # The words of SmartArt and of a chart lie in parts of their own.
    if name_of(drawing) == "object" or names & {"OLEObject", "relIds", "chart"}:
        return [Unread("embedded")]
    if names & {"blip", "imagedata"} and "txbxContent" not in names:
        return [Unread("picture")] if _area(drawing) >= _PAGE_SIZED else []
    return []


def _area(drawing: Element) -> float:
    if (extent := drawing.find("*/{*}extent")) is not None:
        width, height = (integer(extent.get(side)) or 0 for side in ("cx", "cy"))
        return width * height / _UNITS_IN_AN_INCH["emu"] ** 2
    style = next((shape.get("style", "") for shape in drawing.iterfind("*[@style]")), "")
    sides = {
        side: float(length) / _UNITS_IN_AN_INCH[unit]
        for side, length, unit in _LENGTH.findall(style)
    }
    return sides.get("width", 0) * sides.get("height", 0)
