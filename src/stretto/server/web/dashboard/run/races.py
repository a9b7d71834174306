"""Who ran in a race, what each scored, and who won. The journal does not name the winner."""

import json
import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from stretto.core import Schema
from stretto.core.history import TIMER
from stretto.core.values import digest
from stretto.server.web.dashboard.run.node import SUCCESSES, Node

_SCORER = "score"
_SCORE: Schema[float] = Schema(float)


@dataclass(frozen=True)
class Runner:
    step: Node
    score: float | None
    won: bool


def positions(race: Node) -> list[int]:
    """Of the values that `runners` reads."""
    scorers = [child for child in race.children if child.name == _SCORER]
    return [*(step.started for step in scorers), *(s.ended for s in (*scorers, *race.decisions))]


def runners(race: Node, values: Mapping[int, str]) -> list[Runner]:
    """The winner first."""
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
    return [Runner(step.face, scores.get(step), step is winner) for step in entered]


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
