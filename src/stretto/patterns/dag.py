"""`dag`: a graph of steps, each run the moment its needs are met. `plan` is built on it."""

import graphlib
import math
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass
from operator import itemgetter
from typing import Any

from stretto.core import (
    Branch,
    Branches,
    Step,
    StepFailed,
    UsageError,
    Wire,
    Wiring,
    annotate,
    context,
    predicate,
    shared_input,
)
from stretto.patterns.arguments import label, optional_limit, require_name, require_number, suggest

INPUT = "input"
NEEDS = "needs"
_THE_INPUT: Callable[[dict[str, Any]], Any] = itemgetter(INPUT)

Needs = str | Sequence[str] | Mapping[str, str]


@dataclass(frozen=True)
class Need:
    name: str
    source: str
    required: bool = True
    """If not, the node runs without it when a condition has left the source out."""

    @classmethod
    def read(cls, source: str, name: str = "") -> "Need":
        """From its written form, where a final question mark means that it is not required."""
        if not isinstance(source, str):
            raise UsageError(f"A need is a name, not {source!r}.")
        bare = source.removesuffix("?")
        return cls(name or bare, bare, bare == source)


@dataclass(frozen=True)
class Node:
    step: Step[Any, Any]
    needs: tuple[Need, ...]
    input: Callable[[dict[str, Any]], Any]
    """Makes the step's input from what it needs."""
    when: Step[Any, bool] | None = None
    priority: float = 0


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


class Dag(Step[Any, dict[str, Any]]):
    kind = "dag"

    def __init__(self, nodes: Mapping[str, Node], limit: int | None) -> None:
        super().__init__("dag", [node.step for node in nodes.values()])
        require_valid_graph({n: [need.source for need in nodes[n].needs] for n in nodes}, [INPUT])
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


class Traversal:
    """One run of a graph. A failure skips what depends on it, and the rest goes on."""

    def __init__(self, nodes: Mapping[str, Node], given: Mapping[str, Any]) -> None:
        self.outputs = dict(given)
        self.failures: dict[str, StepFailed] = {}
        self._nodes = nodes
        self._failed_ancestor: dict[str, str] = {}
        """For each node that failed or was skipped for a failure, the node that failed."""
        self._running: dict[Branch[Any], str] = {}
        self._conditions: set[Branch[bool]] = set()

    async def run(self, limit: int | None) -> None:
        needs = {name: {n.source for n in node.needs} for name, node in self._nodes.items()}
        annotate(NEEDS, {name: sorted(needed) for name, needed in needs.items()})
        waits_for = {name: needed & self._nodes.keys() for name, needed in needs.items()}
        dependants = defaultdict(list)
        for name, sources in waits_for.items():
            for source in sources:
                dependants[source].append(name)

        def release(settled: list[str]) -> None:
            for source in settled:
                for name in dependants[source]:
                    waits_for[name].remove(source)
                    if not waits_for[name] and not self._start(name):
                        settled.append(name)

        async with Branches(limit) as self._branches:
            roots = [name for name, sources in waits_for.items() if not sources]
            release([name for name in roots if not self._start(name)])
            async for branch in self._branches:
                name = self._running.pop(branch)
                if self._settle(name, branch):
                    release([name])

    def _start(self, name: str) -> bool:
        """Start a node whose needs have all settled. False if it is skipped."""
        node = self._nodes[name]
        for need in node.needs:
            if failed := self._failed_ancestor.get(need.source):
                self._failed_ancestor[name] = failed
                how = "failed" if failed == need.source else f"was skipped as {failed} failed"
                return self._skip(name, f"it needs {need.source}, which {how}")
        for need in node.needs:
            if need.required and need.source not in self.outputs:
                return self._skip(name, f"it needs {need.source}, which was skipped")
        if node.when:
            test = self._branches.start(node.when, self._input(node), name, priority=math.inf)
            self._running[test] = name
            self._conditions.add(test)
        else:
            self._start_step(name)
        return True

    def _start_step(self, name: str) -> None:
        node = self._nodes[name]
        job = node.step, self._input(node), label(node.step, name)
        self._running[self._branches.start(*job, priority=node.priority)] = name

    def _settle(self, name: str, branch: Branch[Any]) -> bool:
        """Take a finished branch's outcome. False if the node itself has yet to run."""
        if branch.error:
            self.failures[name], self._failed_ancestor[name] = branch.error, name
        elif branch not in self._conditions:
            self.outputs[name] = branch.result()
        elif branch.result():
            self._start_step(name)
            return False
        else:
            self._skip(name, "its condition does not hold")
        return True

    def _skip(self, name: str, reason: str) -> bool:
        step = self._nodes[name].step
        context().skip(step, reason, branch=label(step, name))
        return False

    def _input(self, node: Node) -> Any:
        met = (need for need in node.needs if need.source in self.outputs)
        return node.input({need.name: self.outputs[need.source] for need in met})


def read_needs(written: Needs) -> tuple[Need, ...]:
    if isinstance(written, Mapping):
        return tuple(Need.read(source, name) for name, source in written.items())
    is_one = isinstance(written, str) or not isinstance(written, Iterable)
    sources: Any = [written] if is_one else written
    return tuple(map(Need.read, sources))


def require_valid_graph(needs: Mapping[str, Iterable[str]], given: Collection[str]) -> None:
    """Refuse an unknown name or a cycle. `given` names the values that exist from the start."""
    for name, sources in needs.items():
        for source in sources:
            if source not in needs and source not in given:
                fix = suggest(source, [known for known in (*given, *needs) if known != name])
                raise UsageError(f"{name} needs {source!r}, which does not exist. {fix}")
    try:
        graphlib.TopologicalSorter(needs).prepare()
    except graphlib.CycleError as error:
        path = " -> ".join(reversed(error.args[1]))
        raise UsageError(f"There is a cycle, where each needs the next: {path}") from None


def _wire_into(node: Node, wires: Mapping[str, Wire], skippable: set[str]) -> Wire:
    sources = {n: wires[n.source].narrowed() if node.when else wires[n.source] for n in node.needs}
    if node.input is _THE_INPUT:
        return sources[node.needs[0]]
    edges = (w if n.required else w.via("if it ran", dashed=True) for n, w in sources.items())
    # A condition may be there to test for a need that is missing.
    unsure = [n.name for n in node.needs if not (n.required or node.when) and n.source in skippable]
    origin = f"{{{', '.join(need.source for need in node.needs)}}}"
    return Wire.any_of(edges).as_dict({n.name: w.type for n, w in sources.items()}, origin, unsure)
