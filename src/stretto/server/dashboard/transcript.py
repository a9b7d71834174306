"""An agent's turns with its model and its calls of tools, as a conversation."""

import json
import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import zip_longest

from stretto.agents.agent import ASKING_AGAIN
from stretto.core.journal import TURN
from stretto.server.dashboard.rendering import Excerpt, of_json, of_text
from stretto.server.dashboard.trace import Execution, Node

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

    execution: Execution
    lines: list[Utterance]
    is_rejected: bool


def turns_and_calls(step: Node) -> list[Execution]:
    """In the order of time, with those that a resume has since repeated or left behind."""
    parts = [step] if step.is_call else step.children
    found = (each for part in parts if part.is_call for each in part.executions)
    return sorted(found, key=lambda each: each.started)


def positions(steps: Sequence[Node | Execution]) -> list[int]:
    return [at for step in steps for at in (step.started, step.ended) if at]


def exchanges(agent: Node, calls: Sequence[Execution], values: Mapping[int, str]) -> list[Exchange]:
    lines = [list((_turn if call.step.kind == TURN else _call)(call, values)) for call in calls]
    gave_up = [e.ended for e in agent.executions if e.end and (e.end.rejected or e.end.stale)]
    found = []
    for call, said, after, next_said in zip_longest(calls, lines, calls[1:], lines[1:]):
        is_asked_again = bool(next_said) and next_said[0].excerpt.text.startswith(ASKING_AGAIN)
        was_last = any(call.ended < at < (after.started if after else math.inf) for at in gave_up)
        has_reply = call.step.kind == TURN and call.ended in values
        found.append(Exchange(call, said, has_reply and (is_asked_again or was_last)))
    return found


def _turn(step: Execution, values: Mapping[int, str]) -> Iterator[Utterance]:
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


def _call(step: Execution, values: Mapping[int, str]) -> Iterator[Utterance]:
    if step.started in values:
        yield Utterance("Arguments", of_json(values[step.started], step.started))
    if step.ended in values:
        yield Utterance("Output", of_text(json.loads(values[step.ended])["text"], step.ended))
