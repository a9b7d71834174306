"""Reads the mappings of a team file, resolves its names, and reports errors at their line."""

import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Annotated, Any, ClassVar, TypeVar, get_args

from pydantic import BaseModel, ConfigDict, Field, ValidationError, ValidationInfo, field_validator
from pydantic_core import ErrorDetails, PydanticCustomError

from stretto.agents import Registry
from stretto.coordination import Rule
from stretto.core import Step, UsageError
from stretto.documents.yaml_file import Place, YamlFile, likely
from stretto.models.model import Model
from stretto.teamfile.modules import Modules

S = TypeVar("S", bound="Section")

Count = Annotated[int, Field(ge=1)]
CountOrZero = Annotated[int, Field(ge=0)]
Amount = Annotated[float, Field(ge=0)]
Seconds = Annotated[float, Field(gt=0)]
Text = Annotated[str, Field(pattern=r"\S")]

MAX_NAME_BYTES = 255
_REFERENCE = re.compile(r"(.+\.py)(?::\s*(.*))?", re.IGNORECASE)
_WANTED = {
    "string_type": "text",
    "int_type": "a whole number",
    "float_type": "a number",
    "bool_type": "true or false",
    "list_type": "a list",
    "dict_type": "a mapping",
    "model_type": "a mapping",
}
_FAULTS = {
    "string_pattern_mismatch": "it is empty. Write some text.",
    "too_short": "it needs at least {min_length} item(s).",
    "too_long": "it takes at most {max_length} item(s).",
    "greater_than": "it must be above {gt:g}.",
    "greater_than_equal": "it must be {ge:g} or more.",
    "less_than_equal": "it must be {le:g} or less.",
}


class Section(BaseModel):
    model_config = ConfigDict(
        strict=True, extra="forbid", frozen=True, use_attribute_docstrings=True, defer_build=True
    )

    may_be_empty: ClassVar[tuple[str, ...]] = ()
    advice: ClassVar[dict[str, str]] = {}
    """For a key that is missing, or unknown here, where its spelling is not the trouble."""

    @classmethod
    def advice_on(cls, key: str) -> str | None:
        return cls.advice.get(key)

    @field_validator("*", mode="before")
    @classmethod
    def _refuse_empty(cls, value: object, info: ValidationInfo) -> object:
        # A forgotten value would otherwise mean the default, such as no timeout at all.
        if value is None and info.field_name not in cls.may_be_empty:
            raise PydanticCustomError("empty", "it has no value. Give one, or remove the key")
        return value


class _LocatedError(UsageError):
    """An error that gives its file and line already."""


@dataclass
class Declarations:
    """What the file has declared so far, for its other parts to name."""

    modules: Modules = field(default_factory=Modules)
    models: dict[str, Model] = field(default_factory=dict)
    agents: dict[str, Step[Any, Any]] = field(default_factory=dict)
    registry: Registry = field(default_factory=Registry)
    rules: list[Rule] = field(default_factory=list)
    default_rules: bool = True
    starts_servers: bool = True
    """False where the team is only checked or drawn, which needs no key."""


@dataclass(frozen=True)
class Location:
    """A place in a team file, from which names resolve and errors are reported."""

    file: YamlFile
    declared: Declarations
    place: tuple[str | int, ...] = ()

    def at(self, *keys: str | int) -> "Location":
        return replace(self, place=(*self.place, *keys))

    def error(self, message: str) -> _LocatedError:
        return _LocatedError(str(self.file.error(self.place, message)))

    @contextmanager
    def locating_errors(self, fix: str = "") -> Iterator[None]:
        """Give a `UsageError` from the block this location."""
        try:
            yield
        except _LocatedError:
            raise
        except UsageError as error:
            raise self.error(f"{str(error).rstrip('.')}. {fix}" if fix else str(error)) from None
        except RecursionError:
            raise self.error("this is nested too deeply. Simplify it.") from None

    def read(self, section: type[S], value: object) -> S:
        try:
            return section.model_validate(value)
        except ValidationError as error:
            place, message = _diagnose(error, section, value)
            raise self.at(*place).error(message) from None

    def path(self, written: str) -> Path:
        if re.search(r"[\0-\x1f]", written):
            raise self.error("this path holds a control character. Write it with / and not \\.")
        if any(len(part.encode()) > MAX_NAME_BYTES for part in written.split("/")):
            raise self.error("this is too long to be a path. Give a file's name.")
        # A file that was written on Windows works elsewhere too.
        return self.file.path.parent / written.replace("\\", "/")

    def imported(self, reference: str) -> Any:
        """What `file.py:name` names."""
        if not (match := _REFERENCE.fullmatch(reference)):
            raise self.error("name something in a Python file here, as file.py:name.")
        path, name = self.path(match[1]), match[2]
        with self.locating_errors():
            names = vars(self.declared.modules.load(path))
        if name not in names:
            fault = f"{path} has no {name!r}." if name else f"write {match[1]}:NAME."
            public = [known for known in names if not known.startswith("_")]
            raise self.error(f"{fault} {likely(name or '', public)}")
        return names[name]

    def function(self, reference: str) -> Callable[..., Any]:
        function: Callable[..., Any] = self.imported(reference)
        if not callable(function):
            raise self.error(f"{reference} is not a function. Name one that is.")
        return function

    def agent(self, name: str) -> Step[Any, Any]:
        if name not in self.declared.agents:
            fix = likely(name, list(self.declared.agents))
            if name in self.declared.registry:
                fix = "To give work to a role or a capability, write {role: …} or {capability: …}."
            elif re.search(r",|>>|->", name):
                fix = "For one after the other, write a list, as [one, two]."
            raise self.error(f"no agent is called {name!r}. {fix}")
        return self.declared.agents[name]


