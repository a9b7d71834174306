"""What JSON loses of a value: its classes, and data that a serializer or a validator would change.

`encode` writes JSON's own types as they are, and anything else as `{class name: content}`.
`decode` rebuilds the value without running validators, and never imports a module.
"""

import dataclasses
import json
from collections import Counter, OrderedDict, defaultdict, deque
from collections.abc import Iterator, Mapping
from datetime import datetime, time
from enum import Enum
from functools import cached_property, lru_cache
from typing import Any, TypeGuard
from weakref import WeakValueDictionary
from zoneinfo import ZoneInfo

from pydantic import BaseModel, PydanticUserError, Secret, SecretBytes, SecretStr, TypeAdapter

Path = tuple[str | int, ...]

SCALARS = frozenset({str, int, float, bool, type(None)})
SECRETS = (SecretStr, SecretBytes, Secret)
NO_SECRETS = (
    "a secret is never stored. Pass its name, and read it from the environment in the step that "
    "needs it"
)
_TEXT = frozenset({str})
_COLLECTIONS = (list, tuple, set, frozenset, deque)
_BASES = (str, int, float)
_KEPT = SCALARS | {*_COLLECTIONS, dict, Counter, OrderedDict}
_CLASSES: WeakValueDictionary[str, type] = WeakValueDictionary()
"""The class last seen under each name. Two calls of one function can define two of a name."""


class Inexact(Exception):
    """The part of a value at `path` cannot be stored, or rebuilt, as it is."""

    def __init__(self, path: Path, reason: str) -> None:
        self.path, self.reason = path, reason


def is_json(value: Any) -> bool:
    """Whether it is made of JSON's own types alone."""
    if (kind := type(value)) is dict:
        if not _TEXT.issuperset(map(type, value)):
            return False
        value = value.values()
    elif kind is not list:
        return kind in SCALARS
    return SCALARS.issuperset(map(type, value)) or all(map(is_json, value))


def is_record(value: object) -> bool:
    return _is_model(value) or hasattr(type(value), "__dataclass_fields__")


def walk(value: Any) -> Iterator[Any]:
    """The value, and every part of it at any depth."""
    yield value
    if type(value) not in SCALARS:
        for _, part in _parts(value) or ():
            yield from walk(part)


def locate(value: Any, path: Path = ()) -> Iterator[tuple[Path, Any]]:
    """Like `walk`, with the path of each part."""
    yield path, value
    if type(value) not in SCALARS:
        for name, part in _parts(value) or ():
            yield from locate(part, (*path, name))


def unset_fields(value: Any) -> dict[str, list[str]]:
    """By the path of each model in it, the fields that `exclude_unset` would leave out."""
    return {
        place: sorted(unset)
        for place, model in _models(value)
        if (unset := model.__pydantic_fields__.keys() - model.__pydantic_fields_set__)
    }


def mark_unset(value: Any, unset: Mapping[str, list[str]]) -> None:
    for place, model in _models(value) if unset else ():
        model.model_fields_set.difference_update(unset.get(place, ()))


def difference(given: Any, got: Any, path: Path = ()) -> Path | None:
    """Where `got` first differs from `given`. Unlike `==`, this tells classes and zones apart."""
    if given is got:
        return None
    if (kind := type(given)) in SCALARS:
        # An int is a float to a type checker, and NaN is not equal to itself.
        fits = kind is type(got) or (kind is int and type(got) is float)
        return None if fits and (given == got or (given != given and got != got)) else path
    if kind in (list, dict) and is_json(given) and is_json(got) and repr(given) == repr(got):
        return None
    if _class_of(given) is not _class_of(got):
        return path
    if isinstance(given, set | frozenset):
        return None if identity(given) == identity(got) else path
    if (ours := _parts(given)) is None:
        return None if _is_same_leaf(given, got) else path
    theirs = _parts(got) or []
    if is_record(given):
        ours, theirs = sorted(ours, key=_name), sorted(theirs, key=_name)
    for (name, part), (other_name, other) in zip(ours, theirs, strict=False):
        if name != other_name:
            return (*path, name)
        if (found := difference(part, other, (*path, name))) is not None:
            return found
    longer = max(ours, theirs, key=len)
    return None if len(ours) == len(theirs) else (*path, longer[min(len(ours), len(theirs))][0])


