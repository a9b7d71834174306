"""Text, Markdown and PDF to clauses. No word of the file may be lost, and none made up."""

import re
import textwrap
from collections import Counter

import pytest
from hypothesis import given
from hypothesis import strategies as st

from stretto.core import canonical
from stretto.documents.text import decode
from stretto.teams.contract.documents.clauses import clauses_of
from stretto.teams.contract.documents.lines import marker_at, marker_of_label
from stretto.teams.contract.documents.markdown import read_markdown
from stretto.teams.contract.documents.model import Block
from stretto.teams.contract.documents.pdf import read_pdf
from stretto.teams.contract.documents.reading import document_from_bytes, document_from_text
from stretto.teams.contract.documents.word.numbering import numeral
from stretto.teams.contract.references import References
from stretto.teams.contract.search import locate_quote
from tests.fuzz.inputs import AWKWARD, costly, damaged, refusal_names, strung
from tests.support import pdfs

pytestmark = pytest.mark.usefixtures("without_ocr")

MARKERS = (
    *("1. ", "2. ", "1.1 ", "1.2.3 ", "1.0 ", "3 ", "(a) ", "(b) ", "(i) ", "(ii) ", "A. ", "0) "),
    *("Article IV ", "Section 2.1 ", "Exhibit A ", "EXHIBIT B-1 ", "§ 3 ", "Part one ", "Part İ "),
    *(
        "第一章 ",
        "第二条 ",
        "第３款",
        "一、",
        "（一）",
        "①",
        "⒈",
        "附件",
        "附件二 ",
        "１．２ ",
        "(ａ) ",
        "(ı) ",
        "(K) ",
    ),
)
PROSE = (
    *("Fees", "The Customer shall pay. ", "as follows: ", "see ", "; and ", "甲方应当付款。", "☐ "),
    *("Table of Contents", " ... 3", "IN WITNESS WHEREOF ", "By: __", "\n", "\n", "\n\n"),
)
MARKDOWN = (
    *(
        "# ",
        "## ",
        "- ",
        "> ",
        "1. ",
        "1. ",
        "7) ",
        "**",
        "`a`",
        "```\n",
        "| ",
        "|\n|-|-|\n|",
        "    ",
    ),
    *(
        "[^1]: ",
        "~~a~~",
        "```text ",
        "</ ",
        "<!x ",
        "<b>",
        "<div>",
        "</div>",
        "<td>",
        "<!--",
        "-->",
        "<![",
        "<?",
        "&#0;",
        "\\\n",
    ),
    *("\n", "\n", "\n\n", " "),
)
# No reader has a reason to treat these as numbers, footers or markup.
TAG = re.compile(r"Zq\d+z")


