"""A document as numbered clauses, what a file's reader gives, and the limits on its size."""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Literal

from stretto import UsageError
from stretto.report.translation import Language

Format = Literal["docx", "pdf", "markdown", "text", "image"]
Kind = Literal["paragraph", "heading", "row", "footnote", "text box"]


@dataclass(frozen=True)
class Block:
    """A paragraph, as a file's reader found it. Wrapped lines are joined already."""

    text: str
    """With any number that was typed, and without an automatic one."""
    kind: Kind = "paragraph"
    label: str = ""
    """An automatic number or a footnote's mark, as the page shows it. Never a bullet."""
    level: int | None = None
    """The depth of a heading or an automatic number, from 0."""
    page: int | None = None
    turns: tuple[int, ...] = ()
    """The offsets in `text` at which a new page starts."""
    recognised: bool = False
    """Whether any of it was read from a picture, by OCR."""


@dataclass(frozen=True)
class Unread:
    """A part of the file that may hold terms, and from which no text could be had."""

    cause: Literal["scanned", "garbled", "picture", "embedded"]
    page: int | None = None


@dataclass(frozen=True)
class Caveat:
    """Words of the file that no clause holds."""

    kind: Literal["hidden", "margin", "comment", "picture", "struck"]
    text: str


def caveats_of(found: Iterable[Caveat]) -> tuple[Caveat, ...]:
    """Each once and on one line, without the blank ones."""
    tidy = (Caveat(each.kind, " ".join(each.text.split())) for each in found)
    return tuple(dict.fromkeys(each for each in tidy if each.text))


@dataclass(frozen=True)
class Source:
    """What a file's reader gives."""

    blocks: tuple[Block, ...]
    pages: int | None = None
    unread: tuple[Unread, ...] = ()
    tracked_changes: int = 0
    caveats: tuple[Caveat, ...] = ()


@dataclass(frozen=True, kw_only=True)
class Clause:
    id: int
    """Its place in the document, from 1. Numbers can repeat or be absent, so code uses this."""
    number: str = ""
    """In full, in the document's own numbers: `7.1(a)`, `第七条（一）`."""
    label: str = ""
    """Where a reader finds it: `Section 7.1(a)`, `第十四条第3款`, `Key Terms, “Governing Law”`.
    Empty in what an earlier release stored."""
    heading: str = ""
    """Its title, if it has one. `text` starts with it."""
    text: str
    """Without its number and its sub-clauses. A line for each paragraph."""
    page: int | None = None
    last_page: int | None = None
    parent: int | None = None
    blocks: tuple[int, ...] = ()
    """The positions in `Source.blocks` that its text comes from."""
    recognised: bool = False
    """Whether any of it was read from a picture, by OCR, and so may be misread."""

    @property
    def citation(self) -> str:
        """Its label, or only its number where that is a plain one such as `7.1(a)`."""
        is_plain = self.number[:1].isdigit() and self.label.isascii()
        return self.number if is_plain else self.label or self.number or first_words(self.text)

    @property
    def is_heading(self) -> bool:
        """Whether it is a title and nothing more."""
        return not self.text.removeprefix(self.heading).strip(" .:。：\n")


_FIRST_WORDS = re.compile(r"[^\n|：。，；]{1,40}(?=[\s|：。，；]|$)|.{0,40}")
_BOX = re.compile(r"(?:[-•\s]|[\[(][\sxX]*[\])]|[□☐☑☒])*")


def first_words(text: str) -> str:
    """In quotation marks, to search for. Of a table's row, they are from its first cell."""
    text = text[box.end() :] or text if (box := _BOX.match(text)) else text
    words = match[0] if (match := _FIRST_WORDS.match(text)) else ""
    if not words[:20].isascii() and " " not in words[:20]:
        words = words[:20]
    is_cut = text[len(words) :].lstrip(" ")[:1] not in "\n|：。"
    return f"“{' '.join(words.split()).rstrip(',;:')}{'…' * is_cut}”"


@dataclass(frozen=True)
class Stretch:
    """Text of one clause that has one history of tracked changes."""

    text: str
    clause: int | None
    """For deleted text, the clause where it stood. None in a header or a footer."""
    inserted_by: str | None = None
    deleted_by: str | None = None
    is_number: bool = False

    @property
    def is_tracked(self) -> bool:
        return self.inserted_by is not None or self.deleted_by is not None


@dataclass(frozen=True)
class Markup:
    """What a Word file holds beyond its clauses, for comparing one draft with another."""

    body: tuple[Stretch, ...] = ()
    """All the text, deleted or not. Empty if the clauses tell all of it."""
    margins: tuple[tuple[Stretch, ...], ...] = ()
    """The lines of the headers and footers."""
    authors: tuple[str, ...] = ()
    """Of its tracked changes, the latest first."""


@dataclass(frozen=True, kw_only=True)
class Document:
    name: str
    format: Format
    language: Language
    clauses: tuple[Clause, ...]
    pages: int | None = None
    unread: tuple[Unread, ...] = ()
    tracked_changes: int = 0
    """How many were read as accepted."""
    caveats: tuple[Caveat, ...] = ()
    markup: Markup = Markup()

    def clause(self, id: int) -> Clause:
        return self.clauses[id - 1]

    @property
    def recognised(self) -> bool:
        """Whether any of its text was read from a picture, by OCR."""
        return any(clause.recognised for clause in self.clauses)


@dataclass(frozen=True, kw_only=True)
class Edit:
    """A change to show in a redline, with a comment."""

    clause: int | None
    """None adds `new` as a clause after the last numbered one."""
    old: str
    """Text of that clause, exactly. If empty, `new` goes at the clause's end."""
    new: str
    """If it equals `old`, there is only the comment."""
    comment: str
    heading: str | None = None
    """If not None, `new` is a clause of its own, after the last one at the level of `clause`."""


# Each limit is several times what 500 pages need.
MAX_MEGABYTES = 200
MAX_TEXT_MEGABYTES = 40
MAX_PAGES = 3_000
MAX_CHARACTERS = 10_000_000
MAX_CLAUSES = 50_000
# OCR takes seconds a page, so these are nearer to what users bring.
MAX_SCANNED_PAGES = 300
MAX_MEGAPIXELS = 150


def require_within(amount: float, limit: int, unit: str, name: str) -> None:
    if amount > limit:
        raise UsageError(
            f"{name} is over the limit of {limit:,} {unit}. Split it, and review each part."
        )
