"""The fields of JSON, from a schema or from documents, whatever the types behind them are named."""

import json
from collections import defaultdict
from dataclasses import dataclass, field

from pydantic import TypeAdapter

from tests.surface.promises import REQUIRED, under

ANY_KEY = "*"
_KINDS = {str: "string", bool: "boolean", int: "integer", float: "number", type(None): "null"}


@dataclass
class Shape:
    """A list's items share their list's shape, so that their fields stand right under it."""

    kinds: set[str] = field(default_factory=set)
    values: set[str] = field(default_factory=set)
    fields: dict[str, "Shape"] = field(default_factory=lambda: defaultdict(Shape))
    is_required: bool = False
    is_declared: bool = False
    """Whether a schema has said what it is, so that no example need."""
    seen: set[str] | None = None
    """The fields that its examples had. A declared one that they all lack is not written."""

    def declare(self, schema, root=None, prefix="", within=()):
        """`root` holds what references point to. A type that holds itself is spelled out once."""
        root, self.is_declared = root or schema, True
        if reference := schema.get("$ref"):
            if reference in within:
                self.kinds.add(f"{prefix}the same again")
                return self
            return self.declare(_follow(reference, root), root, prefix, (*within, reference))
        if choices := schema.get("anyOf") or schema.get("oneOf"):
            self._declare_choices(choices, root, prefix, within)
        elif schema.get("type") == "array":
            for item in schema.get("prefixItems") or [schema.get("items", {})]:
                self.declare(item, root, f"{prefix}list of ", within)
        else:
            self.kinds.add(prefix + schema.get("type", "any"))
            self._declare_parts(schema, root, within)
        return self

    def _declare_choices(self, choices, root, prefix, within):
        """Of several objects, each is known by its rarest field."""
        objects = [_follow(choice.get("$ref"), root, choice) for choice in choices]
        objects = [each for each in objects if "properties" in each]
        for choice in choices:
            own = _follow(choice.get("$ref"), root, choice)
            if len(objects) < 2 or own not in objects:
                self.declare(choice, root, prefix, within)
                continue
            fields = own["properties"]
            uses = {name: sum(name in each["properties"] for each in objects) for name in fields}
            common = {name: fields[name] for name in fields if uses[name] == len(objects)}
            rest = {name: fields[name] for name in fields if name not in common}
            form = self.fields[f"with {min(own.get('required') or rest, key=uses.get)}"]
            self.declare(own | {"properties": common}, root, prefix, within)
            form.declare(own | {"properties": rest}, root, "", within)

    def _declare_parts(self, schema, root, within):
        choices = [schema["const"]] if "const" in schema else schema.get("enum", ())
        self.values |= set(map(json.dumps, choices))
        for name, part in schema.get("properties", {}).items():
            declared = self.fields[name].declare(part, root, "", within)
            declared.is_required = name in schema.get("required", ())
        for rest in (
            schema.get("additionalProperties"),
            *schema.get("patternProperties", {}).values(),
        ):
            if isinstance(rest, dict):
                self.fields[ANY_KEY].declare(rest, root, "", within)

    def observe(self, value, prefix=""):
        if isinstance(value, list):
            for item in value:
                self.observe(item, f"{prefix}list of ")
            return self
        if not self.is_declared:
            self.kinds.add(prefix + _KINDS.get(type(value), "object"))
        if isinstance(value, dict) and ANY_KEY not in self.fields and self._has_fields:
            self.seen = (self.seen or set()) | set(value)
            for name, part in value.items():
                self.fields[name].observe(part)
        return self

    @property
    def _has_fields(self):
        """As against data that is the user's own."""
        return bool(self.fields) or not self.is_declared

    def lines(self, *, is_input):
        """Of what is in it. Only in an input does it matter which fields are required."""
        lines = sorted(self.values)
        for name, shape in sorted(self.fields.items()):
            if self.seen is not None and name not in self.seen:
                continue
            assert shape.kinds or shape.fields, f"No example shows what {name} holds."
            kinds = " | ".join(sorted(shape.kinds, key=lambda kind: (kind == "null", kind)))
            required = REQUIRED * (is_input and shape.is_required)
            lines += under(f"{name}: {kinds or 'object'}{required}", shape.lines(is_input=is_input))
        return lines


def schema_of(annotation):
    return TypeAdapter(annotation).json_schema()


def _follow(reference, root, otherwise=None):
    if reference is None:
        return otherwise
    for key in reference.split("/")[1:]:
        root = root[key]
    return root
