"""Whether what one step gives can be another's input, by their JSON schemas."""

import json
from collections.abc import Iterable
from typing import Any

from stretto.core.samples import resolve

_WORDS = {
    "string": "text",
    "integer": "a whole number",
    "number": "a number",
    "boolean": "true or false",
    "array": "a list",
    "object": "an object",
    "null": "nothing",
}
_KINDS = {
    str: "string",
    bool: "boolean",
    int: "integer",
    float: "number",
    list: "array",
    dict: "object",
}


def misfit(given: dict[str, Any], wanted: dict[str, Any], *, choices: bool = True) -> str | None:
    """Why a value of the schema `given` may not be one of `wanted`, or None if it fits.

    It compares types, fields and choices, and not bounds. What is undeclared is taken to fit.
    Without `choices`, any text fits a choice among texts.
    """
    return _Comparison(given, wanted, choices).fault(given, wanted, "it")


class _Comparison:
    def __init__(self, given: dict[str, Any], wanted: dict[str, Any], choices: bool) -> None:
        self._given, self._wanted, self._choices = given, wanted, choices
        self._open: set[tuple[int, int]] = set()

    def fault(self, given: Any, wanted: Any, place: str) -> str | None:
        # A pair that is being compared already is a recursive type, and fits if the rest does.
        if (
            not (isinstance(given, dict) and isinstance(wanted, dict))
            or (pair := (id(given), id(wanted))) in self._open
        ):
            return None
        self._open.add(pair)
        try:
            return self._fault(given, wanted, place)
        finally:
            self._open.remove(pair)

    def _fault(self, given: dict[str, Any], wanted: dict[str, Any], place: str) -> str | None:
        if options := _options(given, self._given):
            return _first(self.fault(option, wanted, place) for option in options)
        if options := _options(wanted, self._wanted):
            faults = [self.fault(given, option, place) for option in options]
            alike = (_kind(_resolved(o, self._wanted)) == _kind(given) for o in options)
            nearest = _first(f for f, is_alike in zip(faults, alike, strict=True) if is_alike)
            return (nearest or faults[0]) if all(faults) else None
        have, want = _kind(given), _kind(wanted)
        if have is None or want is None:
            return None
        # Its schema is an object's, but no dict or model accepts it.
        unhandled = _is_failed(given) and not _is_failed(wanted)
        if unhandled or (have != want and (have, want) != ("integer", "number")):
            what = "a Failed" if unhandled else _WORDS.get(have, have)
            return f"{place} is {what}, where {_WORDS.get(want, want)} is wanted"
        if choices := wanted.get("enum", [wanted["const"]] if "const" in wanted else None):
            return _outside(choices, given, place) if self._choices or "const" in given else None
        if have == "array":
            return self._in_items(given, wanted, place)
        return self._in_fields(given, wanted, place) if have == "object" else None

    def _in_items(self, given: dict[str, Any], wanted: dict[str, Any], place: str) -> str | None:
        have, want = given.get("prefixItems"), wanted.get("prefixItems")
        if have and want and len(have) != len(want):
            return f"{place} has {len(have)} items, where {len(want)} are wanted"
        length = len(have or want or [None])
        pairs = zip(
            have or [given.get("items")] * length,
            want or [wanted.get("items")] * length,
            strict=True,
        )
        return _first(
            self.fault(one, other, f"item {number} of {place}" if have else f"an item of {place}")
            for number, (one, other) in enumerate(pairs, 1)
        )

    def _in_fields(self, given: dict[str, Any], wanted: dict[str, Any], place: str) -> str | None:
        fields, known = given.get("properties"), wanted.get("properties", {})
        others = wanted.get("additionalProperties")
        if fields is None:
            values = given.get("additionalProperties")
            return _first(
                self.fault(values, w, f"a value of {place}") for w in (others, *known.values())
            )
        missing = [name for name in wanted.get("required", ()) if name not in fields]
        if missing and not given.get("additionalProperties"):
            return f"{place} has no field {missing[0]!r}; it has {', '.join(fields) or 'none'}"
        if others is False and (extra := [name for name in fields if name not in known]):
            return f"{place} has the field {extra[0]!r}, which is not allowed"
        prefix = "the field " if place == "it" else f"{place}."
        return _first(
            self.fault(f, known.get(name, others), prefix + name) for name, f in fields.items()
        )


def _outside(choices: list[Any], given: dict[str, Any], place: str) -> str | None:
    if "const" in given and given["const"] in choices:
        return None
    value = json.dumps(given["const"], ensure_ascii=False) if "const" in given else "anything"
    return f"{place} may be {value}, where only {json.dumps(choices, ensure_ascii=False)} will do"


def _options(node: dict[str, Any], root: dict[str, Any]) -> list[Any]:
    """The simpler schemas that this one is a choice among, if any."""
    match node:
        case {"$ref": str(reference)}:
            return [resolve(reference, root)]
        case {"anyOf": [*options]} | {"oneOf": [*options]}:
            return options
        case {"enum": [*values]} if "const" not in node:
            return [{"const": value, "enum": values} for value in values]
        case {"type": [*kinds]}:
            return [node | {"type": kind} for kind in kinds]
    return []


def _resolved(node: Any, root: dict[str, Any]) -> dict[str, Any]:
    target = resolve(node["$ref"], root) if isinstance(node, dict) and "$ref" in node else node
    return target if isinstance(target, dict) else {}


def _is_failed(node: dict[str, Any]) -> bool:
    return node.get("title") == "Failed"


def _kind(node: dict[str, Any]) -> str | None:
    if "const" in node:
        return _KINDS.get(type(node["const"]), "null")
    return node.get("type", "object" if "properties" in node else None)


def _first(faults: Iterable[str | None]) -> str | None:
    return next(filter(None, faults), None)
