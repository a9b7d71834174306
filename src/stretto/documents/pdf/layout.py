"""Text and where it stands, in points from the top left of a page that is turned upright."""

import re
from dataclasses import dataclass, replace
from functools import cached_property

from stretto.documents.clauses.markers import starts_with_number

BULLET = re.compile(r"[•◦▪■●‣·]\s*")
TICK_BOX = re.compile(r"[☐☑☒□]|\[ [xX]? ?\]|\[[xX]\]|\( [xX]? ?\)")


@dataclass(frozen=True, slots=True)
class Span:
    """Words on one baseline, with no more than a space between them."""

    text: str
    left: float
    right: float
    baseline: float
    size: float

    @property
    def is_number(self) -> bool:
        """Whether it is a clause's number and nothing more."""
        return len(self.text) < 12 and " " not in self.text and starts_with_number(f"{self.text} A")


@dataclass(frozen=True)
class Column:
    left: float
    right: float

    @property
    def width(self) -> float:
        return self.right - self.left


@dataclass(frozen=True)
class Line:
    spans: tuple[Span, ...]
    """From left to right."""
    page: int
    column: Column | None = None
    """None if the line may take the page's whole width."""

    @cached_property
    def text(self) -> str:
        return " ".join(span.text for span in self.spans)

    @cached_property
    def _longest(self) -> Span:
        return max(self.spans, key=lambda span: len(span.text))

    @property
    def left(self) -> float:
        return self.spans[0].left

    @property
    def right(self) -> float:
        return self.spans[-1].right

    @property
    def baseline(self) -> float:
        return self._longest.baseline

    @property
    def size(self) -> float:
        return self._longest.size

    @property
    def is_marker(self) -> bool:
        """Whether it is only a number, a bullet or a tick box, whose text is in another line."""
        is_number = len(self.spans) == 1 and self.spans[0].is_number
        return is_number or bool(BULLET.fullmatch(self.text) or TICK_BOX.fullmatch(self.text))

    def is_level_with(self, other: "Line") -> bool:
        return abs(self.baseline - other.baseline) < self.size / 2

    def is_above(self, other: "Line") -> bool:
        """Whether it is higher, with some of its width over the other's."""
        overlaps = self.left < other.right and other.left < self.right
        return overlaps and other.baseline - self.baseline >= self.size / 2


@dataclass(frozen=True)
class Page:
    number: int
    width: float
    height: float
    lines: tuple[Line, ...]
    asides: tuple[str, ...] = ()
    """Text at an angle to the rest, such as a watermark or a stamp."""
    struck: tuple[str, ...] = ()
    """Text with a line through it, which `lines` leaves out."""

    def inside_margins(self) -> "Page":
        """Without the top and the foot, where stamps go."""
        lines = (line for line in self.lines if 0.07 < line.baseline / self.height < 0.92)
        return replace(self, lines=tuple(lines))
