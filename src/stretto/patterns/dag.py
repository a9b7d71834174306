"""`dag`: a graph that the programmer draws."""

import graphlib
from collections.abc import Callable, Mapping
from operator import itemgetter
from typing import Any

from stretto.core import Step, UsageError, Wire, Wiring, predicate, shared_input
from stretto.patterns.arguments import optional_limit, require_name, require_number, suggest
from stretto.patterns.graph import Need, Needs, Node, Traversal, read_needs, require_sound

INPUT = "input"


class Dag(Step[Any, dict[str, Any]]):
    kind = "dag"

    def __init__(self, nodes: Mapping[str, Node], limit: int | None) -> None:
        super().__init__("dag", [node.step for node in nodes.values()])
        require_sound({n: [need.source for need in nodes[n].needs] for n in nodes}, [INPUT])
        self._nodes, self._limit = nodes, optional_limit(limit)

    @property
    def takes(self) -> Any:
        return shared_input(n.step for n in self._nodes.values() if n.input is _THE_INPUT)

    async def perform(self, value: Any, /) -> dict[str, Any]:
        graph = Traversal(self._nodes, {INPUT: value})
        await graph.run(self._limit)
        for name in self._nodes:
            if name in graph.failures:
                raise graph.failures[name]
        return {name: graph.outputs[name] for name in self._nodes if name in graph.outputs}

    def wire(self, wiring: Wiring, value: Wire, /) -> Wire:
        nodes, wires = self._nodes, {INPUT: value}
        sources = {name: [need.source for need in node.needs] for name, node in nodes.items()}
        skippable: set[str] = set()
        with wiring.box(self):
            for name in graphlib.TopologicalSorter(sources).static_order():
                if (node := nodes.get(name)) is None:
                    continue
                if node.when or any(n.required and n.source in skippable for n in node.needs):
                    skippable.add(name)
                given, alias = (
                    _wire_into(node, wires, skippable),
                    f"as {name}" * (name != node.step.name),
                )
                wires[name] = wiring.send(given, node.step, alias, "conditional" * bool(node.when))
                wiring.callback(given, node.when, f"{name}?")
        needed = {source for names in sources.values() for source in names}
        ends = Wire.any_of(wires[name] for name in nodes if name not in needed)
        return ends.as_dict({name: wires[name].type for name in nodes}, self.name, skippable)


_THE_INPUT: Callable[[dict[str, Any]], Any] = itemgetter(INPUT)


def _wire_into(node: Node, wires: Mapping[str, Wire], skippable: set[str]) -> Wire:
    sources = {n: wires[n.source].narrowed() if node.when else wires[n.source] for n in node.needs}
    if node.input is _THE_INPUT:
        return sources[node.needs[0]]
    edges = (w if n.required else w.via("if it ran", dashed=True) for n, w in sources.items())
    # A condition may be there to test for a need that is missing.
    unsure = [n.name for n in node.needs if not (n.required or node.when) and n.source in skippable]
    origin = f"{{{', '.join(need.source for need in node.needs)}}}"
    return Wire.any_of(edges).as_dict({n.name: w.type for n, w in sources.items()}, origin, unsure)


def dag(
    nodes: Mapping[str, Step[Any, Any]],
    needs: Mapping[str, Needs] | None = None,
    *,
    when: Mapping[str, Callable[[Any], object]] | None = None,
    priority: Mapping[str, float] | None = None,
    limit: int | None = None,
) -> Step[Any, dict[str, Any]]:
    """Run each node the moment its `needs` are met, and give the outputs by name.

    A root gets the input. Any other node gets a dict of what it needs, where `input` is the
    graph's own; give its needs as a dict to choose the keys. A node is left out unless its `when`
    is true of its input, and so is whatever needs it, unless that need is written `name?`.
    """
    needs, when, priority = needs or {}, when or {}, priority or {}
    if not (isinstance(nodes, Mapping) and nodes):
        raise UsageError('Give the nodes as a dict: dag({"a": a, "b": b}, needs={"b": ["a"]})')
    for name in nodes:
        require_name("A node", name, [INPUT])
    for argument, names in {"needs": needs, "when": when, "priority": priority}.items():
        if not isinstance(names, Mapping):
            raise UsageError(f"Give {argument} as a dict, by the names of the nodes.")
        for name in names.keys() - nodes.keys():
            raise UsageError(f"{argument} names {name!r}, which is no node. {suggest(name, nodes)}")

    def node(name: str) -> Node:
        test = predicate(when[name], "condition") if name in when else None
        rank = require_number(f"The priority of {name}", priority.get(name, 0))
        if wanted := read_needs(needs.get(name, ())):
            return Node(nodes[name], wanted, dict, test, rank)
        return Node(nodes[name], (Need(INPUT, INPUT),), _THE_INPUT, test, rank)

    return Dag({name: node(name) for name in nodes}, limit)
