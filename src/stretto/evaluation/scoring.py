"""A user's scoring function."""

import inspect
import traceback
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self, SupportsFloat

from stretto.core import StrettoError, UsageError
from stretto.core.concurrency import in_thread
from stretto.documents.yaml_file import likely
from stretto.evaluation.cases import EvalCase
from stretto.teamfile.modules import load_module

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
