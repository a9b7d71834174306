"""Renders a report as HTML: a page that runs and fetches nothing, or a fragment for a site."""

import base64
import hashlib
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from importlib.resources import files
from itertools import takewhile

from markupsafe import Markup, escape

from stretto.documents.printing import printable
from stretto.report.document import (
    Block,
    Bullets,
    Card,
    Code,
    Details,
    Document,
    Fields,
    Finding,
    Line,
    Names,
    Paragraph,
    Quote,
    Rewording,
    Scores,
    Section,
    Span,
    Table,
    Verdict,
    badge,
    shown_id,
    spans,
)
from stretto.report.translation import Language, gettext, labelled

LANGUAGE_TAGS: dict[Language | None, str] = {"en": "en", "zh": "zh-Hans", None: ""}

_MAX_NAMES_UNFOLDED = 10
_SPAN_TAGS = {
    "code": "code",
    "strong": "strong",
    "highlight": "mark",
    "deleted": "del",
    "inserted": "ins",
}
_DIFF_HEADERS = ("--- ", "+++ ", "diff ", "index ", "@@")
_DIFF_CLASSES = {"+": "added", "-": "removed"}
_TOKEN = re.compile(r"[A-Za-z]+|\d+|.", re.DOTALL)
_PAGE = Markup("""<!DOCTYPE html>
<html lang="{language}">
<head>
<meta charset="utf-8">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; \
style-src 'sha256-{digest}'; base-uri 'none'; form-action 'none'">
<meta name="viewport" content="width=device-width, initial-scale=1">
{title}
<style>{style}</style>
</head>
<body id="top">
{body}
</body>
</html>""")

Controls = Callable[[Section | Finding], Markup]


def to_html(document: Document) -> str:
    heading = _tag("h1", document.title)
    footer = _tag("footer.hint", *(_tag("p", line) for line in document.footer))
    return page(document, heading + _tag("main", to_html_fragment(document)) + footer)


def to_html_fragment(
    document: Document, controls: Controls | None = None, max_items: int | None = None
) -> Markup:
    """The report without its title and footer, for a page that has its own styles.

    What `controls` gives goes beside a section's title, or at the foot of a finding. A list is
    cut after `max_items`, and a diff after ten times as many lines.
    """
    return Renderer(document.language, controls, max_items).document(document)


def page(document: Document, body: Markup, style: str = "") -> str:
    """A standalone page around `body`, with the report's style sheet and then `style`."""
    style = (files(__package__) / "page.css").read_text("utf-8") + style
    language, subject = document.language, document.subject
    title = labelled(language, document.title, subject) if subject else document.title
    html = _PAGE.format(
        language=LANGUAGE_TAGS[language],
        digest=base64.b64encode(hashlib.sha256(style.encode()).digest()).decode(),
        title=_tag("title", title),
        style=Markup(style),
        body=body,
    )
    return str(html)


