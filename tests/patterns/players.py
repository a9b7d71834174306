"""Steps that do as a test says, and short views of a result."""

import json

from stretto import step
from tests.support.steps import Probe, history_of, until


def gives(name, output):
    return Probe(name, lambda _: output).step


def in_turn(name, *outputs):
    """A probe that gives each output in turn, and then the last one again."""
    probe = Probe(name, lambda _: outputs[min(len(probe.calls), len(outputs)) - 1])
    return probe


def after(condition, name, output):
    """A step that gives `output` once `condition()` is true."""

    async def body(_: object) -> object:
        await until(condition)
        return output

    return step(body, name=name)


def problems_of(result):
    return [str(problem) for problem in result.problems]


def notes_of(result):
    steps = history_of(result.id).steps.values()
    return [json.loads(record.output) for record in steps if record.start.kind == "note"]


def asked_of(model, agent):
    """The text of each request that the agent made."""
    return [request.text for request in model.requests if request.agent == agent]