def tagged(pieces, most=25):
    """Text in which each tag stands once."""

    def numbered(text):
        first, *rest = text.split("\ue000")
        return first + "".join(f"Zq{number}z{part}" for number, part in enumerate(rest))

    return strung(*pieces, *["\ue000 "] * (len(pieces) // 3), most=most).map(numbered)


def check_outline(clauses, blocks):
    for place, clause in enumerate(clauses, 1):
        assert clause.id == place and (clause.parent or 0) < place
        assert clause.text.startswith(clause.heading)
        for line in clause.text.split("\n"):
            assert any(line in blocks[at].text for at in clause.blocks)


BLOCKS = st.builds(
    Block,
    strung(*MARKERS, *PROSE[:-3], most=5).map(str.strip).filter(bool),
    st.sampled_from(["paragraph"] * 4 + ["heading", "row", "footnote", "text box"]),
    st.just("") | st.sampled_from([*MARKERS, "•", "1st"]),
    st.none() | st.integers(0, 8),
)


@given(st.lists(BLOCKS, max_size=10))
def test_clauses_hold_all_of_the_blocks_but_their_numbers(blocks):
    clauses = clauses_of(blocks)
    check_outline(clauses, blocks)
    before, after = ("\n".join(each.text for each in side) for side in (blocks, clauses))
    for words in ("Fees", "shall pay", "follows", "付款", "☐", "WITNESS"):
        assert after.count(words) == before.count(words)


@given(strung(*MARKERS, *AWKWARD, most=4), st.none() | st.integers(0, 8))
def test_a_marker_ends_within_its_text(text, level):
    marker = marker_at(text)
    assert marker is None or (0 < marker.end <= len(text) and marker.parses)
    assert marker_of_label(text, level).parses


@pytest.mark.parametrize(
    ("style", "pattern", "largest"),
    [
        *((f"{case}Roman", "({})", 89) for case in ("lower", "upper")),
        ("lowerLetter", "({})", 52),
        ("decimalFullWidth", "{}.", 999),
        ("decimalEnclosedCircle", "{}", 20),
        ("cardinalText", "Article {}", 20),
        *(
            (style, "第{}条", 2000)
            for style in """
            chineseCounting chineseCountingThousand taiwaneseCountingThousand japaneseCounting
            ideographDigital
            """.split()
        ),
    ],
)
def test_each_number_that_word_writes_is_read_as_that_number(style, pattern, largest):
    for number in range(1, largest + 1):
        marker = marker_of_label(pattern.format(numeral(number, style)), 0)
        assert (number,) in [parse.path for parse in marker.parses]


@given(tagged([*MARKERS, *PROSE, *AWKWARD[:-1], "Page 2\n", "-\n"]), st.sampled_from([35, 9999]))
def test_text_keeps_its_words_in_order(text, width):
    text = "\n".join(
        textwrap.fill(line, width, break_long_words=False) for line in text.split("\n")
    )
    with refusal_names("a.txt holds no text"):
        document = document_from_text(text, "a.txt")
        assert TAG.findall(" ".join(c.text for c in document.clauses)) == TAG.findall(text)
        references = References(document)
        for clause in document.clauses:
            assert document.pages is None or 1 <= clause.page <= clause.last_page <= document.pages
            assert all(id != clause.id for id, _ in references.of(clause, clause.text))


@given(tagged(MARKDOWN))
def test_markdown_keeps_its_words_or_says_which_it_set_aside(text):
    source = read_markdown(text)
    shown = TAG.findall(" ".join(block.text for block in source.blocks))
    assert shown == sorted(set(shown), key=text.index)
    set_aside = TAG.findall(" ".join(caveat.text for caveat in source.caveats))
    assert {*shown, *set_aside} == set(TAG.findall(text))


@given(
    strung("The fee is due. ", "价款应当支付。", "é", "😀", "\r\n", most=8),
    st.sampled_from(["utf-8", "utf-8-sig", "utf-16", "gb18030"]),
)
def test_text_is_read_back_in_the_encoding_that_is_named(text, encoding):
    assert decode(text.encode(encoding), encoding) == decode(text.encode()) == text


@given(
    st.sampled_from([b"", b"%PDF-1.7\n", b"PK\3\4", b"\xff\xfe", b"\xef\xbb\xbf", b"<?xml"]),
    st.binary(max_size=40),
    st.sampled_from(["deal.txt", "deal.md", "deal.pdf", "deal.docx"]),
    st.sampled_from([None, "utf-16", "gbk", "utf-7", "unicode_escape"]),
)
def test_any_bytes_are_refused_or_give_a_document_that_can_be_stored(start, rest, name, encoding):
    with refusal_names(name):
        canonical(document_from_bytes(start + rest, name, encoding))


@given(strung(*AWKWARD[:-1], "Fee", "“", "Σ", most=8), st.data())
def test_a_quote_is_found_and_cut_from_the_text(text, data):
    start = data.draw(st.integers(0, len(text)))
    quote = text[start : data.draw(st.integers(start, len(text)))]
    found = locate_quote(quote, text)
    assert (found is None) == (not quote.strip())
    assert not found or (
        found in text and len("".join(found.split())) == len("".join(quote.split()))
    )


@st.composite
def pages(draw):
    """Lines anywhere, in any order, most of them where a typesetter would put one."""
    tags = iter(range(1000))
    words = st.sampled_from(["", "1. ", "(a) ", "• ", "2 ", "the Customer shall pay " * 2, "Pay "])
    ends = st.sampled_from(["", ".", " the", " non-", ":", " ____"])
    line = st.tuples(
        words,
        ends,
        st.sampled_from([72, 72, 90, 200, 320]),
        st.integers(2, 64).map(lambda row: 12 * row) | st.integers(9, 14).map(lambda row: 12 * row),
        st.sampled_from([10, 10, 7, 16]),
    )
    drawn = st.lists(line, min_size=1, max_size=10, unique_by=lambda line: line[2:4])
    return [
        "".join(
            pdfs.text(f"Zq{next(tags)}z{end}", x, y, size=size)
            if size > 10 or x > 200
            else pdfs.text(f"{start}Zq{next(tags)}z{end}", x, y, size=size)
            for start, end, x, y, size in page
        )
        for page in draw(st.lists(drawn, min_size=1, max_size=3))
    ]


def tags_in(page):
    lines = (bytes.fromhex(line).decode("cp1252") for line in re.findall(r"<(\w+)> Tj", page))
    return TAG.findall(" ".join(lines))


@costly
@given(pages(), st.sampled_from([0, 90, 180, 270]))
def test_each_word_of_a_pdf_is_read_once_on_its_page_or_set_aside(pages, turn):
    source = read_pdf(pdfs.pdf(*pages, turn=turn), "deal.pdf")
    drawn = {tag: number for number, page in enumerate(pages, 1) for tag in tags_in(page)}
    read = Counter()
    for block in source.blocks:
        for tag in TAG.finditer(block.text):
            read[tag[0]] += 1
            assert block.page + sum(at <= tag.start() for at in block.turns) == drawn[tag[0]]
    assert set(read.values()) <= {1}
    # A running head is told of once, whatever its numbers.
    assert read.keys() == drawn.keys() or source.caveats


PDF = pdfs.pdf(
    pdfs.prose(pdfs.FEES) + pdfs.image(0, 0, 50, 50), fields=[pdfs.field("Acme", 72, 300)]
)
OPERATORS = (
    "0",
    "1e9",
    "-612",
    "0.0001",
    "2147483647",
    " 0 0 0 0 0 0 cm ",
    "/Chinese",
    "/Unmapped",
)


@given(damaged(st.just(PDF.decode("latin-1")), OPERATORS))
def test_a_damaged_pdf_is_refused_or_read(text):
    with refusal_names("deal.pdf"):
        document = document_from_bytes(text.encode("latin-1", "replace"), "deal.pdf")
        canonical(document)
        assert all(1 <= clause.page <= document.pages for clause in document.clauses)
