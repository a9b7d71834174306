"""What to tell the user whose playbook does not fit its schema."""

import difflib
from collections.abc import Mapping
from typing import Any

from pydantic import ValidationError
from pydantic_core import ErrorDetails

from stretto.documents.yaml_file import Place, likely
from stretto.teams.contract.playbook import Missing, Playbook, Rule, Standard, Topic

_TEXT = "it must be text. Put it in quotes."
_MAPPING = "it must be a mapping, with its keys indented below it."
_FAULTS = {
    "string_type": _TEXT,
    "dataclass_type": _TEXT,
    "dict_type": _MAPPING,
    "model_type": _MAPPING,
    "tuple_type": "it must be a list. Write it as [one, two].",
    "literal_error": "it must be {expected}.",
    "string_pattern_mismatch": "a name takes 1 to 60 letters, digits, spaces, _ or -.",
    "string_too_long": "it takes at most {max_length:,} characters.",
    "too_long": "it takes at most {max_length} entries.",
    "value_error": "{error}.",
}


def keys_at(place: Place) -> list[str] | None:
    """The keys of the mapping there: empty if the user names them, None if it is a value."""
    match place:
        case []:
            return ["extends", *Playbook.model_fields]
        case ["topics" | "compliance"]:
            return []
        case ["topics", _]:
            return list(Topic.model_fields)
        case ["compliance", _]:
            return list(Rule.model_fields)
        case ["topics", _, "standard"]:
            return list(Standard.model_fields)
        case ["topics", _, "missing"]:
            return list(Missing.model_fields)
    return None


def diagnose(error: ValidationError, inherited: Mapping[str, Any]) -> tuple[Place, str]:
    """The place of the fault to mend first, and what to say about it."""
    # A mistyped key is also a missing one.
    detail = max(error.errors(), key=lambda detail: detail["type"] == "extra_forbidden")
    place = [part for part in detail["loc"] if part != "[key]"]
    if detail["type"] == "extra_forbidden":
        return place, f"this key is unknown. {likely(str(place[-1]), keys_at(place[:-1]) or [])}"
    if detail["type"] == "missing":
        return _of_missing_key(place, inherited)
    return place, _described(detail)


def _of_missing_key(place: Place, inherited: Mapping[str, Any]) -> tuple[Place, str]:
    """An entry that lacks a key may be an override whose name is mistyped."""
    if len(place) > 2:
        name, known = str(place[1]), list(inherited.get(str(place[0]), ()))
        if name not in known and (close := difflib.get_close_matches(name.lower(), known, 1)):
            return place[:2], f"as a new entry it needs {place[-1]}. Did you mean {close[0]!r}?"
    return place, "this key is missing. Add it."


def _described(detail: ErrorDetails) -> str:
    if fault := _FAULTS.get(detail["type"]):
        return fault.format(**detail.get("ctx", {}))
    return f"{detail['msg']}."
