"""One model of a report, and its renderers for a terminal, for Markdown and for HTML.

document = Document(
    "Link check",
    verdict=Verdict("1 broken link", "bad"),
    blocks=[
        Section("Findings", [Finding(id="a1", severity="high", place="a.md:3", message="404")]),
        Section("Checked", [Bullets(["a.md", "b.md"])]),
    ],
)
print(to_markdown(document))
"""

from typing import TYPE_CHECKING

from stretto.report.document import (
    Block,
    Bullets,
    Card,
    Code,
    Details,
    Document,
    Field,
    Fields,
    Finding,
    Listing,
    Names,
    Paragraph,
    Quote,
    Rewording,
    Row,
    Scores,
    Section,
    Span,
    Table,
    Tone,
    Verdict,
    finding_id,
)
from stretto.report.html import to_html, to_html_fragment
from stretto.report.markdown import to_markdown

if TYPE_CHECKING:
    from rich.console import Console

__all__ = [
    "Block",
    "Bullets",
    "Card",
    "Code",
    "Details",
    "Document",
    "Field",
    "Fields",
    "Finding",
    "Listing",
    "Names",
    "Paragraph",
    "Quote",
    "Rewording",
    "Row",
    "Scores",
    "Section",
    "Span",
    "Table",
    "Tone",
    "Verdict",
    "finding_id",
    "to_html",
    "to_html_fragment",
    "to_markdown",
    "to_terminal",
]


def to_terminal(document: Document, console: "Console") -> None:
    from stretto.report.terminal import print_document  # Rich is slow to load.

    print_document(document, console)