def identity(value: Any) -> str:
    """All that would be stored of a value, whatever the order of its sets and dicts."""
    if (kind := _class_of(value)) in SCALARS:
        return str(kind.__repr__(value))
    if (parts := _parts(value)) is None:
        moment = isinstance(value, datetime | time)
        return f"{kind.__name__}({_moment(value) if moment else _text_of(value)})"
    if is_record(value):
        hidden = _hidden(value)
        texts = sorted(f"{name}={identity(part)}" for name, part in parts if name not in hidden)
    elif isinstance(value, dict):
        texts = sorted(f"{identity(key)}:{identity(part)}" for key, part in value.items())
    else:
        texts = [identity(part) for _, part in parts]
        texts = sorted(texts) if isinstance(value, set | frozenset) else texts
    return f"{kind.__name__}({','.join(texts)})"


def signature(value: Any, *, in_model: bool = False) -> str:
    """What the JSON of a value does not tell. Empty for JSON's own types.

    A field that is of its default's class adds nothing, so a class can gain one.
    """
    if is_json(value) or (kind := _class_of(value)) in SCALARS:
        return ""
    if (parts := _parts(value)) is None:
        return f"{kind.__name__}{getattr(getattr(value, 'tzinfo', None), 'key', '')}"
    if isinstance(value, set | frozenset) or _serializes(kind) or (in_model and _extends(kind)):
        return identity(value)
    in_model = in_model or _is_model(value)
    if is_record(value):
        usual = _default_classes(kind)
        parts = [
            (name, part)
            for name, part in parts
            if type(part) not in SCALARS and (type(part) is not usual.get(name) or _parts(part))
        ]
    elif isinstance(value, dict):
        parts = [(identity(key), part) for key, part in value.items()]
        parts += [(f"key {identity(key)}", ()) for key in value if type(key) is not str]
    inner = ((name, signature(part, in_model=in_model)) for name, part in parts)
    told = ",".join(sorted(f"{name}={text}" for name, text in inner if text))
    return told if kind in (list, dict) and not told else f"{kind.__name__}({told})"


def encode(value: Any, path: Path = ()) -> Any:
    if (kind := _class_of(value)) in SCALARS:
        return value
    if isinstance(value, SECRETS):
        raise Inexact(path, NO_SECRETS)
    content: Any
    if (parts := _parts(value)) is None:
        content = _encode_leaf(value, path)
    elif is_record(value):
        hidden = _hidden(value)
        content = {name: encode(part, (*path, name)) for name, part in parts if name not in hidden}
    else:
        content = [encode(part, (*path, name)) for name, part in parts]
    if kind is list:
        return content
    _CLASSES[name := class_name(kind)] = kind
    return {name: content}


def decode(data: Any, declared: Mapping[str, type], path: Path = ()) -> Any:
    """`declared` holds, by name, the classes to prefer to any others."""
    if isinstance(data, list):
        return [decode(item, declared, (*path, index)) for index, item in enumerate(data)]
    if not isinstance(data, dict):
        return data
    ((name, content),) = data.items()
    kind: Any = _find_class(name, declared, path)
    try:
        if issubclass(kind, Enum):
            return kind(decode(content, declared, path))
        if issubclass(kind, BaseModel) or dataclasses.is_dataclass(kind):
            state = {key: decode(item, declared, (*path, key)) for key, item in content.items()}
            return _rebuild(kind, state, path)
        if issubclass(kind, dict):
            items = decode(content, declared, path)
            return kind(dict(zip(items[::2], items[1::2], strict=True)))
        if issubclass(kind, _COLLECTIONS):
            return getattr(kind, "_make", kind)(decode(content, declared, path))
        if issubclass(kind, datetime | time):
            text, zone, fold = content
            moment = kind.fromisoformat(text).replace(fold=fold)
            return moment.replace(tzinfo=ZoneInfo(zone)) if zone else moment
        return _adapter(kind).validate_json(json.dumps(content))
    except (ValueError, TypeError, LookupError, PydanticUserError) as error:
        reason = f"a {kind.__name__} cannot be rebuilt from its data. Use JSON types or a model"
        raise Inexact(path, reason) from error


