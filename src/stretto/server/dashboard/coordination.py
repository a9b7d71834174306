"""A run's messages, its writes to the board, and its races, rulings, routes and plans."""

import json
import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from stretto.coordination.board import Entry, WriteResult
from stretto.coordination.messages import SEND, TRANSFER, Message
from stretto.coordination.staleness import WRITE
from stretto.core import Schema
from stretto.core.journal import AGENT, HANDOFF, NOTE, TIMER
from stretto.core.values import digest, to_json, without_notes
from stretto.patterns.route import ROUTE
from stretto.server.dashboard.rendering import Excerpt, of_value
from stretto.server.dashboard.trace import SUCCESSES, Node, Trace

MAX_EXCERPT = 1000
MAX_RIVALS = 20

RULING, PLAN = "ruling", "tasks"

_WRITE_RESULT: Schema[WriteResult] = Schema(WriteResult)
_SCORER = "score"
_SCORE: Schema[float] = Schema(float)


@dataclass(frozen=True)
class Sent:
    step: Node
    message: Message
    payload: Excerpt


@dataclass(frozen=True)
class Write:
    step: Node
    key: str
    board: str
    """Empty for the run's own."""
    made: bool
    entry: Entry[Any] | None
    """The version that it made, or else the one in its way."""
    value: Excerpt | None


@dataclass(frozen=True)
class Stance:
    source: str
    value: Excerpt
    won: bool


@dataclass(frozen=True)
class Contestant:
    step: Node
    score: float | None
    won: bool


@dataclass(frozen=True)
class Decision:
    what: str
    """Ruling, Race, Route or Plan."""
    step: Node
    summary: str
    positions: Sequence[Stance] = ()
    runners: Sequence[Contestant] = ()


def send_steps(trace: Trace) -> list[Node]:
    return _done(trace, SEND)


def messages(steps: Sequence[Node], values: Mapping[int, str]) -> list[Sent]:
    read = ((step, TRANSFER.read(values[step.ended]).message) for step in steps)
    return [Sent(s, m, of_value(m.payload, s.ended, MAX_EXCERPT)) for s, m in read if m]


def write_steps(trace: Trace, key: str) -> list[Node]:
    """From the journal, which unlike the board also has the writes that were refused."""
    return [step for step in _done(trace, WRITE) if key in ("", _key_of(step))]


def _done(trace: Trace, kind: str) -> list[Node]:
    steps = (s for s in trace.nodes.values() if s.kind == kind and s.record.status in SUCCESSES)
    return sorted(steps, key=lambda step: step.ended)


def writes(steps: Sequence[Node], values: Mapping[int, str]) -> list[Write]:
    found = []
    for step in steps:
        attempt = _WRITE_RESULT.read(values[step.ended])
        _, (address, *details) = json.loads(values[step.started])
        value: Excerpt | None
        if attempt.made and attempt.entry and not attempt.entry.deleted:
            written = without_notes(to_json(attempt.entry.value))
            value = of_value(written, step.ended, MAX_EXCERPT)
        elif details:
            value = of_value(details[0][0], step.started, MAX_EXCERPT) if details[0] else None
        else:
            continue  # An update with an async change, whose write is a step of its own.
        board = f"{address['kind']} {address['name']}" if address["name"] else ""
        found.append(Write(step, _key_of(step), board, attempt.made, attempt.entry, value))
    return found


def _key_of(write: Node) -> str:
    return write.record.start.name.partition(" ")[2]


def decision_steps(trace: Trace) -> list[Node]:
    return [step for step in trace.nodes.values() if step.kind == "race" or _is_note(step)]


def _is_note(step: Node) -> bool:
    """Whether it is a pattern's own note. A user's code may give a note any name."""
    if step.kind != NOTE or not (step.parent and step.end):
        return False
    known = (("arbitration", RULING), (ROUTE, ROUTE), ("plan", PLAN), (AGENT, HANDOFF))
    return (step.parent.kind, step.record.start.name) in known


def decision_positions(step: Node) -> list[int]:
    """The positions of the values that `decision` reads."""
    return _race_positions(step) if step.kind == "race" else [step.ended]


def decision(step: Node, values: Mapping[int, str]) -> Decision:
    if step.kind == "race":
        return Decision("Race", step, "", runners=_contestants(step, values)[:MAX_RIVALS])
    assert step.parent is not None and step.end is not None
    summary = step.end.reason or ""
    if step.record.start.name != RULING:
        kind = HANDOFF if step.parent.kind == AGENT else step.parent.kind
        return Decision(kind.capitalize(), step.parent, summary)
    ruling = json.loads(values[step.ended])
    held = [ruling["winner"], *ruling["dissent"][:MAX_RIVALS]]
    positions = [
        Stance(p["source"], of_value(p["value"], step.ended, MAX_EXCERPT), not place)
        for place, p in enumerate(held)
    ]
    return Decision("Ruling", step.parent, summary, positions)


def _race_positions(race: Node) -> list[int]:
    """The positions of the values that `_contestants` reads."""
    scorers = [child for child in race.children if child.name == _SCORER]
    return [*(step.started for step in scorers), *(s.ended for s in (*scorers, *race.decisions))]


def _contestants(race: Node, values: Mapping[int, str]) -> list[Contestant]:
    """The winner first. The journal does not name it, so it is worked out."""
    entered: list[Node] = []
    scores: dict[Node, float] = {}
    for child in race.children:
        if scored := _scored_by(child, race, entered, values):
            if child.ended in values:
                scores[scored] = _SCORE.read(values[child.ended])
        elif child.kind != TIMER:
            entered.append(child)
    winner = _winner(race, entered, scores, values)
    entered.sort(key=lambda step: step is not winner)
    return [Contestant(step.visible, scores.get(step), step is winner) for step in entered]


def _scored_by(
    step: Node, race: Node, entered: Sequence[Node], values: Mapping[int, str]
) -> Node | None:
    """Only a scorer's key says whose output it got. This is the key that `Scope.child` makes."""
    if step.name == _SCORER and step.started in values:
        for place, runner in enumerate(entered):
            call = digest(_SCORER, repr(place), values[step.started])
            if step.key == digest(race.key, f"{call}/0", "0"):
                return runner
    return None


def _winner(
    race: Node, entered: Sequence[Node], scores: Mapping[Node, float], values: Mapping[int, str]
) -> Node | None:
    if race.record.status not in SUCCESSES:
        return None
    good = {step.key: step for step in entered if step.record.status in SUCCESSES}
    if scored := [step for step in good.values() if step in scores]:
        return max(scored, key=lambda step: -math.inf if math.isnan(scores[step]) else scores[step])
    finished = (
        json.loads(values[order.ended]) for order in race.decisions if order.ended in values
    )
    return next((good[key] for key in finished if key in good), None)
