"""Values as JSON: how they are validated, stored and compared.

A value is stored as its plain JSON if reading that gives the same value. Otherwise it is stored as
`{"stretto.exact": notes, "value": JSON}`. The notes hold its exact `form`, from which it is then
rebuilt, the fields of its models that were `unset`, and the bytes of its `files`.
"""

import base64
import copy
import dataclasses
import hashlib
import json
from collections.abc import Callable, Iterator, Mapping
from contextlib import AbstractContextManager, nullcontext, suppress
from functools import cached_property, lru_cache
from itertools import permutations
from typing import Any, Generic, TypeVar, cast, get_type_hints

import pydantic_core
from pydantic import BaseModel, PydanticUserError, TypeAdapter, ValidationError

from stretto.core import exact, files
from stretto.core.errors import UsageError
from stretto.core.outcome import Failed

T = TypeVar("T")

MAX_ERRORS_SHOWN = 5
_FAILED_MARK = Failed("", "").type
_OMIT = "stretto.omit"
OMITTED_IF_EMPTY = {_OMIT: True}
"""The metadata of a dataclass's new field, with which stored steps keep their keys."""
_EXACT = "stretto.exact"
_EXACT_START = f'{{"{_EXACT}":'
_NOT_KEPT = (
    "it would not arrive as it was given, because an excluded or private field, or an object that "
    "JSON cannot describe, is not stored. Make it an ordinary field, or leave it at its default"
)
_CONVERTS_AGAIN = (
    "its validator changes a value that it has already converted, and the next step would run it "
    "again. Put the value in a field of a pydantic model"
)
_AMBIGUOUS = (
    "its data fits both {} and {}, so nothing says which is meant. Give each class a field that "
    'tells them apart, such as kind: Literal["yes"]'
)
_dump = json.JSONEncoder(ensure_ascii=False, separators=(",", ":")).encode
_dump_sorted = json.JSONEncoder(ensure_ascii=False, separators=(",", ":"), sort_keys=True).encode


