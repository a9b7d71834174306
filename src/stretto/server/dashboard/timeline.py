"""A run's timeline: its axis, its bars, and a bounded number of rows."""

import heapq
import json
import math
from asyncio import to_thread
from bisect import bisect_right
from collections import deque
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from itertools import groupby, pairwise
from typing import Annotated, Literal

from fastapi import Query

from stretto.core import Status
from stretto.core.journal import QUESTION
from stretto.server.dashboard.rendering import Page, page_of
from stretto.server.dashboard.timing import Share, critical_path, intervals, shares, totals
from stretto.server.dashboard.trace import Activity, Interval, Node
from stretto.server.dashboard.view import View
from stretto.server.dashboard.wiring import needed_steps
from stretto.server.service import UNFINISHED

WIDTH = 1000
BREAK_WIDTH = 70
MAX_BREAKS = 5
SHORTEST_BREAK_SECONDS = 1.0
LEAST_BAR = 3
TICK_ROOM = 130
ROWS_IN_A_PAGE, MAX_ROWS, MAX_INNER_ROWS, MAX_DEPTH = 50, 100, 8, 6
MAX_SHARES = 5

_OF_INTEREST = (Status.FAILED, Status.DEGRADED, *UNFINISHED)


@dataclass(frozen=True)
class Break:
    x: float
    seconds: float
    width: float = BREAK_WIDTH


@dataclass(frozen=True)
class Tick:
    x: float
    seconds: float


class Axis:
    """Places times. A long time in which the run did nothing takes little room."""

    def __init__(self, start: float, end: float, whole: Sequence[Interval]) -> None:
        """`whole` is what the outermost step did from `start` to `end`."""
        end = max(end, start + 0.001)
        gaps = _long_gaps(start, end, whole)
        busy = end - start - sum(b - a for a, b in gaps)
        self._scale = (WIDTH - BREAK_WIDTH * len(gaps)) / max(busy, 0.001)
        self._times, self._places = [start], [0.0]
        self.breaks: list[Break] = []
        for since, until in gaps:
            x = self._places[-1] + (since - self._times[-1]) * self._scale
            self._times += since, until
            self._places += x, x + BREAK_WIDTH
            self.breaks.append(Break(x, until - since))
        self._times.append(end)
        self._places.append(WIDTH)

    def place(self, at: float) -> float:
        index = bisect_right(self._times, at)
        if not 0 < index < len(self._times):
            return WIDTH if index else 0
        (t0, t1), (x0, x1) = self._times[index - 1 : index + 1], self._places[index - 1 : index + 1]
        return x0 + (x1 - x0) * (at - t0) / (t1 - t0)

    def ticks(self) -> list[Tick]:
        """Round times since the start, clear of the breaks and of the right edge."""
        step = _round_up(TICK_ROOM / self._scale)
        origin, ticks = self._times[0], []
        for since, until in zip(self._times[::2], self._times[1::2], strict=True):
            for count in range(
                math.ceil((since - origin) / step), int((until - origin) / step) + 1
            ):
                x = self.place(origin + count * step)
                if self.place(until) - x > TICK_ROOM * 0.7:
                    ticks.append(Tick(x, count * step))
        return ticks

    def bars(self, pieces: Sequence[Interval]) -> dict[Activity, str]:
        """An SVG path for each kind of time. Its size is bounded, however many the pieces."""
        cells: list[Activity | None] = [None] * WIDTH
        for start, end, activity in pieces:
            left, right = round(self.place(start)), round(self.place(end))
            cells[left:right] = [activity] * (right - left)
        if pieces and WIDTH - cells.count(None) < LEAST_BAR:
            longest = max(pieces, key=lambda piece: piece.end - piece.start)
            left = min(round(self.place(longest.start)), WIDTH - LEAST_BAR)
            cells[left : left + LEAST_BAR] = [longest.activity] * LEAST_BAR
        paths: dict[Activity, str] = {}
        x = 0
        for kind, run in groupby(cells):
            width = len(list(run))
            if kind:
                paths[kind] = paths.get(kind, "") + f"M{x} 0h{width}v1H{x}z"
            x += width
        return paths


@dataclass(frozen=True)
class StepFilter:
    """What the reader asked to see."""

    q: Annotated[str, Query(max_length=200)] = ""
    show: Literal["", "failed", "unfinished", "critical", "longest"] = ""
    page: int = 1

    @property
    def is_filter(self) -> bool:
        return bool(self.q.strip() or self.show)


@dataclass(frozen=True)
class Row:
    step: Node
    depth: int
    is_critical: bool
    bars: dict[Activity, str]
    seconds: dict[Activity, float]
    folded: int
    """How many of its parts have no row."""


