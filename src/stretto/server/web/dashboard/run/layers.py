"""Lays boxes out from left to right, so that no edge passes through a box."""

import graphlib
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise
from statistics import fmean

EDGE_GAP, COLUMN_GAP, ROW_GAP = 44, 12, 12

Size = tuple[float, float]
Point = tuple[float, float]
_Slot = tuple[int, int]
"""A box and a column: the box itself in its own column, and a lane for its edges in a later one."""


@dataclass(frozen=True)
class Arrangement:
    size: Size
    corners: list[Point]
    routes: list[list[Point]]
    """For each edge, the points at which it leaves and enters columns, in turn."""


def in_layers(sizes: Sequence[Size], edges: Sequence[tuple[int, int]]) -> Arrangement:
    """Each box stands to the right of all that it needs. Raises `CycleError` for a cycle."""
    sources: dict[int, list[int]] = {box: [] for box in range(len(sizes))}
    for source, target in edges:
        sources[target].append(source)
    column: dict[int, int] = {}
    for box in graphlib.TopologicalSorter(sources).static_order():
        column[box] = max((column[source] + 1 for source in sources[box]), default=0)

    feeds: dict[_Slot, list[_Slot]] = {
        (box, column[box]): [(source, column[box] - 1) for source in sources[box]]
        for box in sources
    }
    for source, target in edges:
        for passed in range(column[source] + 1, column[target]):
            feeds[source, passed] = [(source, passed - 1)]
    columns: defaultdict[int, list[_Slot]] = defaultdict(list)
    for slot in feeds:
        columns[slot[1]].append(slot)

    def height(slot: _Slot) -> float:
        return sizes[slot[0]][1] if column[slot[0]] == slot[1] else 0

    heights = {n: sum(height(s) + ROW_GAP for s in slots) - ROW_GAP for n, slots in columns.items()}
    tallest, lefts = max(heights.values()), [0.0]
    middles: dict[_Slot, float] = {}
    for number in range(len(columns)):
        slots = columns[number]
        if number:  # Beside what feeds them, so that few edges cross.
            slots.sort(key=lambda slot: fmean(middles[feeder] for feeder in feeds[slot]))
        y = (tallest - heights[number]) / 2
        for slot in slots:
            middles[slot] = y + height(slot) / 2
            y += height(slot) + ROW_GAP
        widest = max(sizes[box][0] for box, _ in slots if column[box] == number)
        lefts.append(lefts[-1] + widest + EDGE_GAP)

    def route(source: int, target: int) -> list[Point]:
        first, last = column[source], column[target]
        points = [(lefts[first] + sizes[source][0], middles[source, first])]
        for number in range(first, last):
            y = middles[source, number]
            following = middles[target if number + 1 == last else source, number + 1]
            points += (lefts[number + 1] - EDGE_GAP, y), (lefts[number + 1], following)
        return points

    return Arrangement(
        (lefts[-1] - EDGE_GAP, tallest),
        [(lefts[column[b]], middles[b, column[b]] - sizes[b][1] / 2) for b in sources],
        [route(*edge) for edge in edges],
    )


def in_columns(columns: Sequence[Sequence[Size]]) -> Arrangement:
    """For boxes that have no edges: down each column, then on to the next."""
    corners: list[Point] = []
    x = tallest = 0.0
    for column in columns:
        y = 0.0
        for _, height in column:
            corners.append((x, y))
            y += height + ROW_GAP
        x, tallest = x + max(width for width, _ in column) + COLUMN_GAP, max(tallest, y - ROW_GAP)
    return Arrangement((x - COLUMN_GAP, tallest), corners, [])


def svg_path(route: Sequence[Point]) -> str:
    """Straight along each column, and curved between two."""
    path = [f"M{route[0][0]:g} {route[0][1]:g}"]
    for (x0, y0), (x1, y1) in pairwise(route):
        half = (x0 + x1) / 2
        path.append(f"H{x1:g}" if y0 == y1 else f"C{half:g} {y0:g} {half:g} {y1:g} {x1:g} {y1:g}")
    return "".join(path)
