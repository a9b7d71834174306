"""Generates inputs from types and defaults, and varies those that are known."""

from __future__ import annotations

import collections.abc as abc
import contextlib
import enum
import inspect
import random
import sys
import types
import typing
from dataclasses import replace
from inspect import Parameter
from typing import Any

from .values import Call, Input, Name, Verbatim, parts, with_part

MAX_DEPTH = 4
MAX_METHOD_CALLS = 4
# With more parameters, those that default to None are options, of which a guess would say little.
MAX_PARAMETERS_GUESSED = 4
ALPHABETS = ("ab", "abc", "aAbB zZ", "0123456789", "01", "()", "a1 _-.,:/\n", "aé中 ")
WORDS = ("", "a", "Hello world", " a  b ", "a,b", "a=1", "1.5", "-1", "10", "a.b", "a_b", "aba")
LARGER = (8, 9, 10, 12, 15, 16, 17, 25, 27, 31, 32, 60, 64, 99, 100, 101, 127, 255, 256, 1000)
STANDARD_VALUES: dict[str, list[tuple[Any, ...]]] = {
    "Decimal": [("0",), ("1",), ("2.5",), ("0.125",), ("19.99",)],
    "Fraction": [(0,), (1, 2), (7, 3)],
    "date": [(2023, 1, 1), (2024, 2, 29), (2024, 12, 31)],
    "datetime": [(2023, 1, 1), (2024, 2, 29, 12, 30), (2024, 12, 31, 23, 59, 59, 999)],
    "timedelta": [(0,), (0, 1), (0, 90, 500), (1, 3600)],
    "Path": [("a",), ("a/b.txt",), ("a.tar.gz",)],
}

Slot = tuple[str, str]
"""A function and one of its parameters."""


class Unknown(Exception):
    """No value of that type can be made."""


class Grid:
    """Stands for a rectangular list of lists."""


class Graph:
    """Stands for a dict from each node to a list of its neighbours."""


class Word:
    """Stands for one of the strings in the function's code."""


class Record:
    """Stands for a dict whose keys are those strings."""


class Predicate:
    """Stands for a function of one argument."""


# What a parameter with no annotation may be, the likeliest first.
GUESSES: list[Any] = [
    *(int, list[int], Graph, Grid, str, list[str], float, list[tuple[int, int]], dict[str, int]),
    *(list[list[int]], dict[tuple[int, int], int], list[tuple[int, int, int]], set[int]),
    *(list[int | list[int]], tuple[int, int], bytes, Predicate),
    *(list[typing.Union[int, Word]], Record, list[Record]),
]


