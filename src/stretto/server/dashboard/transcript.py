"""An agent's turns with its model and its calls of tools, as a conversation."""

import json
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

from stretto.agents.agent import ASKING_AGAIN
from stretto.agents.tool_calls import TOOL
from stretto.core.journal import TURN
from stretto.server.dashboard.rendering import Excerpt, of_json, of_text
from stretto.server.dashboard.trace import Node

MAX_LINES_IN_A_TURN = 20

_SPEAKERS = {"system": "Instructions", "user": "Prompt"}


@dataclass(frozen=True)
class Utterance:
    label: str
    excerpt: Excerpt
    is_reply: bool = False


@dataclass(frozen=True)
class Exchange:
    """A turn, or a call of a tool."""

    step: Node
    lines: list[Utterance]
    is_rejected: bool


def turns_and_calls(step: Node) -> list[Node]:
    if step.kind in (TURN, TOOL):
        return [step]
    return [child for child in step.children if child.kind in (TURN, TOOL)]


def positions(steps: Sequence[Node]) -> list[int]:
    return [at for step in steps for at in (step.started, step.ended) if at]


def exchanges(steps: Sequence[Node], values: Mapping[int, str]) -> list[Exchange]:
    lines = [list((_turn if step.kind == TURN else _call)(step, values)) for step in steps]
    following = [*lines[1:], []]
    return [
        Exchange(step, said, bool(after) and after[0].excerpt.text.startswith(ASKING_AGAIN))
        for step, said, after in zip(steps, lines, following, strict=False)
    ]


def _turn(step: Node, values: Mapping[int, str]) -> Iterator[Utterance]:
    for message in json.loads(values.get(step.started, "[]"))[:MAX_LINES_IN_A_TURN]:
        label = f"Result of {message['tool']}" if "tool" in message else message["role"]
        yield Utterance(_SPEAKERS.get(label, label), of_text(message["text"], step.started))
    if step.ended in values:
        reply = json.loads(values[step.ended])
        calls = reply.get("calls", [])[:MAX_LINES_IN_A_TURN]
        if thoughts := "\n\n".join(thought["text"] for thought in reply.get("thoughts", ())):
            yield Utterance("Reasoning", of_text(thoughts, step.ended), is_reply=True)
        if reply["text"] or not calls:
            label = "Reply, cut off" if reply["cut_off"] else "Reply"
            yield Utterance(label, of_text(reply["text"], step.ended), is_reply=True)
        for call in calls:
            yield Utterance(f"Calls {call['name']}", of_text(call["arguments"], step.ended), True)


def _call(step: Node, values: Mapping[int, str]) -> Iterator[Utterance]:
    if step.started in values:
        yield Utterance("Arguments", of_json(values[step.started], step.started))
    if step.ended in values:
        yield Utterance("Output", of_text(json.loads(values[step.ended])["text"], step.ended))
