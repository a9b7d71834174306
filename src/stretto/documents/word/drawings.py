"""Which pictures and objects may hold terms that cannot be read."""

import re

from stretto.documents.outline import Unread
from stretto.documents.word.markup import Element, integer, name_of

UNITS_IN_AN_INCH = {"emu": 914_400, "pt": 72, "px": 96, "cm": 2.54, "mm": 25.4, "in": 1}
PAGE_SIZED = 24
"""In square inches: more than a logo, a seal or a signature, and less than half a page of text."""
LENGTH = re.compile(r"(?<![\w-])(width|height):\s*(\d{1,6}(?:\.\d{1,9})?)(pt|px|cm|mm|in)")


def unread_in(drawing: Element) -> list[Unread]:
    names = {name_of(element) for element in drawing.iter()}
    # The words of SmartArt and of a chart lie in parts of their own.
    if name_of(drawing) == "object" or names & {"OLEObject", "relIds", "chart"}:
        return [Unread("embedded")]
    if names & {"blip", "imagedata"} and "txbxContent" not in names:
        return [Unread("picture")] if _area(drawing) >= PAGE_SIZED else []
    return []


def _area(drawing: Element) -> float:
    if (extent := drawing.find("*/{*}extent")) is not None:
        width, height = (integer(extent.get(side)) or 0 for side in ("cx", "cy"))
        return width * height / UNITS_IN_AN_INCH["emu"] ** 2
    style = next((shape.get("style", "") for shape in drawing.iterfind("*[@style]")), "")
    sides = {
        side: float(length) / UNITS_IN_AN_INCH[unit] for side, length, unit in LENGTH.findall(style)
    }
    return sides.get("width", 0) * sides.get("height", 0)