class Schema(Generic[T]):
    """A type annotation, able to check values, to store them and to read them back unchanged.

    Each method raises `ValidationError` for a value that does not fit, or that cannot be kept.
    """

    def __init__(self, annotation: Any) -> None:
        self.annotation = annotation
        try:
            self._adapter: TypeAdapter[T] = TypeAdapter(annotation)
        except PydanticUserError:
            raise UsageError(
                f"{annotation!r} cannot be stored as JSON. Use JSON types, a dataclass or a "
                "pydantic model."
            ) from None
        self._takes_anything = annotation is object or annotation is Any

    @cached_property
    def json_schema(self) -> dict[str, Any]:
        return self._adapter.json_schema()

    def check(self, value: object) -> T:
        """A validated copy, so that branches given the same value cannot change each other's."""
        if self._is_scalar(value):
            return cast(T, value)
        if not self._has_functions:
            return copy.deepcopy(self._validate(value))
        return self._validate(copy.deepcopy(value))  # A validator may change what it is given.

    def parse(self, text: str, *, by_name: bool = True) -> T:
        """The value of JSON from outside, such as a model's reply. Nothing in it is a mark."""
        value = self._adapter.validate_json(text, by_name=by_name)
        self._refuse_guesses(value, given=None)
        return value

    def parse_input(self, text: str) -> Any:
        """Like `parse`, for a step that will check the value, so that it is converted only once.

        A file that says `"type": "stretto.File"` is one even where no type is declared.
        """
        value = self.parse(text)
        if files.MARK in text and exact.is_json(value):
            return json.loads(text, object_hook=_revive_file)
        return json.loads(text) if self._has_functions and not self._is_stable(value) else value

    def write(self, value: object) -> tuple[T, str]:
        """Validate a value. Gives it as `read` will, and its stored form."""
        if self._is_scalar(value):
            return cast(T, value), to_json(value)
        if isinstance(value, Iterator):
            value = list(value)
        text = to_json(value)
        if not self._has_functions:
            with suppress(ValueError):
                back = self._read_plain(text)
                if exact.is_json(value) and exact.is_json(back) and to_json(back) == text:
                    return back, text
                if exact.difference(value, back) is None:
                    return _with_notes(value, back, text, {})
        with _holding_files(value, text):
            valid = self._converted(value, text)
        if self._has_functions and self._changes_again(valid):
            raise _refusal(exact.Inexact((), _CONVERTS_AGAIN))
        return self._stored(valid, must_fit=True)

    def dump(self, value: object) -> str:
        """The stored form of a value as it is, whether or not it has been validated."""
        return to_json(value) if self._is_scalar(value) else self._stored(value, must_fit=False)[1]

    def read(self, text: str) -> T:
        """The value that `write` or `dump` stored."""
        if not is_exact(text):
            return self._read_plain(text)
        stored = json.loads(text)
        notes = stored[_EXACT]
        with files.holding(_contents(notes)):
            if "form" in notes:
                try:
                    value = exact.decode(notes["form"], self._classes)
                except exact.Inexact as error:
                    raise _refusal(error) from None
                self.check(value)  # The type may have changed since.
            else:
                value = self._read_plain(_dump(stored.get("value")))
        exact.mark_unset(value, notes.get("unset", {}))
        return cast(T, value)

    def _is_scalar(self, value: object) -> bool:
        kind = type(value)
        return kind in exact.SCALARS and (kind is self.annotation or self._takes_anything)

    def _validate(self, value: object) -> T:
        if self._unions:
            with suppress(ValidationError):  # A member that it is goes before one it could become.
                return cast(T, self._as_it_is.validate_python(value))
        return cast(T, self._validator.validate_python(value))

    def _read_plain(self, text: str) -> T:
        if is_exact(text):
            raise _refusal(exact.Inexact((), "it looks like the exact form"))
        if _FAILED_MARK in text:
            value = json.loads(text, object_hook=_revive_failed)
            if any(isinstance(part, Failed) for part in exact.walk(value)):
                with suppress(ValidationError):
                    return self._adapter.validate_python(value, by_name=True)
        return self._adapter.validate_json(text, by_name=True)

    def _converted(self, value: object, text: str) -> T:
        """As its type wants it: a model for a dict, a float for an int, or text for a path."""
        try:
            valid = self.check(value)
        except ValidationError as error:
            try:
                exact.encode(value)
                valid = self._adapter.validate_json(text, by_name=True)
            except exact.Inexact as loss:
                raise _refusal(loss) from None
            except ValidationError:
                raise error from None
            # Through JSON, a `Reject` would pass for an `Approve`, and a `Failed` for a dict.
            given = {type(part) for part in exact.walk(value) if exact.is_record(part)}
            got = {type(part) for part in exact.walk(valid) if exact.is_record(part)}
            if Failed in given - got or (given - got and got - given):
                raise
            if given & got and exact.difference(plain(value), plain(valid)) is not None:
                raise
        except TypeError:  # Of a part that cannot be copied, such as a view of a dict.
            return self.parse(text)
        self._refuse_guesses(valid, value)
        for part in exact.walk(valid):
            _convert_fields(part)
        return valid

    def _changes_again(self, value: object) -> bool:
        with suppress(Exception):  # A validator that refuses its own result hides nothing.
            return exact.difference(value, self.check(value)) is not None
        return False

    def _is_stable(self, value: object) -> bool:
        with suppress(Exception):
            return exact.difference(value, self.check(value)) is None
        return False

    def _stored(self, value: Any, *, must_fit: bool) -> tuple[T, str]:
        with _holding_files(value, text := to_json(value)):
            return self._stored_as(text, value, must_fit=must_fit)

    def _stored_as(self, text: str, value: Any, *, must_fit: bool) -> tuple[T, str]:
        back = None
        try:
            back = self._read_plain(text)
        except ValidationError as error:
            if must_fit and _is_invalid(value, error):
                raise
        except Exception:  # noqa: BLE001 - a validator that expects what it has not converted.
            pass
        else:
            if exact.is_json(value) and exact.is_json(back) and to_json(back) == text:
                return back, text
            is_same = exact.difference(value, back) is None and not _holds_a_secret(value)
            # One who keeps the value that they gave needs even its 1 to come back as 1, not 1.0.
            if is_same and (must_fit or exact.identity(value) == exact.identity(back)):
                return _with_notes(value, back, text, {})
        try:
            form = exact.encode(value)
            if _holds_a_secret(back):
                exact.encode(back)  # It was given as plain text.
            back = exact.decode(json.loads(json.dumps(form)), self._classes)
            if (path := exact.difference(value, back)) is not None:
                raise exact.Inexact(path, _NOT_KEPT)
        except exact.Inexact as error:
            raise _refusal(error) from None
        return _with_notes(value, back, text, {"form": form})

    def _refuse_guesses(self, valid: object, given: object) -> None:
        """Data that fits two members of a union alike says nothing of which one was meant."""
        if not self._look_alikes:
            return
        chosen = {type(part) for part in exact.walk(given)}
        for path, part in exact.locate(valid):
            for other in () if type(part) in chosen else self._look_alikes.get(type(part), ()):
                if schema_of(other)._accepts(to_json(part)):
                    names = type(part).__name__, other.__name__
                    raise _refusal(exact.Inexact(path, _AMBIGUOUS.format(*names)))

    def _accepts(self, text: str) -> bool:
        with suppress(Exception):
            self._adapter.validate_json(text, by_name=True)
            return True
        return False

    @cached_property
    def _look_alikes(self) -> dict[type, list[type]]:
        """For a class in a union, the other members that have the same fields."""
        named = {node["ref"]: node for node in self._nodes if isinstance(node.get("ref"), str)}

        def class_of(node: Any) -> Any:
            node = node[0] if isinstance(node, tuple) else node  # It comes with a label.
            inner = named.get(node.get("schema_ref")) or node.get("schema")
            return node.get("cls") or (inner and class_of(inner))

        found: dict[type, list[type]] = {}
        for union in self._unions:
            for one, other in permutations(set(map(class_of, union["choices"])), 2):
                if (names := _field_names(one)) is not None and names == _field_names(other):
                    found.setdefault(one, []).append(other)
        return found

    @cached_property
    def _validator(self) -> Any:
        if not self._has_functions:
            return self._adapter.validator
        return pydantic_core.SchemaValidator(_trusting_instances(self._adapter.core_schema))

    @cached_property
    def _as_it_is(self) -> pydantic_core.SchemaValidator:
        schema = _keeping_members(_trusting_instances(self._adapter.core_schema))
        return pydantic_core.SchemaValidator(schema)

    @cached_property
    def _nodes(self) -> list[dict[str, Any]]:
        parts = exact.walk(self._adapter.core_schema)
        return [part for part in parts if isinstance(part, dict)]

    @cached_property
    def _unions(self) -> list[dict[str, Any]]:
        return [node for node in self._nodes if node.get("type") == "union"]

    @cached_property
    def _has_functions(self) -> bool:
        """Whether validating or serializing runs the user's code, which may convert a value."""
        return any(
            _is_users(node.get("function")) or node.get("revalidate_instances") == "always"
            for node in self._nodes
        )

    @cached_property
    def _classes(self) -> dict[str, type]:
        classes = (node.get("cls") for node in self._nodes)
        return {exact.class_name(kind): kind for kind in classes if isinstance(kind, type)}


