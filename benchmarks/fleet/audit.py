"""Holds what the runs gave and journaled against what the model server saw."""

from collections import defaultdict
from collections.abc import Callable, Sequence

from benchmarks.fleet.model import Call
from stretto import Result, Status
from stretto.core.journal import TURN, Event, StepEnded, StepStarted

AGENTS = ["draft", "check", "polish"]


class Broken(Exception):
    """A promise was not kept, or the case did not put it to the test."""


def require(condition: object, otherwise: str) -> None:
    if not condition:
        raise Broken(otherwise)


def require_ok(results: Sequence[Result]) -> None:
    for result in results:
        why = "; ".join(map(str, result.problems))
        require(result.status is Status.OK, f"Run {result.id} is {result.status}. {why}")


def committed(journal: Sequence[Event]) -> list[tuple[str, StepEnded]]:
    """Each answer of a model that the journal holds, after the name of its agent."""
    starts = {event.key: event for event in journal if isinstance(event, StepStarted)}
    return [
        (starts[starts[event.key].parent].name, event)
        for event in journal
        if isinstance(event, StepEnded)
        and event.status is Status.OK
        and starts[event.key].kind == TURN
    ]


def audit_chains(
    results: Sequence[Result],
    journals: dict[str, list[Event]],
    calls: Sequence[Call],
    excused: Callable[[Call], bool] = lambda call: False,
) -> list[Call]:
    """Check every run of `chain`, and give the calls whose answers were kept."""
    require_ok(results)
    by_stage = defaultdict(list)
    for call in calls:
        by_stage[call.run, call.prompt.count("#")].append(call)
    kept = []
    for result in results:
        answers, text = committed(journals[result.id]), result.id
        agents = [agent for agent, _ in answers]
        require(agents == AGENTS, f"Run {result.id} committed the steps {agents}.")
        for stage, (agent, end) in enumerate(answers):
            made, where = by_stage[result.id, stage], f"{agent} in run {result.id}"
            # Another prompt means that the step before it was acted on with two answers.
            require({call.prompt for call in made} == {text}, f"{where} had a wrong prompt.")
            answered = [call for call in made if f'"{call.answer}"' in end.value]
            require(answered, f"{where} has an answer that the model never gave.")
            again = [call for call in made if call.arrived > end.at and not excused(call)]
            require(not again, f"{where} was committed, and performed again: {again}")
            kept += answered
            text = answered[0].answer
        require(result.output == text, f"Run {result.id} gave {result.output!r}, not {text!r}.")
    return kept
