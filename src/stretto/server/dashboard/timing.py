"""What a step was doing at each moment, and which steps decided how long a run took."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise
from operator import itemgetter
from typing import get_args

from stretto.core import Status
from stretto.server.dashboard.trace import Activity, Interval, Mark, Node, Trace

ACTIVITIES: tuple[Activity, ...] = get_args(Activity)

# A step starts within this time of the one that it needed, unless a limit held it back.
MAX_START_DELAY = 0.05


Chains = dict[Node, list[Node]]
"""The steps on a critical path, each with its children that are on it, in the order of time."""


@dataclass(frozen=True)
class Share:
    """The part of a critical path that the steps of one name took."""

    longest: Node
    count: int
    seconds: dict[Activity, float]

    @property
    def total(self) -> float:
        return sum(self.seconds.values())


def intervals(node: Node, now: float) -> list[Interval]:
    if node.activity:
        return _combined(node, now)
    if node.cached_intervals is None:
        node.cached_intervals = _combined(node, now)
    return node.cached_intervals


def _combined(node: Node, now: float) -> list[Interval]:
    """A step that is not itself waiting does the most active thing that any child is doing."""
    own = _own(node, now)
    if not (node.waited and (node.children or node.decisions)):
        return own
    changes: list[tuple[float, bool, Activity, int]] = []
    inner = (interval for child in node.timed for interval in intervals(child, now))
    for is_own, group in ((True, own), (False, inner)):
        for start, end, activity in group:
            changes += (start, is_own, activity, 1), (end, is_own, activity, -1)
    changes.sort(key=itemgetter(0))
    itself, children = dict.fromkeys(ACTIVITIES, 0), dict.fromkeys(ACTIVITIES, 0)
    marks: list[Mark] = []
    for at, is_own, activity, change in changes:
        (itself if is_own else children)[activity] += change
        state = _most_active(itself)
        marks.append((at, (_most_active(children) or state) if state == "work" else state))
    return _joined(_between(marks))


def _most_active(counts: dict[Activity, int]) -> Activity | None:
    return next((activity for activity, count in counts.items() if count), None)


def _own(node: Node, now: float) -> list[Interval]:
    return _joined(_between([*node.marks, (node.until(now), None)]))


def _between(marks: Sequence[Mark]) -> Iterator[Interval]:
    for (start, activity), (end, _) in pairwise(marks):
        if activity and end > start:
            yield Interval(start, end, activity)


def _joined(pieces: Iterable[Interval]) -> list[Interval]:
    whole: list[Interval] = []
    for piece in pieces:
        if whole and (whole[-1].end, whole[-1].activity) == (piece.start, piece.activity):
            whole[-1] = Interval(whole[-1].start, piece.end, piece.activity)
        else:
            whole.append(piece)
    return whole


def totals(pieces: Iterable[Interval]) -> dict[Activity, float]:
    seconds = dict.fromkeys(ACTIVITIES, 0.0)
    for start, end, activity in pieces:
        seconds[activity] += end - start
    return seconds


def queued_seconds(trace: Trace, now: float) -> float:
    """Summed over all steps, so it may be more than the run took."""
    waited = (node for node in trace.nodes.values() if node.waited)
    return sum(totals(_own(node, now))["queue"] for node in waited)


def critical_path(top: Node, now: float, needs: dict[Node, list[Node]]) -> Chains:
    """From the end backwards: the child that ended last, then the one that it waited for."""
    path: Chains = {}
    pending = [top]
    while pending:
        node = pending.pop()
        path[node] = _chain(node, now, needs)
        pending += path[node]
    return path


def _chain(parent: Node, now: float, needs: dict[Node, list[Node]]) -> list[Node]:
    def order(node: Node) -> tuple[float, float]:
        return node.until(now), -node.began

    chain: list[Node] = []
    for child in sorted(_awaited(parent), key=order, reverse=True):
        if chain and child.until(now) > chain[-1].began:
            continue
        # Of two that ended together, the one that was needed is the one that was waited for.
        needed = max(needs.get(chain[-1], ()), key=order, default=child) if chain else child
        is_close = 0 <= child.until(now) - needed.until(now) < MAX_START_DELAY
        if needed is child or not is_close or needed.record.status is Status.SKIPPED:
            chain.append(child)
    return chain[::-1]


def _awaited(parent: Node) -> list[Node]:
    """A race's losers end after its winner, yet nothing waited for them."""
    ran = [child for child in parent.timed if child.record.status is not Status.SKIPPED]
    kept = [child for child in ran if child.record.status is not Status.CANCELLED]
    was_cut_short = parent.record.status is Status.CANCELLED or (
        parent.failed_itself and not any(child.record.status is Status.FAILED for child in ran)
    )
    return ran if was_cut_short else kept


def shares(path: Chains, now: float) -> list[Share]:
    """The largest first. Each moment counts once, for the innermost step, or a turn's agent."""
    by_name: defaultdict[str, dict[Node, list[Interval]]] = defaultdict(dict)
    for node, chain in path.items():
        owner = node.owner
        pieces = by_name[owner.record.start.name].setdefault(owner, [])
        pieces += _outside(_own(node, now), chain, now)
    return sorted(map(_share, by_name.values()), key=lambda share: -share.total)


def _share(steps: dict[Node, list[Interval]]) -> Share:
    longest = max(steps, key=lambda step: sum(end - start for start, end, _ in steps[step]))
    # A modifier, such as a retry, has the name of the step inside it.
    count = len(steps.keys() - {step.parent for step in steps})
    return Share(longest, count, totals(piece for own in steps.values() for piece in own))


def _outside(pieces: Sequence[Interval], chain: Sequence[Node], now: float) -> Iterator[Interval]:
    """What is left of the pieces where no step of the chain was running."""
    covers = (interval for child in chain for interval in _own(child, now))
    cover = next(covers, None)
    for start, end, activity in pieces:
        while cover and cover.start < end:
            if cover.start > start:
                yield Interval(start, cover.start, activity)
            start = max(start, cover.end)
            if cover.end > end:
                break
            cover = next(covers, None)
        if start < end:
            yield Interval(start, end, activity)
