"""Lines that may strike text out. A PDF has no such style: the line is drawn over the text."""

import ctypes
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, Self

import pypdfium2 as pdfium
import pypdfium2.raw as raw

from stretto.documents.pdf.objects import drawn_on, matrix_of, scale_of

Point = tuple[float, float]

_THICKEST = 3
"""In points. A thicker bar is a highlight or a redaction."""
_PALEST = 240


@dataclass(frozen=True)
class Stroke:
    """The box of a line, in whatever coordinates its corners were given."""

    left: float
    low: float
    right: float
    high: float
    is_declared: bool = False
    """Whether it is a strike-out annotation, whose box is that of the text."""

    @classmethod
    def around(cls, points: list[Point], *, is_declared: bool = False) -> Self:
        xs, ys = zip(*points, strict=True)
        return cls(min(xs), min(ys), max(xs), max(ys), is_declared)

    @property
    def middle(self) -> float:
        return (self.low + self.high) / 2

    @property
    def is_level(self) -> bool:
        height = self.high - self.low
        return self.is_declared or height <= min(_THICKEST, (self.right - self.left) / 2)


def strokes_on(page: pdfium.PdfPage) -> Iterator[Stroke]:
    """Each visible straight line and thin bar, in the page's own coordinates."""
    for drawn, kind, holder in drawn_on(page):
        if kind == raw.FPDF_PAGEOBJ_PATH and _is_thin_ink(drawn, holder):
            for points in _subpaths(drawn, holder):
                stroke = Stroke.around(points)
                if min(stroke.right - stroke.left, stroke.high - stroke.low) <= _THICKEST:
                    yield stroke


def _is_thin_ink(path: Any, holder: pdfium.PdfMatrix) -> bool:
    is_filled, is_stroked, width = ctypes.c_int(), ctypes.c_int(), ctypes.c_float()
    raw.FPDFPath_GetDrawMode(path, is_filled, is_stroked)
    if not is_stroked.value:
        return bool(is_filled.value) and _is_visible(path, raw.FPDFPageObj_GetFillColor)
    raw.FPDFPageObj_GetStrokeWidth(path, width)
    is_thin = width.value**2 * scale_of(path, holder) <= _THICKEST**2
    return is_thin and _is_visible(path, raw.FPDFPageObj_GetStrokeColor)


def _is_visible(path: Any, get_colour: Any) -> bool:
    """A line that nobody sees must not take a term out of the review."""
    red, green, blue, alpha = (ctypes.c_uint() for _ in range(4))
    get_colour(path, red, green, blue, alpha)
    return 255 - (255 - min(red.value, green.value, blue.value)) * alpha.value / 255 < _PALEST


def _subpaths(path: Any, holder: pdfium.PdfMatrix) -> list[list[Point]]:
    """None if it has a curve, as the outline of a letter does."""
    matrix, x, y = matrix_of(path, holder), ctypes.c_float(), ctypes.c_float()
    subpaths: list[list[Point]] = []
    for index in range(raw.FPDFPath_CountSegments(path)):
        segment = raw.FPDFPath_GetPathSegment(path, index)
        if (kind := raw.FPDFPathSegment_GetType(segment)) == raw.FPDF_SEGMENT_BEZIERTO:
            return []
        if kind == raw.FPDF_SEGMENT_MOVETO or not subpaths:
            subpaths.append([])
        raw.FPDFPathSegment_GetPoint(segment, x, y)
        subpaths[-1].append(matrix.on_point(x.value, y.value))
    return subpaths
