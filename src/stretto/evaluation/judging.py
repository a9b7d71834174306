"""Judges an output: by a case's expectations, and by a user's scoring function.

An operator is a key of the case, and every key below it is a field of the output."""

import inspect
import json
import re
import traceback
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self, SupportsFloat

from stretto.core import StrettoError, UsageError
from stretto.core.concurrency import in_thread
from stretto.documents.yaml_file import Place, likely
from stretto.evaluation.cases import EvalCase
from stretto.teamfile.modules import load_module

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


SCORE = "score"
MIN_SCORE = 0.5


class Unscored(StrettoError):
    """The scoring function failed, which says nothing about the team."""


@dataclass(frozen=True)
class Scorer:
    function: Callable[[EvalCase, Any], Any]
    minimum: float = MIN_SCORE
    """What each metric must reach for the case to pass."""

    @classmethod
    def load(cls, target: str, minimum: float) -> Self:
        file, _, name = target.rpartition(":")
        if not (file.lower().endswith(".py") and name):
            raise UsageError(f"--score takes a function, as file.py:name, and not {target}.")
        if not 0 < minimum <= 1:
            raise UsageError(f"--min-score must be above 0 and at most 1, not {minimum}.")
        variables = vars(load_module(Path(file)))
        if name not in variables:
            functions = [key for key, value in variables.items() if inspect.isfunction(value)]
            raise UsageError(f"{file} has no function {name!r}. {likely(name, functions)}")
        try:
            inspect.signature(variables[name]).bind("case", "output")
        except (TypeError, ValueError):
            raise UsageError(f"{target} must be a function: def {name}(case, output)") from None
        return cls(variables[name], minimum)

    async def measure(self, case: EvalCase, output: object) -> dict[str, float]:
        try:
            given = await in_thread(self.function, case, output)
            given = await given if inspect.isawaitable(given) else given
        except (Exception, SystemExit) as error:  # noqa: BLE001 - it can raise anything.
            raise _raised(error) from None
        metrics = given if isinstance(given, Mapping) else {SCORE: given}
        if not (metrics and all(map(_is_score, metrics.values()))):
            raise Unscored(
                f"the scoring function gave {given!r:.80}. It must give a bool, a number from 0 "
                "to 1, or a dict of those"
            )
        return {str(name): float(value) for name, value in metrics.items()}

    def faults(self, scores: Mapping[str, float]) -> list[str]:
        low = {name: score for name, score in scores.items() if score < self.minimum}
        return [f"{name} is {score:g}, below {self.minimum:g}" for name, score in low.items()]


def _is_score(value: object) -> bool:
    try:  # By what it can do, since NumPy's bool is neither a bool nor a number.
        return isinstance(value, SupportsFloat) and 0 <= float(value) <= 1
    except (TypeError, ValueError, OverflowError):
        return False


def _raised(error: BaseException) -> Unscored:
    frame = traceback.extract_tb(error.__traceback__)[-1]
    where = f"{Path(frame.filename).name}, line {frame.lineno}"
    return Unscored(f"the scoring function raised {type(error).__name__}: {error} ({where})")
