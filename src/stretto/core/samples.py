"""A plausible value for a JSON schema, to stand in for work that is not really done."""

import math
from typing import Any

MAX_DEPTH = 12
_FORMATS = {
    "date": "2000-01-01",
    "date-time": "2000-01-01T00:00:00Z",
    "time": "00:00:00",
    "duration": "PT1S",
    "email": "someone@example.com",
    "uri": "https://example.com/",
    "uuid": "00000000-0000-4000-8000-000000000000",
    "ipv4": "192.0.2.1",
}


def sample(schema: dict[str, Any], text: str = "text") -> Any:
    """It keeps to types, choices and bounds. For a `pattern` it needs the schema's `examples`."""
    return _Sampler(schema, text).value(schema, ())


class _Sampler:
    def __init__(self, root: dict[str, Any], text: str) -> None:
        self._root, self._text = root, text

    def value(self, node: Any, within: tuple[str, ...]) -> Any:
        match node:
            case {"const": value} | {"examples": [value, *_]} | {"enum": [value, *_]}:
                return value
            case {"$ref": str(reference)} if len(within) < MAX_DEPTH:
                return self.value(resolve(reference, self._root), (*within, reference))
            case {"anyOf": [*options]} | {"oneOf": [*options]} | {"allOf": [*options]} if options:
                return self.value(options[-1 if _is_recursive(within) else 0], within)
            case {"type": [first, *_]}:
                return self.value(node | {"type": first}, within)
            case {"properties": dict(properties)}:
                wanted = node.get("required", ()) if _is_recursive(within) else properties
                return {n: self.value(p, within) for n, p in properties.items() if n in wanted}
            case {"prefixItems": [*items]}:
                return [self.value(item, within) for item in items]
            case {"type": "array"}:
                usual = min(not _is_recursive(within), node.get("maxItems", 1))
                return [
                    self.value(node.get("items"), within)
                    for _ in range(max(node.get("minItems", 0), usual))
                ]
            case {"type": str(kind)}:
                return self._scalar(kind, node)
        return self._text

    def _scalar(self, kind: str, node: dict[str, Any]) -> Any:
        if kind in ("integer", "number"):
            return _number(node, whole=kind == "integer")
        if kind == "string":
            text = _FORMATS.get(node.get("format", ""), self._text)
            return text.ljust(node.get("minLength", 0), "x")[: node.get("maxLength")]
        return {"boolean": True, "object": {}}.get(kind)


def resolve(reference: str, root: dict[str, Any]) -> Any:
    """What a reference within the schema points to. Any other is taken as any value."""
    node: Any = root if reference.startswith("#") else {}
    for name in reference.split("/")[1:]:
        node = node.get(name, {}) if isinstance(node, dict) else {}
    return node


def _is_recursive(within: tuple[str, ...]) -> bool:
    return len(set(within)) < len(within)


def _number(node: dict[str, Any], *, whole: bool) -> float:
    above, below = node.get("exclusiveMinimum", -math.inf), node.get("exclusiveMaximum", math.inf)
    low, high = max(node.get("minimum", above), above), min(node.get("maximum", below), below)
    near = [
        round(edge) + step for edge in (low, high) if math.isfinite(edge) for step in (0, 1, -1)
    ]
    guesses = [node.get("multipleOf", 1), *near, *([] if whole else [(low + high) / 2])]
    return next((n for n in guesses if low <= n <= high and above < n < below), 1)