ANY: Schema[Any] = Schema(object)


def schema_of(annotation: Any) -> Schema[Any]:
    """Cached, as building one costs more than a short run does."""
    if isinstance(annotation, type):
        return _schema_of_class(annotation)
    return Schema(annotation)  # Unions in different orders are equal, so they cannot be keys.


_schema_of_class = lru_cache(256)(Schema[Any])


def is_exact(text: str) -> bool:
    return text.startswith(_EXACT_START)


def shown(text: str) -> str:
    """The plain JSON of a stored value, for readers that display it or lack its classes."""
    if files.MARK in text and _EXACT in text:  # Even a value within it must not show its bytes.
        return _dump(without_notes(text))
    if not is_exact(text):
        return text
    return _dump(json.loads(text).get("value"))


def without_notes(text: str) -> Any:
    """For display, a value that may hold other stored values, as a board's entry does."""
    return json.loads(text, object_hook=lambda it: it.get("value") if _EXACT in it else it)


def without_classes(text: str) -> Any:
    """A stored value as plain JSON data and files, for readers that lack its classes."""
    contents = stored_files(text)

    def revived(fields: dict[str, Any]) -> object:
        is_held = fields.get("type") == files.MARK and str(fields.get("sha256")) in contents
        return files.from_json(fields) if is_held else fields

    with files.holding(contents):
        return json.loads(shown(text), object_hook=revived)


