"""Which steps fed which, as far as the journal knows. Nothing here is guessed from timing."""

import math
from dataclasses import dataclass, field
from itertools import pairwise

from stretto.core.journal import NOTE, QUESTION
from stretto.server.dashboard.trace import Node, Trace

_GRAPHS = ("dag", "plan")


@dataclass(frozen=True)
class Part:
    name: str
    step: Node | None
    """None for a node of a graph that has not started."""


@dataclass(frozen=True)
class Wiring:
    parts: list[Part]
    edges: list[tuple[int, int]] = field(default_factory=list)
    """From one part to another that takes its output, by their places in `parts`."""
    is_missing_edges: bool = False
    """Whether the step has an order or needs that its journal does not tell."""


def wiring(node: Node, trace: Trace) -> Wiring:
    current = [child for child in node.children if not child.is_stale_skip]
    if node.kind in _GRAPHS and (needs := _needs_of(node, trace)):
        return _graph(node, current, needs)
    if node.kind == "pipeline" and _is_in_order(node, current):
        return Wiring(_named(current), list(pairwise(range(len(current)))))
    is_missing = node.kind in ("pipeline", "dag") or (node.kind == "plan" and len(current) > 1)
    return Wiring([Part(part.name, part) for part in node.parts], [], is_missing)


def needed_steps(trace: Trace) -> dict[Node, list[Node]]:
    """For each step that is a node of a graph, the steps that it needs."""
    needed: dict[Node, list[Node]] = {}
    for graph in {trace.nodes[key].parent for key in trace.needs}:
        assert graph is not None
        needs = _needs_of(graph, trace)
        steps = _by_name(graph, graph.children)
        for name in needs.keys() & steps.keys():
            needed[steps[name]] = [steps[source] for source in needs[name] if source in steps]
    return needed


def _named(steps: list[Node]) -> list[Part]:
    return [Part(step.visible.name, step.visible) for step in steps]


def _needs_of(graph: Node, trace: Trace) -> dict[str, list[str]]:
    """A plan has one set for each time that it was drawn up, and a later one may reuse a name."""
    sets = (trace.needs.get(d.key, {}) for d in graph.decisions if d.record.is_replayable)
    return {name: sources for needs in sets for name, sources in needs.items()}


def _by_name(graph: Node, children: list[Node]) -> dict[str, Node]:
    """The latest step of each node, whose condition, if it has one, came before it."""
    in_order = sorted(children, key=lambda child: (not child.is_stale_skip, child.started))
    return {_name_in(graph, child): child for child in in_order}


def _name_in(graph: Node, child: Node) -> str:
    start = child.record.start
    # An unnamed pattern is not in its children's paths, and hands its label down to them.
    is_named = start.title == f"{graph.title}/{child.name}"
    label = start.label.removeprefix("" if is_named else graph.record.start.label)
    return label[1:-1] or start.name


def _graph(graph: Node, children: list[Node], needs: dict[str, list[str]]) -> Wiring:
    children = [child for child in children if child.kind != NOTE]
    steps = _by_name(graph, children)
    others = [child for child in children if _name_in(graph, child) not in needs]
    places = {name: place for place, name in enumerate(needs, len(others))}
    edges = [(places[s], places[name]) for name in needs for s in needs[name] if s in places]
    if graph.kind == "plan":
        for name in (name for name in needs if places.keys().isdisjoint(needs[name])):
            edges += ((place, places[name]) for place in _planner_of(steps.get(name), others))
    nodes = [Part(name, steps[name].visible if name in steps else None) for name in needs]
    return Wiring([*_named(others), *nodes], edges)


def _planner_of(task: Node | None, others: list[Node]) -> list[int]:
    """The place of the last planning before the task, if there is one."""
    begun = task.record.position if task else math.inf
    earlier = (place for place, step in enumerate(others) if step.record.position < begun)
    return [place for place in earlier if others[place].kind != QUESTION][-1:]


def _is_in_order(pipeline: Node, stages: list[Node]) -> bool:
    """After a stage was done again, or the code changed, some stages may have been left behind."""
    problems = pipeline.end.problems if pipeline.end else ()
    if any(p.kind == "warning" and p.step == pipeline.title for p in problems):
        return False
    if any(stage.record.reopened for stage in stages):
        return False
    return all(a.innermost.started < b.innermost.started for a, b in pairwise(stages))
