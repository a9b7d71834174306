import pytest

from stretto.teams.contract.documents.model import Caveat
from stretto.teams.contract.documents.pdf import read_pdf
from tests.support.pdfs import FEES, LAW, TERM, lines, pdf, prose, text, texts_of, wrapped

CLAUSES = [FEES, TERM, LAW]


@pytest.mark.parametrize("pages", [2, 3])
@pytest.mark.parametrize("y", [40, 70, 750])
@pytest.mark.parametrize(
    "running",
    [
        "Supply Agreement - Confidential",
        "Supply Agreement of 2024, page {} of 3",
        "NW-00041{}",
        "{}",
        "- {} -",
        "{}/3",
        "第 {} 页 共 3 页",
    ],
)
def test_running_lines_are_removed(running, y, pages):
    drawn = [text(running.format(n + 1), 200, y) + prose(CLAUSES[n]) for n in range(pages)]
    assert texts_of(*drawn) == CLAUSES[:pages]


def test_heads_that_alternate_are_removed():
    clauses = [*CLAUSES, "4. Notices are in writing."]
    heads = ["Northwind", "Supply Agreement"] * 2
    assert (
        texts_of(*(text(h, y=40) + prose(c) for h, c in zip(heads, clauses, strict=True)))
        == clauses
    )


def test_a_page_number_is_removed_where_a_short_page_ends():
    assert (
        texts_of(prose(FEES) + text("7", 300, 150), prose(TERM) + text("8", 300, 300))
        == CLAUSES[:2]
    )


def test_a_watermark_is_not_mixed_into_the_text():
    mark = text("DRAFT", 150, 124, size=60, matrix=".7 .7 -.7 .7")
    assert texts_of(mark + prose(FEES), mark + prose(TERM)) == [FEES, TERM]
    assert texts_of(mark + prose(FEES)) == [FEES]
    assert texts_of(text("SPECIMEN", 150, 130, size=60) + prose(FEES)) == [FEES]
    stamp = text("Fees waived", 150, 324, matrix=".7 .7 -.7 .7")
    assert texts_of(stamp + prose(FEES)) == [FEES, "Fees waived"]


@pytest.mark.parametrize(
    ("line", "y"),
    [
        ("Intentionally omitted.", 72),
        ("The Supplier shall insure the goods.", 40),
        ("The Supplier shall insure the goods.", 750),
        ("{}. Reserved.", 40),
        ("Schedule {}", 50),
        ("第{}条 保密", 72),
        ("Price: USD {}00", 720),
    ],
)
def test_a_term_that_repeats_at_the_edge_stays(line, y):
    pages = [text(line.format(n + 1), y=y) + prose(clause) for n, clause in enumerate(CLAUSES)]
    assert set(texts_of(*pages)) == {*CLAUSES, *(line.format(n) for n in (1, 2, 3))}


def test_pages_that_are_alike_and_have_narrow_margins_lose_nothing():
    page = lines(wrapped(*CLAUSES), y=30)
    assert texts_of(page, page, page) == CLAUSES * 3


def test_an_amount_that_ends_a_page_stays():
    assert texts_of(prose(FEES) + text("500", y=700), prose(TERM)) == [FEES, "500", TERM]


def test_a_title_on_every_page_stays_once():
    title = text("Supply Agreement", y=60, size=20)
    assert texts_of(title + prose(FEES), title + prose(TERM)) == ["Supply Agreement", FEES, TERM]


def test_removed_words_are_a_caveat_once_and_page_numbers_are_none():
    footer = "Our standard terms apply"
    pages = [
        text(footer, 200, 40) + text(f"- {n + 1} -", 200, 750) + prose(CLAUSES[n]) for n in range(3)
    ]
    assert read_pdf(pdf(*pages), "a.pdf").caveats == (Caveat("margin", footer),)


@pytest.mark.parametrize("y", [30, 760])
@pytest.mark.parametrize(
    ("words", "size"),
    [
        ("Supply Agreement, Page 1 of 1", 10),
        ("DocuSign Envelope ID: 4F1C-77A0-91BB", 10),
        ("ACME-000412", 10),
        ("https://example.com/terms 1/1", 10),
        ("Confidential. Do not copy.", 10),
        ("Northwind Ltd, 4 Mill Lane, Leeds", 7),
    ],
)
def test_a_legend_that_does_not_repeat_is_a_caveat(words, size, y):
    source = read_pdf(pdf(text(words, y=y, size=size) + prose(FEES, TERM)), "a.pdf")
    assert [block.text for block in source.blocks] == [FEES, TERM]
    assert source.caveats == (Caveat("margin", words),)


@pytest.mark.parametrize(
    "term", ["All data is confidential.", "The terms at https://example.com apply.", "Name: A. Roe"]
)
def test_a_lone_term_in_the_margin_stays(term):
    assert texts_of(prose(FEES) + text(term, y=760)) == [FEES, term]


@pytest.mark.parametrize("step", [1, 2])
def test_line_numbers_are_removed(step):
    rows = wrapped(*CLAUSES, width=40)
    numbers = (text(f"{n:2}".strip(), 40, 88 + 12 * n) for n in range(step, len(rows), step))
    assert texts_of(lines(rows) + "".join(numbers)) == CLAUSES


def test_bare_numbers_of_clauses_are_not_line_numbers():
    page = "".join(
        text(clause[0], 40, 100 + 60 * at) + lines(wrapped(clause[3:]), y=100 + 60 * at)
        for at, clause in enumerate(CLAUSES)
    )
    assert texts_of(page) == [clause.replace(".", "", 1) for clause in CLAUSES]
