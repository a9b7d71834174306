"""JSON Schema: following references, embedding, validating, comparing, sampling and sketching.

A reference is only ever looked up in its own schema. Nothing here fetches an address.
"""

import json
import math
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Any, Literal, cast

JsonSchema = dict[str, Any]

MAX_MESSAGE_LENGTH = 300
_MAX_SAMPLE_DEPTH = 12
_DEFINITIONS = "#/$defs/"
_TYPE_WORDS = {
    "string": "text",
    "integer": "a whole number",
    "number": "a number",
    "boolean": "true or false",
    "array": "a list",
    "object": "an object",
    "null": "nothing",
}
_JSON_TYPES = {
    str: "string",
    bool: "boolean",
    int: "integer",
    float: "number",
    list: "array",
    dict: "object",
}
_SKETCH_WORDS = {"string": "text", "boolean": "true or false"}
_SKETCH_NOTES = {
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
_FORMAT_SAMPLES = {
    "date": "2000-01-01",
    "date-time": "2000-01-01T00:00:00Z",
    "time": "00:00:00",
    "duration": "PT1S",
    "email": "someone@example.com",
    "uri": "https://example.com/",
    "uuid": "00000000-0000-4000-8000-000000000000",
    "ipv4": "192.0.2.1",
}


def one_of(names: Iterable[str]) -> Any:
    """`Literal[...]` of names that are known only while a flow is being built."""
    return cast(Any, Literal)[tuple(names)]


def list_of(item: Any) -> Any:
    """`list[item]`, for a type that is known only while a flow is being built."""
    return cast(Any, list)[item]


# References


def reference_to(name: str) -> JsonSchema:
    return {"$ref": _DEFINITIONS + name}


def reference_in(node: Any) -> str | None:
    reference = node.get("$ref") if isinstance(node, dict) else None
    return reference if isinstance(reference, str) else None


def resolve(reference: str, root: JsonSchema) -> Any:
    """What a reference points to in `root`. One that leads nowhere allows any value."""
    node: Any = root if reference.startswith("#") else {}
    for name in reference.split("/")[1:]:
        node = node.get(name, {}) if isinstance(node, dict) else {}
    return node


def dereference(node: Any, root: JsonSchema) -> JsonSchema:
    """`node` with its reference replaced by the target's keywords. Its own keywords win."""
    if (reference := reference_in(node)) is None:
        return node if isinstance(node, dict) else {}
    target = resolve(reference, root)
    own = {key: value for key, value in node.items() if key != "$ref"}
    return (target if isinstance(target, dict) else {}) | own


def extract(node: Any, root: JsonSchema) -> JsonSchema:
    """A part of `root` as a schema of its own, or `{}` if its references would point nowhere."""
    part = dereference(node, root)
    return {} if '"$ref"' in json.dumps(part) else part


def options(node: JsonSchema, root: JsonSchema) -> list[Any]:
    """The simpler schemas that this one is a choice among, if any."""
    match node:
        case {"$ref": str(reference)}:
            return [resolve(reference, root)]
        case {"anyOf": [*branches]} | {"oneOf": [*branches]}:
            return branches
        case {"enum": [*values]} if "const" not in node:
            return [{"const": value, "enum": values} for value in values]
        case {"type": [*kinds]}:
            return [node | {"type": kind} for kind in kinds]
    return []


def constants(schema: JsonSchema) -> Iterator[Any]:
    """The fixed values that a schema offers, in order, through its references and unions."""

    def within(node: Any, outer: tuple[int, ...]) -> Iterator[Any]:
        if isinstance(node, dict) and id(node) not in outer:
            if "const" in node:
                yield node["const"]
            for option in options(node, schema):
                yield from within(option, (*outer, id(node)))

    return within(schema, ())


# Embedding


def wrap(schema: JsonSchema, field: str) -> JsonSchema:
    """An object whose one field has this schema. The definitions stay at the root."""
    inner = dict(schema)
    definitions = {"$defs": inner.pop("$defs")} if "$defs" in inner else {}
    return {"type": "object", "properties": {field: inner}, "required": [field], **definitions}


def embed(
    schema: JsonSchema, prefix: str, definitions: JsonSchema, location: str = _DEFINITIONS
) -> JsonSchema:
    """`schema` as one of several parts of a document, whose `definitions` are at `location`.

    Its own definitions are added to those, under names that start with `prefix`.
    """

    def renamed(node: Any) -> Any:
        match node:
            case {"$ref": str(reference), **rest}:
                return renamed(rest) | {"$ref": location + prefix + _name(reference)}
            case dict():
                return {key: renamed(child) for key, child in node.items()}
            case list():
                return [renamed(child) for child in node]
        return node

    embedded: JsonSchema = renamed(schema)
    own = embedded.pop("$defs", {}) | embedded.pop("definitions", {})
    definitions |= {prefix + name: part for name, part in own.items()}
    embedded.pop("$schema", None)
    return embedded


def with_definitions(schema: JsonSchema, definitions: JsonSchema) -> JsonSchema:
    return schema | {"$defs": definitions} if definitions else schema


def _name(reference: str) -> str:
    return reference.rpartition("/")[2]


# Validating


@dataclass(frozen=True)
class Violation:
    path: str
    message: str

    def __str__(self) -> str:
        return f"{self.path}: {self.message[:MAX_MESSAGE_LENGTH]}".removeprefix(": ")


def violation(
    schema: JsonSchema, value: Any, *, formats: bool = False, lenient: bool = False
) -> Violation | None:
    """The most telling way in which `value` breaks the schema, or None if it is valid.

    With `lenient`, a schema that is itself invalid or refers to an address accepts any value.
    """
    from jsonschema.exceptions import SchemaError, best_match
    from jsonschema.validators import validator_for
    from referencing import Registry
    from referencing.exceptions import Unresolvable

    dialect = validator_for(schema)
    checker = dialect.FORMAT_CHECKER if formats else None
    try:
        if lenient:
            dialect.check_schema(schema)
        # With an empty registry, a reference to an address is never fetched.
        validator = dialect(schema, registry=Registry(), format_checker=checker)
        error = best_match(validator.iter_errors(value))
    except (SchemaError, Unresolvable):
        if lenient:
            return None
        raise
    return Violation(".".join(map(str, error.absolute_path)), error.message) if error else None


# Comparing


def incompatibility(given: JsonSchema, wanted: JsonSchema, *, choices: bool = True) -> str | None:
    """Why a value of the schema `given` may not be one of `wanted`, or None if it fits.

    It compares types, fields and choices, and not bounds. What is undeclared is taken to fit.
    Without `choices`, any text fits a choice among texts.
    """
    return _Comparison(given, wanted, choices).fault(given, wanted, "it")


class _Comparison:
    def __init__(self, given: JsonSchema, wanted: JsonSchema, choices: bool) -> None:
        self._given, self._wanted, self._choices = given, wanted, choices
        self._open: set[tuple[int, int]] = set()

    def fault(self, given: Any, wanted: Any, path: str) -> str | None:
        # A pair that is being compared already is a recursive type, and fits if the rest does.
        if (
            not (isinstance(given, dict) and isinstance(wanted, dict))
            or (pair := (id(given), id(wanted))) in self._open
        ):
            return None
        self._open.add(pair)
        try:
            return self._fault(given, wanted, path)
        finally:
            self._open.remove(pair)

    def _fault(self, given: JsonSchema, wanted: JsonSchema, path: str) -> str | None:
        if branches := options(given, self._given):
            return _first(self.fault(option, wanted, path) for option in branches)
        if branches := options(wanted, self._wanted):
            faults = [self.fault(given, option, path) for option in branches]
            alike = (_type_of(dereference(o, self._wanted)) == _type_of(given) for o in branches)
            nearest = _first(f for f, is_alike in zip(faults, alike, strict=True) if is_alike)
            return (nearest or faults[0]) if all(faults) else None
        have, want = _type_of(given), _type_of(wanted)
        if have is None or want is None:
            return None
        # Its schema is an object's, but no dict or model accepts it.
        unhandled = _is_failed(given) and not _is_failed(wanted)
        if unhandled or (have != want and (have, want) != ("integer", "number")):
            what = "a Failed" if unhandled else _TYPE_WORDS.get(have, have)
            return f"{path} is {what}, where {_TYPE_WORDS.get(want, want)} is wanted"
        if choices := wanted.get("enum", [wanted["const"]] if "const" in wanted else None):
            return _outside(choices, given, path) if self._choices or "const" in given else None
        if have == "array":
            return self._in_items(given, wanted, path)
        return self._in_fields(given, wanted, path) if have == "object" else None

    def _in_items(self, given: JsonSchema, wanted: JsonSchema, path: str) -> str | None:
        have, want = given.get("prefixItems"), wanted.get("prefixItems")
        if have and want and len(have) != len(want):
            return f"{path} has {len(have)} items, where {len(want)} are wanted"
        length = len(have or want or [None])
        pairs = zip(
            have or [given.get("items")] * length,
            want or [wanted.get("items")] * length,
            strict=True,
        )
        return _first(
            self.fault(one, other, f"item {number} of {path}" if have else f"an item of {path}")
            for number, (one, other) in enumerate(pairs, 1)
        )

    def _in_fields(self, given: JsonSchema, wanted: JsonSchema, path: str) -> str | None:
        fields, known = given.get("properties"), wanted.get("properties", {})
        others = wanted.get("additionalProperties")
        if fields is None:
            values = given.get("additionalProperties")
            return _first(
                self.fault(values, w, f"a value of {path}") for w in (others, *known.values())
            )
        missing = [name for name in wanted.get("required", ()) if name not in fields]
        if missing and not given.get("additionalProperties"):
            return f"{path} has no field {missing[0]!r}; it has {', '.join(fields) or 'none'}"
        if others is False and (extra := [name for name in fields if name not in known]):
            return f"{path} has the field {extra[0]!r}, which is not allowed"
        prefix = "the field " if path == "it" else f"{path}."
        return _first(
            self.fault(f, known.get(name, others), prefix + name) for name, f in fields.items()
        )


def _outside(choices: list[Any], given: JsonSchema, path: str) -> str | None:
    if "const" in given and given["const"] in choices:
        return None
    value = json.dumps(given["const"], ensure_ascii=False) if "const" in given else "anything"
    return f"{path} may be {value}, where only {json.dumps(choices, ensure_ascii=False)} will do"


def _is_failed(node: JsonSchema) -> bool:
    return node.get("title") == "Failed"


def _type_of(node: JsonSchema) -> str | None:
    if "const" in node:
        return _JSON_TYPES.get(type(node["const"]), "null")
    return node.get("type", "object" if "properties" in node else None)


def _first(faults: Iterable[str | None]) -> str | None:
    return next(filter(None, faults), None)


# Sampling


def sample(
    schema: JsonSchema,
    text: str = "text",
    *,
    variant: int = 0,
    lean: bool = False,
    undeclared: str | None = None,
) -> Any:
    """A plausible value, to stand in for work that is not really done.

    It keeps to types, choices and bounds. For a `pattern` it needs the schema's `examples`.
    Each `variant` takes the next of every choice, and a `lean` value has only required fields.
    `undeclared` stands in where the schema allows anything, in place of `text`.
    """
    return _Sampler(schema, text, undeclared or text, variant, lean).value(schema, ())


@dataclass(frozen=True)
class _Sampler:
    _root: JsonSchema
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
            case {"$ref": str(reference)} if len(within) < _MAX_SAMPLE_DEPTH:
                return self.value(resolve(reference, self._root), (*within, reference))
            case {"anyOf": [*parts]} | {"oneOf": [*parts]} | {"allOf": [*parts]} if parts:
                turn = 0 if "allOf" in node else self._variant % len(parts)
                return self.value(parts[-1 if _is_recursive(within) else turn], within)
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

    def _scalar(self, kind: str, node: JsonSchema) -> Any:
        if kind in ("integer", "number"):
            return _number_within(node, whole=kind == "integer")
        if kind == "string":
            text = _FORMAT_SAMPLES.get(node.get("format", ""), self._text)
            return text.ljust(node.get("minLength", 0), "x")[: node.get("maxLength")]
        return {"boolean": self._variant % 2 == 0, "object": {}}.get(kind)


def _is_recursive(within: tuple[str, ...]) -> bool:
    return len(set(within)) < len(within)


def _number_within(node: JsonSchema, *, whole: bool) -> float:
    above, below = node.get("exclusiveMinimum", -math.inf), node.get("exclusiveMaximum", math.inf)
    low = max(node.get("minimum", -math.inf), above)
    high = min(node.get("maximum", math.inf), below)
    near = [
        round(edge) + step for edge in (low, high) if math.isfinite(edge) for step in (0, 1, -1)
    ]
    guesses = [node.get("multipleOf", 1), *near, *([] if whole else [(low + high) / 2])]
    return next((n for n in guesses if low <= n <= high and above < n < below), 1)


# Sketching


def sketch(schema: JsonSchema) -> str:
    """A schema described by example. That is far shorter, and small models copy a shape more
    reliably than they read a schema."""
    return _sketch(schema, schema.get("$defs", {}), ())


def _sketch(node: Any, definitions: JsonSchema, within: tuple[str, ...]) -> str:
    if not isinstance(node, dict):
        return "any JSON"
    notes = [wording.format(node[key]) for key, wording in _SKETCH_NOTES.items() if key in node]
    shape = _sketch_shape(node, definitions, within)
    return f"{shape} ({'; '.join(notes)})" if notes else shape


def _sketch_shape(node: JsonSchema, definitions: JsonSchema, within: tuple[str, ...]) -> str:
    def inner(child: Any) -> str:
        return _sketch(child, definitions, within)

    match node:
        case {"$ref": str(reference)}:
            name = _name(reference)
            if name in within:
                return f"another {name}, of the same shape"
            return _sketch(definitions.get(name), definitions, (*within, name))
        case {"const": value}:
            return json.dumps(value, ensure_ascii=False)
        case {"enum": values}:
            return " or ".join(json.dumps(value, ensure_ascii=False) for value in values)
        case {"anyOf": branches} | {"oneOf": branches}:
            return " or ".join(map(inner, branches))
        case {"properties": properties}:
            return "{" + ", ".join(f'"{k}": {inner(v)}' for k, v in properties.items()) + "}"
        case {"prefixItems": items}:
            return f"[{', '.join(map(inner, items))}]"
        case {"type": "array"}:
            return f"[{inner(node.get('items'))}, ...]"
        case {"type": "object"}:
            return f"{{any key: {inner(node.get('additionalProperties'))}, ...}}"
        case {"type": str(kind)}:
            return _SKETCH_WORDS.get(kind, kind)
    return "any JSON"
