"""What a page shows that is not text, and whether words may be hidden in it."""

import ctypes
import zlib
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import pypdfium2 as pdfium
import pypdfium2.raw as raw

from stretto.documents.outline import Unread
from stretto.documents.pdf.layout import Page
from stretto.documents.pdf.objects import drawn_on, scale_of

_STAMP = 200
"""More characters than this, inside the margins, are a page's own text."""
_LETTER_SEGMENTS = 15
"""About how many strokes make the outline of a letter."""


@dataclass(frozen=True)
class Image:
    checksum: int
    share: float
    """Of the page's area."""


@dataclass(frozen=True)
class Artwork:
    images: tuple[Image, ...]
    outlined_letters: int
    has_ocr: bool
    """Whether it has the invisible text that OCR lays over a scan."""


def artwork_of(page: pdfium.PdfPage) -> Artwork:
    area = page.get_width() * page.get_height()
    images, segments, has_ocr = [], 0, False
    for drawn, kind, holder in drawn_on(page):
        if kind == raw.FPDF_PAGEOBJ_IMAGE:
            images.append(Image(_checksum(drawn), scale_of(drawn, holder) / area))
        elif kind == raw.FPDF_PAGEOBJ_PATH:
            # Rules and cell borders have five segments at most.
            segments += count if (count := raw.FPDFPath_CountSegments(drawn)) > 5 else 0
        elif kind == raw.FPDF_PAGEOBJ_TEXT and not has_ocr:
            has_ocr = raw.FPDFTextObj_GetTextRenderMode(drawn) == raw.FPDF_TEXTRENDERMODE_INVISIBLE
    return Artwork(tuple(images), segments // _LETTER_SEGMENTS, has_ocr)


def pictured(pages: Sequence[Page], artworks: Sequence[Artwork]) -> Iterator[Unread]:
    """The scans and large pictures. `pages` have lost their running heads already."""
    characters = [sum(len(line.text) for line in page.inside_margins().lines) for page in pages]
    stationery = _stationery(artworks, characters)
    for page, artwork, count in zip(pages, artworks, characters, strict=True):
        if artwork.has_ocr and count > 20:
            continue
        share = sum(image.share for image in artwork.images if image.checksum not in stationery)
        is_scan = share > (0.5 if count else 0.03) or artwork.outlined_letters > 20 + 3 * count
        if is_scan and count <= _STAMP:
            yield Unread("scanned", page.number)
        # Some scanners put their OCR under the image, in place of making it invisible.
        elif (
            share > 0.15 and not (share > 0.8 and count > 4 * _STAMP)
        ) or artwork.outlined_letters > 1000:
            yield Unread("picture", page.number)


def _stationery(artworks: Sequence[Artwork], characters: Sequence[int]) -> set[int]:
    """Logos and letterheads: the images that repeat, and that share a page with its own text."""
    pages, beside_text = Counter[int](), set[int]()
    for artwork, count in zip(artworks, characters, strict=True):
        pages.update(checksums := {image.checksum for image in artwork.images})
        if count > _STAMP and not artwork.has_ocr:
            beside_text |= checksums
    return {checksum for checksum in beside_text if pages[checksum] > 1}


def _checksum(image: Any) -> int:
    data = ctypes.create_string_buffer(raw.FPDFImageObj_GetImageDataRaw(image, None, 0))
    raw.FPDFImageObj_GetImageDataRaw(image, data, len(data))
    return zlib.crc32(data)
