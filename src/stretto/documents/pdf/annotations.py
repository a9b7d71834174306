"""What readers have laid over a page: filled fields, notes and strike-outs."""

import ctypes
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

import pypdfium2 as pdfium
import pypdfium2.raw as raw

from stretto.documents.pdf.strikes import Stroke

_FILLED_IN = (raw.FPDF_ANNOT_WIDGET, raw.FPDF_ANNOT_FREETEXT)
# A pop-up repeats its parent's note, and a link's is a description for screen readers.
_WITHOUT_A_NOTE = (*_FILLED_IN, raw.FPDF_ANNOT_POPUP, raw.FPDF_ANNOT_LINK)
_UNSEEN = raw.FPDF_ANNOT_FLAG_HIDDEN | raw.FPDF_ANNOT_FLAG_NOVIEW


@dataclass
class Annotations:
    is_filled_in: bool = False
    notes: list[str] = field(default_factory=list)
    strikes: list[Stroke] = field(default_factory=list)


def annotations_of(page: pdfium.PdfPage) -> Annotations:
    found = Annotations()
    for index in range(raw.FPDFPage_GetAnnotCount(page)):
        annotation = raw.FPDFPage_GetAnnot(page, index)
        kind = raw.FPDFAnnot_GetSubtype(annotation)
        found.is_filled_in |= kind in _FILLED_IN
        if kind not in _WITHOUT_A_NOTE:
            found.notes.append(_note(annotation))
        if kind == raw.FPDF_ANNOT_STRIKEOUT and not raw.FPDFAnnot_GetFlags(annotation) & _UNSEEN:
            found.strikes += _marked(annotation)
        raw.FPDFPage_CloseAnnot(annotation)
    return found


def _note(annotation: Any) -> str:
    size = raw.FPDFAnnot_GetStringValue(annotation, b"Contents", None, 0)
    text = (raw.FPDF_WCHAR * (size // ctypes.sizeof(raw.FPDF_WCHAR)))()
    raw.FPDFAnnot_GetStringValue(annotation, b"Contents", text, size)
    return bytes(text).decode("utf_16_le", "replace").rstrip("\0")


def _marked(annotation: Any) -> Iterator[Stroke]:
    quad = raw.FS_QUADPOINTSF()
    for index in range(raw.FPDFAnnot_CountAttachmentPoints(annotation)):
        raw.FPDFAnnot_GetAttachmentPoints(annotation, index, quad)
        corners = [(quad.x1, quad.y1), (quad.x2, quad.y2), (quad.x3, quad.y3), (quad.x4, quad.y4)]
        yield Stroke.around(corners, is_declared=True)
