"""The wiring of agents, pipelines, modifiers and roles."""

from dataclasses import replace
from typing import Any, cast

from stretto.agents import Agent, Role
from stretto.agents.dispatch import Dispatch
from stretto.checking.diagram import Figure
from stretto.checking.shapes import either, fault_between, is_declared, shape_of, without
from stretto.checking.templates import reads_of
from stretto.checking.wiring.tracer import Tracer, Value, any_of, wire, wire_leaf
from stretto.coordination import Delta
from stretto.coordination.confine import Confined
from stretto.coordination.people import Person
from stretto.core import Failed, Step
from stretto.core.modifiers import Check, Default, Fallback, Modifier, Optional, Retry, Timeout
from stretto.core.pipeline import Pipeline
from stretto.core.shadow import Shadow


@wire.register(Agent)
def _agent(agent: Agent[Any, Any], value: Value, tracer: Tracer) -> Value:
    shape = agent.takes if is_declared(agent.takes) else value.shape
    for reads in reads_of(agent):
        for fault in reads.faults(shape):
            tracer.fault(value, agent, fault)
        if value.input_depth is not None:
            tracer.hints.input_fields.setdefault(value.input_depth, []).extend(reads.fields)
    steps = [tool for tool in agent._kit.own if isinstance(tool.source, Step)]
    tracer.hints.step_tools.update((agent.name, tool.name) for tool in steps)
    others = [*(t.name for t in agent._kit.own if t not in steps), *map(str, agent._kit.servers)]
    tools = f"tools: {', '.join(others)}" if others else ""
    return wire_leaf(agent, value, tracer, Figure.AGENT, tools)


@wire.register(Person)
def _person(person: Person[Any], value: Value, tracer: Tracer) -> Value:
    return wire_leaf(person, value, tracer, Figure.PERSON)


@wire.register(Pipeline)
def _pipeline(pipeline: Pipeline[Any, Any], value: Value, tracer: Tracer) -> Value:
    with tracer.box(pipeline, only_if_needed=True):
        for stage in pipeline.parts:
            value = tracer.send(value, stage)
    return value


@wire.register(Modifier)
def _modifier(step: Modifier[Any, Any, Any], value: Value, tracer: Tracer) -> Value:
    return tracer.send(value, step._inner, step.kind.replace("_", " "))


@wire.register(Timeout)
def _timeout(step: Timeout[Any, Any], value: Value, tracer: Tracer) -> Value:
    return tracer.send(value, step._inner, f"timeout {step._seconds:g} s")


@wire.register(Retry)
def _retry(step: Retry[Any, Any], value: Value, tracer: Tracer) -> Value:
    return tracer.send(value, step._inner, f"retry {step._times}")


@wire.register(Optional)
def _optional(step: Optional[Any, Any], value: Value, tracer: Tracer) -> Value:
    output = tracer.send(value, step._inner, "optional")
    return output.shaped(either([output.shape, Failed]))


@wire.register(Default)
def _default(step: Default[Any, Any, Any], value: Value, tracer: Tracer) -> Value:
    output = tracer.send(value, step._inner, "has a default")
    shape = either([output.shape, shape_of(step._default)])
    return output.shaped(shape, f"{output.origin} or its default")


@wire.register(Check)
def _check(step: Check[Any, Any], value: Value, tracer: Tracer) -> Value:
    output = tracer.send(value, step._inner, "checked")
    tracer.consult(step._accept, output, "check")
    return output


@wire.register(Fallback)
def _fallback(step: Fallback[Any, Any], value: Value, tracer: Tracer) -> Value:
    with tracer.box(step, only_if_needed=True):
        first = tracer.send(value, step._inner)
        passed_on = replace(value, arrows=first.arrows).via("on failure", dashed=True)
        return any_of([first, tracer.send(passed_on, step.parts[1])])


@wire.register(Shadow)
def _shadow(step: Shadow[Any, Any], value: Value, tracer: Tracer) -> Value:
    output = tracer.send(value, step._inner)
    tracer.send(value.via("shadow", dashed=True), step._candidate)
    return output


@wire.register(Confined)
def _confined(step: Confined[Any, Any], value: Value, tracer: Tracer) -> Value:
    output = tracer.send(value, step._inner, "confined")
    return output.shaped(cast(Any, Delta)[output.shape])


@wire.register(Role)
def _role(role: Role[Any], value: Value, tracer: Tracer) -> Value:
    given = value.shaped(str) if role._player.takes is str else value
    output = tracer.send(given, role._player)
    shape = without(output.shape, Failed)
    if role._expected:
        # Its choices are made up with the pattern, so a player's annotation cannot name them.
        if fault := fault_between(shape, role._expected.annotation, choices=False):
            tracer.fault(value, role, f"its output does not fit its role: {fault}")
        shape = role._expected.annotation
    return output.shaped(shape)


@wire.register(Dispatch)
def _dispatch(step: Dispatch, value: Value, tracer: Tracer) -> Value:
    with tracer.box(step, only_if_needed=True):
        task = tracer.through(Figure.CHOICE, step.name, value)
        return any_of(tracer.send(task, member) for member in step.parts)
