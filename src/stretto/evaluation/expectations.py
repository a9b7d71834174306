"""What a case may expect of an output.

An operator is a key of the case, and every key below it is a field of the output. So the two are
never confused, whatever the fields are called.
"""

import json
import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from stretto.documents.yaml_file import Place

EXPECT, CONTAINS, NOT_CONTAINS, MATCHES = "expect", "contains", "not_contains", "matches"
OPERATORS = (EXPECT, CONTAINS, NOT_CONTAINS, MATCHES)
MAX_QUOTED = 120


@dataclass(frozen=True)
class Expectation:
    operator: str
    wanted: Any

    def mistakes(self) -> Iterator[tuple[Place, str]]:
        """Where it could check nothing, whatever the output."""
        if self.wanted is None or self.wanted == {}:
            yield (), "this is empty, so it checks nothing."
        elif self.operator != EXPECT:
            yield from _mistakes(self.operator, self.wanted, ())

    def faults(self, output: Any) -> list[str]:
        """How an output, as plain data, falls short of it."""
        return list(_faults(self.operator, self.wanted, output, "output"))


def _mistakes(operator: str, wanted: Any, place: Place) -> Iterator[tuple[Place, str]]:
    if wanted in (None, "", [], {}):
        yield place, "this is empty, so it checks nothing."
    elif isinstance(wanted, dict | list):
        for key, part in wanted.items() if isinstance(wanted, dict) else enumerate(wanted):
            yield from _mistakes(operator, part, (*place, key))
    elif operator == MATCHES and not isinstance(wanted, str):
        yield place, "a regular expression is text. Put it in quotes."
    elif operator == MATCHES:
        try:
            re.compile(wanted)
        except (re.error, OverflowError, RecursionError) as error:
            yield place, f"this is not a regular expression ({error})."


def _faults(operator: str, wanted: Any, actual: Any, path: str) -> Iterator[str]:
    if isinstance(wanted, dict) and wanted and isinstance(actual, dict):
        for field, part in wanted.items():
            if field in actual:
                yield from _faults(operator, part, actual[field], f"{path}.{field}")
            else:
                yield f"{path} has no field {quoted(field)}"
    elif operator == EXPECT:
        yield from _differences(wanted, actual, path)
    elif isinstance(wanted, list):
        for part in wanted:
            yield from _faults(operator, part, actual, path)
    elif (found := _search(operator, wanted, actual)) is None:
        yield f"{path} is {quoted(actual)}, which cannot be searched for {quoted(wanted)}"
    elif found == (operator == NOT_CONTAINS):
        verb = "contains" if found else f"does not {'match' if operator == MATCHES else 'contain'}"
        yield f"{path} {verb} {quoted(wanted)}: it is {quoted(actual)}"


def _differences(wanted: Any, actual: Any, path: str) -> Iterator[str]:
    if isinstance(wanted, list) and isinstance(actual, list) and len(wanted) == len(actual):
        for position, (part, item) in enumerate(zip(wanted, actual, strict=True)):
            yield from _faults(EXPECT, part, item, f"{path}[{position}]")
    elif isinstance(wanted, str) and isinstance(actual, str) and wanted.strip() == actual.strip():
        return
    elif wanted != actual or isinstance(wanted, bool) != isinstance(actual, bool):
        yield f"{path} is {quoted(actual)}, not {quoted(wanted)}"


def _search(operator: str, wanted: Any, actual: Any) -> bool | None:
    """None where nothing could ever be found, which must not pass for being absent."""
    if isinstance(actual, str) and isinstance(wanted, str):
        return bool(re.search(wanted, actual)) if operator == MATCHES else wanted in actual
    if not isinstance(actual, list) or operator == MATCHES:
        return None
    if actual and not any(_is_comparable(wanted, item) for item in actual):
        return None
    return any(not any(_faults(EXPECT, wanted, item, "")) for item in actual)


def _is_comparable(wanted: Any, item: Any) -> bool:
    if isinstance(wanted, dict):
        return isinstance(item, dict) and wanted.keys() <= item.keys()
    return isinstance(item, str if isinstance(wanted, str) else int | float)


def quoted(value: object) -> str:
    text = json.dumps(value, ensure_ascii=False)
    return text if len(text) <= MAX_QUOTED else f"{text[:MAX_QUOTED]}..."