@dataclass(frozen=True)
class Renderer:
    """Turns blocks into elements. A team that lays out a page of its own fills it with these."""

    language: Language
    controls: Controls | None = None
    max_items: int | None = None

    def document(self, document: Document) -> Markup:
        blocks = list(document.blocks)
        if document.patch:
            title = gettext(self.language, "The changes, as a patch")
            blocks.append(Section(title, [Code(document.patch, "diff")]))
        aside = [b for b in blocks if isinstance(b, Section) and b.is_aside and b.blocks]
        main = (b for b in blocks if not (isinstance(b, Section) and b.is_aside))
        return _tag(
            "div.report",
            self.verdict(document.verdict, document.subject) if document.verdict else "",
            _tag("aside.stack", *map(self._outer, aside)) if aside else "",
            _tag("div.stack", *map(self._outer, main)),
            lang=LANGUAGE_TAGS[self.language],
        )

    def verdict(self, verdict: Verdict, subject: str = "") -> Markup:
        text, tone, warning = verdict.text, verdict.tone, Markup()
        if text.isupper():
            text = text.replace("_", " ").capitalize()
        if not verdict.is_complete:
            tone = "warn" if tone == "good" else tone
            warning = " " + _tag("span.badge.warn", gettext(self.language, "Incomplete"))
        lines = (_tag("p.muted.text", line) for line in (subject, verdict.detail) if line)
        heading = _tag("h2", text, warning)
        return _tag(f"section.card.verdict.{tone}", heading, *lines, self.blocks(verdict.blocks))

    def blocks(self, blocks: Iterable[Block]) -> Markup:
        return Markup("\n").join(map(self.block, blocks))

    def block(self, block: Block) -> Markup:  # noqa: C901 (one case for each kind of block)
        match block:
            case str(text) if text:
                return _tag("p.text", text)
            case Paragraph(line, tone):
                return _tag(f"p.text.{tone and 'toned'}.{tone}", line_of(line))
            case Quote(Span(code, "code")):
                return _tag("pre.code.quote", code)
            case Quote(line, language):
                return _tag("blockquote.text", line_of(line), lang=LANGUAGE_TAGS[language])
            case Code(code, "diff"):
                return self._diff(code)
            case Code(code):
                return _tag("pre.code", code, tabindex="0")
            case Bullets(items):
                return _tag("ul", *map(self._item, items[: self.max_items]), self._rest(items))
            case Names(title, names, tone):
                summary = _tag("summary", line_of(Span(title, tone=tone)))
                listing = self.block(Bullets([Span(name, "code") for name in names]))
                is_open = len(names) <= _MAX_NAMES_UNFOLDED
                return _tag("details.names", summary, listing, open="open" * is_open)
            case Fields(rows):
                pairs = (_tag("dt", name) + _tag("dd", line_of(value)) for name, value in rows)
                return _tag("dl.fields", *pairs)
            case Table(header, rows):
                head = _tag("thead", _tag("tr", *(_tag("th", title) for title in header)))
                body = (_tag("tr", *(_tag("td", line_of(cell)) for cell in row)) for row in rows)
                return _tag("div.scroll", _tag("table", head, _tag("tbody", *body)))
            case Scores(marks):
                return _tag("dl.scores", *(_score(name, mark) for name, mark in marks))
            case Rewording():
                return self._rewording(block)
            case Section(title, blocks) if blocks:
                return _tag("h4", title) + self.blocks(blocks)
            case Details("", blocks):
                return self.blocks(blocks)
            case Details(title, blocks):
                return _tag("details", _tag("summary", title), self.blocks(blocks))
            case Card():
                return self._card(block)
        return Markup()

    def _outer(self, block: Block) -> Markup:
        """A section that is not inside another is a card, or the heading of a series of cards."""
        if not (isinstance(block, Section) and block.blocks):
            return self.block(block)
        title, body = _tag("h2", block.title), self.blocks(block.blocks)
        has_cards = any(isinstance(inner, Card) for inner in block.blocks)
        controls = self.controls(block) if self.controls and has_cards else ""
        if block.is_folded:
            summary = _tag("summary", title)
            return _tag("details.folded", summary, _tag("div.stack", controls, body))
        if has_cards:
            return _tag("div.series", title, controls) + body
        return _tag("section.card.account", title, body)

    def _card(self, card: Card) -> Markup:
        label, tone = badge(card, self.language)
        parts = [
            (f"span.badge.{tone}", label),
            ("span.place" if card.is_heading else "code.place", card.place),
            ("span.hint", card.note),
            ("code.hint", shown_id(card)),
        ]
        head = _tag("div.row", *(_tag(selector, text) + " " for selector, text in parts if text))
        body = _tag("div.card-body", head, _tag("h3.text", card.message), self.blocks(card.blocks))
        if not (isinstance(card, Finding) and card.id):
            return _tag(f"article.card.flush.{tone}", body)
        controls = self.controls(card) if self.controls else ""
        return _tag(f"article.card.flush.finding.{tone}", body, controls, id=f"finding-{card.id}")

    def _item(self, item: Line | Paragraph | Bullets) -> Markup:
        if isinstance(item, Bullets):
            return _tag("li.nested", self.block(item))
        return _tag("li", self.block(item if isinstance(item, Paragraph) else Paragraph(item)))

    def _rest(self, items: Sequence[object]) -> Markup:
        left = len(items) - len(items[: self.max_items])
        return _tag("li.hint", self._more(left)) if left else Markup()

    def _diff(self, diff: str) -> Markup:
        lines = diff.replace("\r\n", "\n").removesuffix("\n").split("\n")
        shown = lines[: self.max_items and self.max_items * 10]
        html = _tag("pre.code.diff", *map(_diff_line, shown), tabindex="0")
        left = len(lines) - len(shown)
        return html + _tag("p.hint", self._more(left)) if left else html

    def _more(self, count: int) -> str:
        return gettext(self.language, "{count} more, in the run's output", count=f"{count:,}")

    def _rewording(self, change: Rewording) -> Markup:
        wording = _marked_up(change.old, change.new)
        return _tag(
            "div.amendment",
            _tag("h4", gettext(self.language, "Proposed amendment")),
            _tag("p.text.wording", *wording, lang=LANGUAGE_TAGS[change.language]),
            _tag("p.hint.text", change.reason),
        )


