"""Renders a report for a terminal."""

import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import zip_longest

from rich.cells import cell_len, chop_cells, set_cell_size
from rich.console import Console
from rich.text import Text

from stretto.documents.printing import printable
from stretto.report.document import (
    Block,
    Bullets,
    Card,
    Code,
    Document,
    Fields,
    Line,
    Names,
    Paragraph,
    Quote,
    Rewording,
    Scores,
    Section,
    Span,
    Table,
    Tone,
    badge,
    shown_id,
    spans,
)
from stretto.report.translation import Language

_TONES: dict[Tone, str] = {
    "": "",
    "good": "green",
    "info": "blue",
    "warn": "yellow",
    "bad": "red",
    "critical": "bold red",
    "muted": "dim",
}
_STYLES = {
    "strong": "bold",
    "quote": "cyan",
    "highlight": "underline",
    "deleted": "red",
    "inserted": "green",
}
_MARKS = {"deleted": "[-{}-]", "inserted": "{{+{}+}}"}
"""As `git diff --word-diff` has them, for output that has no colours."""
_DIFF_STYLES = {"+": "green", "-": "red", "@": "dim"}
_LABEL_WIDTH = 10
_MIN_WIDTH = 20
# Rich breaks lines only at spaces. Chinese may break after any character, with its punctuation.
_HAN = "\u3400-\u9fff"
_WORD = re.compile(rf"[（“《]*(?:[{_HAN}]|[^\s{_HAN}（，。；：、]+|\S)[，。；：、）”》]*\s*")


def print_document(document: Document, console: Console) -> None:
    lines = _Column(console.width, document.language).document(document)
    console.print(Text("\n").join(lines), soft_wrap=True)
    if document.patch:
        # Not through Rich, which would expand its tabs.
        line_end = "\n" if console.file.isatty() else "\r\n"
        console.file.write("\n" + line_end.join(map(printable, document.patch.split("\r\n"))))


@dataclass(frozen=True)
class _Column:
    """Lays blocks out as lines, within a width."""

    width: int
    language: Language
    is_nested: bool = False

    def document(self, document: Document) -> Iterator[Text]:
        verdict = document.verdict
        heading = _text(Span(document.title, "strong"))
        if verdict:
            heading = _text(f" {verdict.text} ", f"bold reverse {_TONES[verdict.tone]}")
        beside = _text(document.subject, "bold"), _text(verdict.detail if verdict else "")
        yield _spaced(heading, *beside)
        opening = list(self._blocks(verdict.blocks if verdict else ()))
        if opening and verdict and verdict.detail:
            yield Text()
        yield from opening
        yield from self._blocks(document.blocks)
        if document.footer:
            yield Text()
        for line in document.footer:
            yield from self._wrapped(_text(line, "dim"))

    def _blocks(self, blocks: Sequence[Block]) -> Iterator[Text]:
        needs_gap = False
        for block in blocks:
            lines = list(self._block(block))
            if not lines:
                continue
            if needs_gap and not isinstance(block, Section):  # A section brings its own.
                yield Text()
            is_outer_section = isinstance(block, Section) and not self.is_nested
            needs_gap = is_outer_section or (isinstance(block, Card) and len(lines) > 1)
            yield from lines

    def _block(self, block: Block) -> Iterator[Text]:  # noqa: C901 (one case for each kind)
        match block:
            case str() if block:
                yield from self._wrapped(_text(block))
            case Paragraph(text, tone):
                yield from self._wrapped(_text(text, _TONES[tone]))
            case Quote(text):
                yield from _hanging(Text("> ", "cyan"), self._less(2)._wrapped(_text(text, "cyan")))
            case Code(code, syntax):
                for line in code.replace("\r\n", "\n").removesuffix("\n").split("\n"):
                    yield _text(line, _DIFF_STYLES.get(line[:1], "") if syntax == "diff" else "")
            case Bullets():
                yield from self._bullets(block)
            case Names(title, names, tone):
                yield _one_line(title, _TONES[tone])
                yield from _hanging(Text("  "), self._less(2)._flowed(names))
            case Fields():
                yield from self._fields(block)
            case Table():
                yield from _table(block)
            case Scores(_, summary):
                yield _text(summary, "dim")
            case Rewording():
                yield from self._fields(block.as_fields(self.language))
            case Section(title, blocks) if blocks:
                blocks = list(map(_folded, blocks)) if block.is_folded else blocks
                yield _one_line(title) if self.is_nested else Text("\n") + _one_line(title, "bold")
                yield from _hanging(Text("  "), self._less(2)._blocks(blocks))
            case Card():
                yield from self._card(block)

    def _bullets(self, bullets: Bullets) -> Iterator[Text]:
        for item in bullets.items:
            if isinstance(item, Paragraph):
                yield from _hanging(Text("- "), self._less(2)._block(item))
            elif isinstance(item, Bullets):
                yield from _hanging(Text("  "), self._less(2)._bullets(item))
            else:
                first, *rest = _text(item).split(allow_blank=True)
                yield from (first, *_hanging(Text("  "), rest))

    def _fields(self, fields: Fields) -> Iterator[Text]:
        width = max([_LABEL_WIDTH, *(cell_len(label) + 2 for label, _ in fields.rows)])
        for label, value in fields.rows:
            is_code = isinstance(value, Span) and value.style == "code"
            text = _text(value)
            lines = text.split(allow_blank=True) if is_code else self._less(width)._wrapped(text)
            yield from _hanging(_padded(label, width, "dim"), lines)

    def _card(self, card: Card) -> Iterator[Text]:
        label, tone = badge(card, self.language)
        lead = _padded(label, max(_LABEL_WIDTH, cell_len(label) + 1), _TONES[tone])
        margin, body = Text(" " * lead.cell_len), self._less(lead.cell_len)
        place, id = _one_line(card.place, "bold"), shown_id(card)
        notes = _one_line(card.note, "dim"), _one_line(id and f"[{id}]", "dim")
        if card.is_heading:
            heading = _spaced(place, _one_line(card.message, "bold"), *notes)
            yield from _hanging(lead, body._wrapped(heading))
        else:
            yield lead + _spaced(place, *notes)
            yield from _hanging(margin, body._wrapped(_one_line(card.message)))
        for block in card.blocks:
            if isinstance(block, Fields | Rewording):  # Their labels line up under the card's.
                yield from self._block(block)
            else:
                yield from _hanging(margin, body._block(block))

    def _wrapped(self, text: Text) -> Iterator[Text]:
        for paragraph in text.split(allow_blank=True):
            paragraph.expand_tabs()
            for line in paragraph.divide(_line_starts(paragraph.plain, self.width)):
                line.rstrip()
                yield line

    def _flowed(self, names: Sequence[str]) -> Iterator[Text]:
        """As many on a line as fit. No name is broken."""
        line = Text()
        for name in map(_one_line, names):
            if line and line.cell_len + 2 + name.cell_len > self.width:
                yield line
                line = Text()
            line = _spaced(line, name)
        yield line

    def _less(self, indent: int) -> "_Column":
        return replace(self, width=max(self.width - indent, _MIN_WIDTH), is_nested=True)


