"""The real engine, on pictures that are small so that it is quick."""

import io
import socket

import pypdfium2 as pdfium
import pytest
from PIL import Image

from stretto import UsageError
from stretto.teams.contract.documents.model import Unread
from stretto.teams.contract.documents.pdf import ocr
from stretto.teams.contract.documents.reading import document_from_bytes
from tests.support.pdfs import HEIGHT, LAW, image, lines, pdf, prose

ROWS = ["1. Fees. The Customer pays all of the", "fees in 30 days.", "", "2. Term. It is one year."]
READ = [
    ("1", "Fees. The Customer pays all of the fees in 30 days."),
    ("2", "Term. It is one year."),
]


@pytest.fixture(autouse=True)
def small_and_offline(monkeypatch):
    monkeypatch.setattr(ocr, "PIXELS", 736)
    monkeypatch.setattr(socket.socket, "connect", lambda *_: pytest.fail("OCR used the network"))


def scan(page):
    drawn = pdfium.PdfDocument(pdf(page))[0].render(3, grayscale=True).to_pil()
    return drawn.crop((150, 150, 950, 750)).rotate(2, Image.Resampling.BICUBIC, fillcolor=255)


def saved(picture, format, **options):
    picture.save(file := io.BytesIO(), format, **options)
    return file.getvalue()


def test_a_skewed_scan_is_read_among_text_and_marked():
    both = pdfium.PdfDocument(saved(scan(lines(ROWS)), "PDF"))
    both.import_pages(pdfium.PdfDocument(pdf(prose(LAW), image())))
    both.save(file := io.BytesIO())
    document = document_from_bytes(file.getvalue(), "deal.pdf")
    assert [(c.number, c.text) for c in document.clauses] == [*READ, ("3", LAW[3:])]
    assert [clause.recognised for clause in document.clauses] == [True, True, False]
    assert document.unread == (Unread("scanned", 3),)


def test_an_image_that_is_upside_down_is_read():
    document = document_from_bytes(saved(scan(lines(ROWS)).rotate(180), "JPEG"), "deal.jpg")
    assert [(c.number, c.text) for c in document.clauses] == READ
    assert document.format == "image" and document.recognised and not document.unread


def test_a_line_through_scanned_words_leaves_the_page_unread():
    struck = lines(ROWS) + f"0.8 w 126 {HEIGHT - 97.5} m 230 {HEIGHT - 97.5} l S"
    assert document_from_bytes(saved(scan(struck), "PNG"), "a.png").unread == (
        Unread("garbled", 1),
    )


DOT = Image.new("1", (1, 1))


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        (lambda: saved(Image.linear_gradient("L"), "PNG")[:200], "damaged image"),
        (lambda: saved(DOT, "PNG"), "no text that can be read"),
        (lambda: saved(Image.new("1", (13_000, 13_000)), "TIFF", compression="group4"), "150 mega"),
        (lambda: saved(DOT, "TIFF", save_all=True, append_images=[DOT] * 300), "300 scanned pages"),
        (lambda: pdf(*[image()] * 301), "300 scanned pages"),
    ],
)
def test_a_scan_that_cannot_be_read_is_refused_with_the_cause(data, cause):
    with pytest.raises(UsageError, match=f"^deal .*{cause}"):
        document_from_bytes(data(), "deal")