def portable(text: str) -> str:
    """For other programs to read: plain JSON, unless that would change more than what is unset."""
    return shown(text) if is_exact(text) and set(json.loads(text)[_EXACT]) == {"unset"} else text


def stored_files(text: str) -> dict[str, bytes]:
    """By SHA-256, the bytes of the files in a stored value."""
    return _contents(json.loads(text)[_EXACT]) if is_exact(text) else {}


def variant(value: object) -> str:
    """Tells apart values that have the same `canonical` text. Empty for JSON's own types."""
    return "" if exact.is_json(value) else digest(ascii(exact.signature(value)))[:12]


def comparable(value: object) -> str:
    """Like `canonical`, but an `Approve` differs from a `Reject` that has the same fields."""
    classes = {type(part).__name__ for part in exact.walk(value) if exact.is_record(part)}
    return canonical(value) + ",".join(sorted(classes))


def to_json(value: object) -> str:
    """The plain JSON of a value, which may not tell all of it."""
    try:
        text = pydantic_core.to_json(value, by_alias=False, round_trip=True, fallback=_described)
        return text.decode()
    except ValueError as error:
        raise _unstorable(value, error) from None


def canonical(value: object) -> str:
    """JSON that is the same for equal values, whatever the order of their sets and dicts."""
    try:
        if type(value) is int:  # The encoder takes ten times as long to set itself up.
            return str(value)
        text = _dump_sorted(value if exact.is_json(value) else plain(value))
        text.encode()  # Half a surrogate pair would otherwise fail later, in the store.
    except RecursionError:
        raise UsageError("the value is nested too deeply, or contains itself") from None
    except ValueError as error:
        raise _unstorable(value, error) from None
    return text


def plain(value: object) -> Any:
    """The value as lists, dicts and scalars, with its sets sorted."""
    match value:
        case str() | int() | float() | None:
            return value
        case list() | tuple():
            return [plain(item) for item in value]
        case Mapping():
            return {_key(key): plain(item) for key, item in value.items()}
        case set() | frozenset():
            return sorted(map(plain, value), key=_dump_sorted)
        case BaseModel():
            return plain(value.model_dump(by_alias=False, round_trip=True))
        case Iterator():
            raise ValueError("an iterator can be read only once; pass a list")
    if dataclasses.is_dataclass(value):
        fields = ((field, getattr(value, field.name)) for field in dataclasses.fields(value))
        return {f.name: plain(item) for f, item in fields if _OMIT not in f.metadata or item}
    return pydantic_core.to_jsonable_python(value, fallback=_described)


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


def _revive_file(fields: dict[str, Any]) -> object:
    is_file = fields.get("type") == files.MARK
    return schema_of(files.File).check(fields) if is_file else fields


def _described(unknown: object) -> object:
    if isinstance(unknown, files.File):
        return files.describe(unknown)
    raise ValueError(f"Unable to serialize unknown type: {type(unknown)}")


def _holding_files(value: object, text: str) -> AbstractContextManager[None]:
    if files.MARK not in text:
        return nullcontext()
    return files.holding({file.sha256: file.data for file in files.files_in(value)})


def _contents(notes: dict[str, Any]) -> dict[str, bytes]:
    return {sha256: base64.b64decode(data) for sha256, data in notes.get("files", {}).items()}


def _unstorable(value: object, error: ValueError) -> UsageError:
    place, culprit = "", value
    with suppress(RecursionError):
        for path, part in exact.locate(value):
            try:
                if path and not (exact.is_record(part) or isinstance(part, dict | list | tuple)):
                    pydantic_core.to_json(part, fallback=_described)
            except ValueError:
                place, culprit = f" of {'.'.join(map(str, path))}", part
                break
    if files.is_raw(culprit):
        kind = type(culprit).__name__
        return UsageError(f"the value{place} cannot be stored as {kind}. {files.RIGHT_CALL}")
    return UsageError(
        f"the value{place} cannot be stored as JSON: {error}. Use JSON types, a dataclass or a "
        "pydantic model"
    )


def _with_notes(given: object, back: T, text: str, notes: dict[str, Any]) -> tuple[T, str]:
    if unset := exact.unset_fields(given):
        exact.mark_unset(back, unset)
        notes = notes | {"unset": unset}
    if files.MARK in text and (held := files.files_in(back)):
        notes = notes | {"files": {f.sha256: base64.b64encode(f.data).decode() for f in held}}
    return back, f'{_EXACT_START}{_dump(notes)},"value":{text}}}' if notes else text


