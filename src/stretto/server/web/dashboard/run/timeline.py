"""The rows of a timeline. However large the run, there are only so many."""

import heapq
from collections import deque
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Literal

from stretto.core import Status
from stretto.server.service import UNFINISHED
from stretto.server.web.dashboard.paging import Page, page_of
from stretto.server.web.dashboard.run.axis import Axis
from stretto.server.web.dashboard.run.node import Doing, Node
from stretto.server.web.dashboard.run.timing import Share, critical_path, shares, stretches, totals
from stretto.server.web.dashboard.run.view import View
from stretto.server.web.dashboard.run.wiring import needed_steps

ROWS_IN_A_PAGE, MAX_ROWS, MAX_INNER_ROWS, MAX_DEPTH = 50, 100, 8, 6
MAX_SHARES = 5

Show = Literal["", "failed", "unfinished", "critical", "longest"]

_OF_INTEREST = (Status.FAILED, Status.DEGRADED, *UNFINISHED)


@dataclass(frozen=True)
class Choice:
    """What the reader asked to see."""

    q: str = ""
    show: Show = ""
    page: int = 1

    @property
    def is_filter(self) -> bool:
        return bool(self.q.strip() or self.show)


@dataclass(frozen=True)
class Row:
    step: Node
    depth: int
    is_critical: bool
    bars: dict[Doing, str]
    seconds: dict[Doing, float]
    folded: int
    """How many of its parts have no row."""


@dataclass(frozen=True)
class Timeline:
    axis: Axis
    rows: list[Row]
    page: Page[Node]
    shares: list[Share]
    seconds: dict[Doing, float]
    """Along the critical path."""


def timeline(view: View, top: Node, choice: Choice) -> Timeline:
    path = critical_path(top, view.now, needed_steps(view.trace))
    whole = stretches(top, view.now)
    axis = Axis(top.began, top.until(view.now), whole)

    def row(step: Node, depth: int, folded: int) -> Row:
        pieces = whole if step is top else stretches(step, view.now)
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
    seconds = {doing: sum(share.seconds[doing] for share in spent) for doing in totals(())}
    largest = [share for share in spent[:MAX_SHARES] if share.total > sum(seconds.values()) / 100]
    return Timeline(axis, rows, page, largest, seconds)


def _matching(view: View, top: Node, choice: Choice, critical: set[Node]) -> list[Node]:
    words = choice.q.strip().casefold()
    steps = (s for s in (top, *top.descendants()) if words in s.title.casefold() and s.is_shown)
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
            opened[step] = sorted(chosen, key=lambda part: part.record.position)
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
