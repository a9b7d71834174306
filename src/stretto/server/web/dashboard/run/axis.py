"""Places times on a timeline. A long time in which the run did nothing takes little room."""

import math
from bisect import bisect_right
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import groupby, pairwise

from stretto.server.web.dashboard.run.node import Doing, Stretch

WIDTH = 1000
BREAK_WIDTH = 70
MAX_BREAKS = 5
SHORTEST_BREAK_SECONDS = 1.0
LEAST_BAR = 3
TICK_ROOM = 130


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
    def __init__(self, start: float, end: float, whole: Sequence[Stretch]) -> None:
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

    def bars(self, pieces: Sequence[Stretch]) -> dict[Doing, str]:
        """An SVG path for each kind of time. Its size is bounded, however many the pieces."""
        cells: list[Doing | None] = [None] * WIDTH
        for start, end, doing in pieces:
            left, right = round(self.place(start)), round(self.place(end))
            cells[left:right] = [doing] * (right - left)
        if pieces and WIDTH - cells.count(None) < LEAST_BAR:
            longest = max(pieces, key=lambda piece: piece.end - piece.start)
            left = min(round(self.place(longest.start)), WIDTH - LEAST_BAR)
            cells[left : left + LEAST_BAR] = [longest.doing] * LEAST_BAR
        paths: dict[Doing, str] = {}
        x = 0
        for kind, run in groupby(cells):
            width = len(list(run))
            if kind:
                paths[kind] = paths.get(kind, "") + f"M{x} 0h{width}v1H{x}z"
            x += width
        return paths


def _long_gaps(start: float, end: float, whole: Sequence[Stretch]) -> list[tuple[float, float]]:
    """The times spent stopped or waiting for a person that would crowd out the work."""
    busy = [piece for piece in whole if piece.doing != "person"]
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
