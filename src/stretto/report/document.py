"""A report as a tree of blocks. Every string in it is plain text, which each renderer escapes."""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import KW_ONLY, dataclass, replace
from typing import Literal, Self

from stretto.core.values import digest
from stretto.report.translation import Language, gettext

Tone = Literal["", "good", "info", "warn", "bad", "critical", "muted"]
Severity = Literal["critical", "high", "medium", "low"]

SEVERITY_TONES: dict[Severity, Tone] = {
    "critical": "critical",
    "high": "bad",
    "medium": "warn",
    "low": "info",
}


@dataclass(frozen=True)
class Span:
    """A styled part of a line."""

    text: str
    style: Literal["", "code", "strong", "quote", "highlight", "deleted", "inserted"] = ""
    tone: Tone = ""


Line = str | Span | tuple[str | Span, ...]


@dataclass(frozen=True)
class Paragraph:
    """A string that stands where a block should is a paragraph too."""

    text: Line
    tone: Tone = ""


@dataclass(frozen=True)
class Quote:
    text: Line
    language: Language | None = None
    """If it may differ from the report's."""


@dataclass(frozen=True)
class Code:
    text: str
    syntax: str = ""
    """Such as `python`. A `diff` is coloured."""


@dataclass(frozen=True)
class Bullets:
    items: Sequence["Line | Paragraph | Bullets"]
    """A terminal wraps only paragraphs, so that a line's paths and commands can be copied.

    A nested list belongs to the item before it.
    """


@dataclass(frozen=True)
class Names:
    """Many short names under one title, such as the files that were skipped."""

    title: str
    names: Sequence[str]
    tone: Tone = ""


@dataclass(frozen=True)
class Fields:
    rows: Sequence["Field"]


Field = tuple[str, str | Span]
"""A label and its value."""


@dataclass(frozen=True)
class Table:
    header: Sequence[str]
    rows: Sequence[Sequence[Line]]


@dataclass(frozen=True)
class Scores:
    """Marks out of ten. A page draws them as bars, and the other formats print `summary`."""

    marks: Sequence[tuple[str, float]]
    summary: str


@dataclass(frozen=True)
class Rewording:
    """A proposed change to a text. If `old` is empty it adds, and if `new` is empty it deletes."""

    old: str
    new: str
    reason: str
    _: KW_ONLY
    is_quoted: bool = False
    """Whether `old` has just been quoted, so that it need not be printed again."""
    language: Language | None = None
    """That of the text, if it may differ from the report's."""

    def as_fields(self, language: Language) -> Fields:
        """For the formats that cannot strike words out."""
        rows: list[Field] = []
        if self.old:
            label = gettext(language, "Replace") if self.new else gettext(language, "Delete")
            old = gettext(language, "The words quoted above") if self.is_quoted else self.old
            rows.append((label, Span(old, tone="bad")))
        if self.new:
            label = gettext(language, "With") if self.old else gettext(language, "Add")
            rows.append((label, Span(self.new, tone="good")))
        return Fields([*rows, (gettext(language, "Reason"), self.reason)])


@dataclass(frozen=True)
class Section:
    title: str
    blocks: Sequence["Block"]
    """With none, the section is left out."""
    _: KW_ONLY
    is_aside: bool = False
    """Whether a wide page puts it beside the findings."""
    is_folded: bool = False
    """Whether it starts closed. A terminal cannot fold, and leaves out its cards' blocks."""


@dataclass(frozen=True)
class Details:
    """Background that a page shows, folded if it has a title. The other formats leave it out."""

    title: str
    blocks: Sequence["Block"]


@dataclass(frozen=True, kw_only=True)
class Card:
    """One of a series of results, such as a task or a finding."""

    message: str
    place: str = ""
    label: str = ""
    """One word, such as a state."""
    tone: Tone = ""
    note: str = ""
    blocks: Sequence["Block"] = ()
    is_heading: bool = False
    """Whether the message is a title, and not a sentence about a place in some code."""


