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
    assert texts_of(mark + prose(FEES)) == [FEES, "DRAFT"]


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
