"""Reads Markdown as the text that it shows."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from html.parser import HTMLParser
from typing import TYPE_CHECKING

from stretto.teams.contract.documents.lines import (
    Rank,
    ends_sentence,
    is_title,
    marker_at,
    separator,
    starts_with_number,
)
from stretto.teams.contract.documents.model import Block, Caveat, Source, caveats_of
from stretto.teams.contract.documents.plain import read_plain

if TYPE_CHECKING:
    from markdown_it.token import Token


_DEEPEST = 20
_FOOTNOTE = re.compile(r"\[\^([^\]\s]{1,20})\]: ?")
_STRIKING = ("del", "s", "strike")
_COMMENT = re.compile(r"<!--.*?-->", re.DOTALL)
_NO_TAG = re.compile(r"""<(?!/?[A-Za-z](?>(?:[^<>"']|"[^"<]*"|'[^'<]*')*)>)""")
_BEFORE_CELLS = re.compile(r"^(?:[\s>]|(?:[-+*]|\d+[.)])(?=\s))*\|?")
_BETWEEN_CELLS = re.compile(r"(?<!\\)\|")
_BREAKING = set("p div br li tr table ul ol blockquote hr h1 h2 h3 h4 h5 h6 summary".split())
_WITHIN_LINE = set(
    "a abbr b big center cite code details em font i img ins kbd label mark small span "
    "strong sub sup tbody td th thead u".split()
)


def read_markdown(text: str) -> Source:
    from markdown_it import MarkdownIt

    # Without `reference`, a line such as "[Customer]: Acme" would be a link's target, and vanish.
    parser = MarkdownIt("commonmark", {"maxNesting": _DEEPEST}).enable(["table", "strikethrough"])
    tokens = parser.disable(["reference", "code"]).parse(text)
    if any(token.level >= _DEEPEST - 1 for token in tokens):
        # The parser drops what is nested deeper, and says nothing.
        return read_plain(text)
    return Source(
        tuple(_blocks(tokens, text.split("\n"))), caveats=caveats_of(_caveats(text, tokens))
    )


def _caveats(text: str, tokens: Sequence["Token"]) -> Iterator[Caveat]:
    yield from (Caveat("comment", rest.partition("-->")[0]) for rest in text.split("<!--")[1:])
    texts = (token for token in tokens if token.type in ("inline", "html_block"))
    yield from (Caveat("struck", "".join(parts)) for t in texts for parts in _shown(t).struck)
    after_languages = (t.info.strip().partition(" ")[2] for t in tokens if t.type == "fence")
    yield from (Caveat("hidden", words) for words in after_languages)
    parts = (part for token in tokens for part in token.children or ())
    images = (part for part in parts if part.type == "image")
    yield from (
        Caveat("picture", image.content or str(image.attrs["src"])[:80]) for image in images
    )


def _blocks(tokens: Sequence["Token"], lines: Sequence[str]) -> Iterator[Block]:
    shape = Block("")
    lists: list[list[str]] = []  # The numbers written so far in each open list.
    cells: list[str] | None = None
    row = ""
    for token in tokens:
        match token.type:
            case "ordered_list_open" | "ordered_list_close":
                lists = [*lists, []] if token.nesting > 0 else lists[:-1]
            case "list_item_open" if token.info:
                lists[-1].append(token.info)
                shape = Block("", label=_number(lists[-1]) + token.markup, level=len(lists) - 1)
            case "heading_open":
                shape = replace(shape, kind="heading", level=int(token.tag[1]) - 1)
            case "tr_open":
                cells, row = [], lines[token.map[0]] if token.map else ""
            case "tr_close":
                yield from _row(cells or [], row)
                cells = None
            case "inline" if cells is not None:
                cells.append(" ".join(_paragraphs(token)))
            case "inline" | "html_block":
                for paragraph in _paragraphs(token):
                    yield _block(shape, paragraph)
                    shape = Block("")
            case "fence":
                yield from read_plain(token.content).blocks
            case "list_item_close" | "heading_close":
                shape = Block("")


def _row(cells: list[str], line: str) -> Iterator[Block]:
    """Markdown shows no more cells than the header has, but the rest are terms too."""
    written = _BETWEEN_CELLS.split(_BEFORE_CELLS.sub("", line))
    if text := " | ".join(filter(None, [*cells, *map(str.strip, written[len(cells) :])])):
        yield Block(text, "row")


def _number(written: Sequence[str]) -> str:
    """As written, unless each item is written "1." to leave the counting to Markdown."""
    if len(written) > 1 and written[-1] == written[-2] == written[0]:
        return str(int(written[0]) + len(written) - 1)
    return written[-1]


def _block(shape: Block, text: str) -> Block:
    if note := _FOOTNOTE.match(text):
        return Block(text[note.end() :], "footnote", note[1])
    return replace(shape, text=text)


def _paragraphs(token: "Token") -> list[str]:
    return [text for parts in _shown(token).paragraphs for text in _unwrapped("".join(parts))]


def _shown(token: "Token") -> "_Shown":
    shown = _Shown()
    for part in token.children or [token]:
        if part.type in ("html_inline", "html_block"):
            shown.feed(_plain_html(part.content))
        elif part.type in ("s_open", "s_close"):
            shown.feed("<s>" if part.nesting > 0 else "</s>")
        elif part.type == "hardbreak":
            shown.paragraphs.append([""])
        else:
            shown.handle_data("\n" if part.type == "softbreak" else part.content)
    shown.close()
    return shown


def _plain_html(html: str) -> str:
    """Only whole tags. On the rest the parser drops words, fails, or takes quadratic time."""
    head, last_end, tail = html.rpartition("-->")
    return _NO_TAG.sub("&lt;", _COMMENT.sub("", head + last_end) + tail)


def _unwrapped(text: str) -> list[str]:
    """Markdown knows no "(a)" or "7.1", so a list of those comes as one paragraph."""
    paragraphs: list[list[str]] = []
    last = ""
    for line in filter(None, (" ".join(line.split()) for line in text.split("\n"))):
        if not last or _FOOTNOTE.match(line) or (_may_end(last) and starts_with_number(line)):
            paragraphs.append([line])
        else:
            paragraphs[-1] += [separator(last, line), line]
        last = line
    return ["".join(parts) for parts in paragraphs]


def _may_end(line: str) -> bool:
    marker = marker_at(line)
    is_short_item = marker is not None and marker.rank is Rank.ITEM and len(line) < 40
    return is_short_item or ends_sentence(line) or is_title(line[marker.end if marker else 0 :])


class _Shown(HTMLParser):
    """Collects text, without the tags in it."""

    def __init__(self) -> None:
        super().__init__()
        self.paragraphs: list[list[str]] = [[]]
        self.struck: list[list[str]] = []
        self._is_hidden, self._strikes = False, 0

    def handle_starttag(self, tag: str, attrs: list[tuple[str, str | None]]) -> None:
        if tag in _BREAKING:
            self.paragraphs.append([])
        elif tag in _STRIKING:
            self._strikes += 1
            self.struck.append([])
        elif tag in ("style", "script"):
            self._is_hidden = True
        elif tag in ("td", "th") and "".join(self.paragraphs[-1][-3:]).strip():
            self.handle_data(" | ")
        elif tag not in _WITHIN_LINE:
            # A template's blank, such as <Customer name>.
            self.handle_data(self.get_starttag_text() or "")

    def handle_endtag(self, tag: str) -> None:
        self._is_hidden = False
        if tag in _BREAKING:
            self.paragraphs.append([])
        elif tag in _STRIKING:
            self._strikes = max(self._strikes - 1, 0)

    def handle_data(self, data: str) -> None:
        if not self._is_hidden:
            (self.struck if self._strikes else self.paragraphs)[-1].append(data)
