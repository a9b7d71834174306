"""The wiring of the patterns whose shape the programmer fixes."""

import graphlib
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from stretto.checking.diagram import Figure
from stretto.checking.shapes import either, item_of, narrowed, record, tuple_of, without
from stretto.checking.wiring.tracer import Tracer, Value, any_of, wire
from stretto.core import Failed
from stretto.core.schemas import list_of
from stretto.patterns.dag import _THE_INPUT, INPUT, Dag
from stretto.patterns.each import Each
from stretto.patterns.graph import Node
from stretto.patterns.loop import Loop
from stretto.patterns.map_reduce import MapReduce
from stretto.patterns.merges import Arbiter, Judgement, Merge, Tally, Vote
from stretto.patterns.parallel import Parallel
from stretto.patterns.race import Race
from stretto.patterns.route import Route


@wire.register(Parallel)
def _parallel(step: Parallel[Any], value: Value, tracer: Tracer) -> Value:
    with tracer.box(step):
        outputs = [tracer.send(value, member) for member in step.parts]
        may_fail = step._at_least is not None and step._at_least < len(outputs)
        join = tracer.draw(
            Figure.POINT, f"at least {step._at_least}" if may_fail else "all", *outputs
        )
    shapes = (either([out.shape, Failed]) if may_fail else out.shape for out in outputs)
    return Value(tuple_of(shapes), step.name, join)


@wire.register(Merge)
def _merge(step: Merge[Any, Any], value: Value, tracer: Tracer) -> Value:
    with tracer.box(step):
        outputs = [tracer.send(value, member) for member in step._members.parts]
        if isinstance(step, Arbiter):
            case = record({"question": value.shape, "opinions": dict[str, Any]})
            judged = tracer.send(any_of(outputs).shaped(case, step.name), step._judge)
            return judged.shaped(Judgement[Any], step.name)
        join = tracer.draw(Figure.POINT, step.kind, *outputs)
    return Value(Tally[Any] if isinstance(step, Vote) else str, step.name, join)


@wire.register(Race)
def _race(step: Race[Any, Any], value: Value, tracer: Tracer) -> Value:
    with tracer.box(step):
        outputs = any_of(tracer.send(value, runner) for runner in step.parts)
        good = outputs.shaped(without(outputs.shape, Failed))
        winner = tracer.through(Figure.POINT, "best" if step._score else "first", good)
        tracer.consult(step._score, winner, "score")
    return winner


@wire.register(Each)
def _each(step: Each[Any, Any], value: Value, tracer: Tracer) -> Value:
    depth = None if value.input_depth is None else value.input_depth + 1
    item = Value(item_of(value.shape), f"an item of {value.origin}", value.arrows, depth)
    with tracer.box(step):
        output = tracer.send(item, step._worker)
    # After the worker, so that what the worker wants of the flow's input comes first.
    tracer.require(value, step, Sequence[Any])
    return output.shaped(list_of(output.shape), f"each {output.origin}")


@wire.register(MapReduce)
def _map_reduce(step: MapReduce[Any], value: Value, tracer: Tracer) -> Value:
    tracer.require(value, step, str)
    with tracer.box(step):
        mapped = tracer.send(value.shaped(str, step.name).via("each part"), step._mapper)
        reduced = tracer.send(mapped.shaped(list_of(mapped.shape)), step._reducer)
    if reduced.shape != mapped.shape:
        own = reduced.shaped(list_of(reduced.shape), f"{reduced.origin} (on a long text)")
        tracer.send_again(own, step._reducer)
    return reduced


@wire.register(Loop)
def _loop(step: Loop[Any], value: Value, tracer: Tracer) -> Value:
    with tracer.box(step):
        start = tracer.through(Figure.POINT, "round", value)
        state = tracer.send(start, step._body)
        tested = tracer.through(Figure.CHOICE, "until", state)
        tracer.consult(step._until, tested, "until")
    tracer.connect(tested.via(f"not yet, up to {step._max_rounds} rounds"), start.arrows)
    if step._max_rounds > 1 and state.shape != value.shape:
        again = state.shaped(state.shape, f"{state.origin} (in the round before)")
        tracer.send_again(again, step._body)
    return tested.via("done")


@wire.register(Route)
def _route(step: Route[Any], value: Value, tracer: Tracer) -> Value:
    tracer.hints.keywords.extend(case._words[0] for case in step._cases.values() if case._words)
    with tracer.box(step):
        asked = tracer.through(Figure.CHOICE, "which?", value)
        for name, test in step._tests.items():
            tracer.consult(test, asked, f"{name}?")
        if step._classifier:
            tracer.send(asked.via("if no rule decides", dashed=True), step._classifier)
        chosen = replace(asked, shape=narrowed(value.shape)) if step._tests else asked
        labels = {step._default: f"{step._default} (default)"} | {"default": "default"}
        outputs = any_of(
            tracer.send(chosen.via(labels.get(name, name)), case)
            for name, case in step._steps.items()
        )
    return outputs.shaped(dict[str, Any], step.name) if step._several else outputs


@wire.register(Dag)
def _dag(step: Dag, value: Value, tracer: Tracer) -> Value:
    nodes, values = step._nodes, {INPUT: value}
    sources = {name: [need.source for need in node.needs] for name, node in nodes.items()}
    may_be_skipped: set[str] = set()
    with tracer.box(step):
        for name in graphlib.TopologicalSorter(sources).static_order():
            if (node := nodes.get(name)) is None:
                continue
            if node.when or any(n.required and n.source in may_be_skipped for n in node.needs):
                may_be_skipped.add(name)
            given = _given_to(node, values, may_be_skipped)
            alias = f"as {name}" * (name != node.step.name)
            values[name] = tracer.send(given, node.step, alias, "conditional" * bool(node.when))
            tracer.consult(node.when, given, f"{name}?")
    needed = {source for names in sources.values() for source in names}
    ends = any_of(values[name] for name in nodes if name not in needed)
    return ends.shaped(record({n: values[n].shape for n in nodes}, may_be_skipped), step.name)


def _given_to(node: Node, values: dict[str, Value], may_be_skipped: set[str]) -> Value:
    def shape(source: str) -> Any:
        return narrowed(values[source].shape) if node.when else values[source].shape

    if node.input is _THE_INPUT:
        return replace(values[INPUT], shape=shape(INPUT))
    edges = any_of(
        values[need.source] if need.required else values[need.source].via("if it ran", dashed=True)
        for need in node.needs
    )
    # A condition may also be there to test for such a need.
    unsure = [n.name for n in node.needs if not n.required and n.source in may_be_skipped]
    needs = record({n.name: shape(n.source) for n in node.needs}, () if node.when else unsure)
    return edges.shaped(needs, f"{{{', '.join(need.source for need in node.needs)}}}")