class Generator:
    def __init__(self, constants: list[Any]) -> None:
        self.chance = random.Random(0)
        self.guesses: dict[Slot, Any] = {}
        self.may_guess = False
        numbers = [c for c in constants if type(c) in (int, float) and abs(c) < 2**64]
        self._integers = [int(n) + step for n in numbers for step in (-1, 0, 1)]
        self._floats = [float(n) for n in numbers]
        self._words = [c for c in constants if isinstance(c, str)]
        self._parameters: dict[Name, list[Parameter]] = {}
        self.restyle()

    def restyle(self) -> None:
        """The values of one input share a range and an alphabet, so that they often coincide."""
        chance = self.chance
        self._least, self._most = chance.choice([0, 0, 1, 1, -3]), chance.choice([2, 3, 5, 9, 20])
        own = "".join(word for word in self._words if len(word) <= 3)
        self._alphabet = chance.choice([own, own + "a1"] if own and self._odds(2) else ALPHABETS)

    def input_for(self, name: Name) -> Input:
        """Raises `Unknown` if a parameter's type cannot be made."""
        self.restyle()
        owner_path, _, own_name = name.path.rpartition(".")
        owner = Name(name.module, owner_path)
        member = inspect.getattr_static(owner.resolve(), own_name) if owner_path else None
        if member is None or isinstance(member, (staticmethod, classmethod)):
            return [self._call(name, 0)]
        calls = [self._call(owner, 0), *self._methods(owner)]
        if own_name not in ("__init__", "__post_init__"):
            calls.append(self._method(owner, own_name))
            calls += self._methods(owner)[: self._odds(2)]
        return calls

    def varied(self, calls: Input) -> Input:
        self.restyle()
        if calls[-1].is_method and len(calls) <= MAX_METHOD_CALLS and self._odds(5):
            return [calls[0], *self._methods(calls[0].callee)[:1], *calls[1:]]
        index = self.chance.randrange(len(calls))
        return with_part(calls, index, self._varied(calls[index]))

    def tidied(self, value: Any) -> Any:
        """As a person would write it: no defaults, and no keywords for what is required."""
        for index, part in enumerate(parts(value)):
            value = with_part(value, index, self.tidied(part))
        if not isinstance(value, Call):
            return value
        args, keywords = list(value.args), dict(value.keywords)
        for index, parameter in enumerate(self._parameters_of(value)):
            if parameter.name not in keywords:
                continue
            given, default = keywords[parameter.name], parameter.default
            is_next = index == len(args) and parameter.kind is Parameter.POSITIONAL_OR_KEYWORD
            if is_next and default is Parameter.empty:
                args.append(keywords.pop(parameter.name))
            elif given == default or (isinstance(given, Name) and given.resolve() is default):
                del keywords[parameter.name]
        return replace(value, args=tuple(args), keywords=keywords)

    def _odds(self, one_in: int) -> bool:
        return self.chance.randrange(one_in) == 0

    def _methods(self, owner: Name) -> list[Call]:
        """A few calls of public methods, to give the object a state or to look at it."""
        members = vars(owner.resolve()).items()
        names = [
            n for n, m in members if n[0] != "_" and isinstance(m, (types.FunctionType, property))
        ]
        calls = []
        for _ in range(self.chance.randrange(MAX_METHOD_CALLS + 1) if names else 0):
            with contextlib.suppress(Unknown):
                calls.append(self._method(owner, self.chance.choice(names)))
        return calls

    def _method(self, owner: Name, method: str) -> Call:
        name = Name(owner.module, f"{owner.path}.{method}")
        if not callable(name.resolve()):
            return Call(name, is_method=True, is_property=True)
        return self._call(name, 0, is_method=True)

    def _call(self, name: Name, depth: int, *, is_method: bool = False) -> Call:
        call = Call(name, is_method=is_method)
        args, keywords, parameters = [], {}, self._parameters_of(call)
        for parameter in parameters:
            if parameter.kind is Parameter.VAR_KEYWORD:
                continue
            if parameter.kind is Parameter.VAR_POSITIONAL:
                with contextlib.suppress(Unknown):
                    args += [self._argument(call, parameter, depth) for _ in range(self._size())]
            elif parameter.default is not Parameter.empty:
                is_given = self.chance.random() < min(0.6, 2 / len(parameters))
                if is_given and parameter.kind is not Parameter.POSITIONAL_ONLY:
                    with contextlib.suppress(Unknown):
                        keywords[parameter.name] = self._argument(call, parameter, depth)
            elif parameter.kind is Parameter.KEYWORD_ONLY:
                keywords[parameter.name] = self._argument(call, parameter, depth)
            else:
                args.append(self._argument(call, parameter, depth))
        return replace(call, args=tuple(args), keywords=keywords)

    def _parameters_of(self, call: Call) -> list[Parameter]:
        """With their annotations evaluated, where that is possible."""
        if call.callee not in self._parameters:
            found = self._parameters[call.callee] = []
            with contextlib.suppress(ValueError, TypeError):  # Not all have a signature.
                function = call.callee.resolve()
                space = {**vars(typing), **vars(sys.modules[call.callee.module])}
                for parameter in inspect.signature(function).parameters.values():
                    hint = parameter.annotation
                    with contextlib.suppress(Exception):
                        for _ in range(2):  # It may be quoted, and postponed as well.
                            hint = eval(hint, space) if isinstance(hint, str) else hint
                    found.append(parameter.replace(annotation=hint))
        return self._parameters[call.callee][call.is_method :]

    def _argument(self, call: Call, parameter: Parameter, depth: int) -> Any:
        hint, default = parameter.annotation, parameter.default
        if parameter.name.startswith("_"):
            raise Unknown
        if hint in (Parameter.empty, Any, object, list, dict):
            if hint is Parameter.empty and type(default) in (bool, int, float, str, bytes):
                return self._varied(default)
            is_option = len(self._parameters_of(call)) > MAX_PARAMETERS_GUESSED
            if hint is list:
                hint = list[int]
            elif not self.may_guess or (is_option and default is not Parameter.empty):
                raise Unknown
            else:
                first: Any = dict[str, int] if hint is dict else int
                if default is None and inspect.isclass(made := call.callee.resolve()):
                    first = made if depth else first  # A link of a list or a tree.
                hint = self.guesses.setdefault((call.callee.path, parameter.name), first)
        return self._value(hint, depth + 1)

    def _size(self) -> int:
        return self.chance.choice([0, 1, 2, 2, 3, 3, 4, 5, 6, 8])

    def _integer(self) -> int:
        if self._integers and self._odds(5):
            return self.chance.choice([n for n in self._integers if n >= self._least] or [1])
        if self._most > 9 and self._odds(3):
            return self.chance.choice(LARGER)
        return self.chance.randint(self._least, self._most)

    def _float(self) -> float:
        return self.chance.choice([self._integer() / n for n in (1, 2, 10)] + self._floats[:3])

    def _text(self) -> str:
        if self._odds(3):
            words = self._words if self._words and not self._odds(3) else WORDS
            return "".join(self.chance.choices(words, k=self.chance.choice([1, 1, 1, 2, 3])))
        return "".join(self.chance.choices(self._alphabet, k=self._size()))

    def _value(self, hint: Any, depth: int) -> Any:
        chance, inner = self.chance, typing.get_args(hint)
        kind = typing.get_origin(hint) or hint
        if kind is typing.Annotated:  # Its metadata may narrow the type.
            raise Unknown
        makers: dict[Any, abc.Callable[[], Any]] = {
            None: lambda: None,
            type(None): lambda: None,
            bool: lambda: self._odds(2),
            int: self._integer,
            float: self._float,
            str: self._text,
            bytes: lambda: self._text().encode(),
            Word: lambda: chance.choice(self._words or WORDS),
            Record: lambda: {w: self._integer() for w in self._words[:8] if not self._odds(8)},
            Predicate: lambda: Verbatim(chance.choice(["lambda x: x", "lambda x: x % 2"])),
        }
        if isinstance(kind, abc.Hashable) and kind in makers:
            return makers[kind]()
        if kind is typing.Literal:
            return Verbatim(repr(chance.choice(inner)))
        if kind in (typing.Union, getattr(types, "UnionType", typing.Union)):
            for choice in chance.sample(inner, len(inner)):
                with contextlib.suppress(Unknown):
                    return self._value(choice, depth)
        if isinstance(hint, typing.TypeVar):
            return self._value(hint.__bound__ or (*hint.__constraints__, int)[0], depth)
        if depth > MAX_DEPTH or not isinstance(kind, type):
            raise Unknown
        if kind in (Grid, Graph) or (inner and kind.__module__ in ("builtins", "collections.abc")):
            return self._collection(kind, inner, depth + 1)
        return self._object(kind, depth)

    def _collection(self, kind: type, inner: tuple[Any, ...], depth: int) -> Any:
        chance, size = self.chance, range(self._size() // (1 if depth < 3 else 2))
        if kind is Grid:
            width = range(chance.choice([len(size), 1, 2, 3]))
            return [[self._integer() for _ in width] for _ in size]
        if kind is Graph:
            return {n: chance.sample(size, chance.randint(0, min(2, len(size)))) for n in size}
        if kind is tuple and inner[-1] is not ...:
            return tuple(self._value(hint, depth) for hint in inner)
        items = [self._value(inner[0], depth) for _ in size]
        with contextlib.suppress(TypeError):  # Not all items can be ordered, or hashed.
            if kind in (dict, abc.Mapping, abc.MutableMapping):
                return {key: self._value(inner[1], depth) for key in items}
            if kind in (tuple, set, frozenset):
                return kind(items)
            if self._odds(3):
                items = sorted(items)
        if not issubclass(list, kind):
            raise Unknown
        return items

    def _object(self, kind: type, depth: int) -> Any:
        name = Name(kind.__module__, kind.__qualname__)
        if issubclass(kind, enum.Enum):
            return Name(name.module, f"{name.path}.{self.chance.choice(list(kind)).name}")
        if (
            name.module.partition(".")[0] in ("builtins", "typing", "collections")
            or "<" in name.path
        ):
            raise Unknown
        if name.module in ("decimal", "fractions", "datetime", "pathlib"):
            if name.path not in STANDARD_VALUES:
                raise Unknown
            return Call(name, self.chance.choice(STANDARD_VALUES[name.path]))
        return self._call(name, depth)

    def _varied(self, value: Any) -> Any:
        """Another value of the same shape."""
        chance, kind = self.chance, type(value)
        if kind is bool:
            return not value
        if kind in (int, float):
            fresh = self._integer() if kind is int else self._float()
            return chance.choice([value + 1, value - 1, value * 2, fresh, fresh, fresh])
        if kind in (str, bytes):
            text = self._text() if kind is str else self._text().encode()
            cut = chance.randint(0, len(value))
            start, end = value[:cut], value[cut:]
            return chance.choice(
                [text, start, start + end[1:], start + text + end, value.swapcase()]
            )
        if kind is Call:
            return self._varied_call(value)
        if not (items := parts(value)):
            return value
        index = chance.randrange(len(items))
        if kind is list and self._odds(2):
            rest, item = value[:index] + value[index + 1 :], value[index]
            longer = [*value, self._varied(item)]
            return chance.choice([[], rest, [item, *rest], [*value, item], longer, longer])
        return with_part(value, index, self._varied(items[index]))

    def _varied_call(self, call: Call) -> Call:
        parameters = {parameter.name: parameter for parameter in self._parameters_of(call)}
        names = [*[*parameters, *[""] * len(call.args)][: len(call.args)], *call.keywords]
        named = (Parameter.POSITIONAL_OR_KEYWORD, Parameter.KEYWORD_ONLY)
        unused = [p for p in parameters.values() if p.name not in names and p.kind in named]
        with contextlib.suppress(Unknown):
            if unused and (not names or self._odds(3)):
                added = self.chance.choice(unused)
                return replace(
                    call, keywords={**call.keywords, added.name: self._argument(call, added, 1)}
                )
            if names:
                index = self.chance.randrange(len(names))
                parameter = parameters.get(names[index])
                hint = parameter.annotation if parameter else Parameter.empty
                is_typed = hint not in (Parameter.empty, Any, object)
                if "Literal[" in str(hint) or (is_typed and self._odds(4)):
                    return with_part(call, index, self._value(hint, 1))
                return with_part(call, index, self._varied(parts(call)[index]))
        return call
