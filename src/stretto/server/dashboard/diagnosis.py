"""Why a run went wrong, and what an unfinished one is waiting on."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from stretto.agents.tool_calls import TOOL
from stretto.coordination.messages import RECEIVE, SEND
from stretto.core import Problem, Status
from stretto.core.journal import DECISION, READ, TIMER, TURN
from stretto.core.run import THE_RUN
from stretto.server.dashboard.trace import Activity, Node, Trace

_TROUBLED = (Status.FAILED, Status.DEGRADED)
_WAITS = {
    (TURN, "work"): "Waiting for the model's reply",
    (TURN, "queue"): "Queued for the model",
    ("agent", "queue"): "Queued behind the agent's other tasks",
    (DECISION, "queue"): "Queued for a free agent",
    (TOOL, "work"): "Running a tool",
    (TIMER, "work"): "Waiting for a timer",
    ("retry", "work"): "Pausing before it tries again",
    (RECEIVE, "work"): "Waiting for a message, up to a time limit",
    (RECEIVE, "peer"): "Waiting for a message",
    (SEND, "peer"): "Waiting for room in a mailbox",
    (READ, "peer"): "Waiting for a value on the board",
    (READ, "work"): "Reading the board",
    ("", "work"): "Running its own code",
    ("", "queue"): "Queued",
    ("", "person"): "Waiting for a person",
    ("", "peer"): "Waiting for a peer",
}


@dataclass(frozen=True)
class Cause:
    step: Node | None
    """None if the run was stopped as a whole, by its budget or on request."""
    reason: str
    traceback: str | None = None
    cut_short: tuple[Node, ...] = ()
    """The innermost steps that were running when it was stopped."""
    then: tuple[Node, ...] = ()
    """The steps around it that went on to fail for reasons of their own."""
    others: int = 0
    """How many other steps went wrong by themselves."""


def first_cause(trace: Trace) -> Cause | None:
    """The earliest failure that explains the run's outcome. One that recovered does not count."""
    end = trace.history.end
    if not end or end.status is Status.OK:
        return None
    stop = next((p for p in end.problems if p.step == THE_RUN and p.kind != "warning"), None)
    if stop:
        inside = (node for root in trace.roots for node in _cut_short(root))
        return Cause(None, stop.reason, cut_short=tuple(inside))
    roots = [root for root in trace.roots if _is_troubled(root)]
    origins = [origin for root in roots for origin in _origins(root)]
    if not origins:
        return None
    # A failure that ended the run outranks an earlier one that the run had tolerated.
    step = min(origins, key=lambda origin: (not _is_fatal(origin), origin.ended))
    assert step.end is not None
    reason = step.end.reason if step.end.failed else next(_own_errors(step)).reason
    # An agent fails with the reason of its last turn, which has the traceback.
    turns = (c.end for c in step.children[-1:] if c.kind == TURN and c.end and c.end.failed)
    return Cause(
        step,
        reason or "",
        step.end.traceback or next((turn.traceback for turn in turns), None),
        tuple(node for child in step.children for node in _cut_short(child)),
        tuple(outer for outer in step.lineage() if outer is not step and outer.failed_itself),
        len(origins) - 1,
    )


def _is_troubled(node: Node) -> bool:
    return node.record.status in _TROUBLED and not node.record.reopened


def _is_fatal(node: Node) -> bool:
    return all(outer.record.status is Status.FAILED for outer in node.lineage())


def _errors(node: Node) -> Iterator[Problem]:
    return (p for p in (node.end.problems if node.end else ()) if p.kind != "warning")


def _own_errors(node: Node) -> Iterator[Problem]:
    inherited = {error for child in node.children for error in _errors(child)}
    return (error for error in _errors(node) if error not in inherited)


def _origins(node: Node) -> Iterator[Node]:
    """The innermost steps whose problems reached this one."""
    kept = set(_errors(node))
    sources = [c for c in node.children if _is_troubled(c) and not kept.isdisjoint(_errors(c))]
    if node.kind == "retry":  # Its earlier tries may have failed in the very same words.
        sources = sources[-1:]
    for source in sources:
        yield from _origins(source)
    if node.failed_itself:
        if not any(source.record.status is Status.FAILED for source in sources):
            yield node
    elif node.record.status is Status.DEGRADED and any(_own_errors(node)):
        yield node


def _cut_short(node: Node) -> Iterator[Node]:
    """Only those that ended with `node`, not the losers of some earlier race inside it."""
    if node.record.status is Status.CANCELLED and node.end:
        reason = node.end.reason
        inner = [child for child in node.children if child.end and child.end.reason == reason]
        found = [leaf for child in inner if child.kind != TURN for leaf in _cut_short(child)]
        yield from found or [node]


def reporters(trace: Trace, problems: Sequence[Problem]) -> dict[Problem, Node]:
    """The step that each problem names. Of several with one path, the innermost that has it."""
    titles = {problem.step for problem in problems}
    named = (node for node in trace.nodes.values() if node.title in titles and node.end)
    wanted = set(problems)
    return {
        problem: node
        for node in named
        for problem in wanted.intersection(node.end.problems if node.end else ())
        if problem.step == node.title
    }


@dataclass(frozen=True)
class Wait:
    step: Node
    activity: Activity
    since: float
    what: str


def waits(trace: Trace) -> list[Wait]:
    """The innermost unfinished steps, the longest wait first."""
    outer = {node.parent for node in trace.unfinished.values()}
    found = []
    for node in trace.unfinished.values():
        if node not in outer and (activity := node.activity):
            what = _WAITS.get((node.kind, activity)) or _WAITS["", activity]
            found.append(Wait(node.owner, activity, _since(node), what))
    return sorted(found, key=lambda wait: wait.since)


def _since(node: Node) -> float:
    if node.end:  # Parked: it was waiting before that too.
        return node.began
    last_child = max((child.marks[-1][0] for child in node.children), default=0)
    return max(node.marks[-1][0], last_child)
