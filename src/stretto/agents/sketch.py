"""Describes a JSON schema by example. It is far shorter than the schema, and small models copy
a shape more reliably than they read a schema."""

import json
from typing import Any

_WORDS = {"string": "text", "boolean": "true or false"}
_BOUNDS = {
    "minimum": "at least {}",
    "maximum": "at most {}",
    "exclusiveMinimum": "above {}",
    "exclusiveMaximum": "below {}",
    "minLength": "at least {} characters",
    "maxLength": "at most {} characters",
    "minItems": "at least {} items",
    "maxItems": "at most {} items",
    "pattern": "matching {}",
    "format": "{}",
    "description": "{}",
}


def sketch(schema: dict[str, Any]) -> str:
    return _sketch(schema, schema.get("$defs", {}), ())


def _sketch(node: Any, definitions: dict[str, Any], within: tuple[str, ...]) -> str:
    if not isinstance(node, dict):
        return "any JSON"
    notes = [wording.format(node[key]) for key, wording in _BOUNDS.items() if key in node]
    shape = _shape(node, definitions, within)
    return f"{shape} ({'; '.join(notes)})" if notes else shape


def _shape(node: dict[str, Any], definitions: dict[str, Any], within: tuple[str, ...]) -> str:
    def inner(child: Any) -> str:
        return _sketch(child, definitions, within)

    match node:
        case {"$ref": str(reference)}:
            name = reference.rpartition("/")[2]
            if name in within:
                return f"another {name}, of the same shape"
            return _sketch(definitions.get(name), definitions, (*within, name))
        case {"const": value}:
            return json.dumps(value, ensure_ascii=False)
        case {"enum": values}:
            return " or ".join(json.dumps(value, ensure_ascii=False) for value in values)
        case {"anyOf": options} | {"oneOf": options}:
            return " or ".join(map(inner, options))
        case {"properties": properties}:
            return "{" + ", ".join(f'"{k}": {inner(v)}' for k, v in properties.items()) + "}"
        case {"prefixItems": items}:
            return f"[{', '.join(map(inner, items))}]"
        case {"type": "array"}:
            return f"[{inner(node.get('items'))}, ...]"
        case {"type": "object"}:
            return f"{{any key: {inner(node.get('additionalProperties'))}, ...}}"
        case {"type": str(kind)}:
            return _WORDS.get(kind, kind)
    return "any JSON"