def is_reference(text: str) -> bool:
    return _REFERENCE.fullmatch(text) is not None


def unknown_key(key: str, value: object, section: type[Section], *more: str) -> str:
    if advice := section.advice_on(key):
        fix = advice
    elif value is None and (":" in key or "：" in key):
        fix = "After a key, write a plain colon and a space."
    elif value is None and (" " in key or key.endswith(".")):
        fix = "Between { and }, put quotes around text that holds a comma."
    else:
        fix = likely(key, [*more, *section.model_fields])
    return f"this key is unknown. {fix}"


def wrong_type(value: object, *wanted: str) -> str:
    # Text is never shown: it may be a secret in the wrong place.
    kinds = {str: "text", list: "a list", dict: "a mapping", type(None): "empty"}
    given, fix = kinds.get(type(value), str(value).lower()), ""
    if "text" in wanted and isinstance(value, int | float):
        fix = " Put it in quotes."
    elif "text" in wanted and isinstance(value, dict):
        fix = " Put quotes around text that holds a colon or braces."
    elif "a list" in wanted and isinstance(value, str):
        fix = " Write it as [one, two]."
    elif isinstance(value, str) and {"a number", "a whole number"} & {*wanted}:
        fix = " Write plain digits, with no quotes, unit or leading zero."
    return f"it must be {' or '.join(wanted)}, not {given}.{fix}"


def _diagnose(error: ValidationError, section: type[Section], value: Any) -> tuple[Place, str]:
    """The place within `value` of the error to fix first, and what to say about it."""
    faults = [(_place_of(detail, value), detail) for detail in error.errors()]
    # A mistyped key is also a missing one, and of a union's complaints the deepest is the best.
    place, detail = max(faults, key=lambda f: (f[1]["type"] == "extra_forbidden", len(f[0])))
    details = [other for where, other in faults if where == place]
    detail = next((other for other in details if other["type"] not in _WANTED), detail)
    match detail["type"]:
        case "extra_forbidden":
            return place, unknown_key(str(place[-1]), detail["input"], _owner(section, place))
        case "missing":
            advice = _owner(section, place).advice_on(str(place[-1])) or "Add it."
            return place, f"this key is missing. {advice}"
        case kind if kind in _WANTED:
            wanted = list(dict.fromkeys(_WANTED[other["type"]] for other in details))
            return place, wrong_type(detail["input"], *wanted)
        case kind if kind in _FAULTS:
            return place, _FAULTS[kind].format(**detail["ctx"])
    return place, f"{detail['msg']}."


def _place_of(detail: ErrorDetails, value: Any) -> tuple[str | int, ...]:
    """Pydantic's location, without the names that it gives to a union's members."""
    place: list[str | int] = []
    for part in detail["loc"]:
        is_position = isinstance(value, list) and isinstance(part, int)
        if is_position or (isinstance(value, dict) and part in value):
            place.append(part)
            value = value[part]
    return (*place, detail["loc"][-1]) if detail["type"] == "missing" else tuple(place)


def _owner(section: type[Section], place: Place) -> type[Section]:
    """The section that the last key of `place` is in. Names and positions lead to no field."""
    within_names = False
    for key in place[:-1]:
        if within_names or isinstance(key, int):
            within_names = False
            continue
        annotation = section.model_fields[key].annotation
        section = next(_sections_in(annotation))
        within_names = getattr(annotation, "__origin__", None) is dict
    return section


def _sections_in(annotation: Any) -> Iterator[type[Section]]:
    if isinstance(annotation, type) and issubclass(annotation, Section):
        yield annotation
    for argument in get_args(annotation):
        yield from _sections_in(argument)
