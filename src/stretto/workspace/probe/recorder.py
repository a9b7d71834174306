"""Records the arguments that the project's tests really pass to the changed functions."""

from __future__ import annotations

import ast
import contextlib
import enum
import inspect
from collections import Counter, defaultdict
from dataclasses import replace
from types import FrameType
from typing import Any

from .values import COLLECTIONS, SCALARS, Call, Input, Name, Verbatim, from_syntax

MAX_INPUTS = 100
MAX_LOOKS_IN_A_TEST = 3
MAX_OBJECTS = 10_000
MAX_ITEMS = 30
MAX_DEPTH = 4
MAX_CHARACTERS = 2000
_HAVE_EXACT_REPRS = ("datetime", "decimal", "fractions", "uuid", "pathlib")

Arguments = tuple[list[Any], dict[str, Any]]


class Recorder:
    """An object is recorded as the call that made it, since that can be read, and varied."""

    def __init__(self, project: str, watched: list[tuple[str, int, str]]) -> None:
        self.inputs: defaultdict[str, dict[str, None]] = defaultdict(dict)
        self._project = project
        self._watched = {(f"{project}/{path}", line): key for path, line, key in watched}
        self._made: dict[int, Arguments] = {}
        self._looks: Counter[str] = Counter()

    @property
    def wants_more(self) -> bool:
        return any(len(self.inputs[key]) < MAX_INPUTS for key in self._watched.values())

    def forget_objects(self) -> None:
        self._made.clear()
        self._looks.clear()

    def trace(self, frame: FrameType, _event: str, _argument: object) -> None:
        code = frame.f_code
        if code.co_name == "__init__" and code.co_filename.startswith(self._project):
            args, keywords = _arguments(frame)
            if args and len(self._made) < MAX_OBJECTS:
                self._made.setdefault(id(args[0]), (args, keywords))
        key = self._watched.get((code.co_filename, code.co_firstlineno))
        # A generator that resumes is on a later line.
        if key and frame.f_lineno == code.co_firstlineno and len(self.inputs[key]) < MAX_INPUTS:
            self._looks[key] += 1
            if self._looks[key] <= MAX_LOOKS_IN_A_TEST:
                with contextlib.suppress(Exception):  # The test must not notice.
                    text = repr(self._input(frame, key.rpartition(":")[2]))
                    if len(text) <= MAX_CHARACTERS:
                        self.inputs[key][text] = None

    def _input(self, frame: FrameType, path: str) -> Input:
        name, (args, keywords) = Name(frame.f_globals["__name__"], path), _arguments(frame)
        if "." not in path:
            return [self._call(name, args, keywords, 0)]
        owner, _, own_name = path.rpartition(".")
        member = inspect.getattr_static(Name(name.module, owner).resolve(), own_name)
        if isinstance(member, (staticmethod, classmethod)):
            return [self._call(name, args[isinstance(member, classmethod) :], keywords, 0)]
        made = self._value(args[0], 0)
        if not isinstance(made, Call):
            raise ValueError("its object was not made by a call")
        if own_name == "__init__":
            return [made]
        call = self._call(name, args[1:], keywords, 0)
        return [made, replace(call, is_method=True, is_property=not callable(member))]

    def _call(self, name: Name, args: list[Any], keywords: dict[str, Any], depth: int) -> Call:
        known = {}
        for keyword, value in keywords.items():
            with contextlib.suppress(ValueError):  # Its default may do.
                known[keyword] = self._value(value, depth + 1)
        return Call(name, tuple(self._value(value, depth + 1) for value in args), known)

    def _value(self, value: Any, depth: int) -> Any:
        """Raises `ValueError` if no source would give it."""
        kind = type(value)
        if kind is float and value - value != 0:
            return Verbatim(f"float('{value}')")
        if kind in SCALARS:
            return value
        if depth > MAX_DEPTH or (kind in (*COLLECTIONS, dict) and len(value) > MAX_ITEMS):
            raise ValueError("too large")
        if kind in (list, tuple):
            return kind(self._value(item, depth + 1) for item in value)
        if kind in COLLECTIONS and all(type(item) in SCALARS for item in value):
            return kind(value)
        if kind is dict and all(type(key) in (*SCALARS, tuple) for key in value):
            return {self._value(k, depth): self._value(v, depth + 1) for k, v in value.items()}
        if issubclass(kind, enum.Enum):
            return Name(kind.__module__, f"{_name(kind).path}.{value.name}")
        if kind.__module__ in _HAVE_EXACT_REPRS and repr(value).endswith(")"):
            return from_syntax(ast.parse(repr(value), mode="eval").body, kind.__module__)
        if id(value) in self._made:
            args, keywords = self._made[id(value)]
            return self._call(_name(kind), args[1:], keywords, depth)
        if issubclass(kind, type) or inspect.isfunction(value):
            return _name(value)
        raise ValueError("made in an unknown way")


def _name(defined: Any) -> Name:
    if "<" in defined.__qualname__ or "test" in defined.__module__:
        raise ValueError("defined by a test")
    return Name(defined.__module__, defined.__qualname__)


def _arguments(frame: FrameType) -> Arguments:
    """By keyword where that is possible, but for the first, which may be `self`."""
    code = frame.f_code
    names, rest, more, values = inspect.getargvalues(frame)
    extra = list(values.get(rest or "", ()))
    count = code.co_argcount if extra else max(code.co_posonlyargcount, min(code.co_argcount, 1))
    keywords = {name: values.get(name) for name in names[count:]}
    return [*map(values.get, names[:count]), *extra], {**keywords, **values.get(more or "", {})}
