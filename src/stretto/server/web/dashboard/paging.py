"""One page of a long list."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Generic, TypeVar

T = TypeVar("T")


@dataclass(frozen=True)
class Page(Generic[T]):
    items: Sequence[T]
    number: int
    last: int
    skipped: int
    total: int


def page_of(items: Sequence[T], number: int, size: int) -> Page[T]:
    """A number out of range gives the nearest page, as a live list may shrink."""
    last = max(1, math.ceil(len(items) / size))
    number = min(max(number, 1), last)
    skipped = (number - 1) * size
    return Page(items[skipped : skipped + size], number, last, skipped, len(items))
