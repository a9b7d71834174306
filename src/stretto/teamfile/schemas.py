"""A schema in a team file, as a type that steps can take and give."""

import copy
import json
import keyword
from dataclasses import make_dataclass
from typing import Any, get_origin

from pydantic_core import PydanticCustomError, core_schema

from stretto.core import File, Schema, canonical, plain, to_json
from stretto.core.files import MARK, by_id, files_in, from_json, is_schema
from stretto.core.schemas import MAX_MESSAGE_LENGTH, Violation, reference_in, resolve, violation
from stretto.documents.yaml_file import likely
from stretto.teamfile.sections import Location

WrittenSchema = str | dict[str, Any]

FILE = "file"
MAX_PARTS = 1000
MAX_DEPTH = 20

_HOLD_ONE = """additionalProperties contains else if items not propertyNames then unevaluatedItems
unevaluatedProperties""".split()
_HOLD_A_LIST = "allOf anyOf oneOf prefixItems".split()
_HOLD_NAMES = "dependentSchemas patternProperties properties".split()
_HOLD_NONE = """const default dependentRequired deprecated description enum examples
exclusiveMaximum exclusiveMinimum format maxContains maximum maxItems maxLength maxProperties
minContains minimum minItems minLength minProperties multipleOf pattern readOnly required title
type uniqueItems writeOnly""".split()
_HOLD_DATA = "const default enum examples".split()
_LEFT_OUT = "$comment $defs $id $ref $schema definitions".split()
_KEYWORDS = [*_HOLD_ONE, *_HOLD_A_LIST, *_HOLD_NAMES, *_HOLD_NONE, *_LEFT_OUT]
_TYPES = "string integer number boolean array object null file".split()


def type_of(written: WrittenSchema, where: Location) -> Any:
    if written in (FILE, {"type": FILE}):
        return File
    if isinstance(written, dict):
        written = _file_types_spelled_out(written)
        _require_valid(written, where)
        schema = _Expansion(written, where).of(written, where, 0)
        return str if schema == {"type": "string"} else _type(schema)
    if ":" not in written:
        raise where.error("write a JSON Schema, such as {type: string}, or file.py:Model.")
    annotation = where.imported(written)
    if not (isinstance(annotation, type) or get_origin(annotation)):
        raise where.error(f"{written} is not a type. Name a pydantic model or a dataclass.")
    with where.locating_errors():
        Schema(annotation)
    return annotation


def _file_types_spelled_out(node: Any) -> Any:
    """`type: file` is our own addition to JSON Schema."""
    if isinstance(node, list):
        return [_file_types_spelled_out(part) for part in node]
    if not isinstance(node, dict):
        return node
    if node.get("type") == FILE:
        return node | Schema(File).json_schema
    return {k: v if k in _HOLD_DATA else _file_types_spelled_out(v) for k, v in node.items()}


def _require_valid(schema: dict[str, Any], where: Location) -> None:
    from jsonschema import Draft202012Validator, SchemaError

    try:
        with where.locating_errors():
            Draft202012Validator.check_schema(schema)
    except SchemaError as error:
        place = list(error.absolute_path)
        fault = f"this is not valid JSON Schema: {error.message[:MAX_MESSAGE_LENGTH]}."
        if "type" in place[-2:] and isinstance(error.instance, str):
            fault += f" {likely(error.instance, _TYPES)}"
        raise where.at(*place).error(fault) from None


