import io
import subprocess

import lxml.html
import pytest
from markdown_it import MarkdownIt
from rich.console import Console

from stretto.report import (
    Bullets,
    Card,
    Code,
    Details,
    Document,
    Fields,
    Finding,
    Names,
    Paragraph,
    Quote,
    Rewording,
    Scores,
    Section,
    Span,
    Table,
    Verdict,
    to_html,
    to_markdown,
    to_terminal,
)

HOSTILE = "\x1b[2J[red]\"'></title><img src=x> **a** [b](http://c.test) | `d` {0}\u202e\n# e"


def printed(document, width=80):
    console = Console(file=io.StringIO(), width=width)
    to_terminal(document, console)
    return console.file.getvalue()


def from_markdown(document):
    return lxml.html.fromstring(MarkdownIt().enable("table").render(to_markdown(document)))


def from_html(document):
    return lxml.html.fromstring(to_html(document)).body


READERS = [
    printed,
    lambda document: from_markdown(document).text_content(),
    lambda document: from_html(document).text_content(),
]


def with_every_block(word):
    """`word` gives the text for each place that takes one."""
    finding = Finding(id=word(), severity="low", place=word(), note=word(), message=word())
    blocks = [
        word(),
        Paragraph((word(), Span(word(), "code"), Span(word(), "strong"), Span(word(), "quote"))),
        Quote(word()),
        Code(word(), "diff"),
        Bullets([word(), Bullets([word()]), Paragraph(word())]),
        Names(word(), [word(), word()]),
        Fields([(word(), word()), (word(), Span(word(), "code"))]),
        Table([word(), word()], [[word(), Span(word(), "code")]]),
        Rewording("", word(), word()),
        Card(label=word(), place=word(), message=word(), is_heading=True, blocks=[word()]),
        finding,
    ]
    verdict = Verdict(word(), "bad", word(), [word()])
    return Document(
        "Title", [Section(word(), blocks)], verdict=verdict, subject=word(), footer=[word()]
    )


@pytest.mark.parametrize("read", READERS)
def test_every_format_shows_every_text_once(read):
    words = []

    def word():
        words.append(f"w{len(words):02}x")
        return words[-1]

    text = read(with_every_block(word))
    assert [word for word in words if text.count(word) != 1] == []


@pytest.mark.parametrize("read", READERS)
def test_control_characters_are_spelled_out(read):
    text = read(with_every_block(lambda: HOSTILE))
    assert not {"\x1b", "\u202e"} & set(text) and "\\x1b[2J[red]" in text


@pytest.mark.parametrize("parse", [from_markdown, from_html])
def test_text_never_becomes_markup(parse):
    page = parse(with_every_block(lambda: HOSTILE))
    assert not page.xpath("//img | //a | //strong[. = 'a']")
    assert (len(page.xpath("//h1")), len(page.xpath("//td"))) == (1, 2)


@pytest.mark.parametrize("read", READERS)
def test_an_empty_section_is_left_out(read):
    assert "Findings" not in read(Document("Links", [Section("Findings", [])]))


def test_only_a_page_shows_details_and_draws_scores():
    document = Document("A", [Details("More", ["background"]), Scores([("Speed", 7.5)], "Fast")])
    text, markdown, page = (read(document) for read in READERS)
    assert "background" in page and "Speed7.5" in page
    assert "background" not in text + markdown and "Fast" in text and "Fast" in markdown


def test_a_terminal_wraps_prose_and_leaves_whole_what_may_be_copied():
    path = "src/" + "deep/" * 5 + "file.py"
    blocks = [f"Some words come before {path} here", Bullets([f"run {path} " * 3])]
    lines = printed(Document("A", blocks), width=40).splitlines()
    assert lines[1:3] == ["Some words come before", path]
    assert lines[-1].count(path) == 3


def test_a_patch_in_a_terminal_report_can_be_applied(tmp_path):
    (tmp_path / "a.txt").write_bytes(b"\told\r\n")
    new = "\t" + "long " * 40 + "line\r\n"
    document = Document(
        "A", ["Text"], patch=f"--- a/a.txt\n+++ b/a.txt\n@@ -1 +1 @@\n-\told\r\n+{new}"
    )
    subprocess.run(["git", "apply"], input=printed(document).encode(), cwd=tmp_path, check=True)
    assert (tmp_path / "a.txt").read_bytes() == new.encode()


def test_findings_come_in_the_reports_order_and_need_an_id():
    second, first, nameless = (
        Finding(id=id, position=position, severity="low", message="m")
        for id, position in (("b", 1), ("a", 0), ("", 2))
    )
    document = Document("A", [Section("One", [second, nameless]), Section("Two", [first])])
    assert document.findings() == [first, second]
    assert document.showing([first]).findings() == [first]