def class_name(kind: type) -> str:
    return f"{kind.__module__}:{kind.__qualname__}".removeprefix("builtins:")


def _class_of(value: object) -> Any:
    """A subclass that only adds behaviour to a JSON type, such as `defaultdict`, counts as that."""
    kind = type(value)
    if kind in _KEPT or isinstance(value, Enum):
        return kind
    if isinstance(value, _BASES) and not getattr(value, "__dict__", None):
        return next(base for base in _BASES if isinstance(value, base))
    return dict if kind is defaultdict else kind


def _parts(value: Any) -> list[tuple[Any, Any]] | None:
    """What it holds, each with its name in a path. A dict's keys and values take turns."""
    if isinstance(value, Enum):
        return None
    if isinstance(value, dict):
        return [(str(key), part) for key, item in value.items() for part in (key, item)]
    if isinstance(value, _COLLECTIONS):
        return list(enumerate(value))
    if not is_record(value):
        return None
    state = dict(getattr(value, "__dict__", ()))
    if _is_model(value):
        state |= (value.__pydantic_extra__ or {}) | (value.__pydantic_private__ or {})
    else:
        names = (field.name for field in dataclasses.fields(value))
        state |= {name: getattr(value, name) for name in names if hasattr(value, name)}
    derived = _derived(_class_of(value))
    return [(name, part) for name, part in state.items() if name not in derived]


def _is_model(value: object) -> TypeGuard[BaseModel]:
    return BaseModel in type(value).__mro__  # Several times faster than `isinstance` with an ABC.


def _models(value: Any, place: str = "") -> Iterator[tuple[str, BaseModel]]:
    if _is_model(value):
        yield place, value
    for name, part in _parts(value) or ():
        if not is_json(part):
            yield from _models(part, f"{place}.{name}")


def _name(part: tuple[str, Any]) -> str:
    return part[0]


@lru_cache(1024)
def _derived(kind: type) -> set[str]:
    attributes = (item for base in kind.__mro__ for item in vars(base).items())
    cached = {name for name, attribute in attributes if isinstance(attribute, cached_property)}
    return cached | {"__orig_class__"}


def _hidden(record: Any) -> set[str]:
    """What its author keeps out of JSON, and so out of the store."""
    fields = getattr(type(record), "__pydantic_fields__", {})
    private = getattr(record, "__pydantic_private__", None) or ()
    return {name for name, field in fields.items() if field.exclude}.union(private)


@lru_cache(1024)
def _default_classes(kind: Any) -> dict[str, object]:
    fields = getattr(kind, "__pydantic_fields__", None) or getattr(kind, "__dataclass_fields__", {})
    return {
        name: field.default_factory if callable(field.default_factory) else type(field.default)
        for name, field in fields.items()
    }


@lru_cache(1024)
def _serializes(kind: type) -> bool:
    """Whether a serializer decides what its JSON shows."""
    schema = getattr(kind, "__pydantic_core_schema__", None)
    nodes = (node for node in walk(schema) if isinstance(node, dict))
    return any("serialization" in node or "serialization_exclude_if" in node for node in nodes)


@lru_cache(1024)
def _extends(kind: type) -> bool:
    """In a field that declares its base, the JSON of a subclass lacks its own fields."""
    marks = ("__pydantic_fields__", "__dataclass_fields__")
    return any(getattr(base, mark, None) for base in kind.__bases__ for mark in marks)


