"""An input for a team that was given none."""

import json
from collections.abc import Callable
from typing import Any

from pydantic import ValidationError

from stretto.checking.hints import Hints
from stretto.checking.shapes import record, schema_of
from stretto.checking.stand_ins import GUESS, TEXT, Scenario
from stretto.checking.wiring.tracer import in_lists
from stretto.core import Schema, StrettoError, explain, sample

Inputs = Callable[[Scenario], Any]


class NoInput(StrettoError):
    """No generated value passes the validators of the team's input."""


def generated_inputs(hints: Hints) -> Inputs:
    """Of the type that the first steps declare, or else with the fields that templates read."""
    read = [
        in_lists(record(dict.fromkeys(names, object)), depth)
        for depth, names in hints.input_fields.items()
        if names
    ]
    # The longest schema says the most: a list of tickets, rather than just a list.
    shape = max([*hints.input_shapes, *read, object], key=lambda s: len(str(schema_of(s))))
    schema = schema_of(shape)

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
