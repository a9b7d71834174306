"""Draws a run's graph: boxes within boxes, opened as far as a page can hold."""

import graphlib
import math
from collections import defaultdict, deque
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from itertools import pairwise
from statistics import fmean

from rich.cells import cell_len, set_cell_size

from stretto.coordination.messages import RECEIVE, SEND
from stretto.coordination.staleness import WRITE
from stretto.core.journal import CONSENT, NOTE, QUESTION, READ, TIMER
from stretto.server.dashboard.timing import critical_path
from stretto.server.dashboard.trace import Node, Trace
from stretto.server.dashboard.wiring import Part, Wiring, needed_steps, wiring

Size = tuple[float, float]
Point = tuple[float, float]
_Slot = tuple[int, int]
"""A box and a column: the box itself in its own column, and a lane for its edges in a later one."""

MAX_BOXES, MAX_EDGES = 250, 1000
INNER_BOXES, MAX_INNER_PARTS, MAX_DEPTH = 60, 12, 6
MAX_UNWIRED_PARTS, GRID_SIDE = 60, 5

LEAF: Size = (184, 48)
PADDING, HEADING = 14, 46
NAME_CELLS = 18
EDGE_GAP, COLUMN_GAP, ROW_GAP = 44, 12, 12

_PRIMITIVES = (SEND, RECEIVE, READ, WRITE, NOTE, QUESTION, CONSENT, TIMER)


@dataclass(eq=False)
class Box:
    part: Part
    boxes: list["Box"] = field(default_factory=list)
    edges: list[tuple[int, int]] = field(default_factory=list)
    needs: list[str] = field(default_factory=list)
    """Its edges in words, for whoever cannot see them."""
    corner: Point = (0, 0)
    """Within the box around it."""
    size: Size = LEAF
    paths: list[str] = field(default_factory=list)

    @property
    def caption(self) -> str:
        """SVG text does not clip itself, and a Chinese character is two cells wide."""
        name = " ".join(self.part.name[: 4 * NAME_CELLS].split())
        return name if cell_len(name) <= NAME_CELLS else set_cell_size(name, NAME_CELLS - 1) + "…"


@dataclass(frozen=True)
class Graph:
    top: Box
    left_out: int
    """How many of the top step's own parts are not drawn."""
    is_missing_edges: bool
    critical: set[Node]


@dataclass(frozen=True)
class Arrangement:
    size: Size
    corners: list[Point]
    routes: list[list[Point]]
    """For each edge, the points at which it leaves and enters columns, in turn."""


def draw(top: Node, trace: Trace, now: float) -> Graph:
    whole = wiring(top, trace)
    shown = _bounded(whole)
    outermost = _open(Box(Part(top.name, top)), shown)
    room, is_missing = INNER_BOXES - len(shown.parts), shown.is_missing_edges
    pending = deque((box, 1) for box in outermost.boxes)
    while pending:
        box, depth = pending.popleft()
        step = box.part.step
        if not step or len(step.children) > 2 * MAX_INNER_PARTS or not _is_worth_opening(step):
            continue
        inner = wiring(step, trace)
        if depth < MAX_DEPTH and len(inner.parts) <= min(room, MAX_INNER_PARTS):
            room, is_missing = room - len(inner.parts), is_missing or inner.is_missing_edges
            pending += ((child, depth + 1) for child in _open(box, inner).boxes)
    _arrange(outermost)
    critical = set(critical_path(top, now, needed_steps(trace)))
    return Graph(outermost, len(whole.parts) - len(shown.parts), is_missing, critical)


def _is_worth_opening(step: Node) -> bool:
    """An agent's turns, or a list of reads and writes, would crowd out the team."""
    return step.kind != "agent" and any(part.kind not in _PRIMITIVES for part in step.parts)


def _bounded(whole: Wiring) -> Wiring:
    most = MAX_BOXES if whole.edges else MAX_UNWIRED_PARTS
    edges = [edge for edge in whole.edges if max(edge) < most]
    if len(edges) > MAX_EDGES:
        return Wiring(whole.parts[:most], [], is_missing_edges=True)
    return Wiring(whole.parts[:most], edges, whole.is_missing_edges)


def _open(box: Box, inside: Wiring) -> Box:
    box.boxes, box.edges = [Box(part) for part in inside.parts], inside.edges
    for source, target in inside.edges:
        box.boxes[target].needs.append(inside.parts[source].name)
    return box


def _columns(boxes: list[Box]) -> list[list[Size]]:
    """What began after all the others had ended starts a column, unless that makes too many."""
    waves: list[list[Size]] = []
    busy_until = -math.inf
    for box in boxes:
        step = box.part.step
        if not waves or (step and step.began >= busy_until):
            waves.append([])
        waves[-1].append(box.size)
        busy_until = max(busy_until, step.until(math.inf)) if step else busy_until
    if len(waves) <= GRID_SIDE and len(boxes) <= MAX_INNER_PARTS:
        return waves
    sizes, rows = [box.size for box in boxes], max(GRID_SIDE, math.ceil(len(boxes) / GRID_SIDE))
    return [sizes[first : first + rows] for first in range(0, len(sizes), rows)]


def _arrange(box: Box) -> None:
    if not box.boxes:
        return
    for inner in box.boxes:
        _arrange(inner)
    sizes = [inner.size for inner in box.boxes]
    placed = _in_columns(_columns(box.boxes))
    if box.edges:
        # Two plans that use one name in different ways can make a cycle.
        with suppress(graphlib.CycleError):
            placed = in_layers(sizes, box.edges)
    for inner, (x, y) in zip(box.boxes, placed.corners, strict=True):
        inner.corner = x + PADDING, y + HEADING
    box.paths = [_svg_path([(x + PADDING, y + HEADING) for x, y in r]) for r in placed.routes]
    box.size = placed.size[0] + 2 * PADDING, placed.size[1] + HEADING + PADDING


def in_layers(sizes: Sequence[Size], edges: Sequence[tuple[int, int]]) -> Arrangement:
    """Each box is right of all that it needs, and no edge crosses a box. May raise `CycleError`."""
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


def _in_columns(columns: Sequence[Sequence[Size]]) -> Arrangement:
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


def _svg_path(route: Sequence[Point]) -> str:
    """Straight along each column, and curved between two."""
    path = [f"M{route[0][0]:g} {route[0][1]:g}"]
    for (x0, y0), (x1, y1) in pairwise(route):
        half = (x0 + x1) / 2
        path.append(f"H{x1:g}" if y0 == y1 else f"C{half:g} {y0:g} {half:g} {y1:g} {x1:g} {y1:g}")
    return "".join(path)