def _line_starts(text: str, width: int) -> Iterator[int]:
    """Where the lines after the first start. Only a word that is wider than a line is broken."""
    used = 0
    for word in _WORD.finditer(text):
        start = word.start()
        for piece in chop_cells(word[0].rstrip(), width):
            if used and used + cell_len(piece) > width:
                yield start
                used = 0
            start, used = start + len(piece), used + cell_len(piece)
        used += word.end() - start


def _table(table: Table) -> Iterator[Text]:
    rows = [[_one_line(title, "dim") for title in table.header]]
    rows += ([_one_line(cell) for cell in row] for row in table.rows)
    columns = zip_longest(*rows, fillvalue=Text())
    widths = [max(cell.cell_len for cell in column) for column in columns]
    for row in rows:
        for cell, width in zip(row[:-1], widths, strict=False):
            cell.pad_right(width - cell.cell_len)
        yield Text("  ").join(row)


def _hanging(lead: Text, lines: Iterable[Text]) -> Iterator[Text]:
    """`lead` goes before the first line, and as much space before the others."""
    for line in lines:
        yield Text.assemble(lead, line) if line or lead.plain.strip() else line
        lead = Text(" " * lead.cell_len)


def _padded(label: str, width: int, style: str) -> Text:
    return Text.assemble((set_cell_size(_one_line(label).plain, width), style))


def _spaced(*parts: Text) -> Text:
    return Text("  ").join(filter(None, parts))


def _one_line(line: Line, style: str = "") -> Text:
    return Text(" ").join(_text(line, style).split(allow_blank=True))


def _text(line: Line, style: str = "") -> Text:
    return Text.assemble(
        *(
            (
                _MARKS.get(span.style, "{}").format(printable(span.text)),
                f"{style} {_STYLES.get(span.style, '')} {_TONES[span.tone]}",
            )
            for span in spans(line)
        )
    )


def _folded(block: Block) -> Block:
    return replace(block, blocks=()) if isinstance(block, Card) else block
