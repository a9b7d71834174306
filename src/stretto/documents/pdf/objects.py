"""The objects that a page draws: runs of text, paths and images."""

import ctypes
from collections.abc import Iterator
from typing import Any

import pypdfium2 as pdfium
import pypdfium2.raw as raw

_MAX_DEPTH = 15
_NO_WIDTH = 0.01
"""PDFium leaves a narrower run out of a page's text."""


def drawn_on(page: pdfium.PdfPage) -> Iterator[tuple[Any, int, pdfium.PdfMatrix]]:
    """Each object, its kind, and the matrix by which the forms that hold it put it on the page."""
    return _drawn(page.raw, raw.FPDFPage_CountObjects, raw.FPDFPage_GetObject, pdfium.PdfMatrix())


def matrix_of(drawn: Any, holder: pdfium.PdfMatrix) -> pdfium.PdfMatrix:
    matrix = raw.FS_MATRIX()
    raw.FPDFPageObj_GetMatrix(drawn, matrix)
    return pdfium.PdfMatrix.from_raw(matrix).multiply(holder)


def scale_of(drawn: Any, holder: pdfium.PdfMatrix) -> float:
    """How much its area is magnified. An image is a unit square, so for one this is its area."""
    matrix = matrix_of(drawn, holder)
    return float(abs(matrix.a * matrix.d - matrix.b * matrix.c))


def widen_lone_characters(page: pdfium.PdfPage) -> None:
    """A character drawn alone has no width if neither the file nor this machine has its font.

    PDFium would drop it, and it may be a 不. A stroke around it gives it a width.
    """
    for drawn, kind, _ in drawn_on(page):
        if kind == raw.FPDF_PAGEOBJ_TEXT and _lacks_its_glyph(drawn):
            raw.FPDFTextObj_SetTextRenderMode(drawn, raw.FPDF_TEXTRENDERMODE_STROKE)
            raw.FPDFPageObj_SetStrokeWidth(drawn, 2 * _NO_WIDTH)
            raw.FPDFPageObj_Transform(drawn, 1, 0, 0, 1, 0, 0)  # This has it measured again.


def _lacks_its_glyph(text: Any) -> bool:
    left, bottom, right, top, size = (ctypes.c_float() for _ in range(5))
    raw.FPDFPageObj_GetBounds(text, left, bottom, right, top)
    if right.value - left.value >= _NO_WIDTH:
        return False
    raw.FPDFTextObj_GetFontSize(text, size)
    return size.value != 0 and not raw.FPDFFont_GetIsEmbedded(raw.FPDFTextObj_GetFont(text))


def _drawn(
    holder: Any, count: Any, get: Any, outer: pdfium.PdfMatrix, depth: int = 0
) -> Iterator[tuple[Any, int, pdfium.PdfMatrix]]:
    for index in range(count(holder)):
        drawn = get(holder, index)
        if (kind := raw.FPDFPageObj_GetType(drawn)) != raw.FPDF_PAGEOBJ_FORM:
            yield drawn, kind, outer
        elif depth < _MAX_DEPTH:
            inside = raw.FPDFFormObj_CountObjects, raw.FPDFFormObj_GetObject
            yield from _drawn(drawn, *inside, matrix_of(drawn, outer), depth + 1)
