"""Opening a PDF, and taking from each page what PDFium can tell."""

import threading
from contextlib import closing
from dataclasses import dataclass

import pypdfium2 as pdfium
import pypdfium2.raw as raw

from stretto.core import UsageError
from stretto.documents import limits
from stretto.documents.pdf.annotations import Annotations, annotations_of
from stretto.documents.pdf.glyphs import page_of
from stretto.documents.pdf.layout import Page
from stretto.documents.pdf.objects import widen_lone_characters
from stretto.documents.pdf.pictures import Artwork, artwork_of
from stretto.documents.pdf.strikes import strokes_on

# PDFium is not safe in two threads, even on two documents.
_PDFIUM = threading.Lock()
_LOCKED = (raw.FPDF_ERR_PASSWORD, raw.FPDF_ERR_SECURITY)


@dataclass(frozen=True)
class Contents:
    pages: list[Page]
    artworks: list[Artwork]
    attachments: int
    notes: list[str]


def contents_of(data: bytes, name: str) -> Contents:
    try:
        with _PDFIUM, pdfium.PdfDocument(data) as pdf:
            return _contents(pdf, name)
    except pdfium.PdfiumError as error:
        if error.err_code in _LOCKED:
            raise UsageError(
                f"{name} is encrypted. Open it with its password, and save a copy that has none."
            ) from None
        raise UsageError(f"{name} is a damaged PDF, or is cut short. Get the file again.") from None


def _contents(pdf: pdfium.PdfDocument, name: str) -> Contents:
    limits.require_within(len(pdf), limits.MAX_PAGES, "pages", name)
    if pdf.get_formtype() == raw.FORMTYPE_XFA_FULL:
        raise UsageError(
            f"{name} is an XFA form, whose pages hold only a notice. "
            "Open it in Adobe Reader, and print it to a new PDF."
        )
    if pdf.get_formtype() == raw.FORMTYPE_ACRO_FORM:
        pdf.init_forms()
    pages, artworks, notes, characters = [], [], [], 0
    for index in range(len(pdf)):
        page, annotations = _with_fields_drawn(pdf, index)
        notes += annotations.notes
        with closing(page):
            artworks.append(artwork_of(page))
            widen_lone_characters(page)  # Not sooner: it makes the invisible text of OCR visible.
            pages.append(page_of(page, index + 1, [*strokes_on(page), *annotations.strikes]))
        characters += sum(len(line.text) for line in pages[-1].lines)
        limits.require_within(characters, limits.MAX_CHARACTERS, "characters", name)
    return Contents(pages, artworks, pdf.count_attachments(), notes)


def _with_fields_drawn(pdf: pdfium.PdfDocument, index: int) -> tuple[pdfium.PdfPage, Annotations]:
    """What is typed into a form lies over the page, and is not its text until it is flattened."""
    page = pdf[index]
    if not (annotations := annotations_of(page)).is_filled_in:
        return page, annotations
    with closing(page):
        raw.FPDFPage_Flatten(page, raw.FLAT_NORMALDISPLAY)
    return pdf[index], annotations