def _field_names(kind: object) -> set[str] | None:
    fields = getattr(kind, "__pydantic_fields__", getattr(kind, "__dataclass_fields__", None))
    return None if fields is None else set(fields)


def _refusal(loss: exact.Inexact) -> ValidationError:
    error = pydantic_core.PydanticCustomError("inexact", "{reason}", {"reason": loss.reason})
    return ValidationError.from_exception_data(
        "value", [{"type": error, "loc": loss.path, "input": None}]
    )


def _holds_a_secret(value: object) -> bool:
    """A serializer may write one in clear, and it would then come back whole."""
    return any(isinstance(part, exact.SECRETS) for part in exact.walk(value))


def _trusting_instances(node: Any) -> Any:
    """A core schema in which a model's own validators do not run again on an instance of it."""
    if type(node) in (list, tuple):
        return type(node)(map(_trusting_instances, node))
    if type(node) is not dict:
        return node
    inner = node
    while "ref" in node and str(inner.get("type")).startswith("function") and "schema" in inner:
        inner = inner["schema"]
    is_own = "ref" not in inner and inner is not node  # A class's `ref` is outside its validators.
    if "cls" not in inner or not (is_own or inner.get("revalidate_instances") == "always"):
        return {key: _trusting_instances(item) for key, item in node.items()}
    body = {key: item for key, item in node.items() if key != "ref"}
    return pydantic_core.core_schema.no_info_wrap_validator_function(
        lambda value, validate: value if isinstance(value, inner["cls"]) else validate(value),
        body,
        ref=node.get("ref"),
    )


def _keeping_members(node: Any) -> Any:
    """A core schema whose unions take only what is one of their members already."""
    if type(node) in (list, tuple):
        return type(node)(map(_keeping_members, node))
    if type(node) is not dict:
        return node
    node = {key: _keeping_members(item) for key, item in node.items()}
    if node.get("type") != "union":
        return node
    members = (choice[0] if type(choice) is tuple else choice for choice in node["choices"])
    wrap = pydantic_core.core_schema.no_info_wrap_validator_function
    return node | {"mode": "left_to_right", "choices": [wrap(_unchanged, m) for m in members]}


def _unchanged(value: object, validate: Callable[[object], object]) -> object:
    valid = validate(value)
    if type(valid) is not type(value) or exact.difference(value, valid) is not None:
        raise ValueError("it is another member")
    return value


def _is_users(function: object) -> bool:
    module = getattr(getattr(function, "func", function), "__module__", None) or ""
    return callable(function) and not module.startswith(("pydantic._internal", files.__name__))


def _convert_fields(value: Any) -> None:
    """Pydantic trusts an instance of a dataclass, though nothing has validated its fields."""
    if exact.is_record(value) and not hasattr(value, "__pydantic_fields__"):
        for name, schema in _field_schemas(value.__class__).items():
            with suppress(ValidationError, AttributeError):  # Told later, with its whole path.
                valid = schema.check(getattr(value, name))
                if not schema._has_functions or schema._is_stable(valid):
                    object.__setattr__(value, name, valid)


def _is_invalid(value: object, error: ValidationError) -> bool:
    """Whether an instance in it has a bad field. If not, `error` is the fault of its JSON."""
    if any(detail["type"] in ("value_error", "assertion_error") for detail in error.errors()):
        return True
    try:
        for record in filter(exact.is_record, exact.walk(value)):
            for name, schema in _field_schemas(record.__class__).items():
                if not schema._has_functions and hasattr(record, name):
                    schema._adapter.validate_python(getattr(record, name))
    except ValidationError:
        return True
    return False


@lru_cache(1024)
def _field_schemas(kind: Any) -> dict[str, Schema[Any]]:
    """Empty for a model with validators, whose fields hold what those have made of them."""
    try:
        if hasattr(kind, "__pydantic_fields__"):
            fields = {} if schema_of(kind)._has_functions else kind.__pydantic_fields__
            return {name: Schema(field.rebuild_annotation()) for name, field in fields.items()}
        hints = get_type_hints(kind, include_extras=True)
        return {field.name: Schema(hints[field.name]) for field in dataclasses.fields(kind)}
    except (NameError, UsageError):
        return {}
