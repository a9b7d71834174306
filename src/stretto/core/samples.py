"""A plausible value for a JSON schema, to stand in for work that is not really done."""

import math
from dataclasses import dataclass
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


def sample(
    schema: dict[str, Any],
    text: str = "text",
    *,
    variant: int = 0,
    lean: bool = False,
    undeclared: str | None = None,
) -> Any:
    """It keeps to types, choices and bounds. For a `pattern` it needs the schema's `examples`.

    Each `variant` takes the next of every choice, and a `lean` value has only required fields.
    `undeclared` stands in where the schema allows anything, in place of `text`.
    """
    return _Sampler(schema, text, undeclared or text, variant, lean).value(schema, ())


@dataclass(frozen=True)
class _Sampler:
    _root: dict[str, Any]
    _text: str
    _undeclared: str
    _variant: int
    _lean: bool

    def value(self, node: Any, within: tuple[str, ...]) -> Any:
        match node:
            case {"const": value} | {"examples": [value, *_]}:
                return value
            case {"enum": [*values]} if values:
                return values[self._variant % len(values)]
            case {"$ref": str(reference)} if len(within) < MAX_DEPTH:
                return self.value(resolve(reference, self._root), (*within, reference))
            case {"anyOf": [*options]} | {"oneOf": [*options]} | {"allOf": [*options]} if options:
                turn = 0 if "allOf" in node else self._variant % len(options)
                return self.value(options[-1 if _is_recursive(within) else turn], within)
            case {"type": [first, *_]}:
                return self.value(node | {"type": first}, within)
            case {"properties": dict(properties)}:
                wanted = (
                    node.get("required", ()) if self._lean or _is_recursive(within) else properties
                )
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
        return self._undeclared

    def _scalar(self, kind: str, node: dict[str, Any]) -> Any:
        if kind in ("integer", "number"):
            return _number(node, whole=kind == "integer")
        if kind == "string":
            text = _FORMATS.get(node.get("format", ""), self._text)
            return text.ljust(node.get("minLength", 0), "x")[: node.get("maxLength")]
        return {"boolean": self._variant % 2 == 0, "object": {}}.get(kind)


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
