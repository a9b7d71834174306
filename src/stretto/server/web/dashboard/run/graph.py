"""A run's graph: boxes within boxes, opened as far as a page can hold."""

import graphlib
import math
from collections import deque
from contextlib import suppress
from dataclasses import dataclass, field

from rich.cells import cell_len, set_cell_size

from stretto.coordination.board import WRITE
from stretto.coordination.messages import RECEIVE, SEND
from stretto.core.history import QUESTION, READ, TIMER
from stretto.core.step_context import NOTE
from stretto.server.web.dashboard.run.layers import Point, Size, in_columns, in_layers, svg_path
from stretto.server.web.dashboard.run.node import Node
from stretto.server.web.dashboard.run.timing import critical_path
from stretto.server.web.dashboard.run.trace import Trace
from stretto.server.web.dashboard.run.wiring import Part, Wiring, needed_steps, wiring

MAX_BOXES, MAX_EDGES = 250, 1000
INNER_BOXES, MAX_INNER_PARTS, MAX_DEPTH = 60, 12, 6
MAX_UNWIRED_PARTS, GRID_SIDE = 60, 5

LEAF: Size = (184, 48)
PADDING, HEADING = 14, 46
NAME_CELLS = 18

_ACTS = (SEND, RECEIVE, READ, WRITE, NOTE, QUESTION, TIMER)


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


def draw(top: Node, trace: Trace, now: float) -> Graph:
    whole = wiring(top, trace)
    shown = _bounded(whole)
    outermost = _open(Box(Part(top.name, top)), shown)
    room, is_missing = INNER_BOXES - len(shown.parts), shown.is_missing_edges
    pending = deque((box, 1) for box in outermost.boxes)
    while pending:
        box, depth = pending.popleft()
        step = box.part.step
        if not step or len(step.children) > 2 * MAX_INNER_PARTS or not _has_a_shape(step):
            continue
        inner = wiring(step, trace)
        if depth < MAX_DEPTH and len(inner.parts) <= min(room, MAX_INNER_PARTS):
            room, is_missing = room - len(inner.parts), is_missing or inner.is_missing_edges
            pending += ((child, depth + 1) for child in _open(box, inner).boxes)
    _arrange(outermost)
    critical = set(critical_path(top, now, needed_steps(trace)))
    return Graph(outermost, len(whole.parts) - len(shown.parts), is_missing, critical)


def _has_a_shape(step: Node) -> bool:
    """An agent's turns, or a list of reads and writes, would crowd out the team."""
    return step.kind != "agent" and any(part.kind not in _ACTS for part in step.parts)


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
    placed = in_columns(_columns(box.boxes))
    if box.edges:
        # Two plans that use one name in different ways can make a cycle.
        with suppress(graphlib.CycleError):
            placed = in_layers(sizes, box.edges)
    for inner, (x, y) in zip(box.boxes, placed.corners, strict=True):
        inner.corner = x + PADDING, y + HEADING
    box.paths = [svg_path([(x + PADDING, y + HEADING) for x, y in r]) for r in placed.routes]
    box.size = placed.size[0] + 2 * PADDING, placed.size[1] + HEADING + PADDING
