"""The text that a paragraph shows, with its tracked changes accepted."""

import re
from collections.abc import Iterator

from stretto.documents.word.markup import Element, W, find, integer, name_of, switch, value
from stretto.documents.word.passage import Piece
from stretto.documents.word.styles import Styles

REMOVED = ("del", "moveFrom")
NOT_TEXT = (*REMOVED, "rt", "oMath")
"""`rt` is a pronunciation. An equation means something else when its signs are put in a row."""
CHARACTERS = {"tab": "\t", "ptab": "\t", "br": "\n", "cr": "\n", "noBreakHyphen": "-"}
NOTE_REFERENCES = ("footnoteReference", "endnoteReference")
DRAWINGS = ("drawing", "pict", "object")
CONTENT = ("t", "sym", "fldChar", "instrText", *CHARACTERS, *NOTE_REFERENCES, *DRAWINGS)
WINGDINGS = {0x6F: "☐", 0x71: "☐", 0xA8: "☐", 0x78: "☒", 0xFD: "☒", 0xFE: "☑", 0xFB: "✗", 0xFC: "✓"}
SYMBOLS = {
    "wingdings": WINGDINGS,
    "wingdings 2": {0x2A: "☐", 0xA3: "☐", 0x4F: "✗", 0x50: "✓", 0x52: "☑", 0x53: "☒", 0x54: "☒"},
    "symbol": {
        **{code: chr(code) for code in b" !#%&()+,./0123456789:;<=>?[]_"},
        **{0x2D: "-", 0xA3: "≤", 0xB3: "≥", 0xB1: "±", 0xB4: "×", 0xB8: "÷", 0xB9: "≠", 0xB0: "°"},
        **{0xB7: "•", 0xD2: "®", 0xD3: "©", 0xD4: "™", 0xE2: "®", 0xE3: "©", 0xE4: "™"},
    },
}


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
        elif name not in NOT_TEXT and not name.endswith("Pr"):
            yield from shown(child, *names)


class Runs:
    """Reads the paragraphs of one story in order, since a field may span several."""

    def __init__(self, styles: Styles) -> None:
        self._styles = styles
        self._fields: list[bool] = []
        """For each open field, whether what is being read is code: its own or an outer one's."""

    @property
    def in_field(self) -> bool:
        return bool(self._fields)

    def pieces(self, paragraph: Element) -> Iterator[Piece]:
        for run in shown(paragraph, "r"):
            is_out = self._styles.is_hidden(run, paragraph) or self._styles.is_struck(
                run, paragraph
            )
            for node in shown(run, *CONTENT):
                name = name_of(node)
                if name == "fldChar":
                    yield Piece(self._follow_field(node), node)
                elif self._fields and self._fields[-1]:
                    yield Piece("", node)
                elif not is_out:
                    yield Piece(_text(node, name), node)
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


def _text(node: Element, name: str) -> str:
    if name == "t":
        return re.sub(r"[\r\n]", " ", node.text or "")
    if name == "sym":
        code = node.get(W + "char", "")
        if not re.fullmatch(r"[0-9A-Fa-f]{1,4}", code):
            return ""
        return _symbol(int(code, 16), node.get(W + "font", "").lower())
    return CHARACTERS.get(name, "")


def _symbol(code: int, font: str) -> str:
    if font in SYMBOLS or code >> 8 == 0xF0:
        return SYMBOLS.get(font, {}).get(code & 0xFF, "\N{REPLACEMENT CHARACTER}")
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