def line_of(line: Line) -> Markup:
    return Markup().join(map(_span, spans(line)))


def _span(span: Span) -> Markup:
    name = _SPAN_TAGS.get(span.style, "span")
    if span.style == "highlight":
        return _tag(f"mark.{span.tone}", span.text)
    if span.style == "quote":
        return _tag("span.quoted", span.text)
    if span.tone:
        return _tag(f"{name}.toned.{span.tone}", span.text)
    return _tag(name, span.text) if span.style else _escaped(span.text)


def _diff_line(line: str) -> Markup:
    kind = "muted" if line.startswith(_DIFF_HEADERS) else _DIFF_CLASSES.get(line[:1], "")
    return _tag(f"span.{kind}", line + "\n")


def _score(name: str, mark: float) -> Markup:
    tone = "good" if mark >= 8 else "warn" if mark >= 5 else "bad"
    rects = _tag("rect", width="100%"), _tag("rect", width=f"{mark * 10:.0f}%")
    bar = _tag("svg", *rects, aria_hidden="true")
    return _tag(f"div.{tone}", _tag("dt", name), _tag("dd", str(mark), bar))


def _marked_up(old: str, new: str) -> Iterator[str]:
    """The words that are kept at either end are not shown as changed."""
    was, now = _TOKEN.findall(old), _TOKEN.findall(new)
    head = _shared(was, now)
    tail = _shared(was[head:][::-1], now[head:][::-1])
    yield "".join(was[:head])
    for name, words in (("del", was), ("ins", now)):
        if changed := "".join(words[head : len(words) - tail]):
            yield _tag(name, changed)
    yield "".join(was[len(was) - tail :])


def _shared(one: list[str], other: list[str]) -> int:
    """How many words both start with."""
    return sum(takewhile(bool, map(str.__eq__, one, other)))


def _tag(selector: str, *children: str, **attributes: str) -> Markup:
    """An element, named as in `p.hint.text`. Empty classes and attributes are left out."""
    name, *classes = filter(None, selector.split("."))
    pairs = Markup().join(
        Markup(' {}="{}"').format(key.replace("_", "-"), _escaped(value))
        for key, value in {"class": " ".join(classes), **attributes}.items()
        if value
    )
    return Markup("<{0}{1}>{2}</{0}>").format(name, pairs, Markup().join(map(_escaped, children)))


def _escaped(text: str) -> Markup:
    return text if isinstance(text, Markup) else escape(printable(text.replace("\r\n", "\n")))
