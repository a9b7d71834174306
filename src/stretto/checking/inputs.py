"""An input for a team that was given none."""

import json
from collections.abc import Callable
from typing import Any

from pydantic import ValidationError

from stretto.checking.stand_ins import GUESS, TEXT, Scenario
from stretto.checking.wiring import Trace
from stretto.core import Schema, StrettoError, explain, list_of, sample
from stretto.core.wiring import dict_type, json_schema_of

Inputs = Callable[[Scenario], Any]


class NoInput(StrettoError):
    """No generated value passes the validators of the team's input."""


def generated_inputs(wiring: Trace) -> Inputs:
    """Of the type that the first steps declare, or else with the fields that templates read."""
    read = [(dict_type(dict.fromkeys(n, object)), d) for d, n in wiring.input_fields.items() if n]
    wanted = [_in_lists(*pair) for pair in (*wiring.hints.input_types, *read)]
    # The longest schema says the most: a list of tickets, rather than just a list.
    shape = max([*wanted, object], key=lambda s: len(str(json_schema_of(s))))
    schema = json_schema_of(shape)

    def generate(scenario: Scenario) -> Any:
        guess = GUESS if scenario.text == TEXT else f"{scenario.text} {GUESS}"
        for variant, lean in (scenario.number, False), (0, False), (0, True):
            value = sample(schema, scenario.text, variant=variant, lean=lean, undeclared=guess)
            try:
                return Schema(shape).read(json.dumps(value))
            except ValidationError as error:
                reason = explain(error)
        raise NoInput(f"no generated input is valid ({reason}). Give one with --input")

    return generate


def _in_lists(annotation: Any, depth: int) -> Any:
    return _in_lists(list_of(annotation), depth - 1) if depth else annotation
