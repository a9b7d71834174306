"""Reads the picture of a page as lines with their places. Only this module needs the ocr extra."""

import io
import math
import os
import threading
import warnings
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cache
from importlib.resources import files
from statistics import fmean, median
from typing import Any

# ONNX Runtime reports its use to its maker, unless this is set before it is loaded.
os.environ["ORT_DISABLE_TELEMETRY"] = "1"

import cv2
import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageOps
from rapidocr import RapidOCR

from stretto import UsageError
from stretto.teams.contract.documents.model import (
    MAX_MEGAPIXELS,
    MAX_SCANNED_PAGES,
    Unread,
    require_within,
)
from stretto.teams.contract.documents.pdf.layout import CHINESE, Page, PdfLine, Span

PIXELS = 2000
"""Along a page's longer side, whatever its size: about 180 to the inch."""
_SHORTEST_SIDE = 736
"""The detector would magnify a narrower picture, without limit."""
_POINTS = 792 / PIXELS
_FORMATS = ("PNG", "JPEG", "TIFF", "BMP", "GIF", "WEBP")

_UPRIGHT = 0.85
"""The mean confidence under which a page may be upside down."""
_LEGIBLE = 0.7
_MISSED_LETTERS = 60
"""More marks of a letter's size than this, outside all lines, are more than a seal or a logo."""

_WIDE = str.maketrans("()", "（）")
_ENGINE = threading.Lock()

Pixels = NDArray[Any]


@dataclass(frozen=True)
class _Box:
    """A piece of a line, as the engine found it."""

    text: str
    confidence: float
    corners: Pixels
    """Clockwise from the top left."""

    @property
    def width(self) -> float:
        return math.dist(self.corners[0], self.corners[1])

    @property
    def height(self) -> float:
        return math.dist(self.corners[0], self.corners[3])

    @property
    def middle(self) -> float:
        return float(self.corners[:, 1].mean())


def pictures_in(data: bytes, name: str) -> Iterator[Pixels]:
    """The pages of an image file, in shades of grey. A TIFF may have many."""
    try:
        with warnings.catch_warnings(action="ignore"):
            file = Image.open(io.BytesIO(data), formats=_FORMATS)
        # The other frames of a photograph are its previews.
        pages = getattr(file, "n_frames", 1) if file.format == "TIFF" else 1
        require_within(pages, MAX_SCANNED_PAGES, "scanned pages", name)
        for index in range(pages):
            file.seek(index)
            require_within(file.width * file.height / 10**6, MAX_MEGAPIXELS, "megapixels", name)
            yield _grey(file)
    except UsageError:
        raise
    except Image.DecompressionBombError:
        require_within(math.inf, MAX_MEGAPIXELS, "megapixels", name)
    except (OSError, ValueError, SyntaxError, EOFError, TypeError, KeyError):
        raise UsageError(f"{name} is a damaged image, or is cut short. Get it again.") from None


def _grey(frame: Image.Image) -> Pixels:
    across, down = frame.info.get("dpi", (1, 1))
    page = ImageOps.exif_transpose(frame)
    if page.mode.startswith("I;16"):
        page = Image.fromarray((np.asarray(page) >> 8).astype(np.uint8))
    if page.has_transparency_data:
        page = Image.alpha_composite(Image.new("RGBA", page.size, "white"), page.convert("RGBA"))
    # A fax has half as many rows to the inch as columns.
    height = page.height * (2 if across > 1.5 * down > 0 else 1)
    scale = min(PIXELS / max(page.width, height), 3)
    size = max(round(page.width * scale), 1), max(round(height * scale), 1)
    return np.asarray(page.convert("L").resize(size, Image.Resampling.LANCZOS))


def recognised(picture: Pixels, number: int) -> tuple[Page, Unread | None]:
    """The page, and a note if it shows more than could be read."""
    page = Page(number, picture.shape[1] * _POINTS, picture.shape[0] * _POINTS, (), recognised=True)
    if picture.min() == picture.max():  # Even a blank sheet has grain.
        return page, Unread("scanned", number)
    picture, boxes = _straightened(*_upright(picture))
    page = replace(page, width=picture.shape[1] * _POINTS, height=picture.shape[0] * _POINTS)
    ink = cv2.adaptiveThreshold(
        picture, 1, cv2.ADAPTIVE_THRESH_MEAN_C, cv2.THRESH_BINARY_INV, 31, 30
    )
    if not (legible := [box for box in boxes if box.confidence >= _LEGIBLE]):
        is_blank = not boxes and picture.mean() > 200 and ink.mean() < 0.0002
        return page, None if is_blank else Unread("scanned", number)
    size = _type_size(legible)
    # A short scrawl is a signature or a speck.
    is_whole = (
        not any(box.confidence < _LEGIBLE and box.width > 12 * size for box in boxes)
        and not any(_is_struck(box, ink, size) for box in boxes)
        and _letters_outside(boxes, ink, size) <= _MISSED_LETTERS
    )
    page = replace(page, lines=tuple(_lines(legible, size, number)))
    return page, None if is_whole else Unread("garbled", number)