@dataclass(frozen=True, kw_only=True)
class Finding(Card):
    """A card that a person can accept or reject. Its severity gives it its label and its tone."""

    id: str
    """It must stay the same when the run is resumed. If it is empty, no feedback is taken."""
    severity: Severity
    shows_id: bool = True
    position: int = 0
    """Its rank among the report's findings, where that is not the order in which they are shown."""
    # These are stored with the feedback, so that it can be counted by each.
    file: str = ""
    line: int = 0
    rule: str | None = None
    category: str = ""
    evidence: str = ""

    @property
    def full_place(self) -> str:
        """For use outside the report, where the file is not understood."""
        return self.place if self.place.startswith(self.file) else f"{self.file} ({self.place})"


Block = (
    str
    | Paragraph
    | Quote
    | Code
    | Bullets
    | Names
    | Fields
    | Table
    | Scores
    | Rewording
    | Section
    | Details
    | Card
)


@dataclass(frozen=True)
class Verdict:
    """The banner with which a report opens."""

    text: str
    tone: Tone = "info"
    detail: str = ""
    """A few words beside it."""
    blocks: Sequence[Block] = ()
    _: KW_ONLY
    is_complete: bool = True
    """A page marks the verdict of incomplete work as such, and never shows it in green."""


@dataclass(frozen=True)
class Document:
    title: str
    blocks: Sequence[Block] = ()
    _: KW_ONLY
    verdict: Verdict | None = None
    subject: str = ""
    """What was examined, such as a file's name."""
    language: Language = "en"
    footer: Sequence[str] = ()
    patch: str = ""
    """A unified diff. A terminal gets it last and as it is, so `git apply` can read it piped."""

    def findings(self) -> list[Finding]:
        """Those that take feedback, in the report's own order."""
        return sorted(findings_in(self.blocks), key=lambda finding: finding.position)

    def showing(self, findings: Collection[Finding]) -> Self:
        """The document without its other findings, as one page of a long report."""
        # By identity, since two findings can be equal.
        return replace(self, blocks=_showing(self.blocks, {id(finding) for finding in findings}))


@dataclass(frozen=True, slots=True)
class Row:
    """A line of code or a clause, and what stands beside it."""

    text: Line
    number: str = ""
    _: KW_ONLY
    old_number: str = ""
    """In a diff, its number before the change."""
    kind: Literal["", "added", "removed", "heading", "break"] = ""
    """A break stands for lines that are left out, or for a new page."""
    depth: int = 0
    """How far prose is indented, up to 3."""
    findings: Sequence[Finding] = ()
    """They have the ids of the report's own, and may say less, as the text is in view."""
    notes: Sequence[Block] = ()


@dataclass(frozen=True)
class Listing:
    """A file that was examined, which the dashboard shows with the findings in their places."""

    file: str
    rows: Sequence[Row]
    kind: Literal["code", "prose", "cards"] = "code"
    """Findings go under a line of code, and in the margin of prose. Cards have no text."""
    _: KW_ONLY
    note: str = ""
    language: Language | None = None


def finding_id(*parts: str) -> str:
    """An id made from what sets a finding apart from the others."""
    return digest(*parts)[:12]


def findings_in(blocks: Sequence[Block]) -> Iterator[Finding]:
    """Those that take feedback, in the order in which they are shown."""
    for block in blocks:
        if isinstance(block, Finding) and block.id:
            yield block
        elif isinstance(block, Section):
            yield from findings_in(block.blocks)


def spans(line: Line) -> list[Span]:
    parts = line if isinstance(line, tuple) else (line,)
    return [Span(part) if isinstance(part, str) else part for part in parts]


def badge(card: Card, language: Language) -> tuple[str, Tone]:
    if isinstance(card, Finding):
        return card.label or gettext(language, card.severity), SEVERITY_TONES[card.severity]
    return card.label, card.tone


def shown_id(card: Card) -> str:
    return card.id if isinstance(card, Finding) and card.shows_id else ""


def _showing(blocks: Sequence[Block], kept: set[int]) -> list[Block]:
    return [
        replace(block, blocks=_showing(block.blocks, kept)) if isinstance(block, Section) else block
        for block in blocks
        if not (isinstance(block, Finding) and block.id) or id(block) in kept
    ]
