"""Values as JSON: how they are stored, compared and validated."""

import copy
import dataclasses
import hashlib
import json
from collections.abc import Iterator, Mapping
from functools import cached_property
from typing import Any, Generic, TypeVar

import pydantic_core
from pydantic import BaseModel, PydanticUserError, TypeAdapter, ValidationError

from stretto.core.errors import UsageError
from stretto.core.outcome import Failed

T = TypeVar("T")

MAX_ERRORS_SHOWN = 5
_FAILED_MARK = Failed("", "").type
_dump_sorted = json.JSONEncoder(ensure_ascii=False, separators=(",", ":"), sort_keys=True).encode


class Schema(Generic[T]):
    """A type annotation, able to check values and to read them from JSON."""

    def __init__(self, annotation: Any) -> None:
        self.annotation = annotation
        try:
            self._adapter: TypeAdapter[T] = TypeAdapter(annotation)
        except PydanticUserError:
            raise UsageError(
                f"{annotation!r} cannot be stored as JSON. Use JSON types, a dataclass or a "
                "pydantic model."
            ) from None

    @cached_property
    def json_schema(self) -> dict[str, Any]:
        return self._adapter.json_schema()

    def check(self, value: object) -> T:
        """A validated copy, so that branches given the same value cannot change each other's."""
        return copy.deepcopy(self._adapter.validate_python(value))

    def read(self, text: str) -> T:
        if _FAILED_MARK in text:
            value = json.loads(text, object_hook=_revive_failed)
            return self._adapter.validate_python(value, by_name=True)
        return self._adapter.validate_json(text, by_name=True)


def to_json(value: object) -> str:
    """The stored form of a value."""
    try:
        return pydantic_core.to_json(value, by_alias=False, round_trip=True).decode()
    except ValueError as error:
        raise UsageError(f"the value cannot be stored as JSON: {error}") from None


def canonical(value: object) -> str:
    """JSON that is the same for equal values, whatever the order of their sets and dicts."""
    try:
        text = _dump_sorted(plain(value, as_key=True))
        text.encode()  # Half a surrogate pair would otherwise fail later, in the store.
    except RecursionError:
        raise UsageError("the value is nested too deeply, or contains itself") from None
    except ValueError as error:
        raise UsageError(f"the value cannot be stored as JSON: {error}") from None
    return text


def plain(value: object, *, as_key: bool = False) -> Any:
    """The value as lists, dicts and scalars, with its sets sorted.

    A key leaves out a dataclass's field that is marked `later` and has its default, so that adding
    such a field changes the key of no stored step.
    """
    match value:
        case str() | int() | float() | None:
            return value
        case list() | tuple():
            return [plain(item, as_key=as_key) for item in value]
        case Mapping():
            return {_key(key): plain(item, as_key=as_key) for key, item in value.items()}
        case set() | frozenset():
            return sorted(map(plain, value), key=_dump_sorted)
        case BaseModel():
            return plain(value.model_dump(by_alias=False, round_trip=True))
        case Iterator():
            raise ValueError("an iterator can be read only once; pass a list")
    if dataclasses.is_dataclass(value):
        fields = ((field, getattr(value, field.name)) for field in dataclasses.fields(value))
        return {
            field.name: plain(item, as_key=as_key)
            for field, item in fields
            if not (as_key and "later" in field.metadata and item == field.default)
        }
    return pydantic_core.to_jsonable_python(value)


def digest(*parts: str) -> str:
    return hashlib.blake2b("\0".join(parts).encode(), digest_size=12).hexdigest()


def explain(error: ValidationError) -> str:
    """A validation error on one line, for a person or a model to act on."""
    details = error.errors(include_url=False, include_context=False)
    lines = []
    for detail in details[:MAX_ERRORS_SHOWN]:
        place = ".".join(map(str, detail["loc"]))
        given = detail["input"]
        message = f"it is missing, as {given}" if isinstance(given, Failed) else detail["msg"]
        lines.append(f"{place}: {message}" if place else message)
    if len(details) > MAX_ERRORS_SHOWN:
        lines.append(f"and {len(details) - MAX_ERRORS_SHOWN} more")
    return "; ".join(lines)


def _key(key: object) -> str:
    value = plain(key)
    return value if isinstance(value, str) else _dump_sorted(value)


def _revive_failed(fields: dict[str, Any]) -> object:
    match fields:
        case {"step": str(step), "reason": str(reason), "type": mark} if mark == _FAILED_MARK:
            return Failed(step, reason)
    return fields
