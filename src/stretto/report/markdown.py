"""Renders a report as Markdown, and escapes text so that it stays text there."""

import html
import re
from collections.abc import Iterable, Iterator, Sequence
from textwrap import indent

from stretto.documents.printing import printable
from stretto.report.document import (
    Block,
    Bullets,
    Card,
    Code,
    Document,
    Field,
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
    badge,
    shown_id,
    spans,
)
from stretto.report.translation import Language, labelled, with_aside

# Markup anywhere, what would start a heading or a rule, and what would become a link or a mention.
_MARKUP = re.compile(r"[\\`*_\[\]<>|~&@$]|^[#=]|^-(?=\s*-|\s*$)|:(?=//)|(?<=www)\.", re.MULTILINE)
# Tags, since asterisks and tildes mark nothing next to Chinese punctuation.
_SPAN_MARKS = {"quote": "“{}”", "deleted": "<del>{}</del>", "inserted": "<ins>{}</ins>"}


def to_markdown(document: Document) -> str:
    language, verdict = document.language, document.verdict
    title = labelled(language, document.title, verdict.text) if verdict else document.title
    blocks: list[Block] = [Paragraph(Span(document.subject, "strong"))] if document.subject else []
    if verdict:
        blocks += [verdict.detail, *verdict.blocks]
    blocks += [*document.blocks, *document.footer]
    if document.patch:
        blocks.append(Code(document.patch, "diff"))
    # A verdict such as REQUEST_CHANGES is searched for, and `_` inside a word is not markup.
    heading = re.sub(r"(?<=[A-Z])\\_(?=[A-Z])", "_", escaped_line(title))
    return _joined([f"# {heading}", _blocks(blocks, language, level=2)])


def escaped(text: str) -> str:
    lines = "\n".join(line.strip() for line in printable(text).splitlines())
    return _MARKUP.sub(r"\\\g<0>", lines)


def escaped_line(text: str) -> str:
    return escaped(" ".join(text.split()))


def code_span(text: str) -> str:
    text = printable(text).replace("\n", " ")
    longest = _longest_run_of_backticks(text)
    fence, pad = "`" * (longest + 1), " " if longest else ""
    return f"{fence}{pad}{text}{pad}{fence}"


def code_block(text: str, language: str = "") -> str:
    fence = "`" * max(_longest_run_of_backticks(text) + 1, 3)
    return "\n".join([fence + language, *map(printable, text.splitlines()), fence])


def _blocks(blocks: Sequence[Block], language: Language, level: int | None) -> str:
    """`level` is that of the next heading. Inside a list's item it is None, as there are none."""
    return _joined(part for block in blocks for part in _block(block, language, level))


def _block(block: Block, language: Language, level: int | None) -> Iterator[str]:
    match block:
        case str(text) | Paragraph(str(text)) | Scores(_, text):
            yield escaped(text)
        case Paragraph(line):
            yield _line(line)
        case Quote(line):
            yield f"> {_line(line)}"
        case Code(code, syntax):
            yield code_block(code, re.sub(r"\W", "", syntax))
        case Bullets():
            yield _bullets(block)
        case Names(title, names):
            yield _item(labelled(language, escaped_line(title), ", ".join(map(code_span, names))))
        case Fields(rows):
            yield "\n".join(_item(_field(row, language)) for row in rows)
        case Table(header, rows):
            lines = [map(_cell, header), ["---"] * len(header), *(map(_cell, r) for r in rows)]
            yield "\n".join(f"| {' | '.join(cells)} |" for cells in lines)
        case Rewording():
            yield from _block(block.as_fields(language), language, level)
        case Section(_, blocks) if blocks:
            yield _section(block, language, level)
        case Card():
            yield _card(block, language, level)


def _section(section: Section, language: Language, level: int | None) -> str:
    title, body = section.title, _blocks(section.blocks, language, level and level + 1)
    if not section.is_folded:
        return _joined([_heading(title, level), body])
    summary = html.escape(" ".join(printable(title).split()))
    return _joined([f"<details><summary>{summary}</summary>", body, "</details>"])


def _bullets(bullets: Bullets) -> str:
    return "\n".join(
        indent(_bullets(item), "  ")
        if isinstance(item, Bullets)
        else _item(_line(item.text if isinstance(item, Paragraph) else item))
        for item in bullets.items
    )


def _field(field: Field, language: Language) -> str:
    # The colon is outside, since emphasis cannot close between punctuation and a Chinese character.
    label, value = field
    is_block = isinstance(value, Span) and value.style == "code" and "\n" in value.text
    shown = f"\n{code_block(spans(value)[0].text)}" if is_block else _line(value)
    return labelled(language, _line(Span(label, "strong")), shown)


def _card(card: Card, language: Language, level: int | None) -> str:
    label, _ = badge(card, language)
    id = shown_id(card) and code_span(shown_id(card))
    if card.is_heading:
        title = with_aside(language, card.message, ", ".join(filter(None, [label, card.note])))
        heading = f"{_heading(labelled(language, card.place, title), level)} {id}".rstrip()
        return _joined([heading, _blocks(card.blocks, language, level and level + 1)])
    note = card.note and f"({escaped_line(card.note)})"
    parts = [_line(Span(label, "strong")), card.place and code_span(card.place), note, id]
    lead = "\\\n".join(filter(None, [" ".join(filter(None, parts)), escaped_line(card.message)]))
    return _item(_joined([lead, _blocks(card.blocks, language, level=None)]))


def _heading(title: str, level: int | None) -> str:
    return f"{'#' * min(level, 6)} {escaped_line(title)}" if level else escaped_line(title)


def _item(markdown: str) -> str:
    return "- " + indent(markdown, "  ").lstrip(" ")


def _cell(line: Line) -> str:
    """A bar ends a cell even inside a code span."""
    return re.sub(r"(?<!\\)\|", r"\\|", _line(line))


def _line(line: Line) -> str:
    return "".join(map(_span, spans(line))).strip()


def _span(span: Span) -> str:
    if span.style == "code":
        return code_span(span.text or " ")
    text = escaped_line(span.text)
    if text and span.style:
        text = _SPAN_MARKS.get(span.style, "**{}**").format(text)
    return " " * span.text[:1].isspace() + text + " " * (bool(text) and span.text[-1].isspace())


def _joined(parts: Iterable[str]) -> str:
    return "\n\n".join(filter(None, parts))


def _longest_run_of_backticks(text: str) -> int:
    return max(map(len, re.findall("`+", text)), default=0)