def _is_same_leaf(given: Any, got: Any) -> bool:
    if isinstance(given, Enum):
        return given is got
    if isinstance(given, datetime | time):
        return _moment(given) == _moment(got)
    if isinstance(given, str | int | float):
        return bool(given == got)
    if _class_of(given).__eq__ is object.__eq__:  # Such as an instance's own lock.
        return getattr(given, "__dict__", None) == getattr(got, "__dict__", None)
    return repr(given) == repr(got) and bool(given == got or given != given)


def _text_of(value: object) -> str:
    """The usual `repr` holds an address. That of a secret is masked."""
    return "" if type(value).__repr__ is object.__repr__ else repr(value)


def _moment(value: datetime | time) -> list[object]:
    return [value.isoformat(), getattr(value.tzinfo, "key", None), value.fold]


def _encode_leaf(value: Any, path: Path) -> Any:
    if isinstance(value, Enum):
        return encode(value.value, path)
    if isinstance(value, datetime | time):
        return _moment(value)
    try:
        return json.loads(_adapter(_class_of(value)).dump_json(value))
    except (PydanticUserError, ValueError):
        reason = f"a {type(value).__name__} cannot be stored as JSON. Use JSON types or a model"
        raise Inexact(path, reason) from None


@lru_cache(256)
def _adapter(kind: type) -> TypeAdapter[Any]:
    return TypeAdapter(kind)


def _rebuild(kind: Any, state: dict[str, Any], path: Path) -> Any:
    """A field that the class has gained since gets its default."""
    if issubclass(kind, BaseModel):
        names = kind.model_fields.keys()
        fields = {name: part for name, part in state.items() if name in names}
        record = kind.model_construct(**fields)
        record.__dict__.update(fields)  # Over what an alias or `model_post_init` made of them.
        if record.__pydantic_extra__ is not None:
            record.__pydantic_extra__ = {key: state[key] for key in state if key not in names}
            record.model_fields_set.update(record.__pydantic_extra__)
    else:
        record, names = object.__new__(kind), [f.name for f in dataclasses.fields(kind) if f.init]
        for field in dataclasses.fields(kind):
            if field.name not in state and field.default_factory is not dataclasses.MISSING:
                state[field.name] = field.default_factory()
            elif field.name not in state and field.default is not dataclasses.MISSING:
                state[field.name] = field.default
        for name, part in state.items():
            object.__setattr__(record, name, part)
    for name in names:
        if not hasattr(record, name):
            reason = "it has no default and is not stored. Give it one, or do not exclude it"
            raise Inexact((*path, name), reason)
    return record


def _find_class(name: str, declared: Mapping[str, type], path: Path) -> type:
    if found := declared.get(name) or _CLASSES.get(name):
        return found
    module, _, short = name.rpartition(":")
    namesakes = [kind for kind in _loaded_classes() if kind.__qualname__ == short]
    if same := [kind for kind in namesakes if class_name(kind) == name]:
        return _CLASSES.setdefault(name, same[-1])
    related = [kind for kind in namesakes if issubclass(kind, tuple(declared.values()))]
    scripts = [kind for kind in namesakes if _may_be_one_file(kind.__module__, module)]
    if len(candidates := related or scripts) != 1:
        raise Inexact(path, f"its class {name} is not defined here. Import it first")
    return candidates[0]


def _may_be_one_file(one: str, other: str) -> bool:
    """A file's module has one name as a script, another as a target, and a third if imported."""
    return "__main__" in (one, other) or one.endswith(f"_{other}") or other.endswith(f"_{one}")


def _loaded_classes() -> list[type]:
    found: dict[int, type] = {}
    pending: list[type] = [object]
    for kind in pending:
        subclasses: list[type] = type.__subclasses__(kind)
        new = [each for each in subclasses if id(each) not in found]
        found |= {id(each): each for each in new}
        pending += new
    return pending