@cache
def _engine() -> Any:
    # These come with the package. Any model that is not named by its path would be downloaded.
    models = files("rapidocr") / "models"
    return RapidOCR(
        params={
            "Det.model_path": str(models / "PP-OCRv6_det_small.onnx"),
            "Rec.model_path": str(models / "PP-OCRv6_rec_small.onnx"),
            "Rec.rec_batch_num": 1,  # A batch is padded to its longest line.
            "Global.use_cls": False,
            "Global.text_score": 0.0,
            "Global.log_level": "critical",
        }
    )


def _boxes(picture: Pixels) -> list[_Box]:
    padding = [(0, max(_SHORTEST_SIDE - side, 0)) for side in picture.shape]
    with _ENGINE:
        found = _engine()(np.pad(picture, padding, constant_values=255))
    if not getattr(found, "txts", None):
        return []
    each = zip(found.txts, found.scores, found.boxes, strict=True)
    return [_Box(_tidy(text), score, corners) for text, score, corners in each if text.strip()]


def _tidy(text: str) -> str:
    """The engine cannot tell a wide bracket, which Chinese uses, from a narrow one."""
    text = " ".join(text.split())
    return text.translate(_WIDE) if 2 * len(CHINESE.findall(text)) > len(text) else text


def _upright(picture: Pixels) -> tuple[Pixels, list[_Box]]:
    """The picture turned so that it reads best, and what it then says."""

    def confidence(boxes: Sequence[_Box]) -> float:
        return fmean([b.confidence for b in boxes], [b.width for b in boxes]) if boxes else 0

    boxes = _boxes(picture)
    if sum(box.height for box in boxes) > sum(box.width for box in boxes):
        boxes = _boxes(picture := np.rot90(picture))
    if boxes and confidence(boxes) < _UPRIGHT:
        others = _boxes(turned := np.rot90(picture, 2))
        if confidence(others) > confidence(boxes):
            return turned, others
    return picture, boxes


def _straightened(picture: Pixels, boxes: list[_Box]) -> tuple[Pixels, list[_Box]]:
    """Without the skew of its longest lines."""
    longest = sorted(boxes, key=lambda box: box.width)[-9:]
    slopes = [math.atan2(*(box.corners[1] - box.corners[0])[::-1]) for box in longest]
    height, width = picture.shape
    turn = cv2.getRotationMatrix2D((width / 2, height / 2), math.degrees(median(slopes or [0])), 1)
    level = cv2.warpAffine(picture, turn, (width, height), borderMode=cv2.BORDER_REPLICATE)
    return level, [replace(box, corners=box.corners @ turn[:, :2].T + turn[:, 2]) for box in boxes]


def _type_size(boxes: Sequence[_Box]) -> float:
    """The page's usual em, in pixels. The widths of lines tell it more surely than heights."""
    ems = [sum(1 if CHINESE.match(each) else 0.46 for each in box.text) for box in boxes]
    return median(box.width / em for box, em in zip(boxes, ems, strict=True) for _ in box.text)


def _lines(boxes: Sequence[_Box], size: float, page: int) -> Iterator[PdfLine]:
    rows: list[list[_Box]] = []
    for box in sorted(boxes, key=lambda box: box.middle):
        if not rows or box.middle - rows[-1][0].middle > 0.5 * size:
            rows.append([])
        rows[-1].append(box)
    usual = median(box.height for box in boxes)
    for row in rows:
        spans = []
        for box in sorted(row, key=lambda box: box.corners[0, 0]):
            # Heights vary by a third in one size of type, and a new size would end a paragraph.
            em = size * (box.height / usual if box.height > 1.6 * usual else 1)
            across = box.corners[:, 0].min(), box.corners[:, 0].max()
            measures = (*across, box.middle + 0.3 * em, em)
            spans.append(Span(box.text, *(float(each) * _POINTS for each in measures)))
        yield PdfLine(tuple(spans), page)


def _is_struck(box: _Box, ink: Pixels, size: float) -> bool:
    """Whether a line runs through its letters. The engine would read them as if none did."""
    left, right = (max(round(x), 0) for x in (box.corners[0, 0], box.corners[1, 0]))
    top, reach, length = round(box.middle - 0.45 * size), round(0.3 * size), round(2 * size) | 1
    area = ink[max(top, 0) : round(box.middle + 0.45 * size), left:right]
    if area.shape[0] <= 2 * reach or area.shape[1] < length or not reach:
        return False
    bars = cv2.erode(area, np.ones((1, length), np.uint8), borderValue=(0,))
    # An underline has no ink under it but a few tails, and a blank or a dash has none over it.
    for row in np.flatnonzero(bars[reach:-reach].any(axis=1)) + reach:
        along = np.flatnonzero(bars[row])
        over = area[:, along[0] - length // 2 : along[-1] + length // 2]
        gap = max(reach // 2, 2)
        if min(over[: row - gap].any(axis=0).mean(), over[row + gap :].any(axis=0).mean()) > 0.4:
            return True
    return False


def _letters_outside(boxes: Sequence[_Box], ink: Pixels, size: float) -> int:
    rest = ink.copy()
    for box in boxes:
        cv2.fillConvexPoly(rest, box.corners.round().astype(np.int32), (0,))
    marks = cv2.connectedComponentsWithStats(rest)[2][1:]
    width, height = marks[:, cv2.CC_STAT_WIDTH], marks[:, cv2.CC_STAT_HEIGHT]
    return int(((0.2 * size < width) & (0.35 * size < height) & (height < 1.5 * size)).sum())
