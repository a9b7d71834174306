"""The wiring of the patterns in which the players decide what happens: what each is told."""

from types import NoneType
from typing import Any

from stretto.agents import Role, field_names
from stretto.checking.diagram import Figure
from stretto.checking.shapes import fault_between, fields_of, record, without
from stretto.checking.wiring.tracer import Tracer, Value, any_of, wire
from stretto.core import Failed
from stretto.patterns.blackboard import Blackboard, _view
from stretto.patterns.dag import INPUT
from stretto.patterns.debate import Debate
from stretto.patterns.plan import Plan, Planned
from stretto.patterns.supervisor import Supervisor
from stretto.patterns.swarm import Discussion, Swarm
from stretto.patterns.tasks import TASK, plan_type

_RECORDS = list[dict[str, Any]]


@wire.register(Debate)
def _debate(step: Debate[Any], value: Value, tracer: Tracer) -> Value:
    topic, later = {"topic": value.shape}, {"proposal": object, "objections": dict[str, str]}
    with tracer.box(step):
        briefing = value.shaped(record(topic | later, may_lack=later), step.name)
        proposal = tracer.send(briefing, step._proposer)
        motion = proposal.shaped(record(topic | {"proposal": proposal.shape}), step.name)
        critiques = any_of(tracer.send(motion, critic) for critic in step._critics.values())
        tracer.connect(critiques.via("objects", dashed=True), proposal.arrows)
        case = record(topic | {"rounds": _RECORDS, "agreed": bool})
        return tracer.send(critiques.shaped(case, step.name), step._judge, "judge")


@wire.register(Supervisor)
def _supervisor(step: Supervisor[Any], value: Value, tracer: Tracer) -> Value:
    known = {"goal": value.shape, "reports": _RECORDS}
    with tracer.box(step):
        briefing = value.shaped(record(known | {"workers": dict[str, str]}), step.name)
        lead = tracer.send(briefing, step._opening, "lead")
        task = lead.shaped(record(known | {"task": str}), step.name).via("task")
        for worker in step._workers.values():
            report = tracer.send(task, Role(worker))
            tracer.connect(report.via("report", dashed=True), lead.arrows)
        summary = lead.shaped(record(known), step.name).via("done")
        return tracer.send(summary, step._writer, "sums up")


@wire.register(Planned)
def _plan(step: Planned, value: Value, tracer: Tracer) -> Value:
    on_failure = dict.fromkeys(["finished", "failed", "skipped"], list[str])
    briefing = record({"goal": value.shape, "agents": dict[str, str]} | on_failure, on_failure)
    planner = Role[Any](step._planner, plan_type(step._agents, {}, step._max_tasks))
    with tracer.box(step):
        tasks = tracer.send(value.shaped(briefing, step.name), planner).via("task", dashed=True)
        results = []
        for name, agent in step._agents.items():
            # The plan says where each field comes from, and what else a task is given.
            given = object if field_names(agent.takes) else dict[str, Any]
            fields = (fields_of(agent.takes) or {}).items()
            texts = (field for field, shape in fields if not fault_between(str, shape))
            tracer.hints.task_inputs[name] = dict.fromkeys(texts, TASK)
            results.append(tracer.send(tasks.shaped(given, step.name), Role(agent)))
        return Value(Plan, step.name, tracer.draw(Figure.POINT, "results", *results))


@wire.register(Swarm)
def _swarm(step: Swarm, value: Value, tracer: Tracer) -> Value:
    said = {"you": str, "peers": dict[str, str], "messages": _RECORDS, "proposal": object}
    with tracer.box(step):
        floor = tracer.draw(Figure.BOARD, "messages", value)
        briefing = Value(record({"task": value.shape} | said), step.name, floor)
        for peer in step._roles.values():
            tracer.connect(tracer.send(briefing, peer), floor)
    return Value(Discussion, step.name, floor)


@wire.register(Blackboard)
def _blackboard(step: Blackboard, value: Value, tracer: Tracer) -> Value:
    keys, waiting = {INPUT: value.shape}, list(step._experts)
    with tracer.box(step):
        board = Value(object, step.name, tracer.draw(Figure.BOARD, "board", value))
        while waiting:
            # In an order in which they can wake, so that the keys that each requires are known.
            expert = next(expert for expert in waiting if _view(expert, keys) is not None)
            waiting.remove(expert)
            unsure = [n.source for n in expert._needs if not n.required and n.source != INPUT]
            view = record({key: keys.get(key, object) for key in expert._keys}, unsure)
            output = tracer.send(board.shaped(view).via(", ".join(expert._keys)), expert.step)
            tracer.connect(output.via(expert.writes), board.arrows)
            written = without(output.shape, Failed, NoneType)
            keys[expert.writes] = written if keys.get(expert.writes, written) == written else object
        tracer.consult(step._until, board, "until")
    return board.shaped(record(keys))