class _Expansion:
    """Writes references out, so that validation never follows one, and refuses unknown keys."""

    def __init__(self, root: dict[str, Any], where: Location) -> None:
        self._root, self._root_location, self._parts = root, where, 0

    def of(self, schema: Any, where: Location, depth: int) -> Any:
        if not isinstance(schema, dict):
            return schema
        self._parts += 1
        if self._parts > MAX_PARTS or depth > MAX_DEPTH:
            raise self._root_location.error(
                f"this schema refers to itself, or has over {MAX_PARTS:,} parts or "
                f"{MAX_DEPTH} levels. Write it in Python, and name it as file.py:Model."
            )
        if is_schema(schema):
            return schema
        _require_known_names(schema, where)
        expanded = {
            key: self._under(key, value, where.at(key), depth + 1)
            for key, value in schema.items()
            if key not in _LEFT_OUT
        }
        if "properties" in schema:
            expanded.setdefault("type", "object")  # Or any text at all would be valid.
        if (reference := reference_in(schema)) is None:
            return expanded
        target = self._target(reference, where.at("$ref"), depth + 1)
        overlap = target.keys() & expanded.keys() - {"title", "description"}
        return {"allOf": [target, expanded]} if overlap else target | expanded

    def _under(self, key: str, value: Any, where: Location, depth: int) -> Any:
        if key in _HOLD_A_LIST and isinstance(value, list):
            return [self.of(part, where.at(n), depth) for n, part in enumerate(value)]
        if key in _HOLD_NAMES and isinstance(value, dict):
            return {name: self.of(part, where.at(name), depth) for name, part in value.items()}
        return self.of(value, where, depth) if key in _HOLD_ONE else value

    def _target(self, reference: str, where: Location, depth: int) -> Any:
        if not reference.startswith("#"):
            raise where.error("another file or address is never read. Copy the schema under $defs.")
        if not (isinstance(target := resolve(reference, self._root), dict) and target):
            raise where.error("this leads to no schema. Write it as '#/$defs/NAME', in quotes.")
        _require_valid(target, target_location := self._root_location.at(*reference.split("/")[1:]))
        return self.of(target, target_location, depth)


def _require_known_names(schema: dict[str, Any], where: Location) -> None:
    for key in schema:
        if key not in _KEYWORDS:
            close = likely(key, _KEYWORDS)
            fix = "Fields go under properties." if close.startswith("Choose") else close
            raise where.at(key).error(f"this is no keyword of JSON Schema. {fix}")
    fields = list(schema.get("properties", ()))
    for name in schema.get("required", ()) if fields else ():
        if name not in fields:
            raise where.at("required").error(f"{name!r} is no property. {likely(name, fields)}")


def _type(schema: dict[str, Any]) -> Any:
    """A type whose values are plain JSON that fits `schema`."""

    has_files = by_id(schema) != schema

    def validate(value: object) -> Any:
        data = checked = plain(value)
        if (held := files_in(value)) or has_files:
            data = _with_files(data, [schema], {canonical(file): file for file in held})
            checked = json.loads(to_json(data), object_hook=_as_given)
        if error := violation(schema, checked, formats=True):
            # A message starts with the value, which may be long, and ends with the reason.
            fault = str(Violation(error.path, error.message[-MAX_MESSAGE_LENGTH:]))
            raise PydanticCustomError("json_schema", "{fault}", {"fault": fault})
        return data

    # Templates and planners learn a type's fields from a dataclass. None is ever made of it.
    names = [name for name in schema.get("properties", ()) if _can_be_a_field(name)]
    carrier = make_dataclass("Inline", names, init=False) if names else type("Inline", (), {})
    hooks = {
        "__get_pydantic_core_schema__": lambda *_: core_schema.no_info_plain_validator_function(
            validate
        ),
        "__get_pydantic_json_schema__": lambda *_: copy.deepcopy(schema),
    }
    return type("Inline", (carrier,), {name: classmethod(hook) for name, hook in hooks.items()})


def _with_files(data: Any, schemas: list[Any], held: dict[str, File]) -> Any:
    """With each file that it held put back, and each that one of `schemas` asks for read."""
    schemas = [schema for schema in schemas if isinstance(schema, dict)]
    for schema in schemas:
        schemas += [p for key in _HOLD_A_LIST for p in schema.get(key, ()) if isinstance(p, dict)]
    if isinstance(data, list):
        return [_with_files(item, [s.get("items") for s in schemas], held) for item in data]
    if not isinstance(data, dict):
        return data
    if data.get("type") == MARK and (file := held.get(canonical(data))):
        return file
    if any(map(is_schema, schemas)):
        return from_json(data)

    def of(name: str) -> list[Any]:
        return [s.get("properties", {}).get(name, s.get("additionalProperties")) for s in schemas]

    return {name: _with_files(part, of(name), held) for name, part in data.items()}


def _as_given(fields: dict[str, Any]) -> dict[str, Any]:
    """A file's schema asks for its data, which its description lacks."""
    return fields | {"data": ""} if fields.get("type") == MARK else fields


def _can_be_a_field(name: str) -> bool:
    return name.isidentifier() and not (keyword.iskeyword(name) or name.startswith("__"))
