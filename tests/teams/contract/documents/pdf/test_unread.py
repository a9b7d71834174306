import pytest

from stretto import UsageError
from stretto.teams.contract.documents.model import Unread
from stretto.teams.contract.documents.pdf import read_pdf
from tests.support.pdfs import (
    FEES,
    LAW,
    TERM,
    image,
    lines,
    outlines,
    pdf,
    prose,
    text,
    texts_of,
    wrapped,
)

pytestmark = pytest.mark.usefixtures("without_ocr")

TEXT = prose(FEES, TERM)
STAMPED = image() + text("Envelope ID: 4F1C-77A0-91BB", y=20) + text("Page 2", 300, 770)
SHIFTED = prose(
    *("".join(chr(ord(c) + 3) if "a" <= c < "x" else c for c in p) for p in (FEES, TERM))
)
UNMAPPED = lines(["".join(chr(0x3B0 + 7 * n) for n in range(40))] * 3, font="Unmapped")


def unread_in(*pages, **options):
    return read_pdf(pdf(*pages, **options), "deal.pdf").unread


@pytest.mark.parametrize(
    "scan",
    [
        image(),
        STAMPED,
        image() + text("Signed electronically by the Customer on 3 May 2024", y=600),
        "".join(image(y=y, height=99, shade=y // 99) for y in range(0, 792, 99)),
        image(72, 400, 400, 200),
        outlines(60),
    ],
    ids=["plain", "stamped", "signed", "in strips", "part of a page", "outlines"],
)
def test_a_scan_is_listed_among_text_and_refused_alone(scan):
    assert unread_in(TEXT, scan, prose(LAW)) == (Unread("scanned", 2),)
    with pytest.raises(UsageError, match=r"deal\.pdf is scanned.*stretto\[ocr\]"):
        unread_in(scan, "", scan)


def test_no_paragraph_is_joined_across_a_scan():
    first, *rest = wrapped(LAW)
    assert texts_of(TEXT + text(first, y=700), STAMPED, lines(rest))[2] == first


@pytest.mark.parametrize(
    "page", ["", text("2", 300, 750), "72 72 468 648 re S", image(9, 9, 60, 30)]
)
def test_a_blank_page_is_not_unread(page):
    assert unread_in(TEXT, page) == ()


def test_a_letterhead_is_not_a_scan():
    assert unread_in(image() + TEXT, image() + text("Signed for the Customer")) == ()


def test_a_large_picture_among_text_is_listed():
    assert unread_in(TEXT + image(72, 100, 468, 300)) == (Unread("picture", 1),)


def test_a_scan_with_ocr_reads():
    pages = image() + prose(FEES, TERM, invisible=True), image(shade=2) + prose(LAW, invisible=True)
    assert texts_of(*pages) == [FEES, TERM, LAW]
    source = read_pdf(pdf(*pages), "deal.pdf")
    assert source.unread == () and all(block.recognised for block in source.blocks)


@pytest.mark.parametrize(
    "page", [SHIFTED, UNMAPPED, prose("!#$ %&' (#) " * 30)], ids=["shifted", "unmapped", "signs"]
)
def test_garbage_is_listed_and_not_passed_on(page):
    assert unread_in(TEXT, page) == (Unread("garbled", 2),)
    assert texts_of(TEXT, page) == [FEES, TERM]
    with pytest.raises(UsageError, match=r"deal\.pdf has garbled text.*\[ocr\]"):
        unread_in(page)


def test_prices_and_blanks_are_not_garbage():
    rows = [f"SKU-{n:04} ........ USD {n},000.00 (10%) ________" for n in range(30)]
    assert unread_in(lines(rows)) == ()


@pytest.mark.parametrize("mark", ["[***]", "[ * ]", "[•]", "$[*]%", "(***)", "###", "$ - %", "[ ]"])
def test_a_page_of_redactions_is_read(mark):
    rows = ["The Buyer orders these.", "", *(f"Part {n}" + f"  {mark}" * 8 for n in range(30))]
    assert unread_in(TEXT, lines(rows)) == ()
    assert rows[0] in texts_of(TEXT, lines(rows))


def test_an_attached_file_is_listed():
    attached = "/Names<</EmbeddedFiles<</Names[(a.pdf)<</Type/Filespec/F(a.pdf)>>]>>>>"
    assert unread_in(TEXT, catalog=attached) == (Unread("embedded"),)


def test_a_password_is_refused_but_a_restriction_is_not():
    assert texts_of(TEXT, password="") == [FEES, TERM]
    with pytest.raises(UsageError, match=r"deal\.pdf is encrypted.*password"):
        unread_in(TEXT, password="secret")


def test_an_xfa_form_is_refused():
    with pytest.raises(UsageError, match="XFA form"):
        unread_in(text("Please wait..."), catalog="/NeedsRendering true/AcroForm<</XFA[]>>")


def test_too_many_pages_are_refused():
    with pytest.raises(UsageError, match="over the limit of 3,000 pages"):
        unread_in(*[""] * 3001)
