"""The types of the values that pass between steps. `object` is a type that nobody declared."""

from collections.abc import Collection, Iterable, Mapping
from dataclasses import fields, is_dataclass
from types import NoneType, UnionType
from typing import Annotated, Any, Literal, NotRequired, Union, cast, get_args, get_origin

from pydantic import BaseModel, PydanticUserError, WithJsonSchema
from typing_extensions import TypedDict, is_typeddict

from stretto.core import Schema, UsageError, incompatibility
from stretto.core.schemas import extract


def is_declared(shape: Any) -> bool:
    return shape is not object and shape is not Any


def options_of(shape: Any) -> tuple[Any, ...]:
    return get_args(shape) if get_origin(shape) in (Union, UnionType) else (shape,)


def either(shapes: Iterable[Any]) -> Any:
    options = tuple(option for shape in shapes for option in options_of(shape))
    return cast(Any, Union)[options] if options else object


def without(shape: Any, *unwanted: type) -> Any:
    return either(option for option in options_of(shape) if option not in unwanted)


def narrowed(shape: Any) -> Any:
    """What is known of a value after a condition, which may be there to tell its types apart."""
    return shape if len(options_of(shape)) == 1 else object


def tuple_of(shapes: Iterable[Any]) -> Any:
    return cast(Any, tuple)[tuple(shapes)]


def record(shapes: Mapping[str, Any], may_lack: Collection[str] = ()) -> Any:
    """A dict that a pattern puts together."""
    marked = {n: cast(Any, NotRequired)[s] if n in may_lack else s for n, s in shapes.items()}
    return cast(Any, TypedDict)("Record", marked)


def shape_of(value: object) -> Any:
    if isinstance(value, str | int):
        return cast(Any, Literal)[value]
    is_known = isinstance(value, float | list | dict | BaseModel | NoneType) or is_dataclass(value)
    return type(value) if is_known else object


def item_of(shape: Any) -> Any:
    """The type of a list's items."""
    if len(options := options_of(shape)) > 1:
        return either(map(item_of, options))
    if get_origin(shape) in (list, tuple):
        return either(item for item in get_args(shape) if item is not ...)
    schema = schema_of(shape)
    return _from_schema(schema.get("items"), schema)


def fields_of(shape: Any) -> dict[str, Any] | None:
    """The types of a value's fields by name, or None if only a value can tell."""
    kind = get_origin(shape) or shape
    if isinstance(kind, type) and issubclass(kind, BaseModel):
        return {name: field.annotation for name, field in kind.model_fields.items()}
    if is_dataclass(kind) and not is_plain_json(kind):
        return {f.name: f.type if isinstance(f.type, type) else object for f in fields(kind)}
    if is_typeddict(kind):
        return {name: _unmarked(field) for name, field in kind.__annotations__.items()}
    schema = schema_of(shape)
    if "properties" in schema and not schema.get("additionalProperties"):
        return {name: _from_schema(field, schema) for name, field in schema["properties"].items()}
    return {} if schema.get("type") in ("string", "integer", "number", "boolean", "array") else None


def may_lack(shape: Any) -> Collection[str]:
    """The fields that a value may not have. A model has all of its own, by their defaults."""
    if is_plain_json(shape):
        schema = schema_of(shape)
        return [n for n in schema.get("properties", ()) if n not in schema.get("required", ())]
    return sorted(shape.__optional_keys__) if is_typeddict(shape) else ()


def is_plain_json(shape: Any) -> bool:
    """Whether a JSON schema alone describes it, as in a team file."""
    if get_origin(shape) is Annotated:
        return get_args(shape)[0] is Any
    is_class = isinstance(shape, type) and not issubclass(shape, BaseModel)
    return is_class and hasattr(shape, "__get_pydantic_json_schema__")


def schema_of(shape: Any) -> dict[str, Any]:
    try:
        return Schema(shape).json_schema
    except (UsageError, PydanticUserError):  # A type that JSON Schema cannot describe.
        return {}


def fault_between(given: Any, wanted: Any, *, choices: bool = True) -> str | None:
    """Why a value of the type `given` may not do where `wanted` is."""
    if given is wanted or not (is_declared(given) and is_declared(wanted)):
        return None
    schema = schema_of(wanted)
    if fault := incompatibility(schema_of(given), schema, choices=choices):
        return fault
    absent = (name for name in may_lack(given) if name in schema.get("required", ()))
    return next((f"it may have no field {name!r}, which is required" for name in absent), None)


def _unmarked(field: Any) -> Any:
    return get_args(field)[0] if get_origin(field) is NotRequired else field


def _from_schema(node: Any, root: dict[str, Any]) -> Any:
    return Annotated[Any, WithJsonSchema(part)] if (part := extract(node, root)) else object