@dataclass(frozen=True)
class Timeline:
    axis: Axis
    rows: list[Row]
    page: Page[Node]
    shares: list[Share]
    seconds: dict[Activity, float]
    """Along the critical path."""
    questions: dict[Node, str] = field(default_factory=dict)


async def timeline(view: View, top: Node, choice: StepFilter) -> Timeline:
    built = await to_thread(_build, view, top, choice)
    asking = {row.step.started: row.step for row in built.rows if row.step.kind == QUESTION}
    for position, value in (await view.values(asking)).items():
        built.questions[asking[position]] = question_text(value)
    return built


def question_text(step_input: str) -> str:
    _lane, (text, _schema) = json.loads(step_input)
    return str(text)


def _build(view: View, top: Node, choice: StepFilter) -> Timeline:
    path = critical_path(top, view.now, needed_steps(view.trace))
    whole = intervals(top, view.now)
    axis = Axis(top.began, top.until(view.now), whole)

    def row(step: Node, depth: int, folded: int) -> Row:
        pieces = whole if step is top else intervals(step, view.now)
        return Row(step, depth, step in path, axis.bars(pieces), totals(pieces), folded)

    if choice.is_filter:
        page = page_of(_matching(view, top, choice, set(path)), choice.page, ROWS_IN_A_PAGE)
        rows = [row(step, 0, 0) for step in page.items]
    else:
        page = page_of(top.parts, choice.page, ROWS_IN_A_PAGE)
        opened = _opened(view, page.items, set(path))
        inner = (row(*each) for step in page.items for each in _unfolded(step, 1, opened))
        rows = [row(top, 0, 0), *inner]
    spent = shares(path, view.now)
    seconds = {activity: sum(share.seconds[activity] for share in spent) for activity in totals(())}
    largest = [share for share in spent[:MAX_SHARES] if share.total > sum(seconds.values()) / 100]
    return Timeline(axis, rows, page, largest, seconds)


def _matching(view: View, top: Node, choice: StepFilter, critical: set[Node]) -> list[Node]:
    words = choice.q.strip().casefold()
    steps = (s for s in _walk(top) if words in s.title.casefold() and s.is_shown)
    match choice.show:
        case "failed":
            return [step for step in steps if step.failed_itself]
        case "unfinished":
            return [step for step in steps if view.status(step) in UNFINISHED]
        case "critical":
            return [step for step in steps if step in critical]
        case "longest":
            return sorted((step for step in steps if not step.parts), key=view.seconds)[::-1]
    return list(steps)


def _walk(step: Node) -> Iterator[Node]:
    yield step
    for child in step.children:
        yield from _walk(child)


def _opened(view: View, first: Sequence[Node], critical: set[Node]) -> dict[Node, list[Node]]:
    """The parts to show under each step: level by level, and of too many, those that matter."""

    def interest(step: Node) -> tuple[bool, bool, float]:
        return view.status(step) in _OF_INTEREST, step in critical, view.seconds(step)

    opened: dict[Node, list[Node]] = {}
    room = MAX_ROWS - len(first)
    pending = deque((step, 1) for step in sorted(first, key=interest, reverse=True))
    while pending:
        step, depth = pending.popleft()
        if depth < MAX_DEPTH and min(len(step.children), MAX_INNER_ROWS) <= room:
            chosen = heapq.nlargest(MAX_INNER_ROWS, step.parts, key=interest)
            opened[step] = sorted(chosen, key=lambda part: part.innermost.record.position)
            room -= len(chosen)
            pending += ((part, depth + 1) for part in chosen)
    return opened


def _unfolded(
    step: Node, depth: int, opened: dict[Node, list[Node]]
) -> Iterator[tuple[Node, int, int]]:
    shown = opened.get(step, [])
    yield step, depth, len(step.parts) - len(shown)
    for part in shown:
        yield from _unfolded(part, depth + 1, opened)


def _long_gaps(start: float, end: float, whole: Sequence[Interval]) -> list[tuple[float, float]]:
    """The times spent stopped or waiting for a person that would crowd out the work."""
    busy = [piece for piece in whole if piece.activity != "person"]
    least = max(sum(piece.end - piece.start for piece in busy) / 2, SHORTEST_BREAK_SECONDS)
    edges = [(start, start), *((piece.start, piece.end) for piece in busy), (end, end)]
    gaps = [(a, b) for (_, a), (b, _) in pairwise(edges) if b - a > least]
    if len(gaps) > MAX_BREAKS:
        return sorted(sorted(gaps, key=lambda gap: gap[0] - gap[1])[:MAX_BREAKS])
    return gaps


def _round_up(seconds: float) -> float:
    for step in (15, 30, 60, 120, 300, 600, 1800, 3600, 7200, 21600, 43200, 86400):
        if 10 < seconds <= step:
            return step
    power = 10.0 ** math.floor(math.log10(seconds))
    return next(power * times for times in (1, 2, 5, 10) if power * times >= seconds)
