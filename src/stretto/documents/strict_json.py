"""Reads JSON that a person or another program wrote."""

import json
import math
from collections import Counter
from typing import Any


def read_json(text: str) -> Any:
    """Raises `ValueError` where `json.loads` would lose a value."""
    return json.loads(text, parse_float=_finite, parse_constant=_finite, object_pairs_hook=_object)


def _finite(spelling: str) -> float:
    if not math.isfinite(number := float(spelling)):
        raise ValueError(f"{spelling} is not a finite number")
    return number


def _object(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    if len(fields := dict(pairs)) < len(pairs):
        ((key, _),) = Counter(key for key, _ in pairs).most_common(1)
        raise ValueError(f"the key {key!r} is given twice")
    return fields
